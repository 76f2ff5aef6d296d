"""Opens pages in the Chromium on PATH, from files, with no network."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

WIDTHS = (390, 768, 1280)
HEIGHT = 844
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
CHECK = Path(__file__).with_name("layout.js").read_text("utf-8")


# For a module only: playwright keeps an event loop running in this thread, which other tests must not inherit.
@pytest.fixture(scope="module")
def tab():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no `chromium` on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser.new_page(offline=True)
        browser.close()


@pytest.fixture
def open_page(tab, tmp_path):
    """Shows HTML in a window of some width, and returns playwright's page."""

    def show(html, width):
        (path := tmp_path / "page.html").write_text(html, "utf-8")
        tab.set_viewport_size({"width": width, "height": HEIGHT})
        tab.goto(path.as_uri())
        return tab

    return show


@pytest.fixture
def layout_faults(open_page):
    """Lists what overflows, is clipped, overlaps or is too small in HTML, on a phone, a tablet and a desktop."""

    def check(html, widths=WIDTHS):
        return [f"{width} px, {fault}" for width in widths for fault in open_page(html, width).evaluate(CHECK)]

    return check
