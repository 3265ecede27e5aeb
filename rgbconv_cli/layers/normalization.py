"""Layers that bring their values to a mean of 0 and a variance of 1, or to another scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Annotated, Any

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats, Maps
from rgbconv_cli.engine.pointwise import Normalized
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import UsageError
from rgbconv_cli.layers.arguments import (
    Calls,
    Count,
    Entry,
    Ignored,
    Number,
    OptionalCount,
    Switch,
)
from rgbconv_cli.layers.keys import VECTOR, LayerType, WeightKeys, check_channels, check_length
from rgbconv_cli.options import kinds
from rgbconv_cli.options.settings import Option, Parsed, option
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import Content, Effect, Layer, Reach, Weighted
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.words import counted, format_shape

# Every value depends on the whole image through the statistics. As is usual, the receptive field
# leaves that out, so that it still tells where a value looks.
_STATISTICS_REACH: Reach = "near"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Norm(Weighted):
    """(x - mean) / sqrt(variance + eps) × weights + bias. Untrained, the weights are 1."""

    eps: float = 1e-5
    channels: int | None = None
    learns_weights: bool = True
    learns_bias: bool = True

    @property
    def untrained(self) -> bool:
        return (
            self.weights is None and self.bias is None and (self.learns_weights or self.learns_bias)
        )

    def _effect(self, shape: Shape, length: int, reach: Reach) -> Effect:
        """Return the effect of a norm whose weights and bias have `length` numbers each."""
        check_channels(self.channels, shape)
        check_length("weights", self.weights, length)
        check_length("bias", self.bias, length)
        weights = length if self.learns_weights else 0
        biases = length if self.learns_bias else 0
        return Effect(shape, (weights,) if weights else (), biases, weights + biases, reach=reach)

    def _normalized(self, values: Floats, axes: tuple[int, ...]) -> Array:
        """Normalise values by their own mean and variance along these axes."""
        mean = values.mean(axes, dtype=np.float64, keepdims=True)
        centred: Array = values - mean.astype(np.float32)
        variance = np.square(centred).mean(axes, dtype=np.float64, keepdims=True)
        centred /= np.sqrt(variance + self.eps)
        return centred

    def _scaled(self, values: Array, shape: Shape) -> Tensor:
        """Apply the weights and the bias, which have this shape."""
        if self.weights is not None:
            values *= self.weights.reshape(shape)
        if self.bias is not None:
            values += np.reshape(self.bias, shape)
        return Tensor(values)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BatchNorm(Norm):
    """Batch normalisation at inference, with the mean and the variance from training."""

    mean: Sequence[float] | None = None
    variance: Sequence[float] | None = None
    counts_statistics: bool = False  # True if these two count as parameters, as in Keras.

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
        effect = self._effect(shape, channels, "near")
        if not self.counts_statistics:
            return effect
        # The variance scales as a weight does, and the mean shifts as a bias does.
        weights = sum(effect.weight_shape) + channels
        return effect._replace(weight_shape=(weights,), biases=effect.biases + channels)

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        channels = step.output_shape[0]
        deviation = np.sqrt(_per_map(self.variance, 1, channels) + self.eps)
        gain = _per_map(self.weights, 1, channels) / deviation
        offset = _per_map(self.bias, 0, channels) - _per_map(self.mean, 0, channels) * gain
        return Normalized(inputs[0], gain, offset)


def _per_map(values: Array | Sequence[float] | None, default: float, maps: int) -> Array:
    """Return one number for each map: the given ones, or else the default."""
    return np.full(maps, default if values is None else values, np.float64)


def _as_maps(content: Content) -> Content:
    """A picture that is divided by its own statistics is no longer on the photo's scale."""
    return Content("maps", content.maps, content.labels) if content.kind == "picture" else content


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GroupNorm(Norm):
    """Each group of maps is normalised by its own mean and variance."""

    groups: int | None  # None makes each map a group, which is an instance norm.

    @property
    def type(self) -> str:
        return "groupnorm" if self.groups else "instancenorm"

    def content(self, *inputs: Content) -> Content:
        return _as_maps(inputs[0])

    def effect(self, *inputs: Shape) -> Effect:
        (shape,) = inputs
        effect = self._effect(shape, shape[0], _STATISTICS_REACH)
        if self.groups and shape[0] % self.groups:
            raise UsageError(
                f"{counted(shape[0], 'channel')} cannot be split into {self.groups} groups",
                "Choose a number of groups that divides them.",
            )
        return effect

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        values = inputs[0].compute(1)
        by_group = values.reshape(self.groups or len(values), -1)
        return self._scaled(self._normalized(by_group, (1,)).reshape(values.shape), (-1, 1, 1))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LayerNorm(Norm):
    """Normalisation over the last axes, as in PyTorch; or else over the channels, as in Keras."""

    shape: Shape | None = None  # The lengths of those last axes.

    def content(self, *inputs: Content) -> Content:
        return _as_maps(inputs[0])

    def effect(self, *inputs: Shape) -> Effect:
        (shape,) = inputs
        if not self.shape:
            return self._effect(shape, shape[0], "near")
        if shape[-len(self.shape) :] != self.shape:
            raise UsageError(
                f"it is for an input that ends in {format_shape(self.shape)}, "
                f"but gets {format_shape(shape)}",
                f"Give it the shape {list(shape)}.",
            )
        return self._effect(shape, prod(self.shape), _STATISTICS_REACH)

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        values = inputs[0].compute(1)
        if not self.shape or len(step.output_shape) == 1:
            return self._scaled(self._normalized(values, (0,)), (-1, 1, 1))
        last_axes = tuple(range(-len(self.shape), 0))
        return self._scaled(self._normalized(values, last_axes), self.shape)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Rescale(Layer):
    """x × factor + offset, with the same two numbers everywhere."""

    factor: float
    offset: float

    is_local = True

    def content(self, *inputs: Content) -> Content:
        return _as_maps(inputs[0])

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        channels = step.output_shape[0]
        return Normalized(inputs[0], np.full(channels, self.factor), np.full(channels, self.offset))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NormKeys(WeightKeys):
    """The keys of every norm."""

    eps: float = option(kinds.NUMBER, 1e-5, "Added to the variance; 1e-5 by default.")
    channels: int | None = option(kinds.COUNT, None, "How many channels it must be given.")
    learns_weights: bool = option(kinds.SWITCH, True, "False if it has no weights to learn.")
    learns_bias: bool = option(kinds.SWITCH, True, "False if it has no bias to learn.")


