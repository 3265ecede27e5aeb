"""Some rows of one map, on their way from the sums to the rounding.

`FractionPlane` makes no error at all. `FloatPlane` takes the same steps in float64.
"""

from dataclasses import dataclass
from fractions import Fraction
from math import lcm
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.pointwise import activate
from rgbconv_cli.engine.pooling import pool_windows, window_sizes
from rgbconv_cli.engine.rounding import (
    BYTE_ROUNDINGS,
    divide,
    integer_type,
    move_onto_halves,
    round_floats,
)
from rgbconv_cli.exact.filters import as_fraction
from rgbconv_cli.planning.geometry import Sweep
from rgbconv_cli.planning.layers import Activation, Pool

# These activations turn a fraction into a fraction.
EXACT_ACTIVATIONS = ("relu", "leaky_relu", "abs", "clip", *BYTE_ROUNDINGS)


class PoolPart(NamedTuple):
    """The part of a pool's work that some rows of its result need."""

    pool: Pool
    sweep: Sweep
    rows: range
    first_input_row: int

    def combine(self, values: Array) -> Array:
        """Take the maximum or the sum of each window."""
        maps = values[np.newaxis]
        pooled = pool_windows(maps, self.pool, self.sweep, self.rows, self.first_input_row)
        return pooled.reshape(pooled.shape[1:])

    def sizes(self) -> Array:
        """Count the cells of each average."""
        return window_sizes(self.pool, self.sweep, self.rows)


@dataclass(frozen=True)
class FractionPlane:
    """Values that are whole numerators over one positive denominator."""

    numerators: Array
    denominator: int
    largest: int  # No numerator is larger in size. This decides which type they need.

    def scaled(self, factor: Fraction, bias: Fraction) -> "FractionPlane":
        """Compute factor × value + bias."""
        factor /= self.denominator
        denominator = lcm(factor.denominator, bias.denominator)
        multiplier, offset = int(factor * denominator), int(bias * denominator)
        largest = max(self.largest, 1) * abs(multiplier) + abs(offset)
        numerators = self._with_room_for(largest)
        if multiplier != 1:
            numerators = numerators * multiplier
        if offset:
            numerators = numerators + offset
        return FractionPlane(numerators, denominator, largest)

    def activated(self, activation: Activation) -> "FractionPlane":
        """Apply one of the EXACT_ACTIVATIONS."""
        arguments = map(as_fraction, activation.arguments)
        match activation.name:
            case "relu":
                return FractionPlane(np.maximum(self.numerators, 0), self.denominator, self.largest)
            case "abs":
                return FractionPlane(np.abs(self.numerators), self.denominator, self.largest)
            case "clip":
                return self._clipped(*arguments)
            case "leaky_relu":
                return self._leaky(*arguments)
        whole = FractionPlane(self.rounded(BYTE_ROUNDINGS[activation.name]), 1, self.largest)
        return whole._clipped(Fraction(0), Fraction(255))

    def pooled(self, part: PoolPart) -> "FractionPlane":
        """Apply a pool. An average only makes the denominator larger."""
        if part.pool.kind == "max":
            return FractionPlane(part.combine(self.numerators), self.denominator, self.largest)
        sizes = part.sizes().astype(np.int64)
        # Windows at the edge may have fewer cells, so all are brought to a common denominator.
        common_size = int(sizes.max())
        if sizes.min() != common_size:
            common_size = lcm(*np.unique(sizes).tolist())
        largest = max(self.largest, 1) * common_size
        sums = part.combine(self._with_room_for(largest))
        sums *= common_size // sizes.astype(sums.dtype)
        return FractionPlane(sums, self.denominator * common_size, largest)

    def rounded(self, rounding: str) -> Array:
        """Round to whole numbers."""
        numerators = self._with_room_for(self.largest + self.denominator)
        return divide(numerators, self.denominator, rounding)

    def _clipped(self, low: Fraction, high: Fraction) -> "FractionPlane":
        denominator = lcm(self.denominator, low.denominator, high.denominator)
        multiplier = denominator // self.denominator
        bounds = int(low * denominator), int(high * denominator)
        largest_bound = max(map(abs, bounds))
        numerators = self._with_room_for(max(max(self.largest, 1) * multiplier, largest_bound))
        return FractionPlane((numerators * multiplier).clip(*bounds), denominator, largest_bound)

    def _leaky(self, slope: Fraction) -> "FractionPlane":
        largest = max(self.largest, 1) * max(abs(slope.numerator), slope.denominator)
        numerators = self._with_room_for(largest)
        negatives = np.minimum(numerators, 0) * slope.numerator
        positives = np.maximum(numerators, 0) * slope.denominator
        return FractionPlane(negatives + positives, self.denominator * slope.denominator, largest)

    def _with_room_for(self, largest: int) -> Array:
        """Return the numerators in a type that holds both them and this number."""
        return self.numerators.astype(integer_type(max(largest, self.largest)), copy=False)


@dataclass(frozen=True)
class FloatPlane:
    """Values in float64."""

    values: Array
    error: float  # A value this near to a whole number or a half is rounded as if it were that.

    def scaled(self, factor: Fraction, bias: Fraction) -> "FloatPlane":
        """Compute factor × value + bias. Dividing by 9 is more exact than multiplying by 1/9."""
        if factor.numerator == 1 and factor.denominator < 2**53:
            values = self.values / factor.denominator
        else:
            values = self.values * float(factor)
        values += float(bias)
        return FloatPlane(values, self.error)

    def activated(self, activation: Activation) -> "FloatPlane":
        """Apply any activation."""
        if activation.rounds:
            move_onto_halves(self.values, self.error)
        # The others give values such as 1 - 1e-14, which are truly not whole.
        error = self.error if activation.name in EXACT_ACTIVATIONS else 0
        return FloatPlane(activate(self.values, activation), error)

    def pooled(self, part: PoolPart) -> "FloatPlane":
        """Apply a pool."""
        values = part.combine(self.values)
        if part.pool.kind == "avg":
            values /= part.sizes()
        return FloatPlane(values, self.error)

    def rounded(self, rounding: str) -> Array:
        """Round to whole numbers."""
        move_onto_halves(self.values, self.error)
        return round_floats(self.values, rounding)
