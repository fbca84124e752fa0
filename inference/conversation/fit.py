"""From a meeting's streams to an ArviZ DataTree."""

import dataclasses
import functools
import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array

from ...models.conversation.floors import KINDS, regime_names
from ...models.conversation.meeting import Meeting, meeting_arrays
from ...models.conversation.model import STATES, parameter_layout
from ...models.conversation.priors import Prior, SitePriors, site_priors
from ...models.conversation.seating import AWAY_DIRECTIONS_DEG
from ...models.conversation.settings import Model
from ..diagnostics import Verdict, judge
from ..driver import Chains, run_chains
from ..errors import SamplerError
from ..settings import Mcmc
from . import summaries
from .kernel import ConversationGibbs, State
from .likelihood import log_joint, step_log_likelihoods
from .patterns import gaze_patterns
from .settings import Sampler
from .site_priors import check_priors, log_priors, parameter_trace

log = logging.getLogger(__name__)

MONITORED = ("lp", "regime_share", "gaze_share")
BLOCK_S = 10.0
"""The stretch of time that is one observation for `az.loo`."""
MIRROR_NATS = 15.0
_MIRROR_DRAWS = 25
_AUTOMATIC_WORK = 500_000_000
"""Steps times people squared times sweeps, per chain, past which the chains do not lengthen of themselves."""


class _Bounded(Mcmc, frozen=True):
    longest: int

    def lengths(self) -> list[int]:
        first, *others = super().lengths()
        return [first, *(length for length in others if length <= self.longest)]


def check_prior(model: Model, prior: Prior, n_people: int) -> None:
    """Refuse, by the name of its site, a prior that the sampler cannot honour. It needs no data."""
    blank = np.zeros((1, n_people))
    try:
        with jax.enable_x64():
            priors = site_priors(prior, model, Meeting(blank, blank, blank))
            if unused := sorted(prior.sites.keys() - priors.builders.keys()):
                raise ValueError(f"This model has no site {unused[0]}. It has {', '.join(priors.builders)}.")
            if prior.sites:  # the usual priors pass, and tracing them takes a moment
                check_priors(model, n_people, priors)
    except ValueError as error:
        raise SamplerError(f"prior: {error}") from error


def fit_conversation(
    data: xr.Dataset,
    *,
    model: Model = Model(),
    prior: Prior = Prior(),
    sampler: Sampler = Sampler(),
    mcmc: Mcmc = Mcmc(),
    seed: int = 0,
    checkpoint: Path | None = None,
) -> xr.DataTree:
    """Fit the model to `speaking`, `yaw_deg` and `gaze` over `time` and `person`, in steps of `model.step_s`.

    Besides ArviZ's usual groups, `marginals` holds each step's posterior probabilities. In `target` a person's own
    name means away, and in `addressee` the speaker's own name means the group.
    """
    if not math.isclose(data.attrs.get("step_s", model.step_s), model.step_s):
        raise SamplerError(f"The data have steps of {data.attrs['step_s']:g} s, and the model {model.step_s:g} s.")
    if not data.sizes["time"]:
        raise SamplerError("The meeting has no steps.")
    meeting = meeting_arrays(data)
    check_prior(model, prior, meeting.people)
    if meeting.yaw_deg is not None and (np.abs(meeting.yaw_deg) > AWAY_DIRECTIONS_DEG[-1] + 20).mean() > 0.02:
        log.warning("Yaw is often beyond 120 degrees. The model expects it to be near 0 when facing the others.")

    def run(meeting: Meeting, mcmc: Mcmc, checkpoint: Path | None, label: str) -> Chains:
        return run_chains(
            ConversationGibbs(model, sampler),
            (meeting, site_priors(prior, model, meeting)),
            record=_Record(model),
            average=_Average(model),
            mcmc=mcmc,
            seed=seed,
            checkpoint=checkpoint,
            label=label,
            monitor=MONITORED,
        )

    longest = _AUTOMATIC_WORK // (meeting.speaking.size * meeting.people * sampler.sweeps * mcmc.thin)
    chains = run(meeting, _Bounded(**dict(mcmc), longest=longest), checkpoint, "conversation")
    tree = _tree(data, model, chains)
    judged = verdict(tree)
    tree.attrs = {"converged": int(judged.converged), "rhat": judged.rhat, "ess": judged.ess, "verdict": judged.text}
    tree.attrs |= {"step_s": model.step_s, "mirrored": 0}
    if meeting.yaw_deg is not None:
        # Seats enter the model only through their bearings, so the mirrored order is the same as negated yaw.
        short = mcmc.model_copy(update={"chains": 1, "draws": _MIRROR_DRAWS})
        mirror = run(meeting._replace(yaw_deg=-meeting.yaw_deg), short, None, "mirrored seating")
        advantage = _fit(mirror) - _fit(chains)
        tree.attrs |= {"mirror_advantage": advantage, "mirrored": int(advantage > MIRROR_NATS)}
        if advantage > MIRROR_NATS:
            log.warning(
                "The mirrored seating order fits much better (by %.0f in log probability). Either `people` should be "
                "[%s], or the video is mirrored and yaw has the opposite sign.",
                advantage,
                ", ".join(map(str, data["person"].values[::-1])),
            )
    return tree


