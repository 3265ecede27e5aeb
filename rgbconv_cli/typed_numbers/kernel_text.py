r"""Kernels as people type and paste them. Nothing is evaluated.

    kernel  = [name "="] [factor ["*"]] matrix [("*" | "/") factor]
    matrix  = call "(" matrix [", dtype"] ")" | size ":" numbers | brackets | rows
    rows    = numbers, on lines or between ";"

LaTeX's \frac and bmatrix, as Wikipedia has them, are rewritten to that first.
"""

import re
from math import isqrt
from typing import Any

from rgbconv_cli.errors import LimitError, UsageError
from rgbconv_cli.options import kinds
from rgbconv_cli.planning import limits
from rgbconv_cli.words import counted

Rows = list[list[str]]

_DECIMAL = r"(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?+"
_NUMBER = rf"[-+]?{_DECIMAL}(?:/{_DECIMAL})?+"
_FACTOR = rf"(?:{_NUMBER}|\({_NUMBER}\))"
_WITH_COMMA = r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?"
_CALL = r"(?:\w+\.)*(?:array|asarray|matrix|mat|[Ff]loat\d*|(?:Float)?[Tt]ensor|constant)"
_PLAIN = str.maketrans(
    dict.fromkeys("−–—‐‑‒", "-")  # noqa: RUF001
    | dict.fromkeys("\xa0\u2009\u202f\u3000", " ")
    | dict.fromkeys("\ufeff\u200b", "")
    | {"·": "*", "⋅": "*", "⁄": "/", "\r": "\n"}  # noqa: RUF001
)


def is_typed(text: str) -> bool:
    """Whether this is meant as a kernel, and not as the name of a file that is missing.

    >>> [is_typed(text) for text in ("1 2; 3 x", "np.eye(3)", "0.5", "3x3", "k[1].json", "my k")]
    [True, True, True, False, False, False]
    """
    text = text.translate(_PLAIN).strip()
    if re.search(r"\.[A-Za-z]\w*$", text[-20:]):
        return False
    if r"\begin" in text or re.match(r"Parameter containing:|[\w ]+(\[\w*\])+ *=", text):
        return True
    if not re.search(r"[\s,;:(\[]", text):
        return bool(re.fullmatch(_NUMBER, text))
    return bool(re.match(r'[-+.,;"\d(\[{\\`#]|[\w.]+\(|\w+ *=', text))


def parse_kernel_text(text: str, *, is_table: bool = False) -> tuple[list[Any], float]:
    """Nested lists of the numbers as they were spelled, and the factor on them.

    In a table from a spreadsheet, a semicolon parts cells and never rows.

    >>> parse_kernel_text("1/2 * [1 2; 3 4]")
    ([['1', '2'], ['3', '4']], 0.5)
    """
    text, scale = _without_factors(_tidied(text))
    if not re.search(r"\d", text):
        raise UsageError("it holds no numbers")
    if "..." in text or "…" in text:
        raise UsageError("part of it is left out (...)", "Print it with array.tolist().")
    if sized := re.match(r"(\d{1,6})(?: *[x×] *(\d{1,6}))? *:", text):
        first, second = int(sized[1]), int(sized[2] or sized[1])
        return _of_size(text[sized.end() :], first, second, scale), scale
    text = re.sub(r"[({]", "[", re.sub(r"[)}]", "]", text))
    if text.count("[") > 1:
        return _nested(text), scale
    if text.startswith("[") and text.endswith("]"):
        rows = _split(text[1:-1], r"[;\n]")
        _refuse_decimal_column(rows, text, is_bare=False)
        return _rectangle(list(map(_numbers, rows)), scale), scale
    if is_table and re.fullmatch(rf"(?:(?:{_WITH_COMMA}|{_NUMBER}) ?; ?)++[^;\s]*", text):
        return _rectangle(_cells([text], ";"), scale), scale
    cells = _rows(text)
    _refuse_loose_factor(cells)
    return _rectangle(cells, scale), scale


