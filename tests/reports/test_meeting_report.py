"""The meeting's page, on a stored run, so that nothing is sampled."""

import io
import json
import re
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from browser import DESKTOP, PHONE, cells, open_report, tab_to

from shigusa.experiments import load_conversation
from shigusa.experiments.conversation.frames import frame_table, people_of
from shigusa.experiments.conversation.people import people_draws, people_group, people_table
from shigusa.experiments.conversation.results import table_group
from shigusa.experiments.conversation.summaries import summary_tables
from shigusa.experiments.reports.conversation import write_report
from shigusa.experiments.reports.page import percent
from shigusa.experiments.reports.regimes import figures

NAMES = ["01", "<b>=1+1</b>", "山田", "</script>$x$&lt;"]
UNSEEN_S = (20, 35)


@pytest.fixture(scope="module")
def result():
    """Under awkward names, and with the first person out of sight for a while."""
    stored = load_conversation(Path(__file__).parents[1] / "format_1" / "conversation")
    stored = stored.drop_nodes(["scores", "people"], errors="ignore")
    old = people_of(stored)

    def renamed(data):
        return data.assign_coords({dim: NAMES for dim in data.indexes if list(data[dim].values) == old})

    result = stored.map_over_datasets(renamed)
    observed = result["observed_data"].to_dataset()
    lost = (observed.time >= UNSEEN_S[0]) & (observed.time < UNSEEN_S[1]) & (observed.person == NAMES[0])
    result["observed_data"] = observed.assign(seen=observed.seen & ~lost)
    result["people"] = people_group(result)
    return result


@pytest.fixture(scope="module")
def report(result, tmp_path_factory):
    return write_report(result, tmp_path_factory.mktemp("meeting") / "report.html")


def words(path, section):
    text = re.search(rf'<section id="{section}">\s*<h2>.*?</h2>(.*?)</section>', path.read_text("utf-8"), re.DOTALL)[1]
    return " ".join(re.sub(r"<[^>]*>", "", text).split())


def assert_readout(page, result, time_s):
    frame = frame_table(result).query("time_s <= @time_s").iloc[-1]
    assert page.inner_text("#time") == f"{frame.time_s // 60:.0f}:{frame.time_s % 60:04.1f}"
    targets = frame.filter(like="gaze_")
    for line, target in zip(page.locator("#looks li").all_text_contents(), targets, strict=True):
        assert {"away": "looks away", "": "is not seen"}.get(target, f"looks at {target} ") in line
    arrows = page.locator("#table line").evaluate_all("lines => lines.filter(line => line.style.opacity > 0).length")
    assert arrows == targets.isin(NAMES).sum()


def test_the_page_gives_the_tables_numbers_and_the_timeline_follows_the_keyboard_and_the_mouse(report, result):
    people, tables = people_table(result), summary_tables(result)
    with open_report(report, DESKTOP) as page:
        for measure in ("speaking_share", "addressed_share", "attention_received"):
            rows = people.query("measure == @measure")
            expected = [
                f"{percent(row.mean)} ({100 * row.lower:.0f}\N{EN DASH}{row.upper:.0%})" for row in rows.itertuples()
            ]
            by_name = dict(zip(rows.person, expected, strict=True))
            shown = page.locator(f"tr[data-measure={measure}] td.number").all_text_contents()
            assert shown == [by_name.get(name, "\N{EN DASH}") for name in NAMES]
            draws = people_draws(result).to_numpy()[rows.index]
            wins = np.bincount(draws.argmax(axis=0), minlength=4) / draws.shape[1]
            answer = page.inner_text(f"#first-{measure}")
            assert rows.person.iloc[wins.argmax()] in answer and expected[wins.argmax()] in answer
            assert ("tie" in answer) == (wins.max() < 0.8) and percent(min(wins.max(), 0.999)) in answer
        to_group = tables["addressing"].query("addressee == '(group)'").mean_s
        assert [row[-1].split()[0] for row in cells(page, "#addressed")] == [f"{value:.0f}" for value in to_group]
        assert f"{NAMES[1]} sits on {NAMES[0]}'s right" in page.inner_text("#seating")
        assert "passed its check" in page.inner_text("#seating") and "01 is seen for only" in page.inner_text("#thin")
        assert not re.search(r"\b[a-z]+_[a-z_]+\b", page.inner_text("main"))

        tab_to(page, "#cursor")
        page.keyboard.press("Home")
        page.keyboard.press("ArrowRight")
        assert_readout(page, result, result.attrs["step_s"])
        tab_to(page, "#wanted")
        page.keyboard.type("0:25\n")
        assert_readout(page, result, 25)
        page.reload()
        assert_readout(page, result, 25)
        page.fill("#wanted", "9:00")
        page.keyboard.press("Enter")
        assert "Give a time from 0:00" in page.evaluate("wanted.validationMessage")

        page.locator("#timeline").scroll_into_view_if_needed()
        box, steps = page.locator("#plot").bounding_box(), len(frame_table(result))
        x, y = box["x"] + box["width"] * 7.5 / steps, max(box["y"], 0) + 60
        page.mouse.move(x, y)
        assert_readout(page, result, 25)
        page.click("#pin")
        page.mouse.move(x, y)
        assert_readout(page, result, 7 * result.attrs["step_s"])
        page.mouse.down()
        page.mouse.move(x + box["width"] / 2, y, steps=3)
        page.mouse.up()
        assert page.evaluate("[view.from, view.width]") == pytest.approx([7.5, steps / 2], abs=0.5)


