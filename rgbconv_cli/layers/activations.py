"""Activation functions and the softmax. The class `Pointwise` is in planning/layers.py."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Annotated, Literal

import numpy as np

from rgbconv_cli.engine.curves import CURVES, Curved
from rgbconv_cli.engine.maps import Maps
from rgbconv_cli.engine.pointwise import softmax
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import UsageError
from rgbconv_cli.layers.arguments import (
    Calls,
    Count,
    DefaultOnly,
    Entry,
    Ignored,
    Number,
    OptionalNumber,
    without_arguments,
)
from rgbconv_cli.layers.keys import LayerType, WeightKeys, check_channels, check_length
from rgbconv_cli.options import kinds
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.settings import Option, Parsed
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import (
    ACTIVATIONS,
    Activation,
    Effect,
    Layer,
    Magnitude,
    Pointwise,
    Weighted,
)
from rgbconv_cli.planning.plan import Step


class ReLU6(Pointwise):
    """A clip to 0..6, under its usual name."""

    @property
    def type(self) -> str:
        return "relu6"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Curve(Layer):
    """One of the activation functions that only networks have, such as `gelu`."""

    function: str
    arguments: tuple[float, ...] = ()

    is_local = True

    @property
    def type(self) -> str:
        return self.function

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        return Curved(inputs[0], self.function, self.arguments)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PReLU(Weighted):
    """A leaky ReLU whose slopes are learned."""

    per: Literal["layer", "channel", "value"] = "layer"  # What has a slope of its own.
    channels: int | None = None
    slope: float = 0.25  # Every slope starts as this.

    def effect(self, *inputs: Shape) -> Effect:
        (shape,) = inputs
        check_channels(self.channels, shape)
        weight_shape = {"layer": (1,), "channel": shape[:1], "value": shape}[self.per]
        check_length("weights", self.weights, prod(weight_shape))
        return Effect(shape, weight_shape, mult_adds=prod(weight_shape))

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        values = inputs[0].compute(1)
        slopes = np.full(1, self.slope, np.float32) if self.weights is None else self.weights
        slopes = slopes.reshape(values.shape if slopes.size == values.size else (-1, 1, 1))
        return Tensor(np.where(values < 0, values * slopes, values))


def _prelu(keys: Parsed) -> Layer:
    stated = {name: keys[name] for name in ("per", "channels", "slope") if name in keys}
    if "weights" not in keys:
        return PReLU(**stated)
    weights = keys["weights"].astype("float32").ravel()
    stated.setdefault("per", "layer" if len(weights) == 1 else "channel")
    return PReLU(weights=weights, **stated)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Softmax(Layer):
    """The softmax over a vector, or by default over the maps at each pixel."""

    dim: int = 1  # As PyTorch counts: the batch is 0, and the last axis is -1.
    is_logarithm: bool = False

    @property
    def type(self) -> str:
        return "logsoftmax" if self.is_logarithm else "softmax"

    def effect(self, *inputs: Shape) -> Effect:
        (shape,) = inputs
        if abs(self.dim) > len(shape):
            raise UsageError(f"a vector has no axis {self.dim}", "Use dim=1.")
        return Effect(shape, reach="near" if self._axis(shape) == 0 else "unknown")

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        values = inputs[0].compute(1)
        axis = self._axis(step.output_shape)
        if not self.is_logarithm:
            return Tensor(softmax(values, axis))
        values -= values.max(axis, keepdims=True)
        return Tensor(values - np.log(np.exp(values).sum(axis, keepdims=True)))

    def _axis(self, shape: Shape) -> int:
        return self.dim - 1 if self.dim > 0 else len(shape) + self.dim


_DIMS = (1, 2, 3, -1, -2, -3)
_DIM = Kind(
    lambda value: _DIMS[_DIMS.index(kinds.number(value))],
    "1, 2, 3, -1, -2 or -3; axis 0 is the batch",
    {"enum": list(_DIMS)},
)
_SOFTMAX_KEYS = {"dim": Option(_DIM, "The axis, as in PyTorch; by default 1, the channels.")}


def _pointwise(name: str, keys: Parsed) -> Layer:
    """Make an activation layer. The keys of its type are its arguments, in order."""
    defaults = zip(TYPES[name].keys, ACTIVATIONS[name], strict=True)
    arguments = tuple(keys.get(key, default) for key, default in defaults)
    return Pointwise(activation=Activation(name, arguments))


def _curve(name: str, keys: Parsed) -> Layer:
    return Curve(function=name)


TYPES: dict[str, LayerType] = {
    **{name: LayerType(partial(_pointwise, name)) for name in ACTIVATIONS},
    "leaky_relu": LayerType(
        partial(_pointwise, "leaky_relu"), {"slope": Option(kinds.NUMBER, "0.01 by default.")}
    ),
    "clip": LayerType(
        partial(_pointwise, "clip"),
        {
            "min": Option(kinds.NUMBER, "0 by default."),
            "max": Option(kinds.NUMBER, "255 by default."),
        },
    ),
    "magnitude": LayerType(lambda _: Magnitude()),
    "relu6": LayerType(lambda _: ReLU6(activation=Activation("clip", (0, 6)))),
    **{name: LayerType(partial(_curve, name)) for name in CURVES},
    "elu": LayerType(
        lambda keys: Curve(function="elu", arguments=(keys.get("alpha", 1),)),
        {"alpha": Option(kinds.NUMBER, "1 by default.")},
    ),
    "prelu": LayerType(
        _prelu,
        {
            **WeightKeys.options("weights"),
            "per": Option(kinds.choice("layer", "channel", "value"), "What has its own slope."),
            "slope": Option(kinds.NUMBER, "Every slope, if there are no weights; 0.25 by default."),
            "channels": Option(kinds.COUNT, "How many channels it must be given."),
        },
    ),
    "softmax": LayerType(lambda keys: Softmax(dim=keys.get("dim", 1)), _SOFTMAX_KEYS),
    "logsoftmax": LayerType(
        lambda keys: Softmax(dim=keys.get("dim", 1), is_logarithm=True), _SOFTMAX_KEYS
    ),
}


def _torch_plain(layer_type: str, inplace: Ignored = False) -> list[Entry]:
    return [{"type": layer_type}]


def _torch_leaky_relu(negative_slope: Number = 0.01, inplace: Ignored = False) -> list[Entry]:
    return [{"type": "leaky_relu", "slope": negative_slope}]


def _torch_hardtanh(
    min_val: Number = -1, max_val: Number = 1, inplace: Ignored = False
) -> list[Entry]:
    return [{"type": "clip", "min": min_val, "max": max_val}]


def _elu(alpha: Number = 1, inplace: Ignored = False) -> list[Entry]:
    return [{"type": "elu", "alpha": alpha}]


def _torch_gelu(approximate: Annotated[str, kinds.choice("none", "tanh")] = "none") -> list[Entry]:
    return [{"type": "gelu_tanh" if approximate == "tanh" else "gelu"}]


def _torch_softplus(beta: DefaultOnly = 1, threshold: DefaultOnly = 20) -> list[Entry]:
    return [{"type": "softplus"}]


def _torch_softmax(layer_type: str, dim: Annotated[int | None, _DIM] = None) -> list[Entry]:
    return [{"type": layer_type, "dim": dim}]


def _torch_prelu(num_parameters: Count = 1, init: Number = 0.25) -> list[Entry]:
    if num_parameters == 1:
        return [{"type": "prelu", "slope": init}]
    return [{"type": "prelu", "slope": init, "per": "channel", "channels": num_parameters}]


PYTORCH: Calls = {
    "ReLU": partial(_torch_plain, "relu"),
    "ReLU6": partial(_torch_plain, "relu6"),
    "SiLU": partial(_torch_plain, "silu"),
    "SELU": partial(_torch_plain, "selu"),
    "Mish": partial(_torch_plain, "mish"),
    "Hardswish": partial(_torch_plain, "hardswish"),
    "Hardsigmoid": partial(_torch_plain, "hardsigmoid"),
    "Sigmoid": without_arguments("sigmoid"),
    "Tanh": without_arguments("tanh"),
    "LeakyReLU": _torch_leaky_relu,
    "Hardtanh": _torch_hardtanh,
    "ELU": _elu,
    "GELU": _torch_gelu,
    "Softplus": _torch_softplus,
    "PReLU": _torch_prelu,
    "Softmax": partial(_torch_softmax, "softmax"),
    "Softmax2d": without_arguments("softmax"),
    "LogSoftmax": partial(_torch_softmax, "logsoftmax"),
}

# Keras's name for each activation function, with the entries that it stands for.
_KERAS_FUNCTIONS: dict[str, list[Entry]] = {
    "linear": [],
    "leaky_relu": [{"type": "leaky_relu", "slope": 0.2}],  # The layer LeakyReLU has 0.3.
    "swish": [{"type": "silu"}],
    "hard_silu": [{"type": "hardswish"}],
    "hard_swish": [{"type": "hardswish"}],
    "hard_sigmoid": [{"type": "hardsigmoid"}],
    "log_softmax": [{"type": "logsoftmax"}],
    **{name: [{"type": name}] for name in ("relu", "relu6", "sigmoid", "tanh", "softmax")},
    **{name: [{"type": name}] for name in ("silu", "gelu", "elu", "selu", "mish", "softplus")},
}
KerasActivation = Annotated[str | None, kinds.choice(*_KERAS_FUNCTIONS)]


def keras_activation(activation: KerasActivation) -> list[Entry]:
    """Return the entries that follow a Keras layer with this `activation`."""
    return _KERAS_FUNCTIONS[activation or "linear"]


def _keras_activation_layer(activation: KerasActivation) -> list[Entry]:
    return keras_activation(activation) or [{"type": "identity"}]


def _keras_relu(
    max_value: OptionalNumber = None, negative_slope: Number = 0, threshold: DefaultOnly = 0
) -> list[Entry]:
    if max_value is not None and negative_slope:
        raise UsageError("rgbconv follows max_value or negative_slope, but not both at once")
    if max_value is not None:
        return [{"type": "clip", "min": 0, "max": max_value}]
    return [{"type": "leaky_relu", "slope": negative_slope} if negative_slope else {"type": "relu"}]


def _keras_leaky_relu(negative_slope: Number = 0.3, *, alpha: OptionalNumber = None) -> list[Entry]:
    """Keras 2 calls the slope `alpha`."""
    return [{"type": "leaky_relu", "slope": negative_slope if alpha is None else alpha}]


def _keras_prelu(
    alpha_initializer: Ignored = None, *, shared_axes: Annotated[Shape | None, kinds.COUNTS] = None
) -> list[Entry]:
    slopes_by_axes = {(): "value", (1, 2): "channel", (1, 2, 3): "layer"}
    axes = tuple(sorted(shared_axes or ()))
    if axes not in slopes_by_axes:
        raise UsageError("shared_axes: rgbconv follows only [1, 2] and [1, 2, 3]")
    return [{"type": "prelu", "slope": 0, "per": slopes_by_axes[axes]}]


def _keras_softmax(axis: DefaultOnly = -1) -> list[Entry]:
    return [{"type": "softmax"}]


KERAS: Calls = {
    "Activation": _keras_activation_layer,
    "ReLU": _keras_relu,
    "LeakyReLU": _keras_leaky_relu,
    "ELU": _elu,
    "PReLU": _keras_prelu,
    "Softmax": _keras_softmax,
}
