"""Hand-written JAX kernels as NumPyro MCMC kernels, relabelling and ArviZ output."""