def _tidied(text: str) -> str:
    text = text.replace("\r\n", "\n").translate(_PLAIN)
    marks = sum(map(text.count, " \t\n,;&["))
    limits.check("values and spaces", marks, 4 * limits.DOCUMENT_VALUES)
    # A spreadsheet's #DIV/0! is no comment.
    text = re.sub(r"#(?![^\sa-z]{2}).*|```\w*|^sep=.$", "", text, flags=re.MULTILINE)
    if r"\begin" in text:
        text = _from_latex(text)
    text = re.sub(r" +", " ", text.replace(r"\n", "\n"))
    text = re.sub(r"(?<=\d) ?\| ?(?=[-+.\d])", ";", text) if "\n" not in text else text
    text = re.sub(r"(?<![\w.])([-+]) (?=[\d.])", r"\1", text)
    text = re.sub(r"(?m)^([-+])\n(?=[\d.])", r"\1", text)
    # A fraction that is copied from a web page loses its bar.
    text = re.sub(r"\A\s*(-?1)\s+(\d+)\s*(?=\[)", r"\1/\2 ", text)
    if re.fullmatch(r"[^\[({/;\n]*+[;\n][^\[({/]*+(?:(?<= )/|/ )[^/]*+", text):
        raise UsageError(
            "the / may be meant for the last number or for all", "Write [1 1; 1 1] / 4"
        )
    text = re.sub(r"(?<=[\d.])f\b", "", re.sub(r" ?/ ?", "/", text))  # C's 0.5f.
    text = re.sub(r"\A\s*(?:[A-Za-z_][\w ]*+(?:\[\w*\])* ?=|Parameter containing:)", "", text)
    # What follows the matrix in a call is its type.
    text = re.sub(
        r"(?<=[\])]),\s*(?:(?:dtype|device|requires_grad|grad_fn) ?=[^()]*+"
        r"|[\"']?[A-Za-z][\w.]*+[\"']?\s*)\)",
        ")",
        text,
        count=1,
    )
    call = re.search(rf"(?<![\w.]){_CALL}\(", text)
    if call and (end := text.rfind(")")) > call.end():
        text = text[: call.start()] + text[call.end() : end] + text[end + 1 :]
    # Tabs at the ends stand for empty cells.
    return text.strip(" \n") if "[" not in text else text.strip().rstrip(";")


def _from_latex(text: str) -> str:
    text = text.rpartition(r"\displaystyle")[2].replace("\n", " ").replace("\\\\", ";")
    text = re.sub(r"\\[dt]?frac *\{([^{}]*)\} *\{([^{}]*)\}", r"\1/\2", text)
    text = re.sub(r"\\(?:left|right).|\\phantom *\{[^{}]*\}", " ", text)
    text = re.sub(r"\\begin *\{array\} *\{\w*\}|\\begin *\{\w+\}", "[", text)
    text = re.sub(r"\\end *\{\w+\}", "]", re.sub(r"\\(?:cdot|times)", "*", text))
    return re.sub(r"\\[ ,;!]|[{}$]", " ", text).replace("&", ",")


def _without_factors(text: str) -> tuple[str, float]:
    scale = 1.0
    if before := re.match(rf"({_FACTOR}) ?(?:\*|[x×]?(?= ?\[))\s*|-(?=\[)", text):
        scale, text = _factor(before[1] or "-1"), text[before.end() :]
    if after := re.search(rf"(?<=[\])]) ?([*/]) ?({_FACTOR})$", text):
        factor, text = _factor(after[2]), text[: after.start()]
        if after[1] == "/" and (not factor or re.fullmatch(r"[^(]*/.*", after[2])):
            raise UsageError(f"cannot divide by {after[2]}")
        scale = scale * factor if after[1] == "*" else scale / factor
    return text, scale


def _factor(text: str) -> float:
    return kinds.NUMBER.read(text.strip("()"), "the factor")


def _split(text: str, separators: str) -> list[str]:
    return [piece.strip() for piece in re.split(separators, text) if piece.strip(" \t\n,")]


