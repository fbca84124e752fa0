"""The moves of a step, as the manual's table lists them. Each is a function from a key and a `Chain` to a `Chain`.

Those before `parameters` integrate the conjugate sites out, so nothing conditions on these until they are drawn again.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from .collapsed_scan import collapsed_scan
from .conjugate import Hyper, Labels, Parameters, Points, Scatters, draw_log_weights, draw_parameters, moments
from .free_sites import draw_free_sites
from .hamiltonian import Metric, given_labels, hamiltonian, stretched
from .one_variance_scan import one_variance_scan
from .prune import prune
from .settings import LARGE_STRATUM, PRUNE_AT, Sampler
from .sign_flip import sign_flip
from .structure import Model, Sites, Structure, read_hyper, read_parameters, run
from .vectorised_sweep import vectorised_sweep


class Chain(NamedTuple):
    points: Points
    free: Sites
    hyper: Hyper
    parameters: Parameters
    labels: Labels
    sums: Scatters
    """The labels' `moments`."""
    densities: Float[Array, " window"] | None
    step_size: Float[Array, ""]
    metric: Metric | None
    warmup_left: Int[Array, ""]

    def labelled(self, labels: Labels) -> Chain:
        return self._replace(labels=labels, sums=moments(self.hyper, self.points, labels))

    @property
    def collapsed(self) -> tuple[Points, Hyper, Labels, Scatters]:
        return self.points, self.hyper, self.labels, self.sums


type Move = Callable[[Array, Chain], Chain]


def list_moves(model: Model, structure: Structure, sampler: Sampler, windows: int) -> list[Move]:
    collapses = structure.dirichlet and structure.gaussians
    spherical = collapses and structure.spherical
    table = [
        (_free_sites, structure.free, model, structure),
        (_prune, collapses and not spherical and sampler.prune and windows >= LARGE_STRATUM),
        (_scan, collapses and not spherical and sampler.scans != 0, sampler),
        (_round_scan, spherical and (sampler.scans or not sampler.vectorised), sampler),
        (_sign_flip, collapses and sampler.sign_flip),
        (_parameters, True, structure),
        (_more_sweeps, sampler.vectorised > 1, structure, sampler.vectorised - 1),
        (_hamiltonian, spherical and sampler.leapfrogs and sampler.vectorised, sampler.leapfrogs),
        (_sweep, True, sampler.vectorised > 0),
    ]
    return [
        jax.named_call(functools.partial(move, *settings), name=move.__name__)
        for move, wanted, *settings in table
        if wanted
    ]


def _free_sites(model: Model, structure: Structure, key: Array, chain: Chain) -> Chain:
    sites = run(model, structure.placeholders() | chain.free)
    given = chain.points, chain.labels, chain.sums
    sites, excess = draw_free_sites(key, model, structure, sites, *given, chain.step_size)
    return chain._replace(
        free={name: sites[name]["value"] for name in chain.free},
        hyper=read_hyper(sites, structure),
        parameters=read_parameters(sites),
        step_size=chain.step_size * jnp.exp(jnp.where(chain.warmup_left > 0, 0.2 * excess, 0)),
    )


def _prune(key: Array, chain: Chain) -> Chain:
    due = jnp.isin(chain.warmup_left, jnp.array(PRUNE_AT))
    return chain.labelled(jax.lax.cond(due, prune, lambda *_: chain.labels, key, *chain.collapsed))


def _round_scan(sampler: Sampler, key: Array, chain: Chain) -> Chain:
    return chain.labelled(one_variance_scan(key, *chain.collapsed, sampler.scans or 1, sampler.antithetic))


def _scan(sampler: Sampler, key: Array, chain: Chain) -> Chain:
    windows = len(chain.labels)
    sweeps = jnp.where(chain.warmup_left > 0, sampler.scans_for(windows, warmup=True), sampler.scans_for(windows))
    labels, densities = collapsed_scan(key, *chain.collapsed, sweeps, sampler.antithetic)
    return chain.labelled(labels)._replace(densities=densities)


def _sign_flip(key: Array, chain: Chain) -> Chain:
    labels, sums = sign_flip(key, *chain.collapsed)
    return chain._replace(labels=labels, sums=sums)


def _parameters(structure: Structure, key: Array, chain: Chain) -> Chain:
    drawn = draw_parameters(key, chain.hyper, chain.sums) if structure.gaussians else chain.parameters
    if not structure.dirichlet:
        drawn = drawn._replace(log_weights=chain.parameters.log_weights)
    elif not structure.gaussians:
        drawn = drawn._replace(log_weights=draw_log_weights(key, chain.hyper.alpha, chain.sums))
    return chain._replace(parameters=drawn)


def _more_sweeps(structure: Structure, count: int, key: Array, chain: Chain) -> Chain:
    def again(chain: Chain, keys: Array) -> tuple[Chain, None]:
        swept = _sweep(True, keys[0], chain)._replace(densities=chain.densities)
        return _parameters(structure, keys[1], swept), None

    return jax.lax.scan(again, chain, jax.random.split(key, (count, 2)))[0]


def _hamiltonian(leapfrogs: int, key: Array, chain: Chain) -> Chain:
    inputs, plain = (chain.points, chain.hyper, chain.parameters), given_labels(chain.hyper, chain.sums)
    stages = lambda: chain.metric, lambda: stretched(*inputs, plain.scale), lambda: plain
    metric = jax.lax.switch(chain.warmup_left, stages)  # the curvature is measured in the last step of warm-up
    return chain._replace(parameters=hamiltonian(key, *inputs, metric, leapfrogs), metric=metric)


def _sweep(relabel: bool, key: Array, chain: Chain) -> Chain:
    """Also gives the windows' densities, unless a scan has given steadier ones."""
    labels, densities = vectorised_sweep(key, chain.points, chain.hyper, chain.parameters)
    chain = chain.labelled(labels) if relabel else chain
    return chain._replace(densities=densities) if chain.densities is None else chain
