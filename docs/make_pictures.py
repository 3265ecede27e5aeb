"""Make the manual's pictures, and its schema, by running the tool."""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parent
PICTURES = {
    "slide.gif": "explain '0 1 2; 3 4 5; 6 7 8' -k '0 1; 2 3' --padding 1 --stride 2",
    "slide.png": "explain samples/photo.jpg -k green --bias 0.02 --activation relu --at 130,180",
    "channels.jpg": "apply samples/photo.jpg -k green --bias 0.02 --per-channel --sheet",
    "green.jpg": "apply samples/photo.jpg -k green --sheet",
    "edges.jpg": "apply samples/photo.jpg -k edges --colormap coolwarm --range 2%",
    "focus.png": "apply samples/coffee.jpg --network focus --layer all --colormap magma",
    "chain.jpg": "apply samples/coffee.jpg -k gaussian:2 --then sobel --then magnitude "
    "--layer all --range 1%",
    "overlay.jpg": "apply samples/photo.jpg -k gabor --activation relu --top 2 --overlay "
    "--range 1%",
    "bgr.jpg": "compare samples/photo.jpg -k red",
    "gabor.png": "kernels show gabor",
}


def rgbconv(*arguments):
    command = [sys.executable, "-m", "rgbconv_cli", *map(str, arguments)]
    return subprocess.run(command, cwd=DOCS.parent, check=True, stdout=subprocess.PIPE).stdout


def gallery(path):
    """Draw the sample photo through the first filter of each built-in kernel."""
    entries = map(json.loads, rgbconv("kernels", "list", "--json").splitlines())
    names = [entry["name"] for entry in entries if entry["kind"] != "network"]
    columns, across, down = 6, 235, 182
    page = Image.new("RGB", (columns * across + 10, -(-len(names) // columns) * down + 10), "white")
    with tempfile.TemporaryDirectory() as folder:
        for index, name in enumerate(names):
            tile = Path(folder, "tile.png")
            flags = ["-k", name, "--filters", 1, "--resize", 150, "-o", tile]
            rgbconv("apply", "samples/photo.jpg", *flags)
            x, y = 10 + index % columns * across, 8 + index // columns * down
            ImageDraw.Draw(page).text((x, y), name, "black", ImageFont.load_default(16))
            with Image.open(tile) as picture:
                page.paste(picture, (x, y + 23))
    page.save(path, quality=90)


def screenshots(folder):
    """Take screenshots of `rgbconv view` with the Chromium on PATH."""
    command = [sys.executable, "-m", "rgbconv_cli", "view", "--no-browser"]
    server = subprocess.Popen(command, cwd=DOCS.parent, stdout=subprocess.PIPE, text=True)
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            page.goto(server.stdout.readline())
            page.locator("canvas").last.click(position={"x": 178, "y": 128})
            page.wait_for_timeout(1000)
            page.screenshot(path=folder / "view.png")
            page.click("#matrix-example")
            page.click("#tabs [value=matrix]")
            page.wait_for_timeout(1000)
            page.screenshot(path=folder / "im2col.png")
    finally:
        server.terminate()


if __name__ == "__main__":
    for name, command in PICTURES.items():
        rgbconv(*shlex.split(command), "-o", DOCS / "pictures" / name)
    gallery(DOCS / "pictures/gallery.jpg")
    screenshots(DOCS / "pictures")
    (DOCS / "rgbconv.schema.json").write_bytes(rgbconv("kernels", "schema"))
