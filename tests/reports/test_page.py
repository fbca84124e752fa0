import io
import warnings
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from browser import open_report
from matplotlib import font_manager

from shigusa.experiments.reports.page import clock, percent, write_page
from shigusa.experiments.reports.paper import finish, new_figure, to_svg
from shigusa.experiments.reports.ranking import leaders


def test_the_browser_check_notices_a_faulty_page(tmp_path):
    path = write_page("base.html", tmp_path / "report.html", title="</title><b>", settings={})
    with pytest.raises(AssertionError, match=r"planted.*missing\.png"), open_report(path) as page:
        page.evaluate(
            "console.error('planted');"
            "new Promise(done => Object.assign(new Image(), {onerror: () => done(), src: 'missing.png'}))"
        )


def bars(*names):
    figure = new_figure()
    figure.subplots().bar(names, range(len(names)))
    return finish(figure)


def test_figures_letter_names_as_they_are_written():
    japanese = any("CJK" in font.name for font in font_manager.fontManager.ttflist)
    names = [r"$\nosuch$", "山田" if japanese else "Ψ", "]]></text><script>", '<g id="a"']
    with warnings.catch_warnings(action="error"):
        bars(*names).savefig(io.BytesIO())
    svg = to_svg(bars(*names, "bell\a"), "bars")
    assert {*names, "bell\N{REPLACEMENT CHARACTER}"} <= {text.text for text in ET.fromstring(svg).findall(".//{*}text")}
    assert svg == to_svg(bars(*names, "bell\a"), "bars")


def test_a_second_page_in_a_folder_keeps_the_first_ones_figures(tmp_path):
    for name in ("report", "other"):
        write_page("base.html", tmp_path / f"{name}.html", title="", settings={}, figures={"bars": bars(f"in {name}")})
    assert "in report" in (tmp_path / "figures/bars.svg").read_text("utf-8")
    assert "in other" in (tmp_path / "other-figures/bars.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("means", "verdict", "items"),
    [([0, 5, 0], "clear", {1}), ([1.7, 0, -9], "probable", {0}), ([0, -9, 0.2], "tie", {0, 2})],
)
def test_a_lead_is_only_as_sure_as_its_draws(means, verdict, items):
    found = leaders(np.random.default_rng(0).normal(means, 1, (4000, 3)))
    assert (found.verdict, set(found.items)) == (verdict, items)


def test_equal_values_are_a_tie_and_a_lone_value_leads_nothing():
    assert leaders(np.tile([0.0, 0.0, np.nan], (10, 1))) == ("tie", [0, 1], [0.5, 0.5])
    assert leaders(np.tile([1.0, np.nan], (10, 1))) is None


def test_rounding_never_misleads():
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
    assert [clock(59.999, 2), clock(3599.6), clock(-5)] == ["1:00.00", "1:00:00", "-0:05"]
