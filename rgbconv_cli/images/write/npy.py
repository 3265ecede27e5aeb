"""Writing a result as one of NumPy's .npy files."""

from typing import IO

import numpy as np
from numpy.lib import format as npy

from rgbconv_cli.engine.maps import Floats, Piece
from rgbconv_cli.planning.geometry import Shape

_TYPE = np.dtype("<f4")


class ArrayWriter:
    """Writes float32 maps to a seekable file, a piece at a time and in any order."""

    def __init__(self, file: IO[bytes], shape: Shape) -> None:
        header = {"descr": _TYPE.str, "fortran_order": False, "shape": shape}
        npy.write_array_header_1_0(file, header)
        self._file = file
        self._start = file.tell()
        _, self._height, self._width = (*shape, 1, 1)[:3]  # A vector is maps of one value each.

    def write(self, piece: Piece, values: Floats) -> None:
        """Write some rows of some maps, each at its place in the file."""
        values = np.ascontiguousarray(values, _TYPE)
        if len(piece.rows) == self._height:  # Whole maps follow each other without a gap.
            self._write_at(piece.maps.start, 0, values)
            return
        for map_index, rows in zip(piece.maps, values, strict=True):
            self._write_at(map_index, piece.rows.start, rows)

    def _write_at(self, map_index: int, row: int, values: Floats) -> None:
        rows_before = map_index * self._height + row
        self._file.seek(self._start + rows_before * self._width * _TYPE.itemsize)
        self._file.write(values.data)
