"""Read numbers that have no brackets around them: typed rows, or the cells of a spreadsheet."""

import csv
import re
from itertools import pairwise

import numpy as np

from rgbconv_cli.errors import UsageError
from rgbconv_cli.typed_numbers import ambiguity
from rgbconv_cli.typed_numbers.rows import (
    EMPTY_CELL_FIX,
    Row,
    all_cells,
    cell_values,
    decimal_commas_error,
    has_leading_zero,
    read_rows,
    rectangle,
    refuse_missing_commas,
)
from rgbconv_cli.typed_numbers.tokens import DECIMAL, NOT_FINITE, Tokens, error_at, left_out_error
from rgbconv_cli.typed_numbers.values import Doubles, TypedNumbers

_WITH_COMMA = r"[0-9]++,[0-9]++(?:[eE][-+]?[0-9]++)?+"
_PLAIN_CELL = rf"[-+]?+(?:{_WITH_COMMA}|{DECIMAL}|{NOT_FINITE})"
_FRACTION = re.compile(rf"[-+]?{DECIMAL}/({DECIMAL})")
# 1,200.5 or 1.200,5 or 1 200,5: the mark between the thousands differs from the decimal one.
_WITH_THOUSANDS = re.compile(
    r"[-+]?[1-9][0-9]{0,2}(?P<mark>[,. '])[0-9]{3}(?:(?P=mark)[0-9]{3})*+(?!(?P=mark))[.,][0-9]++"
)
# The fast paths: a whole row of cells joined by line ends, and a whole text of one number a line.
_PLAIN_CELLS = re.compile(rf"{_PLAIN_CELL}(?:\n{_PLAIN_CELL})*+")
_COLUMN = re.compile(rf"(?:[-+]?+(?!0[0-9]){DECIMAL} *+(?:\n *+|\Z)){{3,}}+")


def read_table(text: str, start: int, *, is_spreadsheet: bool) -> TypedNumbers:
    """Read the text from `start` to its end. In a spreadsheet's file, a ; never ends a row."""
    body = text[start:]
    if "\t" not in body and _COLUMN.fullmatch(body.strip()):
        return TypedNumbers(cell_values(body.split())[:, np.newaxis], has_stated_shape=False)

    separator = _cell_separator(body, is_spreadsheet)
    rows = _read_cells(text, start, separator) if separator else _read_typed_rows(text, start)
    if not rows:
        raise UsageError("it holds no numbers")
    ambiguity.refuse_loose_fraction(text, rows)
    values = rectangle(text, rows)
    if "\n" in body.strip():
        ambiguity.refuse_numbered_columns(text, rows)
    return TypedNumbers(_with_own_axes(text, rows, values), has_stated_shape=False)


def _cell_separator(body: str, is_spreadsheet: bool) -> str | None:
    """Return what separates the cells, or None if these are typed rows."""
    lines = [line.strip(" ") for line in body.split("\n") if line.strip()]
    has_spaces_between_numbers = " " in body and re.search(r"\d,? ++(?!\d{3},\d)[-+.\d]", body)
    if any(";" in line.rstrip("; \t") for line in lines):
        if len(lines) > 1 or '"' in body:
            return ";"
        cells = [_plainly_spelled(cell.strip()) for cell in lines[0].split(";") if cell.strip()]
        is_one_row = all(
            _PLAIN_CELLS.fullmatch(cell) or _FRACTION.fullmatch(cell) for cell in cells
        )
        return ";" if is_spreadsheet and is_one_row else None
    if ";" in body:
        return None
    if "\t" in body and re.search(r'[\w"]\t', body) and not has_spaces_between_numbers:
        return "\t"
    if '"' in body or ",," in body or any(line.startswith(",") for line in lines):
        return ","
    return "," if len(lines) > 1 and all(line.endswith(",") for line in lines) else None


def _read_typed_rows(text: str, start: int) -> list[Row]:
    tokens = Tokens(text, start)
    rows = read_rows(tokens)
    if tokens.next.kind != "end":
        raise tokens.unexpected()
    if len(rows) == 1:
        # ImageMagick has commas within a row, and spaces between rows. Pairs may be decimals.
        groups = split_at_spaces(rows[0])
        if all(len(group.cells) > 2 for group in groups):
            rows = groups
    refuse_missing_commas(text, rows)
    ambiguity.refuse_decimal_commas(text, rows, is_in_brackets=False)
    return rows


def split_at_spaces(row: Row) -> list[Row]:
    """Cut `1,2,3 4,5,6` into two rows."""
    if not row.missing_commas:
        return [row]
    edges = (0, *row.missing_commas, len(row.cells))
    groups = [row.cells[first:last] for first, last in pairwise(edges)]
    return [Row(cells, ",".join(cells), row.start) for cells in groups]