def _norm_fields(keys: Parsed) -> dict[str, Any]:
    """Return the fields that all norms have."""
    norm = NormKeys.from_values(keys)
    return {
        **{name: getattr(norm, name) for name in NormKeys.options()},
        "weights": None if norm.weights is None else norm.weights.astype("float32").ravel(),
    }


def _batch_norm(keys: Parsed) -> Layer:
    return BatchNorm(
        mean=keys.get("mean"),
        variance=keys.get("var"),
        counts_statistics=keys.get("counts_statistics", False),
        **_norm_fields(keys),
    )


TYPES = {
    "batchnorm": LayerType(
        _batch_norm,
        {
            **NormKeys.options(),
            "mean": Option(VECTOR, "The running mean."),
            "var": Option(VECTOR, "The running variance."),
            "counts_statistics": Option(
                kinds.SWITCH, "Count these two as parameters, as Keras does."
            ),
        },
    ),
    "groupnorm": LayerType(
        lambda keys: GroupNorm(groups=keys.get("groups", 1), **_norm_fields(keys)),
        NormKeys.options() | {"groups": Option(kinds.COUNT, "1 by default.")},
    ),
    "instancenorm": LayerType(
        lambda keys: GroupNorm(groups=None, **_norm_fields(keys)), NormKeys.options()
    ),
    "layernorm": LayerType(
        lambda keys: LayerNorm(shape=keys.get("shape"), **_norm_fields(keys)),
        NormKeys.options()
        | {
            "shape": Option(
                kinds.COUNTS, "The last axes, which it normalises. By default, the channels."
            )
        },
    ),
    "rescale": LayerType(
        lambda keys: Rescale(factor=keys.get("factor", 1), offset=keys.get("offset", 0)),
        {
            "factor": Option(kinds.NUMBER, "1 by default."),
            "offset": Option(kinds.NUMBER, "0 by default."),
        },
    ),
}


