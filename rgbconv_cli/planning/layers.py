"""The layer types, and what each makes of its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, TypeAlias

from rgbconv_cli.errors import UsageError
from rgbconv_cli.planning.geometry import Axis, Border, Shape, Sweep, Window
from rgbconv_cli.words import counted, format_shape

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float32]"

INPUT = "input"  # The name under which layers read the image.
ALL_LAYERS = "all"  # What --layer calls every layer.


# A kernel whose weights add up to no more than this finds edges: a flat area comes out black.
EDGE_GAIN = 0.05


class Activation(NamedTuple):
    name: str
    arguments: tuple[float, ...] = ()

    def __str__(self) -> str:
        return ":".join([self.name, *(f"{argument:g}" for argument in self.arguments)])

    def spelled_out(self) -> str:
        """With every digit, to be read back."""
        arguments = (repr(argument).removesuffix(".0") for argument in self.arguments)
        return ":".join([self.name, *arguments])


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


class Content(NamedTuple):
    """What a layer's result is, whatever the size of the image."""

    # A picture's channels are still the image's own. Only an ONNX model gives other arrays.
    kind: Literal["picture", "maps", "vector", "array"]
    maps: int = 0
    labels: tuple[str, ...] = ()  # One per map, or none.
    conv: str = ""  # The layer that has a filter for each of these maps.
    # For a picture: what it makes of a flat area of brightness 1, and whether a bias shifts that.
    gain: float = 1.0
    is_shifted: bool = False
    is_squashed: bool = False  # Whether an activation has left it no value above 1.

    length: int = 0  # Of a vector, where that is known.

    @property
    def is_drawn(self) -> bool:
        return self.kind in ("picture", "maps")

    @property
    def finds_edges(self) -> bool:
        """Of a picture. Rounded, since a float32 0.05 is a little more than that."""
        return round(self.gain, 6) <= EDGE_GAIN and not self.is_shifted

    def label(self, index: int) -> str:
        return self.labels[index] if self.labels else ""


# Where a layer's values come from: near their own place, the whole map, or who knows.
Reach = Literal["near", "whole", "unknown"]


class Effect(NamedTuple):
    """What a layer makes of inputs of a given shape, and what that costs."""

    shape: Shape
    weight_shape: Shape = ()
    biases: int = 0
    mult_adds: int = 0
    sweep: Sweep | None = None
    reach: Reach = "near"
    taps: int = 0  # If it enlarges its input.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Layer:
    name: str = ""
    sources: tuple[str, ...] = ()
    is_hidden: bool = False  # From tables and from `--layer all`.
    is_folded: bool = False  # Whether an exporter has merged a batch norm into its weights.

    # Whether some rows of it need only nearby rows of its inputs, which then are never held whole.
    is_local: ClassVar[bool] = False

    @property
    def type(self) -> str:
        return self.__class__.__name__.lower()

    @property
    def untrained(self) -> bool:
        return False

    def content(self, *inputs: Content) -> Content:
        return inputs[0]

    def effect(self, *inputs: Shape) -> Effect:
        return Effect(inputs[0])

    def _need_maps(self, shape: Shape) -> None:
        if len(shape) != 3:
            raise UsageError(
                f"it needs maps, but gets a vector of {shape[0]:,}", "Put it before the flatten."
            )