def test_on_a_phone_a_tap_pins_a_moment_in_sight_and_keeps_the_zoom(report, result):
    with open_report(report, PHONE) as page:
        speech = page.evaluate(
            "() => { const canvas = document.querySelector('canvas');"
            "return [...canvas.getContext('2d').getImageData(0, 0, canvas.width, 1).data] }"
        )
        darkness = (255 - np.reshape(speech, (-1, 4))[:, 0]).mean() / 255
        assert darkness == pytest.approx(float(result["observed_data"]["speaking"][:, 0].mean()), abs=0.02)
        page.get_by_role("button", name="Zoom in").tap()
        view = page.evaluate("view")
        assert view["width"] < len(frame_table(result)) / 2
        last = page.locator("canvas").last
        last.evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
        box = last.bounding_box()
        for _ in range(2):
            page.touchscreen.tap(box["x"] + box["width"] / 4, box["y"] + 5)
        assert page.evaluate("view") == view and page.inner_text("#pin") == "Unpin"
        assert_readout(page, result, (view["from"] + view["width"] / 4) * result.attrs["step_s"])
        readout = page.locator("#readout").bounding_box()
        assert readout["y"] >= 0 and readout["y"] + readout["height"] < box["y"]


def test_each_figure_is_a_file_that_holds_names_as_text(report):
    page = report.read_text("utf-8")
    for name in ("people", "timeline", "addressing", "heads"):
        svg = ET.parse(report.parent / "figures" / f"{name}.svg").getroot()
        assert set(NAMES) <= {text.text for text in svg.findall(".//{*}text")}
        assert svg.get("width") in ("252pt", "518.4pt") and f'href="figures/{name}.svg"' in page


@pytest.mark.filterwarnings("ignore:Glyph")
def test_the_figures_that_the_page_leaves_out(result):
    for figure, text in [(figures.plot_seating(result, 25), "0:25"), (figures.plot_gaze_patterns(result), "chance")]:
        figure.savefig(io.BytesIO(), dpi=30)
        assert text in figure.axes[0].get_title()


def test_a_long_meeting_makes_a_small_page_and_a_failed_seating_check_comes_first(result, tmp_path):
    longer = result.copy()
    steps = np.arange(round(8 * 3600 / result.attrs["step_s"]))
    for group in ("marginals", "observed_data"):
        repeated = result[group].to_dataset().isel(time=steps % result[group].sizes["time"])
        longer[group] = xr.DataTree(repeated.assign_coords(time=steps * result.attrs["step_s"]))
    longer.attrs = result.attrs | {"seating_ok": 0, "seating": "Another order fits better."}
    path = write_report(longer, tmp_path / "report.html")
    assert path.stat().st_size < 4e6
    assert words(path, "findings").startswith("The seating order looks wrong. Another order fits better.")


def test_the_overview_links_to_each_meeting_and_says_why_one_is_missing(result, tmp_path):
    names, folders, parts = ["<i>one</i>", "two #2"], ["meetings/one", "meetings/two #2"], {}
    for name, folder in zip(names, folders, strict=True):
        parts[folder] = part = result.copy()
        part.attrs = result.attrs | {"settings": json.dumps(json.loads(result.attrs["settings"]) | {"name": name})}
        part["people"] = people_group(part.drop_nodes("people"))
    files = {"meeting": [*names, "bad"], "file": ["1.yaml", "2.yaml", "3.yaml"], "folder": [*folders, ""]}
    files |= {"status": ["finished", "finished", "failed"], "reason": ["", "", "It has <no> speech."]}
    files |= {"people": 4, "duration_s": 60.0, "covered_s": 60.0}
    many = xr.DataTree.from_dict(parts | {"files": table_group(pd.DataFrame(files))})
    many.attrs["settings"] = "{}"
    speech = people_table(many).query("measure == 'speaking_share'")
    with open_report(write_report(many, tmp_path / "report.html"), PHONE) as page:
        shown = [(row[0], row[1], row[2].split()[0]) for row in cells(page, "#people")]
        assert shown == list(zip(speech.meeting, speech.person, map(percent, speech["mean"]), strict=True))
        assert "1 of 3 meeting files" in page.inner_text("#findings") and "<no> speech" in page.inner_text("#left-out")
        tab_to(page, "#meetings tr:last-child a")
        assert page.evaluate("document.activeElement.href") == (tmp_path / folders[1] / "report.html").as_uri()
        page.set_viewport_size({"width": DESKTOP, "height": 800})
