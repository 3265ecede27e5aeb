"""The faults of cameras, buffers and integer arithmetic, made with other libraries."""

import re

import cv2
import devices
import numpy as np
import pytest
from PIL import Image, ImageEnhance
from scipy import ndimage

import rgbconv_cli
from rgbconv_cli.diagnosis import search
from rgbconv_cli.diagnosis.convolution.scorer import Scorer

from reference import onnx_conv
from support import PHOTO, SAMPLES, noise, read_pixels, save_json

COFFEE = str(SAMPLES / "coffee.jpg")
RGB = read_pixels(PHOTO)
MEAN, STD = devices.IMAGENET
INTENT = {"resize": (224, 224), "resample": "opencv-linear", "mean": MEAN, "std": STD}
SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
BLUR = np.array([[1, 2, 1], [2, 4, 2], [1, 2, 1]])


@pytest.fixture(autouse=True)
def without_a_clock(monkeypatch):
    """A slow machine must not end a search early."""
    monkeypatch.setattr(search, "_SECONDS_WITHOUT_A_LEAD", search.TIME_LIMIT_SECONDS)


def tensor(rgb):
    return np.float32((cv2.resize(rgb, (224, 224)) / 255 - MEAN) / STD)


def sums(weights):
    return ndimage.correlate(np.int32(RGB), weights[..., None])[1:-1, 1:-1]


def assert_findings(diagnosis, *patterns):
    findings = diagnosis.best.findings
    assert len(findings) == len(patterns), findings
    assert all(map(re.search, patterns, findings)), findings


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


@pytest.mark.parametrize("seed", [*range(24), 7108])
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
def test_a_search_without_a_lead_ends_when_its_time_is_up(monkeypatch, kernel):
    monkeypatch.setattr(search, "_SECONDS_WITHOUT_A_LEAD", 0)
    rated, error = [], Scorer.error
    monkeypatch.setattr(Scorer, "error", lambda *call: rated.append(call) or error(*call))
    diagnosis = rgbconv_cli.diagnose(PHOTO, kernel, noise(224, 224, 3))
    assert diagnosis.best is None and len(rated) < 20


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
