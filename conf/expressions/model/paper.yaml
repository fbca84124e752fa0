# The paper's model is the default one.
defaults: [shadow]
