"""The mixture's samplers beside their peers, in bulk ESS per CPU second of the worse of `lp` and the cluster count.

python benchmarks/speed_mixture.py [--quick] [--brief] [--recordings FOLDER] [--algorithm1 FOLDER]

`--brief` times only two small strata against the compiled peer, in ten CPU minutes.
`--recordings` replaces the small simulated stratum by that input's `weak2`, and adds one of the paper's size.
`--algorithm1` names a folder with another implementation, `algorithm1.sample(points, sweeps, seed=)`, which is then
the compiled peer. Both sides run four chains across the cores from their own random starts, and pay for their
warm-up. Compilation is timed separately, by speed_commands.py.
"""

import argparse
import functools
import importlib
import resource
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from arviz_stats.base import array_stats
from mixture_peers import CLUSTERS, numba_algorithm1, numpy_algorithm1, nuts, paper_hyper
from run import row, show

from shigusa.features.expression.extract import extract_windows
from shigusa.features.expression.scores import fit_basis, project
from shigusa.features.expression.settings import ExpressionFeatures
from shigusa.inference.driver import run_chains
from shigusa.inference.mixture.conjugate import augment, log_evidence, log_partition, moments
from shigusa.inference.mixture.kernel import MixtureGibbs, State
from shigusa.inference.mixture.settings import Sampler
from shigusa.inference.settings import Mcmc
from shigusa.inference.threads import concurrently
from shigusa.models.mixture.priors import NormalInverseWishart

