"""Writing values in hexadecimal, as Verilog's `$readmemh` reads them."""

from typing import IO

from rgbconv_cli.engine.maps import Array, Piece
from rgbconv_cli.markup import MatrixLayout
from rgbconv_cli.output.text import TextEncoder
from rgbconv_cli.planning.geometry import Shape


class HexEncoder(TextEncoder):
    """Writes the bits of each value on a line of its own, and nothing else."""

    def __init__(self, file: IO[bytes], shape: Shape) -> None:
        super().__init__(file, MatrixLayout(), shape, headings=())

    def encode(self, piece: Piece, values: Array) -> list[bytes]:
        return [hex_lines(values)]


def hex_lines(values: Array) -> bytes:
    r"""Spell each value with two digits for each byte of its type.

    >>> import numpy as np
    >>> hex_lines(np.int16([1, -2]))
    b'0001\nfffe\n'
    """
    highest_byte_first = values.astype(values.dtype.newbyteorder(">"))
    return (highest_byte_first.tobytes().hex("\n", values.itemsize) + "\n").encode()
