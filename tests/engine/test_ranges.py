"""A map is constant only if its final values are."""

import cv2
import numpy as np
import pytest

from graphs import save_array
from support import PHOTO, noise, read_pixels, save_image, save_json


def drawn(rgbconv, *arguments):
    record = rgbconv("apply", *arguments, "--json").record
    return [m["constant"] for m in record["maps"]], read_pixels(record["outputs"][0])


@pytest.fixture
def deep_photo():
    cv2.imwrite("deep.png", cv2.imread(PHOTO) // 2 * np.uint16(257) + np.uint16(32000))
    return "deep.png", "--values", "raw"


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "clip:0:1"])
def test_a_squashed_map_of_large_sums(rgbconv, deep_photo, activation):
    constant, pixels = drawn(rgbconv, *deep_photo, "-k", "scharr", "--activation", activation)
    assert constant == [False, False]
    assert (pixels == 0).mean() > 0.3 and (pixels == 255).mean() > 0.3


def test_a_saturated_map_is_constant_at_its_own_level(rgbconv, deep_photo):
    kernel = save_json("k.json", {"weights": np.full((3, 3, 3), 9), "activation": "sigmoid"})
    constant, pixels = drawn(rgbconv, *deep_photo, "-k", kernel)
    assert constant == [True] and np.ptp(pixels) == 0 and pixels.max() > 100


def test_compare_sees_a_difference_through_a_sigmoid(rgbconv, deep_photo):
    kernel = save_json("k.json", np.reshape([50, 0, -50], (3, 1, 1)))
    flags = ("-k", kernel, "--activation", "sigmoid", "--json")
    assert rgbconv("compare", *deep_photo, *flags).record["max_abs_diff"] == 1


@pytest.mark.parametrize("flags", ["", "--range 0:1", "--pool max:2"])
def test_one_huge_value_does_not_hide_the_edges(rgbconv, flags):
    x = np.zeros((3, 40, 40))
    x[:, :, 20:], x[:, 0, 0] = 0.5, 1e7
    arguments = ("-k", "sobel", "--activation", "clip:0:1", *flags.split())
    constant, pixels = drawn(rgbconv, *save_array(x), *arguments)
    assert not constant[0] and pixels[-1].max() > 100 and pixels[-1, 0] == 0


def test_a_huge_channel_that_has_no_weight(rgbconv):
    x = np.stack([np.full((9, 9), 1e9), noise(9, 9) / 255])
    constant, pixels = drawn(rgbconv, *save_array(x), "-k", save_json("k.json", [[[0]], [[1]]]))
    assert constant == [False] and np.ptp(pixels) == 255


@pytest.mark.parametrize("flags", ["", "--activation abs", "--activation relu --pool avg:2"])
@pytest.mark.parametrize("as_floats", [False, True])
def test_rounding_alone_is_still_constant(rgbconv, flags, as_floats):
    grey = noise(40, 200) * (np.arange(200) > 50)
    image = save_array([grey * 37.3] * 3) if as_floats else [save_image("a.png", grey)]
    kernel = save_json("k.json", np.ones((3, 3, 3)) * np.reshape([0.1, 0.6, -0.7], (3, 1, 1)))
    constant, pixels = drawn(rgbconv, *image, "-k", kernel, *flags.split())
    assert constant == [True] and not pixels.any()


def test_a_stated_range_is_obeyed_for_a_dead_filter(rgbconv):
    kernel = save_json("k.json", [[[[1e-9]]], [[[1]]]])
    arguments = (save_image("a.png", [[0, 51, 255]]), "-k", kernel)
    assert not drawn(rgbconv, *arguments)[1].any()
    assert drawn(rgbconv, *arguments, "--range", "0:1e-9")[1].tolist() == [[0, 51, 255]]


def test_batch_norm_can_revive_a_weak_filter(rgbconv):
    layers = [
        {"type": "conv", "weights": [[[[1e-9]]], [[[1]]]]},
        {"type": "batchnorm", "weights": [1e9, 1], "var": [1, 1]},
    ]
    network = save_json("n.json", {"layers": layers})
    _, pixels = drawn(rgbconv, save_image("a.png", [[0, 51, 255]]), "--network", network)
    assert pixels.tolist() == [[0, 51, 255]]