def verdict(tree: xr.DataTree) -> Verdict:
    return judge(tree, [*MONITORED, *({"yaw_mean_deg"} & tree["posterior"].data_vars.keys())])


@dataclasses.dataclass(frozen=True)
class _Record:
    model: Model

    def __call__(self, state: State, meeting: Meeting, priors: SitePriors) -> dict[str, Array]:
        marginal, block = functools.partial(step_log_likelihoods, self.model, meeting), _block_steps(self.model)
        # It costs as much as a sweep, and warm-up's records are thrown away.
        steps = jax.lax.cond(state.warmup_left > 0, lambda _: jnp.zeros(len(meeting.speaking)), marginal, state.z)
        prior = log_priors(parameter_trace(self.model, meeting.people, priors, state.z))
        return {
            "lp": log_joint(self.model, meeting, priors, state.z),
            "log_likelihood": jnp.pad(steps, (0, -len(steps) % block)).reshape(-1, block).sum(1),
            **{f"log_prior:{name}": value for name, value in prior.items()},
            **{f"site:{name}": value for name, value in state.z.items() if name not in STATES},
            **summaries.totals(self.model, meeting, state.z["floor"], state.z["gaze"]),
        }


@dataclasses.dataclass(frozen=True)
class _Average:
    model: Model

    def __call__(self, state: State, meeting: Meeting, _: SitePriors) -> dict[str, Array]:
        return summaries.indicators(self.model, meeting, state.z["floor"], state.z["gaze"])


def _block_steps(model: Model) -> int:
    return round(BLOCK_S / model.step_s)


def _prefixed(draws: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in draws.items() if name.startswith(prefix)}


def _fit(chains: Chains) -> float:
    """Return the best chain's mean log posterior density of the parameters, with the floor and gaze summed out."""
    density = chains.draws["log_likelihood"].sum(-1) + sum(_prefixed(chains.draws, "log_prior:").values())
    return float(density.mean(1).max())


def _tree(data: xr.Dataset, model: Model, chains: Chains) -> xr.DataTree:
    people, time, draws = [str(name) for name in data["person"].values], data["time"].to_numpy(), chains.draws
    patterns, (dims, coords) = gaze_patterns(len(people)), parameter_layout(model, people)
    dims |= summaries.DIMS | {"meeting": ["block"]}
    coords |= dict.fromkeys(("target", "speaker", "addressee", "viewer"), people)
    coords |= {"regime": regime_names(people), "regime_kind": list(KINDS), "pattern": patterns.names}
    coords |= {"time": time, "block": time[:: _block_steps(model)]}
    coords |= dict(zip(("chain", "draw"), map(np.arange, draws["lp"].shape), strict=True))

    def dataset(variables: dict[str, tuple[Any, np.ndarray]]) -> xr.Dataset:
        used = {dim for names, _ in variables.values() for dim in names}
        return xr.Dataset(variables, {dim: values for dim, values in coords.items() if dim in used})

    def per_draw(arrays: dict[str, np.ndarray]) -> xr.Dataset:
        def named(name: str, count: int) -> list[str]:
            return dims.get(name, [f"{name}_dim_{axis}" for axis in range(count)])[:count]

        return dataset({name: (("chain", "draw", *named(name, a.ndim - 2)), a) for name, a in arrays.items()})

    grid = ("time", "person")
    return xr.DataTree.from_dict(
        {
            "posterior": per_draw({name: draws[name] for name in summaries.DIMS} | _prefixed(draws, "site:")),
            "sample_stats": per_draw({"lp": draws["lp"]}),
            "log_likelihood": per_draw({"meeting": draws["log_likelihood"]}),
            "log_prior": per_draw(_prefixed(draws, "log_prior:")),
            "observed_data": dataset(
                {name: (grid, data[name].transpose(*grid).to_numpy()) for name in ("speaking", "yaw_deg", "gaze")}
            ),
            "constant_data": dataset(
                {
                    "pattern_chance": (("pattern",), patterns.chance),
                    "pattern_example": (("pattern", "person"), patterns.examples),
                }
            ),
            "marginals": dataset(
                {name: (("time", *names), chains.means[name].mean(0)) for name, names in summaries.STEP_DIMS.items()}
            ),
        }
    )
