"""Transposed convolutions. The class `ConvTranspose` is in planning/conv_transpose.py."""

from dataclasses import replace
from operator import ge
from typing import Annotated, NamedTuple

from rgbconv_cli.errors import UsageError
from rgbconv_cli.kernels.building import build_conv, with_filters_first
from rgbconv_cli.layers.activations import KerasActivation, keras_activation
from rgbconv_cli.layers.arguments import (
    Calls,
    Count,
    DataFormat,
    DefaultOnly,
    Entry,
    KerasPadding,
    Margin,
    OptionalCount,
    Size,
    Switch,
)
from rgbconv_cli.layers.keys import LayerType, WeightKeys
from rgbconv_cli.options.kernel import OUTPUT_PADDING, ConvSpec
from rgbconv_cli.options.settings import Parsed
from rgbconv_cli.planning.geometry import Pair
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


def _torch_conv_transpose(
    in_channels: OptionalCount,
    out_channels: Count,
    kernel_size: Size,
    stride: Size = (1, 1),
    padding: Margin = (0, 0),
    output_padding: Margin = (0, 0),
    groups: Count = 1,
    bias: Switch = True,
    dilation: Size = (1, 1),
    padding_mode: DefaultOnly = "zeros",
) -> list[Entry]:
    return [
        {
            "type": "conv_transpose",
            "in_channels": in_channels,
            "filters": out_channels,
            "groups": groups,
            "kernel_size": kernel_size,
            "stride": stride,
            "padding": padding,
            "output_padding": output_padding,
            "dilation": dilation,
            "bias": bias,
        }
    ]


PYTORCH: Calls = {"ConvTranspose2d": _torch_conv_transpose}


def _keras_conv_transpose(
    filters: Count,
    kernel_size: Size,
    strides: Size = (1, 1),
    padding: KerasPadding = "valid",
    output_padding: Annotated[Pair | None, OUTPUT_PADDING] = None,
    data_format: DataFormat = None,
    dilation_rate: Size = (1, 1),
    activation: KerasActivation = None,
    use_bias: Switch = True,
) -> list[Entry]:
    if output_padding and any(map(ge, output_padding, strides)):
        raise UsageError("Keras needs an output_padding that is smaller than the strides")
    entry: Entry = {
        "type": "conv_transpose",
        "filters": filters,
        "kernel_size": kernel_size,
        "stride": strides,
        "dilation": dilation_rate,
        "padding": padding,
        "bias": use_bias,
    }
    spans = [step * (size - 1) + 1 for size, step in zip(kernel_size, dilation_rate, strict=True)]
    if padding == "valid":
        # Unless it is told otherwise, Keras gives even the last input a whole stride of outputs.
        gaps = [max(stride - span, 0) for stride, span in zip(strides, spans, strict=True)]
        entry["output_padding"] = output_padding or gaps
    elif output_padding:
        rows, columns = map(_keras_cut, spans, output_padding)
        entry["padding"] = [rows.before, columns.before, rows.after, columns.after]
        entry["output_padding"] = [rows.added, columns.added]
    return [entry, *keras_activation(activation)]


class _Cut(NamedTuple):
    """What is cut off both ends of one axis, and what is then added at its end."""

    before: int
    after: int
    added: int


def _keras_cut(span: int, output_padding: int) -> _Cut:
    """Follow Keras's `same` with an output padding. It cuts off half a window at each end.

    The output padding is taken from that, and what is left is shared evenly between the ends.
    """
    total = 2 * (span // 2) - output_padding
    if total < 0:
        return _Cut(before=0, after=0, added=-total)
    return _Cut(before=total // 2, after=total - total // 2, added=0)


KERAS: Calls = {
    "Conv2DTranspose": _keras_conv_transpose,
    "Convolution2DTranspose": _keras_conv_transpose,
}
