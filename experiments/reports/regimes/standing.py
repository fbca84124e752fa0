"""Who comes first in a meeting, and whether its seating held up: what both meeting reports lead with."""

from typing import Any

import numpy as np
import xarray as xr

from ...conversation.frames import people_of
from ...conversation.people import people_draws, people_table
from ..page import records
from ..ranking import leaders

# The measures that a report leads with, for a group and for two people, and their headings.
HEADLINES = {
    "speaking_share": "Speaks",
    "addressed_share": "Is the one addressee",
    "attention_received": "Is looked at",
}
PAIR_HEADLINES = {
    "speaking_share": "Speaks",
    "gaze_while_speaking": "Looks at the partner while speaking",
    "gaze_while_listening": "Looks at the partner while listening",
}


def headlines(result: xr.DataTree) -> dict[str, str]:
    return HEADLINES if len(people_of(result)) > 2 else PAIR_HEADLINES


def firsts(result: xr.DataTree) -> dict[str, dict[str, Any]]:
    """For each headline measure: the `verdict`, the leaders' `rows` of people.csv, and who is `missing` from it."""
    table, draws, found = people_table(result), people_draws(result).to_numpy(), {}
    for measure in HEADLINES | PAIR_HEADLINES:
        own = (table["measure"] == measure).to_numpy()
        if first := leaders(draws[own].T):
            rows = table.loc[own].iloc[first.items].assign(probability=first.probabilities)
            missing = [name for name in people_of(result) if name not in set(table.loc[own, "person"])]
            found[measure] = {"verdict": first.verdict, "rows": records(rows), "missing": missing}
    return found


def seating_check(result: xr.DataTree) -> tuple[bool | None, str]:
    """Whether the order of seats passed its check, or None if nothing settled it, and that in words."""
    if "seating_ok" in result.attrs:
        settled = result.attrs.get("seating_settled", 1)
        return bool(result.attrs["seating_ok"]) if settled else None, result.attrs["seating"]
    if len(people_of(result)) == 2:
        return None, "Two people have no order to check."
    if not np.isfinite(result["observed_data"]["yaw_deg"].to_numpy()).any():
        return None, "There is no head direction to check it against."
    if "mirrored" not in result.attrs:
        return None, "It was not checked in this run."
    if result.attrs["mirrored"]:
        return False, (
            "The heads fit the reverse order much better. A mirrored video or a reversed sign of yaw has that effect."
        )
    return True, "The heads do not fit its mirror image clearly better. Other orders were not tried."
