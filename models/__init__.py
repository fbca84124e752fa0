"""The two generative models and their priors, in NumPyro. Knows no file and no sampler."""

import importlib

import numpyro

# ArviZ imports NumPyro lazily. If `import numpyro.distributions` then comes first, that package is left without this
# attribute, and `numpyro.factor` fails, along with every transform to an unconstrained scale.
numpyro.distributions.__dict__["distribution"] = importlib.import_module("numpyro.distributions.distribution")
