"""The Metropolis block for parameters whose priors are not conjugate, and for a prior's own hyperparameters."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree
from jaxtyping import Float
from numpyro.infer.util import constrain_fn, potential_energy, unconstrain_fn

from ...models.conversation.declare import Sites

_BEST_ACCEPTANCE = 0.44  # of a random walk in one dimension


def walk(
    key: Array, density: Callable[[], None], values: Sites, log_steps: Float[Array, " element"], rate: Array
) -> tuple[Sites, Float[Array, " element"]]:
    """Update each element in turn, on NumPyro's unconstrained scale.

    `density` is a NumPyro model whose only latent sites are those of `values`. The step sizes adapt at `rate`, which
    must be 0 once warm-up is over.
    """
    start, unflatten = ravel_pytree(unconstrain_fn(density, (), {}, values))
    size = len(start)
    normals = jax.random.normal(key, (3, size + 1))
    moves, exponentials = normals[0], (normals[1] ** 2 + normals[2] ** 2) / 2

    def update(turn: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        """The first turn moves nothing, and only finds the energy. So the density is compiled once."""
        position, current, steps = carry
        here = jnp.arange(size) == turn - 1
        proposal = position + here * jnp.exp(steps) * moves[turn]
        proposed = jnp.asarray(potential_energy(density, (), {}, unflatten(proposal)))
        accept = proposed - current < exponentials[turn]
        steps += here * rate * (accept - _BEST_ACCEPTANCE)
        return jnp.where(accept, proposal, position), jnp.where(accept, proposed, current), steps

    end, _, log_steps = jax.lax.fori_loop(0, size + 1, update, (start, jnp.asarray(jnp.inf, start.dtype), log_steps))
    return constrain_fn(density, (), {}, unflatten(end)), log_steps
