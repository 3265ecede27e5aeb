"""The faults of cameras, buffers and integer arithmetic, made with other libraries."""

import re

import cv2
import numpy as np
import pytest
from PIL import Image, ImageEnhance
from scipy import ndimage

import rgbconv_cli
from rgbconv_cli.diagnosis.convolution.scorer import Scorer

import devices
from devices import assert_findings
from reference import onnx_conv
from support import PHOTO, SAMPLES, noise, read_pixels, save_json

COFFEE = str(SAMPLES / "coffee.jpg")
RGB = read_pixels(PHOTO)
MEAN, STD = devices.IMAGENET
INTENT = {"resize": (224, 224), "resample": "opencv-linear", "mean": MEAN, "std": STD}
SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
BLUR = np.array([[1, 2, 1], [2, 4, 2], [1, 2, 1]])


def tensor(rgb):
    return np.float32((cv2.resize(rgb, (224, 224)) / 255 - MEAN) / STD)


def sums(weights):
    return ndimage.correlate(np.int32(RGB), weights[..., None])[1:-1, 1:-1]


@pytest.fixture
def diagnose_filter(rgbconv):
    """Returns the diagnosis of a match, having checked that its flags give the very numbers."""

    def call(weights, observed, **intent):
        kernel = save_json("k.json", weights)
        diagnosis = rgbconv_cli.diagnose(
            PHOTO, kernel, observed, values="byte", per_channel=True, **intent
        )
        assert diagnosis.match
        rgbconv("apply", PHOTO, "-k", kernel, *diagnosis.flags, "-o", "ours.npy")
        np.testing.assert_array_equal(np.load("ours.npy"), observed.transpose(2, 0, 1))
        return diagnosis

    return call


@pytest.mark.parametrize("seed", [*range(24), 3185, 7108, 9013, 9019, 10025, 10038, 10154, 10237])
def test_seeded_devices(seed):
    photo = (PHOTO, COFFEE)[seed % 2]
    device = devices.random_device(photo, seed)
    diagnosis = rgbconv_cli.diagnose(photo, device.kernel, device.observed, **device.intent)
    findings = [words for words in diagnosis.best.findings if "is quantised" not in words]
    assert len(findings) == len(device.faults), (findings, device.faults, device.story)
    for pattern in device.faults:
        assert any(re.search(pattern, finding) for finding in findings), (findings, device.story)


@pytest.mark.parametrize("mean", [(104, 117, 123), (104, 117, 124), (128, 128, 128)])
def test_the_mean_of_blob_from_image_is_exact(mean):
    blob = cv2.dnn.blobFromImage(cv2.imread(PHOTO), 1, (224, 224), mean)
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, blob)
    assert diagnosis.match
    text = ",".join(map(str, dict.fromkeys(mean)))
    assert_findings(diagnosis, "squashes", "cv2.resize", "BGR", f"0..255 .* mean of {text}$")


def test_a_shift_rounds_down(diagnose_filter):
    assert_findings(diagnose_filter(SOBEL, sums(SOBEL) >> 3, scale="1/8"), "rounds down")


def test_a_shift_that_was_not_intended(diagnose_filter):
    assert_findings(diagnose_filter(SOBEL, sums(SOBEL) >> 3), "divides the sums by 8", "down")
    shifted = np.uint8(abs(sums(SOBEL)) >> 2)
    assert_findings(diagnose_filter(SOBEL, shifted), "by 4", "absolute", "down")


def test_halves_round_up(diagnose_filter):
    observed = np.uint8((sums(BLUR) + 8) >> 4)
    assert_findings(diagnose_filter(BLUR / 16, observed, activation="uint8"), "halves up")


@pytest.mark.parametrize(
    ("rounded", "words"),
    [
        (np.rint, []),
        (np.trunc, ["towards zero"]),
        (lambda x: np.trunc(x + np.copysign(0.5, x)), ["away from zero"]),
    ],
)
def test_other_roundings(diagnose_filter, rounded, words):
    assert_findings(diagnose_filter(SOBEL / 8, np.int16(rounded(sums(SOBEL) / 8))), *words)


