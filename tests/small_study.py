"""A small simulated study, with settings that give two strata of one shape, so that its sampler compiles once."""

import os
import subprocess
import sys
from pathlib import Path

from landmark_tables import openface, save

from shigusa.features.expression.settings import ExpressionFeatures
from shigusa.inference.settings import Mcmc
from shigusa.models.mixture.priors import NormalInverseWishart

PEOPLE = ("01", "NA", "=1+1", "山田")
FEATURES = {"outlier_iqr": 100.0, "top_share": 0.5, "bottom_share": 0.5, "max_components": 2, "variance": 1.0}
MCMC = {"chains": 2, "warmup": 20, "draws": 100}
SETTINGS = {"features": ExpressionFeatures(**FEATURES), "mcmc": Mcmc(**MCMC), "prior": NormalInverseWishart(clusters=4)}
OVERRIDES = [
    *(f"features.{key}={value}" for key, value in FEATURES.items()),
    *(f"mcmc.{key}={value}" for key, value in MCMC.items()),
    "prior.clusters=4",
]
SHIGUSA = str(Path(sys.executable).with_name("shigusa"))


def write_study(folder):
    for seed, person in enumerate(PEOPLE):
        save(folder / person / "take.csv", openface(seconds=10, seed=seed))
    return folder


def shigusa(*arguments, **options):
    """Run the command in a process of its own."""
    return subprocess.run([SHIGUSA, *map(os.fspath, arguments)], capture_output=True, text=True, **options)
