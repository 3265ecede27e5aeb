"""Doing on the page what a user does."""

from contextlib import contextmanager
from pathlib import Path

import pytest

from support import UNDER_WINE, noise

if UNDER_WINE:
    pytest.skip("there is no browser under Wine", allow_module_level=True)

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

PIXELS = noise(30, 40, 3)
X = PIXELS.transpose(2, 0, 1) / 255


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def cell(page, channel, row, column):
    return page.get_by_label(f"{channel}, row {row}, column {column}")


def control(page, name):
    return page.locator(f":is(input, select)[data-control={name}]")


def download(page, kind):
    with settled(page).expect_download() as started:
        page.click(f"#downloads [value={kind}]")
    path = Path("downloads", started.value.suggested_filename)
    started.value.save_as(path)
    return path


def result_pixels(page):
    return settled(page).locator("canvas").last.evaluate("canvas => canvas.toDataURL()")


def paste(target, text):
    script = """(cell, text) => {
      const clipboardData = new DataTransfer();
      clipboardData.setData("text/plain", text);
      const options = { bubbles: true, cancelable: true };
      cell.dispatchEvent(new ClipboardEvent("paste", { clipboardData, ...options }));
    }"""
    target.evaluate(script, text)


def drop(page, name, data):
    script = """([name, bytes]) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
      document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(script, [name, list(data)])


def drop_from_disk(page, path):
    """Drop a real file or folder, which a script in the page cannot imitate."""
    browser = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(Path(path).absolute())], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 300, "data": data})


def touch(page, *paths):
    """Move one finger along each path of (x, y) points."""
    browser = page.context.new_cdp_session(page)
    for step, points in enumerate(zip(*paths, strict=True)):
        fingers = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(points)]
        kind = "touchMove" if step else "touchStart"
        browser.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    browser.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def weights_on(page):
    """Return the texts in the editor's cells, between spaces."""
    cells = settled(page).locator("#slices input")
    return " ".join(cells.evaluate_all("cells => cells.map(cell => cell.value)"))


def choose_kernel(page, name):
    page.select_option("#kernel", name)
    settled(page)


@contextmanager
def slow_answer(page):
    """Hold back the first request that the block causes, until the block ends."""
    held = []
    settled(page).route("**/everything", lambda route: held.append(route), times=1)
    yield
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