@pytest.mark.parametrize(
    ("narrowed", "words"),
    [
        (lambda acc: np.uint8(np.minimum(abs(acc), 255)), "absolute value.* 0..255"),
        (lambda acc: np.int8(acc.clip(-128, 127)), "saturates .* -128..127"),
        (lambda acc: acc.astype(np.uint8), "uint8 and wraps"),
    ],
)
def test_sums_that_do_not_fit_a_byte(diagnose_filter, narrowed, words):
    assert_findings(diagnose_filter(SOBEL, narrowed(sums(SOBEL))), words)


def test_a_quantised_input_is_only_that(rgbconv):
    observed = np.int8((np.rint(tensor(RGB) / 0.018658) - 14).clip(-128, 127))
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, observed, **INTENT)
    assert_findings(diagnosis, "quantised, with a scale of 0.018658 and a zero point of -14")
    rgbconv("apply", PHOTO, "-k", "identity", *diagnosis.flags, "-o", "ours.npy")
    np.testing.assert_array_equal(np.load("ours.npy"), observed.transpose(2, 0, 1))


def test_bytes_quantise_an_input_of_0_to_1_but_floats_up_to_255_do_not():
    assert_findings(rgbconv_cli.diagnose(PHOTO, None, RGB, values="unit"), "is quantised")
    assert_findings(rgbconv_cli.diagnose(PHOTO, None, np.float32(RGB), values="unit"), "0..255")


def test_quantising_by_a_cast_is_a_fault():
    observed = (tensor(RGB) / 0.02 - 14).astype(np.int8)
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, observed, **INTENT)
    assert_findings(diagnosis, "scale of 0.02 and a zero point of -14", "towards zero")


def with_sensor_noise(rgb):
    return np.uint8((rgb + np.random.default_rng(0).normal(0, 8, rgb.shape)).round().clip(0, 255))


@pytest.mark.parametrize(
    "degraded",
    [
        devices.through_jpeg,
        devices.through_rgb565,
        devices.through_yuv,
        devices.decoded_small,
        with_sensor_noise,
    ],
)
def test_noise_does_not_hide_bgr(degraded):
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, tensor(degraded(RGB)[..., ::-1]), **INTENT)
    assert not diagnosis.match and diagnosis.nearest.noise > 0.02
    assert_findings(diagnosis, "BGR")


def test_a_wrong_row_stride_in_a_flat_dump():
    sheared, _ = devices.with_wrong_stride(RGB, np.random.default_rng(1))
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, tensor(sheared).ravel(), **INTENT)
    assert_findings(diagnosis, "row stride")


def test_any_mixing_of_the_colours_is_solved_for():
    pale = np.array(ImageEnhance.Color(Image.fromarray(RGB)).enhance(0.5))
    (finding,) = rgbconv_cli.diagnose(PHOTO, None, tensor(pale), **INTENT).best.findings
    matrix = np.float64(re.split("[,;]", re.search(r"\[(.*)\]", finding)[1])).reshape(3, 3)
    luma = np.array([0.299, 0.587, 0.114])
    np.testing.assert_allclose(matrix, (np.eye(3) + luma) / 2, atol=0.02)


