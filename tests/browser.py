"""Open a report in headless Chromium."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

DESKTOP, PHONE = 1200, 390


@contextmanager
def open_report(path, width=DESKTOP):
    """Yield the Playwright page. At a phone's width the screen takes touch.

    On leaving, fail if the page logged an error, asked for anything but itself, or is wider than the screen.
    Without a browser the test skips, except in CI.
    """
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    address, problems = Path(path).resolve().as_uri(), []

    def check_request(request):
        if request.url.partition("#")[0] != address and not request.url.startswith(("data:", "blob:")):
            problems.append(f"requested {request.url}")

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, has_touch=width == PHONE)
        page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", check_request)
        page.goto(address)
        yield page
        assert not problems, problems
        overflow = page.evaluate("document.documentElement.scrollWidth - innerWidth")
        assert overflow <= 0, "the page scrolls sideways"


def tab_to(page, selector, most=200):
    """Press Tab until the element has the focus."""
    for _ in range(most):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"the keyboard does not reach {selector}")


def cells(page, table):
    """The text of each cell in the body of a table, by row."""
    rows = page.locator(f"{table} tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))")
