"""Real mistakes, made with other libraries."""

import shlex

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, signal

from reference import onnx_conv
from support import PHOTO, noise, read_pixels, save_image, save_json

BANK = np.random.default_rng(3).standard_normal((3, 3, 3, 3), np.float32)
BIAS = np.float32([0.5, -0.3, 0.2])
RGB = read_pixels(PHOTO).transpose(2, 0, 1).astype(np.float32)
UNIT = RGB / 255
MEAN, STD = (
    np.float32(values)[:, None, None] for values in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
)
CAFFE = np.float32([103.939, 116.779, 123.68])[:, None, None]


def with_opencv(planes, **options):
    sums = [
        sum(cv2.filter2D(plane, -1, k, **options) for plane, k in zip(planes, kernel, strict=True))
        for kernel in BANK
    ]
    return np.dstack(sums) + BIAS


def with_scipy(function, **options):
    sums = [
        sum(function(plane, k, **options) for plane, k in zip(UNIT, kernel, strict=True))
        for kernel in BANK
    ]
    return np.array(sums) + BIAS[:, None, None]


@pytest.fixture
def diagnose(rgbconv, maps):
    """Returns the record, having checked that its flags reproduce the observed array."""

    def call(observed, image=PHOTO, kernel=None, *flags):
        kernel = kernel or save_json("k.json", {"weights": BANK, "bias": BIAS})
        np.save("theirs.npy", observed)
        outcome = rgbconv(
            "diagnose", image, "-k", kernel, "--observed", "theirs.npy", "--json", *flags
        )
        record = outcome.record
        assert outcome.status == (0 if record["match"] else 1)
        if record["match"]:
            ours, theirs = (
                maps(image, "-k", kernel, *record["flags"]),
                observed.reshape((1, *observed.shape)[-3:]),
            )
            theirs = theirs if theirs.shape == ours.shape else theirs.transpose(2, 0, 1)
            allowed = {"uint8": 1, "float16": 0.01}.get(
                theirs.dtype.name, 1e-4 * np.abs(ours).max()
            )
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=allowed)
        return record

    return call


MISTAKES = {
    "": lambda: onnx_conv(UNIT, BANK, BIAS)[None],
    "--channel-order bgr": lambda: onnx_conv(UNIT[::-1], BANK, BIAS).astype(np.float16),
    "--values byte": lambda: onnx_conv(RGB, BANK, BIAS),
    "--no-bias": lambda: onnx_conv(UNIT, BANK).transpose(1, 2, 0)[None],
    "--activation relu": lambda: onnx_conv(UNIT, BANK, BIAS).clip(0),
    "--layout hwio": lambda: onnx_conv(UNIT, BANK.transpose(3, 2, 0, 1), BIAS),
    "--mean 0.5 --std 0.5": lambda: onnx_conv(RGB / 127.5 - 1, BANK, BIAS),
    "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --padding same": lambda: onnx_conv(
        (UNIT - MEAN) / STD, BANK, BIAS, padding=(1, 1, 1, 1)
    ),
    "--channel-order bgr --values byte --mean 103.939,116.779,123.68": lambda: onnx_conv(
        RGB[::-1] - CAFFE, BANK, BIAS
    ),
    "--stride 2 --padding same": lambda: onnx_conv(UNIT, BANK, BIAS, (2, 2), (0, 1, 1, 1)),
    "--stride 2 --padding 1": lambda: onnx_conv(UNIT, BANK, BIAS, (2, 2), (1, 1, 1, 1)),
    "--stride 3,1": lambda: onnx_conv(UNIT, BANK, BIAS, (3, 1)),
    "--flip": lambda: with_scipy(signal.convolve2d, mode="valid"),
    "--flip --padding full": lambda: with_scipy(signal.fftconvolve),
    "--padding same --border circular": lambda: with_scipy(ndimage.correlate, mode="wrap"),
    "--padding same --border reflect": lambda: with_opencv(UNIT),
    "--padding 0,0,2,2": lambda: with_opencv(UNIT, anchor=(0, 0), borderType=cv2.BORDER_CONSTANT),
    "--channel-order bgr --values byte --padding same --border reflect": lambda: with_opencv(
        cv2.split(np.float32(cv2.imread(PHOTO)))
    ),
    "--values byte --activation uint8_floor": lambda: (
        onnx_conv(RGB, BANK, BIAS).clip(0, 255).astype(np.uint8)
    ),
}


@pytest.mark.parametrize("flags", MISTAKES)
def test_names_the_mistake(diagnose, flags):
    record = diagnose(MISTAKES[flags]())
    assert (record["match"], record["flags"]) == (True, flags.split())