def _numbers(row: str) -> list[str]:
    """One row, with spaces or with commas."""
    row = row.strip().removesuffix(",")
    numbers = [cell.strip() for cell in row.split(",")] if "," in row else row.split()
    for number in numbers:
        if re.fullmatch(r"0\d+", number) or (len(number.split()) > 1 and re.search(r"\d,\d", row)):
            raise _decimal_commas(row)
        if not re.fullmatch(_NUMBER, number):
            raise _no_number(number)
    return numbers


def _no_number(cell: str) -> UsageError:
    if not cell:
        return UsageError("a cell is empty", "Write 0 there, and leave out headings.")
    if re.search(r"\w\[", cell):
        return UsageError("it calls a function, and nothing is evaluated", "For a mean, try box:5.")
    return UsageError(f"'{cell[:40]}' is not a number", "Part numbers with spaces, and rows with ;")


def _decimal_commas(row: str) -> UsageError:
    return UsageError(
        f"the commas in '{row[:40]}' could be decimal commas",
        "Write decimals with a point; or, if the commas part numbers, use spaces instead.",
    )


def _nested(text: str) -> list[Any]:
    """Brackets within brackets, or a pair for each row."""
    stack: list[list[Any]] = [[]]
    for piece in re.findall(r"[\[\]]|[^\[\]]+", text):
        if piece == "[":
            stack.append([])
            if len(stack) > limits.DOCUMENT_DEPTH:
                raise LimitError(f"nested deeper than the limit of {limits.DOCUMENT_DEPTH}")
        elif piece == "]":
            if len(stack) == 1:
                raise UsageError("a closing bracket has no opening one")
            closed = stack.pop()
            stack[-1].append(closed)
        elif piece.strip(" \t\n,;"):
            if len(stack) == 1:
                raise _no_number(piece.strip() + ("[" if piece[-1].isalpha() else ""))
            stack[-1] += _numbers(piece.strip(" \t\n,"))
    if len(stack) > 1:
        raise UsageError("a bracket is not closed")
    return stack[0][0] if len(stack[0]) == 1 else stack[0]


def _rows(text: str) -> Rows:
    """Without brackets, commas and semicolons may be a spreadsheet's."""
    blocks = [_split(block, "\n") for block in re.split(r"\n\s*\n", text.strip())]
    if len(blocks) > 1 and max(map(len, blocks)) > 1:
        raise UsageError("blank lines part it into blocks", "For slices, use nested brackets.")
    lines = [line for line in text.split("\n") if line.strip(" \t,;")]
    if len(lines) > 1 and any(";" in line.strip().rstrip(";") for line in lines):
        return _cells(lines, ";")
    if re.search(r'[\d"]\t', text) and ";" not in text and not re.search(r"\d [-+.\d]", text):
        return _cells(lines, "\t")
    if '"' in text or any(line.lstrip().startswith(",") or ",," in line for line in lines):
        return _cells(lines, ",")
    rows = _split(text, r"[;\n]")
    _refuse_decimal_column(rows, text, is_bare=True)
    # ImageMagick's way: commas within a row, and spaces between.
    if len(rows) == 1 and all(re.fullmatch(r"[^,]++(?:,[^,]++){2,}", it) for it in rows[0].split()):
        rows = rows[0].split()
    return list(map(_numbers, rows))


def _refuse_decimal_column(rows: list[str], text: str, *, is_bare: bool) -> None:
    if "," in text and all(re.fullmatch(rf"{_WITH_COMMA}|{_NUMBER}", row) for row in rows):
        are_fractions = len(rows) > 1 and all(re.match(r"[-+]?0(,|$)", row) for row in rows)
        if are_fractions or re.search(r"\b0,\d\d", text) or (is_bare and ";" in text):
            raise _decimal_commas(text.replace("\n", " "))


