"""From the directions of the moving windows to a number of clusters, and to the stability of each."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from threadpoolctl import threadpool_limits

from . import em
from .em import Directions, Fits
from .settings import Replication
from .structure import Bunching, bunching, evenly, structureless, unit_length

MAX_CLUSTERS = 24
# Refits lend each other their starts, so real and structureless data are refitted in groups of the same size.
GROUP = 4
# The gain of a needless cluster is the mean over this many, beyond the number that is chosen.
SURPLUS = 5
# A cluster must add this to a window's mean log likelihood, held between these multiples of a needless one's gain.
PRICE, MULTIPLES, DEAREST = 0.25, (2.0, 3.5), 0.3
# It must also add this to the mean squared cosine with the nearest axis, which fitting a movement's tails does not.
NEARER = 0.008
# What a rise in mean stability from 0 to 1 is worth, in log likelihood for each window.
STABILITY_WORTH = 0.3
# Clusters whose axes are closer than this are one movement and its noisier windows.
SAME_AXIS = np.cos(np.radians(15))
# A cluster stands alone if its mean is long, and far from the axis of every cluster that is not wide.
TIGHT, WIDE, APART = 0.8, 0.7, np.cos(np.radians(55))
# Without structure, all windows are one movement only if their mean cosine with one axis is this high.
ONE_MOVEMENT = 0.8
# A cluster with a shorter mean has no direction to speak of: it gathers the windows that resemble nothing.
SHORTEST_MEAN = 0.42


class Search(NamedTuple):
    bunching: Bunching
    rows: Int[np.ndarray, " window"]
    """The windows that were used."""
    fit: Fits | None
    """The best fit of the chosen size. None if the windows hold no movement."""
    refits: Int[np.ndarray, "resample window"]
    tried: dict[int, float]
    """The mean stability at each number of clusters that was refitted."""
    null_stability: float
    """The mean stability of as many clusters in structureless data."""

    def stability(
        self, cluster: Int[np.ndarray, " window"], count: int, shadow: bool = True
    ) -> Float[np.ndarray, " count"]:
        """Each cluster's mean Jaccard index with its best match in the refits. `cluster` labels `rows` from 0."""
        return _stability(cluster, count, self.refits % self.fit.clusters if shadow and self.fit else self.refits)


@threadpool_limits.wrap(limits=1, user_api="blas")
def search(
    directions: Directions,
    unit: Int[np.ndarray, " window"],
    settings: Replication = Replication(),
    *,
    separate: int | None = None,
    clusters: int | None = None,
    seed: int = 0,
) -> Search:
    """Test for structure, choose the number of `clusters` unless it is given, and refit on resampled units.

    `unit` says whose each window is: a person's, a recording's or a stretch's. The first `separate` windows, by
    default all, do not overlap one another.
    """
    found = bunching(directions[:separate], unit[:separate])
    rng, rows = np.random.default_rng(seed), evenly(len(directions), settings.windows)
    points, unit = directions[rows].astype(np.float32), np.unique(unit[rows], return_inverse=True)[1]
    if not found.found or clusters:
        candidates = [(em.best_fit(points, (found.found and clusters) or 1, rng, 36), 0.0)]
    else:
        candidates = _candidates(points, rng)
    if candidates[0][0].clusters == 1:
        fit = candidates[0][0] if np.linalg.norm(candidates[0][0].means) > ONE_MOVEMENT else None
        return Search(found, rows, fit, em.labels(points, candidates[0][0]), {}, np.nan)

    refits, tried = {}, {}
    for fit, _ in candidates:
        refits[fit.clusters] = _refits(points, unit, fit.clusters, settings.resamples, rng)
        tried[fit.clusters] = _mean_stability(points, fit, refits[fit.clusters])
    fit, _ = max(candidates, key=lambda candidate: candidate[1] + STABILITY_WORTH * tried[candidate[0].clusters])
    null = []
    for _ in range(settings.null_draws):
        cloud = structureless(points, unit, rng)
        whole = em.best_fit(cloud, fit.clusters, rng, 8)
        null.append(_mean_stability(cloud, whole, _refits(cloud, unit, fit.clusters, GROUP, rng)))
    return Search(found, rows, fit, refits[fit.clusters], dict(sorted(tried.items())), float(np.mean(null)))


