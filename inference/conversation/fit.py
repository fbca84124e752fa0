"""From a meeting's streams to an ArviZ DataTree."""

import dataclasses
import logging
import math
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array

from ...models.conversation.declare import SitePriors
from ...models.conversation.meeting import Meeting, meeting_arrays
from ...models.conversation.model import STATES
from ...models.conversation.priors import Prior, site_priors
from ...models.conversation.settings import Model
from ...models.conversation.streams.angles import HABITS
from ..checkpoints import Draws
from ..contract import site_densities
from ..declared import dump
from ..diagnostics import MAX_RHAT, MIN_ESS, Verdict, judge, settled
from ..driver import Chains, run_chains
from ..errors import SamplerError
from ..settings import Mcmc
from . import seating, summaries
from .kernel import ConversationGibbs, State
from .likelihood import path_densities, step_log_likelihoods
from .settings import Sampler
from .site_priors import check_priors, parameter_trace
from .tree import block_steps, build_tree, prefixed

log = logging.getLogger(__name__)

MONITORED = ("lp", "regime_share", "gaze_share")
_MEANS = "yaw_mean_deg"
"""They mix slowest and are seldom the finding, so they need only pass the verdict."""
_WARMUP, _POLISHED = 100, 500
_SEATING_CHAIN = Mcmc(chains=1, warmup=20, draws=5)
_AUTOMATIC_WORK = 400_000_000
"""Steps times people squared times sweeps, per chain, past which the chains do not lengthen of themselves."""


class _Bounded(Mcmc, frozen=True):
    longest: int

    def lengths(self) -> list[int]:
        first, *others = super().lengths()
        return [first, *(length for length in others if length <= self.longest)]


def check_prior(model: Model, prior: Prior, n_people: int, n_places: int = 0) -> None:
    """Refuse, by the name of its site, a prior that the sampler cannot honour. It needs no data."""
    streams = dict.fromkeys(
        ("speaking", *HABITS, *(cue.name for cue in model.cues)), (("time", "person"), np.zeros((1, n_people)))
    )
    try:
        with jax.enable_x64():
            meeting = meeting_arrays(xr.Dataset(streams, {"place": range(n_places)}), model)
            priors = site_priors(prior, model, meeting)
            if unused := sorted(prior.sites.keys() - priors.builders.keys()):
                raise ValueError(f"This model has no site {unused[0]}. It has {', '.join(priors.builders)}.")
            if prior.sites or model.cues:  # the usual priors pass, and tracing them takes a moment
                check_priors(model, meeting, priors)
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
    """Fit the model to a Dataset such as `read_meeting` gives, in steps of `model.step_s`.

    Besides ArviZ's usual groups, `marginals` holds each step's posterior probabilities. In `target` a person's own
    name means away, and in `addressee` the speaker's own name means the group.
    """
    if not math.isclose(data.attrs.get("step_s", model.step_s), model.step_s):
        raise SamplerError(f"The data have steps of {data.attrs['step_s']:g} s, and the model {model.step_s:g} s.")
    if not data.sizes["time"]:
        raise SamplerError("The meeting has no steps.")
    meeting = meeting_arrays(data, model)
    check_prior(model, prior, meeting.people, meeting.layout(model).places)
    yaw_deg = meeting.values.get("yaw_deg", np.full(1, np.nan))
    if (np.abs(yaw_deg) > 120).mean() > 0.02:
        log.warning("Yaw is often beyond 120 degrees. The model expects it to be near 0 when facing the others.")

    def run(data: xr.Dataset, mcmc: Mcmc, checkpoint: Path | None, label: str) -> Chains:
        meeting = meeting_arrays(data, model).padded()
        return run_chains(
            ConversationGibbs(model, sampler.model_copy(update={"seating": True})),  # one compilation serves both
            (meeting, site_priors(prior, model, meeting)),
            record=_Record(model),
            average=_Average(model),
            mcmc=mcmc,
            seed=seed,
            checkpoint=checkpoint,
            label=label,
            monitor=(),
            enough=_enough,
            merit=_merit if "yaw_deg" in meeting.values and mcmc.chains > 1 else None,
        )

    mcmc = mcmc.model_copy(update={"warmup": _WARMUP}) if mcmc.warmup is None else mcmc
    longest = _AUTOMATIC_WORK // (int(meeting.steps) * meeting.people**2 * sampler.sweeps_for(meeting) * mcmc.thin)
    chains = run(data, _Bounded(**dict(mcmc), longest=longest), checkpoint, "conversation")
    tree = build_tree(data, model, chains)
    judged = verdict(tree)
    tree.attrs = {"converged": int(judged.converged), "rhat": judged.rhat, "ess": judged.ess, "verdict": judged.text}
    tree.attrs |= {"step_s": model.step_s, "model": dump(model), "prior": dump(prior), "mirrored": 0}
    if sampler.seating and meeting.people > 2 and np.isfinite(yaw_deg).any():
        short = _SEATING_CHAIN.model_copy(update={"thin": mcmc.thin})
        tree["seating"], found = seating.compare(data, lambda other: _merit(run(other, short, None, "seating").draws))
        tree.attrs |= found
        if not found["seating_ok"]:
            log.warning("%s", found["seating"])
    return tree


def verdict(tree: xr.DataTree) -> Verdict:
    return judge(tree, [*MONITORED, *({_MEANS} & tree["posterior"].data_vars.keys())])


def _enough(draws: Draws) -> bool:
    """The chains must pass the verdict. They are lengthened for the stricter test only up to `_POLISHED` draws."""
    monitored, means = [draws[name] for name in MONITORED], draws.get(f"site:{_MEANS}", draws["lp"])
    return settled([*monitored, means], MAX_RHAT, MIN_ESS) and (means.shape[1] >= _POLISHED or settled(monitored))


@dataclasses.dataclass(frozen=True)
class _Record:
    model: Model

    def __call__(self, state: State, meeting: Meeting, priors: SitePriors) -> dict[str, Array]:
        steps, block = step_log_likelihoods(self.model, meeting, state.z), block_steps(self.model)
        prior = site_densities(parameter_trace(self.model, meeting, priors, state.z))
        return {
            "lp": sum((prior | path_densities(self.model, meeting, state.z)).values(), jnp.zeros(())),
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


def _merit(draws: Draws) -> float:
    """Return the mean log posterior density of the parameters, with the floor and gaze summed out."""
    return float(np.mean(draws["log_likelihood"].sum(-1) + sum(prefixed(draws, "log_prior:").values())))
