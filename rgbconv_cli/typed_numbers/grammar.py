"""Read a matrix as it is typed by hand, written in MATLAB or C, or printed by NumPy.

    text    = [name "="] (product | [factor "*"] (size ":" rows | table)) [";"]
    product = [factor ["*"]] groups {("*" | "/") factor | "'"}
    groups  = group {["," | ";"] group}
    group   = "(" product ")" | opening (groups | rows) closing
    factor  = ["+" | "-"] (number ["/" number] | "(" factor ")")

rows.py reads `rows`, and tables.py reads `table`. Each token must find its place in these rules.
"""

import re
from fractions import Fraction

import numpy as np

from rgbconv_cli.errors import LimitError, UsageError
from rgbconv_cli.planning import limits
from rgbconv_cli.typed_numbers import ambiguity, wrapping
from rgbconv_cli.typed_numbers.rows import (
    Row,
    all_cells,
    cell_values,
    read_rows,
    rectangle,
    refuse_missing_commas,
)
from rgbconv_cli.typed_numbers.tables import read_table, split_at_spaces
from rgbconv_cli.typed_numbers.tokens import Tokens, error_at, pointing_at
from rgbconv_cli.typed_numbers.values import TypedNumbers, exact_number, reciprocal, reshape, stack
from rgbconv_cli.words import format_shape

_CLOSING = {"[": "]", "(": ")", "{": "}"}
_TIMES = ("*", ".*", "×", "x")
_DIVIDED_BY = ("/", "./")

# What stands before the numbers in source code, such as `const float k[3][3] =`.
_DECLARATION = re.compile(
    r"[^\W\d](?:[\w \t.,:;<>&\[\]]|\*(?=[\w ]*+\])|\([\w ,]*+\))*+="
    r"(?:\s*+new \w++(?:\[[\d, ]*+\])++)?"  # Java and C# repeat the type.
)
_OPENCV_MATRIX = re.compile(r"\(\s*(?:cv::)?Mat_<[\w ]+>\s*\( *(\d{1,6}) *, *(\d{1,6}) *\)\s*<<")
_IMAGEMAGICK_SIZE = re.compile(r"(\d{1,6})(?: *[x×] *(\d{1,6}))? *:")
# A fraction that is copied from a web page loses its bar: `1 16 [`.
_FRACTION_WITHOUT_BAR = re.compile(r"1\s++([0-9]++)\s*+(?=\[)")
_BETWEEN_GROUPS = re.compile(r"(?:;[ \t]*+\.\.\.[ \t]*+\n|[,;\s])++")
_NEXT_GROUP = re.compile(r"[,;\s]*+[\[({]")
_SPACED_OPERATOR = re.compile(r"(?<=[\d.] )[-+] ")
_STATEMENT_END = re.compile(r"[,;\s]*+")


def parse_text(text: str, file_name: str) -> TypedNumbers:
    """Read the whole text by the grammar above."""
    tokens = Tokens(text)
    start = 0  # A table starts before any tabs, which stand for empty cells.
    tokens.skip_line_ends()
    declaration = tokens.accept_pattern(_DECLARATION)
    if declaration:
        start = tokens.position
        tokens.skip_line_ends()
    declared_shape = _declared_shape(declaration[0]) if declaration else ()

    is_json = file_name.lower().endswith(".json")
    parser = _Parser(tokens, commas_go_on=is_json or len(declared_shape) > 1)
    if size := tokens.accept_pattern(_OPENCV_MATRIX):
        numbers = parser.opencv_matrix(size)
    elif parser.is_at_product():
        numbers = parser.product(depth=0)
    else:
        is_spreadsheet = file_name.lower().endswith((".csv", ".tsv"))
        return _read_without_brackets(parser, start, is_spreadsheet)
    tokens.accept_pattern(_STATEMENT_END)
    if tokens.next.kind != "end":
        raise tokens.unexpected()
    with pointing_at(text, declaration.start() if declaration else 0):
        return _with_declared_shape(numbers, declared_shape)


def parse_python_list(text: str, start: int) -> TypedNumbers:
    """Read the brackets that open at `start`, where a line that ends in a comma goes on."""
    return _Parser(Tokens(text, start), commas_go_on=True).group(depth=0, is_nested=False)