def _candidates(points: Directions, rng: np.random.Generator) -> list[tuple[Fits, float]]:
    """The fits that are worth refitting, best first, each with its log likelihood less the price of its clusters.

    The likelihood alone takes every cluster that it is offered, and stability alone prefers the coarsest cut. So
    clusters are priced by the slope heuristic of Birgé and Massart, and stability decides between the close calls.
    """
    fits, scores, closeness, worth = [], [], [], np.zeros(1)
    while len(fits) < min(max(worth.argmax() + 1 + SURPLUS, 2 * SURPLUS + 2), MAX_CLUSTERS + SURPLUS):
        fits.append(
            em.best_fit(points, len(fits) + 1, rng, 24 if 4 <= len(fits) < 8 else 6, fits[-1] if fits else None)
        )
        scores.append(float(em.log_likelihood(points, fits[-1]).mean()))
        means = fits[-1].means[0]
        axes = unit_length(means[np.linalg.norm(means, axis=1) >= SHORTEST_MEAN])
        closeness.append(np.square(points @ axes.T).max(1, initial=0).mean() - NEARER * len(fits))
        if len(fits) > SURPLUS:
            needless = max((scores[-1] - scores[-1 - SURPLUS]) / SURPLUS, 0.01)
            price = min(np.clip(PRICE, *np.multiply(MULTIPLES, needless)), DEAREST)
            worth = np.where([_distinct(fit) for fit in fits], scores - price * np.arange(len(fits)), -np.inf)
            worth = worth[: min(int(np.argmax(closeness)) + 1, MAX_CLUSTERS)]
    order = [index for index in np.argsort(-worth)[:2] if worth[index] > worth.max() - 0.25 * STABILITY_WORTH]
    grown = [
        (_with_rare(points, _polished(points, fits[index], rng), fits[index + 1 :]), float(worth[index]))
        for index in order
    ]
    return [one for n, one in enumerate(grown) if not n or one[0].clusters not in (1, grown[0][0].clusters)]


def _polished(points: Directions, fit: Fits, rng: np.random.Generator) -> Fits:
    """Search harder at this size. A second-best optimum cuts the mouth's movements where other people's data do not."""
    rivals = [fit, *(em.best_fit(points, fit.clusters, rng, 32) for _ in range(3))]
    return max(rivals, key=lambda rival: (_distinct(rival), em.log_likelihood(points, rival).sum()))


def _with_rare(points: Directions, fit: Fits, larger: list[Fits]) -> Fits:
    """Add the clusters of larger fits that stand alone. A rare movement gains little, however plain it is."""
    for mean in (mean for other in larger for mean in other.means[0]):
        if fit.clusters < MAX_CLUSTERS and _stands_alone(mean, fit.means[0]):
            grown = em.improve(points, em.start(np.vstack([fit.means[0], mean])[None]), 30)
            if _stands_alone(grown.means[0, -1], grown.means[0, :-1]) and _distinct(grown):
                fit = grown
    return fit


def _stands_alone(mean: np.ndarray, others: np.ndarray) -> bool:
    cosines = unit_length(others[np.linalg.norm(others, axis=1) > WIDE]) @ unit_length(mean)
    return bool(np.linalg.norm(mean) > TIGHT and np.abs(cosines).max(initial=0) < APART)


def _distinct(fit: Fits) -> bool:
    axes = unit_length(fit.means[0])
    return bool(np.abs(np.triu(axes @ axes.T, 1)).max() < SAME_AXIS)


def _refits(points: Directions, unit: np.ndarray, clusters: int, count: int, rng: np.random.Generator) -> np.ndarray:
    units = unit.max() + 1
    counts = rng.multinomial(units, np.full(units, 1 / units), count).astype(np.float32)[:, unit]
    groups = np.array_split(counts, max(count // GROUP, 1))
    return np.concatenate([em.labels(points, em.refit(points, group, clusters, rng)) for group in groups])


def _mean_stability(points: Directions, fit: Fits, refits: np.ndarray) -> float:
    return float(_stability(em.labels(points, fit)[0] % fit.clusters, fit.clusters, refits % fit.clusters).mean())


def _stability(cluster: np.ndarray, count: int, refits: np.ndarray) -> np.ndarray:
    others, best = refits.max() + 1, []
    for refit in refits:
        both = np.bincount(cluster * others + refit, minlength=count * others).reshape(count, others)
        best.append((both / np.maximum(both.sum(0) + both.sum(1, keepdims=True) - both, 1)).max(1))
    return np.array(best).mean(axis=0)
