"""Activation functions and the softmax. The class `Pointwise` is in planning/layers.py."""

from collections.abc import Sequence
from functools import partial

from rgbconv_cli.engine.maps import Maps
from rgbconv_cli.engine.pointwise import softmax
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.layers.arguments import Calls
from rgbconv_cli.layers.keys import LayerType
from rgbconv_cli.options import kinds
from rgbconv_cli.options.settings import Option, Parsed
from rgbconv_cli.planning.layers import (
    ACTIVATIONS,
    Activation,
    Layer,
    Magnitude,
    Pointwise,
)
from rgbconv_cli.planning.plan import Step


class Softmax(Layer):
    """The softmax over a vector, or over the maps at each pixel."""

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        return Tensor(softmax(inputs[0].compute(1), 0))


def _pointwise(name: str, keys: Parsed) -> Layer:
    """Make an activation layer. The keys of its type are its arguments, in order."""
    defaults = zip(TYPES[name].keys, ACTIVATIONS[name], strict=True)
    arguments = tuple(keys.get(key, default) for key, default in defaults)
    return Pointwise(activation=Activation(name, arguments))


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
    "softmax": LayerType(lambda _: Softmax()),
}

PYTORCH: Calls = {}
KERAS: Calls = {}
