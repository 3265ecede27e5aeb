"""Convolutions. The class `Conv` is in planning/layers.py."""

from rgbconv_cli.errors import UsageError
from rgbconv_cli.kernels.building import build_conv
from rgbconv_cli.kernels.kernel_file import KERNEL_KEYS
from rgbconv_cli.layers.arguments import Calls
from rgbconv_cli.layers.keys import LayerType, WeightKeys
from rgbconv_cli.options import kinds
from rgbconv_cli.options.kernel import ConvSpec
from rgbconv_cli.options.settings import Option, Parsed
from rgbconv_cli.planning.layers import Layer


def _conv(keys: Parsed) -> Layer:
    spec = ConvSpec.from_values(keys)
    if spec.weights is None and "filters" not in spec.given:
        raise UsageError("a conv needs `filters`, `weights` or `kernel`")
    return build_conv(spec)


TYPES = {
    "conv": LayerType(
        _conv,
        {
            **KERNEL_KEYS,
            **WeightKeys.options(),
            "kernel": Option(
                kinds.TEXT, "A kernel, as for --kernel, whose keys this layer's keys override."
            ),
            **ConvSpec.options("filters", "kernel_size", "in_channels"),
        },
    ),
}

PYTORCH: Calls = {}
KERAS: Calls = {}
