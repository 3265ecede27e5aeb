"""Transposed convolutions. The class `ConvTranspose` is in planning/conv_transpose.py."""

from dataclasses import replace

from rgbconv_cli.errors import UsageError
from rgbconv_cli.kernels.building import build_conv, with_filters_first
from rgbconv_cli.layers.arguments import (
    Calls,
)
from rgbconv_cli.layers.keys import LayerType, WeightKeys
from rgbconv_cli.options.kernel import ConvSpec
from rgbconv_cli.options.settings import Parsed
from rgbconv_cli.planning.layers import Layer


def _conv_transpose(keys: Parsed) -> Layer:
    spec = replace(ConvSpec.from_values(keys), conv_transpose=True)
    if spec.weights is not None:
        return build_conv(with_filters_first(spec))
    if "filters" not in spec.given:
        raise UsageError("a conv_transpose needs `filters` or `weights`")
    return build_conv(spec)


TYPES = {
    "conv_transpose": LayerType(
        _conv_transpose,
        {
            **WeightKeys.options(),
            **ConvSpec.options("filters", "kernel_size", "in_channels", "groups"),
            **ConvSpec.options("stride", "padding", "output_padding", "dilation"),
            **ConvSpec.options("activation", "labels", "scale", "layout"),
        },
    ),
}

PYTORCH: Calls = {}
KERAS: Calls = {}
