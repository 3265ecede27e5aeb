"""`apply` on one image: known answers, the report, and bad input."""

import os
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

import rgbconv_cli
from rgbconv_cli.kernels.library import built_in

from reference import assert_close, plain_conv
from support import PHOTO, SAMPLES, noise, read_pixels, save_image, save_json

EXAMPLE = (SAMPLES / "example.png", "-k", SAMPLES / "example.json")


@pytest.fixture
def raw(maps):
    """Pixels and a kernel document in, maps out, on values 0..255."""

    def call(pixels, kernel, *flags):
        return maps(
            save_image("in.png", pixels),
            "-k",
            save_json("k.json", kernel),
            "--values",
            "raw",
            *flags,
        )

    return call


def test_the_worked_example(maps):
    random = np.random.RandomState(42)
    pixels, kernel = random.randint(0, 255, (3, 4, 4)), random.randn(3, 3, 3) * 0.1
    assert (read_pixels(EXAMPLE[0]).transpose(2, 0, 1) == pixels).all()
    np.testing.assert_allclose(rgbconv_cli.load_kernel(EXAMPLE[2]).weights[0], kernel, atol=2e-8)
    np.testing.assert_allclose(maps(*EXAMPLE), [[[-0.2736, -0.0179], [0.2089, -0.1256]]], atol=5e-5)
    np.testing.assert_allclose(
        maps(*EXAMPLE, "--per-channel")[:, 0, 0], [-0.1146, 0.0011, -0.1601], atol=5e-5
    )


IMPULSE = np.pad([[1]], 2)
NINE = np.arange(1, 10).reshape(3, 3)
BLUE_DOT = np.zeros((3, 3, 3))
BLUE_DOT[0, 1, 2] = 1
BANK = np.arange(81).reshape(3, 3, 3, 3)
SOBEL_X = [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]


@pytest.mark.parametrize(
    ("pixels", "kernel", "flags", "expected"),
    [
        (np.tile([10, 20, 30], (3, 3, 1)), {"weights": np.ones((3, 3, 3)), "bias": 1}, "", [541]),
        (IMPULSE, NINE, "", range(9, 0, -1)),
        (IMPULSE, NINE, "--flip", range(1, 10)),
        ([[1, 2, 3, 4]], [[1, 10]], "--padding same", [21, 32, 43, 4]),
        ([[1, 2, 3, 4, 5, 6]], [[1, 1, 1]], "--stride 2 --padding same", [6, 12, 11]),
        ([[1, 2, 3, 4, 5, 6]], [[1, 1, 1]], "--stride 2 --padding 0,1", [3, 9, 15]),
        ([[1, 2, 3, 4]], [[1, 0, 0, 0, 0]], "--padding same --border reflect", [3, 2, 1, 2]),
        ([[1, 2, 3, 4]], [[1, 0, 0, 0, 0]], "--padding same --border symmetric", [2, 1, 1, 2]),
        ([[1, 2]], [[1, 10]], "--padding full", [10, 21, 2]),
        ([[0, 0, 255, 255, 0, 0]] * 3, SOBEL_X, "", [1020, 1020, -1020, -1020]),
        ([[[10, 20, 30]]], [[[1]], [[10]], [[100]]], "--channel-order rgb", [3210]),
        ([[[10, 20, 30]]], [[[1]], [[10]], [[100]]], "--channel-order bgr", [1230]),
        (
            [[[10, 20, 30]]],
            {"weights": [[[1]], [[10]], [[100]]], "channel_order": "bgr"},
            "",
            [1230],
        ),
        (
            [[[10, 20, 30]]],
            [[[1]], [[10]], [[100]]],
            "--channel-order bgr --mean 30,0,0 --std 1,2,5",
            [300],
        ),
        ([[7]], [[[1]], [[10]], [[100]]], "", [777]),
        ([[[10, 20, 60]]], [[1]], "--gray mean", [30]),
        ([[[100, 0, 200]]], [[1]], "--gray luma", [52.7]),
        ([[5]], [[1, 1, 1]], "--padding same --mean 2", [3]),
        (BLUE_DOT, BANK, "--layout oihw", [19, 46, 73]),
        (BLUE_DOT, BANK, "--layout hwio", [15, 16, 17]),
        (BLUE_DOT, {"weights": BANK, "layout": "hwio", "bias": [1, 2, 3]}, "--filters 2", [16, 18]),
        (
            [[1, 2, 3, 4]],
            {"weights": [[1]], "stride": 2, "bias": 5},
            "--stride 1 --no-bias",
            [1, 2, 3, 4],
        ),
        ([[1, 2], [3, 9]], [[-1]], "--bias 3 --activation relu --pool avg:2", [0.75]),
        ([[1, 2], [3, 9]], [[-1]], "--activation leaky_relu:0.5 --pool max:2", [-0.5]),
    ],
)
def test_known_answers(raw, pixels, kernel, flags, expected):
    np.testing.assert_allclose(raw(pixels, kernel, *flags.split()).ravel(), expected, rtol=1e-6)