def _declared_shape(declaration: str) -> tuple[int, ...]:
    """Return (3, 3) for C's `float k[3][3] =`. The first size may be left out, which gives -1."""
    sizes = re.search(r"\w +\w+ *((?:\[ *\d{0,9} *\] *)+)=", declaration[-200:])
    if not sizes:
        return ()
    shape = tuple(int(size or -1) for size in re.findall(r"\[ *(\d*)", sizes[1]))
    return () if -1 in shape[1:] else shape


def _with_declared_shape(numbers: TypedNumbers, shape: tuple[int, ...]) -> TypedNumbers:
    if not shape:
        return numbers
    shaped = reshape(numbers, shape)
    if len(shape) == 1:  # The lines of `float k[9]` may still show its rows.
        return numbers
    if numbers.values.ndim > 1 and numbers.values.shape != shaped.values.shape:
        found = format_shape(numbers.values.shape)
        raise UsageError(f"it is declared as {format_shape(shape)}, but the numbers are {found}")
    return shaped


def _read_without_brackets(parser: "_Parser", start: int, is_spreadsheet: bool) -> TypedNumbers:
    """Read a table or ImageMagick's form. Only a * shows that a factor stands before them."""
    tokens = parser.tokens
    first_token = tokens.position
    factor = parser.factor()
    if factor is not None and tokens.accept("*", ".*"):
        start = tokens.position
    else:
        factor = Fraction(1)
        tokens.move_to(first_token)
    if size := tokens.accept_pattern(_IMAGEMAGICK_SIZE):
        return _read_imagemagick(tokens, size, factor)
    return read_table(tokens.text, start, is_spreadsheet=is_spreadsheet).times(factor)


def _read_imagemagick(tokens: Tokens, size: re.Match[str], factor: Fraction) -> TypedNumbers:
    """ImageMagick gives the width first, and textbooks the height. So the rows must show which."""
    rows = read_rows(tokens)
    if tokens.next.kind != "end" or not rows:
        raise tokens.unexpected()
    if len(rows) == 1:
        rows = split_at_spaces(rows[0])
    numbers = TypedNumbers(cell_values(all_cells(rows)), factor)
    width = int(size[1])
    height = int(size[2] or size[1])
    with pointing_at(tokens.text, size.start()):
        readings = [reshape(numbers, (height, width)), reshape(numbers, (width, height))]
        for reading in readings:
            rows_agree = len(reading.values) == len(rows) > 1 and wrapping.are_equally_long(rows)
            if width == height or rows_agree:
                return reading
        problem = f"{width}x{height} is ambiguous: the width or the height may come first"
        raise ambiguity.readings_error(problem, [reading.values for reading in readings], factor)