class Identity(Layer):
    """The image as it is, to be measured."""

    is_local = True


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Weighted(Layer):
    weights: "Floats | None" = None  # Without any, the layer runs on seeded random ones.
    bias: Sequence[float] | None = None
    has_bias: bool = False
    # Their names in a weights file. Layers that name the same tensor share it.
    weights_tensor: str = ""
    bias_tensor: str = ""

    @property
    def untrained(self) -> bool:
        return self.weights is None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Conv(Weighted):
    """Weights are filters × channels in a group × height × width."""

    filters: int
    window: Window
    border: Border = "zeros"
    groups: int = 1
    in_channels: int | None = None
    # One map per channel, never summed. A single filter then serves every channel.
    per_channel: bool = False
    flip: bool = False
    activation: Activation | None = None
    labels: tuple[str, ...] = ()

    def maps_from(self, channels: int) -> int:
        if self.in_channels not in (None, channels):
            raise UsageError(self._channel_mismatch(channels), self._channel_fix(channels))
        groups, maps = (channels, channels) if self.per_channel else (self.groups, self.filters)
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
        assert self.weights is not None
        total = float(self.weights.sum(dtype="float64")) / self.filters
        summed = source._replace(
            conv=self.name if source.kind == "picture" else source.conv,
            gain=source.gain * total,
            is_shifted=any(self.bias or ()) or (source.is_shifted and abs(total) > EDGE_GAIN),
        )
        return _activated(summed, self.activation) if self.activation else summed

    def effect(self, *inputs: Shape) -> Effect:
        (shape,) = inputs
        self._need_maps(shape)
        maps = self.maps_from(shape[0])
        sweep = self.window.place(shape[1:])
        output = (maps, *sweep.output_size)
        one_filter = (1 if self.per_channel else shape[0] // self.groups, *self.window.size)
        biases = max(self.filters, len(self.bias or ())) if self.has_bias else 0
        mult_adds = prod(output) * (prod(one_filter) + (1 if self.has_bias else 0))
        return Effect(output, (self.filters, *one_filter), biases, mult_adds, sweep)

    def _channel_mismatch(self, channels: int) -> str:
        shape = format_shape(
            (self.filters, (self.in_channels or 0) // self.groups, *self.window.size)
        )
        return (
            f"its weights ({shape}, filters × channels × height × width) are for "
            f"{counted(self.in_channels or 0, 'channel')}, but its input has {channels}"
        )

    def _channel_fix(self, channels: int) -> str:
        if self.sources != (INPUT,):
            return (
                f"Give each filter {counted(channels, 'slice')}, one per map of the layer before; "
                "or use a 2-D kernel, which filters each map apart."
            )
        if self.in_channels == 1:
            return "Add --gray luma, or write 2-D weights to filter each channel."
        return (
            f"Give each filter {counted(channels, 'slice')}; if the channels come last, "
            "set the layout to hwc or hwio."
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Linear(Weighted):
    """Weights are outputs × inputs."""

    features: int
    in_features: int | None = None

    def content(self, *inputs: Content) -> Content:
        return Content("vector", length=self.features)

    def effect(self, *inputs: Shape) -> Effect:
        (shape,) = inputs
        width = prod(shape)
        if width != shape[0]:
            raise UsageError(
                f"it needs a vector, but gets {format_shape(shape)} maps",
                "Put a flatten layer before it.",
            )
        if self.in_features not in (None, width):
            fix = "resize the image to the size that the network was made for"
            if self.features == width:
                fix = "transpose them if they are Keras's"
            elif self.in_features == width / 3:
                fix = "add --gray luma if the network was made for grey images"
            raise UsageError(
                f"its weights take {self.in_features:,} inputs, but it gets {width:,}",
                f"Give it {self.features}×{width} weights (outputs × inputs), or {fix}.",
            )
        biases = self.features if self.has_bias else 0
        weights = (self.features, width)
        return Effect((self.features,), weights, biases, prod(weights) + biases, reach="whole")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BatchNorm(Weighted):
    """Inference only: (x - mean) / sqrt(variance + eps) × weights + bias."""

    mean: Sequence[float] | None = None
    variance: Sequence[float] | None = None
    eps: float = 1e-5

    is_local = True

    @property
    def untrained(self) -> bool:
        return self.variance is None

    def content(self, *inputs: Content) -> Content:
        is_shifted = inputs[0].is_shifted or any(self.bias or ()) or any(self.mean or ())
        return inputs[0]._replace(is_shifted=is_shifted)

    def effect(self, *inputs: Shape) -> Effect:
        (shape,) = inputs
        channels = shape[0]
        for values in (self.weights, self.bias, self.mean, self.variance):
            if values is not None and len(values) != channels:
                raise UsageError(
                    f"it has {len(values)} values for {counted(channels, 'channel')}",
                    "Give it one weight, bias, mean and variance per channel.",
                )
        if min(self.variance or (1,)) + self.eps <= 0:
            raise UsageError("its variance plus eps is not above 0", "Check `var` and `eps`.")
        return Effect(shape, (channels,), channels, 2 * channels)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Pool(Layer):
    kind: Literal["max", "avg"]
    window: Window | None  # None takes in the whole map.
    count_include_pad: bool = True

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
    if axis.taps(0)[-1] < 0 or axis.taps(axis.outputs - 1)[0] >= axis.length:
        return True
    # A dilated window can straddle a small input. Absurd sizes are looked at only in part.
    starts = range(-axis.before, 0, axis.stride)[: axis.outputs][:10_000]
    return any(start % axis.dilation >= axis.length for start in starts)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Pointwise(Layer):
    activation: Activation

    is_local = True

    @property
    def type(self) -> str:
        return self.activation.name

    def content(self, *inputs: Content) -> Content:
        return _activated(inputs[0], self.activation)


def _activated(content: Content, activation: Activation) -> Content:
    name, arguments = activation
    if name in ("sigmoid", "tanh") or (name == "clip" and arguments[1] <= 1):
        return content._replace(is_squashed=True)
    return content._replace(gain=abs(content.gain)) if name == "abs" else content


class Softmax(Layer):
    """Over a vector, or over the maps at each pixel."""


class Magnitude(Layer):
    """The root of the sum of the maps' squares, as one map."""

    is_local = True

    def content(self, *inputs: Content) -> Content:
        return Content("maps", 1)

    def effect(self, *inputs: Shape) -> Effect:
        self._need_maps(inputs[0])
        return Effect((1, *inputs[0][1:]))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Flatten(Layer):
    order: Literal["chw", "hwc"] = "chw"

    def content(self, *inputs: Content) -> Content:
        return Content("vector")

    def effect(self, *inputs: Shape) -> Effect:
        return Effect((prod(inputs[0]),))


class Add(Layer):
    is_local = True

    def content(self, *inputs: Content) -> Content:
        if other := next((term for term in inputs if term.kind != "picture"), None):
            return other
        return inputs[0]._replace(
            gain=sum(term.gain for term in inputs),
            is_shifted=any(term.is_shifted for term in inputs),
        )

    def effect(self, *inputs: Shape) -> Effect:
        shape = inputs[0]
        if len(set(inputs)) > 1:
            raise UsageError(
                f"its inputs differ in shape: {' and '.join(map(format_shape, inputs))}",
                "Use padding 'same' on the longer path, or a 1×1 conv on the shorter.",
            )
        return Effect(shape)


class Concat(Layer):
    """The maps of its sources side by side, or their vectors end to end."""

    is_local = True
    # Far more maps than any layer may have; a few concats of concats could make billions.
    _MOST_LABELS: ClassVar[int] = 100_000

    def content(self, *inputs: Content) -> Content:
        if inputs[0].kind == "vector":
            return Content("vector")
        maps = sum(part.maps for part in inputs)
        labels = (
            part.label(index) or (f"{source} {index}" if part.maps > 1 else source)
            for source, part in zip(self.sources, inputs, strict=True)
            for index in range(part.maps)
        )
        return Content("maps", maps, tuple(labels) if maps <= self._MOST_LABELS else ())

    def effect(self, *inputs: Shape) -> Effect:
        if len({shape[1:] for shape in inputs}) > 1:
            raise UsageError(
                f"its inputs differ in size: {' and '.join(map(format_shape, inputs))}",
                "Use padding 'same' and the same strides on every path.",
            )
        return Effect((sum(shape[0] for shape in inputs), *inputs[0][1:]))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Unsupported(Layer):
    """A node of an imported graph that cannot run. It keeps the layers before it in view."""

    reason: str

    def effect(self, *inputs: Shape) -> Effect:
        fix = f"The layers before it still work: try --layer {self.sources[0]} or --layer all."
        if self.sources[0] == INPUT:
            fix = "Export the model without it."
        raise UsageError(f"ONNX Runtime lacks {self.reason}", fix)
