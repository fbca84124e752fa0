"""The default mixture's sampler with each move taken out in turn, in bulk ESS per CPU second of its worst quantity.

python benchmarks/speed_moves.py [POSTERIOR.nc]

Given a run's `posterior/all.nc`, it refits those scores from that run's labels. Otherwise the scores are simulated.
"""

import sys
import time
from pathlib import Path

import numpy as np
import xarray as xr
from run import row, show

from shigusa.inference import Mcmc, MixtureSampler, classify, fit_mixture
from shigusa.models import OneVariance

WINDOWS = 2000
WITHOUT = {"the Hamiltonian move": {"leapfrogs": 0}, "the collapsed scan": {"scans": 0}}


def simulated(clusters: int = 6) -> tuple[np.ndarray, np.ndarray, int]:
    rng = np.random.default_rng(0)
    means, labels = rng.normal(size=(clusters, 12)) * 0.8, rng.integers(2 * clusters, size=WINDOWS)
    scores = np.vstack([means, -means])[labels] + rng.normal(size=(WINDOWS, 12))
    return scores / np.linalg.norm(scores, axis=1, keepdims=True), labels, clusters


def stored(path: Path) -> tuple[np.ndarray, np.ndarray, int]:
    tree = xr.load_datatree(path, engine="h5netcdf")
    scores, clusters = tree["observed_data"]["scores"].to_numpy()[:WINDOWS], tree["components"].sizes["component"]
    found = classify(tree["components"].to_dataset(), scores)
    return scores, (found["cluster"] - 1 + clusters * (found["sign"] < 0)).to_numpy(), clusters


def run(quick: bool, posterior: Path | None = None) -> list[dict]:
    scores, labels, clusters = stored(posterior) if posterior else simulated()

    def rate(**settings: int) -> float:
        prior, sampler, spent, ess = OneVariance(clusters=clusters), MixtureSampler(**settings), 0.0, 0.0
        for draws in (4, 100 if quick else 600):  # the first compiles
            start, mcmc = time.process_time(), Mcmc(warmup=50, draws=draws)
            ess = fit_mixture(scores, prior=prior, sampler=sampler, mcmc=mcmc, start=labels).attrs["ess"]
            spent = time.process_time() - start
        return ess / spent

    case, default = f"round clusters, {len(scores):,} x {scores.shape[1]}, K = {clusters}", rate()
    return [row(case, default, f"without {name}", rate(**settings), "ESS/CPU s") for name, settings in WITHOUT.items()]


if __name__ == "__main__":
    show(run(False, Path(sys.argv[1]) if sys.argv[1:] else None))
