"""What a layer is, and the few layers that flags can make without a network file.

A layer's `content` tells what kind of result it gives, and its `effect` gives the result's shape
and cost. Neither computes any value. The layers of this module are run by engine/forward.py.
All others are in the package `layers`, and have a `run` method.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, TypeAlias

from rgbconv_cli.errors import UsageError
from rgbconv_cli.planning.geometry import Axis, Border, Pair, Shape, Sweep, Window
from rgbconv_cli.planning.placement import AxisLinks
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted, format_shape

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from rgbconv_cli.engine.maps import Maps
    from rgbconv_cli.planning.plan import Step
    from rgbconv_cli.planning.spread import Spread

Floats: TypeAlias = "NDArray[np.float32]"

INPUT = "input"  # The name under which layers read the image.
ALL_LAYERS = "all"  # The name that chooses every layer at once.
CONV_TYPES = ("conv", "depthwise", "conv_transpose")  # The types of the layers that have filters.

# If a kernel's weights add up to no more than this, they cancel on a flat area. It is not 0,
# because weights that were typed with few digits do not cancel exactly.
EDGE_GAIN = 0.05
# A gain within this distance of 1 changes an 8-bit picture by about one level at most.
_UNSEEN_GAIN_CHANGE = 0.005
# Gains are compared to this many decimals, because 0.05 in float32 is a little more than 0.05.
_GAIN_DECIMALS = 6
# A pool's windows in the padding are checked one by one, but no more of them than this.
_MOST_WINDOWS_CHECKED = 10_000


class Activation(NamedTuple):
    """An activation function, such as `relu` or `clip:0:6`."""

    name: str
    arguments: tuple[float, ...] = ()

    def __str__(self) -> str:
        return ":".join([self.name, *(f"{argument:g}" for argument in self.arguments)])

    def spelled_out(self) -> str:
        """Write the activation with every digit, so that it can be read back exactly."""
        arguments = (repr(argument).removesuffix(".0") for argument in self.arguments)
        return ":".join([self.name, *arguments])

    @property
    def rounds(self) -> bool:
        """True if it gives whole numbers."""
        return self.name in ("uint8", "uint8_floor")


# Each activation with the defaults of its arguments.
ACTIVATIONS: dict[str, tuple[float, ...]] = {
    "relu": (),
    "leaky_relu": (0.01,),
    "sigmoid": (),
    "tanh": (),
    "abs": (),
    "clip": (0, 255),
    "uint8": (),
    "uint8_floor": (),
}


# What filtering does to the flat areas of a picture:
#   cancelled          they come out (nearly) 0, and the picture is stretched to show the edges
#   cancelled_to_bias  the weights cancel, so they come out as the bias, on the photo's scale
#   shifted            they are multiplied by the gain and moved by a bias, on the photo's scale
#   inverted           they come out negative, and the picture is stretched
#   darkened, kept, brightened   they are multiplied by the gain, on the photo's scale
FlatAreas = Literal[
    "cancelled", "cancelled_to_bias", "shifted", "inverted", "darkened", "kept", "brightened"
]


class Content(NamedTuple):
    """What a layer's result is, whatever the size of the image."""

    # In a picture, the channels are still those of the image. Only an ONNX model gives an array.
    kind: Literal["picture", "maps", "vector", "array"]
    maps: int = 0
    labels: tuple[str, ...] = ()  # One for each map, or none at all.
    conv: str = ""  # The name of the layer that has one filter for each of these maps.

    # These three describe a picture, through all the layers that have made it.
    gain: float = 1.0  # The factor by which the weights multiply a flat area.
    is_shifted: bool = False  # True if a bias is added to that.
    is_squashed: bool = False  # True if an activation has left no value above 1.

    length: int = 0  # The length of a vector, where it is known.

    @property
    def is_drawn(self) -> bool:
        """True if the result can be shown as pictures."""
        return self.kind in ("picture", "maps")

    @property
    def finds_edges(self) -> bool:
        """True for the picture of an edge kernel, which is stretched to its own range.

        An edge kernel has no bias, and its weights add up to EDGE_GAIN or less. On the photo's
        scale, its flat areas would be black and its negative values lost.
        """
        return self.flat_areas in ("cancelled", "inverted")

    @property
    def flat_areas(self) -> FlatAreas:
        """Tell what becomes of a picture's flat areas. The drawing and the report follow this."""
        gain = round(self.gain, _GAIN_DECIMALS)
        if abs(gain) <= EDGE_GAIN:
            return "cancelled_to_bias" if self.is_shifted else "cancelled"
        if self.is_shifted:
            return "shifted"
        if gain < 0:
            return "inverted"
        if abs(gain - 1) <= _UNSEEN_GAIN_CHANGE:
            return "kept"
        return "darkened" if gain < 1 else "brightened"

    def label(self, index: int) -> str:
        """Return the label of a map, or an empty text if the maps have no labels."""
        return self.labels[index] if self.labels else ""


