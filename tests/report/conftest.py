"""A real browser: `chromium` on PATH, or the program that TRACEWH_CHROMIUM names."""

import os
import shutil

import pytest

CHROMIUM = shutil.which(os.environ.get("TRACEWH_CHROMIUM", "chromium"))
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def show(browser):
    """Opens a page. It may log nothing, fetch nothing and obey no markup."""
    page, complaints = browser.new_page(), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or complaints.append(request.url))

    def opened(path, width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield opened
    assert (complaints, page.locator("img").count()) == ([], 0)
    page.close()
