"""Decide whether the lines inside one pair of brackets are rows, or one row that was wrapped."""

from rgbconv_cli.typed_numbers.rows import Row, all_cells
from rgbconv_cli.typed_numbers.tokens import error_at

# NumPy prints lines of 75 characters, and keeps one of them for the closing bracket.
_NUMPY_LINE = 74
# No program wraps its output at fewer characters than this, so a person ended a shorter line.
_SHORTEST_WRAPPED_LINE = 40


def is_wrapped_row(text: str, lines: list[Row]) -> bool:
    """Say whether lines with no semicolons between them are one row. Refuse them if in doubt."""
    width = len(lines[0].cells)
    if width == 1:
        return False
    is_square = len(lines) == width and are_equally_long(lines)
    if all(line.text.endswith(",") for line in lines[:-1]):
        if is_square or _are_short(lines):
            return False
        if not are_equally_long(lines):
            return _are_filled(lines)
    elif any("," in line.text for line in lines) or not _are_as_wide_as_numpys(lines):
        return False
    elif _are_indented_as_numpys(text, lines) or not are_equally_long(lines):
        return True
    elif is_square:
        return False
    raise error_at(
        text,
        lines[0].start,
        "the lines are ambiguous: they may be rows, or one row that was wrapped",
        "End each row with ; or put all numbers on one line.",
    )


def may_be_wrapped(lines: list[Row]) -> bool:
    """Say whether lines inside nested brackets may be one row, as the brackets say they are."""
    if any("," in line.text for line in lines):
        return all(line.text.endswith(",") for line in lines[:-1])
    return len(lines[0].cells) == 1 or not _are_short(lines)


def are_equally_long(lines: list[Row]) -> bool:
    return len({len(line.cells) for line in lines}) == 1


def _are_short(lines: list[Row]) -> bool:
    return all(len(line.text) < _SHORTEST_WRAPPED_LINE for line in lines)


def _are_filled(lines: list[Row]) -> bool:
    """Say whether each line but the last ends because the next number would not fit on it."""
    longest_line = max(len(line.text) for line in lines)
    longest_cell = max(map(len, all_cells(lines)))
    if len(lines) == len(lines[0].cells):  # More likely a square matrix that lost a number.
        return False
    return all(len(line.text) + longest_cell + len(", ") > longest_line for line in lines[:-1])


def _column_width(lines: list[Row]) -> int:
    """Return the width that NumPy gives each number: it aligns the points, and adds a space."""
    cells = all_cells(lines)
    parts = [cell.partition(".") for cell in cells if not cell.endswith(("nan", "inf"))]
    before_point = max((len(whole) for whole, _, _ in parts), default=0)
    from_point = max((len(point + decimals) for _, point, decimals in parts), default=0)
    return max(before_point + from_point, *map(len, cells)) + 1


def _are_as_wide_as_numpys(lines: list[Row]) -> bool:
    numbers_per_line = _NUMPY_LINE // _column_width(lines)
    *full_lines, last_line = lines
    are_full = all(len(line.cells) == numbers_per_line for line in full_lines)
    return are_full and len(last_line.cells) <= numbers_per_line


def _are_indented_as_numpys(text: str, lines: list[Row]) -> bool:
    """NumPy indents by one space, so that each line's first number lies in the first column."""
    column_width = _column_width(lines)
    for line in lines[1:]:
        indent = line.start - text.rfind("\n", 0, line.start) - 1
        if indent == 0 or indent + len(line.cells[0]) > column_width:
            return False
    return True
