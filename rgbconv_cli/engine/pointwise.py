"""Layers that compute each value from the values at the same place alone."""

from collections.abc import Callable, Sequence

import numpy as np

from rgbconv_cli.engine.maps import Array, Derived, Floats, Maps, Piece, as_slice
from rgbconv_cli.planning.layers import Activation


def _leaky_relu(values: Floats, slope: float) -> None:
    negative = np.minimum(values, 0)
    np.maximum(values, 0, out=values)
    values += negative * values.dtype.type(slope)


def _sigmoid(values: Floats) -> None:
    # For a negative x, 1 / (1 + exp(-x)) is written as exp(x) / (1 + exp(x)), so nothing overflows.
    powers = np.exp(-np.abs(values))
    np.divide(np.where(values < 0, powers, 1), 1 + powers, out=values)


def _round_to_bytes(values: Floats, name: str) -> None:
    from rgbconv_cli.engine.rounding import round_to_bytes  # Few jobs need it.

    round_to_bytes(values, name)


# Each function changes its values in place. exact_sums.py prepares the sums for the last two.
_ACTIVATION_FUNCTIONS: dict[str, Callable[..., object]] = {
    "relu": lambda values: np.maximum(values, 0, out=values),
    "leaky_relu": _leaky_relu,
    "sigmoid": _sigmoid,
    "tanh": lambda values: np.tanh(values, out=values),
    "abs": lambda values: np.abs(values, out=values),
    "clip": lambda values, low, high: values.clip(low, high, out=values),
    "uint8": lambda values: _round_to_bytes(values, "uint8"),
    "uint8_floor": lambda values: _round_to_bytes(values, "uint8_floor"),
}


def activate(values: Floats, activation: Activation | None) -> Floats:
    """Apply an activation in place, and return the same array."""
    if activation:
        _ACTIVATION_FUNCTIONS[activation.name](values, *activation.arguments)
    return values


def softmax(values: Floats, axis: int | tuple[int, ...]) -> Floats:
    """Turn scores into probabilities that add up to 1 along `axis`."""
    powers: Floats = np.exp(values - values.max(axis, keepdims=True))
    powers /= powers.sum(axis, keepdims=True)
    return powers


class Activated(Derived):
    """A result after an activation function."""

    def __init__(self, source: Maps, activation: Activation) -> None:
        super().__init__(source)
        self.activation = activation

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)
        activate(out, self.activation)

    def rounding(self, piece: Piece) -> Array:
        # See how far the activation moves when its input moves by the rounding error.
        sums = self.source.read(piece)
        error = self.source.rounding(piece)
        lower = activate((sums - error).astype(np.float32), self.activation)
        middle = activate(sums.copy(), self.activation)
        upper = activate((sums + error).astype(np.float32), self.activation)
        return np.asarray(np.maximum(abs(upper - middle), abs(lower - middle)))


class Normalized(Derived):
    """A result after batch normalisation, which comes to one gain and one offset for each map."""

    def __init__(self, source: Maps, gain: Array, offset: Array) -> None:
        super().__init__(source)
        self.gain = gain.astype(np.float32)[:, None, None]
        self.offset = offset.astype(np.float32)[:, None, None]

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)
        out *= self.gain[as_slice(piece.maps)]
        out += self.offset[as_slice(piece.maps)]

    def noise(self) -> Array:
        return self.source.noise() * np.abs(self.gain.ravel())

    def rounding(self, piece: Piece) -> Array:
        return self.source.rounding(piece) * np.abs(self.gain[as_slice(piece.maps)])

    def strengths(self) -> Array:
        # A large gain can make a weak filter strong again.
        strengths: Array = self.source.strengths() * np.abs(self.gain.ravel())
        return np.maximum(self.source.strengths(), strengths / (strengths.max() or 1))


class Summed(Derived):
    """The sum of several results of the same shape."""

    def __init__(self, terms: Sequence[Maps]) -> None:
        # The term that takes the most work decides how the sum is cut into pieces.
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
