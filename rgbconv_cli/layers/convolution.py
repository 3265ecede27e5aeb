"""Convolutions. The class `Conv` is in planning/layers.py."""

from dataclasses import dataclass, replace
from typing import Annotated

from rgbconv_cli.engine.maps import Floats
from rgbconv_cli.errors import UsageError
from rgbconv_cli.kernels.building import build_conv
from rgbconv_cli.kernels.kernel_file import KERNEL_KEYS
from rgbconv_cli.layers.activations import KerasActivation, keras_activation
from rgbconv_cli.layers.arguments import (
    Calls,
    Count,
    DataFormat,
    Entry,
    KerasPadding,
    OptionalCount,
    Size,
    Switch,
)
from rgbconv_cli.layers.keys import LayerType, WeightKeys
from rgbconv_cli.options import kinds
from rgbconv_cli.options.kernel import ConvSpec
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.settings import Option, Parsed
from rgbconv_cli.planning.geometry import Pair, Shape
from rgbconv_cli.planning.layers import Content, Conv, Effect, Layer


def _conv(keys: Parsed) -> Layer:
    spec = ConvSpec.from_values(keys)
    if spec.weights is None and "filters" not in spec.given:
        raise UsageError("a conv needs `filters`, `weights` or `kernel`")
    return build_conv(spec)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Depthwise(Conv):
    """An untrained convolution with a group for each channel, however many its input has.

    Here `filters` counts the filters of one channel.
    """

    def content(self, *inputs: Content) -> Content:
        return self._for_channels(inputs[0].maps).content(*inputs)

    def effect(self, *inputs: Shape) -> Effect:
        return self._for_channels(inputs[0][0]).effect(*inputs)

    def holding(self, weights: Floats) -> Layer:
        return self._for_channels(len(weights) // self.filters).holding(weights)

    def _for_channels(self, channels: int) -> Conv:
        conv = Conv(**vars(self))
        return replace(conv, filters=channels * self.filters, groups=channels)


def _depthwise(keys: Parsed) -> Layer:
    conv = build_conv(ConvSpec.from_values({**keys, "filters": keys.get("multiplier", 1)}))
    return Depthwise(**vars(conv))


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
    "depthwise": LayerType(
        _depthwise,
        {
            "multiplier": Option(kinds.COUNT, "How many filters each channel has; 1 by default."),
            **ConvSpec.options("kernel_size", "stride", "padding", "border", "dilation"),
            "bias": Option(kinds.SWITCH, "Whether it has a bias; true by default."),
        },
    ),
}


_TORCH_PADDING = Kind(
    lambda value: value if value in ("valid", "same") else kinds.POSITION.parse(value),
    "'valid', 'same', N or (H, W)",
    {},
)
_PADDING_MODE = kinds.choice("zeros", "reflect", "replicate", "circular")


def _torch_conv(
    in_channels: OptionalCount,
    out_channels: Count,
    kernel_size: Size,
    stride: Size = (1, 1),
    padding: Annotated[Pair | str, _TORCH_PADDING] = "valid",
    dilation: Size = (1, 1),
    groups: Count = 1,
    bias: Switch = True,
    padding_mode: Annotated[str, _PADDING_MODE] = "zeros",
) -> list[Entry]:
    if padding == "same" and stride != (1, 1):
        raise UsageError(
            "PyTorch has no padding='same' with a stride", "Give it as a number, such as padding=1."
        )
    conv = {"type": "conv", "in_channels": in_channels, "filters": out_channels, "groups": groups}
    window = _window_keys(kernel_size, stride, padding, dilation)
    return [conv | window | {"border": padding_mode, "bias": bias}]


def _window_keys(size: Pair, stride: Pair, padding: Pair | str, dilation: Pair) -> Entry:
    return {"kernel_size": size, "stride": stride, "padding": padding, "dilation": dilation}


PYTORCH: Calls = {"Conv2d": _torch_conv}


def _keras_conv(
    filters: Count,
    kernel_size: Size,
    strides: Size = (1, 1),
    padding: KerasPadding = "valid",
    data_format: DataFormat = None,
    dilation_rate: Size = (1, 1),
    groups: Count = 1,
    activation: KerasActivation = None,
    use_bias: Switch = True,
) -> list[Entry]:
    window = _window_keys(kernel_size, strides, padding, dilation_rate)
    conv = {"type": "conv", "filters": filters, **window, "groups": groups, "bias": use_bias}
    return [conv, *keras_activation(activation)]


def _keras_depthwise(
    kernel_size: Size,
    strides: Size = (1, 1),
    padding: KerasPadding = "valid",
    depth_multiplier: Count = 1,
    data_format: DataFormat = None,
    dilation_rate: Size = (1, 1),
    activation: KerasActivation = None,
    use_bias: Switch = True,
) -> list[Entry]:
    window = _window_keys(kernel_size, strides, padding, dilation_rate)
    conv = {"type": "depthwise", "multiplier": depth_multiplier, **window, "bias": use_bias}
    return [conv, *keras_activation(activation)]


def _keras_separable(
    filters: Count,
    kernel_size: Size,
    strides: Size = (1, 1),
    padding: KerasPadding = "valid",
    data_format: DataFormat = None,
    dilation_rate: Size = (1, 1),
    depth_multiplier: Count = 1,
    activation: KerasActivation = None,
    use_bias: Switch = True,
) -> list[Entry]:
    """Filter each channel by itself, and then mix the maps with a 1×1 convolution."""
    depthwise = _keras_depthwise(
        kernel_size, strides, padding, depth_multiplier, dilation_rate=dilation_rate, use_bias=False
    )
    return depthwise + _keras_conv(filters, (1, 1), activation=activation, use_bias=use_bias)


KERAS: Calls = {
    "Conv2D": _keras_conv,
    "Convolution2D": _keras_conv,
    "DepthwiseConv2D": _keras_depthwise,
    "SeparableConv2D": _keras_separable,
}
