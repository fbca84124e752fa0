"""The study: a formula tested on finished runs of either analysis."""