class _Parser:
    """A parser with a method for each rule of the grammar that deals with brackets and factors."""

    def __init__(self, tokens: Tokens, *, commas_go_on: bool) -> None:
        self.tokens = tokens
        self.text = tokens.text
        # True if the language says that commas go on across lines, as Python, JSON and C do.
        self.commas_go_on = commas_go_on

    def is_at_product(self) -> bool:
        """Look ahead for an opening bracket, perhaps after a factor."""
        tokens = self.tokens
        position = tokens.position
        if self.factor() is None or not tokens.accept(*_TIMES):
            tokens.move_to(position)
            self._leading_factor()
        tokens.skip_line_ends()
        # A number in parentheses starts no matrix. A spreadsheet may mean -1.5 by (1.5).
        has_bracket = tokens.next.text in _CLOSING and self.factor() is None
        tokens.move_to(position)
        return has_bracket

    def product(self, depth: int, *, is_nested: bool = False) -> TypedNumbers:
        """Read brackets with the factors before and after them."""
        tokens = self.tokens
        factor = self._leading_factor()
        groups = self._groups(depth, is_nested=is_nested)
        numbers = groups.times(factor)
        while True:
            operator = tokens.next
            if numbers.values.ndim <= 2 and tokens.accept("'", ".'"):  # MATLAB's transpose.
                numbers = numbers._replace(values=np.atleast_2d(numbers.values).T)
            elif operator.text in (*_TIMES, *_DIVIDED_BY):
                tokens.take()
                numbers = self._with_trailing_factor(numbers, operator.text in _DIVIDED_BY)
            else:
                return numbers

    def _leading_factor(self) -> Fraction:
        """Read the factor before an opening bracket. If there is none, stay and return 1."""
        tokens = self.tokens
        position = tokens.position
        sign = self._sign()
        after_sign = tokens.position
        if barless := tokens.accept_pattern(_FRACTION_WITHOUT_BAR):
            with pointing_at(self.text, barless.start()):
                return sign * reciprocal(exact_number(barless[1]))
        factor = self.factor()
        if factor is not None:
            tokens.accept(*_TIMES)
            tokens.skip_line_ends()
            if tokens.next.text in _CLOSING:
                return sign * factor
        tokens.move_to(after_sign)
        if tokens.next.text in _CLOSING:
            return Fraction(sign)
        tokens.move_to(position)
        return Fraction(1)

    def _sign(self) -> int:
        sign = -1 if self.tokens.next.text == "-" else 1
        if self.tokens.accept("+", "-"):
            self.tokens.accept("\n")
        return sign

    def factor(self, *, may_be_fraction: bool = True) -> Fraction | None:
        """Read a factor. If there is none, stay and return None."""
        tokens = self.tokens
        position = tokens.position
        sign = self._sign()
        is_in_parentheses = tokens.accept("(")
        if is_in_parentheses:
            sign *= self._sign()
        number = self._finite_number()
        divisor: str | None = "1"
        if (may_be_fraction or is_in_parentheses) and tokens.accept(*_DIVIDED_BY):
            divisor = self._finite_number()
        is_closed = not is_in_parentheses or tokens.accept(")")
        if number is None or divisor is None or not is_closed:
            tokens.move_to(position)
            return None
        with pointing_at(self.text, position):
            return sign * exact_number(number) * reciprocal(exact_number(divisor))

    def _finite_number(self) -> str | None:
        token = self.tokens.next
        if token.kind != "number" or token.text.isalpha():
            return None
        return self.tokens.take().text.rstrip("fF")

    def _with_trailing_factor(self, numbers: TypedNumbers, is_divisor: bool) -> TypedNumbers:
        tokens = self.tokens
        first_token = tokens.next
        factor = self.factor(may_be_fraction=False)
        if factor is None or self.text.startswith("**", tokens.next.start):
            raise tokens.error(
                "only a number can multiply or divide the matrix, because nothing is evaluated"
            )
        with pointing_at(self.text, first_token.start):
            if is_divisor and tokens.next.text in _DIVIDED_BY and not tokens.follows_space():
                raise UsageError("a division by a fraction is ambiguous", "Add parentheses.")
            if is_divisor:
                return numbers.times(reciprocal(factor))
            if first_token.text.isdigit() and tokens.next.text not in _DIVIDED_BY:
                _refuse_repeated_list(numbers, int(factor))
            return numbers.times(factor)

    def _groups(self, depth: int, *, is_nested: bool, must_stack: bool = False) -> TypedNumbers:
        """Read groups side by side, and stack them. One group alone needs no further axis."""
        tokens = self.tokens
        if tokens.next.text not in _CLOSING:
            raise tokens.unexpected()
        start = tokens.next.start
        groups: list[TypedNumbers] = []
        while not groups or tokens.next.text in _CLOSING:
            groups.append(self.group(depth, is_nested=is_nested or must_stack or bool(groups)))
            between = tokens.accept_pattern(_BETWEEN_GROUPS)
        is_python_tuple = between and "," in between[0] and tokens.next.text == ")"
        if len(groups) == 1 and not must_stack and not is_python_tuple:
            return groups[0]
        with pointing_at(self.text, start):
            return stack(groups)

    def group(self, depth: int, *, is_nested: bool) -> TypedNumbers:
        """Read a pair of brackets and all that is inside."""
        tokens = self.tokens
        if depth >= limits.DOCUMENT_DEPTH:
            raise LimitError(f"nested deeper than the limit of {limits.DOCUMENT_DEPTH}")
        opening = tokens.take()
        tokens.skip_line_ends()
        rows = None
        if opening.text == "(" and self.is_at_product():
            numbers = self.product(depth + 1, is_nested=is_nested)
            tokens.skip_line_ends()
        elif tokens.next.text in _CLOSING:
            numbers = self._groups(depth + 1, is_nested=True, must_stack=True)
        else:
            rows = read_rows(tokens)
        self._close(opening.text, opening.start)
        if rows is None:
            return numbers
        if not rows:
            raise error_at(self.text, opening.start, "these brackets hold no numbers")
        refuse_missing_commas(self.text, rows)
        if self.commas_go_on and not self._has_row_marks(rows):
            self._refuse_arithmetic(rows)
        is_one_number = len(rows) == len(rows[0].cells) == 1 and "," not in rows[0].text
        if opening.text == "(" and is_one_number and tokens.next.text in (",", "]", "}", ")"):
            return TypedNumbers(cell_values(rows[0].cells).reshape(()))  # As in [(1/9), (1/9)].
        if is_nested or _NEXT_GROUP.match(self.text, tokens.position):
            return self._nested_row(rows)
        return self._matrix(rows)

    def _refuse_arithmetic(self, rows: list[Row]) -> None:
        """Refuse `[1 - 2]` in Python and C, where it is one number."""
        for row in rows:
            if "," not in row.text and (operator := _SPACED_OPERATOR.search(row.text)):
                position = row.start + operator.start()
                raise error_at(self.text, position, "it holds a sum, and nothing is evaluated")

    def _close(self, opening: str, opening_start: int) -> None:
        tokens = self.tokens
        if tokens.accept(_CLOSING[opening]):
            return
        if tokens.next.kind == "end" or tokens.next.text in _CLOSING.values():
            raise error_at(self.text, opening_start, f"the bracket {opening} is not closed")
        raise tokens.unexpected()

    def _has_row_marks(self, rows: list[Row]) -> bool:
        between = self.text[rows[0].start : rows[-1].start]
        return ";" in between or "|" in between

    def _nested_row(self, lines: list[Row]) -> TypedNumbers:
        """Read the innermost of nested brackets, which hold one row, however it is wrapped."""
        if len(lines) > 1 and (self._has_row_marks(lines) or not wrapping.may_be_wrapped(lines)):
            problem = "several rows inside the inner brackets are ambiguous"
            raise error_at(self.text, lines[1].start, problem, "Give each row its own brackets.")
        return TypedNumbers(cell_values(all_cells(lines)))

    def _matrix(self, rows: list[Row]) -> TypedNumbers:
        """Read the inside of a single pair of brackets, which may be one row or several."""
        has_row_marks = self._has_row_marks(rows)
        lines_end_in_commas = all(row.text.endswith(",") for row in rows[:-1])
        if self.commas_go_on and lines_end_in_commas and not has_row_marks:
            return TypedNumbers(cell_values(all_cells(rows)), has_stated_shape=False)
        ambiguity.refuse_decimal_commas(self.text, rows, is_in_brackets=True)
        if "," not in rows[0].text:
            ambiguity.refuse_slashes_between_rows(self.text, rows)
        is_one_row = len(rows) == 1
        if not is_one_row and not has_row_marks:
            is_one_row = wrapping.is_wrapped_row(self.text, rows)
        values = cell_values(all_cells(rows)) if is_one_row else rectangle(self.text, rows)
        return TypedNumbers(values, has_stated_shape=False)

    def opencv_matrix(self, size: re.Match[str]) -> TypedNumbers:
        """Read the rest of C++'s `(Mat_<float>(2, 2) << 1, 2, 3, 4)`."""
        rows = read_rows(self.tokens)
        self._close("(", size.start())
        refuse_missing_commas(self.text, rows)
        with pointing_at(self.text, size.start()):
            numbers = TypedNumbers(cell_values(all_cells(rows)))
            numbers = reshape(numbers, (int(size[1]), int(size[2])))
        if self.tokens.accept("/"):
            return self._with_trailing_factor(numbers, is_divisor=True)
        return numbers


def _refuse_repeated_list(numbers: TypedNumbers, count: int) -> None:
    """Refuse `[1/5]*5` and `[[1, 0, 1]]*3`, which in Python are five numbers and a square."""
    values = numbers.values
    if count > 1 and values.shape in ((1,), (1, count)) and numbers.factor == 1:
        matrix = ambiguity.spell_matrix(values)
        raise UsageError(
            f"*{count} is ambiguous: it may multiply the numbers, or repeat them as in Python",
            f"Write {count}*{matrix} to multiply, or np.array({matrix}*{count}) to repeat.",
        )
