"""A browser, and the page in it."""

import os
import shutil

import pytest

from support import save_image
from viewer import viewing


@pytest.fixture(scope="module")
def browser():
    from driving import playwright  # This skips the test where Playwright is missing.

    with playwright.sync_playwright() as driver:
        path = shutil.which("chromium") or driver.chromium.executable_path
        if not os.path.exists(path):
            pytest.skip("no Chromium: put it on PATH, or run `playwright install chromium`")
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def page_server(tmp_path_factory):
    from driving import PIXELS

    with viewing(save_image(tmp_path_factory.mktemp("view") / "in.png", PIXELS)) as server:
        yield server


@pytest.fixture
def open_page(browser):
    """Afterwards, no script may have failed, and nothing may have come from elsewhere."""
    from driving import settled

    pages, faults = [], []

    def open_at(address, width=1280, height=800, **settings):
        def check(request):
            if not request.url.startswith((address, "data:", "blob:")):
                faults.append(request.url)

        page = browser.new_page(viewport={"width": width, "height": height}, **settings)
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", check)
        page.goto(address)
        return settled(page)

    yield open_at
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def page(open_page, page_server):
    return open_page(page_server.address)
