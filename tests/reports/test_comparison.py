import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import DESKTOP, PHONE, cells, open_report, tab_to

from shigusa.experiments import compare_runs, load_expressions, table
from shigusa.experiments.comparison.effects import movements_effect
from shigusa.experiments.comparison.matching import fates_by_shape, fates_by_windows, paired

STORED = Path(__file__).parents[1] / "format_1"


def windows(labels, length_s=1.0):
    start_s = length_s * np.arange(len(labels))
    return pd.DataFrame(
        {"file": "f", "person": "p", "start_s": start_s, "end_s": start_s + length_s, "movement": labels}
    )


def test_planted_fates_are_found_though_the_windows_differ_in_length():
    stretches = [("keep", "kept", 40), ("part", "left", 26), ("part", "right", 14), ("one", "both", 20)]
    stretches += [("two", "both", 20), ("lose", "", 20), ("", "fresh", 20), ("keep", "left", 4)]
    before, after, lengths = zip(*stretches, strict=True)
    both = paired(windows(np.repeat(before, lengths)), windows(np.repeat(after, np.array(lengths) // 2), 2.0))
    found = fates_by_windows(both, ["keep", "part", "one", "two", "lose"], ["kept", "left", "right", "both", "fresh"])
    assert found[["movement", "fate", "becomes"]].to_numpy().tolist() == [
        ["keep", "stays", "kept"],
        ["part", "splits", "left"],
        ["part", "splits", "right"],
        ["one", "merges", "both"],
        ["two", "merges", "both"],
        ["lose", "vanishes", ""],
        ["", "new", "fresh"],
    ]
    assert found["overlap"][0] == pytest.approx(40 / 44, abs=1e-3)
    assert movements_effect(found) == "Of 5 movements, 1 stays, 1 splits, 2 merge and 1 vanishes; 1 new one appears."


def test_unrelated_labels_match_nothing():
    names = list("abcd")
    first, second = (windows(labels) for labels in np.random.default_rng(0).choice(names, (2, 400)))
    assert set(fates_by_windows(paired(first, second), names, names)["fate"]) == {"vanishes", "new"}
    assert movements_effect(fates_by_windows(paired(first, first), names, names)).startswith("All 4 movements stay")


def test_runs_without_movements():
    none, one = windows([""] * 5), windows(["a"] * 5)
    assert movements_effect(fates_by_windows(paired(none, none), [], [])) == "Neither run has a movement."
    assert movements_effect(fates_by_windows(paired(one, none), ["a"], [])) == "Of 1 movement, 1 vanishes."
    assert "1 new" in movements_effect(fates_by_windows(paired(none, one), [], ["a"]))


def test_on_other_recordings_a_movement_stays_by_its_shape_either_way_round():
    shifts = np.random.default_rng(0).normal(size=(4, 68, 2))
    found = fates_by_shape(shifts[:2], np.stack([shifts[2], 0.2 * shifts[3] - shifts[0]]), ["a", "b"], ["c", "d"])
    assert found[["fate", "becomes"]].to_numpy().tolist() == [["stays", "d"], ["vanishes", ""], ["new", "c"]]


def test_the_page_and_the_tables_give_one_count(tmp_path):
    awkward = shutil.copytree(STORED / "expressions", tmp_path / "<b>$x$ 山田")
    result = compare_runs(STORED / "sweep", awkward, output=tmp_path / "out")
    count = len(table(load_expressions(STORED / "sweep/0"), "clusters"))
    rows, matches = (
        pd.read_csv(tmp_path / "out" / name, keep_default_na=False) for name in ("compare.csv", "matches.csv")
    )
    assert rows.filter(like="n_clusters_").sum(axis=1).tolist() == rows["reported_clusters"].tolist() == [count] * 3
    assert rows["effect"].tolist() == ["", *[f"All {count} movements stay, and none is new."] * 2]
    with open_report(tmp_path / "out/report.html", PHONE) as page:
        assert f"which has {count} movements" in page.inner_text("#findings")
        assert ["Movements", *[str(count)] * 3] in cells(page, "#summary")
        assert awkward.name in page.locator(".effect").last.inner_text()
        assert "It is a tie" in page.inner_text("#scores") and result["rank"].notnull().all()
        tab_to(page, "#matches details:last-of-type summary")
        page.keyboard.press("Enter")
        expected = [[*row[["movement", "fate", "becomes"]], f"{row.overlap:.2f}"] for _, row in matches.iterrows()]
        assert cells(page, "#matches details[open]") == expected
        page.set_viewport_size({"width": DESKTOP, "height": 800})


def test_a_conversation_that_did_not_change_is_said_not_to(tmp_path):
    copy = shutil.copytree(STORED / "conversation", tmp_path / "copy")
    effect = str(compare_runs(STORED / "conversation", copy, output=tmp_path / "out")["effect"].values[1])
    assert effect.startswith("The regime differs for 0% of the time") and "the accuracy of gaze stays at" in effect
    assert effect in (tmp_path / "out/report.html").read_text("utf-8")
