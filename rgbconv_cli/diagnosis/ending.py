"""What a port does to its finished sums: an activation, and then a conversion to integers."""

from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.suspects.suspect import Changes
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.pointwise import activate
from rgbconv_cli.engine.rounding import BYTE_ROUNDINGS, round_floats
from rgbconv_cli.planning.layers import Activation

ABSOLUTE = Activation("abs")
# Where two give the same numbers, the earlier one is named.
ROUNDINGS = ("even", "floor", "half-up", "trunc", "half-away")


class Ending(NamedTuple):
    """An activation, an integer type and a rounding. The values stay floats throughout."""

    activation: Activation | None = None
    dtype: str | None = None
    wraps: bool = False  # Otherwise, what does not fit the type is saturated.
    rounding: str = "even"

    @classmethod
    def of(cls, changes: Changes, given: Activation | None) -> "Ending":
        """Read the ending from the changes to a layer whose own activation is `given`."""
        activation = changes.get("activation", given)
        if activation and activation.rounds:
            return cls(None, "uint8", rounding=BYTE_ROUNDINGS[activation.name])
        wraps = changes.get("overflow") == "wrap"
        return cls(activation, changes.get("dtype"), wraps, changes.get("round", "even"))

    @property
    def folds(self) -> bool:
        """True if a result does not tell its sum, because a sign or the high bits are lost."""
        return self.wraps or self.activation == ABSOLUTE

    @property
    def period(self) -> float:
        """How far apart two sums are that wrap to the same number, or 0 if nothing wraps."""
        return 2.0 ** np.iinfo(self.dtype).bits if self.dtype and self.wraps else 0

    def before_rounding(self, sums: Array) -> Array:
        """Apply the activation, and saturate."""
        values = activate(sums.astype(np.float32), self.activation)
        if self.dtype and not self.wraps:
            limits = np.iinfo(self.dtype)
            values.clip(limits.min, limits.max, out=values)
        return values

    def subtract(self, ours: Array, theirs: Array) -> Array:
        """Return the differences. In a type that wraps, 0 and 255 are neighbours."""
        differences: Array = ours - theirs
        if period := self.period:
            whole_periods = differences / period  # In place, since this is most of a search.
            np.rint(whole_periods, out=whole_periods)
            whole_periods *= period
            differences -= whole_periods
        return differences

    def differences(self, sums: Array, theirs: Array) -> Array:
        """Finish our sums, and subtract their result."""
        values = self.before_rounding(sums)
        return self.subtract(round_floats(values, self.rounding) if self.dtype else values, theirs)

    def unfolded(self, theirs: Array, similar_sums: Array) -> Array:
        """Give their result back the signs and high bits that similar sums have."""
        if self.wraps:
            ours = self.before_rounding(similar_sums)
            theirs = ours - self.subtract(ours, theirs)
        return theirs * np.sign(similar_sums) if self.activation == ABSOLUTE else theirs
