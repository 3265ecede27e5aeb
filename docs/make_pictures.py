"""Make the manual's pictures, and its schema, by running the tool."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

DOCS = Path(__file__).resolve().parent
PICTURES = {
    "slide.gif": "explain samples/example.png -k samples/example.json --padding 1",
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
    entries = map(json.loads, rgbconv("kernels", "list", "--json").splitlines())
    names = [entry["name"] for entry in entries if entry["kind"] != "network"]
    columns, across, down = 6, 235, 182
    page = Image.new("RGB", (columns * across + 10, -(-len(names) // columns) * down + 10), "white")
    with tempfile.TemporaryDirectory() as folder:
        for index, name in enumerate(names):
            one = Path(folder, "one.png")
            rgbconv(
                "apply", "samples/photo.jpg", "-k", name, "--filters", 1, "--resize", 150, "-o", one
            )
            x, y = 10 + index % columns * across, 8 + index // columns * down
            ImageDraw.Draw(page).text((x, y), name, "black", ImageFont.load_default(16))
            with Image.open(one) as picture:
                page.paste(picture, (x, y + 23))
    page.save(path, quality=90)


if __name__ == "__main__":
    for name, command in PICTURES.items():
        rgbconv(*command.split(), "-o", DOCS / "pictures" / name)
    gallery(DOCS / "pictures/gallery.jpg")
    (DOCS / "rgbconv.schema.json").write_bytes(rgbconv("kernels", "schema"))
