"""The smooth activation functions of modern networks, as PyTorch defines them."""

from collections.abc import Callable
from math import pi, sqrt

import numpy as np

from rgbconv_cli.engine.maps import Array, Derived, Floats, Maps, Piece

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805
# NumPy has no error function. These are the coefficients of formula 7.1.26 in Abramowitz and
# Stegun's Handbook of Mathematical Functions, which is right to 1.5e-7.
_ERF_STEP = 0.3275911
_ERF_POLYNOMIAL = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0)


def _gelu(x: Array) -> Array:
    """Multiply x by the probability that a standard normal value is below it."""
    z = np.abs(x) / sqrt(2)
    tail = np.polyval(_ERF_POLYNOMIAL, 1 / (1 + _ERF_STEP * z)) * np.exp(-z * z) / 2
    return np.asarray(x * np.where(x < 0, tail, 1 - tail))


def _elu(x: Array, alpha: float) -> Array:
    return np.where(x < 0, alpha * np.expm1(x), x)


CURVES: dict[str, Callable[..., Array]] = {
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": _gelu,
    "gelu_tanh": lambda x: x * (1 + np.tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2,
    "elu": _elu,
    "selu": lambda x: _SELU_SCALE * _elu(x, _SELU_ALPHA),
    "softplus": lambda x: np.logaddexp(x, 0),
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "hardsigmoid": lambda x: (x / 6 + 0.5).clip(0, 1),
    "hardswish": lambda x: x * (x / 6 + 0.5).clip(0, 1),
}


class Curved(Derived):
    """A result after one of these functions."""

    def __init__(self, source: Maps, function: str, arguments: tuple[float, ...]) -> None:
        super().__init__(source)
        self.function = CURVES[function]
        self.arguments = arguments

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)
        out[...] = self.function(out.astype(np.float64), *self.arguments)