# Which inputs an output value depends on: those near its own place, the whole map, or unknown ones.
Reach = Literal["near", "whole", "unknown"]


class Effect(NamedTuple):
    """What a layer makes of inputs of a given shape, and what that costs."""

    shape: Shape
    weight_shape: Shape = ()
    biases: int = 0
    mult_adds: int = 0
    sweep: Sweep | None = None  # How its window moves over the input, if it has one.
    reach: Reach = "near"
    # For a layer that moves values in another way than by a sweep: along the height and the width.
    links: tuple[AxisLinks, AxisLinks] | None = None
    is_counted: bool = True  # False if its parameters and multiply-adds are not known.
    spread: "Spread | None" = None  # A transposed convolution has this in place of a sweep.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Layer:
    """One step of a network. By default, its result has the content and shape of its input."""

    name: str = ""
    sources: tuple[str, ...] = ()  # The names of the layers that it reads.
    is_hidden: bool = False  # True if tables and the choice of all layers leave it out.
    is_folded: bool = False  # True if an exporter has merged a batch norm into its weights.

    # True if it can be computed a few rows at a time, without holding its whole input in memory.
    is_local: ClassVar[bool] = False

    @property
    def type(self) -> str:
        """The name of its type, as tables show it."""
        return self.__class__.__name__.lower()

    @property
    def untrained(self) -> bool:
        """True if it needs weights and has none."""
        return False

    def content(self, *inputs: Content) -> Content:
        """Tell what its result is, given what its inputs are."""
        return inputs[0]

    def effect(self, *inputs: Shape) -> Effect:
        """Work out its result's shape and its cost. Refuse inputs that do not fit."""
        return Effect(inputs[0])

    def run(self, inputs: "Sequence[Maps]", step: "Step") -> "Maps":
        """Return its result. Unless the layer is local, each input is a `Tensor` in memory."""
        raise NotImplementedError(self.type)

    def _need_maps(self, shape: Shape) -> None:
        if len(shape) != 3:
            raise UsageError(
                f"it needs maps, but gets a vector of {shape[0]:,}", "Put it before the flatten."
            )


class Identity(Layer):
    """A layer that changes nothing, so that the image itself can be measured."""

    is_local = True


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Weighted(Layer):
    """A layer that has weights and may have a bias."""

    weights: "Floats | None" = None
    bias: Sequence[float] | None = None
    has_bias: bool = False
    # The names of the two tensors in a weights file. Layers that name the same tensor share it.
    weights_tensor: str = ""
    bias_tensor: str = ""

    # True if it runs on seeded random weights while it has none.
    draws_weights: ClassVar[bool] = False

    @property
    def untrained(self) -> bool:
        return self.weights is None

    def holding(self, weights: Floats) -> Layer:
        """Return a copy that has these weights."""
        return replace(self, weights=weights)


