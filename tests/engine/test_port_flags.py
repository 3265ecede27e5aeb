"""The flags that reproduce other programs' habits, against those programs."""

import zlib

import cv2
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from PIL import Image, ImageOps

from rgbconv_cli import load_image

from reference import assert_close, onnx_conv
from support import PHOTO, noise, read_pixels, save_image, save_json

RGB = read_pixels(PHOTO)


def loaded(image=PHOTO, **options):
    return load_image(image, values="byte", **options).transpose(1, 2, 0)


@pytest.mark.parametrize("name", ["nearest", "linear", "cubic", "area", "lanczos"])
def test_opencv_resampling(name):
    code = getattr(cv2, f"INTER_{name.upper()}".replace("LANCZOS", "LANCZOS4"))
    expected = cv2.resize(RGB, (70, 50), interpolation=code)
    np.testing.assert_array_equal(loaded(resize=(50, 70), resample=f"opencv-{name}"), expected)


@pytest.mark.parametrize(
    ("name", "mode", "grid"),
    [
        ("opencv-linear-float", "linear", "half_pixel"),
        ("opencv-cubic-float", "cubic", "half_pixel"),
        ("align-corners", "linear", "align_corners"),
        ("asymmetric", "linear", "asymmetric"),
        ("torch-nearest", "nearest", "asymmetric"),
    ],
)
def test_resampling_on_floats(name, mode, grid):
    settings = {"mode": mode, "coordinate_transformation_mode": grid, "nearest_mode": "floor"}
    node = helper.make_node("Resize", ["x", "", "", "size"], ["y"], **settings)
    x, y = (helper.make_tensor_value_info(one, TensorProto.FLOAT, None) for one in "xy")
    size = helper.make_tensor("size", TensorProto.INT64, [4], [1, 3, 64, 128])
    graph = helper.make_graph([node], "resize", [x], [y], [size])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)])
    feed = {"x": np.float32(RGB).transpose(2, 0, 1)[None]}
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)[0]
    assert_close(load_image(PHOTO, values="byte", resize=(64, 128), resample=name), expected, 1e-4)


def test_a_letterbox():
    small = np.array(Image.fromarray(RGB).resize((100, 67), Image.BICUBIC))
    centred = cv2.copyMakeBorder(small, 16, 17, 0, 0, cv2.BORDER_CONSTANT, value=(114, 0, 7))
    np.testing.assert_array_equal(loaded(letterbox="100x100:114,0,7"), centred)
    in_the_corner = np.pad(small, [(0, 33), (0, 0), (0, 0)])
    np.testing.assert_array_equal(loaded(letterbox=100, offset=(0, 0)), in_the_corner)


def test_a_letterbox_in_colour_around_a_grey_image():
    boxed = loaded(save_image("grey.png", noise(2, 4)), letterbox="4x4:1,2,3")
    assert boxed[0, 0].tolist() == [1, 2, 3] and (boxed[1:3] == noise(2, 4)[..., None]).all()


def test_a_crop_off_centre():
    np.testing.assert_array_equal(loaded(crop=(20, 30), offset=(5, 7)), RGB[5:25, 7:37])


def test_mixed_up_axes():
    mean = np.float32([1, 20, 300])
    expected = {
        "swapped": (RGB - mean).T,
        "reshaped": (RGB - mean).reshape(3, 300, 451),
        "reshaped-first": RGB.reshape(3, 300, 451) - mean[:, None, None],
        "reshaped-back": (RGB - mean).transpose(2, 0, 1).reshape(RGB.shape).transpose(2, 0, 1),
    }
    for fault, tensor in expected.items():
        assert_close(load_image(PHOTO, values="byte", mean=mean, axes=fault), tensor)


@pytest.mark.parametrize("layout", ["oihw", "hwio"])
def test_a_transposed_kernel_with_a_scale_for_each_filter(maps, layout):
    bank = np.random.default_rng(0).standard_normal((2, 3, 2, 4))
    kernel = save_json("k.json", bank if layout == "oihw" else bank.transpose(2, 3, 1, 0))
    scaled = bank.swapaxes(2, 3) * np.reshape([2, -3], (2, 1, 1, 1))
    ours = maps(PHOTO, "-k", kernel, "--layout", layout, "--transpose", "--scale", "2,-3")
    assert_close(ours, onnx_conv(RGB.transpose(2, 0, 1) / 255, scaled))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-k sharpen --letterbox 9 --crop 4", "--crop cannot be used with --letterbox"),
        ("-k sharpen --offset 1,1", "without --crop or --letterbox"),
        ("-k sharpen --letterbox 9:300", "0 to 255"),
        ("-k sharpen --letterbox 99999", "limit"),
        ("-k sharpen --same-padding", "without --network"),
        ("-k sobel --scale 1,2,3", "one per filter"),
        ("--network pipeline --eps 1e-3", "no batch norm"),
        ("-k sharpen --crop 9 --offset 300,0", "outside the 300×451 image"),
        ("-k sharpen --letterbox 9 --offset 0,9", "outside the 9×9 letterbox"),
        ("--network focus --same-padding", "pads by a number of pixels"),
        ("--network focus --layer detail --no-bias --bias 1", "with --no-bias"),
        ("--network focus --layer detail --layout hwio", "--layout cannot be used"),
        ("--network pipeline --flip", "unless --layer names one conv"),
    ],
)
def test_refusals(rgbconv, flags, words):
    outcome = rgbconv("apply", PHOTO, *flags.split())
    assert outcome.status and words in " ".join(outcome.err.split())


def test_a_border_without_padding_is_noted_for_a_layer(rgbconv):
    flags = "--network focus --layer detail --padding 0 --border reflect"
    assert "nothing to fill" in rgbconv("apply", PHOTO, *flags.split()).err


def test_scrambled_channels_are_not_said_to_be_treated_alike(rgbconv):
    image = save_image("grey.png", noise(9, 9)[..., None].repeat(3, 2))
    report = rgbconv("compare", image, "-k", "green", "--axes", "reshaped").out
    assert "would not be on others" in " ".join(report.split())


@pytest.mark.parametrize(
    ("name", "size", "checksum"),
    [
        ("bilinear", (17, 23), 230791979),
        ("bilinear", (64, 31), 4222085853),
        ("bicubic", (17, 23), 3588814940),
        ("bicubic", (64, 31), 559135692),
    ],
)
def test_torchvisions_resize_on_bytes(name, size, checksum):
    """The checksums are those of torchvision's v2.Resize on the same uint8 tensor."""
    pixels = (np.arange(40 * 50 * 3).reshape(40, 50, 3) ** 2 % 251).astype(np.uint8)
    image = save_image("in.png", pixels)
    ours = load_image(image, values="byte", resize=size, resample=f"torch-{name}")
    assert zlib.crc32(ours.astype(np.uint8).tobytes()) == checksum


TURNS = {
    "mirror": np.fliplr,
    "upside-down": np.flipud,
    90: lambda pixels: np.rot90(pixels, -1),
    "180": lambda pixels: np.rot90(pixels, 2),
    "270": np.rot90,
}


@pytest.mark.parametrize("orient", TURNS)
def test_orient_turns_the_upright_photo(orient):
    for code in range(1, 9):
        exif = Image.Exif()
        exif[274] = code
        image = save_image("in.png", noise(4, 6, 3), exif=exif)
        upright = np.array(ImageOps.exif_transpose(Image.open(image)))
        np.testing.assert_array_equal(loaded(image, orient=orient), TURNS[orient](upright))
