"""What a result says about each step of time."""

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float, Int

from ...features.meeting.file import AWAY
from ...models.conversation.floors import list_floors
from ..elan import merged
from .results import coverage, meetings_of

ROLES = ("speaker", "addressee", "side participant", "none")


def people_of(result: xr.DataTree) -> list[str]:
    return result["marginals"]["person"].to_numpy().tolist()


def places_of(result: xr.DataTree) -> list[str]:
    marginals = result["marginals"].to_dataset()
    return marginals["place"].to_numpy().tolist() if "place_probability" in marginals else []


def edges_of(result: xr.DataTree) -> Float[np.ndarray, " edge"]:
    time_s = result["marginals"]["time"].to_numpy()
    return np.append(time_s, time_s[-1] + result.attrs["step_s"])


def regime_holders(result: xr.DataTree) -> list[tuple[int, ...]]:
    """The people at the heart of each regime. Regimes' names cannot be split, since a person's may hold a `+`."""
    return [floor.holders for floor in list_floors(len(people_of(result)), directed=False)]


def frame_table(result: xr.DataTree) -> pd.DataFrame:
    """The most probable regime and gaze targets in each step, empty where nothing was seen: `frames.csv`."""
    marginals, people, known = result["marginals"], people_of(result), coverage(result)
    regime, covered = marginals["regime_probability"], known["covered"].to_numpy()
    columns = {
        "time_s": marginals["time"].to_numpy(),
        "regime": np.where(covered, regime["regime"].to_numpy()[regime.to_numpy().argmax(axis=1)], ""),
        "regime_probability": np.where(covered, regime.to_numpy().max(axis=1).astype(float).round(4), np.nan),
    }
    gaze, seen = gaze_targets(result), known["seen"].to_numpy()
    for viewer, name in enumerate(people):
        targets = np.array([*target_names(people, viewer), *places_of(result)])
        columns[f"gaze_{name}"] = np.where(seen[:, viewer], targets[gaze[:, viewer]], "")
    return pd.DataFrame(columns)


def gaze_probabilities(result: xr.DataTree) -> Float[np.ndarray, "time person target"]:
    """The targets are the people and then the places. A viewer's own index is away, at none of the places."""
    gaze = result["marginals"]["gaze"].to_numpy().astype(float)
    if not places_of(result):
        return gaze
    places = result["marginals"]["place_probability"].transpose("time", "person", "place").to_numpy()
    elsewhere = np.maximum(gaze - np.eye(gaze.shape[1]) * places.sum(axis=2, keepdims=True), 0)
    return np.concatenate([elsewhere, places], axis=2)


def gaze_targets(result: xr.DataTree) -> Int[np.ndarray, "time person"]:
    """The most probable person or away, and if away, its most probable kind: naming places takes no look from away."""
    gaze, probability = result["marginals"]["gaze"].to_numpy().argmax(axis=2), gaze_probabilities(result)
    people, targets = probability.shape[1:]
    kinds_of_away = np.eye(people, targets, dtype=bool) | (np.arange(targets) >= people)
    return np.where(gaze == np.arange(people), (probability * kinds_of_away).argmax(axis=2), gaze)


def likeliest_roles(result: xr.DataTree) -> Int[np.ndarray, "time person"]:
    """Each person's role in the most probable regime, as an index into `ROLES`. In divergence nobody has one."""
    count, marginals = len(people_of(result)), result["marginals"]
    addressing, regime = marginals["addressing"].to_numpy(), marginals["regime_probability"].to_numpy().argmax(axis=1)
    roles = np.full((len(regime), count), ROLES.index("none"))
    for index, holders in enumerate(regime_holders(result)):
        if holders:
            steps, one, other = np.flatnonzero(regime == index), holders[0], holders[-1]
            forward = addressing[steps, one, other] >= addressing[steps, other, one]
            roles[steps] = np.where(forward[:, None], roles_in(count, one, other), roles_in(count, other, one))
    return roles


def role_table(result: xr.DataTree) -> pd.DataFrame:
    """`likeliest_roles` by name, empty where the meeting was not covered: `roles.csv`."""
    roles = np.where(coverage(result)["covered"].to_numpy()[:, None], np.array(ROLES)[likeliest_roles(result)], "")
    columns = {f"role_{name}": roles[:, person] for person, name in enumerate(people_of(result))}
    return pd.DataFrame({"time_s": result["marginals"]["time"].to_numpy(), **columns})


def role_intervals(result: xr.DataTree) -> pd.DataFrame:
    """The stretches of `roles.csv` in one meeting or many: `meeting, person, start_s, end_s, role, probability`."""
    tables = []
    for meeting, part in meetings_of(result).items():
        edges, roles = edges_of(part), role_table(part)
        stated = np.take_along_axis(role_probabilities(part), likeliest_roles(part)[..., None], axis=2)[..., 0]
        for index, person in enumerate(people_of(part)):
            table = merged(edges, roles[f"role_{person}"].to_numpy()).rename(columns={"label": "role"})
            steps = np.searchsorted(edges, table[["start_s", "end_s"]].to_numpy())
            table["probability"] = [stated[start:end, index].mean() for start, end in steps]
            tables.append(table.assign(meeting=meeting, person=person))
    return pd.concat(tables, ignore_index=True).loc[:, ["meeting", "person", "start_s", "end_s", "role", "probability"]]


def role_probabilities(result: xr.DataTree) -> Float[np.ndarray, "time person role"]:
    addressing = result["marginals"]["addressing"].to_numpy()
    count = addressing.shape[1]
    roles = np.array([[roles_in(count, speaker, addressee) for addressee in range(count)] for speaker in range(count)])
    probability = np.tensordot(addressing, np.eye(len(ROLES))[roles], axes=2)
    probability[..., ROLES.index("none")] = np.maximum(1 - probability.sum(axis=-1), 0)
    return probability


def probability_table(result: xr.DataTree) -> pd.DataFrame:
    """The probability of every regime, gaze target and role in each step: `probabilities.csv`."""
    marginals, people, places, known = result["marginals"], people_of(result), places_of(result), coverage(result)
    names = marginals["regime"].to_numpy().tolist()
    names += [f"gaze_{name}:{to}" for one, name in enumerate(people) for to in [*target_names(people, one), *places]]
    names += [f"role_{name}:{role}" for name in people for role in ROLES]
    covered = known["covered"].to_numpy()[:, None]
    parts = [
        np.where(covered, marginals["regime_probability"].to_numpy(), np.nan),
        np.where(known["seen"].to_numpy()[..., None], gaze_probabilities(result), np.nan),
        np.where(covered[..., None], role_probabilities(result), np.nan),
    ]
    table = pd.DataFrame(
        np.hstack([part.reshape(len(part), -1) for part in parts], dtype=float).round(4), columns=names
    )
    table.insert(0, "time_s", marginals["time"].to_numpy())
    return table


def target_names(people: list[str], viewer: int) -> list[str]:
    return [AWAY if target == viewer else name for target, name in enumerate(people)]


def roles_in(count: int, speaker: int, addressee: int) -> Int[np.ndarray, " person"]:
    """Everyone's role while `speaker` talks to `addressee`, or to the group if the two are the same."""
    roles = np.full(count, ROLES.index("addressee" if speaker == addressee else "side participant"))
    roles[addressee], roles[speaker] = ROLES.index("addressee"), ROLES.index("speaker")
    return roles
