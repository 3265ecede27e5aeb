"""Writing C: comments, macros and flat arrays of integers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from math import lcm

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError
from rgbconv_cli.markup import MatrixLayout
from rgbconv_cli.spelling import spell

_VALUES_IN_A_LINE = 16
_SIGNED_TYPES = ("int8", "int16", "int32", "int64")
# C reads a negative number as a minus and a positive number, and 2**63 fits no signed type.
_SPECIAL_LITERALS = {str(-(2**63)): "INT64_MIN"}


class ArrayLayout(MatrixLayout):
    """The values of an array's initialiser. Each row of a matrix starts a new line."""

    def heading(self, text: str) -> str:
        return f"    /* {comment_text(text)} */\n"

    def row(self, cells: Iterable[str]) -> str:
        literals = [_SPECIAL_LITERALS.get(cell, cell) for cell in cells]
        starts = range(0, len(literals), _VALUES_IN_A_LINE)
        lines = (", ".join(literals[start : start + _VALUES_IN_A_LINE]) for start in starts)
        return "".join(f"    {line},\n" for line in lines)


ARRAY_END = "};\n"


def comment_text(text: str) -> str:
    r"""Replace whatever could end a comment, join two lines or form a trigraph.

    >>> comment_text("a */ b\n??/")
    'a __ b____'
    """
    return re.sub(r"[^A-Za-z0-9 .,:;+=()'-]", "_", text)


def header_start(guard: str, comment_lines: Sequence[str]) -> str:
    """Start a header file. A user's text among the lines must have passed `comment_text`."""
    comment = "\n * ".join(comment_lines)
    return f"/* {comment}\n */\n#ifndef {guard}\n#define {guard}\n\n#include <stdint.h>\n"


HEADER_END = "\n#endif\n"


def macros(values: Mapping[str, int]) -> str:
    """Define a group of whole numbers. Each name gets the prefix RGBCONV_."""
    lines = []
    for name, value in values.items():
        _check_fits(value)
        literal = f"({value})" if value < 0 else str(value)
        lines.append(f"#define RGBCONV_{name.upper()} {literal}\n")
    return "\n" + "".join(lines)


def fraction_macros(name: str, fraction: Fraction) -> dict[str, int]:
    """Name the two macros that hold a fraction."""
    return {f"{name}_numerator": fraction.numerator, f"{name}_denominator": fraction.denominator}


def factors(fractions: Sequence[Fraction]) -> str:
    """Define the filters' one factor as macros, or their different factors as arrays."""
    if len(set(fractions)) == 1:
        return macros(fraction_macros("factor", fractions[0]))
    numerators = integers([fraction.numerator for fraction in fractions], "int32")
    denominators = integers([fraction.denominator for fraction in fractions], "int32")
    first = array("factor_numerators", numerators, "one for each map")
    return first + array("factor_denominators", denominators, "one for each map")


def biases(fractions: Sequence[Fraction]) -> str:
    """Define the biases as whole numbers over one denominator, which is usually 1."""
    denominator = lcm(*(bias.denominator for bias in fractions))
    numerators = integers([int(bias * denominator) for bias in fractions], "int32")
    comment = "one for each map, to be divided by RGBCONV_BIAS_DENOMINATOR"
    return macros({"bias_denominator": denominator}) + array("bias", numerators, comment)


def array_start(name: str, dtype: np.dtype[np.generic], length: int, comment: str) -> str:
    """Start the definition of a flat array, whose name gets the prefix rgbconv_."""
    return f"\n/* {comment} */\nstatic const {dtype.name}_t rgbconv_{name}[{length}] = {{\n"


def array(name: str, values: Array, comment: str) -> str:
    """Define a whole array, with a line for each run along its last axis."""
    rows = values.reshape(-1, values.shape[-1]).astype(str).tolist()
    body = "".join(map(ArrayLayout().row, rows))
    return array_start(name, values.dtype, values.size, comment) + body + ARRAY_END


def integers(numbers: Sequence[int] | Array, least_type: str = "int8") -> Array:
    """Put whole numbers into the narrowest signed type that holds them all."""
    values = np.array(numbers, object)
    return values.astype(signed_type(int(values.min()), int(values.max()), least_type))


def signed_type(low: int, high: int, least_type: str = "int8") -> str:
    """Choose the narrowest signed type for this range, but none under `least_type`."""
    _check_fits(low)
    _check_fits(high)
    names = _SIGNED_TYPES[_SIGNED_TYPES.index(least_type) :]
    return next(name for name in names if np.iinfo(name).min <= low and high <= np.iinfo(name).max)


def _check_fits(number: int) -> None:
    if abs(number) >= 2**63:
        raise UsageError(
            "a number of this kernel needs more than the 64 bits that C has",
            f"Use a simpler factor or bias, or {spell('format', 'hex')}.",
        )