@pytest.mark.parametrize("saved", [["fc"], ["conv"], ["input", "conv", "fc"]])
@pytest.mark.parametrize(
    ("faulty", "words"),
    [
        (np.fliplr, "mirrored"),
        (lambda rgb: devices.with_four_bytes(rgb, np.random.default_rng(0))[0], "four-byte"),
        (lambda rgb: devices.through_jpeg(rgb)[..., ::-1], "BGR"),
    ],
)
def test_a_faulty_input_and_then_a_correct_network(saved, faulty, words):
    random = np.random.default_rng(0)
    weights, fc = (random.standard_normal(shape, np.float32) for shape in [(8, 3, 3, 3), (30, 8)])
    layers = [
        {"type": "conv", "name": "conv", "weights": weights, "stride": 4},
        *({"type": name} for name in ["relu", "global_avgpool", "flatten"]),
        {"type": "linear", "name": "fc", "weights": fc},
    ]
    x = tensor(np.ascontiguousarray(faulty(RGB))).transpose(2, 0, 1)
    maps = onnx_conv(x, weights, None, (4, 4))
    results = {"input": x, "conv": maps, "fc": fc @ maps.clip(0).mean((1, 2), dtype=np.float64)}
    network = save_json("net.json", {"layers": layers})
    observed = {name: results[name] for name in saved}
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, observed, network=network, **INTENT)
    assert diagnosis.first_mismatch is None
    assert_findings(diagnosis, words)


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
def test_torchvisions_resize_on_bytes_is_a_match(method):
    """test_port_flags.py holds this resize to torchvision's own numbers."""
    observed = rgbconv_cli.load_image(PHOTO, resize=256, crop=224, resample=f"torch-{method}")
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, observed)
    assert diagnosis.match and diagnosis.flags[-1] == f"torch-{method}"


@pytest.mark.parametrize("side", [3, 5])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_gaussian_on_a_smaller_window(dtype, side):
    blurred = cv2.GaussianBlur(RGB.astype(dtype), (side, side), 1)
    diagnosis = rgbconv_cli.diagnose(PHOTO, "gaussian:1", blurred, values="byte")
    assert_findings(diagnosis, f"window of {side}×{side}", "pads by mirroring about")
    # On bytes, OpenCV rounds the weights to 8 bits.
    assert diagnosis.match == (dtype is np.float32)


