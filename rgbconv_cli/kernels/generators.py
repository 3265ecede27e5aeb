"""Kernels made from a formula, such as gaussian:2. `GENERATORS` lists them all."""

import re
from collections.abc import Callable
from math import ceil, cos, log, pi, radians, sin, sqrt
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError
from rgbconv_cli.options import kinds
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import format_shape

# A Gabor filter's sigma for each pixel of wavelength, at a bandwidth of one octave.
_GABOR_SIGMA_PER_WAVELENGTH = 3 * sqrt(log(2) / 2) / pi
# How many sigmas a window reaches from its centre, as in SciPy and in scikit-image.
_GAUSSIAN_REACH = 4
_GABOR_REACH = 3
# Sines and cosines leave tiny errors. Rounding them away keeps a motion blur's window small.
_MOTION_DECIMALS = 9
# A separator and then a word, as in "gaussian:2,sobel": the user has tried to write a chain.
_SECOND_KERNEL = r"[,+|;>\s][a-z]{3}"


class Parameter(NamedTuple):
    """One of the numbers after a generator's name. It is required unless it has a default."""

    name: str
    minimum: float | None = None
    default: float | None = None
    is_whole: bool = False

    def read(self, text: str) -> float:
        """Parse and check the parameter's value."""
        value = kinds.NUMBER.read(text, self.name)
        if self.minimum is not None and value < self.minimum:
            raise UsageError(f"{self.name}: found {text}, expected at least {self.minimum:g}")
        if self.is_whole and not value.is_integer():
            raise UsageError(f"{self.name}: found {text}, expected a whole number")
        return value


class Generator(NamedTuple):
    """A formula that makes 2-D weights from a few numbers."""

    make: Callable[..., Array]  # It takes the window's size, or None, and then the parameters.
    parameters: tuple[Parameter, ...]
    example: str  # Typical values of the parameters, as they are typed.
    description: str


def _check_side(side: int) -> None:
    limits.check("the side of its window", side, limits.WINDOW_SIDE, "Make it smaller.")


def _offsets(radius: float, size: Pair | None) -> tuple[Array, Array]:
    """Return each cell's distance below the centre, as a column, and right of it, as a row.

    The window reaches as far as `radius`, unless the user has given its `size`.
    """
    height, width = size or (2 * int(radius) + 1,) * 2
    _check_side(max(height, width))
    y = np.arange(height, dtype=np.float64) - height // 2
    x = np.arange(width, dtype=np.float64) - width // 2
    return y[:, None], x


def _gaussian_offsets(sigma: float, size: Pair | None) -> tuple[Array, Array]:
    return _offsets(_GAUSSIAN_REACH * sigma + 0.5, size)


def _bell(offsets: Array, sigma: float) -> Array:
    return _summing_to_one(np.exp(-((offsets / sigma) ** 2) / 2))


def _gaussian(size: Pair | None, sigma: float) -> Array:
    y, x = _gaussian_offsets(sigma, size)
    return np.asarray(_bell(y, sigma) * _bell(x, sigma))


def _box(size: Pair | None, side: float) -> Array:
    if size and size != (side, side):
        raise UsageError(f"a box has its size already, so {spell('kernel_size')} cannot change it")
    _check_side(int(side))
    return np.full((int(side), int(side)), 1 / side**2)


def _disk(size: Pair | None, radius: float) -> Array:
    y, x = _offsets(radius, size)
    return _summing_to_one(y**2 + x**2 <= radius**2)


def _rotated_coordinates(radius: float, size: Pair | None, degrees: float) -> tuple[Array, Array]:
    """Return each cell's distance along a direction, clockwise from the right, and across it."""
    y, x = _offsets(radius, size)
    angle = radians(degrees % 360)
    return x * cos(angle) + y * sin(angle), y * cos(angle) - x * sin(angle)


def _motion(size: Pair | None, length: float, degrees: float) -> Array:
    """Weigh each pixel by how much of it a line of this length covers."""
    along, across = _rotated_coordinates(ceil(length / 2), size, -degrees)
    coverage = ((length + 1) / 2 - abs(along)).clip(0, 1) * (1 - abs(across)).clip(0, 1)
    coverage = coverage.round(_MOTION_DECIMALS)
    if size:
        return _summing_to_one(coverage)
    covered_rows, covered_columns = coverage.any(axis=1), coverage.any(axis=0)
    return _summing_to_one(coverage[covered_rows][:, covered_columns])


