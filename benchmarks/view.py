"""From an edit in `rgbconv view` to the new picture, in Chromium, on a 12 MP photo."""

import shutil
import statistics
import subprocess
from itertools import product

from playwright.sync_api import sync_playwright

from harness import RGBCONV, header, milliseconds, row

# Seconds until the browser has shown the frame with the new picture, and that with the exact one.
TIMED_EDIT = """async ([selector, text]) => {
  async function shown() {
    await new Promise((resolve) => {
      const check = () => document.body.ariaBusy === "false" && resolve();
      new MutationObserver(check).observe(document.body, { attributeFilter: ["aria-busy"] });
    });
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    if (document.querySelector(".message, [aria-invalid]")) throw new Error("the edit was refused");
    return (performance.now() - start) / 1000;
  }
  const control = document.querySelector(selector);
  const start = performance.now();
  control.value = text;
  control.dispatchEvent(new Event("input"));
  const first = await shown();
  const isPreview = document.querySelector("#panes").textContent.includes("preview");
  return [first, isPreview ? await shown() : first];
}"""
EDITS = [
    ("a weight of a 3×3×3 filter", "green", "#slices input"),
    ("a weight of one filter among 8", "edges", "#slices input"),
    ("a weight of a 3×3 kernel on each channel", "sharpen", "#slices input"),
    ("the bias", "green", "[data-control=bias]"),
]
WINDOWS = [(1280, 800), (1920, 1080)]


def view(bench):
    command = [RGBCONV, "view", bench.jpeg(12), "--no-browser"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    try:
        address = server.stdout.readline().strip()
        with sync_playwright() as playwright:
            path = shutil.which("chromium")
            browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
            header("edit", "window", "new picture", "exact picture, with the pause")
            for (name, *edit), size in product(EDITS, WINDOWS):
                seconds = _medians(browser, address, size, *edit, bench.rounds)
                row(name, f"{size[0]}×{size[1]}", *map(milliseconds, seconds))
    finally:
        server.terminate()


def _medians(browser, address, size, kernel, selector, rounds):
    page = browser.new_page(viewport={"width": size[0], "height": size[1]})
    page.goto(address)
    page.select_option("#kernel", kernel)
    page.wait_for_timeout(1500)
    seconds = []
    for index in range(rounds + 1):
        page.wait_for_timeout(100)
        seconds.append(page.evaluate(TIMED_EDIT, [selector, f"0.{index + 1}1"]))
    page.close()
    return map(statistics.median, zip(*seconds[1:], strict=True))
