"""NUTS on the sites that are not conjugate, given the labels and with the conjugate sites integrated out."""

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float
from numpyro.distributions.transforms import biject_to
from numpyro.infer.hmc import hmc

from .conjugate import Labels, Points, Scatters, log_evidence, log_partition
from .structure import Model, Sites, Structure, Trace, read_hyper, read_parameters, run
from .vectorised_sweep import gaussian_forms

MAX_TREE_DEPTH = 6
TARGET_ACCEPTANCE = 0.8


def log_terms(trace: Trace, structure: Structure, points: Points, labels: Labels, sums: Scatters) -> Sites:
    """The log density of each site but the conjugate ones, from the labels' `moments`, `sums`."""
    parameters, counts, log_sign = read_parameters(trace), sums[:, -1, -1], read_hyper(trace, structure).log_sign
    shadows = points[:, -1] @ (labels >= structure.clusters)
    signs = jnp.stack([counts.sum() - shadows, shadows])
    return structure.other_densities(trace) | {
        "cluster": counts @ jnp.where(counts > 0, parameters.log_weights, 0),
        "shadow": signs @ jnp.where(signs > 0, log_sign, 0),
        "scores": jnp.sum(gaussian_forms(parameters._replace(log_weights=jnp.zeros_like(counts))) * sums),
    }


def log_joint(trace: Trace, structure: Structure, points: Points, labels: Labels, sums: Scatters) -> Float[Array, ""]:
    """log p(scores, labels, free sites), with the conjugate sites integrated out."""
    terms, hyper = log_terms(trace, structure, points, labels, sums), read_hyper(trace, structure)
    if structure.dirichlet:
        terms["cluster"] = log_partition(hyper.alpha, sums[:, -1, -1])
    if structure.gaussians:
        terms["scores"] = log_evidence(hyper, sums).sum()
    return sum(terms.values(), jnp.zeros(()))


def constrain(model: Model, structure: Structure, unconstrained: Sites) -> tuple[Trace, Float[Array, ""]]:
    """Run the model at these values of the free sites, and return the log Jacobian of mapping them to their support."""
    placeholders, jacobians = structure.placeholders(), []

    def value(site: dict) -> Array | None:
        if site["name"] not in unconstrained:
            return placeholders.get(site["name"])
        transform, free = biject_to(site["fn"].support), unconstrained[site["name"]]
        jacobians.append(jnp.sum(transform.log_abs_det_jacobian(free, transform(free))))
        return transform(free)

    return run(model, value), sum(jacobians, jnp.zeros(()))


def unconstrain(trace: Trace, structure: Structure) -> Sites:
    return {name: biject_to(trace[name]["fn"].support).inv(trace[name]["value"]) for name in structure.free}


def draw_free_sites(
    key: Array,
    model: Model,
    structure: Structure,
    trace: Trace,
    points: Points,
    labels: Labels,
    sums: Scatters,
    step_size: Array,
) -> tuple[Trace, Float[Array, ""]]:
    """Take one NUTS step. Returns the model's trace there, and how far the acceptance rate was above its target.

    A cluster's parameters are as certain as it is large, so the mass of a site with one row per cluster follows
    the counts. The labels are fixed during the step, which makes that valid.
    """
    counts, values = sums[:, -1, -1], unconstrain(trace, structure)
    position, unflatten = ravel_pytree(values)
    variances = {
        name: jnp.broadcast_to(
            1 / (counts + sums.shape[-1]) if value.shape[:1] == counts.shape else 1.0, value.T.shape
        ).T
        for name, value in values.items()
    }

    def potential(position: Array) -> Array:
        trace, jacobian = constrain(model, structure, unflatten(position))
        return -log_joint(trace, structure, points, labels, sums) - jacobian

    start, step = hmc(jax.jit(potential))
    state = start(
        position,
        num_warmup=0,
        step_size=step_size,  # pyright: ignore[reportArgumentType]
        inverse_mass_matrix=ravel_pytree(variances)[0],
        adapt_step_size=False,
        adapt_mass_matrix=False,
        max_tree_depth=MAX_TREE_DEPTH,
        rng_key=key,
    )
    state = step(state)
    return constrain(model, structure, unflatten(state.z))[0], state.accept_prob - TARGET_ACCEPTANCE
