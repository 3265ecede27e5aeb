"""Layers that bring their values to a mean of 0 and a variance of 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rgbconv_cli.engine.maps import Array, Maps
from rgbconv_cli.engine.pointwise import Normalized
from rgbconv_cli.errors import UsageError
from rgbconv_cli.layers.arguments import Calls
from rgbconv_cli.layers.keys import VECTOR, LayerType, Numbers, WeightKeys
from rgbconv_cli.options import kinds
from rgbconv_cli.options.settings import option
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import (
    Content,
    Effect,
    Layer,
    Weighted,
)
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.words import counted


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BatchNorm(Weighted):
    """Batch normalisation at inference: (x - mean) / sqrt(variance + eps) × weights + bias."""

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
        return Effect(shape, weight_shape=(channels,), biases=channels, mult_adds=2 * channels)

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        channels = step.output_shape[0]
        deviation = np.sqrt(_per_map(self.variance, 1, channels) + self.eps)
        gain = _per_map(self.weights, 1, channels) / deviation
        offset = _per_map(self.bias, 0, channels) - _per_map(self.mean, 0, channels) * gain
        return Normalized(inputs[0], gain, offset)


def _per_map(values: Array | Sequence[float] | None, default: float, maps: int) -> Array:
    """Return one number for each map: the given ones, or else the default."""
    return np.full(maps, default if values is None else values, np.float64)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BatchNormKeys(WeightKeys):
    """The keys of a batch norm."""

    mean: Numbers | None = option(VECTOR, None, "The running mean.")
    var: Numbers | None = option(VECTOR, None, "The running variance.")
    eps: float = option(kinds.NUMBER, 1e-5, "Added to the variance; 1e-5 by default.")

    def build(self) -> Layer:
        """Make the layer."""
        weights = None if self.weights is None else self.weights.astype("float32").ravel()
        return BatchNorm(
            weights=weights, bias=self.bias, mean=self.mean, variance=self.var, eps=self.eps
        )


TYPES = {
    "batchnorm": LayerType(
        lambda keys: BatchNormKeys.from_values(keys).build(), BatchNormKeys.options()
    ),
}

PYTORCH: Calls = {}
KERAS: Calls = {}