def _unsharp(size: Pair | None, sigma: float, amount: float) -> Array:
    weights = -amount * _gaussian(size, sigma)
    height, width = weights.shape
    weights[height // 2, width // 2] += 1 + amount
    return weights


def _laplacian_of_gaussian(size: Pair | None, sigma: float) -> Array:
    y, x = _gaussian_offsets(sigma, size)
    column, row = _bell(y, sigma), _bell(x, sigma)
    vertical = (column * (y**2 - sigma**2) / sigma**4) * row
    horizontal = column * (row * (x**2 - sigma**2) / sigma**4)
    return _summing_to_zero(vertical + horizontal, column * row)


def _difference_of_gaussians(size: Pair | None, first_sigma: float, second_sigma: float) -> Array:
    if first_sigma == second_sigma:
        raise UsageError("two equal Gaussians have no difference")
    first, second = _gaussian(size, first_sigma), _gaussian(size, second_sigma)
    side = max(len(first), len(second))
    first = np.pad(first, (side - len(first)) // 2)
    second = np.pad(second, (side - len(second)) // 2)
    return np.asarray(first - second)


def _gabor(size: Pair | None, wavelength: float, degrees: float) -> Array:
    sigma = _GABOR_SIGMA_PER_WAVELENGTH * wavelength
    along, across = _rotated_coordinates(ceil(_GABOR_REACH * sigma), size, degrees)
    envelope = np.exp(-(along**2 + across**2) / (2 * sigma**2)) / (2 * pi * sigma**2)
    return _summing_to_zero(envelope * np.cos(2 * pi * along / wavelength), envelope)


def _summing_to_one(weights: Array) -> Array:
    return np.asarray(weights / weights.sum())


def _summing_to_zero(weights: Array, envelope: Array) -> Array:
    """Subtract just so much of the envelope that a flat area gives 0."""
    return np.asarray(weights - envelope * (weights.sum() / envelope.sum()))


_SIGMA = Parameter("SIGMA", minimum=0.001)
_DEGREES = Parameter("DEGREES", default=0)
GENERATORS = {
    "gaussian": Generator(_gaussian, (_SIGMA,), "2", "Blurs with a Gaussian."),
    "box": Generator(
        _box,
        (Parameter("SIZE", minimum=1, is_whole=True),),
        "5",
        "Blurs with the mean of a square.",
    ),
    "disk": Generator(
        _disk,
        (Parameter("RADIUS", minimum=0),),
        "4",
        "Blurs with the mean of a disk, as a lens does.",
    ),
    "motion": Generator(
        _motion,
        (Parameter("LENGTH", minimum=1), _DEGREES),
        "15:30",
        "Blurs along a line, as a moving camera does.",
    ),
    "unsharp": Generator(
        _unsharp,
        (_SIGMA, Parameter("AMOUNT", default=1)),
        "2",
        "Sharpens by adding the difference from a Gaussian.",
    ),
    "log": Generator(
        _laplacian_of_gaussian,
        (Parameter("SIGMA", minimum=0.3),),
        "2",
        "Finds edges and spots with the Laplacian of a Gaussian.",
    ),
    "dog": Generator(
        _difference_of_gaussians,
        (_SIGMA, _SIGMA),
        "1:3",
        "Finds edges with the first Gaussian minus the second.",
    ),
    "gabor": Generator(
        _gabor,
        (Parameter("WAVELENGTH", minimum=2), _DEGREES),
        "8:45",
        "Finds stripes.",
    ),
}


def usage(name: str) -> str:
    """Show how a generator's name and parameters are typed.

    >>> usage("motion")
    'motion:LENGTH[:DEGREES]'
    """
    parts = (
        f":{parameter.name}" if parameter.default is None else f"[:{parameter.name}]"
        for parameter in GENERATORS[name].parameters
    )
    return name + "".join(parts)


def is_generated(text: str) -> bool:
    """Tell whether the text starts with the name of a generator."""
    return text.partition(":")[0].strip().lower() in GENERATORS


def generate(text: str, size: Pair | None = None) -> tuple[str, Array, str]:
    """Make a kernel, and return its name in the plainest spelling, its weights and description.

    With a `size`, the formula fills that window, and its sum is the same as without.
    """
    if re.search(_SECOND_KERNEL, text.strip()):
        raise UsageError(
            "this is one kernel",
            f"For example, to chain two, give {spell('kernel', 'gaussian:2')} "
            f"and {spell('then', 'sobel')}.",
        )
    if size and any(side % 2 == 0 for side in size):
        raise UsageError(
            f"a window of {format_shape(size)} has no centre",
            f"Use odd sides, as in {spell('kernel_size', 3)}.",
        )
    name, *typed_values = (part.strip() for part in text.lower().split(":"))
    generator = GENERATORS[name]
    parameters = generator.parameters
    required = sum(parameter.default is None for parameter in parameters)
    try:
        if not required <= len(typed_values) <= len(parameters):
            raise UsageError(f"expected {usage(name)}")
        values = list(map(Parameter.read, parameters, typed_values))
        defaults = [parameter.default for parameter in parameters[len(values) :]]
        weights = generator.make(size, *values, *defaults)
    except UsageError as error:
        fix = f"{error.fix} For example: {name}:{generator.example}".strip()
        raise type(error)(error.problem, fix) from None
    plain_values = (repr(value).removesuffix(".0") for value in values)
    full_name = ":".join([name, *plain_values])
    if size:
        height, width = size
        full_name += f"-{height}x{width}"
    return full_name, weights, generator.description
