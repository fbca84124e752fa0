"""The blocked Gibbs sampler of the conversation model, and what is computed from its draws."""
