"""Refuse what can be read in two ways, and show how to write each reading."""

import re
from fractions import Fraction
from math import isclose, isqrt

import numpy as np

from rgbconv_cli.errors import UsageError
from rgbconv_cli.typed_numbers.rows import Row, all_cells, cell_values, decimal_commas_error
from rgbconv_cli.typed_numbers.tokens import error_at, place_of
from rgbconv_cli.typed_numbers.values import Doubles, TypedNumbers
from rgbconv_cli.words import format_shape

# A message spells out a matrix of at most this many numbers.
_SPELLED_NUMBERS = 100
_SPACED_SLASH = re.compile(r"[ \t]/|/[ \t]")


class AmbiguousNumbersError(UsageError):
    """A text has several meanings. The fix spells each of them out."""


def as_matrix(numbers: TypedNumbers) -> TypedNumbers:
    """Give the numbers at least two axes, or refuse them if their shape is in doubt.

    This is for callers that have no other way to know the shape.
    """
    values = numbers.values
    if not numbers.has_stated_shape:
        if values.ndim == 3:
            rows = values.reshape(-1, values.shape[-1])
            problem = "its empty lines may separate slices, or mean nothing"
            raise readings_error(problem, [values, rows], numbers.factor)
        if values.size in values.shape:
            _refuse_fraction_without_bar(values.ravel())
            if square := _as_square(values.ravel()):
                problem = f"{values.size} numbers with no rows are ambiguous"
                readings = [square.values, np.atleast_2d(values)]
                raise readings_error(problem, readings, numbers.factor)
    return TypedNumbers(np.atleast_2d(values), numbers.factor)


def _as_square(values: Doubles) -> TypedNumbers | None:
    side = isqrt(len(values))
    if side < 2 or side * side != len(values):
        return None
    return TypedNumbers(values.reshape(side, side))


def _refuse_fraction_without_bar(values: Doubles) -> None:
    """A web page's 1/16 is copied as `1 16`. It shows in weights after it that add up to 16."""
    weights = values[2:]
    square = _as_square(weights)
    if not square or len(square.values) < 3 or not np.isfinite(values).all():
        return
    numerator, denominator = values[:2]
    if numerator == 1 and denominator.is_integer() and weights.sum() == denominator > 1:
        problem = f"1 {denominator:g} may be a fraction or two numbers, which is ambiguous"
        factored = spell_matrix(square.values, Fraction(1, int(denominator)))
        raise _factor_error(problem, factored, values)


def refuse_loose_fraction(text: str, rows: list[Row]) -> None:
    """Refuse a first or last fraction that may be meant for all numbers, where no bracket says."""
    if not any("/" in row.text for row in rows):
        return
    refuse_slashes_between_rows(text, rows)
    cells = all_cells(rows)
    fractions = [index for index, cell in enumerate(cells) if "/" in cell]
    if len(cells) == 1 or len(fractions) > 1:
        return
    if fractions == [len(cells) - 1]:
        raise _slash_error(text, rows[-1])
    is_matrix = len(rows) > 1 and len(rows[0].cells) == len(rows[1].cells) > 1
    if fractions == [0] and not is_matrix:
        values = cell_values(cells)
        square = _as_square(values[1:])
        others = square.values if square else values[np.newaxis, 1:]
        place = place_of(text, rows[0].start)
        problem = f"{place}: {cells[0]} may be a factor or the first number, which is ambiguous"
        raise _factor_error(problem, f"{cells[0]}*{spell_matrix(others)}", values)


def refuse_slashes_between_rows(text: str, rows: list[Row]) -> None:
    """Refuse `1 2 1 / 2 4 2 / 1 2 1`, where a slash may end a row."""
    row = rows[0]
    if len(rows) > 1 or "/" not in row.text or "/" in row.cells[0]:
        return
    lengths = [len(part.replace(",", " ").split()) for part in row.text.split("/")]
    looks_like_rows = len(lengths) > 2 and len(set(lengths)) == 1 and lengths[0] > 2
    if looks_like_rows or _SPACED_SLASH.search(row.text):
        raise _slash_error(text, row)


