"""Layers that change each value where it stands."""

from collections.abc import Callable, Sequence

import numpy as np

from rgbconv_cli.engine.maps import Array, Derived, Floats, Maps, Piece, as_slice
from rgbconv_cli.planning.layers import Activation, BatchNorm


def _leaky_relu(values: Floats, slope: float) -> None:
    negative = np.minimum(values, 0)
    np.maximum(values, 0, out=values)
    values += negative * np.float32(slope)


def _sigmoid(values: Floats) -> None:
    small = np.exp(-np.abs(values))  # At most 1, so nothing overflows.
    np.divide(np.where(values < 0, small, 1), 1 + small, out=values)


_IN_PLACE: dict[str, Callable[..., object]] = {
    "relu": lambda values: np.maximum(values, 0, out=values),
    "leaky_relu": _leaky_relu,
    "sigmoid": _sigmoid,
    "tanh": lambda values: np.tanh(values, out=values),
    "abs": lambda values: np.abs(values, out=values),
    "clip": lambda values, low, high: values.clip(low, high, out=values),
    "uint8": lambda values: np.rint(values.clip(0, 255, out=values), out=values),
    "uint8_floor": lambda values: np.floor(values.clip(0, 255, out=values), out=values),
}


def activate(values: Floats, activation: Activation | None) -> Floats:
    """Apply an activation in place."""
    if activation:
        _IN_PLACE[activation.name](values, *activation.arguments)
    return values


def softmax(values: Floats, axis: int | tuple[int, ...]) -> Floats:
    powers: Floats = np.exp(values - values.max(axis, keepdims=True))
    powers /= powers.sum(axis, keepdims=True)
    return powers


class Activated(Derived):
    def __init__(self, source: Maps, activation: Activation) -> None:
        super().__init__(source)
        self.activation = activation

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)
        activate(out, self.activation)

    def rounding(self, piece: Piece) -> Array:
        sums, slack = self.source.read(piece), self.source.rounding(piece)
        lower, middle, upper = (
            activate((sums + sign * slack).astype(np.float32), self.activation)
            for sign in (-1, 0, 1)
        )
        return np.asarray(np.maximum(abs(upper - middle), abs(lower - middle)))


class Normalized(Derived):
    """Batch normalisation as one gain and one offset per map."""

    def __init__(self, source: Maps, layer: BatchNorm) -> None:
        super().__init__(source)

        def column(values: Floats | Sequence[float] | None, default: float) -> Array:
            given = np.full(self.shape[0], default) if values is None else values
            return np.array(given, np.float64)[:, None, None]

        gain = column(layer.weights, 1) / np.sqrt(column(layer.variance, 1) + layer.eps)
        self.gain = gain.astype(np.float32)
        self.offset = (column(layer.bias, 0) - column(layer.mean, 0) * gain).astype(np.float32)

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)
        out *= self.gain[as_slice(piece.maps)]
        out += self.offset[as_slice(piece.maps)]

    def noise(self) -> Array:
        return self.source.noise() * np.abs(self.gain.ravel())

    def rounding(self, piece: Piece) -> Array:
        return self.source.rounding(piece) * np.abs(self.gain[as_slice(piece.maps)])

    def strengths(self) -> Array:
        """A gain can revive a weak filter."""
        strengths: Array = self.source.strengths() * np.abs(self.gain.ravel())
        return np.maximum(self.source.strengths(), strengths / (strengths.max() or 1))


class Summed(Derived):
    def __init__(self, terms: Sequence[Maps]) -> None:
        # The dearest term decides how the sum is cut into pieces.
        first, *self.others = sorted(terms, key=lambda term: -term.mult_adds_per_value)
        super().__init__(first)

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)
        for term in self.others:
            out += term.read(piece)

    def noise(self) -> Array:
        return np.asarray(sum(term.noise() for term in (self.source, *self.others)))

    def rounding(self, piece: Piece) -> Array:
        return np.asarray(sum(term.rounding(piece) for term in (self.source, *self.others)))

    def strengths(self) -> Array:
        return np.ones(self.shape[0])
