"""The model of a study: how the variables of a design go with what people do."""
