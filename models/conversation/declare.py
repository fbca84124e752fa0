"""How a site of the conversation model gets its prior."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from jaxtyping import Float
from numpyro.distributions.transforms import AffineTransform

type Sites = dict[str, Array]
type Builder = Callable[..., dist.Distribution]
"""Those of the floor, gaze and speech are given the sites so far, and that of `yaw_gain` is given `meeting_gain`."""


class SitePriors(NamedTuple):
    """A prior as the model takes it. Its numbers are leaves, so that changing one compiles nothing."""

    builders: dict[str, Builder]
    directions_deg: Float[np.ndarray, "2 person aim"]
    """The yaw and the pitch of each aim."""
    yaw_centre_deg: Float[np.ndarray, "person aim"] | None
    """The expected yaw means of the "range" layout."""

    def sample(
        self, name: str, *shape: int, given: tuple[Any, ...] = (), about: Any = None, event: tuple[int, ...] = ()
    ) -> Sites:
        """Declare a site, if this model has it. With `about`, the prior is of the distance from there."""
        if name not in self.builders:
            return {}
        prior: Any = self.builders[name](*given)
        if prior.event_shape != event or not _fits(prior.batch_shape, shape):
            raise ValueError(f"The prior of {name} needs event shape {event} and a batch shape that fits {shape}.")
        prior = prior.expand(shape)
        if about is not None:
            prior = dist.TransformedDistribution(prior, AffineTransform(about, 1.0, domain=prior.support))
        return {name: jnp.asarray(numpyro.sample(name, prior.to_event()))}


def _fits(given: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    return len(given) <= len(shape) and all(a in (1, b) for a, b in zip(given[::-1], shape[::-1], strict=False))