@pytest.mark.parametrize("kernel", [None, "sobel_x", "gaussian:1"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_junk_gets_a_bounded_number_of_candidates(monkeypatch, kernel, dtype):
    rated, error = [], Scorer.error
    monkeypatch.setattr(Scorer, "error", lambda *call: rated.append(call) or error(*call))
    noise(224, 224, 3).astype(dtype).tofile("junk.bin")
    diagnosis = rgbconv_cli.diagnose(PHOTO, kernel, "junk.bin")
    assert diagnosis.best is None and len(rated) < 10_000


@pytest.mark.parametrize("intent", [{"axes": "swapped"}, {"linear": True}, {"orient": 90}])
@pytest.mark.parametrize("resize", [{}, {"resize": (40, 60)}])
def test_a_stated_oddity_is_kept(intent, resize):
    x = rgbconv_cli.load_image(PHOTO, **intent, **resize)
    assert_findings(rgbconv_cli.diagnose(PHOTO, None, x, **intent, **resize))
    assert_findings(rgbconv_cli.diagnose(PHOTO, None, x[::-1], **intent, **resize), "BGR")


def test_a_stated_window_is_no_finding():
    blurred = cv2.GaussianBlur(np.float32(RGB / 255), (3, 3), 1, borderType=cv2.BORDER_REPLICATE)
    assert_findings(rgbconv_cli.diagnose(PHOTO, "gaussian:1", blurred, kernel_size=3))


def test_a_noisy_quantised_tensor_is_not_blamed_on_its_mean_and_std():
    values = cv2.resize(devices.through_yuv(RGB), (100, 100)) / 255
    observed = np.rint(values / 0.00383).clip(0, 255).astype(np.uint8)
    intent = {"resize": (100, 100), "resample": "opencv-linear", "values": "unit"}
    assert_findings(rgbconv_cli.diagnose(PHOTO, None, observed, **intent), "it is quantised")


SMALL_INTENT = {"resize": (96, 96), "resample": "opencv-linear", "mean": 0.5, "std": 0.5}
BANK = np.random.default_rng(3).normal(0, 0.2, (8, 3, 3, 3)).astype(np.float32)


def small_tensor(rgb):
    return np.float32(cv2.resize(np.ascontiguousarray(rgb), (96, 96)) / 127.5 - 1)


def test_plain_bytes_quantise_a_mean_and_std_that_all_channels_share():
    pixels = cv2.resize(RGB, (96, 96))
    np.savetxt("pixels.csv", pixels.reshape(96, -1), "%d", ",")
    for observed, stated_type in [(pixels, {}), ("pixels.csv", {"dtype": "uint8"})]:
        diagnosis = rgbconv_cli.diagnose(PHOTO, None, observed, **SMALL_INTENT, **stated_type)
        assert diagnosis.agrees
        assert_findings(diagnosis, "scale of 0.00784314 and a zero point of 128")
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, pixels, **SMALL_INTENT | {"mean": MEAN})
    assert_findings(diagnosis, "takes values in 0..255")


def quantised_after_relu():
    """As in TensorFlow Lite, the zero point is the lowest number, and so it does the ReLU."""
    maps = onnx_conv(small_tensor(RGB).transpose(2, 0, 1), BANK)
    return np.int8((np.rint(maps.clip(0) / 0.0123) - 128).clip(max=127))


def test_a_relu_comes_before_the_zero_point(rgbconv):
    observed, kernel = quantised_after_relu(), save_json("k.json", BANK)
    diagnosis = rgbconv_cli.diagnose(PHOTO, kernel, observed, activation="relu", **SMALL_INTENT)
    assert diagnosis.agrees and diagnosis.match
    assert_findings(diagnosis, "scale of 0.0123 and a zero point of -128$")
    rgbconv("apply", PHOTO, "-k", kernel, *diagnosis.flags, "-o", "ours.npy")
    assert np.mean(np.load("ours.npy") != observed) < 1e-3  # Float32 may tip a half over.


def test_a_zero_point_that_cuts_values_off_is_a_fault():
    diagnosis = rgbconv_cli.diagnose(PHOTO, BANK, quantised_after_relu(), **SMALL_INTENT)
    assert not diagnosis.agrees
    assert_findings(diagnosis, r"zero point of -128, which cuts off \d\d% of the values")


@pytest.mark.parametrize("resample", ["opencv-linear", "opencv-nearest"])
def test_another_way_to_widen_rgb565_is_only_noise(resample):
    most = np.array([31, 63, 31])
    widened = np.uint8((RGB >> [3, 2, 3]) * 255 // most)
    method = cv2.INTER_LINEAR if resample == "opencv-linear" else cv2.INTER_NEAREST
    observed = cv2.resize(widened, (96, 96), interpolation=method) / 127.5 - 1
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, observed, **SMALL_INTENT | {"resample": resample})
    assert diagnosis.agrees
    assert_findings(diagnosis)


def test_a_matrix_that_clips_is_solved_for():
    vivid = 1.9 * np.eye(3) - 0.3
    mixed = np.rint(RGB @ vivid.T)
    assert np.mean(mixed < 0) > 0.01
    observed = onnx_conv(small_tensor(np.uint8(mixed.clip(0, 255))).transpose(2, 0, 1), BANK)
    (finding,) = rgbconv_cli.diagnose(PHOTO, BANK, observed, **SMALL_INTENT).best.findings
    matrix = np.float64(re.split("[,;]", re.search(r"\[(.*)\]", finding)[1])).reshape(3, 3)
    np.testing.assert_allclose(matrix, vivid, atol=0.05)


def test_swapped_chroma_is_not_taken_for_another_order_of_four_bytes():
    swapped = cv2.cvtColor(cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV)[..., [0, 2, 1]], cv2.COLOR_YUV2RGB)
    misread = cv2.cvtColor(swapped, cv2.COLOR_RGB2RGBA).ravel()[: RGB.size].reshape(RGB.shape)
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, small_tensor(misread), **SMALL_INTENT)
    assert_findings(diagnosis, "swaps U and V", r"four-byte pixels \(RGBA\)")


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
def test_a_flat_tensor_is_never_said_to_be_reshaped_into_its_own_layout(axes):
    signed = cv2.resize(devices.through_jpeg(RGB, 86), (96, 96)).view(np.int8)
    observed = np.float32(signed / 127.5 - 1).transpose(axes).ravel()
    assert_findings(rgbconv_cli.diagnose(PHOTO, None, observed, **SMALL_INTENT), "as signed")


