"""Noise and small faults of cameras in pale photos, where one is easily taken for the other."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import rgbconv_cli

import devices
from devices import assert_findings
from reference import onnx_conv
from support import PHOTO, read_pixels

RGB = read_pixels(PHOTO)[100:260, 150:350]
PALE = np.uint8(RGB // 6 + [150, 70, 40])
MEAN, STD = devices.IMAGENET
INTENT = {"mean": MEAN, "std": STD}
BANK = np.random.default_rng(5).normal(0, 0.2, (4, 3, 3, 3)).astype(np.float32)


def diagnose(photo, kernel, observed, **intent):
    return rgbconv_cli.diagnose(photo, kernel, observed, input_layout="hwc", **intent)


def tensor(rgb):
    return np.float32((rgb / 255 - MEAN) / STD).transpose(2, 0, 1)


def quantised(values):
    low, high = min(values.min(), 0), max(values.max(), 0)
    scale = (high - low) / 255
    return np.uint8((np.rint(values / scale) - round(low / scale)).clip(0, 255))


def through_file(rgb, kind, **options):
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, kind, **options)
    return np.array(Image.open(file))


def through_pillows_yuv(rgb):
    return np.array(Image.fromarray(rgb).convert("YCbCr").convert("RGB"))


def through_yuyv(rgb):
    return cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_YUY2), cv2.COLOR_YUV2RGB_YUY2)


def through_rounded_rgb565(rgb):
    most = np.array([31, 63, 31])
    return np.uint8(np.rint(np.rint(rgb / 255 * most) / most * 255))


NOISES = [
    through_pillows_yuv,
    through_yuyv,
    through_rounded_rgb565,
    lambda rgb: through_file(rgb, "JPEG", quality=90, subsampling=0),
]


@pytest.mark.parametrize("noise", NOISES)
def test_noise_in_a_pale_photo_raises_no_alarm(noise):
    diagnosis = diagnose(PALE, BANK, onnx_conv(tensor(noise(PALE)), BANK), **INTENT)
    assert diagnosis.agrees
    assert_findings(diagnosis)


@pytest.mark.parametrize("noise", NOISES)
def test_noise_in_a_pale_photo_does_not_hide_bgr(noise):
    assert_findings(diagnose(PALE, None, tensor(noise(PALE)[..., ::-1]), **INTENT), "BGR")


@pytest.mark.parametrize(
    ("fault", "words"),
    [(devices.limited_as_full, "limited-range"), (devices.bt601_as_bt709_in_420, "BT.601 colours")],
)
def test_a_scale_does_not_hide_a_wrong_conversion(fault, words):
    diagnosis = diagnose(RGB, BANK, quantised(onnx_conv(tensor(fault(RGB)), BANK)), **INTENT)
    assert not diagnosis.agrees
    assert_findings(diagnosis, words, "is quantised")


def test_a_wrong_range_that_cuts_values_off_is_not_blamed_on_the_scale():
    dark = RGB // 6
    observed = quantised(devices.full_as_limited(dark) / 255)
    diagnosis = diagnose(dark, None, observed, values="unit")
    assert_findings(diagnosis, "full-range YUV as limited", r"zero point of \d+$")


def test_a_channel_that_is_signed_everywhere_is_not_given_another_mean():
    observed = tensor(np.float32(PALE.astype(np.int8)))
    assert_findings(diagnose(PALE, None, observed, **INTENT), "as signed")
    assert_findings(diagnose(PALE, None, quantised(observed), **INTENT), "as signed", "quantised")


def test_a_turn_after_the_camera_has_compressed_the_frame():
    odd = PALE[:-3, :-5]
    diagnosis = diagnose(odd, None, tensor(np.fliplr(devices.through_jpeg(odd))), **INTENT)
    assert_findings(diagnosis, "mirrored")
    assert "The noise is like that of JPEG at quality 75." in diagnosis.undecided


def test_a_turn_after_a_misread_buffer():
    sheared, _ = devices.with_wrong_stride(RGB, np.random.default_rng(1))
    diagnosis = diagnose(RGB, None, tensor(np.flipud(sheared)), **INTENT)
    assert diagnosis.match
    assert_findings(diagnosis, "row stride", "upside down")


def test_another_order_is_one_finding_beside_an_unknown_mean():
    observed = np.float32((RGB[..., [1, 0, 2]] / 255 - [0.3, 0.4, 0.6]) / 0.25)
    assert_findings(diagnose(RGB, None, observed, **INTENT), "order GRB", "mean of 0.3,0.4,0.6")


def test_a_picture_does_not_excuse_leaving_out_the_stated_mean_and_std():
    Image.fromarray(RGB).save("theirs.png")
    assert not diagnose(RGB, None, "theirs.png", **INTENT).agrees


def test_a_wrong_divisor_is_a_factor():
    sums = ndimage.correlate(np.int32(RGB), np.ones((3, 3, 1), int))[1:-1, 1:-1]
    intent = {"per_channel": True, "dtype": "uint8", "round": "floor"}
    diagnosis = diagnose(RGB, np.ones((3, 3)) / 16, np.uint8((sums + 4) // 9), **intent)
    assert_findings(diagnosis, "1.778 times as large$", "nearest whole number$")


def test_a_shift_in_place_of_a_division_is_a_factor():
    sums = ndimage.correlate(np.int32(RGB // 2), np.ones((3, 3, 1), int))[1:-1, 1:-1]
    intent = {"per_channel": True, "scale": "1/9", "dtype": "uint8", "round": "floor"}
    diagnosis = diagnose(RGB // 2, np.ones((3, 3)), np.uint8(sums >> 3), **intent)
    assert_findings(diagnosis, r"1\.12\d times as large$")


def test_a_scale_leaves_the_scaling_of_an_input_in_doubt():
    diagnosis = diagnose(RGB, None, quantised(RGB / 128 - 1), **INTENT)
    assert_findings(diagnosis, "or it scales the values in a similar way", "is quantised")


def test_two_faults_that_fit_alike_are_both_named():
    """Red and green are equal here, so it does not show which of them comes first."""
    photo = np.uint8(RGB[..., [0, 0, 2]] // [1, 1, 2])
    noisy = photo + np.random.default_rng(0).normal(0, 2, photo.shape)
    observed = np.float32(noisy[..., [0, 2, 1]] / 255)
    diagnosis = diagnose(photo, None, observed, values="unit")
    assert_findings(diagnosis, "order (RBG; or .* GBR|GBR; or .* RBG)")


def test_bytes_without_a_type_are_read_in_the_way_that_leaves_the_least_error():
    theirs = (RGB / 255 - [0.4914, 0.4822, 0.4465]) / [0.247, 0.243, 0.261]
    np.int8(np.rint(theirs / 0.018658) - 14).tofile("input.bin")
    diagnosis = diagnose(RGB, None, "input.bin", **INTENT)
    assert diagnosis.read_as.endswith(" int8")
    assert_findings(diagnosis, "a mean and std of its own")


def test_a_scale_does_not_hide_a_limited_range_around_grey():
    """For values in -1..1, a limited range does little but multiply them by 219 / 255."""
    grey = np.uint8(RGB // 8 + RGB.mean(axis=2, keepdims=True) * 7 // 8)
    x = np.float32(devices.limited_as_full(grey) / 127.5 - 1).transpose(2, 0, 1)
    diagnosis = diagnose(grey, BANK, quantised(onnx_conv(x, BANK)), mean=0.5, std=0.5)
    assert_findings(diagnosis, "limited-range", "is quantised")
