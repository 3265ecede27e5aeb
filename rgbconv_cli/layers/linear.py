"""The end of a classifier: flatten and linear layers. A vector is held as N × 1 × 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Literal

import numpy as np

from rgbconv_cli.engine.maps import Maps
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import UsageError
from rgbconv_cli.layers.arguments import Calls
from rgbconv_cli.layers.keys import LayerType, WeightKeys
from rgbconv_cli.options import kinds
from rgbconv_cli.options.settings import Option, option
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


TYPES = {
    "linear": LayerType(lambda keys: LinearKeys.from_values(keys).build(), LinearKeys.options()),
    "flatten": LayerType(
        lambda keys: Flatten(order=keys.get("order", "chw")),
        {"order": Option(kinds.choice("chw", "hwc"), "chw as in PyTorch, or hwc as in Keras.")},
    ),
}

PYTORCH: Calls = {}
KERAS: Calls = {}