def test_opencv_on_bytes(diagnose):
    kernel = np.float32([[0.1, -1, 0.3], [0.2, 2, 0.1], [-0.4, 0.3, 0.1]])
    record = diagnose(
        cv2.filter2D(cv2.imread(PHOTO), -1, kernel), PHOTO, save_json("flat.json", kernel)
    )
    assert (
        " ".join(record["flags"])
        == "--channel-order bgr --values byte --padding same --border reflect --activation uint8"
    )


def test_says_when_several_fit_equally(diagnose):
    record = diagnose(with_scipy(ndimage.convolve))
    borders = {fit["flags"][-1] for fit in (record, *record["alternatives"])}
    assert borders == {"replicate", "symmetric"} and "--flip" in record["flags"]


def test_alpha_and_orientation(diagnose):
    pixels, exif = noise(20, 20, 4), Image.Exif()
    exif[274] = 6
    image = save_image("in.png", pixels, exif=exif)
    record = diagnose(onnx_conv(pixels.transpose(2, 0, 1)[:3] / 255, BANK, BIAS), image)
    assert record["flags"] == ["--ignore-orientation", "--alpha", "drop"]


@pytest.mark.parametrize("size", [(3, 3), (4, 4), (2, 9)])
def test_tiny_images(diagnose, size):
    pixels = noise(*size, 3)
    observed = onnx_conv(pixels.transpose(2, 0, 1)[::-1] / 255, BANK, BIAS, padding=(1, 1, 1, 1))
    assert diagnose(observed, save_image("in.png", pixels))["flags"] == [
        "--channel-order",
        "bgr",
        "--padding",
        "same",
    ]


def test_an_image_that_is_blank_where_it_is_sampled(diagnose):
    pixels = np.zeros((200, 200, 3), np.uint8)
    pixels[7:11, 7:11] = noise(4, 4, 3)
    observed = onnx_conv(pixels.transpose(2, 0, 1)[::-1], BANK[..., ::-1, ::-1], BIAS)
    assert diagnose(observed, save_image("in.png", pixels))["flags"] == [
        "--channel-order",
        "bgr",
        "--values",
        "byte",
        "--flip",
    ]


def test_keeps_the_flags_that_it_was_given(diagnose):
    observed = onnx_conv(RGB, BANK, BIAS, dilation=(2, 2))
    assert diagnose(observed, PHOTO, None, "--dilation", 2)["flags"] == [
        "--dilation",
        "2",
        "--values",
        "byte",
    ]


@pytest.mark.parametrize(
    "observed",
    [
        np.random.default_rng(0).standard_normal((3, 298, 449)),
        1e-6 * np.random.default_rng(0).standard_normal((3, 300, 451)),
        noise(300, 451, 3),
        np.full((3, 298, 449), np.nan),
        np.zeros((5, 7, 7)),
    ],
)
def test_noise_does_not_match(diagnose, rgbconv, observed):
    assert not diagnose(observed)["match"]
    assert "No match" in rgbconv("diagnose", PHOTO, "-k", "k.json", "--observed", "theirs.npy").out


def test_the_nearest_miss_is_located(diagnose, rgbconv):
    observed = onnx_conv(UNIT[::-1], BANK, BIAS)
    observed[2, 123, 45] += 0.5
    assert diagnose(observed)["nearest"]["flags"] == ["--channel-order", "bgr"]
    report = " ".join(
        rgbconv("diagnose", PHOTO, "-k", "k.json", "--observed", "theirs.npy").out.split()
    )
    assert "map 2 at row 123, column 45" in report

    diagnose(onnx_conv(np.pad(UNIT, [(0, 0), (1, 1), (1, 1)], constant_values=0.7), BANK, BIAS))
    report = " ".join(
        rgbconv("diagnose", PHOTO, "-k", "k.json", "--observed", "theirs.npy").out.split()
    )
    assert "where the window meets the padding" in report


def test_the_printed_command_runs(diagnose, rgbconv):
    observed = onnx_conv(RGB[::-1], BANK, BIAS)
    diagnose(observed)
    report = rgbconv("diagnose", PHOTO, "-k", "k.json", "--observed", "theirs.npy").out
    (command,) = (line for line in report.splitlines() if "rgbconv apply" in line)
    written = rgbconv(*shlex.split(command.replace("\\", "/"))[1:], "--json").record["outputs"][0]
    np.testing.assert_allclose(np.load(written), observed, atol=0.01)
    assert "BGR" in report
