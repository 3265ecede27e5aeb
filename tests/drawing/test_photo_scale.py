"""A result does not depend on what else was asked for, or on how the image was scaled."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from rgbconv_cli import apply, feature_maps

from support import PHOTO, noise, read_pixels, save_image, save_json

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


def picture(image, kernel=None, **options):
    (result,) = apply(image, kernel, output="out.png", **options)
    assert not result.error
    return read_pixels("out.png").astype(int)


@pytest.mark.parametrize("more", [{}, {"linear": True}, {"channel_order": "bgr"}])
def test_mean_and_std_keep_the_colours(more):
    plain = picture(PHOTO, "gaussian:1", **more)
    assert abs(picture(PHOTO, "gaussian:1", **more, **IMAGENET) - plain).max() <= 1


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "clip:0:1"])
def test_a_squashed_picture_is_not_drawn_on_255(activation):
    step = save_image("step.png", [[20, 230]])
    shown = picture(step, [[1]], values="byte", bias=-128, activation=activation)
    assert shown.tolist() == [[0, 255]]


def test_slices_that_each_find_edges_are_stretched():
    weights = np.array([[[0.5, -0.47]]] * 3)
    assert picture(PHOTO, weights, per_channel=True).max() == 255


def test_asking_for_maps_too_leaves_a_picture_transparent():
    logo = save_image("logo.png", noise(12, 12, 4))
    chain = {"kernel": "gaussian:1", "then": "sobel"}
    (alone,) = apply(logo, **chain, layer="gaussian:1", output="a")
    (last,) = apply(logo, **chain, output="b")
    (both,) = apply(logo, **chain, layer="all", output="c")
    assert read_pixels(alone.outputs[0]).shape[2] == 4
    for one, other in zip(alone.outputs + last.outputs, both.outputs, strict=True):
        assert Path(one).read_bytes() == Path(other).read_bytes()


def test_asking_for_a_pool_too_leaves_a_constant_map_constant():
    ramp = np.add.outer(np.arange(40), np.arange(40) * 0.7).astype(np.float32)[None] / 99
    chain = {"kernel": [[[0.1, -0.2, 0.1]]], "then": ["avg:2", "abs"]}
    for layer in (None, "all"):
        assert apply(ramp, **chain, layer=layer)[0].maps[0].constant


def test_hidden_colour_has_no_say_in_the_range():
    logo = save_image("logo.png", [[[100] * 3 + [255], [140] * 3 + [255], [255] * 3 + [0]]])
    assert picture(logo, [[1]], range="minmax")[0, :2, 0].tolist() == [0, 255]
    assert apply(logo, [[1.5]])[0].maps[0].clipped == 0


def test_a_sheet_shows_what_the_clipped_file_shows():
    stripes = save_image("stripes.png", np.tile([0, 255], (1920, 960)))
    sheet = picture(stripes, [[3]], sheet=True)
    assert abs(sheet[400, -200] - 128).max() <= 1


def test_a_kernel_and_its_network_give_the_same_bytes():
    network = save_json("n.json", {"layers": [{"type": "conv", "kernel": "gaussian_blur"}]})
    apply(PHOTO, "gaussian_blur", output="a.png")
    apply(PHOTO, network=network, output="b.png")
    assert Path("a.png").read_bytes() == Path("b.png").read_bytes()


def test_a_huge_value_stays_in_its_neighbourhood():
    cells = np.ones((80, 80), np.float32)
    cells[38:42, 38:42] = -3.4e38
    result = feature_maps(cells, np.ones((15, 15)))[0]
    is_far = ndimage.minimum_filter(cells, 15)[7:-7, 7:-7] == 1
    assert np.allclose(result[is_far], 225)


def test_a_weak_filter_is_dead_only_while_its_map_is_faint():
    grey = save_image("grey.png", noise(6, 6))
    assert not apply(grey, [[[[1e9]]], [[[1]]]])[0].maps[1].dead
    (result,) = apply(grey, [[[[1]]], [[[1e-9]]]], range="minmax")
    assert result.maps[1].dead and np.ptp(read_pixels(result.outputs[1])) == 255
