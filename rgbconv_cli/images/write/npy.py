"""NumPy's .npy files as results."""

from typing import IO

import numpy as np
from numpy.lib import format as npy

from rgbconv_cli.engine.maps import Floats, Piece
from rgbconv_cli.planning.geometry import Shape


class ArrayWriter:
    """Writes float32 maps to a seekable file, a piece at a time and in any order."""

    def __init__(self, file: IO[bytes], shape: Shape) -> None:
        npy.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        self.file, self.start = file, file.tell()
        _, self.height, self.width = (*shape, 1, 1)[:3]

    def write(self, piece: Piece, values: Floats) -> None:
        values = np.ascontiguousarray(values, "<f4")
        runs = values[None] if len(piece.rows) == self.height else values
        for index, run in zip(piece.maps, runs, strict=False):
            self.file.seek(self.start + 4 * self.width * (index * self.height + piece.rows.start))
            self.file.write(run.data)
