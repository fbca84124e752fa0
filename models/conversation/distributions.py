"""What the conversation model needs beside NumPyro's own distributions."""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from jax.typing import ArrayLike
from numpyro.distributions import constraints


class ScaledInverseChi(dist.Distribution):
    """What `df` residuals with a root mean square of `scale` say about their standard deviation.

    It is the conjugate prior, which NumPyro has only for the variance.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {"df": constraints.positive, "scale": constraints.positive}  # pyright: ignore[reportIncompatibleVariableOverride]
    support: Any = constraints.positive  # pyright: ignore[reportIncompatibleMethodOverride]

    def __init__(self, df: ArrayLike, scale: ArrayLike) -> None:
        self.df, self.scale = jnp.broadcast_arrays(df, scale)
        super().__init__(self.df.shape)

    def _variance(self) -> dist.InverseGamma:
        return dist.InverseGamma(self.df / 2, self.df * self.scale**2 / 2)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        return jnp.sqrt(self._variance().sample(key, sample_shape))

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        return jnp.log(2 * value) + self._variance().log_prob(value**2)


def episode_counts(dwell_s: Any, weight: float, step_s: float) -> tuple[Any, Any]:
    """Return the Beta counts of a chance per step, after `weight` episodes that lasted `dwell_s` on average."""
    return 1 + weight, 1 + weight / np.expm1(step_s / dwell_s)
