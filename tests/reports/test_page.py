import io
import warnings

import pytest
from browser import open_report
from matplotlib import font_manager

from shigusa.experiments.reports.page import write_page
from shigusa.experiments.reports.paper import finish, new_figure


def test_the_browser_check_notices_a_faulty_page(tmp_path):
    path = write_page("base.html", tmp_path / "report.html", title="</title><b>", settings={})
    with pytest.raises(AssertionError, match=r"planted.*missing\.png"), open_report(path) as page:
        page.evaluate("console.error('planted'); new Image().src = 'missing.png'")
        page.wait_for_timeout(500)


def test_figures_letter_names_as_they_are_written():
    japanese = any("CJK" in font.name for font in font_manager.fontManager.ttflist)
    figure = new_figure()
    figure.subplots().bar([r"$\nosuch$", "山田" if japanese else "Ψ"], [1, 2])
    with warnings.catch_warnings(action="error"):
        finish(figure).savefig(io.BytesIO())
