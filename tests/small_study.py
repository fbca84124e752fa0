"""A small simulated study with three planted movements, and settings that keep its chains short."""

import os
import subprocess
import sys
from pathlib import Path

from planted_faces import acting, write_track

from shigusa.inference import Mcmc

PEOPLE = ("01", "NA", "=1+1", "山田")
MCMC = {"chains": 2, "warmup": 20, "draws": 100}
SETTINGS = {"mcmc": Mcmc(**MCMC)}
OVERRIDES = [f"mcmc.{key}={value}" for key, value in MCMC.items()]
SHIGUSA = str(Path(sys.executable).with_name("shigusa"))


def write_study(folder):
    for seed, person in enumerate(PEOPLE):
        write_track(folder / person / "take.csv", acting(90, seed, ("jaw", "brows", "smile"))[0])
    return folder


def shigusa(*arguments, **options):
    """Run the command in a process of its own."""
    return subprocess.run([SHIGUSA, *map(os.fspath, arguments)], capture_output=True, text=True, **options)