def test_stride_two_keeps_the_corners(raw):
    pixels, kernel = noise(5, 5, 3), noise(3, 3, 3)
    assert (raw(pixels, kernel, "--stride", 2) == raw(pixels, kernel)[:, ::2, ::2]).all()


def test_a_value_is_its_channel_sums_plus_one_bias(raw):
    pixels, bank = noise(5, 5, 3), noise(3, 3, 3, 3)
    result = raw(pixels, {"weights": bank, "bias": 1}, "--padding", 1)
    assert result.shape == (3, 5, 5)
    for index in range(3):
        assert_close(
            result[index], raw(pixels, bank[index], "--padding", 1, "--per-channel").sum(0) + 1
        )


def test_green_on_a_real_photo(rgbconv):
    shutil.copy(PHOTO, "photo.jpg")
    outcome = rgbconv("apply", "photo.jpg", "--kernel", "green.json")
    weights = np.ones((1, 3, 3, 3)) * np.reshape([-0.5, 1, -0.5], (3, 1, 1)) / 9
    expected = plain_conv(read_pixels(PHOTO).transpose(2, 0, 1) / 255, weights)[0]
    drawn = (expected - expected.min()) / np.ptp(expected) * 255
    assert np.abs(read_pixels("rgbconv-out/photo.jpg.green.png") - drawn).max() < 0.51
    for words in (
        "3×300×451",
        "RGB",
        "1×298×449",
        "top 0, left 0",
        "27 weights + 0 biases = 27",
        f"{expected.min():.4f}",
        "photo.jpg.green.png",
    ):
        assert words in outcome.out
    assert (outcome.status, outcome.err) == (0, "")


def test_the_report_of_64_maps_fits_80_columns(rgbconv):
    shutil.copy(PHOTO, "photo.jpg")
    lines = rgbconv("apply", "photo.jpg", "--filters", 64).out.splitlines()
    assert len(os.listdir("rgbconv-out")) == 64
    assert max(map(len, lines)) <= 80 and len(lines) < 45
    assert "untrained" in "".join(lines) and "\x1b" not in "".join(lines)


def test_random_filters_follow_the_seed_and_not_their_number(maps):
    two = maps(*EXAMPLE[:1], "--filters", 2)
    assert_close(maps(*EXAMPLE[:1], "--filters", 5)[:2], two)
    assert not np.allclose(maps(*EXAMPLE[:1], "--filters", 2, "--seed", 1), two)


def test_several_kernels_each_meet_the_image(rgbconv, maps):
    records = rgbconv(
        "apply", PHOTO, "-k", "red", "-k", "sobel", "--format", "npy", "--json"
    ).records
    assert [(r["kernel"], r["status"], r["error"], r["total_params"]) for r in records] == [
        ("red", "ok", None, 27),
        ("sobel", "ok", None, 54),
    ]
    assert (np.load(records[1]["outputs"][0]) == maps(PHOTO, "-k", "sobel")).all()


def test_the_wrong_channel_order_is_measured_on_stderr(rgbconv, maps):
    change = np.abs(maps(PHOTO, "-k", "red") - maps(PHOTO, "-k", "blue")).max()
    assert (
        f"up to {change:.4f}" in rgbconv("apply", PHOTO, "-k", "red", "--channel-order", "bgr").err
    )
    assert (
        "treats red and blue alike"
        in rgbconv("apply", PHOTO, "-k", "green", "--channel-order", "BGR").err
    )
    assert rgbconv("apply", PHOTO, "-k", "red", "--channel-order", "rgb").err == ""


@pytest.mark.parametrize(
    ("flags", "first", "second"),
    [
        ("", [0, 85, 255], [255, 170, 0]),
        ("--range minmax", [0, 85, 255], [255, 170, 0]),
        ("--range shared", [153, 187, 255], [153, 102, 0]),
        ("--range symmetric", [128, 170, 255], [128, 85, 0]),
        ("--range 0:20", [0, 128, 255], [0, 0, 0]),
    ],
)
def test_ranges(rgbconv, flags, first, second):
    image, kernel = save_image("in.png", [[0, 5, 15]]), save_json("k.json", [[[[2]]], [[[-3]]]])
    record = rgbconv(
        "apply", image, "-k", kernel, "--values", "raw", "--json", *flags.split()
    ).record
    drawn = [read_pixels(path)[0] for path in record["outputs"]]
    np.testing.assert_allclose(drawn, [first, second], atol=1)
    assert [(m["min"], m["max"]) for m in record["maps"]] == [(0, 30), (-45, 0)]