def _read_cells(text: str, start: int, separator: str) -> list[Row]:
    rows = []
    position = start
    for line in text[start:].split("\n"):
        if line.strip(" "):
            try:
                (cells,) = csv.reader(
                    [line], delimiter=separator, skipinitialspace=True, strict=True
                )
            except csv.Error as error:
                raise error_at(text, position, f"this row is not valid CSV: {error}") from None
            rows.append(Row([cell.strip() for cell in cells], line, position))
        position += len(line) + 1
    rows = _without_margins(text, rows, separator)
    refuse_thousands(text, rows)
    return [row._replace(cells=[cell.replace(",", ".") for cell in row.cells]) for row in rows]


def _without_margins(text: str, rows: list[Row], separator: str) -> list[Row]:
    """Drop the empty rows and columns around the numbers, and check each cell that is left."""
    filled = [index for index, row in enumerate(rows) if any(row.cells)]
    if not filled:
        return []
    inner_rows = rows[filled[0] : filled[-1] + 1]
    columns = {index for row in inner_rows for index, cell in enumerate(row.cells) if cell}
    left = min(columns)
    right = max(columns) + 1
    full_width = min(len(row.cells) for row in inner_rows)
    if _margins_may_be_zeros(len(inner_rows), right - left, len(rows), full_width):
        inner_rows = rows
        left = 0
        right = max(right, full_width)
    return [_checked_cells(text, row, left, right, separator) for row in inner_rows]


def _margins_may_be_zeros(height: int, width: int, full_height: int, full_width: int) -> bool:
    """Say whether the empty cells complete a square, as zeros that were left blank would."""
    if height != width:
        return max(height, width) <= min(full_height, full_width)
    is_usual_square = height >= 3 and height % 2 == 1
    return full_height == full_width > height and not is_usual_square


def _checked_cells(text: str, row: Row, left: int, right: int, separator: str) -> Row:
    """Keep the cells from `left` up to `right`, each of which must be a number."""
    cells = row.cells[left:right] or [""]
    if separator == "," and '"' not in row.text and any(map(has_leading_zero, cells)):
        raise decimal_commas_error(text, row.start)
    if _PLAIN_CELLS.fullmatch("\n".join(cells)):
        return row._replace(cells=cells)

    cells = [_plainly_spelled(cell) for cell in cells]
    for column, cell in enumerate(cells, start=left + 1):
        fraction = _FRACTION.fullmatch(cell)
        if _PLAIN_CELLS.fullmatch(cell) or (fraction and float(fraction[1]) != 0):
            continue
        if cell in ("...", "…"):
            raise left_out_error(text, row.start + row.text.index(cell))
        line = text.count("\n", 0, row.start) + 1
        place = f"row {line}, cell {column}"
        if not cell:
            raise UsageError(f"{place}: a cell is empty", EMPTY_CELL_FIX)
        raise UsageError(f"{place}: '{cell[:40]}' is not a number", "Put one number in each cell.")
    return row._replace(cells=cells)


def _plainly_spelled(cell: str) -> str:
    """Remove the spaces in `- 1 / 9`, and thousands marks that the decimal mark makes certain."""
    if grouped := _WITH_THOUSANDS.fullmatch(cell):
        return cell.replace(grouped["mark"], "")
    return re.sub(r"^([-+]) | ?(/) ?", r"\1\2", cell)


def refuse_thousands(text: str, rows: list[Row]) -> None:
    """Refuse 1,000 unless another cell shows that commas are decimal, and 1.000 if one does."""
    with_commas = [cell for row in rows for cell in row.cells if "," in cell]
    if not with_commas:
        return
    thousands = re.compile(r"[-+]?[1-9]\d{0,2}[,.]\d{3}")
    if all(thousands.fullmatch(cell) for cell in with_commas):
        doubtful = with_commas
    else:
        doubtful = [cell for cell in all_cells(rows) if "." in cell and thousands.fullmatch(cell)]
    if doubtful:
        row = next(row for row in rows if doubtful[0] in row.cells)
        raise error_at(
            text,
            row.start + max(0, row.text.find(doubtful[0])),
            f"{doubtful[0]} is ambiguous: the text may have decimal commas, or mark thousands",
            "Write decimals with a point, and thousands with no mark.",
        )


def _with_own_axes(text: str, rows: list[Row], values: Doubles) -> Doubles:
    """Give one number no axes, one row one axis, and equal blocks between empty lines three."""
    if values.size == 1:
        return values.reshape(())
    if len(rows) == 1:
        return values.ravel()
    block_starts = [0]
    for index, (above, row) in enumerate(pairwise(rows), start=1):
        if text.count("\n", above.start + len(above.text), row.start) > 1:
            block_starts.append(index)
    heights = {last - first for first, last in pairwise([*block_starts, len(rows)])}
    if len(block_starts) > 1 and len(heights) == 1 and heights != {1}:
        return values.reshape(len(block_starts), -1, values.shape[1])
    return values