@dataclass(frozen=True, eq=False, repr=False)
class WrittenWeights:
    """A conv's weights before any factor was multiplied in. Exact integers start from these."""

    bank: "NDArray[Any]"  # In the shape of the layer's weights.
    scale: float = 1.0
    is_normalized: bool = False  # True if each filter is divided by its sum instead.
    extra_scales: tuple[float, ...] = (1.0,)  # One for all filters, or one for each.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Conv(Weighted):
    """A convolution. Its weights are filters × channels in a group × height × width."""

    filters: int
    window: Window
    border: Border = "zeros"
    pad_value: float = 0.0  # What a border of zeros holds instead.
    written: WrittenWeights | None = None  # Only where `weights` may have lost something.
    groups: int = 1
    in_channels: int | None = None
    # True if each channel is filtered by itself. A single filter then serves every channel.
    per_channel: bool = False
    flip: bool = False
    activation: Activation | None = None
    labels: tuple[str, ...] = ()
    output_padding: Pair = (0, 0)  # Only a transposed convolution has any.

    draws_weights = True
    is_transposed: ClassVar[bool] = False

    @property
    def gain(self) -> float:
        """The factor by which its kernel multiplies a flat area of a picture."""
        assert self.weights is not None
        return float(self.weights.sum(dtype="float64")) / self.filters

    @property
    def bias_count(self) -> int:
        return max(self.filters, len(self.bias or ())) if self.has_bias else 0

    def filter_shape(self, channels: int) -> Shape:
        """Return the shape of one filter, for an input with this many channels."""
        channels_in_group = 1 if self.per_channel else channels // self.groups
        return channels_in_group, *self.window.size

    def maps_from(self, channels: int) -> int:
        """Count the maps that it makes from this many channels. Refuse a number that cannot fit."""
        if self.in_channels not in (None, channels):
            raise self._channel_error(channels)
        groups = channels if self.per_channel else self.groups
        maps = channels if self.per_channel else self.filters
        if channels % groups or maps % groups:
            raise UsageError(
                f"{counted(channels, 'channel')} and {counted(maps, 'filter')} "
                f"cannot be split into {groups} groups",
                "Choose a number of groups that divides both.",
            )
        return maps

    def content(self, *inputs: Content) -> Content:
        (source,) = inputs
        if not self.per_channel:
            return Content("maps", self.filters, self.labels, self.name)
        gain = self.gain
        # Weights that cancel on a flat area also remove the bias of an earlier layer.
        cancels = abs(gain) <= EDGE_GAIN
        filtered = source._replace(
            conv=self.name if source.kind == "picture" else source.conv,
            gain=source.gain * gain,
            is_shifted=any(self.bias or ()) or (source.is_shifted and not cancels),
        )
        return _activated(filtered, self.activation) if self.activation else filtered

    def effect(self, *inputs: Shape) -> Effect:
        (shape,) = inputs
        self._need_maps(shape)
        maps = self.maps_from(shape[0])
        sweep = self.window.place(shape[1:])
        output_shape = (maps, *sweep.output_size)
        filter_shape = self.filter_shape(shape[0])
        mult_adds = prod(output_shape) * (prod(filter_shape) + (1 if self.has_bias else 0))
        return Effect(
            output_shape, (self.filters, *filter_shape), self.bias_count, mult_adds, sweep
        )

    def _channel_error(self, channels: int) -> UsageError:
        if self.per_channel and self.filters == 1 and self.in_channels != 1:
            # A 2-D kernel suits any input, so only its list can have set the number of channels.
            listed = "biases" if len(self.bias or ()) > 1 else "labels"
            return UsageError(
                f"it has {self.in_channels} {listed}, "
                f"but a 2-D kernel makes {counted(channels, 'map')} here, one for each channel",
                "Give one for each map.",
            )
        return UsageError(self._channel_mismatch(channels), self._channel_fix(channels))

    def _channel_mismatch(self, channels: int) -> str:
        shape = format_shape(
            (self.filters, (self.in_channels or 0) // self.groups, *self.window.size)
        )
        return (
            f"its weights ({shape}, filters × channels × height × width) are for "
            f"{counted(self.in_channels or 0, 'channel')}, but its input has {channels}"
        )

    def _channel_fix(self, channels: int) -> str:
        if self.untrained and (self.sources != (INPUT,) or self.in_channels != 1):
            return f"It needs in_channels={channels}."
        if self.untrained:
            return f"Add {spell('gray', 'luma')}, or give it in_channels={channels}."
        if self.sources != (INPUT,):
            return (
                f"Give each filter {counted(channels, 'slice')}, one per map of the layer before; "
                "or use a 2-D kernel, which filters each map separately."
            )
        if self.in_channels == 1:
            return f"Add {spell('gray', 'luma')}, or write 2-D weights to filter each channel."
        if channels == 1:
            return (
                "Give each filter 1 slice. For several filters, put each slice in brackets "
                "of its own: [[[[1, 2]]], [[[3, 4]]]] is two filters of 1×2."
            )
        return (
            f"Give each filter {counted(channels, 'slice')}, one for each channel. "
            "If your weights have the channels last, set the layout to hwc or hwio."
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Pool(Layer):
    """Max or average pooling."""

    kind: Literal["max", "avg"]
    window: Window | None  # None stands for a window as large as the map.
    count_include_pad: bool = True  # True if an average counts the padding as zeros.

    @property
    def is_local(self) -> bool:  # type: ignore[override]
        return self.window is not None

    @property
    def type(self) -> str:
        return f"{self.kind}pool" if self.window else f"global_{self.kind}pool"

    def effect(self, *inputs: Shape) -> Effect:
        (shape,) = inputs
        self._need_maps(shape)
        sweep = (self.window or Window((shape[1], shape[2]))).place(shape[1:])
        if any(map(_misses_the_input, sweep)):
            raise UsageError(
                "some of its windows would hold only padding", "Use less padding or dilation."
            )
        return Effect((shape[0], *sweep.output_size), sweep=sweep)


def _misses_the_input(axis: Axis) -> bool:
    """True if some window along this axis covers nothing but padding."""
    if axis.taps(0)[-1] < 0 or axis.taps(axis.outputs - 1)[0] >= axis.length:
        return True
    # The taps of a dilated window can lie on both sides of a small input, and none on it.
    starts_in_padding = range(-axis.before, 0, axis.stride)
    starts = starts_in_padding[: min(axis.outputs, _MOST_WINDOWS_CHECKED)]
    return any(start % axis.dilation >= axis.length for start in starts)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Pointwise(Layer):
    """An activation function as a layer of its own."""

    activation: Activation

    is_local = True

    @property
    def type(self) -> str:
        return self.activation.name

    def content(self, *inputs: Content) -> Content:
        return _activated(inputs[0], self.activation)


def _activated(content: Content, activation: Activation) -> Content:
    """Tell what an activation makes of a content."""
    name = activation.name
    if name in ("sigmoid", "tanh") or (name == "clip" and activation.arguments[-1] <= 1):
        return content._replace(is_squashed=True)
    return content._replace(gain=abs(content.gain)) if name == "abs" else content


class Magnitude(Layer):
    """One map that holds the square root of the sum of the maps' squares."""

    is_local = True

    def content(self, *inputs: Content) -> Content:
        return Content("maps", 1)

    def effect(self, *inputs: Shape) -> Effect:
        self._need_maps(inputs[0])
        return Effect((1, *inputs[0][1:]))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Unsupported(Layer):
    """A node of an imported graph that cannot run. The layers before it can still be shown."""

    reason: str  # A whole clause, such as "ONNX Runtime lacks its operator X".

    def effect(self, *inputs: Shape) -> Effect:
        fix = (
            f"The layers before it still work: try {spell('layer', self.sources[0])} "
            f"or {spell('layer', ALL_LAYERS)}."
        )
        if self.sources[0] == INPUT:
            fix = "Export the model without it."
        raise UsageError(self.reason, fix)
