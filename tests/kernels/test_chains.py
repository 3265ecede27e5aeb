"""`--then`, `--normalize`, `--scale` and `--linear`."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage, signal

from rgbconv_cli import feature_maps, load_kernel
from rgbconv_cli.loading import only_recipe
from rgbconv_cli.options.request import read_request

from graphs import normal
from reference import assert_close
from support import PHOTO, noise, read_pixels, save_image, save_json

EDGES = ("-k", "gaussian:2", "--then", "sobel", "--then", "magnitude")


def edge_magnitude(pixels):
    grey = np.atleast_3d(pixels / 255).mean(2)
    smooth = ndimage.gaussian_filter(grey, 2, mode="nearest")
    return np.hypot(*(ndimage.sobel(smooth, axis, mode="nearest") for axis in (0, 1)))[None]


@pytest.mark.parametrize("shape", [(40, 50, 3), (40, 50)])
def test_blur_then_edges_then_their_size(maps, shape):
    assert_close(maps(save_image("a.png", noise(*shape)), *EDGES), edge_magnitude(noise(*shape)))


def test_every_command_understands_a_chain(rgbconv):
    layers = rgbconv("shapes", *EDGES, "--json").record["layers"]
    assert [(layer["name"], layer["params"]) for layer in layers] == [
        ("gaussian:2", 289),
        ("sobel", 54),
        ("magnitude", 0),
    ]
    record = rgbconv("explain", PHOTO, *EDGES, "--at", "100,170", "--json").record
    assert record["value"] == pytest.approx(edge_magnitude(read_pixels(PHOTO))[0, 100, 170], 1e-4)
    assert record["then"][0]["inputs"][0] == pytest.approx(record["total"], abs=1e-6)
    assert "magnitude(" in rgbconv("explain", PHOTO, *EDGES).out
    first = rgbconv("explain", PHOTO, *EDGES, "--layer", "gaussian:2", "--json").record
    assert np.shape(first["weights"]) == (1, 17, 17)
    assert rgbconv("apply", PHOTO, *EDGES, "--layer", "all", "--sheet").status == 0
    assert rgbconv("compare", PHOTO, *EDGES, "--json").record["max_abs_diff"] == 0


def test_steps_of_every_kind_in_order():
    x, steps = normal(1, 9, 12), ["leaky_relu:0.5", "avg:3", np.array([[2.0]]), "1 -1", "abs"]
    pooled = np.where(x < 0, -x, -x / 2).reshape(1, 3, 3, 4, 3).mean((2, 4))
    assert_close(feature_maps(x, "-1", then=steps), abs(2 * np.diff(pooled)))


def test_one_map_meets_a_colour_kernel_as_a_grey_image_does():
    assert_close(
        feature_maps(PHOTO, "luminance", then="sobel"), feature_maps(PHOTO, "sobel", gray="luma")
    )


def test_a_later_kernel_gets_the_channels_that_it_was_written_for():
    keys = {"weights": normal(3, 2, 2), "channel_order": "bgr", "input": {"values": "byte"}}
    kernel = save_json("k.json", keys)
    assert_close(feature_maps(PHOTO, "identity", then=kernel), feature_maps(PHOTO, kernel))


def test_a_magnitude_of_huge_values():
    x = np.float32([3e30, 4e30]).reshape(2, 1, 1)
    network = save_json("n.json", {"layers": ["magnitude"]})
    assert feature_maps(x, network=network, input_layout="chw").item() == pytest.approx(5e30)


def test_different_chains_get_different_legal_names(rgbconv):
    image = save_image("a.png", noise(20, 20, 3))
    chains = [
        "",
        "relu",
        "max:3:2",
        "max:3,2",
        "clip:0:1",
        "[[1]]",
        "[[2]]",
        "abs " * 20,
        "abs " * 21,
    ]
    names = []
    for steps in chains:
        flags = [word for step in steps.split() for word in ("--then", step)]
        record = rgbconv("apply", image, "-k", "box:3", *flags, "--json").record
        names.append(Path(record["outputs"][0]).name)
    assert len(set(names)) == len(chains) and names[1] == "a.png.box_3+relu.png"
    assert all(re.fullmatch(r"[\w.+~-]{1,80}", name) for name in names)


def test_the_report_says_that_several_kernels_are_no_chain(rgbconv):
    assert "side by side" in rgbconv("apply", PHOTO, "-k", "box:3", "-k", "sharpen").out


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("-k sobel --then sobel", "2-D kernel"),
        ("-k sobel --then magnitud", "Did you mean --then magnitude"),
        ("-k sobel --then max", "max:SIZE"),
        ("--network focus --then relu", "--then cannot"),
        ("-k sobel --normalize", "add up to 0"),
        ("-k sobel --then magnitude --normalize", "add up to 0"),
        ("-k sobel_x --then sobel --normalize", "add up to 0"),
        ("--filters 2 --then relu --normalize", "without --kernel"),
        ("--filters 2 --transpose", "without --kernel"),
        ("--filters 2 --scale 2", "without --kernel"),
    ],
)
def test_refusals(rgbconv, flags, said):
    outcome = rgbconv("shapes", *flags.split())
    assert outcome.status == 2 and said in outcome.err


@pytest.mark.parametrize("layout", ["oihw", "hwio"])
def test_each_filter_is_normalized_and_then_scaled(layout):
    bank = abs(normal(2, 3, 2, 2))
    weights = bank if layout == "oihw" else bank.transpose(2, 3, 1, 0)
    kernel = save_json("k.json", {"weights": weights, "layout": layout, "scale": 9})
    expected = feature_maps(PHOTO, 2 * bank / bank.sum((1, 2, 3), keepdims=True))
    assert_close(feature_maps(PHOTO, kernel, normalize=True, scale=2), expected)
    assert_close(feature_maps(PHOTO, kernel, scale="1/3"), feature_maps(PHOTO, 3 * bank))
    assert load_kernel(kernel).weights.max() == pytest.approx(9 * bank.max())


def test_every_kernel_of_a_chain_is_normalized(maps):
    pixels = noise(9, 11)
    chain = ["-k", "[[1,2,1]]", "--then", "[[1],[2],[1]]", "--normalize"]
    expected = signal.correlate2d(pixels / 255, np.outer([1, 2, 1], [1, 2, 1]) / 16, "valid")
    assert_close(maps(save_image("a.png", pixels), *chain)[0], expected)


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("has_first_kernel", [True, False])
def test_normalizing_a_chain_keeps_an_edge_kernel_and_its_scale(place, has_first_kernel):
    x = normal(1, 9, 12)
    kernels = ["3 * [[1, 2, 1]]", "[[-1], [-4]]"]
    kernels.insert(place, "[[1, -1]] / 2")
    expected = x[0]
    for weights in ([[0.25, 0.5, 0.25]], [[0.2], [0.8]], [[0.5, -0.5]]):
        expected = signal.correlate2d(expected, weights, "valid")
    first = kernels.pop(0) if has_first_kernel else None
    assert_close(feature_maps(x, first, then=kernels, normalize=True)[0], expected)


@pytest.mark.parametrize("layout", ["oihw", "hwio"])
def test_normalizing_a_chain_looks_at_each_filter_of_a_bank(layout):
    x, bank = normal(1, 4, 5), np.array([[[[1, 3]]], [[[1, -1]]]])
    weights = np.einsum(f"oihw->{layout}", bank)
    kernel = save_json("k.json", {"weights": weights, "layout": layout, "scale": 2})
    left, right = x[0, :, :-1], x[0, :, 1:]
    expected = np.stack([(left + 3 * right) / 4, 2 * (left - right)])
    assert_close(feature_maps(x, "identity", then=kernel, normalize=True), expected)


def test_a_typed_kernel_is_titled_by_where_it_came_from():
    def title(**options):
        return only_recipe(read_request(options)).title

    checksum_name = save_json("kernel-0123abcd.json", [[1, 2]])
    assert title(kernel="[[1, 2]]") == "a typed kernel"
    assert title(kernel="box:3", then=["relu", "[[1, 2]]"]) == "box:3+relu+a typed kernel"
    assert title(kernel=checksum_name) == "kernel-0123abcd"


def test_the_report_gives_the_sum(rgbconv):
    report = rgbconv("apply", PHOTO, "-k", "1 2 1").out
    assert re.search(r"Sum +4: it brightens the picture; --normalize", report)
    assert re.search(r"Sum +1 *\n", rgbconv("apply", PHOTO, "-k", "1 2 1", "--normalize").out)


STRIPES = np.tile([0, 255], (8, 8))


@pytest.mark.parametrize(
    ("pixels", "flags", "expected"),
    [
        (STRIPES, "-k [[.5,.5]]", 188),
        (STRIPES, "-k [[.5,.5]] --values byte", 188),
        (STRIPES, "-k identity --pool avg:2", 188),
        (STRIPES, "-k identity --resize 4 --resample box", 188),
        ([[[0, 128]]], "-k identity --alpha white", 187),
        (np.full((4, 4), 3), "-k identity --resize 2", 3),
    ],
)
def test_linear_light(rgbconv, pixels, flags, expected):
    rgbconv("apply", save_image("a.png", pixels), *flags.split(), "--linear", "-o", "o.png")
    assert np.unique(read_pixels("o.png")).tolist() == [expected]


@pytest.mark.parametrize("samples", [3, 4])
def test_linear_light_there_and_back(rgbconv, maps, samples):
    image = save_image("a.png", noise(40, 40, samples))
    rgbconv("apply", image, "-k", "identity", "--linear", "-o", "o.png")
    assert (read_pixels("o.png") == noise(40, 40, samples)).all()
    grey = maps(save_image("g.png", [[10, 128]]), "-k", "identity", "--linear")
    assert_allclose(grey.ravel(), [0.0030353, 0.2158605], rtol=1e-5)


def test_padding_holds_for_every_kernel(maps):
    pixels, box = noise(9, 11), np.ones((3, 3))
    chain = ["-k", "1 1 1; 1 1 1; 1 1 1", "--then", "1 1 1; 1 1 1; 1 1 1"]
    found = maps(save_image("a.png", pixels), *chain, "--padding", "same", "--border", "circular")
    once = ndimage.correlate(pixels / 255, box, mode="wrap")
    assert_close(found[0], ndimage.correlate(once, box, mode="wrap"))


@pytest.mark.parametrize("flags", [("--pool", "max:2"), ("--activation", "relu")])
def test_a_step_outside_the_chain_is_refused(rgbconv, flags):
    outcome = rgbconv("apply", PHOTO, *EDGES, *flags)
    assert outcome.status == 2 and f"--then {flags[1]}" in outcome.err


def test_a_border_for_a_later_kernel_gets_no_note(rgbconv):
    assert not rgbconv("shapes", "-k", "[[1, 1]]", "--then", "sharpen", "--border", "reflect").err


def test_a_second_count_of_filters_is_not_dropped(rgbconv):
    assert rgbconv("shapes", "--filters", "6", "--filters", "16").status == 2
