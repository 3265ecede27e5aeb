"""What a kernel does to flat areas, which decides how its picture is drawn and described."""

import numpy as np
import pytest

from rgbconv_cli.planning.geometry import Window
from rgbconv_cli.planning.layers import Content, Conv

from support import noise, read_pixels, save_image


def content_after(*kernels):
    content = Content("picture", 3)
    for row, bias in kernels:
        weights = np.float32(row).reshape(1, 1, 1, -1)
        window = Window((1, len(row)))
        layer = Conv(filters=1, window=window, weights=weights, bias=[bias], per_channel=True)
        content = layer.content(content)
    return content


@pytest.mark.parametrize(
    ("kernels", "flat_areas", "finds_edges"),
    [
        ([([1, -1], 0)], "cancelled", True),
        ([([1.05, -1], 0)], "cancelled", True),
        ([([1.06, -1], 0)], "darkened", False),
        ([([1, -1], 0.5)], "cancelled_to_bias", False),
        ([([0.02, 0.02], 0)], "cancelled", True),
        ([([-1], 0)], "inverted", True),
        ([([-1], 1)], "shifted", False),
        ([([0.333, 0.333, 0.333], 0)], "kept", False),
        ([([1, 1], 0)], "brightened", False),
        ([([1, -1], 0), ([0.5, 0.5], 0)], "cancelled", True),
        ([([1], 0.5), ([1, -1], 0)], "cancelled", True),
        ([([1, -1], 0.5), ([0.2, 0.2], 0)], "cancelled_to_bias", False),
        ([([0.2], 0), ([0.2], 0)], "cancelled", True),
    ],
)
def test_what_becomes_of_flat_areas(kernels, flat_areas, finds_edges):
    content = content_after(*kernels)
    assert (content.flat_areas, content.finds_edges) == (flat_areas, finds_edges)


def test_small_positive_weights_are_stretched_and_the_report_says_so(rgbconv):
    pixels = noise(8, 9, 3)
    outcome = rgbconv("apply", save_image("a.png", pixels), "-k", "[[0.02,0.02]]", "-o", "b.png")
    expected = 0.02 * pixels[:, 1:] + 0.02 * pixels[:, :-1]
    expected = 255 * (expected - expected.min()) / np.ptp(expected)
    np.testing.assert_allclose(read_pixels("b.png"), expected, atol=0.51)
    assert "stretched" in outcome.out and "darkens" not in outcome.out
