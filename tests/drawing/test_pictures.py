"""A filtered picture keeps the photo's scale, and the report says how it was drawn."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from rgbconv_cli.drawing import sheets

from support import PHOTO, noise, read_pixels, save_image, save_json


@pytest.fixture
def drawn(rgbconv):
    def call(image, kernel, *flags, output="o.png"):
        image = image if isinstance(image, str) else save_image("a.png", image)
        kernel = kernel if isinstance(kernel, str) else save_json("k.json", kernel)
        outcome = rgbconv("apply", image, "-k", kernel, *flags, "-o", output)
        assert outcome.status == 0, outcome.err
        call.report = " ".join(outcome.out.split())
        return read_pixels(output)

    return call


@pytest.mark.parametrize("centre", [5, 5.02, 6, 4.2])
@pytest.mark.parametrize("values", ["unit", "byte"])
def test_sharpening_is_clipped_as_in_an_editor(drawn, centre, values):
    kernel = np.array([[0, -1, 0], [-1, centre, -1], [0, -1, 0]])
    sums = ndimage.correlate(read_pixels(PHOTO).astype(float), kernel[..., None])[1:-1, 1:-1]
    assert_allclose(drawn(PHOTO, kernel, "--values", values), sums.clip(0, 255), atol=0.51)
    white, share = 1 if values == "unit" else 255, np.mean((sums < -0.003) | (sums > 255.003))
    assert f"0 is black and {white} is white; {share:.1%} clipped" in drawn.report


def test_a_gaussian_from_the_formula(drawn):
    kernel = np.exp(-np.square(np.indices((5, 5)) - 2).sum(0) / 2) / (2 * np.pi)
    pixels = drawn(np.repeat([[100, 140]] * 5, 10, 1), kernel)
    assert (pixels.min(), pixels.max()) == (98, 137) and "nothing clipped" in drawn.report


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ([[2]], [40, 200, 255]),
        ([[0.5]], [10, 50, 100]),
        ([[0.06]], [1, 6, 12]),
        ([[0.05]], [0, 113, 255]),
        ([[-1]], [255, 142, 0]),
        ({"weights": [[-1]], "bias": 1}, [235, 155, 55]),
        ({"weights": [[-1]], "activation": "abs"}, [20, 100, 200]),
        ({"weights": [[0]], "bias": 0.2}, [51, 51, 51]),
    ],
)
def test_only_an_edge_kernel_is_stretched(drawn, kernel, expected):
    assert drawn([[20, 100, 200]], kernel).tolist() == [expected]


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ([{"weights": [[-1]]}, {"weights": [[-2]]}], [40, 200, 255]),
        ([{"weights": [[-0.5]]}, {"type": "add", "from": "input"}], [10, 50, 100]),
        ([{"weights": [[-0.99]]}, {"type": "add", "from": "input"}], [0, 113, 255]),
    ],
)
def test_a_network_counts_as_the_one_kernel_that_it_amounts_to(rgbconv, layers, expected):
    network = save_json("n.json", {"layers": [{"type": "conv"} | layer for layer in layers]})
    rgbconv("apply", save_image("a.png", [[20, 100, 200]]), "--network", network, "-o", "o.png")
    assert read_pixels("o.png").tolist() == [expected]


@pytest.mark.parametrize(("low", "high", "is_stretched"), [(100, 850, True), (0.2, 0.6, False)])
def test_a_float_tiff_is_drawn_as_the_same_array_is(drawn, low, high, is_stretched):
    heights = np.linspace(low, high, 600, dtype=np.float32).reshape(20, 30)
    tifffile.imwrite("a.tif", heights)
    np.save("a.npy", heights)
    expected = drawn("a.npy", "gaussian_blur")
    assert_array_equal(drawn("a.tif", "gaussian_blur"), expected)
    assert (np.ptp(expected) == 65535) == is_stretched and "values as stored" in drawn.report


def test_a_gap_or_an_overshoot_leaves_floats_their_white(drawn):
    steps = np.repeat(np.float32([[0.5, 1]] * 20), 10, 1)
    steps[0, 0] = np.nan
    np.save("a.npy", steps)
    assert drawn("a.npy", [[1]], "--resize", 40, "--depth", 8)[-1, 0].tolist() == [128, 255]


def test_a_stated_range_is_obeyed_in_a_tiff_of_floats(drawn):
    tifffile.imwrite("a.tif", np.float32([[100, 150, 300]]))
    pixels = drawn("a.tif", [[1]], "--range", "100:200", output="o.tif")
    assert pixels.tolist() == [[0, 32768, 65535]] and "33.3% clipped" in drawn.report


def test_json_says_how_each_map_was_drawn(rgbconv):
    arguments = ("apply", save_image("a.png", [[0, 51, 255]]), "-k", save_json("k.json", [[[2]]]))

    def how(*flags):
        (summary,) = rgbconv(*arguments, *flags, "--json").record["maps"]
        return [summary[key] for key in ("black", "white", "clipped")]

    assert how() == [0, 2, 0]
    assert how("--range", "0:1") == how("--range", "0:1", "--sheet") == [0, 1, 1 / 3]
    assert how("--format", "npy") == [None] * 3


@pytest.mark.parametrize("kernel", [[[0.5]], [[1, -1]], [[0.5, 0.5]], [[-1, 3, -1]]])
@pytest.mark.parametrize("samples", [1, 3, 4])
def test_the_sheet_and_the_preview_show_what_the_file_holds(drawn, monkeypatch, kernel, samples):
    image, tiles = noise(12, 16, samples).squeeze(), []
    pixels = np.atleast_3d(drawn(image, kernel)) / 1.0
    if samples == 4:
        pixels = (pixels[..., :3] - 255) * pixels[..., 3:] / 255 + 255
    sheet = sheets.contact_sheet
    monkeypatch.setattr(sheets, "contact_sheet", lambda *a: tiles.append(a[2][1]) or sheet(*a))
    monkeypatch.setattr(
        "rgbconv_cli.cli.report.preview.print_preview", lambda _, shown: tiles.extend(shown)
    )
    drawn(image, kernel, "--sheet")
    drawn(image, kernel, "--show")
    assert len(tiles) == 2
    for tile in tiles:
        assert np.abs(tile.pixels - pixels).max() <= 1.5  # Each is rounded apart.


@pytest.mark.parametrize(("value", "level"), [(-np.inf, 0), (-1e30, 0), (1e30, 255), (np.inf, 255)])
def test_values_far_beyond_the_range_go_to_its_ends(rgbconv, value, level):
    x = np.full((40, 40), 0.2, np.float32)
    x[20, 20] = value
    np.save("x.npy", x)
    rgbconv("apply", "x.npy", "-k", "[[1]]", "--range", "0:1", "--depth", "8", "-o", "x.png")
    assert read_pixels("x.png")[20, 19:22].tolist() == [51, level, 51]
