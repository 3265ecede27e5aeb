"""Rounding to bytes gives what a program gives that works in integers."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import signal

from rgbconv_cli import explain, feature_maps

from support import noise, read_pixels, save_image

# Each grey fills a square that is larger than any kernel below.
GREYS = np.arange(256, dtype=np.uint8).reshape(16, 16)
BINOMIAL = np.array([1, 8, 28, 56, 70, 56, 28, 8, 1])
KERNELS = {
    "box of 3": (np.ones((3, 3), int), 9),
    "box of 7": (np.ones((7, 7), int), 49),
    "box of 12": (np.ones((12, 12), int), 144),
    "box of 101": (np.ones((101, 101), int), 10201),
    "row of 6": (np.ones((1, 6), int), 6),
    "tenths": (np.array([[1, 1, 1], [1, 2, 1], [1, 1, 1]]), 10),
    "sharpen": (np.array([[-7, -11, -7], [-11, 78, -11], [-7, -11, -7]]), 6),
    "binomial": (np.outer(BINOMIAL, BINOMIAL), 65536),
    "dense": (noise(21, 21).astype(int), 56_322),
}


def filtered(pixels, kernel, **options):
    layout = "hwc" if pixels.ndim == 3 else None
    return feature_maps(pixels, kernel, values="byte", input_layout=layout, **options)


def integer_sums(plane, numerators):
    return np.rint(signal.correlate(plane.astype(float), numerators, "valid")).astype(int)


def rounded(sums, denominator, activation):
    whole, rest = np.divmod(sums, denominator)
    if activation == "uint8":  # A half goes to the even number.
        whole += (2 * rest > denominator) | ((2 * rest == denominator) & (whole % 2 == 1))
    return whole.clip(0, 255)


@pytest.mark.parametrize("activation", ["uint8", "uint8_floor"])
@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("side", [20, 300])
def test_a_fraction_is_rounded_exactly(name, activation, side):
    numerators, denominator = KERNELS[name]
    pixels = noise(side + len(numerators), side + numerators.shape[1], 3)
    result = filtered(pixels, numerators / denominator, activation=activation)
    for channel in range(3):
        sums = integer_sums(pixels[..., channel], numerators)
        assert_array_equal(result[channel], rounded(sums, denominator, activation))


@pytest.mark.parametrize(
    "kernel",
    ["box:3", "box:5", "box:11", "box:31", "gaussian:1", "gaussian:4", "disk:5", "motion:9:30"],
)
@pytest.mark.parametrize(
    "options", [{"activation": "uint8_floor"}, {"then": ["avg:1", "uint8_floor"]}]
)
def test_every_flat_grey_stays_as_it_is(kernel, options):
    result = filtered(np.kron(GREYS, np.ones((40, 40), np.uint8)), kernel, **options)
    assert_array_equal(result[0, 20::40, 20::40], GREYS)


@pytest.mark.parametrize("kernel", ["box:3", "box:301", "gaussian:1.5", "gaussian:30", "disk:20"])
@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("grey", [255, 201])
def test_a_flat_picture_keeps_its_level_under_any_blur(rgbconv, kernel, channels, grey):
    pixels = np.full((70, 90, channels), grey, np.uint8)
    pixels[..., 3:] = noise(70, 90, channels - 3) | 1
    flags = ("-k", kernel, "--values", "byte", "--activation", "uint8_floor")
    rgbconv("apply", save_image("a.png", pixels), *flags, "-o", "b.png")
    assert (read_pixels("b.png")[..., :3] == grey).all()


def test_a_bias_and_later_steps_keep_it_exact():
    pixels, box = noise(200, 200), np.ones((3, 3), int)
    sums = integer_sums(pixels, box)
    with_bias = filtered(pixels, box / 9, bias=1 / 3, activation="uint8_floor")
    assert_array_equal(with_bias[0], (sums + 3) // 9)
    twice = filtered(pixels, box / 9, then=["[1 1 1; 1 1 1; 1 1 1]/9", "uint8_floor"])
    assert_array_equal(twice[0], integer_sums(sums, box) // 81)
    pooled = filtered(pixels, box / 9, then=["avg:2", "uint8_floor"])
    assert_array_equal(pooled[0], sums.reshape(99, 2, 99, 2).sum((1, 3)) // 36)


@pytest.mark.parametrize("kernel", ["box:3", "box:5", "box:7", "box:11", "gaussian:1"])
def test_explain_gives_the_same_byte(kernel):
    for grey in range(3, 256, 7):
        pixels = np.full((12, 12), grey, np.uint8)
        options = {"kernel": kernel, "values": "byte", "at": (5, 5)}
        assert explain(pixels, activation="uint8_floor", **options).value == grey
        assert explain(pixels, then="uint8_floor", **options).value == grey


@pytest.mark.parametrize("activation", ["uint8", "uint8_floor"])
def test_explain_gives_the_same_byte_where_the_weights_cancel(activation):
    numerators, denominator = KERNELS["sharpen"]
    pixels = 100 + noise(12, 12) // 16
    expected = rounded(integer_sums(pixels, numerators), denominator, activation)
    for at in np.ndindex(expected.shape):
        options = {"values": "byte", "activation": activation, "at": at}
        assert explain(pixels, numerators / denominator, **options).value == expected[at]
