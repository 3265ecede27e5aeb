"""Every feature through the command, to show up cliffs. These have no peer."""

import shutil

import cv2
import numpy as np

from harness import RGBCONV, command, header, milliseconds, peak_megabytes, row
from peers.with_opencv import one_map


def features(bench):
    header("command", "time", "peak memory")
    folder, out = bench.folder, bench.folder / "out"
    pixels = bench.pixels(12)
    ramp = np.linspace(0, 255, pixels.shape[1]).astype(np.uint8) * np.ones(
        (len(pixels), 1), np.uint8
    )
    cv2.imwrite(str(folder / "rgba.png"), np.dstack([pixels, ramp]))
    cv2.imwrite(str(folder / "deep.png"), pixels * np.uint16(257))
    bank = bench.bank(1, 3)
    np.save(
        folder / "theirs.npy", one_map(cv2.split(cv2.imread(bench.jpeg(12))), np.load(bank)[0], 1)
    )
    files = {
        "12MP": bench.jpeg(12),
        "100MP": bench.jpeg(100),
        "32x32": bench.jpeg((32, 32)),
        "RGBA": folder / "rgba.png",
        "16BIT": folder / "deep.png",
        "DENSE": bank.replace(".npy", ".json"),
        "THEIRS": folder / "theirs.npy",
        "GIF": out / "slide.gif",
    }
    for line in [
        "--help",
        "apply --help",
        "shapes --network resnet18",
        "apply 32x32 -k green",
        "apply 12MP -k green",
        "apply 100MP -k green",
        "apply 12MP -k green --colormap coolwarm",
        "apply 12MP -k green --depth 16",
        *(f"apply 12MP -k green --format {name}" for name in ("jpg", "webp", "tiff", "npy")),
        "apply 12MP -k red --channel-order bgr",
        "apply 12MP -k green --padding same --border circular --gray luma",
        "apply 12MP -k green --resize 224",
        "apply 12MP -k edges",
        "apply 12MP -k edges --activation relu --pool max:2",
        "apply 12MP -k edges --sheet",
        "apply 12MP --filters 64 --sheet",
        "apply 12MP -k gaussian_blur",
        "apply RGBA -k green",
        "apply RGBA -k gaussian_blur",
        "apply 16BIT -k green",
        "apply 16BIT -k sharpen",
        "apply 12MP --network resnet18 --layer all --sheet",
        "explain 12MP -k green --at 900,900",
        "explain 12MP -k green --at 900,900 -o GIF",
        "compare 12MP -k opponent",
        "diagnose 12MP -k DENSE --observed THEIRS",
    ]:
        writes = line.startswith(("apply", "compare")) and "--help" not in line
        contender = command(
            RGBCONV, *(files.get(word, word) for word in line.split()), *["-o", out] * writes
        )
        seconds = bench.race(
            {line: contender}, 3, lambda _: shutil.rmtree(out, ignore_errors=True)
        )[line]
        row(f"`{line}`", milliseconds(seconds), f"{peak_megabytes(contender):.0f} MB")
