"""The magnitude of several maps, such as the strength of an edge from its x and y gradients."""

import numpy as np

from rgbconv_cli.engine.maps import (
    MAPS_AT_ONCE,
    Array,
    Derived,
    Floats,
    Maps,
    Piece,
    as_slice,
    split,
)

# A strip of this many input values stays in the cache.
_STRIP_VALUES = 1 << 19


class Magnitudes(Derived):
    """One map that holds the square root of the sum of the squares of all maps."""

    def __init__(self, source: Maps) -> None:
        super().__init__(source)
        self.shape = (1, *source.shape[1:])
        self.opacity = None
        self.least_maps = 1
        self.mult_adds_per_value *= source.shape[0]
        self.batches = split(range(source.shape[0]), min(MAPS_AT_ONCE, source.most_maps))

    def fill(self, piece: Piece, out: Floats) -> None:
        rows_that_fit = _STRIP_VALUES // (len(self.batches[-1]) * self.shape[2])
        for strip in split(range(len(piece.rows)), max(2 * self.least_rows, rows_that_fit)):
            total = np.zeros((len(strip), self.shape[2]))  # Squares would overflow float32.
            for batch in self.batches:
                values = self.source.read(Piece(batch, piece.rows[as_slice(strip)]))
                total += np.einsum("mhw,mhw->hw", values, values, dtype=np.float64)
            out[0, as_slice(strip)] = np.sqrt(total)

    def noise(self) -> Array:
        return np.array([self.source.noise().sum()])

    def rounding(self, piece: Piece) -> Array:
        errors = (self.source.rounding(Piece(batch, piece.rows)) for batch in self.batches)
        return np.asarray(sum(error.sum(0, keepdims=True) for error in errors))

    def strengths(self) -> Array:
        return np.ones(1)
