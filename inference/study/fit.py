"""The study model's posterior, by NUTS."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.linalg import null_space

from ...models.study.model import Grouping, StudyData, study_model
from ...models.study.priors import StudyPrior
from ..diagnostics import judge
from ..settings import Mcmc
from .design import Design, Outcomes, labels, within_share
from .nuts import sample_nuts

MAX_DIVERGENT = 0.01


def fit_study(
    outcomes: Outcomes, design: Design, *, prior: StudyPrior | None = None, mcmc: Mcmc = Mcmc(), seed: int = 0
) -> xr.DataTree:
    """Return an ArviZ tree in the outcomes' own units.

    `posterior` has `baseline`, the `coefficient` of each column of the design, and the standard deviations.
    The attributes hold the verdict on convergence.
    """
    data, sources, centre, unit = arrange(outcomes, design)
    arguments = (data, dict(prior or StudyPrior()))
    draws = sample_nuts(study_model, arguments, mcmc, seed, ["effect", "baseline", "residual_sd", "person_sd"])
    draws = {name: values for name, values in draws.items() if not name.endswith(("_free", "_standard"))}
    over = ("chain", "draw")
    posterior: dict[str, Any] = {"baseline": ((*over, "outcome"), centre + unit * draws.pop("baseline")[:, :, 0])}
    if design.terms:
        posterior["coefficient"] = ((*over, "column", "outcome"), unit * draws.pop("effect"))
    if "effect_scale" in draws:
        posterior["effect_scale"] = ((*over, "term"), draws.pop("effect_scale"))
    for name in [name for name in draws if name.endswith("_sd")]:
        posterior[name] = ((*over, *["source"] * (name == "person_sd"), "outcome"), unit * draws.pop(name))
    coords = {"chain": np.arange(mcmc.chains), "draw": np.arange(draws["lp"].shape[1])}
    names = {"outcome": outcomes.names, "term": [term.name for term in design.terms], "source": sources}
    names["column"] = [f"{term.name}[{index}]" for term in design.terms for index in range(term.columns.shape[1])]
    tree = xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset(posterior, coords | {dim: list(v) for dim, v in names.items() if v}),
            "sample_stats": xr.Dataset({name: (over, values) for name, values in draws.items()}, coords),
        }
    )
    verdict, divergent = judge(tree, list(posterior)), draws["diverging"].mean()
    if divergent > MAX_DIVERGENT:
        text = f"{divergent:.0%} of the draws diverged, so the intervals may be off. Raise mcmc.warmup. "
        verdict = verdict._replace(converged=False, text=text + verdict.text)
    tree.attrs |= {"converged": int(verdict.converged), "rhat": verdict.rhat, "ess": verdict.ess}
    tree.attrs["verdict"] = verdict.text
    return tree


def arrange(outcomes: Outcomes, design: Design) -> tuple[StudyData, list[str], np.ndarray, np.ndarray]:
    """The model's data, the names of people's own effects, and the centre and unit of each outcome."""
    values, part, person = outcomes.values, outcomes.part, design.person
    seen, centre = ~np.isnan(values), np.nanmean(values, 0)
    # The model conditions on the shares' sum, which takes the factor 1 - share off a multinomial's variance again.
    variance: Any = np.where(seen, outcomes.variance, 0) / np.where(part, np.maximum(1 - centre, 1e-6), 1)
    known: Any = np.where(seen, outcomes.variance, np.nan)
    unit: Any = np.maximum(np.nanvar(values, axis=0), np.nanmedian(known, 0)) ** 0.5
    recording = labels(person, design.recording)
    take, slot = _ranks(person[np.unique(recording, return_index=True)[1]])[recording], _ranks(recording)

    def slotted(array: np.ndarray) -> Any:
        padded = np.zeros((*array.shape[1:], slot.max() + 1, take.max() + 1, person.max() + 1), array.dtype)
        padded[..., slot, take, person] = np.moveaxis(array, 0, -1)
        return padded

    def stacked(blocks: list[np.ndarray]) -> tuple[Any, Any]:
        """The blocks' columns, and which block each is from."""
        owner = np.repeat(np.eye(len(blocks)), [block.shape[1] for block in blocks], axis=0)
        return slotted(np.column_stack([np.empty((len(person), 0)), *blocks])), owner

    own = _own_effects(design)
    groupings: dict[str, Any] = {name: (slotted(index), np.unique(index)) for name, index in _shifts(design).items()}
    weights: Any = unit * part if part.any() else None
    basis: Any = np.eye(len(part)) if weights is None else null_space(weights[None]).T
    data = StudyData(
        slotted(np.where(seen, (values - centre) / unit, 0)),
        slotted(variance / unit**2),
        slotted(seen),
        *stacked([term.columns for term in design.terms]),
        *stacked(list(own.values())),
        {name: Grouping(*arrays) for name, arrays in groupings.items()},
        weights,
        basis,
    )
    return data, list(own), centre, unit


def _ranks(group: np.ndarray) -> np.ndarray:
    """Count each group's members off from 0."""
    counts = np.bincount(group)
    return np.argsort(np.argsort(group, kind="stable")) - (counts.cumsum() - counts)[group]


def _own_effects(design: Design) -> dict[str, np.ndarray]:
    """What differs from person to person, as far as repeated observations tell it from the residual."""
    rows = np.bincount(design.person).max()
    own = {"(baseline)": np.ones((len(design.person), 1))} if rows > 1 else {}
    varying = [term for term in design.terms if within_share(term.columns, design.person) > 1e-9]
    for term in varying:
        # A person has one group, so their own group:emotion effect is their own effect of emotion.
        so_far = np.column_stack(list(own.values()))
        wider = np.column_stack([so_far, term.columns])
        mine = [design.person == one for one in range(design.person.max() + 1)]
        adds = any(np.linalg.matrix_rank(wider[one]) > np.linalg.matrix_rank(so_far[one]) for one in mine)
        if adds and wider.shape[1] < rows:
            own[term.name] = term.columns
    return own


def _shifts(design: Design) -> dict[str, np.ndarray]:
    """The groupings that have several members and are not the people, the rows or one another over again."""
    known = [design.person, np.arange(len(design.person)), np.zeros_like(design.person)]
    shifts = {}
    for name, index in {"meeting": design.meeting, "team": design.teams()}.items():
        if index is not None and not any(index.max() == other.max() == labels(index, other).max() for other in known):
            shifts[name] = index
            known.append(index)
    return shifts
