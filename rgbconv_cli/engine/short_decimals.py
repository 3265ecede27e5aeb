"""Taking float32's rounding error out of results that a reader could work out by hand.

The mean of 1 to 9 is 5, but nine products with a float32 1/9 may add up to 5.0000005.
"""

import numpy as np

from rgbconv_cli.engine.maps import ROUNDING, Derived, Floats, Piece

_MOST_DECIMALS = 6
# The engine's bound on the rounding error is for the worst case. Real errors stay below this share.
_SHARE_OF_THE_BOUND = 1 / 4
# A decimal place counts only if it is this many times larger than the error. Otherwise many values
# would lie near a shorter decimal by chance.
_PLACE_OVER_ERROR = 100


class ShortDecimals(Derived):
    """Maps in which a value within rounding error of a short decimal is that decimal."""

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)
        values = out.astype(np.float64)
        bound = np.maximum(self.source.rounding(piece), ROUNDING * np.abs(values))
        error = _SHARE_OF_THE_BOUND * bound
        for decimals in range(_MOST_DECIMALS, -1, -1):
            rounded = values.round(decimals)
            is_clear = error * _PLACE_OVER_ERROR <= 10.0**-decimals
            np.copyto(out, rounded, where=is_clear & (np.abs(values - rounded) <= error))