def _slash_error(text: str, row: Row) -> UsageError:
    return error_at(
        text,
        row.start + row.text.index("/"),
        "the / is ambiguous: it may divide one number, divide all of them, or end a row",
        "Write [1 1; 1 1]/4 to divide all of them, or [[1, 1], [1, 1/4]] to divide one.",
    )


def refuse_decimal_commas(text: str, rows: list[Row], *, is_in_brackets: bool) -> None:
    """Refuse rows such as `0,25`, which may be one number each, or two."""
    if any(len(row.cells) > 2 for row in rows):
        return
    pairs = [row for row in rows if len(row.cells) == 2]
    if not pairs or not all(
        re.fullmatch(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?", row.text) for row in pairs
    ):
        return
    has_semicolons = ";" in text[rows[0].start :]
    is_plain_pair = len(rows) == 1 and is_in_brackets
    if (
        len(pairs) < len(rows)
        or any(re.match(r"-0,|\+?0,\d\d", row.text) for row in pairs)
        or (has_semicolons and not is_in_brackets)
        or (not is_plain_pair and _look_like_decimals(pairs))
    ):
        raise decimal_commas_error(text, pairs[0].start + pairs[0].text.index(","))


def _look_like_decimals(pairs: list[Row]) -> bool:
    """Say whether the pairs are all below 1, are halves and quarters, or add up to 0 or 1."""
    if all(row.cells[0].lstrip("+-") == "0" for row in pairs):
        return True
    decimals = {row.cells[1] for row in pairs} - {"0"}
    if not decimals or len(pairs) == 2:  # Two pairs are a square matrix.
        return False
    if all(digits.endswith("5") for digits in decimals):
        return True
    total = sum(float(row.text.replace(",", ".")) for row in pairs)
    return isclose(total, 0, abs_tol=1e-9) or isclose(total, 1)


def refuse_numbered_columns(text: str, rows: list[Row]) -> None:
    """Refuse a first row of 0, 1, 2, ... where it seems to be the headings that pandas writes."""
    headings = rows[0].cells
    if len(rows) < 2 or len(headings) < 3 or headings != list(map(str, range(len(headings)))):
        return
    is_above_square = len(rows) == len(headings) + 1
    is_above_decimals = all("." in cell for cell in all_cells(rows[1:]))
    if is_above_square or is_above_decimals:
        problem = "its first row looks like column headings"
        raise error_at(text, rows[0].start, problem, "Leave it out, or use brackets.")


def readings_error(problem: str, readings: list[Doubles], factor: Fraction) -> UsageError:
    """Make an error that offers each reading, in a form that has only one meaning."""
    lines = ["Write the one that you mean:"]
    for values in readings:
        lines.append(f"  {format_shape(values.shape)}: '{spell_matrix(values, factor)}'")
    return AmbiguousNumbersError(problem, "\n".join(lines))


def _factor_error(problem: str, with_factor: str, values: Doubles) -> UsageError:
    one_row = spell_matrix(values[np.newaxis])
    fix = f"Write the one that you mean:\n  a factor: '{with_factor}'\n  one row: '{one_row}'"
    return AmbiguousNumbersError(problem, fix)


def spell_matrix(values: Doubles, factor: Fraction = Fraction(1)) -> str:
    """Write numbers as nested lists. A large matrix is cut short.

    >>> spell_matrix(np.array([[1, -0.5]]), Fraction(1, 16))
    '[[1,-0.5]]/16'
    """
    if values.size > _SPELLED_NUMBERS:
        return "[" * values.ndim + f"{values.flat[0]:g},{values.flat[1]:g},..." + "]" * values.ndim
    matrix = re.sub(r" |\.0\b", "", str(values.tolist()))
    if factor == 1:
        return matrix
    return f"{matrix}/{factor.denominator}" if factor.numerator == 1 else f"{factor}*{matrix}"
