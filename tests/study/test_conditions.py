"""Labels that vary in time reach the right windows, from a table and from ELAN."""

import numpy as np
import pandas as pd
import pytest

from shigusa.experiments.elan import write_elan
from shigusa.experiments.study.conditions import annotated_conditions
from shigusa.experiments.study.movements import Windows, share_rows
from shigusa.features import InputError
from shigusa.features.meeting.tiers import Tier


def six_seconds(people=("Aoi", "Ben"), **columns):
    """Two recordings of six windows. Each smiles for three seconds, blinks for two, and is still for one."""
    starts = np.tile(np.arange(6.0), 2)
    return Windows(
        pd.DataFrame({"file": ["one.mp4", "two.mp4"], "person": people, **columns}),
        [set(), set()],
        np.repeat([0, 1], 6),
        np.column_stack([starts, starts + 1]),
        starts < 5,
        pd.DataFrame({"smile": 1.0 * (starts < 3), "blink": 1.0 * np.isin(starts, [3, 4])}),
    )


def labels(windows, path):
    found = annotated_conditions(windows, path, ["task"], [])["task"]
    return "".join(label[:1] or "." for label in found)


def tier(name, participant, *rows):
    return Tier(name, pd.DataFrame(rows, columns=["start_s", "end_s", "label"]), participant)


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("start,end,task\n0,2.6,a\n0:02.6,0:04.4,b\n", {}, "aaab..aaab.."),
        ("start_s,end_s,Task\n0,2.6,a\n2.6,4.4,b\n", {"offset_s": ["", "2"]}, "aaab..ab...."),
        ("person,start,end,task\naoi,0,3,a\n,2,6,b\nBen,0,.3,a\nBen,.2,.6,a\n", {}, "aa.bbba.bbbb"),
        ("file,start,end,task\ntwo,1,3,laugh\n", {}, "......(ll((("),
    ],
)
def test_a_window_takes_the_one_label_that_covers_most_of_it(text, columns, expected, tmp_path):
    (tmp_path / "tasks.csv").write_text(text)
    assert labels(six_seconds(**columns), tmp_path / "tasks.csv") == expected


def test_elan_tiers_go_with_their_participant_or_their_recording(tmp_path):
    tiers = [tier("Task@Aoi", "Aoi", (0, 2, "a"), (2, 6, "b")), tier("Ben task", "Ben", (3, 6, "a"))]
    write_elan(tmp_path / "session.eaf", [*tiers, tier("notes", "", (0, 6, "x"))])
    assert labels(six_seconds(), tmp_path / "session.eaf") == "aabbbb...aaa"
    with pytest.raises(InputError, match="Aoi has several recordings"):
        labels(six_seconds(("Aoi", "Aoi")), tmp_path / "session.eaf")
    (tmp_path / "each").mkdir()
    write_elan(tmp_path / "each" / "one.eaf", [tier("task", "", (0, 1, "a"))])
    write_elan(tmp_path / "each" / "two.eaf", [tier("task", "", (4, 6, "b"))])
    assert labels(six_seconds(("Aoi", "Aoi")), tmp_path / "each") == "a.........bb"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end,task\n1000,2000,a\n", "No window has a task"),
        ("start,end,phase\n0,2,a\n", "It has: start, end, phase"),
    ],
)
def test_conditions_that_label_nothing_are_refused(text, message, tmp_path):
    (tmp_path / "tasks.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        labels(six_seconds(), tmp_path / "tasks.csv")


def test_shares_are_of_each_conditions_moving_windows():
    rows = share_rows(six_seconds(), pd.DataFrame({"task": [*"aaaabb", "", *"aaaab"]}))
    assert rows.outcomes.names == ["smile", "blink", "moving at all"]
    assert (rows.keys["person"] + rows.keys["task"]).tolist() == ["Aoia", "Aoib", "Bena", "Benb"]
    expected = [[0.75, 0.25, 1], [0, 1, 0.5], [0.5, 0.5, 1], [np.nan, np.nan, 0]]
    np.testing.assert_allclose(rows.outcomes.values, expected)
    assert rows.outcomes.variance[1, 0] == pytest.approx(4 * rows.outcomes.variance[0, 0])