CHAINS, THIN = 4, 5
PAPER_WINDOWS, PAPER_DIM = 3851, 17
# The sampler was tuned on seeds below 10.
SEEDS = range(10, 16)
# Short windows, so that ten minutes of recording give a stratum as large as the paper's.
PAPER_SIZED = ExpressionFeatures(
    pool=False, window_s=0.1, smoothing_s=0.05, bottom_share=0.6, variance=1, max_components=PAPER_DIM
)
STRATA = {
    "single frames": ExpressionFeatures(pool=False, smoothing_s=0, variance=0.95, max_components=136),
    "smoothed": ExpressionFeatures(pool=False, smoothing_s=0.08, variance=0.95, max_components=24),
}
PAPER = Sampler(
    scans=1,
    antithetic=False,
    prune=False,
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
    hyper, points = paper_hyper(scores.shape[1]), augment(jnp.asarray(scores))

    def one(labels: jax.Array) -> tuple[jax.Array, jax.Array]:
        sums = moments(hyper, points, labels)
        return log_evidence(hyper, sums).sum() + log_partition(hyper.alpha, sums[:, -1, -1]), (
            sums[:, -1, -1] > 0
        ).sum()

    lp, count = jax.lax.map(one, labels.reshape(-1, len(scores)).astype(np.int32))
    lp += len(scores) * np.log(0.5)  # the signs' prior
    return np.asarray(lp).reshape(labels.shape[:2]), np.asarray(count).reshape(labels.shape[:2])


class Timing(NamedTuple):
    rate: float
    """ESS per CPU second."""
    step_s: float
    rhat: float
    lp: float
    """The mean. Chains can agree on a minor mode, and this shows whether two samplers are in the same one."""

    def __str__(self) -> str:
        return f"R-hat {self.rhat:.2f}, lp {self.lp:.0f}"


def timing(series: Sequence[np.ndarray], spent: float, steps: int) -> Timing:
    """The first series is `lp`."""
    varying = [values.astype(float) for values in series if np.ptp(values)]
    ess = min(float(array_stats.ess(values, method="bulk")) for values in varying)
    rhat = max(float(array_stats.rhat(values)) for values in varying)
    return Timing(ess / spent, spent / steps, rhat, float(series[0].mean()))


def _record(state: State, *_: object) -> dict[str, jax.Array]:
    count = (jnp.bincount(state.z["cluster"], length=CLUSTERS) > 0).sum()
    return {"lp": state.lp, "count": count}


def timed_run(scores: np.ndarray, steps: int, sampler: Sampler) -> Timing:
    """Time chains of `steps` steps, a fifth of them warm-up."""

    def sample(chains: int, draws: int) -> dict[str, np.ndarray]:
        mcmc, arguments = Mcmc(chains=chains, warmup=steps // 5, draws=draws), (NormalInverseWishart(), scores)
        return run_chains(MixtureGibbs(sampler), arguments, record=_record, mcmc=mcmc, seed=0).draws

    sample(1, 4)
    spent, draws = cpu_seconds(lambda: sample(CHAINS, steps - steps // 5))
    return timing([draws["lp"], draws["count"]], spent, CHAINS * steps)


def ours(scores: np.ndarray, seconds: float, sampler: Sampler = Sampler()) -> Timing:
    """Time a run of about `seconds`."""
    return timed_run(scores, max(int(seconds / CHAINS / timed_run(scores, 25, sampler).step_s), 5), sampler)


def compiled(scores: np.ndarray, seconds: float, peer: Peer) -> Timing:
    peer(scores, 1, 0)
    sweeps = max(int(seconds / CHAINS / (cpu_seconds(lambda: peer(scores, 20, 0))[0] / 20)), 10 * THIN)

    def chain(seed: int) -> np.ndarray:
        return peer(scores, sweeps, seed)[sweeps // 5 :: THIN].copy()

    spent, labels = cpu_seconds(lambda: np.stack(concurrently(chain, range(CHAINS))))
    return timing(monitored(scores, labels), spent, CHAINS * sweeps)


def compare(case: str, scores: np.ndarray, seconds: float, peer: Peer, with_all_peers: bool) -> list[dict]:
    name = "Algorithm 1 in Numba" if peer is numba_algorithm1 else "the given Algorithm 1"
    default, usual = ours(scores, seconds), compiled(scores, seconds, peer)
    peers, sweeps = {name: usual}, {"sampler=paper": ours(scores, 2, PAPER)}
    if with_all_peers:
        # The NumPy sampler is the compiled one's Markov chain, so it has the same ESS per sweep.
        numpy_s = cpu_seconds(functools.partial(numpy_algorithm1, scores, 5, 0))[0] / 5
        peers["Algorithm 1 in NumPy"] = usual._replace(rate=usual.rate * usual.step_s / numpy_s)
        spent, labels = cpu_seconds(functools.partial(nuts, scores, max(round(seconds / 6), 8), 0, 2))
        peers["NUTS, labels summed out"] = timing(monitored(scores, labels), spent, 1)
    if peer is not numba_algorithm1:
        sweeps["the Numba peer"] = compiled(scores, 4, numba_algorithm1)
    rows = [row(f"{case} ({default})", default.rate, f"{name} ({t})", t.rate, "ESS/CPU s") for name, t in peers.items()]
    return rows + [
        row(f"{case}, {own}", 1e3 * t.step_s, name, 1e3 * usual.step_s, "ms/sweep") for own, t in sweeps.items()
    ]


def weakest_stratum(recordings: Path, features: ExpressionFeatures) -> np.ndarray:
    windows = extract_windows(recordings, features)
    return standardised(project(windows, fit_basis(windows, features))["weak2"].to_numpy()[:PAPER_WINDOWS])


def growth(windows: int) -> list[dict]:
    """Both sizes take the same number of steps, since a step's cost depends on how far the chains have come."""
    rows, sizes = [], [simulated(size, PAPER_DIM) for size in (windows // 10, windows)]
    for name, sampler, steps in [("a sweep of Algorithm 1", PAPER, 50), ("a default step", Sampler(), 15)]:
        tenth, whole = (1e3 * timed_run(scores, steps, sampler).step_s for scores in sizes)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        case = f"mixture, {name} on {windows:,} windows (peak {peak:.1f} GB)"
        rows.append(row(case, whole, "a tenth, times ten", 10 * tenth, "ms/step"))
    return rows


def brief(quick: bool, recordings: Path | None, peer: Peer) -> list[dict]:
    rows = []
    for name, features in STRATA.items():
        scores = weakest_stratum(recordings, features) if recordings else simulated(800, 10, len(rows))
        default, usual = ours(scores, 4 if quick else 90), compiled(scores, 4 if quick else 180, peer)
        case = f"mixture, {name}, {scores.shape} ({default})"
        rows.append(row(case, default.rate, f"Algorithm 1 ({usual})", usual.rate, "ESS/CPU s"))
    return rows


def run(quick: bool, recordings: Path | None = None, peer: Peer = numba_algorithm1) -> list[dict]:
    small = weakest_stratum(recordings, ExpressionFeatures(pool=False)) if recordings else simulated(800, 10)
    cases = [("real" if recordings else "simulated", small, 120)]
    cases += [(f"simulated with seed {seed},", simulated(PAPER_WINDOWS, PAPER_DIM, seed), 120) for seed in SEEDS]
    cases += [("real", weakest_stratum(recordings, PAPER_SIZED), 600)] if recordings else []
    rows = growth(10_000 if quick else 100_000)
    for source, scores, seconds in cases[: 2 if quick else None]:
        case = f"mixture, {source} {len(scores):,} x {scores.shape[1]}"
        rows += compare(case, scores, 4 if quick else seconds, peer, with_all_peers=scores is small)
    return rows


def main(run: Callable[[bool, Path | None, Peer], list[dict]]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--brief", action="store_true")
    parser.add_argument("--recordings", type=Path)
    parser.add_argument("--algorithm1", type=Path)
    arguments, peer = parser.parse_args(), numba_algorithm1
    if arguments.algorithm1:
        sys.path.append(str(arguments.algorithm1))
        sample = importlib.import_module("algorithm1").sample
        peer = lambda scores, sweeps, seed: sample(scores, sweeps, seed=seed)  # noqa: E731
    show((brief if arguments.brief else run)(arguments.quick, arguments.recordings, peer))


if __name__ == "__main__":
    main(run)
