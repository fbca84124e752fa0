"""The two generative models and their priors, in NumPyro. Knows no file and no sampler."""
