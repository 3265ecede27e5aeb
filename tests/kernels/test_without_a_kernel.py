"""`--pool`, `--activation` and `--then` on the image itself."""

import ast
import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import rgbconv_cli as api
from rgbconv_cli.errors import UsageError

from graphs import normal
from reference import assert_close
from support import PHOTO, noise, read_pixels, save_image, save_json


def pooled(x, kind, size, stride, padding=0, dilation=1):
    """Pool channels × height × width as PyTorch does."""
    fill = -np.inf if kind == "max" else 0
    padded = np.pad(x, [(0, 0), (padding, padding), (padding, padding)], constant_values=fill)
    span = dilation * (size - 1) + 1
    windows = sliding_window_view(padded, (span, span), axis=(1, 2))
    windows = windows[:, ::stride, ::stride, ::dilation, ::dilation]
    return windows.max((3, 4)) if kind == "max" else windows.mean((3, 4))


@pytest.mark.parametrize("kind", ["max", "avg"])
@pytest.mark.parametrize(
    ("window", "options", "reference"),
    [
        ("2", {}, (2, 2)),
        ("3:2", {}, (3, 2)),
        ("3", {"stride": 1}, (3, 1)),
        ("3:2", {"stride": 2, "padding": 1}, (3, 2, 1)),
        ("3:1", {"padding": "same"}, (3, 1, 1)),
        ("2", {"dilation": 2}, (2, 2, 0, 2)),
    ],
)
def test_the_geometry_describes_a_lone_pool(kind, window, options, reference):
    x = normal(3, 9, 12)
    found = api.feature_maps(x, pool=f"{kind}:{window}", **options)
    assert_close(found, pooled(x, kind, *reference))


def test_the_activation_comes_before_the_pool():
    x = normal(3, 8, 10)
    assert_close(api.feature_maps(x, activation="relu"), np.maximum(x, 0))
    assert_close(api.feature_maps(x, activation="abs", pool="avg:2"), pooled(abs(x), "avg", 2, 2))


def test_apply_writes_a_pooled_photo_in_its_colours(rgbconv):
    pixels = noise(8, 10, 3)
    record = rgbconv("apply", save_image("a.png", pixels), "--pool", "max:2", "--json").record
    (path,) = record["outputs"]
    assert path.endswith("a.png.max_2.png")
    assert (read_pixels(path) == pixels.reshape(4, 2, 5, 2, 3).max((1, 3))).all()


@pytest.mark.parametrize("flag", ["--pool", "--then"])
def test_shapes_invents_no_conv(rgbconv, flag):
    size = ("--input", "112x112", "--channels", "64")
    record = rgbconv("shapes", *size, flag, "max:3:2", "--json").record
    assert (record["output_shape"], record["total_params"]) == ([64, 55, 55], 0)
    assert [layer["type"] for layer in record["layers"]] == ["maxpool"]


@pytest.mark.parametrize(
    ("flags", "types"),
    [
        ("", ["conv"]),
        ("--stride 2", ["conv"]),
        ("--activation relu", ["relu"]),
        ("--kernel-size 5 --pool max:2", ["conv", "maxpool"]),
    ],
)
def test_when_shapes_plans_a_filter(rgbconv, flags, types):
    record = rgbconv("shapes", *flags.split(), "--json").record
    assert [layer["type"] for layer in record["layers"]] == types


def test_stats_measures_the_pooled_image():
    x = normal(3, 8, 10)
    record, _ = api.stats(x, pool="max:2")
    assert record.kernel == "max:2"
    means = [measured.mean for measured in record.maps]
    assert means == pytest.approx(pooled(x, "max", 2, 2).mean((1, 2)), abs=1e-6)


@pytest.mark.parametrize("flags", ["--pool avg:2", "--activation sigmoid", "--then max:2"])
@pytest.mark.parametrize("command", ["apply", "stats", "compare"])
def test_each_command_reports_on_it(rgbconv, command, flags):
    outcome = rgbconv(command, save_image("a.png", noise(8, 10, 3)), *flags.split())
    assert outcome.status == 0 and flags.split()[1] in outcome.out


def test_a_chain_may_start_with_a_pool():
    x = normal(1, 12, 16)
    found = api.feature_maps(x, then=["avg:2", np.ones((3, 3))], padding="same", border="circular")
    expected = ndimage.correlate(pooled(x, "avg", 2, 2)[0], np.ones((3, 3)), mode="wrap")
    assert_close(found[0], expected)


def test_a_kernel_as_the_first_step_says_how_the_image_is_loaded():
    keys = {"weights": normal(3, 2, 2), "channel_order": "bgr", "input": {"mean": [0, 0.5, 1]}}
    kernel = save_json("k.json", keys)
    assert_close(api.feature_maps(PHOTO, then=kernel), api.feature_maps(PHOTO, kernel))


WEIGHT_FLAGS = [
    *("--bias 1", "--no-bias", "--flip", "--transpose", "--per-channel", "--layout hwc"),
    *("--groups 3", "--border reflect", "--scale 2", "--normalize", "--seed 1", "--kernel-size 3"),
]


@pytest.mark.parametrize("step", ["--pool max:2", "--activation relu", "--then relu"])
@pytest.mark.parametrize("flag", WEIGHT_FLAGS)
def test_a_flag_for_weights_is_refused(rgbconv, step, flag):
    outcome = rgbconv("apply", PHOTO, *step.split(), *flag.split())
    assert outcome.status == 2 and f"{flag.split()[0]} cannot be used" in outcome.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--activation relu --stride 2", "--stride cannot be used"),
        ("--then max:2 --padding 1", "--padding cannot be used"),
        ("--then sharpen --stride 2", "--stride cannot be used"),
        ("--pool max:3:2 --stride 1", "two different strides"),
        ("--pool max:3:3 --stride 1", "two different strides"),
        ("--activation none", "nothing to convolve with"),
    ],
)
def test_geometry_without_a_meaning_is_refused(rgbconv, flags, message):
    outcome = rgbconv("apply", PHOTO, *flags.split())
    assert outcome.status == 2 and message in outcome.err


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "sobel", "then": "abs", "pool": "max:2"},
        {"kernel": "sobel", "normalize": True},
        {"kernel": "sobel", "per_channel": True},
        {"kernel": "sobel", "filters": 3},
        {"kernel": "gaussian:2,sobel"},
        {"kernel": "maxpool"},
        {"kernel": "sobel", "bias": 1, "no_bias": True},
        {"pool": "max:2", "bias": 1},
        {"pool": "max:3:2", "stride": 1},
    ],
)
def test_the_arguments_in_pythons_errors_are_valid_python(options):
    with pytest.raises(UsageError) as caught:
        api.feature_maps(PHOTO, **options)
    message = str(caught.value)
    # An argument, and any others that follow it with no word between them.
    argument = r"\w+=(?:'[^']*'|\[[^]]*]|\d+(?:\.\d+)?|\w*)"
    calls = re.findall(rf"{argument}(?: {argument})*", message)
    assert calls and "--" not in message
    for arguments in calls:
        ast.parse(f"call({arguments})")
