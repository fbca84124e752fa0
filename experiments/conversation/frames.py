"""What a result says about each step of time."""

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float, Int

from ...features.meeting.file import AWAY
from ...models.conversation.floors import list_floors

ROLES = ("speaker", "addressee", "side participant", "none")


def people_of(result: xr.DataTree) -> list[str]:
    return result["marginals"]["person"].to_numpy().tolist()


def regime_holders(result: xr.DataTree) -> list[tuple[int, ...]]:
    """The people at the heart of each regime. Regimes' names cannot be split, since a person's may hold a `+`."""
    return [floor.holders for floor in list_floors(len(people_of(result)), directed=False)]


def frame_table(result: xr.DataTree) -> pd.DataFrame:
    """The most probable regime and gaze targets in each step: `frames.csv`."""
    marginals, people = result["marginals"], people_of(result)
    regime, gaze = marginals["regime_probability"], marginals["gaze"].to_numpy().argmax(axis=2)
    columns = {
        "time_s": marginals["time"].to_numpy(),
        "regime": regime["regime"].to_numpy()[regime.to_numpy().argmax(axis=1)],
        "regime_probability": regime.to_numpy().max(axis=1).astype(float).round(4),
    }
    for viewer, name in enumerate(people):
        columns[f"gaze_{name}"] = np.array(target_names(people, viewer))[gaze[:, viewer]]
    return pd.DataFrame(columns)


def role_table(result: xr.DataTree) -> pd.DataFrame:
    """Each person's role in the most probable regime: `roles.csv`. In divergence nobody has one."""
    people, marginals = people_of(result), result["marginals"]
    addressing, regime = marginals["addressing"].to_numpy(), marginals["regime_probability"].to_numpy().argmax(axis=1)
    roles = np.full((len(regime), len(people)), ROLES.index("none"))
    for index, holders in enumerate(regime_holders(result)):
        if holders:
            steps, one, other = np.flatnonzero(regime == index), holders[0], holders[-1]
            forward = addressing[steps, one, other] >= addressing[steps, other, one]
            roles[steps] = np.where(forward[:, None], _roles(len(people), one, other), _roles(len(people), other, one))
    columns = {f"role_{name}": np.array(ROLES)[roles[:, person]] for person, name in enumerate(people)}
    return pd.DataFrame({"time_s": marginals["time"].to_numpy(), **columns})


def role_probabilities(result: xr.DataTree) -> Float[np.ndarray, "time person role"]:
    addressing = result["marginals"]["addressing"].to_numpy()
    count = addressing.shape[1]
    roles = np.array([[_roles(count, speaker, addressee) for addressee in range(count)] for speaker in range(count)])
    probability = np.tensordot(addressing, np.eye(len(ROLES))[roles], axes=2)
    probability[..., ROLES.index("none")] = np.maximum(1 - probability.sum(axis=-1), 0)
    return probability


def probability_table(result: xr.DataTree) -> pd.DataFrame:
    """The probability of every regime, gaze target and role in each step: `probabilities.csv`."""
    marginals, people = result["marginals"], people_of(result)
    names = marginals["regime"].to_numpy().tolist()
    names += [f"gaze_{name}:{target}" for viewer, name in enumerate(people) for target in target_names(people, viewer)]
    names += [f"role_{name}:{role}" for name in people for role in ROLES]
    parts = [marginals["regime_probability"].to_numpy(), marginals["gaze"].to_numpy(), role_probabilities(result)]
    table = pd.DataFrame(
        np.hstack([part.reshape(len(part), -1) for part in parts], dtype=float).round(4), columns=names
    )
    table.insert(0, "time_s", marginals["time"].to_numpy())
    return table


def target_names(people: list[str], viewer: int) -> list[str]:
    return [AWAY if target == viewer else name for target, name in enumerate(people)]


def _roles(count: int, speaker: int, addressee: int) -> Int[np.ndarray, " person"]:
    """Everyone's role while `speaker` talks to `addressee`, or to the group if the two are the same."""
    roles = np.full(count, ROLES.index("addressee" if speaker == addressee else "side participant"))
    roles[addressee], roles[speaker] = ROLES.index("addressee"), ROLES.index("speaker")
    return roles
