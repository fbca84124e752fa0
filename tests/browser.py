"""Open a report in headless Chromium."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

DESKTOP, PHONE = 1200, 390


@contextmanager
def open_report(path, width=DESKTOP):
    """Yield the Playwright page once its charts are drawn.

    On leaving, fail if the page logged an error, asked for anything but itself, or is wider than the screen.
    Without a browser the test skips, except in CI.
    """
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    address, problems = Path(path).resolve().as_uri(), []

    def check_request(request):
        if request.url != address and not request.url.startswith(("data:", "blob:")):
            problems.append(f"requested {request.url}")

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
        page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", check_request)
        page.goto(address)
        page.evaluate("typeof chartsDrawn == 'undefined' || chartsDrawn")
        yield page
        assert not problems, problems
        assert page.evaluate("document.documentElement.scrollWidth") <= width, "the page scrolls sideways"
