import numpy as np
import pytest

from rgbconv_cli.drawing import sheets
from rgbconv_cli.drawing.reduce import reduce_to_levels, shrink_maps
from rgbconv_cli.drawing.scales import Scale
from rgbconv_cli.engine import maps as engine_maps
from rgbconv_cli.engine.tensor import Tensor

from support import PHOTO, noise, read_pixels, save_image, save_json


@pytest.mark.parametrize("size", [(3, 3), (3000, 20), (3, 5000), (900, 1200)])
@pytest.mark.parametrize("filters", [1, 8, 64])
def test_a_sheet_is_one_file_of_a_size_that_opens_anywhere(rgbconv, size, filters):
    image = save_image("in.bmp", noise(*size, 3))
    record = rgbconv("apply", image, "--filters", filters, "--sheet", "--json").record
    (path,) = record["outputs"]
    assert 150 < min(read_pixels(path).shape[:2]) <= max(read_pixels(path).shape) <= 4096
    assert len(record["maps"]) == filters


def test_one_picture_file_for_several_maps_is_a_sheet(rgbconv):
    rgbconv("apply", PHOTO, "-k", "sobel", "-o", "one.png")
    sheet = rgbconv("apply", PHOTO, "-k", "sobel", "--sheet", "--json").record["outputs"][0]
    assert (read_pixels("one.png") == read_pixels(sheet)).all()


def test_tiny_maps_are_enlarged_without_smoothing(rgbconv):
    image = save_image("in.png", np.indices((16, 16)).sum(0) % 2 * 255)
    rgbconv(
        "apply",
        image,
        "-k",
        save_json("k.json", [[[1]]]),
        "--colormap",
        "viridis",
        "--sheet",
        "-o",
        "s.png",
    )
    pixels = read_pixels("s.png")
    for end_of_viridis in ([68, 1, 84], [253, 231, 37]):
        assert (pixels == end_of_viridis).all(2).sum() == pytest.approx(480 * 480 / 2, rel=0.002)


def test_dead_and_constant_maps_are_marked_and_flat(rgbconv, monkeypatch):
    bank = np.random.default_rng(0).standard_normal((3, 3, 3, 3)) * np.reshape(
        [1, 1e-12, 1], (3, 1, 1, 1)
    )
    kernel = save_json("k.json", {"weights": bank, "bias": [0, 0, -99], "activation": "abs"})
    drawn = []
    original = sheets.contact_sheet
    monkeypatch.setattr(sheets, "contact_sheet", lambda *a: drawn.extend(a[2]) or original(*a))
    rgbconv("apply", PHOTO, "-k", kernel, "--activation", "clip:-50:50", "--sheet")
    assert [(tile.remark, bool(np.ptp(tile.pixels))) for tile in drawn[1:]] == [
        ("", True),
        ("dead", False),
        ("constant", False),
    ]
    assert all(tile.thumbnail is not None for tile in drawn[1:])


def test_reducing_averages_whatever_the_pieces(monkeypatch):
    monkeypatch.setattr(engine_maps, "_PIECE_VALUES", 700)
    values = noise(3, 120, 90).astype(np.float32)
    small, extents = shrink_maps(Tensor(values), 2, (40, 30), 2)
    np.testing.assert_allclose(small, values[:2].reshape(2, 40, 3, 30, 3).mean((2, 4)), rtol=1e-5)
    assert [extent[:2] for extent in extents] == [(0, 255)] * 2


def test_show_draws_in_the_terminal(rgbconv, monkeypatch):
    image = save_image("in.png", np.tile(np.repeat([0, 255], 20), (10, 1)))
    assert " " * 30 + "@" * 30 in rgbconv("apply", image, "-k", "identity", "--show", "-q").out
    monkeypatch.setattr("rich.console.detect_legacy_windows", lambda: False)
    monkeypatch.setattr("rich.console.WINDOWS", False)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLORTERM", "truecolor")
    outcome = rgbconv("apply", image, "-k", "identity", "--show", "--json")
    assert outcome.record["status"] == "ok" and "48;2;255;255;255m▀" in outcome.err


@pytest.mark.parametrize(("size", "factor"), [((96, 160), 1), ((96, 160), 4), ((99, 163), 8)])
def test_reducing_to_levels_averages_the_clipped_picture(monkeypatch, size, factor):
    monkeypatch.setattr(engine_maps, "_PIECE_VALUES", 5000)
    values = np.random.default_rng(0).uniform(-0.5, 1.5, (3, *size)).astype(np.float32)
    values[0, 0, :3] = 1e30, np.inf, np.nan
    box = size[0] // factor, size[1] // factor
    levels = reduce_to_levels(Tensor(values), [Scale(0, 1)] * 3, box, 2)
    clipped = np.nan_to_num(values).clip(0, 1)[:, : box[0] * factor, : box[1] * factor]
    expected = 255 * clipped.reshape(3, box[0], factor, box[1], factor).mean((2, 4))
    np.testing.assert_allclose(levels, expected, atol=1.5)
