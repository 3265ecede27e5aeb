"""Flags in combination, and flags typed wrong."""

import os
from functools import cache

import numpy as np
import pytest
import typer.main
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rgbconv_cli import __version__
from rgbconv_cli.cli.main import make_app
from rgbconv_cli.options.commands import BATCHES
from rgbconv_cli.options.request import OPTIONS
from rgbconv_cli.spelling import flag

from reference import NUMPY_MODES, assert_close, plain_conv
from support import in_new_process, noise, save_image, save_json


@settings(max_examples=120)
@given(st.data())
def test_combined_flags_follow_the_documented_order(maps, data):
    def either(*choices):
        return data.draw(st.sampled_from(choices))

    pixels, flags = noise(15, either(18, 130), 4), []
    x = pixels.transpose(2, 0, 1) / 255
    alpha = either("white", "black", "drop")
    x = x[:3] if alpha == "drop" else x[:3] * x[3] + (1 - x[3]) * (alpha == "white")
    if gray := either(None, None, "mean", "luma"):
        x = np.tensordot([1 / 3] * 3 if gray == "mean" else [0.299, 0.587, 0.114], x, 1)[
            None
        ].repeat(3, 0)
        flags += ["--gray", gray]
    if either(False, True):
        x, flags = (
            x[:, 2:13, x.shape[2] // 2 - 7 : x.shape[2] // 2 + 7],
            [*flags, "--crop", "11x14"],
        )
    values, order = either("unit", "byte", "raw"), either("rgb", "bgr")
    x = x[:: 1 if order == "rgb" else -1] * (1 if values == "unit" else 255)
    if either(False, True):
        x = (x - np.reshape([0.1, 0.2, 0.7], (3, 1, 1))) / np.reshape([2, 3, 0.5], (3, 1, 1))
        flags += ["--mean", "0.1,0.2,0.7", "--std", "2,3,1/2"]
    weights = np.random.default_rng(0).standard_normal((either(1, 4), 3, 3, 2))
    layout, flip = either("oihw", "hwio"), either(False, True)
    kernel = save_json("k.json", weights if layout == "oihw" else weights.transpose(2, 3, 1, 0))
    geometry = {
        "stride": either((1, 1), (2, 3)),
        "dilation": either((1, 1), (2, 1)),
        "padding": either((0, 0, 0, 0), (1, 2, 3, 0)),
    }
    border = either(*NUMPY_MODES)
    expected = plain_conv(
        x, weights[..., ::-1, ::-1] if flip else weights, 0.25, border=border, **geometry
    )
    activation = either("none", "relu", "abs")
    expected = {"none": expected, "relu": expected.clip(0), "abs": abs(expected)}[activation]
    if pool := either(None, "max", "avg"):
        count, height, width = expected.shape
        windows = expected[:, : height // 2 * 2, : width // 2 * 2].reshape(
            count, height // 2, 2, width // 2, 2
        )
        expected, flags = (
            (windows.max if pool == "max" else windows.mean)((2, 4)),
            [*flags, "--pool", f"{pool}:2"],
        )
    for name, numbers in geometry.items():
        flags += [f"--{name}", ",".join(map(str, numbers))]
    flags += [
        "--alpha",
        alpha,
        "--values",
        values,
        "--channel-order",
        order,
        "--layout",
        layout,
        "--border",
        border,
    ]
    flags += ["--bias", "1/4", "--activation", activation, *["--flip"] * flip]
    assert_close(maps(save_image("in.png", pixels), "-k", kernel, *flags), expected, 1e-4)


PLAUSIBLE = {
    "kernel": ["green", "sharpen", "edges", "sobel_x", "luminance"],
    "filters": ["1", "3", "9"],
    "kernel_size": ["1", "2,5", "40"],
    "bias": ["1", "1,2,3", "none", "3e38"],
    "pad_value": ["0", "-14", "128"],
    "padding": ["same", "full", "30", "0,1,2,3"],
    "stride": ["2", "1,99"],
    "dilation": ["2", "50"],
    "output_padding": ["0", "1", "0,60"],
    "groups": ["1", "3"],
    "mean": ["0.5", "1,2,3", "-3e38"],
    "std": ["0.5", "1e-20"],
    "resize": ["1", "7x40"],
    "letterbox": ["9", "20x8:114", "5:1,2.5,3"],
    "offset": ["0", "2,30"],
    "tolerance": ["0.1", "1e9"],
    "eps": ["1e-3"],
    "crop": ["1", "30x4"],
    "range": ["shared", "symmetric", "0:1", "0:1e-20", "2%", "batch"],
    "colormap": ["gray", "coolwarm"],
    "network": ["focus", "pipeline"],
    "layer": ["all", "detail", "conv1", "flatten1"],
    "output": ["o.png", "o.npy", "o.gif", "o.tif", "o/"],
    "at": ["0,0", "3,4"],
    "filter": ["0", "2"],
    "input": ["9x9", "in.png", "1x28x28"],
    "channels": ["1", "6"],
    "seed": ["3"],
    "frame": ["0", "1"],
    "then": ["relu", "magnitude", "max:2", "sobel", "gaussian:1", "1 -1"],
    "scale": ["2", "0", "-1e30"],
    "maps": ["0", "1-2", "7,0"],
    "top": ["1", "3"],
    "name": ["{name}", "{stem}{index}.{ext}", "{kernel}/{label}.jpg", "../x.png"],
    "quality": ["1", "80"],
}
MISTYPED = st.text("0123456789,x:/-+.e ", max_size=8) | st.sampled_from(
    ["", "nan", "inf", "1e99", "9" * 30, "[red]", "\x1b", "٣"]
)
NOT_TRIED = {*BATCHES, "weights", "labels", "observed", "json", "quiet"}


def test_any_flags_end_in_a_result_or_a_clear_error(rgbconv):
    statuses = []

    @settings(max_examples=int(os.environ.get("RGBCONV_EXAMPLES", 400)))
    @given(st.data())
    def check(data):
        statuses.append(_run_with_any_flags(rgbconv, data))

    check()
    assert statuses.count(0) > 0.3 * len(statuses) and statuses.count(2) > 0.1 * len(statuses)


def _run_with_any_flags(rgbconv, data):
    save_image("in.png", noise(12, 17, *data.draw(st.sampled_from([(), (3,), (4,)]))))
    np.save("theirs.npy", noise(1, 10, 15))
    command = data.draw(
        st.sampled_from(["apply", "apply", "shapes", "explain", "compare", "diagnose", "stats"])
    )
    arguments = {"shapes": [], "diagnose": ["in.png", "--observed", "theirs.npy"]}.get(
        command, ["in.png"]
    )
    offered = [
        name for name in OPTIONS if name not in NOT_TRIED and flag(name) in _flags_of(command)
    ]
    source = data.draw(
        st.sampled_from(
            [name for name in ("kernel", "kernel", "filters", "network") if name in offered]
        )
    )
    for name in {
        source: None,
        **dict.fromkeys(data.draw(st.lists(st.sampled_from(offered), max_size=4))),
    }:
        option = OPTIONS[name]
        arguments.append(flag(name))
        if option.metavar:
            usual = st.sampled_from(PLAUSIBLE.get(name) or list(option.kind.choices))
            is_mistyped = (
                name not in ("output", "resize", "crop", "padding", "filters", "kernel_size")
                and data.draw(st.integers(0, 9)) == 5
            )
            arguments.append(data.draw(MISTYPED if is_mistyped else usual))
    outcome = rgbconv(command, *arguments)
    has_verdict = any(words in outcome.out + outcome.err for words in ("No match", "Check failed"))
    assert "unexpected" not in outcome.err
    assert outcome.status == 0 or "error: " in outcome.err or has_verdict
    return outcome.status


@cache
def _flags_of(command):
    parameters = typer.main.get_command(make_app()).commands[command].params
    return {name for parameter in parameters for name in parameter.opts}


@pytest.mark.parametrize(
    "name", "padding stride dilation groups kernel_size filters pool resize crop input".split()
)
def test_mistyped_geometry(rgbconv, name):
    statuses = []

    @settings(max_examples=int(os.environ.get("RGBCONV_EXAMPLES", 200)) // 10)
    @given(MISTYPED)
    @example("max:2" if name == "pool" else "1")
    @example("1,,")
    def check(text):
        outcome = rgbconv("shapes", flag(name), text)
        assert (outcome.status == 0) == ("error: " not in outcome.err)
        statuses.append(outcome.status)

    check()
    assert {0, 2} <= set(statuses)


@pytest.mark.parametrize("name", ["network", "weights", "pool", "activation", "files-from"])
def test_a_second_value_is_not_dropped_in_silence(rgbconv, name):
    outcome = rgbconv("apply", "in.png", f"--{name}", "a", f"--{name}", "b")
    assert outcome.status == 2 and f"--{name} is given more than once" in outcome.err


def test_version(rgbconv):
    assert rgbconv("--version") == (0, f"rgbconv {__version__}\n", "")


def test_shell_completion():
    words = {
        "_RGBCONV_COMPLETE": "complete_bash",
        "COMP_WORDS": "rgbconv apply -k g",
        "COMP_CWORD": "3",
    }
    assert in_new_process(env=os.environ | words, text=True).stdout.split() == [
        "gabor",
        "gabor:8:45",
        "gaussian:2",
        "gaussian_blur",
        "green",
    ]
