"""A part of a result, and an input with its padding, as maps that can be shown."""

import numpy as np

from rgbconv_cli.engine.maps import Floats, Maps, Piece, as_slice
from rgbconv_cli.engine.padding import read_padded
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Border, Sides


class Cropped(Maps):
    """Some rows and columns of a result."""

    def __init__(self, source: Maps, rows: range, columns: range) -> None:
        self.source = source
        self.rows = rows
        self.columns = columns
        self.shape = (source.shape[0], len(rows), len(columns))
        self.least_rows = source.least_rows
        self.least_maps = source.least_maps

    def read(self, piece: Piece) -> Floats:
        whole_rows = self.source.read(Piece(piece.maps, self.rows[as_slice(piece.rows)]))
        return whole_rows[..., as_slice(self.columns)]

    def fill(self, piece: Piece, out: Floats) -> None:
        out[...] = self.read(piece)


class Padded(Maps):
    """An input with the padding that a convolution sees around it."""

    def __init__(self, x: Tensor, sides: Sides, border: Border) -> None:
        self.x = x
        self.border = border
        self.rows = range(-sides.top, x.shape[1] + sides.bottom)
        self.columns = range(-sides.left, x.shape[2] + sides.right)
        self.shape = (x.shape[0], len(self.rows), len(self.columns))
        self.least_maps = x.least_maps

    def fill(self, piece: Piece, out: Floats) -> None:
        rows = self.rows[as_slice(piece.rows)]
        read_padded(self.x, as_slice(piece.maps), rows, self.columns, self.border, out)
        out /= np.float32(1 / self.x.scale)
