"""The top of the hierarchy over meetings: the typical answer to each question, and how far meetings stray from it.

A meeting strays along a few *traits*. Each shifts the log odds of the same kind of question in every role alike, so
that no trait can change what a role means.
"""

import fnmatch
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from jaxtyping import Float

from .settings import Model

SHIPPED = Path(__file__).parent / "typical"
TRAITS = {
    "away_bias": {"* at away": -1, "*: away": 1},
    "attention_bias": {"* at centre": -1, "* at speaker": -1, "*: centre": 1, "* from *: speaker": 1},
    "dyad_bias": {"*: to all": -1, "*: convergence": -1},
}
"""For each trait, the questions whose log odds it lowers or raises."""
TRUST = {"away_bias": 0.5, "attention_bias": 0.25, "dyad_bias": 0.1}
"""The share of each trait's spread that a meeting may take up without labels. More than this loses accuracy on meetings
that were left out: the likelihood asks for more dyads in all of them, however few they have."""
INFERRED = {
    **{"*: addressee": 0.6, "*: centre": 0.35, "* from *: speaker": 0.3, "* at side": 0.35, "* at audience": 0.15},
    **{"*: to all": -0.7, "speaker stops": -0.4},
}
"""Added to the log odds where the gaze is inferred. The typical values blur the roles, so that labelled gaze does not
make a fit too sure. Inferred gaze is blurred already, and both together would leave too many dyads unfound."""


def tilt(shifts: Mapping[str, float], questions: Sequence[str]) -> Float[np.ndarray, " question"]:
    return np.array([sum(by * fnmatch.fnmatch(q, pattern) for pattern, by in shifts.items()) for q in questions], float)


def section_of(model: Model, people: int) -> str:
    return "two people" if people == 2 else "directed" if model.directed_dyads else "undirected"


def path_of(typical: str | Path) -> Path:
    return typical if isinstance(typical, Path) else SHIPPED / f"{typical}.yaml"


def read_typical(typical: str | Path) -> dict[str, Any]:
    """Return a file's sections, and the default's for any that it lacks. The result is shared: do not change it."""
    default, own = (_parse(path_of(name).read_text("utf-8-sig")) for name in ("ami", typical))
    if not isinstance(own, dict) or own.keys().isdisjoint(default):
        raise ValueError(f"{path_of(typical)} has none of the sections {', '.join(default)}.")
    return default | own


def look_up(typical: str | Path, section: str, site: str, question: str) -> float:
    """Return the value of the first pattern that matches: seconds for a `_change` site, else a probability."""
    sections, where = read_typical(typical), f"'{question}' under {section}.{site}"
    try:
        value = next(float(v) for pattern, v in sections[section][site].items() if fnmatch.fnmatch(question, pattern))
    except StopIteration, KeyError, TypeError, ValueError, AttributeError:
        raise ValueError(f"{path_of(typical)} has no number for {where}.") from None
    if not 0 < value < (np.inf if site.endswith("_change") or section == "traits" else 1):
        raise ValueError(f"{path_of(typical)}: {value} is out of range for {where}.")
    return value


@functools.cache
def _parse(text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(f"The file of typical values is not YAML: {error}") from None
