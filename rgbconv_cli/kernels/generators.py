"""Kernels made from a formula, such as gaussian:2. One table feeds all that lists them."""

import re
from collections.abc import Callable
from math import ceil, cos, log, pi, radians, sin, sqrt
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError
from rgbconv_cli.options import kinds
from rgbconv_cli.planning import limits

# A Gabor filter's sigma for each pixel of wavelength, at a bandwidth of one octave.
_OCTAVE = 3 * sqrt(log(2) / 2) / pi


class Parameter(NamedTuple):
    name: str
    least: float | None = None
    default: float | None = None
    is_whole: bool = False

    def read(self, text: str) -> float:
        value = kinds.NUMBER.read(text, self.name)
        if self.least is not None and value < self.least:
            raise UsageError(f"{self.name}: found {text}, expected at least {self.least:g}")
        if self.is_whole and not value.is_integer():
            raise UsageError(f"{self.name}: found {text}, expected a whole number")
        return value


class Generator(NamedTuple):
    make: Callable[..., Array]
    parameters: tuple[Parameter, ...]
    example: str  # Its arguments.
    description: str


def _offsets(radius: float) -> Array:
    limits.check(
        "the side of its window", 2 * int(radius) + 1, limits.WINDOW_SIDE, "Make it smaller."
    )
    return np.arange(-int(radius), int(radius) + 1, dtype=np.float64)


def _bell(sigma: float) -> Array:
    bell: Array = np.exp(-((_offsets(4 * sigma + 0.5) / sigma) ** 2) / 2)
    return bell / bell.sum()  # type: ignore[no-any-return]


def _gaussian(sigma: float) -> Array:
    return np.outer(_bell(sigma), _bell(sigma))


def _box(size: float) -> Array:
    _offsets((size - 1) / 2)
    return np.full((int(size), int(size)), 1 / size**2)


def _disk(radius: float) -> Array:
    squares = _offsets(radius) ** 2
    return _summing_to_one(np.add.outer(squares, squares) <= radius**2)


def _turned(radius: float, degrees: float) -> tuple[Array, Array]:
    """Each tap's distance along a direction, clockwise from the right, and across it."""
    x, angle = _offsets(radius), radians(degrees % 360)
    return x * cos(angle) + x[:, None] * sin(angle), x[:, None] * cos(angle) - x * sin(angle)


def _motion(length: float, degrees: float) -> Array:
    """How much of each pixel a line of that length covers."""
    along, across = _turned(ceil(length / 2), -degrees)
    cover = ((length + 1) / 2 - abs(along)).clip(0, 1) * (1 - abs(across)).clip(0, 1)
    cover = cover.round(9)
    return _summing_to_one(cover[cover.any(1)][:, cover.any(0)])


def _unsharp(sigma: float, amount: float) -> Array:
    weights = -amount * _gaussian(sigma)
    weights[len(weights) // 2, len(weights) // 2] += 1 + amount
    return weights


def _log(sigma: float) -> Array:
    bell = _bell(sigma)
    curvature = np.outer(bell * (_offsets(len(bell) // 2) ** 2 - sigma**2) / sigma**4, bell)
    return _summing_to_zero(curvature + curvature.T, _gaussian(sigma))


def _dog(first: float, second: float) -> Array:
    if first == second:
        raise UsageError("two equal Gaussians have no difference")
    bells = _gaussian(first), _gaussian(second)
    side = max(map(len, bells))
    narrow, wide = (np.pad(bell, (side - len(bell)) // 2) for bell in bells)
    return np.asarray(narrow - wide)


def _gabor(wavelength: float, degrees: float) -> Array:
    sigma = _OCTAVE * wavelength
    along, across = _turned(ceil(3 * sigma), degrees)
    envelope = np.exp(-(along**2 + across**2) / (2 * sigma**2)) / (2 * pi * sigma**2)
    return _summing_to_zero(envelope * np.cos(2 * pi * along / wavelength), envelope)


def _summing_to_one(weights: Array) -> Array:
    return np.asarray(weights / weights.sum())


def _summing_to_zero(weights: Array, envelope: Array) -> Array:
    return np.asarray(weights - envelope * (weights.sum() / envelope.sum()))


_SIGMA, _DEGREES = Parameter("SIGMA", 0.001), Parameter("DEGREES", default=0)
GENERATORS = {
    "gaussian": Generator(_gaussian, (_SIGMA,), "2", "A Gaussian blur."),
    "box": Generator(
        _box, (Parameter("SIZE", 1, is_whole=True),), "5", "A blur: the mean of a square."
    ),
    "disk": Generator(
        _disk, (Parameter("RADIUS", 0),), "4", "A blur: the mean of a disk, as from a lens."
    ),
    "motion": Generator(
        _motion,
        (Parameter("LENGTH", 1), _DEGREES),
        "15:30",
        "A blur along a line, as from a moving camera.",
    ),
    "unsharp": Generator(
        _unsharp,
        (_SIGMA, Parameter("AMOUNT", default=1)),
        "2",
        "Sharpens by adding the difference from a Gaussian.",
    ),
    "log": Generator(
        _log, (Parameter("SIGMA", 0.3),), "2", "The Laplacian of a Gaussian: edges and spots."
    ),
    "dog": Generator(_dog, (_SIGMA, _SIGMA), "1:3", "The first Gaussian less the second: edges."),
    "gabor": Generator(
        _gabor,
        (Parameter("WAVELENGTH", 2), _DEGREES),
        "8:45",
        "Stripes of one width and direction.",
    ),
}


def usage(name: str) -> str:
    """
    >>> usage("motion")
    'motion:LENGTH[:DEGREES]'
    """
    parts = (
        f":{one.name}" if one.default is None else f"[:{one.name}]"
        for one in GENERATORS[name].parameters
    )
    return name + "".join(parts)


def is_generated(text: str) -> bool:
    return text.partition(":")[0].strip().lower() in GENERATORS


def generate(text: str) -> tuple[str, Array, str]:
    """The kernel's name in its plainest spelling, its weights and its description."""
    if re.search(r"[,+|;>\s][a-z]{3}", text.strip()):
        raise UsageError(
            "this is one kernel", "For example, to chain two: -k gaussian:2 --then sobel"
        )
    name, *given = (part.strip() for part in text.lower().split(":"))
    generator = GENERATORS[name]
    needed = sum(one.default is None for one in generator.parameters)
    try:
        if not needed <= len(given) <= len(generator.parameters):
            raise UsageError(f"expected {usage(name)}")
        values = [one.read(part) for one, part in zip(generator.parameters, given, strict=False)]
        defaults = [one.default for one in generator.parameters[len(values) :]]
        weights = generator.make(*values, *defaults)
    except UsageError as error:
        fix = f"{error.fix} For example: {name}:{generator.example}".strip()
        raise type(error)(error.problem, fix) from None
    spelled = (repr(value).removesuffix(".0") for value in values)
    return ":".join([name, *spelled]), weights, generator.description
