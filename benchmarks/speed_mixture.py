"""The mixture's samplers beside their peers, in bulk ESS per CPU second of the worse of `lp` and the cluster count.

python benchmarks/speed_mixture.py [--quick] [--recordings FOLDER] [--algorithm1 FOLDER]

`--recordings` replaces the simulated stratum by that input's `weak2`. `--algorithm1` names a folder with another
implementation, `algorithm1.sample(points, sweeps, seed=)`, which is then the compiled peer. Both sides run four
chains from their own random starts and pay for their warm-up; compilation is timed separately, by speed_commands.py.
"""

import argparse
import functools
import importlib
import resource
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from arviz_stats.base import array_stats
from mixture_peers import ALPHA, CLUSTERS, EXTRA_DOF, numba_algorithm1, numpy_algorithm1, nuts
from run import row, show

from shigusa.features.expression.extract import extract_windows
from shigusa.features.expression.scores import fit_basis, project
from shigusa.inference.diagnostics import MAX_RHAT
from shigusa.inference.driver import run_chains
from shigusa.inference.mixture.conjugate import Hyper, log_evidence, log_partition, moments, prepare
from shigusa.inference.mixture.kernel import MixtureGibbs, State
from shigusa.inference.mixture.settings import Sampler
from shigusa.inference.settings import Mcmc
from shigusa.models.mixture.priors import NormalInverseWishart

CHAINS, THIN = 4, 5
PAPER = Sampler(
    scans=1,
    focused=0,
    antithetic=False,
    split_merge=False,
    sign_axis=False,
    sign_flip=False,
    vectorised=0,
    kmeans_start=False,
)

type Peer = Callable[[np.ndarray, int, int], np.ndarray]


def simulated(windows: int, dim: int, seed: int = 0) -> np.ndarray:
    """Eight overlapping clusters of falling size, with a fair sign, scaled as the pipeline scales scores."""
    rng, sizes = np.random.default_rng(seed), 0.65 ** np.arange(8)
    cluster = rng.choice(8, windows, p=sizes / sizes.sum())
    means = rng.normal(size=(8, dim)) * 1.2 / np.sqrt(dim)
    factors = (np.eye(dim) + rng.normal(size=(8, dim, dim)) * 0.5 / np.sqrt(dim)) * rng.uniform(0.6, 1.2, (8, 1, 1))
    scores = means[cluster] + np.einsum("nij,nj->ni", factors[cluster], rng.normal(size=(windows, dim)))
    return standardised(scores * rng.choice([-1, 1], (windows, 1)))


def standardised(scores: np.ndarray) -> np.ndarray:
    return scores / np.sqrt(np.mean(scores**2, axis=0))


def cpu_seconds[T](work: Callable[[], T]) -> tuple[float, T]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


