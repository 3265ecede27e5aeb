"""The end of a classifier: flatten and linear layers. A vector is held as N × 1 × 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Annotated, Literal

import numpy as np

from rgbconv_cli.engine.maps import Maps
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import UsageError
from rgbconv_cli.layers.activations import KerasActivation, keras_activation
from rgbconv_cli.layers.arguments import (
    Calls,
    Count,
    DataFormat,
    DefaultOnly,
    Entry,
    Number,
    OptionalCount,
    Switch,
)
from rgbconv_cli.layers.keys import LayerType, WeightKeys
from rgbconv_cli.options import kinds
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.settings import Option, Parsed, option
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import (
    Content,
    Effect,
    Layer,
    Weighted,
)
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import format_shape


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Flatten(Layer):
    """All values as one vector, with the channels first (PyTorch) or last (Keras)."""

    order: Literal["chw", "hwc"] = "chw"

    def content(self, *inputs: Content) -> Content:
        return Content("vector")

    def effect(self, *inputs: Shape) -> Effect:
        return Effect((prod(inputs[0]),))

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        values = inputs[0].compute(1)
        if self.order == "hwc":
            values = values.transpose(1, 2, 0)
        return Tensor(values.reshape(-1, 1, 1))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Linear(Weighted):
    """A fully connected layer. Its weights are outputs × inputs."""

    features: int
    in_features: int | None = None

    draws_weights = True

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
            raise UsageError(
                f"its weights take {self.in_features:,} inputs, but it gets {width:,}",
                self._fix_for(width),
            )
        biases = self.features if self.has_bias else 0
        weight_shape = (self.features, width)
        mult_adds = prod(weight_shape) + biases
        return Effect((self.features,), weight_shape, biases, mult_adds, reach="whole")

    def _fix_for(self, width: int) -> str:
        fix = f"It needs in_features={width}"
        if self.weights is not None:
            fix += f", and so {self.features}×{width} weights (outputs × inputs)"
            if self.features == width:
                return f"{fix}. If they are Keras's, transpose them."
        if self.in_features == width / 3:
            return f"{fix}. Or add {spell('gray', 'luma')} if it was made for grey images."
        return f"{fix}."

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        assert self.weights is not None
        sums = self.weights @ inputs[0].compute(1).ravel()
        if self.bias is not None:
            sums += np.array(self.bias, np.float32)
        return Tensor(sums.reshape(-1, 1, 1))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LinearKeys(WeightKeys):
    """The keys of a linear layer."""

    features: int | None = option(kinds.COUNT, None, "How many values it makes.")
    in_features: int | None = option(kinds.COUNT, None, "How many values it must be given.")

    def build(self) -> Layer:
        """Make the layer, and check that its sizes agree with its weights."""
        weights = self.weights
        features = self.features
        in_features = self.in_features
        if weights is not None:
            weights = weights.astype("float32", copy=False)
            if weights.ndim == 1:  # The weights of a single output.
                weights = weights[None]
            features = features or len(weights)
            in_features = in_features or weights.shape[-1]
            if weights.shape != (features, in_features):
                raise UsageError(
                    f"weights: found {format_shape(weights.shape)}, "
                    f"expected {format_shape((features, in_features))}",
                    "Write them as outputs × inputs.",
                )
        if features is None:
            raise UsageError("a linear layer needs `features` or `weights`")
        if self.bias and len(self.bias) not in (1, features):
            raise UsageError(f"bias: found {len(self.bias)} numbers, expected 1 or {features}")
        # An untrained layer has a bias unless the file says otherwise, as in PyTorch.
        has_default_bias = weights is None and "bias" not in self.given
        return Linear(
            features=features,
            in_features=in_features,
            weights=weights,
            bias=self.bias,
            has_bias=bool(self.bias) or self.has_bias or has_default_bias,
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Unflatten(Layer):
    """A vector's values as maps again, as at the start of a decoder."""

    shape: Shape
    order: Literal["chw", "hwc"] = "chw"  # The order in which the vector holds them.

    def content(self, *inputs: Content) -> Content:
        return Content("maps", self.shape[0])

    def effect(self, *inputs: Shape) -> Effect:
        if prod(inputs[0]) != prod(self.shape):
            raise UsageError(
                f"{format_shape(self.shape)} is {prod(self.shape):,} values, "
                f"but it gets {prod(inputs[0]):,}",
                "Change its shape, or the layer before it.",
            )
        return Effect(self.shape, reach="unknown")

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        values = inputs[0].compute(1)
        if self.order == "chw":
            return Tensor(values.reshape(self.shape))
        channels, height, width = self.shape
        channels_last = values.transpose(1, 2, 0).reshape(height, width, channels)
        return Tensor(channels_last.transpose(2, 0, 1))


def _maps_shape(value: object) -> Shape:
    first, middle, last = kinds.wholes(value, 1)
    return first, middle, last


def _unflatten(keys: Parsed) -> Layer:
    if "shape" not in keys:
        raise UsageError("an unflatten needs `shape`", "Give it as [channels, height, width].")
    return Unflatten(shape=keys["shape"], order=keys.get("order", "chw"))


_MAPS_SHAPE = Kind(_maps_shape, "three whole numbers from 1 up", {"type": ["array", "string"]})
_ORDER_KEY = {"order": Option(kinds.choice("chw", "hwc"), "chw as in PyTorch, or hwc as in Keras.")}
_LINEAR = LayerType(lambda keys: LinearKeys.from_values(keys).build(), LinearKeys.options())
TYPES = {
    "linear": _LINEAR,
    "fc": _LINEAR,
    "dense": _LINEAR,
    "flatten": LayerType(lambda keys: Flatten(order=keys.get("order", "chw")), _ORDER_KEY),
    "unflatten": LayerType(
        _unflatten, {"shape": Option(_MAPS_SHAPE, "[channels, height, width]."), **_ORDER_KEY}
    ),
}


def _torch_linear(
    in_features: OptionalCount, out_features: Count, bias: Switch = True
) -> list[Entry]:
    return [{"type": "linear", "in_features": in_features, "features": out_features, "bias": bias}]


def _torch_flatten(start_dim: DefaultOnly = 1, end_dim: DefaultOnly = -1) -> list[Entry]:
    return [{"type": "flatten"}]


def _torch_unflatten(dim: Number, unflattened_size: Annotated[Shape, _MAPS_SHAPE]) -> list[Entry]:
    if dim not in (1, -1):
        raise UsageError("dim: rgbconv unflattens only a vector", "Use dim=1.")
    return [{"type": "unflatten", "shape": unflattened_size}]


PYTORCH: Calls = {"Linear": _torch_linear, "Flatten": _torch_flatten, "Unflatten": _torch_unflatten}


def _keras_dense(
    units: Count, activation: KerasActivation = None, use_bias: Switch = True
) -> list[Entry]:
    return [{"type": "linear", "features": units, "bias": use_bias}, *keras_activation(activation)]


def _keras_flatten(data_format: DataFormat = None) -> list[Entry]:
    return [{"type": "flatten", "order": "hwc"}]


def _keras_reshape(target_shape: Annotated[Shape, _MAPS_SHAPE]) -> list[Entry]:
    height, width, channels = target_shape
    return [{"type": "unflatten", "shape": (channels, height, width), "order": "hwc"}]


KERAS: Calls = {"Dense": _keras_dense, "Flatten": _keras_flatten, "Reshape": _keras_reshape}
