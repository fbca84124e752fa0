"""What the clusters say about people: the entropy index, profiles, and differences between groups."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float, Int
from scipy.special import entr

INTERVAL = (0.025, 0.975)
# A person's shares have a Dirichlet prior worth this many windows in all.
PRIOR_WINDOWS = 1.0


class Labelled(NamedTuple):
    windows: xr.Dataset
    """With each window's `stratum`, `cluster`, `sign` and `probability`."""
    clusters: pd.MultiIndex
    """Every (stratum, cluster) of the run."""
    draws: Int[np.ndarray, "draw window"]
    """Posterior draws of each window's position in `clusters`."""

    @property
    def positions(self) -> Int[np.ndarray, " window"]:
        return self.clusters.get_indexer(
            pd.MultiIndex.from_arrays([self.windows.stratum.values, self.windows.cluster.values])
        )


def entropy_index(counts: Float[np.ndarray, "*batch person cluster"]) -> Float[np.ndarray, "*batch cluster"]:
    """Eq. 12: 1 if all people contribute to a cluster equally, 0 if one alone does. Undefined for a single person."""
    with np.errstate(invalid="ignore"):
        return entr(counts / counts.sum(-2, keepdims=True)).sum(-2) / np.log(counts.shape[-2])


def cluster_table(labelled: Labelled) -> pd.DataFrame:
    person, people = pd.factorize(labelled.windows.person.values)
    counts = _count(labelled.positions, person, len(people), len(labelled.clusters))
    sizes = counts.sum(0)
    drawn = np.stack([np.bincount(draw, minlength=len(sizes)) for draw in labelled.draws])
    with np.errstate(invalid="ignore"):
        certainty = np.bincount(labelled.positions, labelled.windows.probability.values, len(sizes)) / sizes
    columns = {
        "size": sizes,
        "entropy": entropy_index(counts),
        # Each person's share of their own windows, so that having more footage does not count.
        "entropy_corrected": entropy_index(counts / counts.sum(1, keepdims=True)),
        "people": np.count_nonzero(counts, axis=0),
        "mean_probability": certainty,
        "expected_size": drawn.mean(0),
    }
    return pd.DataFrame(columns, labelled.clusters).reset_index()


def profile_table(labelled: Labelled, rng: np.random.Generator) -> pd.DataFrame:
    """Each person's share of each cluster. The interval allows for uncertain labels and for limited footage."""
    person, people = pd.factorize(labelled.windows.person.values, sort=True)
    total, tables = len(labelled.clusters), []
    counts = _count(labelled.positions, person, len(people), total)
    for index in range(len(people)):
        own = labelled.draws[:, person == index]
        drawn = np.stack([np.bincount(draw, minlength=total) for draw in own])
        shares = rng.gamma(drawn + PRIOR_WINDOWS / total)
        lower, upper = np.quantile(shares / shares.sum(1, keepdims=True), INTERVAL, axis=0)
        share = drawn.mean(0) / own.shape[1]
        # For a share at or next to 0 or 1, an equal-tailed interval would leave the estimate out.
        columns = {
            "windows": counts[index],
            "share": share,
            "lower": np.minimum(lower, share),
            "upper": np.maximum(upper, share),
        }
        tables.append(pd.DataFrame(columns, labelled.clusters))
    return pd.concat(tables, keys=people, names=["person"]).reset_index()


def group_table(labelled: Labelled, rng: np.random.Generator) -> pd.DataFrame | None:
    """Differences between groups in their people's mean share of each cluster, or None with fewer than two groups.

    Given the labels, a difference is Student-t with a standard error over people. That is Welch's for separate
    groups and the paired one for people who are in both, with the degrees of freedom of the smaller group.
    """
    person, people = pd.factorize(labelled.windows.person.values)
    group, tables = labelled.windows.group.values, {}
    means, influences, sizes = {}, {}, {}
    for name in sorted(set(group) - {""}):
        rows = group == name
        counts = np.stack([_count(d[rows], person[rows], len(people), len(labelled.clusters)) for d in labelled.draws])
        windows = counts.sum(-1, keepdims=True, dtype=np.float32)
        shares, size = counts / np.maximum(windows, 1), np.count_nonzero(windows[0])
        means[name], sizes[name] = shares.sum(1) / size, size
        influences[name] = (windows > 0) * (shares - means[name][:, None]) / np.sqrt(max(size * (size - 1), 1))
    for first, second in itertools.combinations(means, 2):
        difference, freedom = means[first] - means[second], min(sizes[first], sizes[second]) - 1
        lower = upper = np.nan
        if freedom:
            error = np.linalg.norm(influences[first] - influences[second], axis=1)
            noise = rng.standard_t(freedom, (10, *difference.shape))
            lower, upper = np.quantile(difference + error * noise, INTERVAL, axis=(0, 1)).clip(-1, 1)
        columns = {"people_a": sizes[first], "people_b": sizes[second], "share_a": means[first].mean(0)}
        columns |= {"share_b": means[second].mean(0), "difference": difference.mean(0), "lower": lower, "upper": upper}
        tables[first, second] = pd.DataFrame(columns, labelled.clusters)
    return pd.concat(tables, names=["group_a", "group_b"]).reset_index() if tables else None


def _count(positions: np.ndarray, person: np.ndarray, people: int, clusters: int) -> Int[np.ndarray, "person cluster"]:
    return np.bincount(person * clusters + positions, minlength=people * clusters).reshape(people, clusters)
