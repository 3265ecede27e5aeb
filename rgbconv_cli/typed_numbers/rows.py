"""Read rows of numbers from tokens.

rows = row {(";" | line end) row}
row  = cell {[","] cell} [","]
cell = ["+" | "-"] number ["/" number]
"""

import re
from typing import NamedTuple

import numpy as np

from rgbconv_cli.errors import UsageError
from rgbconv_cli.typed_numbers.tokens import DECIMAL, NOT_FINITE, Tokens, error_at
from rgbconv_cli.typed_numbers.values import Doubles
from rgbconv_cli.words import counted

EMPTY_CELL_FIX = "Write 0 there, and leave out headings."

# The fast path: one match takes a whole row of plain numbers, with commas or with spaces.
_PLAIN = rf"[-+]?+(?!0[0-9])(?:{DECIMAL}|{NOT_FINITE})"
_PLAIN_ROW = re.compile(
    rf"{_PLAIN}(?:(?:[ \t]*+,[ \t]*+{_PLAIN})++|(?:[ \t]++{_PLAIN})*+)"
    r"(?:[ \t]*+,)?+(?=[ \t]*+(?:[\n;\])}]|\Z))"
)
_ROW_ENDS = ("\n", ";", "|", "]", ")", "}", "")
_BETWEEN_ROWS = re.compile(r"(?:;[ \t]*+\.\.\.[ \t]*+\n|[;\s])++")  # MATLAB continues with "; ..."


class Row(NamedTuple):
    cells: list[str]  # Each number as it is spelled, such as "-1" or "1/9".
    text: str
    start: int
    # In a row that has commas, the indices of the cells that have no comma before them.
    missing_commas: tuple[int, ...] = ()


def read_rows(tokens: Tokens) -> list[Row]:
    """Read rows up to a closing bracket or the end of the text."""
    rows = []
    tokens.accept_pattern(_BETWEEN_ROWS)
    while tokens.next.text not in _ROW_ENDS:
        rows.append(read_row(tokens))
        if tokens.next.text == "|" and tokens.is_one_line:  # On several lines, bars draw a table.
            tokens.take()
        tokens.accept_pattern(_BETWEEN_ROWS)
    return rows


def read_row(tokens: Tokens) -> Row:
    """Read cells up to the end of the line, a semicolon or a closing bracket."""
    start = tokens.next.start
    if plain := tokens.accept_pattern(_PLAIN_ROW):
        return Row(plain[0].replace(",", " ").split(), plain[0], start)

    cells = [_read_cell(tokens, is_first=True)]
    missing_commas = []
    while tokens.next.text not in _ROW_ENDS:
        has_comma = tokens.accept(",")
        if tokens.next.text in _ROW_ENDS:
            break
        if not has_comma:
            missing_commas.append(len(cells))
        cells.append(_read_cell(tokens, is_first=False))
    text = tokens.text[start : tokens.position]
    has_commas = len(missing_commas) < len(cells) - 1
    return Row(cells, text, start, tuple(missing_commas) if has_commas else ())


def _read_cell(tokens: Tokens, *, is_first: bool) -> str:
    start = tokens.next.start
    if tokens.next.text == ",":
        raise tokens.error("a cell is empty", EMPTY_CELL_FIX)
    cell = tokens.take().text if tokens.next.text in ("+", "-") else ""
    if is_first:  # A formula copied from a web page has each sign on a line of its own.
        tokens.accept("\n")
    cell += _read_number(tokens, start)
    if tokens.accept("/"):
        divisor = _read_number(tokens, start)
        if float(divisor) == 0:
            raise error_at(tokens.text, start, "cannot divide by 0")
        cell += f"/{divisor}"
    if not tokens.follows_space() and tokens.next.text not in (",", *_ROW_ENDS):
        raise tokens.unexpected(start)
    if has_leading_zero(cell):
        if tokens.text[start - 1 : start] == ",":
            raise decimal_commas_error(tokens.text, start - 1)
        problem = f"'{cell[:40]}' starts with 0, so it may be a part of the number before it"
        raise error_at(tokens.text, start, problem, "Remove the 0, or the space before it.")
    return cell


def _read_number(tokens: Tokens, cell_start: int) -> str:
    if tokens.next.kind != "number":
        raise tokens.unexpected(cell_start)
    number = tokens.take().text
    return number if number.isalpha() else number.rstrip("fF")


def has_leading_zero(cell: str) -> bool:
    """Recognise the 0625 that is left when 0,0625 is cut at its comma."""
    return len(cell) > 1 and cell.startswith("0") and cell.isdigit()


def decimal_commas_error(text: str, position: int) -> UsageError:
    return error_at(
        text,
        position,
        "the commas could be decimal commas, so the numbers are ambiguous",
        "Write decimals with a point. If the commas separate numbers, put a space after each.",
    )


def refuse_missing_commas(text: str, rows: list[Row]) -> None:
    """Refuse a row that separates some numbers with commas, and others with spaces."""
    for row in rows:
        if not row.missing_commas:
            continue
        if comma := re.search(r"(?<=\d),\d", row.text):
            raise decimal_commas_error(text, row.start + comma.start())
        cell = row.cells[row.missing_commas[0]]
        raise error_at(text, row.start, f"this row has no comma before {cell[:40]}", "Add it.")


def cell_values(cells: list[str]) -> Doubles:
    """Convert spelled numbers to a 1-D array."""
    try:
        return np.array(cells, np.float64)
    except ValueError:  # Some are fractions.
        return np.array([_cell_value(cell) for cell in cells])


def _cell_value(cell: str) -> float:
    numerator, _, denominator = cell.partition("/")
    return float(numerator) / float(denominator or 1)


def all_cells(rows: list[Row]) -> list[str]:
    return [cell for row in rows for cell in row.cells]


def rectangle(text: str, rows: list[Row]) -> Doubles:
    """Convert rows of equal length to a 2-D array."""
    width = len(rows[0].cells)
    for index, row in enumerate(rows, start=1):
        if len(row.cells) != width:
            raise error_at(
                text,
                row.start,
                f"row {index} has {counted(len(row.cells), 'number')}, but row 1 has {width}",
                "Make them equally long. Write decimals as 0.5, not as 0,5.",
            )
    return cell_values(all_cells(rows)).reshape(len(rows), width)
