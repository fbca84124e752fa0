"""The error for a run that a sampler cannot start or finish."""


class SamplerError(ValueError):
    """A prior that no block can handle, a draw that is not finite, or a checkpoint from other data."""
