"""The mixture's sampler with each move taken out in turn, in bulk ESS per CPU second of its worst quantity.

python benchmarks/speed_moves.py [POSTERIOR.nc]

Given the `posterior/all.nc` of a default run, or a stratum's of `features=paper`, it refits those scores under that
kind of prior. Otherwise the scores are simulated.
"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from run import row, show

from shigusa.inference import Mcmc, MixtureSampler, classify, fit_mixture
from shigusa.inference.mixture.classify import is_round
from shigusa.models import NormalInverseWishart, OneVariance

WINDOWS = 2000
ROUND = {"without the Hamiltonian move": {"leapfrogs": 0}, "with a collapsed scan": {"scans": 1}}
FREE = {"without the collapsed scan": {"scans": 0}, "without antithetic visits": {"antithetic": False}}


def simulated(clusters: int = 6) -> tuple[np.ndarray, dict[str, Any]]:
    rng = np.random.default_rng(0)
    means, labels = rng.normal(size=(clusters, 12)) * 0.8, rng.integers(2 * clusters, size=WINDOWS)
    scores = np.vstack([means, -means])[labels] + rng.normal(size=(WINDOWS, 12))
    unit = scores / np.linalg.norm(scores, axis=1, keepdims=True)
    return unit, {"prior": OneVariance(clusters=clusters), "start": labels}


def stored(path: Path) -> tuple[np.ndarray, dict[str, Any]]:
    tree = xr.load_datatree(path, engine="h5netcdf")
    scores, components = tree["observed_data"]["scores"].to_numpy(), tree["components"].to_dataset()
    if not is_round(components["scale_tril"].to_numpy()):
        return scores, {"prior": NormalInverseWishart()}
    found, clusters = classify(components, scores), components.sizes["component"]
    labels = (found["cluster"] - 1 + clusters * (found["sign"] < 0)).to_numpy()
    return scores, {"prior": OneVariance(clusters=clusters), "start": labels}


def run(quick: bool, posterior: Path | None = None) -> list[dict]:
    scores, given = stored(posterior) if posterior else simulated()

    def rate(**settings: int) -> float:
        sampler, spent, ess = MixtureSampler(**settings), 0.0, 0.0
        for draws in (4, 100 if quick else 1500):  # the first compiles
            start = time.process_time()
            ess = fit_mixture(scores, sampler=sampler, mcmc=Mcmc(draws=draws), **given).attrs["ess"]
            spent = time.process_time() - start
        return ess / spent

    case, default = f"{type(given['prior']).__name__}, {len(scores):,} x {scores.shape[1]}", rate()
    changes = ROUND if "start" in given else FREE
    return [row(case, default, name, rate(**settings), "ESS/CPU s") for name, settings in changes.items()]


if __name__ == "__main__":
    show(run(False, Path(sys.argv[1]) if sys.argv[1:] else None))
