"""The number that a job hands back to Hydra, for a sweeper to minimise."""

import math
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ..features.errors import InputError

COMPARED = ("expressions", "conversation")
DEFAULT = "-elpd"


def objective_value(objective: str, command: str, folder: Path, result: Any) -> float:
    """A number among the result's `attrs` or in its row of `compare.csv`, negated after a minus sign.

    `result` is None for a job that had finished before.
    """
    from .loading import load

    name = objective.removeprefix("-")
    figures = dict(getattr(load(folder) if result is None else result, "attrs", {}))
    if name not in figures and command in COMPARED:
        from .comparison.reading import summarise

        figures |= summarise(folder.name, folder).figures
    numbers = {key: float(value) for key, value in figures.items() if isinstance(value, Real | np.bool_)}
    if name not in numbers:
        known = ", ".join(sorted(numbers)) or "none"
        raise InputError(f"objective={objective} is not a figure of the run in {folder}. Its figures are: {known}.")
    value = numbers[name] if name == objective else -numbers[name]
    return math.inf if math.isnan(value) else value
