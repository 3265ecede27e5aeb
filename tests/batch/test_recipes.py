"""The shell recipes of docs/batches.md do what the page says."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from support import ROOT, noise, read_pixels, save_image

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
needs_jq = pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")

_PAGE = (ROOT / "docs" / "batches.md").read_text(encoding="utf-8")
RECIPES = {
    section.partition("\n")[0]: blocks
    for section in re.split(r"^#+ ", _PAGE, flags=re.MULTILINE)
    if (blocks := re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
}
PNGS = ["photos/cat.png", "photos/my dog.png", "photos/trip/lawn.png"]
JPEGS = ["photos/trip/two\nlines.jpg", "photos/LOUD.JPG"]


@pytest.fixture(autouse=True)
def photos(empty_folder):
    for seed, name in enumerate(PNGS + JPEGS):
        save_image(name, noise(8, 8, 3, seed=seed))
    save_image("photos/trip/lawn.png", np.full((8, 8, 3), (0, 255, 0)))
    Path("photos/notes.txt").write_text("no image")


def follow(heading, block=0):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", RECIPES[heading][block]],
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def written():
    return {str(path) for path in Path("out").rglob("*") if path.is_file()}


def results_of(names):
    return {f"out/{name}.green.png" for name in names}


def test_every_recipe_has_a_test():
    followed = re.findall(r'follow\("(.+?)"(?:, (\d))?\)', Path(__file__).read_text("utf-8"))
    assert {(heading, int(block or 0)) for heading, block in followed} == {
        (heading, block) for heading, blocks in RECIPES.items() for block in range(len(blocks))
    }


def test_folder_and_resuming():
    follow("Batches")
    assert written() == results_of(PNGS + JPEGS)
    os.unlink("out/photos/cat.png.green.png")
    assert "1 done, 4 skipped" in follow("Resume")
    assert written() == results_of(PNGS + JPEGS)


def test_find():
    follow("Choose files with find")
    assert written() == results_of(JPEGS)


def test_xargs():
    follow("Use xargs")
    assert written() == results_of(PNGS)


def test_loop():
    follow("Name the results yourself")
    assert written() == {"out/cat-green.png", "out/my dog-green.png"}


def test_pipe(rgbconv):
    follow("Use a pipe")
    rgbconv("apply", "photos/cat.png", "-k", "sharpen", "-q", "-o", "sharp.png")
    rgbconv("apply", "sharp.png", "-k", "green", "-q", "-o", "expected.png")
    assert np.array_equal(read_pixels("green.png"), read_pixels("expected.png"))


@needs_jq
def test_retrying():
    Path("photos/cat.png").write_bytes(b"")
    follow("Retry the failures with jq")
    assert Path("failed.list").read_text() == "photos/cat.png\0"
    save_image("photos/cat.png", noise(8, 8, 3))
    assert "1 done" in follow("Retry the failures with jq", 1)
    assert written() == results_of(PNGS + JPEGS)


@needs_jq
def test_ranking():
    assert follow("Rank images with jq") == "photos/trip/lawn.png\n"


def test_keeping_the_names():
    follow("Sharpen a folder and keep the names")
    assert written() == {name.replace("photos", "out", 1) for name in PNGS + JPEGS}
    assert [Image.open(name).format for name in ("out/LOUD.JPG", "out/cat.png")] == ["JPEG", "PNG"]


@needs_jq
def test_ranking_by_blur():
    save_image("photos/cat.png", cv2.blur(noise(8, 8, 3), (3, 3)))
    assert follow("Rank photos by blur").split("\n")[:2] == [
        "photos/trip/lawn.png",
        "photos/cat.png",
    ]


def test_mean_and_std(rgbconv):
    flags = re.search("--mean.*", follow("Find a data set's mean and std"))[0].split()
    total = rgbconv("stats", "photos", "-r", "--resize", 256, "--crop", 224, *flags, "--json")
    normalised = [[one["mean"], one["std"]] for one in total.records[-1]["maps"]]
    np.testing.assert_allclose(normalised, [[0, 1]] * 3, atol=1e-3)


def test_frames_without_flicker():
    for index, flash in enumerate([0, 250]):
        save_image(
            f"frames/{index}.png", np.tile([0, 0, 50, 50, 50, 50, 50, max(flash, 50)], (4, 1))
        )
    follow("Filter frames without flicker")
    assert [read_pixels(f"out/{index}.png")[0, 1] for index in (0, 1)] == [64, 64]