def _cells(lines: list[str], separator: str) -> Rows:
    import csv

    try:
        table = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator)]
    except csv.Error as error:
        raise UsageError(f"not readable as a table: {error}") from None
    used = sorted({index for row in table for index, cell in enumerate(row) if cell})
    table = [row[used[0] : used[-1] + 1] for row in table] if used else []
    with_commas = [cell for row in table for cell in row if "," in cell]
    if with_commas and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", c) for c in with_commas):
        raise _decimal_commas(with_commas[0])  # Or they mark thousands.
    for cell in (cell for row in table for cell in row):
        if not re.fullmatch(rf"{_WITH_COMMA}|{_NUMBER}", cell):
            raise _no_number(cell)
    return [[cell.replace(",", ".") for cell in row] for row in table]


def _refuse_loose_factor(rows: Rows) -> None:
    """Without brackets, the 1/9 before nine ones would pass for a tenth weight."""
    if len(rows) > 1 and len(rows[0]) == len(rows[1]) > 1:
        return
    numbers = [number for row in rows for number in row]
    factor, rest = "", numbers
    if numbers and "/" in numbers[0]:
        factor, rest = numbers[0], numbers[1:]
    elif numbers[:1] == ["1"] and all(map(str.isdecimal, numbers)) and len(numbers) > 2:
        factor, rest = f"1/{numbers[1]}", numbers[2:]
        factor = factor if sum(map(float, rest)) == float(numbers[1]) > 1 else ""
    side = isqrt(len(rest))
    if factor and side > 2 and side * side == len(rest) and "/" not in "".join(rest):
        raise UsageError(
            f"{factor} may be a factor or a weight",
            f"For a factor, write:\n  '{_spelled(_in_rows(rest, side))}*{factor}'",
        )


def _of_size(text: str, first: int, second: int, scale: float) -> Rows:
    """ImageMagick gives the width first, and rgbconv the height, so the rows must show which."""
    numbers = [number for piece in _split(text, r"[;\s]") for number in _numbers(piece.strip(","))]
    if len(numbers) != first * second or not numbers:
        raise UsageError(f"{first}x{second} is not the size of {counted(len(numbers), 'number')}")
    readings = [_in_rows(numbers, width) for width in dict.fromkeys((first, second))]
    if len(readings) > 1:
        is_lined = re.search(r"[;\n]", text.strip())
        rows = _split(text, r"[;\n]" if is_lined else r"(?<!,) ")
        shown = [reading for reading in readings if len(reading) == len(rows) > 1]
        if not shown or not (is_lined or "," in text):
            raise _ambiguous(readings, scale)
        readings = shown
    return readings[0]


def _rectangle(rows: Rows, scale: float) -> Rows:
    for index, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise UsageError(
                f"row {index + 1} has {counted(len(row), 'number')}, but row 1 has {len(rows[0])}",
                "Make them equally long, with points in decimals.",
            )
    numbers = [number for row in rows for number in row]
    side = isqrt(len(numbers))
    if side > 1 and side * side == len(numbers) and len(rows) in (1, len(numbers)):
        raise _ambiguous([_in_rows(numbers, side), rows], scale)
    if len(rows) > 3 and rows[0] == list(map(str, range(len(rows) - 1))):
        raise UsageError(
            "its first row looks like column headings", "Leave it out, or use brackets."
        )
    return rows


def _in_rows(numbers: list[str], width: int) -> Rows:
    return [numbers[start : start + width] for start in range(0, len(numbers), width)]


def _spelled(rows: Rows) -> str:
    text = f"[{','.join('[' + ','.join(row) + ']' for row in rows)}]"
    return text if len(text) < 400 else text[:60] + "..."


def _ambiguous(readings: list[Rows], scale: float) -> UsageError:
    factor = "" if scale == 1 else f"*{scale:.9g}"
    if 0 < abs(scale) < 1 and round(1 / scale, 6).is_integer():
        factor = f"/{1 / scale:.9g}"
    choices = (f"  {len(one)}×{len(one[0])}: '{_spelled(one)}{factor}'" for one in readings)
    return UsageError(
        f"{len(readings[0]) * len(readings[0][0])} numbers with no rows are ambiguous",
        "\n".join(["Write the one that you mean:", *choices]),
    )
