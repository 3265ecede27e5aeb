"""Writing a result as one of NumPy's .npy files."""

from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from rgbconv_cli.engine.maps import Array, Piece
from rgbconv_cli.planning.geometry import Shape


def write_array_header(file: IO[bytes], shape: Shape, dtype: np.dtype[Any]) -> None:
    """Write what stands before the values in a .npy file."""
    header = {"descr": dtype.newbyteorder("<").str, "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(file, header)


class ArrayWriter:
    """Writes little-endian values to a seekable file, a piece at a time and in any order."""

    def __init__(self, file: IO[bytes], shape: Shape, dtype: np.dtype[Any]) -> None:
        self._dtype = dtype.newbyteorder("<")
        self._file = file
        self._start = file.tell()
        _, self._height, self._width = (*shape, 1, 1)[:3]  # A vector is maps of one value each.

    def write(self, piece: Piece, values: Array) -> None:
        """Write some rows of some maps, each at its place in the file."""
        values = np.ascontiguousarray(values, self._dtype)
        if len(piece.rows) == self._height:  # Whole maps follow each other without a gap.
            self._write_at(piece.maps.start, 0, values)
            return
        for map_index, rows in zip(piece.maps, values, strict=True):
            self._write_at(map_index, piece.rows.start, rows)

    def _write_at(self, map_index: int, row: int, values: Array) -> None:
        rows_before = map_index * self._height + row
        self._file.seek(self._start + rows_before * self._width * self._dtype.itemsize)
        self._file.write(values.data)
