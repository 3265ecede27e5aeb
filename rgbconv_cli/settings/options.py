"""Every option, declared once for the command line and the Python API."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from rgbconv_cli.errors import UsageError
from rgbconv_cli.settings import kinds, output
from rgbconv_cli.settings.kinds import SWITCH, Kind

# Only the options that were given, each read into its own type.
Options = Mapping[str, Any]


class Option(NamedTuple):
    kind: Kind
    metavar: str
    help: str
    short: str = ""


def _path(value: Any) -> str:
    path = os.fsdecode(value)
    if not path or "\0" in path:
        raise ValueError
    return path


PATH = Kind(_path, "a path", {})
PATHS = Kind(
    lambda value: tuple(
        map(_path, value if value and isinstance(value, list | tuple) else [value])
    ),
    "a name or a path",
    {},
)


def _switch(help: str) -> Option:
    return Option(SWITCH, "", help)


SECTIONS: dict[str, dict[str, Option]] = {
    "Kernel": {
        "kernel": Option(PATHS, "FILE", "A kernel file, or a built-in name.", "-k"),
        "filters": Option(kinds.COUNTS, "N", "A kernel's first N filters; alone, N random ones."),
        "kernel_size": Option(kinds.PAIR, "H,W", "Size of random filters. Default: 3."),
        "seed": Option(kinds.INDEX, "N", "Seed of untrained weights. Default: 0."),
        "layout": Option(kinds.LAYOUT, "AXES", "Axes of the weights: chw, hwc, oihw or hwio."),
        "bias": Option(kinds.NUMBERS.or_none(), "B", "One number, or one per map."),
        "no_bias": _switch("Leave the bias out."),
        "flip": _switch("True convolution: flip both spatial axes."),
        "per_channel": _switch("Keep a 3-D kernel's channel results apart."),
        "activation": Option(
            kinds.ACTIVATION.or_none(),
            "NAME",
            "relu, leaky_relu, sigmoid, tanh, abs, clip, uint8.",
        ),
        "pool": Option(kinds.POOL, "KIND:N", "max:2 or avg:2; max:3:2 sets the stride too."),
    },
    "Geometry": {
        "padding": Option(
            kinds.PADDING, "PAD", "valid (default), same, full, N, H,W or TOP,LEFT,BOTTOM,RIGHT."
        ),
        "border": Option(
            kinds.BORDER, "KIND", "zeros (default), replicate, reflect, symmetric or circular."
        ),
        "stride": Option(kinds.PAIR, "H,W", "Step of the window: N or H,W. Default: 1."),
        "dilation": Option(kinds.PAIR, "H,W", "Step between taps: N or H,W. Default: 1."),
        "groups": Option(kinds.COUNT, "N", "Split channels and filters into N groups."),
    },
    "Network": {
        "network": Option(PATH, "FILE", "A network file, an .onnx model or a built-in name."),
        "weights": Option(PATH, "FILE", "Trained weights: .safetensors or .npz."),
        "layer": Option(kinds.TEXT, "NAME", "The layer to look at. Default: the last."),
        "labels": Option(PATH, "FILE", "Class names, one to a line."),
    },
    "Image": {
        "channel_order": Option(
            kinds.CHANNEL_ORDER, "ORDER", "rgb or bgr, as the image enters. Default: the kernel's."
        ),
        "values": Option(kinds.VALUES, "SCALE", "unit (0..1, default), byte (0..255) or raw."),
        "mean": Option(kinds.NUMBERS.or_none(), "A,B,C", "Subtract this, channel by channel."),
        "std": Option(kinds.DIVISORS.or_none(), "A,B,C", "Then divide by this."),
        "gray": Option(kinds.GRAY.or_none(), "HOW", "Make one channel first: mean or luma."),
        "resize": Option(kinds.RESIZE.or_none(), "HxW", "HxW, or N for the shorter side."),
        "resample": Option(kinds.RESAMPLE, "HOW", "bicubic (default), bilinear, nearest, lanczos."),
        "crop": Option(kinds.PAIR.or_none(), "HxW", "Centre crop, after resizing."),
        "alpha": Option(
            kinds.choice("white", "black", "drop"),
            "BEHIND",
            "Behind transparency: white (default), black or drop.",
        ),
        "ignore_orientation": _switch("Use the pixels as stored, not turned upright."),
        "input_layout": Option(kinds.choice("chw", "hwc"), "AXES", "Of a .npy input: chw or hwc."),
    },
    "Output": {
        "output": Option(PATH, "PATH", "A folder, a file, or - for stdout.", "-o"),
        "format": Option(output.FORMAT, "KIND", "png (default), jpg, webp, tiff or npy."),
        "depth": Option(kinds.choice("8", "16", "float"), "BITS", "8, 16 or float (TIFF)."),
        "colormap": Option(output.COLORMAP, "NAME", "gray, coolwarm, viridis, magma, turbo, ..."),
        "range": Option(output.RANGE, "RANGE", "auto, minmax, shared, symmetric or LO:HI."),
        "sheet": _switch("One labelled contact sheet instead of a file per map."),
        "show": _switch("Preview the result in the terminal."),
        "json": _switch("Print JSON lines instead of tables."),
        "quiet": Option(SWITCH, "", "Print no report.", "-q"),
    },
    "Batches": {
        "recursive": Option(SWITCH, "", "Go into subfolders.", "-r"),
        "files_from": Option(PATH, "FILE", "Read inputs from a list, or - for stdin."),
        "null": Option(SWITCH, "", "The list is separated by NUL, as by find -print0.", "-0"),
        "skip_existing": _switch("Write only the files that are missing."),
        "base": Option(PATH, "DIR", "Name results relative to this folder."),
        "jobs": Option(kinds.COUNT, "N", "Cores to use. Default: all.", "-j"),
        "scheduler": Option(kinds.TEXT, "ADDRESS", "Run on this Dask cluster."),
    },
    "Options": {
        "input": Option(PATH, "HxW", "A size, or an image. Default: 224x224."),
        "channels": Option(kinds.COUNT, "N", "Channels of the input. Default: 3."),
        "at": Option(kinds.POSITION, "ROW,COL", "The output position, from 0. Default: 0,0."),
        "filter": Option(kinds.INDEX, "I", "The filter, from 0. Default: 0."),
        "observed": Option(PATH, "FILE", "The other program's output, as .npy. Required."),
    },
}
OPTIONS = {name: option for section in SECTIONS.values() for name, option in section.items()}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def read_options(given: Mapping[str, object]) -> Options:
    options = {}
    for name, value in given.items():
        if value is not None and value is not False:
            options[name] = OPTIONS[name].kind.read(value, flag(name))
    return options


def as_arguments(given: Mapping[str, object]) -> list[str]:
    """Options as they would be typed.

    >>> as_arguments({"flip": True, "stride": "2", "pool": None})
    ['--flip', '--stride', '2']
    """
    arguments = []
    for name, value in given.items():
        if value:
            arguments += [flag(name)] if value is True else [flag(name), str(value)]
    return arguments


def pick(options: Options, names: "Mapping[str, object] | tuple[str, ...]") -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}


def refuse(options: Options, names: "Mapping[str, object] | tuple[str, ...]", why: str) -> None:
    """An option that would have no effect is an error, never ignored."""
    if given := pick(options, names):
        raise UsageError(f"{' and '.join(map(flag, given))} cannot be used {why}", "Leave it out.")
