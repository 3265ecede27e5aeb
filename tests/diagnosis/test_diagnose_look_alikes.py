"""Faults that another explanation could imitate, made with other libraries."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

import rgbconv_cli

import devices
from devices import assert_findings
from reference import onnx_conv
from support import PHOTO, read_pixels, save_json

RGB = read_pixels(PHOTO)
MEAN, STD = devices.IMAGENET
RESIZE = {"resize": (96, 96), "resample": "opencv-linear"}
INTENT = RESIZE | {"mean": MEAN, "std": STD}
BANK = np.random.default_rng(5).normal(0, 0.2, (8, 3, 3, 3)).astype(np.float32)
BIAS = np.linspace(-1, 1, 8, dtype=np.float32)
BLUR = np.array([[1, 2, 1], [2, 4, 2], [1, 2, 1]])


def resized(rgb):
    return cv2.resize(np.ascontiguousarray(rgb), (96, 96))


def tensor(rgb):
    return np.float32((resized(rgb) / 255 - MEAN) / STD).transpose(2, 0, 1)


def as_int8(values):
    return np.int8(np.rint(values * 127 / np.abs(values).max()))


@pytest.mark.parametrize(("axes", "layout"), [((0, 2, 3, 1), "ohwi"), ((2, 3, 1, 0), "hwio")])
def test_weights_that_are_read_in_another_memory_order(axes, layout):
    misread = BANK.transpose(axes).reshape(BANK.shape)
    diagnosis = rgbconv_cli.diagnose(PHOTO, BANK, onnx_conv(tensor(RGB), misread), **INTENT)
    assert diagnosis.match
    assert_findings(diagnosis, layout)


def test_a_std_without_its_mean():
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, np.float32(resized(RGB) / 255 / STD), **INTENT)
    assert diagnosis.match
    assert_findings(diagnosis, "does not subtract the mean")


def test_a_missing_bias_under_a_scale():
    kernel = save_json("k.json", {"weights": BANK, "bias": BIAS})
    diagnosis = rgbconv_cli.diagnose(PHOTO, kernel, as_int8(onnx_conv(tensor(RGB), BANK)), **INTENT)
    assert_findings(diagnosis, "bias", "is quantised")


def test_two_colour_faults_are_both_named():
    luma_and_chroma = cv2.cvtColor(RGB, cv2.COLOR_RGB2YCrCb)
    swapped = cv2.cvtColor(luma_and_chroma[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, tensor(swapped[..., [1, 2, 0]]), **INTENT)
    assert_findings(diagnosis, "swaps U and V", "takes the channels in the order GBR")


def test_chroma_that_is_averaged_is_only_noise():
    planes = cv2.cvtColor(RGB, cv2.COLOR_RGB2YCrCb)
    height, width = RGB.shape[:2]
    even = np.pad(planes[..., 1:], [(0, height % 2), (0, width % 2), (0, 0)], "edge")
    means = np.rint(even.reshape(len(even) // 2, 2, -1, 2, 2).mean((1, 3)))
    planes[..., 1:] = means.repeat(2, 0).repeat(2, 1)[:height, :width]
    observed = tensor(cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB))
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, observed, **INTENT)
    assert diagnosis.agrees
    assert_findings(diagnosis)


def test_a_wrapped_sum_keeps_the_intended_rounding():
    sums = ndimage.correlate(np.int32(RGB), BLUR[..., None])[1:-1, 1:-1]
    kernel = save_json("k.json", {"weights": BLUR / 8, "activation": "uint8_floor"})
    wrapped = (sums >> 3).astype(np.uint8)
    diagnosis = rgbconv_cli.diagnose(PHOTO, kernel, wrapped, values="byte", per_channel=True)
    assert_findings(diagnosis, "uint8 and wraps")


def test_a_picture_does_not_excuse_another_rounding_than_the_stated_one():
    sums = ndimage.correlate(np.int32(RGB), BLUR[..., None])[1:-1, 1:-1]
    cv2.imwrite("theirs.png", np.uint8(sums >> 4)[..., ::-1])
    intent = {"values": "byte", "per_channel": True, "activation": "uint8"}
    diagnosis = rgbconv_cli.diagnose(PHOTO, save_json("k.json", BLUR / 16), "theirs.png", **intent)
    assert not diagnosis.agrees
    assert_findings(diagnosis, "rounds down")


@pytest.mark.parametrize("order", ["GBR", "BRG", "RBG", "GRB"])
def test_an_order_is_named_as_the_port_has_it_where_bgr_is_intended(order):
    observed = resized(RGB[..., [*map("RGB".index, order)]]) / 255
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, observed, channel_order="bgr", **RESIZE)
    assert_findings(diagnosis, f"in the order {order}")


def test_int8_that_is_the_pixels_less_their_mean_is_only_quantised():
    observed = np.int8(np.rint((resized(RGB) - 127.5) / 128 * 128).clip(max=127))
    intent = RESIZE | {"values": "byte", "mean": 127.5, "std": 128}
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, observed, **intent)
    assert diagnosis.agrees
    assert_findings(diagnosis, "scale of 0.0078125 and a zero point of 0")


def test_floats_that_are_whole_by_chance_are_not_quantised():
    observed = (np.float32(resized(RGB)) - 0.5) / 0.5
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, observed, values="unit", **RESIZE)
    assert not diagnosis.agrees
    assert_findings(diagnosis, "0..255")


def test_a_tiny_scale_is_not_taken_for_a_whole_factor():
    weights = BANK / 4321
    observed = as_int8(onnx_conv(tensor(RGB), weights))
    diagnosis = rgbconv_cli.diagnose(PHOTO, weights, observed, **INTENT)
    assert diagnosis.agrees
    assert_findings(diagnosis, "is quantised")


def test_known_noise_does_not_hide_the_resampler():
    small = cv2.resize(devices.through_yuv(RGB), (64, 48), interpolation=cv2.INTER_NEAREST)
    intent = {"resize": (48, 64), "resample": "opencv-area", "values": "byte"}
    assert_findings(rgbconv_cli.diagnose(PHOTO, None, small, **intent), "INTER_NEAREST")


def test_a_fill_that_is_cut_off_is_still_white():
    boxed = np.pad(cv2.resize(RGB, (96, 64)), [(16, 16), (0, 0), (0, 0)], constant_values=255)
    mean = (124, 117, 104)
    observed = np.int8((np.rint((boxed - mean) / 0.83) + 18).clip(-128, 127))
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, observed, values="byte", mean=mean, **RESIZE)
    assert_findings(diagnosis, "filled with 255$", "is quantised")


def test_a_missing_bias_in_a_single_quantised_map():
    weights = np.abs(BANK[:1])
    kernel = save_json("k.json", {"weights": weights, "bias": [0.4], "activation": "relu"})
    sums = onnx_conv(tensor(RGB), weights).clip(0)
    observed = np.uint8(np.rint(sums * 255 / sums.max()))
    assert_findings(rgbconv_cli.diagnose(PHOTO, kernel, observed, **INTENT), "bias", "quantised")


def test_another_order_under_filters_that_compare_the_channels():
    weights = BANK - BANK.mean(axis=1, keepdims=True)
    observed = onnx_conv(RGB[..., [0, 2, 1]].transpose(2, 0, 1) / 255, weights)
    assert_findings(rgbconv_cli.diagnose(PHOTO, weights, observed), "in the order RBG")


@pytest.mark.parametrize("noise", [devices.through_jpeg, devices.through_rgb565])
@pytest.mark.parametrize("filters", [1, 4])
def test_a_limited_range_before_noise_is_not_taken_for_another_std(noise, filters):
    observed = onnx_conv(tensor(noise(devices.limited_as_full(RGB))), BANK[:filters])
    diagnosis = rgbconv_cli.diagnose(PHOTO, BANK[:filters], observed, **INTENT)
    assert_findings(diagnosis, "reads limited-range YUV as full range$")


def test_a_division_by_128_under_noise_is_not_taken_for_one_by_127_and_a_half():
    observed = (np.float32(resized(devices.through_rgb565(RGB))) - 127.5) / 128
    assert_findings(rgbconv_cli.diagnose(PHOTO, None, observed, **INTENT), "127.5. / 128")


@pytest.mark.parametrize(("scale", "zero_point"), [(0.0187, 0), (0.0047, 114)])
def test_an_input_tensor_of_which_much_is_cut_off(scale, zero_point):
    numbers = np.rint(tensor(RGB) / scale) + zero_point
    cut_off = np.mean((numbers < 0) | (numbers > 255))
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, np.uint8(numbers.clip(0, 255)), **INTENT)
    assert not diagnosis.agrees
    assert_findings(diagnosis, f"zero point of {zero_point}, which cuts off {cut_off:.0%}")


def test_four_byte_pixels_under_a_transposed_kernel():
    rows = cv2.cvtColor(RGB, cv2.COLOR_RGB2BGRA).reshape(len(RGB), -1)
    misread = rows[:, : RGB[0].size].reshape(RGB.shape)
    observed = onnx_conv(tensor(misread), BANK.swapaxes(2, 3))
    diagnosis = rgbconv_cli.diagnose(PHOTO, BANK, observed, **INTENT)
    assert diagnosis.match
    assert_findings(diagnosis, "four-byte", "rows and columns")


def test_aligned_corners_on_a_smooth_photo():
    smooth = cv2.GaussianBlur(cv2.resize(RGB, (90, 90)), (0, 0), 2)
    cv2.imwrite("smooth.png", smooth[..., ::-1])
    enlarged = ndimage.zoom(np.float32(smooth), (96 / 90, 96 / 90, 1), order=1)
    diagnosis = rgbconv_cli.diagnose("smooth.png", None, enlarged, values="byte", **RESIZE)
    assert diagnosis.match
    assert_findings(diagnosis, "corners")


def test_bytes_that_are_read_as_signed_before_the_resize():
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, tensor(np.float32(RGB.astype(np.int8))), **INTENT)
    assert diagnosis.match
    assert_findings(diagnosis, "as signed")


def test_a_layers_scale_near_2_is_not_taken_for_a_shift():
    noisy = resized(devices.through_yuv(RGB)).transpose(2, 0, 1)
    observed = np.int8(np.rint(onnx_conv(noisy, BANK / 2) / 1.99).clip(-128, 127))
    diagnosis = rgbconv_cli.diagnose(PHOTO, BANK / 2, observed, values="byte", **RESIZE)
    assert diagnosis.agrees
    assert_findings(diagnosis, "is quantised")


def test_a_filter_that_two_libraries_share_is_still_another_filter():
    enlarged = np.rint(cv2.resize(np.float32(RGB), (500, 333))) / 255
    intent = {"resize": (333, 500), "resample": "nearest"}
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, np.float32(enlarged), **intent)
    assert_findings(diagnosis, "resizes with another filter")


@pytest.mark.parametrize(("added_to_blue", "agrees"), [(0, True), (3, False)])
def test_the_rounding_of_yuv_in_flat_areas_is_noise(added_to_blue, agrees):
    colours = np.random.default_rng(0).integers(40, 216, (6, 6, 3), np.uint8)
    chart = colours.repeat(30, axis=0).repeat(30, axis=1)
    cv2.imwrite("chart.png", chart[..., ::-1])
    observed = tensor(devices.through_bt709(chart) + np.uint8([0, 0, added_to_blue]))
    assert rgbconv_cli.diagnose("chart.png", None, observed, **INTENT).agrees == agrees


@pytest.mark.parametrize("quarter_turns", [1, 3])
def test_a_turn_is_not_reported_as_two_faults(quarter_turns):
    corner = RGB[:101, :61]
    sums = ndimage.correlate(np.int32(np.rot90(corner, quarter_turns)), BLUR[..., None])
    flags = {"values": "byte", "per_channel": True, "input_layout": "hwc"}
    diagnosis = rgbconv_cli.diagnose(corner, BLUR, np.float32(sums[1:-1, 1:-1]), **flags)
    assert_findings(diagnosis, f"rotated by {360 - 90 * quarter_turns}")


def test_a_wrong_standard_in_a_pale_photo_from_a_camera():
    pale = np.uint8(RGB[180:, 300:] // 2 + 80)
    observed = np.float32(devices.bt601_as_bt709_in_420(pale) / 255)
    diagnosis = rgbconv_cli.diagnose(pale, None, observed, values="unit", input_layout="hwc")
    assert_findings(diagnosis, "BT.601 colours as BT.709")
    assert not diagnosis.agrees


def test_signed_bytes_without_a_type_are_not_given_an_odd_mean(tmp_path):
    red = np.uint8(RGB // 8 + [190, 50, 30])
    as_int8(tensor(devices.through_jpeg(red, 95))).tofile(tmp_path / "input.bin")
    diagnosis = rgbconv_cli.diagnose(
        red, None, tmp_path / "input.bin", input_layout="hwc", **INTENT
    )
    assert_findings(diagnosis, "quantised")
    assert diagnosis.agrees


def test_a_quantised_input_is_not_said_to_lack_a_division():
    theirs = as_int8((resized(RGB) / 255 - [0.2, 0.5, 0.7]) / [0.3, 0.2, 0.4])
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, theirs, **INTENT)
    assert_findings(diagnosis, "a mean and std of its own$")
