"""From windows to posteriors and the catalogue of their movements: pooled and checked, or the paper's strata apart."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
import xarray as xr

from ...features.expression.scores import directions, project
from ...features.expression.settings import POOLED
from ...inference.mixture.classify import classify
from ...inference.replication import em
from ...inference.replication.search import SHORTEST_MEAN, search
from ...inference.replication.settings import MIN_WINDOWS, Replication
from ...inference.replication.structure import blurred, evenly
from ...inference.threads import concurrently
from ...models.mixture.model import Prior
from ...models.mixture.priors import MixturePrior, OneVariance
from .catalogue import UNCHECKED, catalogue, components, label

type Fit = Callable[[str, xr.DataArray, Prior, np.ndarray | None], xr.DataTree]
"""Samples the posterior of this name from its scores, prior and starting labels."""

# People or recordings are resampled if at least this many are worth counting, and otherwise so many stretches.
LEAST_UNITS, STRETCHES = 4.5, 12
STARTS = 4


class Discovery(NamedTuple):
    windows: xr.Dataset
    parts: xr.Dataset
    posteriors: dict[str, xr.DataTree]
    replication: xr.Dataset
    checked: bool
    verdict: str


def strata_apart(windows: xr.Dataset, basis: xr.Dataset, prior: Prior, fit: Fit, shadow: bool) -> Discovery:
    scores = project(windows, basis)
    # The weakest strata are the largest, so they start first.
    trees = concurrently(lambda name: fit(name, scores[name], prior, None), list(reversed(scores)))
    posteriors = dict(zip(scores, reversed(trees), strict=True))
    windows = label(windows, basis, scores, {name: components(tree) for name, tree in posteriors.items()})
    every = {(name, int(n)): np.nan for name, tree in posteriors.items() for n in tree["posterior"]["cluster"].data}
    parts = catalogue(windows, basis, every, orient=shadow)
    return Discovery(windows, parts, posteriors, xr.Dataset(), False, UNCHECKED)


def pooled(
    windows: xr.Dataset, basis: xr.Dataset, prior: Prior, fit: Fit, shadow: bool, settings: Replication
) -> Discovery:
    scores, moving = project(windows, basis), windows["moving"].to_numpy()
    count = int(moving.sum())

    def nothing(checked: bool, verdict: str, replication: xr.Dataset = xr.Dataset()) -> Discovery:
        labelled = label(windows, basis, {}, {})
        return Discovery(labelled, catalogue(labelled, basis, {}), {}, replication, checked, verdict)

    if count < MIN_WINDOWS:
        if len(moving) >= MIN_WINDOWS and count <= 0.05 * len(moving):
            return nothing(True, f"The faces are still: {count:,} of {len(moving):,} windows rise above the noise.")
        return nothing(
            False,
            "There is too little data to check any movement, so none is reported: "
            f"{count:,} windows rise above the noise, and at least {MIN_WINDOWS} are needed.",
        )

    points = np.concatenate([scores[POOLED].to_numpy(), directions(windows["overlap_shift"].to_numpy(), basis)])
    kind, unit = _units(windows)
    if len(points) > 2 * count and blurred(points[:count], unit[:count], points[count:], unit[count:]):
        # The movements keep time with the windows, as in paced trials, so those in between hold blends of two.
        windows, points, unit = windows.isel(overlap=slice(0)), points[:count], unit[:count]
    given = prior.clusters if isinstance(prior, OneVariance) and shadow else None
    found = search(points, unit, settings, separate=count, clusters=given)
    replication = xr.Dataset(
        {"stability": ("clusters", np.array(list(found.tried.values()), float))},
        {"clusters": np.array(list(found.tried), int)},
        {
            "unit": kind,
            "units": len(np.unique(unit)),
            "resamples": settings.resamples,
            "null_draws": settings.null_draws,
        }
        | {"bunching": found.bunching.excess, "bunching_z": found.bunching.z, "structured": int(found.bunching.found)}
        | {"chosen": found.fit.clusters if found.fit else 0, "null_stability": found.null_stability},
    )
    if not found.fit:
        verdict = f"No movement is reported: the {count:,} moving windows cannot be told from one structureless cloud."
        return nothing(True, verdict, replication)

    # The windows that overlap make up the number in a small study. Their labels follow the others'.
    rows = np.r_[
        evenly(count, settings.fit_windows), count + evenly(len(points) - count, max(settings.fit_windows - count, 0))
    ]
    names = np.r_[scores[POOLED]["window"].to_numpy(), len(moving) + np.arange(len(points) - count)]
    start = None
    if isinstance(prior, MixturePrior) and prior.clusters in (None, found.fit.clusters if shadow else None):
        start = em.signed_draws(points[rows], found.fit, STARTS, np.random.default_rng(0))
        prior = cast(Prior, prior.model_copy(update={"clusters": found.fit.clusters * (1 if shadow else 2)}))
    sampled = xr.DataArray(points[rows], {"window": names[rows]}, ("window", "component"))
    tree = fit(POOLED, sampled, cast(Prior, prior), start)

    drawn, total = components(tree), tree["posterior"].sizes["cluster"]
    checked = classify(drawn, points[found.rows] / drawn["scale"].to_numpy())
    cluster, sign = checked["cluster"].to_numpy() - 1, checked["sign"].to_numpy()
    stability = found.stability(cluster, total, shadow)
    sizes = np.bincount(cluster, minlength=total)
    lengths = np.linalg.norm(((cluster == np.arange(total)[:, None]) * sign) @ points[found.rows], axis=1) / sizes.clip(
        1
    )
    kept = (stability >= np.fmax(settings.min_stability, found.null_stability)) & (lengths >= SHORTEST_MEAN)
    ranked = {
        (POOLED, int(n) + 1): float(stability[n]) for n in np.argsort(-sizes * stability, kind="stable") if kept[n]
    }
    windows = label(windows, basis, scores, {POOLED: drawn})
    parts = catalogue(windows, basis, ranked, found.null_stability, orient=shadow)
    return Discovery(
        windows, parts, {POOLED: tree}, replication, True, _verdict(parts, total, count, kind, found.fit.clusters)
    )


def _verdict(parts: xr.Dataset, total: int, moving: int, kind: str, chosen: int) -> str:
    count, share = parts.sizes["part"], parts["size"].sum().item() / moving
    if not count:
        return f"No movement is reported: none of the {total} clusters came back when the {kind} were resampled."
    if chosen == 1:
        return "The moving windows all lie about one direction, and no further structure was found."
    verdict = f"{count} {'movement' if count == 1 else 'movements'} came back when the {kind} were resampled, "
    verdict += f"with {share:.0%} of the moving windows."
    verdict += f" {total - count} other {'cluster' if total - count == 1 else 'clusters'} did not." * (total > count)
    return verdict + " There are too few people to say whether they hold for others." * (kind != "people")


def _units(windows: xr.Dataset) -> tuple[str, np.ndarray]:
    """What to resample, and which of them each moving window and then each overlapping one belongs to."""
    own, extra = windows["source"].to_numpy()[windows["moving"].to_numpy()], windows["overlap_source"].to_numpy()
    source = np.concatenate([own, extra])
    for kind, names in [("people", windows["recording_person"]), ("recordings", windows["path"])]:
        unit = pd.factorize(names.to_numpy())[0][source]
        if 1 / np.square(np.bincount(unit) / len(unit)).sum() >= LEAST_UNITS:
            return kind, unit
    # Both kinds of window are in order of recording and time, so equal shares of them cover about the same stretch.
    return "stretches", np.concatenate([np.arange(len(part)) * STRETCHES // max(len(part), 1) for part in (own, extra)])
