"""Read Python source, and the `repr` of an array or a tensor.

`ast` parses the text, and this file looks at the tree. Nothing is run: only lists, factors and
the few functions and methods named below have a meaning here.
"""

import ast
import re
import warnings
from fractions import Fraction
from itertools import accumulate

import numpy as np

from rgbconv_cli.errors import LimitError, UsageError
from rgbconv_cli.planning import limits
from rgbconv_cli.typed_numbers.cleaning import blank
from rgbconv_cli.typed_numbers.grammar import parse_python_list
from rgbconv_cli.typed_numbers.tokens import error_at, left_out_error, pointing_at
from rgbconv_cli.typed_numbers.values import (
    TypedNumbers,
    bounded,
    exact_number,
    reciprocal,
    reshape,
    stack,
)

_Node = ast.expr | ast.stmt | ast.keyword

_ARRAY_FUNCTIONS = {
    *("array", "asarray", "matrix", "mat", "constant"),
    *("tensor", "as_tensor", "Tensor", "FloatTensor", "DoubleTensor", "Parameter"),
}
_FLOAT_TYPE = re.compile(r"b?[Ff]loat\d*_?|double|single|half|[<>]?f[248]?|d")
_INTEGER_TYPE = re.compile(r"(u?)int(8|16|32|64|)|long")
_HARMLESS_KEYWORDS = ("device", "requires_grad", "grad_fn", "copy", "name")
_HARMLESS_METHODS = ("float", "double", "copy", "clone", "cpu", "cuda", "detach", "numpy")
_CODE_CHARACTERS = 1_000_000  # Besides plain lists. `ast` needs up to 500 MB for this much.
_LARGEST_EXPONENT = 64  # Enough for 2**63, and small enough to compute at once.

# A name that is called, or a list that is repeated inside another list.
_PYTHON_MARK = re.compile(r"[A-Za-z_]\d{0,3}\((?<![\d)]x\()|\] *\* *\d+ *[\],]")
# Passes over what a list of plain numbers may hold, and takes the character after that.
_NEXT_MARK = re.compile(r"(?:[-+/0-9.eE,;\s]++|nan|inf)*+(.|\Z)")


def is_python(text: str) -> bool:
    """Say whether the text needs Python's grammar. Lists and factors alone do not."""
    if ("(" not in text and "*" not in text) or "Mat_<" in text:  # The last is OpenCV's C++.
        return False
    formula_name = re.match(r"\s*\w+\([\w ,]*\) *=", text)  # As in `h(x, y) =`.
    return bool(_PYTHON_MARK.search(text, formula_name.end() if formula_name else 0))


def parse_python(text: str) -> TypedNumbers:
    """Read one expression or assignment, which may follow imports."""
    # A program that prints "k =" on a line of its own does not print valid Python.
    tree = _Tree(re.sub(r"\A\s*+\w++ *+= *+(?=\n)", lambda name: blank(name[0]), text))
    numbers = tree.array(tree.expression())
    return TypedNumbers(numbers.multiplied()) if numbers.values.ndim == 0 else numbers


def _plain_list_spans(text: str) -> dict[int, int]:
    """Find the outermost lists of plain numbers, and map the start of each to its end."""
    spans: list[tuple[int, int]] = []
    open_brackets: list[int] = []
    for mark in _NEXT_MARK.finditer(text):
        if mark[1] == "[":
            open_brackets.append(mark.start(1))
        elif mark[1] == "]" and open_brackets:
            start = open_brackets.pop()
            while spans and spans[-1] > (start, start):
                spans.pop()
            spans.append((start, mark.end()))
        else:
            open_brackets.clear()
    return dict(spans)