def test_raw_bytes_that_often_saturate_are_read_with_their_sign():
    np.int8((8 * sums(SOBEL)).clip(-128, 127)).tofile("edges.bin")
    kernel = save_json("k.json", {"weights": 8 * SOBEL, "padding": "valid"})
    diagnosis = rgbconv_cli.diagnose(PHOTO, kernel, "edges.bin", values="byte", per_channel=True)
    assert diagnosis.read_as == "raw int8"
    assert_findings(diagnosis, "saturates the result to int8")


def test_a_grey_letterbox_in_three_channels():
    grey = Image.fromarray(RGB).convert("L").resize((96, 64), Image.BILINEAR)
    observed = np.pad(np.array(grey), [(16, 16), (0, 0)], constant_values=114) / 255
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, np.array([observed] * 3))
    assert_findings(diagnosis, "grey", "letterboxes to 96×96, filled with 114", "bilinear")


def test_mirroring_after_a_nearest_neighbour_resize():
    observed = cv2.resize(RGB, (96, 96), interpolation=cv2.INTER_NEAREST)[:, ::-1] / 127.5 - 1
    intent = SMALL_INTENT | {"resample": "opencv-nearest"}
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, observed, **intent)
    assert diagnosis.match
    assert_findings(diagnosis, "mirrored")


def test_any_jpeg_quality_is_imitated():
    observed = small_tensor(devices.through_jpeg(RGB, 72)[..., ::-1])
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, observed, **SMALL_INTENT)
    assert "The noise is like that of JPEG at quality 72." in diagnosis.undecided
    assert_findings(diagnosis, "BGR")


def test_a_white_fill_that_saturates_is_still_white():
    small = cv2.resize(RGB, (96, 64))
    boxed = np.pad(small, [(16, 16), (0, 0), (0, 0)], constant_values=255) / 127.5 - 1
    observed = np.int8(np.rint(128 * boxed).clip(max=127))
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, observed, **SMALL_INTENT)
    assert_findings(diagnosis, "filled with 255$", "is quantised")


def test_bgr_in_a_buffer_with_a_wrong_row_stride():
    buffer = np.zeros((len(RGB), 1408), np.uint8)  # A multiple of 128 bytes, but not of a pixel.
    buffer[:, : RGB[0].size] = RGB[..., ::-1].reshape(len(RGB), -1)
    misread = buffer.ravel()[: RGB.size].reshape(RGB.shape)
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, small_tensor(misread), **SMALL_INTENT)
    assert diagnosis.match
    assert_findings(diagnosis, "as BGR", "row stride")


@pytest.mark.parametrize("side", [96, 160])
def test_noise_is_not_blamed_on_a_crop_that_is_one_pixel_smaller(side):
    square = Image.fromarray(RGB[:, 75:375, [1, 2, 0]]).resize((side, side), Image.BILINEAR)
    maps = onnx_conv(np.array(square).transpose(2, 0, 1) / 255, BANK, None, (2, 2), [1] * 4)
    observed = np.int8(np.rint(maps * 127 / np.abs(maps).max()))
    intent = {"resize": (side, side), "resample": "bilinear", "stride": 2, "padding": 1}
    diagnosis = rgbconv_cli.diagnose(PHOTO, BANK, observed, **intent)
    assert_findings(diagnosis, "GBR", f"crops a square|crops {side}×{side}", "is quantised")