@jax.enable_x64()
def monitored(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The collapsed log joint and the cluster count of (chain, draw, window) labels."""
    dim, data = scores.shape[1], prepare(jnp.asarray(scores))
    hyper = Hyper(jnp.full(CLUSTERS, ALPHA), jnp.eye(dim + 1), jnp.asarray(dim + EXTRA_DOF), jnp.zeros(2))

    def one(labels: jax.Array) -> tuple[jax.Array, jax.Array]:
        sums = moments(data, labels, CLUSTERS)
        return log_evidence(hyper, sums).sum() + log_partition(hyper.alpha, sums[:, -1, -1]), (
            sums[:, -1, -1] > 0
        ).sum()

    lp, count = jax.lax.map(one, labels.reshape(-1, len(scores)).astype(np.int32))
    return np.asarray(lp).reshape(labels.shape[:2]), np.asarray(count).reshape(labels.shape[:2])


class Timing(NamedTuple):
    rate: float
    """ESS per CPU second."""
    step_s: float
    rhat: float
    last: np.ndarray
    """Each chain's last labels."""


def timing(series: Iterable[np.ndarray], spent: float, steps: int, last: np.ndarray) -> Timing:
    varying = [values.astype(float) for values in series if np.ptp(values)]
    ess = min(float(array_stats.ess(values, method="bulk")) for values in varying)
    return Timing(ess / spent, spent / steps, max(float(array_stats.rhat(values)) for values in varying), last)


def _record(state: State, *_: object) -> dict[str, jax.Array]:
    count = (jnp.bincount(state.z["cluster"], length=CLUSTERS) > 0).sum()
    return {"lp": state.lp, "count": count, "labels": jnp.int8(state.z["cluster"] + CLUSTERS * state.z["shadow"])}


def ours(scores: np.ndarray, seconds: float, sampler: Sampler = Sampler()) -> Timing:
    """Time a run of about `seconds`."""

    def sample(chains: int, warmup: int, draws: int) -> dict[str, np.ndarray]:
        mcmc, arguments = Mcmc(chains=chains, warmup=warmup, draws=draws), (NormalInverseWishart(), scores)
        return run_chains(MixtureGibbs(sampler), arguments, record=_record, mcmc=mcmc, seed=0).draws

    sample(1, 0, 4)
    steps = max(int(seconds / CHAINS / (cpu_seconds(lambda: sample(1, 0, 10))[0] / 10)), 5)
    sample(1, steps // 5, 4)  # the start is compiled for each length of warm-up
    spent, draws = cpu_seconds(lambda: sample(CHAINS, steps // 5, steps - steps // 5))
    return timing([draws["lp"], draws["count"]], spent, CHAINS * steps, draws["labels"][:, -1])


def compiled(scores: np.ndarray, seconds: float, peer: Peer) -> Timing:
    peer(scores, 1, 0)
    sweeps = max(int(seconds / CHAINS / (cpu_seconds(lambda: peer(scores, 20, 0))[0] / 20)), 10 * THIN)
    spent, labels = cpu_seconds(lambda: np.stack([peer(scores, sweeps, c)[sweeps // 5 :: THIN] for c in range(CHAINS)]))
    return timing(monitored(scores, labels), spent, CHAINS * sweeps, labels[:, -1])


def compare(case: str, scores: np.ndarray, seconds: float, peer: Peer, with_nuts: bool) -> list[dict]:
    name = "Algorithm 1 in Numba" if peer is numba_algorithm1 else "the given Algorithm 1"
    default, usual = ours(scores, seconds), compiled(scores, seconds, peer)
    # The NumPy sampler is the compiled one's Markov chain, so it has the same ESS per sweep.
    numpy_s = cpu_seconds(functools.partial(numpy_algorithm1, scores, 5, 0))[0] / 5
    peers = {name: usual, "Algorithm 1 in NumPy": usual._replace(rate=usual.rate * usual.step_s / numpy_s)}
    if usual.rhat > MAX_RHAT:  # chains that are stuck have an ESS of about 6 however long they run
        peers["Algorithm 1 in Numba, from shigusa's last draws"] = compiled(
            scores, seconds, lambda scores, sweeps, chain: numba_algorithm1(scores, sweeps, chain, default.last[chain])
        )
    if with_nuts:
        spent, labels = cpu_seconds(functools.partial(nuts, scores, max(round(seconds / 3), 8), 0, 2))
        peers["NUTS, labels summed out"] = timing(monitored(scores, labels), spent, 1, labels[:, -1])
    rows = [
        row(f"{case} (R-hat {default.rhat:.2f})", default.rate, f"{name} (R-hat {t.rhat:.2f})", t.rate, "ESS/CPU s")
        for name, t in peers.items()
    ]
    sweeps = {"sampler=paper": ours(scores, 2, PAPER)}
    if peer is not numba_algorithm1:
        sweeps["the Numba peer"] = compiled(scores, 2, numba_algorithm1)
    return rows + [
        row(f"{case}, {own}", 1e3 * t.step_s, name, 1e3 * usual.step_s, "ms/sweep") for own, t in sweeps.items()
    ]


def run(quick: bool, recordings: Path | None = None, peer: Peer = numba_algorithm1) -> list[dict]:
    small, rows = simulated(800, 10), []
    if recordings:
        windows = extract_windows(recordings)
        small = standardised(project(windows, fit_basis(windows))["weak2"].to_numpy())
    for source, scores in [("real" if recordings else "simulated", small), ("simulated", simulated(3851, 17))]:
        case = f"mixture, {source} {len(scores):,} x {scores.shape[1]}"
        rows += compare(case, scores, 4 if quick else 60, peer, with_nuts=scores is small)
    tenth, whole = (1e3 * ours(simulated(n, 17), 2).step_s for n in ((1000, 10_000) if quick else (10_000, 100_000)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    case = f"mixture, ten times the windows (peak {peak:.1f} GB)"
    return [*rows, row(case, whole, "a tenth, times ten", 10 * tenth, "ms/step")]


def main(run: Callable[[bool, Path | None, Peer], list[dict]]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--recordings", type=Path)
    parser.add_argument("--algorithm1", type=Path)
    arguments, peer = parser.parse_args(), numba_algorithm1
    if arguments.algorithm1:
        sys.path.append(str(arguments.algorithm1))
        sample = importlib.import_module("algorithm1").sample
        peer = lambda scores, sweeps, seed: sample(scores, sweeps, seed=seed)  # noqa: E731
    show(run(arguments.quick, arguments.recordings, peer))


if __name__ == "__main__":
    main(run)
