"""Whether the people are listed in the order in which they sit.

Listeners turn toward whoever speaks, which ranks every order at little cost. The given order, its mirror image and the
best-ranked others are then compared under the model itself.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from ...models.conversation.layout import bearings_deg

type Order = tuple[int, ...]

RIVALS = 2
CLEAR_NATS, CLEAR_NATS_PER_VALUE = 15.0, 0.002
"""A clear lead in log probability: short chains scatter by more on a longer meeting."""


def ranked_orders(data: xr.Dataset) -> list[Order]:
    """Return every order round the table, by how well its bearings follow each listener's yaw toward each speaker."""
    talking, yaw = (data[name].transpose("time", "person").to_numpy() for name in ("speaking", "yaw_deg"))
    people, alone = yaw.shape[1], (talking == 1) & ((talking == 1).sum(1, keepdims=True) == 1)
    others, seen = 1 - np.eye(people), np.isfinite(yaw)
    counts = (1.0 * seen).T @ alone * others
    toward, weight = np.nan_to_num(yaw).T @ alone / np.maximum(counts, 1), np.sqrt(counts)
    toward -= (weight * toward).sum(1, keepdims=True) / np.maximum(weight.sum(1, keepdims=True), 1)
    orders = [(0, *rest) for rest in itertools.permutations(range(1, people))]
    seats = np.argsort(orders, axis=1)
    bearings = np.append(0, bearings_deg(people))[(seats[:, None] - seats[..., None]) % people]
    return [orders[index] for index in np.argsort(-(weight * toward * bearings).sum((1, 2)), kind="stable")]


def reseated(data: xr.Dataset, order: Order) -> xr.Dataset:
    """Return the same meeting with its people listed in another order."""
    index, data = np.append(np.argsort(order), -1), data.isel(person=list(order))
    return data.assign(
        {n: (data[n].dims, index[data[n].to_numpy().astype(int)]) for n in ("gaze", "addressee") if n in data}
    )


def compare(data: xr.Dataset, fit: Callable[[xr.Dataset], float]) -> tuple[xr.Dataset, dict[str, Any]]:
    """Return each order's advantage over the given one under `fit`, and the findings as attributes of a result."""
    people = [str(name) for name in data["person"].to_numpy()]
    given, mirror = tuple(range(len(people))), (0, *range(len(people) - 1, 0, -1))
    rivals = [order for order in ranked_orders(data) if order != given][:RIVALS]
    fits = {order: fit(reseated(data, order)) for order in dict.fromkeys([given, mirror, *rivals])}
    advantage = {order: fits[order] - fits[given] for order in sorted(fits, key=lambda order: -fits[order])}
    names = {order: ", ".join(people[index] for index in order) for order in advantage}
    clear = CLEAR_NATS + CLEAR_NATS_PER_VALUE * int(np.isfinite(data["yaw_deg"]).sum())
    best, second, *_ = advantage
    lead, wrong = advantage[best] - advantage[second], advantage[best] > clear
    if wrong:
        text = f"The seating order [{names[best]}] fits much better than the one given "
        text += f"(by {advantage[best]:.0f} in log probability). "
        if best == mirror:
            text += "Either `people` should be that, or the video is mirrored and yaw has the opposite sign."
        else:
            text += f"Check `people`{'' if lead > clear else f', though [{names[second]}] fits nearly as well'}."
    elif best == given and lead > clear:
        text = f"The seating order as given fits best, by {lead:.0f} in log probability over [{names[second]}]."
    else:
        other = second if best == given else best
        text = f"The heads do not settle the seating order: [{names[other]}] fits about as well as the one given "
        text += f"({advantage[other]:+.0f} in log probability)."
    found = {"seating": text, "seating_ok": int(not wrong)}
    found["seating_settled"] = int(wrong or (best == given and lead > clear))
    found |= {"mirror_advantage": advantage[mirror], "mirrored": int(wrong and best == mirror)}
    return xr.Dataset({"advantage": ("order", list(advantage.values()))}, {"order": list(names.values())}), found