def _norm_entry(layer_type: str, eps: float, learns_weights: bool, learns_bias: bool) -> Entry:
    return {
        "type": layer_type,
        "eps": eps,
        "learns_weights": learns_weights,
        "learns_bias": learns_bias,
    }


def _torch_batch_norm(
    num_features: OptionalCount,
    eps: Number = 1e-5,
    momentum: Ignored = 0.1,
    affine: Switch = True,
    track_running_stats: Switch = True,
    *,
    bias: Switch = True,
) -> list[Entry]:
    """Without running statistics, the batch gives them, and here a batch is one image."""
    layer_type = "batchnorm" if track_running_stats else "instancenorm"
    return [_norm_entry(layer_type, eps, affine, affine and bias) | {"channels": num_features}]


def _torch_instance_norm(
    num_features: Count,
    eps: Number = 1e-5,
    momentum: Ignored = 0.1,
    affine: Switch = False,
    track_running_stats: Switch = False,
    *,
    bias: Switch = True,
) -> list[Entry]:
    """For one image, it differs from a batch norm only in its defaults."""
    return _torch_batch_norm(num_features, eps, momentum, affine, track_running_stats, bias=bias)


def _torch_group_norm(
    num_groups: Count,
    num_channels: Count,
    eps: Number = 1e-5,
    affine: Switch = True,
    *,
    bias: Switch = True,
) -> list[Entry]:
    norm = _norm_entry("groupnorm", eps, affine, affine and bias)
    return [norm | {"groups": num_groups, "channels": num_channels}]


def _torch_layer_norm(
    normalized_shape: Annotated[Shape, kinds.COUNTS],
    eps: Number = 1e-5,
    elementwise_affine: Switch = True,
    bias: Switch = True,
) -> list[Entry]:
    norm = _norm_entry("layernorm", eps, elementwise_affine, elementwise_affine and bias)
    return [norm | {"shape": normalized_shape}]


PYTORCH: Calls = {
    "BatchNorm1d": _torch_batch_norm,
    "BatchNorm2d": _torch_batch_norm,
    "InstanceNorm2d": _torch_instance_norm,
    "GroupNorm": _torch_group_norm,
    "LayerNorm": _torch_layer_norm,
}

# Both -1 and 3 name the channels of Keras's maps.
_ChannelAxis = Annotated[str, kinds.choice("-1", "3")._replace(expected="-1, the channels")]


def _keras_batch_norm(
    axis: _ChannelAxis = "-1",
    momentum: Ignored = 0.99,
    epsilon: Number = 1e-3,
    center: Switch = True,
    scale: Switch = True,
) -> list[Entry]:
    return [_norm_entry("batchnorm", epsilon, scale, center) | {"counts_statistics": True}]


def _keras_group_norm(
    groups: Number = 32,
    axis: _ChannelAxis = "-1",
    epsilon: Number = 1e-3,
    center: Switch = True,
    scale: Switch = True,
) -> list[Entry]:
    if groups == -1:  # A group for each channel.
        return [_norm_entry("instancenorm", epsilon, scale, center)]
    count = kinds.COUNT.read(groups, "groups")
    return [_norm_entry("groupnorm", epsilon, scale, center) | {"groups": count}]


def _keras_layer_norm(
    axis: _ChannelAxis = "-1", epsilon: Number = 1e-3, center: Switch = True, scale: Switch = True
) -> list[Entry]:
    return [_norm_entry("layernorm", epsilon, scale, center)]


def _keras_rescaling(scale: Number, offset: Number = 0) -> list[Entry]:
    return [{"type": "rescale", "factor": scale, "offset": offset}]


KERAS: Calls = {
    "BatchNormalization": _keras_batch_norm,
    "GroupNormalization": _keras_group_norm,
    "LayerNormalization": _keras_layer_norm,
    "Rescaling": _keras_rescaling,
}
