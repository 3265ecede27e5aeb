"""Read matrices as people type and paste them. Nothing is evaluated.

Start at reader.py. It cleans the text (cleaning.py) and chooses who reads it: latex.py,
matlab.py, python_syntax.py, or grammar.py with its tokens, rows and tables.
flat.py reads dumps, whose layout means nothing.
"""

from rgbconv_cli.typed_numbers.ambiguity import AmbiguousNumbersError, as_matrix
from rgbconv_cli.typed_numbers.flat import parse_flat_numbers
from rgbconv_cli.typed_numbers.reader import (
    decode_text,
    looks_like_numbers,
    parse_numbers,
    read_numbers,
)
from rgbconv_cli.typed_numbers.values import TypedNumbers

__all__ = [
    "AmbiguousNumbersError",
    "TypedNumbers",
    "as_matrix",
    "decode_text",
    "looks_like_numbers",
    "parse_flat_numbers",
    "parse_numbers",
    "read_numbers",
]
