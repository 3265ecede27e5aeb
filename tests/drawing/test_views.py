"""Choosing what to see: `--maps`, `--top`, `--overlay`, and the ranges `2%` and `batch`."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rgbconv_cli import apply
from rgbconv_cli.drawing import sheets

from graphs import normal
from support import in_new_process, noise, read_pixels, save_image

GAINS = np.float32([1, -9, 3, 0, 7, 2, 1, 1, 1, 1, 1, -5])
BANK = GAINS.reshape(-1, 1, 1, 1)
X = abs(normal(1, 6, 7))


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ({"maps": "3,7,9-11"}, [3, 7, 9, 10, 11]),
        ({"maps": [11, 0]}, [11, 0]),
        ({"top": 3}, [1, 4, 11]),
        ({"top": 9, "maps": "2-4"}, [4, 2, 3]),
    ],
)
def test_chosen_maps_keep_their_numbers(options, numbers):
    (result,) = apply(X, BANK, **options)
    assert [Path(path).name[-10:] for path in result.outputs] == [
        f"{n:02}-map.png" for n in numbers
    ]
    assert len(list(Path("rgbconv-out").iterdir())) == len(numbers)
    assert [one.index for one in result.maps] == numbers
    assert apply(X, BANK, skip_existing=True, **options)[0].status == "skipped"
    assert_allclose(
        np.load(apply(X, BANK, format="npy", **options)[0].outputs[0]), X * BANK[numbers, 0]
    )


def test_one_chosen_map_in_one_file_is_no_sheet():
    apply(X, BANK, top=1, output="o.png")
    assert read_pixels("o.png").shape == (6, 7)


@pytest.mark.parametrize(
    "flags",
    ["-k sobel --maps 2", "-k sobel --maps 1-0", "-k sharpen --top 1", "-k sharpen --overlay"],
)
def test_refusals(rgbconv, flags):
    assert rgbconv("apply", save_image("a.png", noise(5, 5)), *flags.split()).status == 2


def test_a_full_sheet_shows_the_strongest_and_says_so(monkeypatch):
    drawn, sheet = [], sheets.contact_sheet
    monkeypatch.setattr(sheets, "MOST_TILES", 3)
    monkeypatch.setattr(sheets, "contact_sheet", lambda *a: drawn.extend(a) or sheet(*a))
    (result,) = apply(X, BANK, sheet=True)
    assert [tile.title for tile in drawn[2][1:]] == ["1", "4", "11"]
    assert "the 3 strongest of 12 maps" in drawn[1] and len(result.maps) == 12


@pytest.mark.parametrize("colormap", ["gray", "coolwarm"])
def test_percentiles(colormap):
    x = normal(1, 50, 60) + 1
    x[0, 0, 0] = 1e6
    (result,) = apply(x, BANK[:2], range="2%", colormap=colormap)
    for gain, summary, path in zip(GAINS, result.maps, result.outputs, strict=False):
        low, high = np.percentile(gain * x, [2, 98])
        if colormap == "coolwarm":
            low, high = -max(-low, high), max(-low, high)
        assert_allclose([summary.black, summary.white], [low, high], 1e-5)
        assert_allclose(
            read_pixels(path), ((gain * x[0] - low) / (high - low)).clip(0, 1) * 255, atol=0.51
        )
    assert summary.clipped == pytest.approx(0.04 if colormap == "gray" else 0.02, abs=0.001)


def test_percentiles_of_a_nearly_empty_map_fall_back_on_its_extremes():
    (result,) = apply(np.pad(np.float32([[[4]]]), [(0, 0), (9, 9), (9, 9)]), BANK[:1], range="2%")
    assert (result.maps[0].black, result.maps[0].white) == (0, 4)


def test_one_range_for_a_batch_and_for_its_resumption():
    frames = [save_image(f"{high}.png", [[10, 20, high]]) for high in (30, 110, 210)]
    for count, level in ((2, 26), (3, 13)):
        results = apply([*frames[:count], b"junk"], BANK[:1], range="batch", skip_existing=True)
        assert [result.status for result in results] == ["ok"] * count + ["error"]
        levels = [read_pixels(result.outputs[0])[0, 1] for result in results[:count]]
        assert_allclose(levels, [level] * count, atol=1)


def test_a_batch_range_with_stdin():
    data = Path(save_image("a.png", noise(5, 5))).read_bytes()
    assert (
        in_new_process("apply", "-", "a.png", "-kgreen", "--range=batch", input=data).returncode
        == 0
    )


@pytest.mark.parametrize("options", [{}, {"stride": 4}, {"padding": "full", "pool": "avg:3"}])
def test_an_overlay_lies_on_what_excited_it(options):
    photo = np.zeros((3, 90, 120), np.uint8)
    photo[0, 50:59, 30:39], photo[2] = 255, 80
    kernel = np.stack([np.ones((15, 15)), np.zeros((15, 15)), np.zeros((15, 15))])
    apply(photo, kernel, overlay=True, output="o.png", **options)
    changed = (read_pixels("o.png") != photo.transpose(1, 2, 0)).any(2)
    assert_allclose(np.argwhere(changed).mean(0), [54, 34], atol=1.1)
    assert 400 < changed.sum() < 1100
    assert apply(photo, kernel, overlay=True, sheet=True, **options)[0].status == "ok"