class _Tree:
    """The syntax tree of a text, and the meaning of its nodes.

    `ast` needs about a kilobyte for each number. So it sees the lists of plain numbers as empty
    brackets, and the grammar reads what they hold.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.plain_lists = _plain_list_spans(text)
        self.first_position = len(text) - len(text.lstrip())  # Python allows no indent here.
        lines = text[self.first_position :].split("\n")
        line_lengths = (len(line) + 1 for line in lines)
        self.line_starts = list(accumulate(line_lengths, initial=self.first_position))

    def expression(self) -> ast.expr:
        """Parse the text, and return the expression that makes the numbers."""
        source = self._source()
        try:
            with warnings.catch_warnings(action="ignore"):
                module = ast.parse(source)
        except SyntaxError as error:
            line = min(error.lineno or 1, len(self.line_starts))
            position = self.line_starts[line - 1] + max((error.offset or 1) - 1, 0)
            raise error_at(self.text, position, f"not valid Python: {error.msg}") from None
        except (RecursionError, MemoryError):
            raise LimitError(f"nested deeper than the limit of {limits.DOCUMENT_DEPTH}") from None
        except ValueError as error:
            raise UsageError(f"not valid Python: {error}") from None
        statements = [
            node for node in module.body if not isinstance(node, ast.Import | ast.ImportFrom)
        ]
        if not statements:
            raise UsageError("it holds no numbers")
        if len(statements) > 1:
            raise self._error(statements[1], "a second statement starts here", "Keep only one.")
        statement = statements[0]
        if isinstance(statement, ast.Expr | ast.Assign | ast.AnnAssign) and statement.value:
            return statement.value
        raise self._not_understood(statement)

    def _source(self) -> str:
        """Return the text for `ast`, in which each character keeps its position."""
        pieces = []
        position = self.first_position
        for start, end in self.plain_lists.items():
            pieces += [self.text[position : start + 1], blank(self.text[start + 1 : end - 1])]
            position = end - 1
        source = "".join(pieces) + self.text[position:]
        code_length = len(source) - source.count(" ") - source.count("\n")
        fix = "Write the numbers as plain lists."
        limits.check("characters of Python code", code_length, _CODE_CHARACTERS, fix)
        # PyTorch prints grad_fn=<AddBackward0>, which is not Python.
        source = re.sub(r"(?<=grad_fn=)<\w+>", lambda name: "_" * len(name[0]), source)
        # `ast` counts columns in bytes, so each character must be one byte.
        return re.sub(r"[^\x00-\x7f]", lambda letter: "_" if letter[0].isalpha() else "?", source)

    def array(self, node: ast.expr, depth: int = 0) -> TypedNumbers:
        """Return the numbers that a node stands for."""
        if depth > limits.DOCUMENT_DEPTH:
            raise LimitError(f"nested deeper than the limit of {limits.DOCUMENT_DEPTH}")
        depth += 1
        match node:
            case ast.List() if self._position(node) in self.plain_lists:
                return parse_python_list(self.text, self._position(node))
            case ast.List(elts=[_, *_]) | ast.Tuple(elts=[_, *_]):
                return self._list(node, node.elts, depth)
            case ast.Constant(value=int() | float()) if not isinstance(node.value, bool):
                with pointing_at(self.text, self._position(node)):
                    if isinstance(node.value, int):
                        return _scalar(bounded(Fraction(node.value)))
                    return _scalar(exact_number(repr(node.value)))
            case ast.Name(id="nan" | "inf" as name) | ast.Attribute(attr="nan" | "inf" as name):
                return TypedNumbers(np.array(float(name)))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
                sign = -1 if isinstance(node.op, ast.USub) else 1
                return self.array(node.operand, depth).times(Fraction(sign))
            case ast.BinOp():
                return self._operation(node, depth)
            case ast.Attribute(attr="T"):
                numbers = self.array(node.value, depth)
                return numbers._replace(values=numbers.values.T)
            case ast.Call():
                return self._call(node, depth)
        raise self._not_understood(node)

    def _list(self, node: ast.expr, items: list[ast.expr], depth: int) -> TypedNumbers:
        parts = [self.array(items[0], depth)]
        limits.check("values", parts[0].values.size * len(items), limits.DOCUMENT_VALUES)
        for item in items[1:]:
            parts.append(self.array(item, depth))
            if parts[-1].values.shape != parts[0].values.shape:
                break  # stack() refuses this, before more memory is taken.
        # A single number keeps its value in its factor, which is no common factor.
        if parts[0].values.ndim == 0:
            parts = [TypedNumbers(part.multiplied()) for part in parts]
        with pointing_at(self.text, self._position(node)):
            numbers = stack(parts)
        return numbers._replace(has_stated_shape=numbers.values.ndim > 1)

    def _operation(self, node: ast.BinOp, depth: int) -> TypedNumbers:
        left = self.array(node.left, depth)
        right = self.array(node.right, depth)
        with pointing_at(self.text, self._position(node)):
            match node.op:
                case ast.Mult() if _is_list(node.left) and _is_whole(node.right, right):
                    return _repeated(left, int(right.factor))
                case ast.Mult() if _is_list(node.right) and _is_whole(node.left, left):
                    return _repeated(right, int(left.factor))
                case ast.Mult() if _is_scalar(right):
                    return left.times(right.factor)
                case ast.Mult() if _is_scalar(left):
                    return right.times(left.factor)
                case ast.Div() if _is_scalar(right):
                    return left.times(reciprocal(right.factor))
                case ast.Pow() if _is_scalar(left) and _is_scalar(right):
                    return _scalar(_power(left.factor, right.factor))
        raise self._not_understood(node)

    def _call(self, node: ast.Call, depth: int) -> TypedNumbers:
        name = _last_name(node.func)
        is_type = bool(_FLOAT_TYPE.fullmatch(name) or _INTEGER_TYPE.fullmatch(name))
        if isinstance(node.func, ast.Attribute) and not _is_dotted_name(node.func.value):
            numbers = self._method(node, self.array(node.func.value, depth), depth)
        elif (name in _ARRAY_FUNCTIONS or is_type) and 1 <= len(node.args) <= 2:
            numbers = self.array(node.args[0], depth)
            if name.endswith("Tensor") and numbers.values.ndim == 0:
                raise self._not_understood(node)  # torch.Tensor(3) has three unset values.
            if is_type:
                self._check_type(node.func, numbers)
            if len(node.args) == 2:
                self._check_type(node.args[1], numbers)
            if name in ("matrix", "mat"):
                numbers = numbers._replace(values=np.atleast_2d(numbers.values))
        else:
            raise self._not_understood(node)

        for keyword in node.keywords:
            if keyword.arg == "dtype":
                self._check_type(keyword.value, numbers)
            elif keyword.arg == "shape":
                numbers = self._reshaped(numbers, [keyword.value], depth)
            elif keyword.arg not in _HARMLESS_KEYWORDS:
                raise self._not_understood(keyword)
        return numbers

    def _method(self, node: ast.Call, numbers: TypedNumbers, depth: int) -> TypedNumbers:
        name = _last_name(node.func)
        if name in _HARMLESS_METHODS and not node.args:
            return numbers
        if name in ("transpose", "t") and not node.args:
            return numbers._replace(values=numbers.values.T)
        if name in ("astype", "to", "type") and len(node.args) == 1:
            self._check_type(node.args[0], numbers)
            return numbers
        if name in ("reshape", "view") and node.args:
            return self._reshaped(numbers, node.args, depth)
        raise self._error(
            node,
            f"it calls the method {name}, and nothing is evaluated",
            "Print the result with .tolist(), and paste that.",
        )

    def _reshaped(self, numbers: TypedNumbers, sizes: list[ast.expr], depth: int) -> TypedNumbers:
        """Apply a shape that is given as several arguments, or as one tuple."""
        shape = self._list(sizes[0], sizes, depth).multiplied().ravel()
        if len(shape) > limits.DOCUMENT_DEPTH or not all(size.is_integer() for size in shape):
            raise self._error(sizes[0], "a shape must be a few whole numbers")
        with pointing_at(self.text, self._position(sizes[0])):
            return reshape(numbers, tuple(map(int, shape)))

    def _check_type(self, node: ast.expr, numbers: TypedNumbers) -> None:
        """Refuse a type that would change the numbers, as int does to 0.5 and uint8 to -1."""
        name = str(node.value) if isinstance(node, ast.Constant) else _last_name(node)
        if _FLOAT_TYPE.fullmatch(name):
            return
        integer_type = _INTEGER_TYPE.fullmatch(name)
        if not integer_type:
            raise self._error(node, f"{self._quote(node)} is not a known type of number")
        allowed = np.iinfo(f"{integer_type[1] or ''}int{integer_type[2] or 64}")
        values = numbers.multiplied()
        fits = (values == np.trunc(values)) & (values >= allowed.min) & (values <= allowed.max)
        if not fits.all():
            problem = f"the type {name} cannot hold {values[~fits].flat[0]:g}"
            raise self._error(
                node, problem, "Use a float type, or write the numbers that you mean."
            )

    def _position(self, node: _Node) -> int:
        return self.line_starts[node.lineno - 1] + node.col_offset

    def _quote(self, node: _Node) -> str:
        end = self.line_starts[(node.end_lineno or node.lineno) - 1] + (node.end_col_offset or 0)
        source = " ".join(self.text[self._position(node) : end].split())
        return f"'{source}'" if len(source) <= 60 else f"'{source[:25]} … {source[-25:]}'"

    def _error(self, node: _Node, problem: str, fix: str = "") -> UsageError:
        return error_at(self.text, self._position(node), problem, fix)

    def _not_understood(self, node: _Node) -> UsageError:
        if isinstance(node, ast.Constant) and node.value is Ellipsis:
            return left_out_error(self.text, self._position(node))
        return self._error(
            node,
            f"{self._quote(node)} is not a number or a list of them, and nothing is evaluated",
            "Print the result with .tolist(), and paste that.",
        )


def _scalar(value: Fraction) -> TypedNumbers:
    """Keep a single number as the factor of 1, so that it stays exact."""
    return TypedNumbers(np.array(1.0), value)


def _is_scalar(numbers: TypedNumbers) -> bool:
    return numbers.values.ndim == 0 and bool(numbers.values == 1)


def _is_list(node: ast.expr) -> bool:
    """Say whether a node is a Python list, which * repeats, and not an array, which * scales."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return _is_list(node.left) or _is_list(node.right)
    return isinstance(node, ast.List | ast.Tuple)


def _is_whole(node: ast.expr, numbers: TypedNumbers) -> bool:
    """Say whether a node is one of Python's ints. 3.0 and 6/2 are floats."""
    has_float = any(
        isinstance(part, ast.Div) or isinstance(getattr(part, "value", None), float)
        for part in ast.walk(node)
    )
    return _is_scalar(numbers) and numbers.factor.denominator == 1 and not has_float


def _repeated(numbers: TypedNumbers, count: int) -> TypedNumbers:
    if count < 1:
        raise UsageError(f"a list that is repeated {count} times holds no numbers")
    limits.check("values", numbers.values.size * count, limits.DOCUMENT_VALUES)
    repeats = (count,) + (1,) * (numbers.values.ndim - 1)
    return numbers._replace(values=np.tile(numbers.values, repeats))


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if exponent.denominator != 1 or abs(exponent) > _LARGEST_EXPONENT:
        raise UsageError(f"an exponent must be a whole number of at most {_LARGEST_EXPONENT}")
    power = bounded(base ** abs(exponent.numerator))
    return power if exponent >= 0 else bounded(reciprocal(power))


def _last_name(node: ast.expr) -> str:
    """Return `array` for both `array` and `np.array`."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _is_dotted_name(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name)
