"""The mixture's samplers beside their peers, in bulk ESS per CPU second of the worse of `lp` and the cluster count.

python benchmarks/speed_mixture.py [--quick] [--recordings FOLDER] [--algorithm1 FOLDER]

`--recordings` replaces the simulated stratum by that input's `weak2`. `--algorithm1` names a folder with another
implementation, `algorithm1.sample(points, sweeps, seed=)`, which is then the compiled peer. Both sides run four
chains from random labels and pay for their warm-up; compilation is timed separately, by speed_commands.py.
"""

import argparse
import functools
import importlib
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from arviz_stats.base import array_stats
from mixture_peers import ALPHA, CLUSTERS, EXTRA_DOF, numba_algorithm1, numpy_algorithm1, nuts
from run import show

from shigusa.features.expression.extract import extract_windows
from shigusa.features.expression.scores import fit_basis, project
from shigusa.inference.driver import run_chains
from shigusa.inference.mixture.conjugate import Hyper, log_evidence, log_partition, moments, prepare
from shigusa.inference.mixture.kernel import MixtureGibbs, State
from shigusa.inference.mixture.settings import Sampler
from shigusa.inference.settings import Mcmc
from shigusa.models.mixture.priors import NormalInverseWishart

CHAINS, THIN = 4, 5
PAPER = Sampler(scans=1, focused=0, split_merge=False, sign_flip=False, vectorised=0)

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
    return np.reshape(lp, labels.shape[:2]), np.reshape(count, labels.shape[:2])


def worst_ess(*series: np.ndarray) -> float:
    return min(float(array_stats.ess(values.astype(float), method="bulk")) for values in series if np.ptp(values))


def _record(state: State, *_: object) -> dict[str, jax.Array]:
    return {"lp": state.lp, "n_clusters": (jnp.bincount(state.z["cluster"], length=CLUSTERS) > 0).sum()}


def ours(scores: np.ndarray, seconds: float, sampler: Sampler = Sampler()) -> tuple[float, float]:
    """Return ESS per CPU second, and CPU seconds per step, from a run of about `seconds`."""

    def sample(chains: int, warmup: int, draws: int) -> dict[str, np.ndarray]:
        mcmc, arguments = Mcmc(chains=chains, warmup=warmup, draws=draws), (NormalInverseWishart(), scores)
        return run_chains(MixtureGibbs(sampler), arguments, record=_record, mcmc=mcmc, seed=0).draws

    sample(1, 0, 4)
    steps = max(int(seconds / CHAINS / (cpu_seconds(lambda: sample(1, 0, 10))[0] / 10)), 5)
    spent, draws = cpu_seconds(lambda: sample(CHAINS, steps // 5, steps - steps // 5))
    return worst_ess(*draws.values()) / spent, spent / (CHAINS * steps)


def compiled(scores: np.ndarray, seconds: float, peer: Peer) -> tuple[float, float]:
    peer(scores, 1, 0)
    sweeps = int(seconds / CHAINS / (cpu_seconds(lambda: peer(scores, 20, 0))[0] / 20))
    spent, labels = cpu_seconds(lambda: np.stack([peer(scores, sweeps, c)[sweeps // 5 :: THIN] for c in range(CHAINS)]))
    return worst_ess(*monitored(scores, labels)) / spent, spent / (CHAINS * sweeps)


def run(quick: bool, recordings: Path | None = None, peer: Peer = numba_algorithm1) -> list[dict]:
    seconds, rows = 4 if quick else 60, []
    peer_name = "Algorithm 1 in Numba" if peer is numba_algorithm1 else "the given Algorithm 1"

    def add(case: str, value: float, name: str, other: float, unit: str) -> None:
        ratio = value / other if unit == "ESS/CPU s" else other / value
        rows.append({"case": case, "ours": value, "peer_name": name, "peer": other, "unit": unit, "ratio": ratio})

    small = simulated(800, 10)
    if recordings:
        windows = extract_windows(recordings)
        small = standardised(project(windows, fit_basis(windows))["weak2"].to_numpy())
    for source, scores in [("real" if recordings else "simulated", small), ("simulated", simulated(3851, 17))]:
        size = f"{source} {len(scores):,} x {scores.shape[1]}"
        rate, (peer_rate, sweep_s) = ours(scores, seconds / 2)[0], compiled(scores, 1.5 * seconds, peer)
        add(f"mixture, {size}", rate, peer_name, peer_rate, "ESS/CPU s")
        # The NumPy sampler is the compiled one's Markov chain, so it has the same ESS per sweep.
        numpy_s = cpu_seconds(functools.partial(numpy_algorithm1, scores, 5, 0))[0] / 5
        add(f"mixture, {size}", rate, "Algorithm 1 in NumPy", peer_rate * sweep_s / numpy_s, "ESS/CPU s")
        add(f"sampler=paper, {size}", 1e3 * ours(scores, 2, PAPER)[1], peer_name, 1e3 * sweep_s, "ms/sweep")
        if peer is not numba_algorithm1:
            add(
                f"the Numba peer, {size}",
                1e3 * compiled(scores, 2, numba_algorithm1)[1],
                peer_name,
                1e3 * sweep_s,
                "ms/sweep",
            )
        if scores is small:
            spent, labels = cpu_seconds(functools.partial(nuts, scores, 8 if quick else 60, 0, 2))
            add(
                f"mixture, {size}",
                rate,
                "NUTS, labels summed out",
                worst_ess(*monitored(scores, labels)) / spent,
                "ESS/CPU s",
            )
    tenth, whole = (1e3 * ours(simulated(n, 17), 2)[1] for n in ((1000, 10_000) if quick else (10_000, 100_000)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    add(f"mixture, ten times the windows (peak {peak:.1f} GB)", whole, "a tenth, times ten", 10 * tenth, "ms/step")
    return rows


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