def test_colour_maps(rgbconv):
    image, kernel = (
        save_image("in.png", [[0, 10, 50]]),
        save_json("k.json", {"weights": [[[1]]], "bias": -10}),
    )

    def drawn(name):
        assert (
            rgbconv(
                "apply", image, "-k", kernel, "--values", "raw", "--colormap", name, "-o", "o.png"
            ).status
            == 0
        )
        return np.array(Image.open("o.png").convert("RGB"))[0]

    viridis = cv2.applyColorMap(np.uint8([[0, 51, 255]]), cv2.COLORMAP_VIRIDIS)[0, :, ::-1]
    np.testing.assert_allclose(drawn("viridis"), viridis, atol=1)
    np.testing.assert_allclose(drawn("viridis_r")[0], viridis[2], atol=1)
    # Moreland's published middle and warm end: zero is in the middle.
    np.testing.assert_allclose(drawn("coolwarm")[1:], [[221, 221, 221], [180, 4, 38]], atol=2)


def test_every_colour_map_loads():
    from rgbconv_cli.drawing.colormaps import colormap
    from rgbconv_cli.options.output import COLORMAPS

    for name in COLORMAPS:
        assert len(np.unique(colormap(name).colours, axis=0)) > 100, name


def test_a_signed_picture_shows_both_edges(rgbconv):
    image = save_image("in.png", [[0, 0, 255, 255, 0, 0]] * 3)
    rgbconv("apply", image, "-k", save_json("k.json", SOBEL_X), "-o", "o.png")
    assert read_pixels("o.png").tolist() == [[255, 255, 0, 0]]


@pytest.mark.parametrize(
    "kernel", [{"weights": np.zeros((3, 3, 3)), "bias": -1, "activation": "relu"}, "green"]
)
def test_a_map_that_is_constant_but_for_rounding_is_flat(rgbconv, kernel):
    kernel = kernel if kernel == "green" else save_json("k.json", kernel)
    outcome = rgbconv("apply", save_image("grey.png", noise(40, 200)), "-k", kernel, "-o", "o.png")
    assert np.ptp(read_pixels("o.png")) == 0
    assert "constant" in outcome.out and "nan" not in outcome.out.lower()


@pytest.mark.parametrize("name", ["box_blur", "gaussian_blur", "sharpen", "emboss", "identity"])
def test_built_in_pictures_keep_size_and_brightness_to_the_rim(rgbconv, name):
    flat = np.tile([200, 120, 40], (9, 11, 1))
    rgbconv("apply", save_image("in.png", flat), "-k", name, "-o", "o.png")
    assert (read_pixels("o.png") == flat).all()


@pytest.mark.parametrize(
    "name",
    sorted(
        set(built_in())
        - {"alexnet", "lenet5", "vgg16", "resnet18", "resnet50", "focus", "pipeline"}
    ),
)
def test_built_in_kernels_give_what_their_weights_say(name):
    kernel = rgbconv_cli.load_kernel(name)
    x = rgbconv_cli.load_image(PHOTO, crop=(30, 40), **kernel.input)
    geometry = {
        key: getattr(kernel, key) for key in ("stride", "padding", "dilation", "groups", "border")
    }
    expected = rgbconv_cli.conv2d(x, kernel.weights, kernel.bias, **geometry)
    assert_close(rgbconv_cli.feature_maps(PHOTO, name, crop=(30, 40)), expected, 1e-4)
    assert kernel.description and np.ptp(expected) > 0.01
    assert len(kernel.labels) == len(expected) or len(expected) == 1 or kernel.groups == 3


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("missing.jpg -k green", 1, "missing.jpg: no such file"),
        ("notes.txt -k green", 1, "notes.txt: it holds no numbers"),
        ("in.png -k gren", 2, "Did you mean green"),
        ("in.png -k notes.txt", 2, "notes.txt"),
        ("in.png -k gabor --padding valid", 1, "padding 'same'"),
        ("in.png -k four.json", 2, "4 channels, but its input has 3"),
        ("in.png -k green --stride 0", 2, "--stride: found '0'"),
        ("in.png -k green --padding 1,2,3", 2, "TOP,LEFT,BOTTOM,RIGHT"),
        ("in.png -k green --std 0", 2, "above 0"),
        ("in.png -k green --mean 1,2", 2, "2 numbers for 3 channels"),
        ("in.png -k green --range 2:1", 2, "LO < HI"),
        ("in.png -k green -o notes.txt/out", 2, "cannot write"),
        ("in.png -k green -o in.png", 2, "overwrite the input"),
        ("in.png -k edges --filters 9", 2, "only 8 filters"),
        ("in.png -k green --seed 1", 2, "--seed"),
        ("in.png -k green --layer conv", 2, "without --network"),
        ("in.png -k green --format npy --colormap viridis", 2, "as computed"),
        ("in.png -k sharpen --colormap viridis", 2, "--gray luma"),
        ("in.png --network focus --stride 2", 2, "--stride cannot"),
        ("in.png --network focus --colormap viridis", 2, "not drawn"),
        ("in.png", 2, "--kernel"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(rgbconv, tmp_path, arguments, status, words):
    save_image("in.png", noise(5, 5, 3))
    save_json("four.json", np.ones((4, 3, 3)))
    (tmp_path / "notes.txt").write_text("Buy milk.")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    outcome = rgbconv("apply", *arguments.split())
    assert (outcome.status, outcome.out, outcome.err.count("error:")) == (status, "", 1)
    assert words in outcome.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
