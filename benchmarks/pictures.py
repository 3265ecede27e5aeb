"""rgbconv against scripts: pictures in, filtered pictures out."""

import json
import shutil
from functools import partial
from importlib import import_module

import cv2
import numpy as np
import pyvips
from PIL import Image

from rgbconv_cli import apply
from rgbconv_cli.options.flags import as_arguments

import common
from harness import RACE_COLUMNS, RGBCONV, command, header, milliseconds, peer, race_row, require

PEERS = {"pyvips": "filter_with_pyvips", "OpenCV": "filter_with_opencv"}
OPTIONS = {
    "linear": {"linear": True},
    "edges": {"gray": "luma", "then": ["sobel", "magnitude"]},
}


def race_filter(bench, job, source, words="sharpen", *, to=None, peers=PEERS, rounds=None):
    """From start to exit; and then as calls in this process, with all imports done."""
    out, (name, _, sigma) = bench.folder / "out", words.partition(":")
    to = to or ("png" if "PNG" in job else "jpg")
    kernel = f"gaussian:{sigma}" if sigma else name
    options = {"kernel": kernel, "format": to, "output": out / "rgbconv", **OPTIONS.get(name, {})}
    contenders = {"rgbconv": command(RGBCONV, "apply", source, *as_arguments(options))}
    calls = {"rgbconv": partial(apply, source, **options)}
    for one in peers:
        contenders[one] = peer(f"{PEERS[one]}.py", source, words, out / one, to)
        jobs = common.pictures(str(source), words, out / one, to)
        calls[one] = partial(import_module(PEERS[one]).main, jobs)

    def empty(name):
        shutil.rmtree(out / name, ignore_errors=True)
        (out / name).mkdir(parents=True)

    times = bench.race(contenders, rounds, empty)
    files = {one: sorted(p for p in (out / one).rglob("*") if p.is_file()) for one in contenders}
    mine = _levels(files["rgbconv"][-1])
    for one, paths in files.items():
        require(len(paths) == len(files["rgbconv"]), f"{one} wrote {len(paths)} files")
        gap = np.abs(_levels(paths[-1]) - mine).mean()
        require(
            gap <= (8 if to == "gif" else 1.5),
            f"{one} is {gap:.1f} grey levels off on average in {job}",
        )
    pyvips.cache_set_max(0)  # Or it would remember a round's result.
    as_calls = bench.race(calls, min(rounds or 3, 3), empty)
    cv2.setNumThreads(-1)
    ours = as_calls.pop("rgbconv")
    race_row(job, times, f"{milliseconds(ours)}, {min(as_calls.values()) / ours:.2f}×")


def _levels(path):
    return np.asarray(Image.open(path).convert("RGB"), np.float32)


def pictures(bench):
    header(*RACE_COLUMNS, "as a Python call")
    race_filter(bench, "20 JPEGs of 8 MP", bench.copies(bench.jpeg(8), 20), rounds=5)
    race_filter(bench, "one JPEG of 48 MP", bench.jpeg(48))
    race_filter(bench, "the same, Gaussian of σ 8", bench.jpeg(48), "gaussian:8", rounds=5)
    race_filter(bench, "one PNG of 8 MP", bench.saved("photo.png", bench.pixels(8)))
    race_filter(bench, "300 PNGs of 480×640", bench.album(300, kind="png"), rounds=3)
    race_filter(bench, "5,000 PNGs of 32×32", bench.album(5000, (32, 32), "png"), peers=["OpenCV"])
    race_filter(bench, "one JPEG of 8 MP", bench.jpeg(8))
    race_filter(bench, "one TIFF of 8 MP", bench.saved("photo.tiff", bench.pixels(8)), to="tiff")


def more_pictures(bench):
    header(*RACE_COLUMNS, "as a Python call")
    pixels, photo = bench.pixels(12), bench.jpeg(12)
    ramp = np.linspace(1, 255, pixels.shape[1]) * np.ones((len(pixels), 1))
    clear = bench.saved("clear.png", np.dstack([pixels, ramp.astype(np.uint8)]))
    deep = bench.saved("deep.png", pixels * np.uint16(257) ^ (pixels[::-1] >> 1))
    film, small = bench.folder / "film.gif", Image.fromarray(bench.pixels((480, 640))).quantize()
    frames = [small.rotate(turn) for turn in range(60)]
    frames[0].save(film, save_all=True, append_images=frames[1:], duration=40)
    for job, source, words, more in [
        ("12 MP, Gaussian of σ 2", photo, "gaussian:2", {}),
        ("12 MP, Gaussian of σ 50", photo, "gaussian:50", {}),
        ("12 MP, σ 2 in linear light", photo, "linear:2", {"peers": ["pyvips"]}),
        ("12 MP, blur, Sobel and magnitude", photo, "edges:2", {"peers": ["OpenCV"]}),
        ("12 MP transparent PNG, σ 2", clear, "gaussian:2", {"peers": ["pyvips"]}),
        ("12 MP PNG of 16 bits", deep, "sharpen", {}),
        ("a GIF of 60 frames to an animated PNG", film, "sharpen", {"peers": ["OpenCV"]}),
        ("12 MP JPEG to PNG", photo, "sharpen", {}),
        ("12 MP to TIFF", photo, "sharpen", {"to": "tiff"}),
        ("12 MP to lossless WebP", photo, "sharpen", {"to": "webp", "peers": ["pyvips"]}),
        ("12 MP to GIF", photo, "sharpen", {"to": "gif", "peers": ["pyvips"], "rounds": 1}),
    ]:
        race_filter(bench, job, source, words, **{"rounds": 3} | more)
    folder = bench.album(1000)
    contenders = {
        "rgbconv": command(RGBCONV, "stats", folder, "--json"),
        "OpenCV": peer("stats_with_opencv.py", folder),
    }
    ours = [one["std"] for one in json.loads(contenders["rgbconv"]().splitlines()[-1])["maps"]]
    require(np.allclose(ours, json.loads(contenders["OpenCV"]())), "the folder's std")
    race_row("`stats` on 1,000 photos of 480×640", bench.race(contenders, 3), "")
