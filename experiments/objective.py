"""The number that a job hands back to Hydra, for a sweeper to minimise."""

import math
from numbers import Real
from pathlib import Path

import numpy as np

from ..features.errors import InputError

COMPARED = ("expressions", "conversation")
DEFAULT = "-elpd"


def objective_value(objective: str, folder: Path) -> float:
    """The run's value in a column of `compare.csv`, negated if `objective` starts with a minus sign."""
    from .comparison.reading import summarise

    figures = summarise(folder.name, folder).figures
    numbers = {name: float(value) for name, value in figures.items() if isinstance(value, Real | np.bool_)}
    name = objective.removeprefix("-")
    if name not in numbers:
        known = ", ".join(sorted(numbers)) or "none"
        raise InputError(f"objective={objective} is not a figure of the run in {folder}. Its figures are: {known}.")
    value = numbers[name] if name == objective else -numbers[name]
    return math.inf if math.isnan(value) else value
