"""Writing values as text, a piece at a time. `markup.py` has the layout of each format."""

from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from rgbconv_cli.engine.maps import Array, Maps, Piece, as_slice, split
from rgbconv_cli.markup import MatrixLayout
from rgbconv_cli.output.encoders import Encoder

# A number takes about 100 bytes while it is being spelled, so only this many are at one time.
_VALUES_SPELLED_AT_ONCE = 1 << 15
# Every float32 reads back from nine significant digits. Up to six, each decimal has its own.
_FLOAT32_DIGITS = (9, 8, 7, 6)


class TextEncoder(Encoder):
    """Writes each map as a matrix, with an empty line between two of them."""

    def __init__(
        self, file: IO[bytes], layout: MatrixLayout, shape: Sequence[int], headings: Sequence[str]
    ) -> None:
        """`headings` has a title for each map, or none. A `shape` of one axis is one column."""
        self.file, self.layout, self.headings = file, layout, headings
        self.is_vector = len(shape) == 1
        self.height, self.width = (shape[0], 1) if self.is_vector else shape[-2:]

    def pieces(self, maps: Maps) -> list[Piece]:
        """Text cannot be written out of order, so a piece is whole maps or a part of one map."""
        count, height, width = maps.shape
        whole_maps = _VALUES_SPELLED_AT_ONCE // (height * width)
        if whole_maps:
            return [Piece(batch, range(height)) for batch in split(range(count), whole_maps)]
        return [piece for index in range(count) for piece in maps.pieces(range(index, index + 1))]

    def encode(self, piece: Piece, values: Array) -> list[bytes]:
        if self.is_vector:  # Its entries are maps of one value each.
            parts = self._text_of_rows(0, piece.maps, values.reshape(-1, 1))
            return [part.encode() for part in parts]
        return [
            part.encode()
            for index, plane in zip(piece.maps, values, strict=True)
            for part in self._text_of_rows(index, piece.rows, plane)
        ]

    def append(self, piece: Piece, encoded: list[bytes]) -> None:
        self.file.writelines(encoded)

    def finish(self, threads: int) -> None:
        """Nothing follows the last map."""

    def _text_of_rows(self, index: int, rows: range, values: Array) -> Iterator[str]:
        """Yield the text of some rows of one map, with what stands before or after the map."""
        if rows.start == 0:
            if index > 0:
                yield "\n"
            if self.headings:
                yield self.layout.heading(self.headings[index])
            yield self.layout.opening(self.width)
        for strip in split(range(len(values)), _VALUES_SPELLED_AT_ONCE // self.width):
            yield "".join(map(self.layout.row, spell_rows(values[as_slice(strip)])))
        if rows.stop == self.height:
            yield self.layout.closing(self.width)


def spell_rows(values: Array) -> list[list[str]]:
    """Spell a matrix with the fewest digits that read back as the same values.

    >>> spell_rows(np.float32([[19, -0.0, 0.1, 1 / 3]]))
    [['19', '0', '0.1', '0.33333334']]
    """
    if values.dtype.kind != "f":
        return [list(map(str, row)) for row in values.tolist()]
    if values.dtype == np.float64:
        return [[repr(value + 0.0).removesuffix(".0") for value in row] for row in values.tolist()]
    # A photo's sums repeat, so each different one is spelled once. One format for all of them is
    # several times faster than a call for each.
    different, positions = np.unique(values, return_inverse=True)
    text = "%.14g " * len(different) % tuple(shortest_decimals(different).tolist())
    spelled: list[list[str]] = np.array(text.split(), object)[positions].tolist()
    return spelled


@np.errstate(all="ignore")
def shortest_decimals(values: Array) -> Array:
    """Turn each float32 into the float64 of its shortest decimal. Whole numbers stay as they are.

    NumPy's own conversion to text gives the same digits, but takes several times as long.
    """
    decimals = values.astype(np.float64) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
    is_fraction = np.isfinite(decimals) & (decimals != np.rint(decimals))
    fractions = decimals[is_fraction]
    leading_place = 10 ** np.floor(np.log10(np.abs(fractions)))
    shortest = fractions.copy()
    for digits in _FLOAT32_DIGITS:
        factor = 10 ** (digits - 1) / leading_place
        rounded = np.rint(fractions * factor) / factor
        np.copyto(shortest, rounded, where=rounded.astype(np.float32) == fractions)
    decimals[is_fraction] = shortest
    return decimals
