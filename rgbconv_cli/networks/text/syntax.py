"""From typed text to a flat list of calls. The text is parsed, and nothing in it is run."""

import ast
import operator
import re
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from rgbconv_cli.errors import LimitError, UsageError
from rgbconv_cli.planning import limits
from rgbconv_cli.spelling import spell

# This is 100 letters for each of the most layers that a network may have.
_MOST_LETTERS = 100 * limits.LAYERS
_LARGEST_NUMBER = 1e38
_LONGEST_QUOTE = 60
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_LABEL_MARK = "_label_"

# What has to change for the text to be a Python list. Strings match first, and so are kept.
_NOT_YET_PYTHON = re.compile(
    r"""
      (?P<string> '[^'\n]*' | "[^"\n]*" )
    | (?P<comment> \#[^\n]* )
    | \( (?P<label> [^()\n'"]{1,200} ) \): [ ]* (?: (?P<repeats> \d{1,30} ) [ ]x[ ] )?
    | (?P<end> \) ) (?= (?: \s | \#[^\n]*+ )*+ [\w(] )
    """,
    re.VERBOSE,
)
_ASSIGNMENT = re.compile(r"\s*[\w.]+\s*=\s*(?=[\w.]*Sequential\()")


class Call(NamedTuple):
    """One layer as it was typed."""

    node: ast.Call
    label: str  # Its name in a printout or an OrderedDict, such as `features.0`; or else empty.
    position: str  # The name that PyTorch would give it, by its label or by its index.

    @property
    def name(self) -> str:
        return _last_name(self.node.func)


def quoted(node: ast.AST) -> str:
    """Write a part of the text for a message."""
    text = ast.unparse(node)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"


def read_calls(text: str) -> tuple[list[Call], bool]:
    """List the layers in a text, and tell whether the text is a printout."""
    limits.check("letters", len(text), _MOST_LETTERS)
    if assignment := _ASSIGNMENT.match(text):
        text = text[assignment.end() :]
    source = _NOT_YET_PYTHON.sub(_as_python, text)
    items = _parse(f"[{source}\n]")
    if not isinstance(items, ast.List):
        raise UsageError("it is not a list of layers", "Check that its brackets come in pairs.")
    _check_depth(items)
    walk = _Walk()
    if len(items.elts) == 1 and _is_container(items.elts[0]):
        walk.container(items.elts[0], "", "")
    else:
        walk.container(items, "", "")
    return walk.calls, _LABEL_MARK in source


def _as_python(match: re.Match[str]) -> str:
    """Add the commas between lines, and turn a printout's `(0-2): 3 x` into a call of its own."""
    if match["label"]:
        return f"{_LABEL_MARK}({match['label']!r}, {int(match['repeats'] or 1)}), "
    if match["end"]:
        return "),"
    return match["string"] or ""


def _parse(source: str) -> ast.expr:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, mode="eval").body
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    except (SyntaxError, ValueError) as error:
        if "too many nested" in str(error):
            raise _too_deep() from None
        line = min(getattr(error, "lineno", None) or 1, source.count("\n"))
        raise UsageError(
            f"line {line} is not a list of calls",
            "Write only the layers, between commas or on lines, as in Conv2d(3, 8, 3), ReLU(). "
            "Check that the brackets come in pairs.",
        ) from None


def _check_depth(tree: ast.AST) -> None:
    level = [tree]
    for _ in range(2 * limits.DOCUMENT_DEPTH):  # A Sequential and its list are two levels.
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        for node in level:
            if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
                _bounded(node.value)
    if level:
        raise _too_deep()


def _too_deep() -> LimitError:
    return LimitError(f"it is nested deeper than the limit of {limits.DOCUMENT_DEPTH} levels")


def _last_name(node: ast.expr) -> str:
    """Return `Conv2d` for `torch.nn.Conv2d`, and an empty text for what is no name."""
    if isinstance(node, ast.Attribute) and _last_name(node.value):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _is_call_of(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Call) and _last_name(node.func) == name


def _is_container(node: ast.expr) -> bool:
    is_sequential = _is_call_of(node, "Sequential") or _is_call_of(node, "OrderedDict")
    return is_sequential or isinstance(node, ast.List | ast.Tuple)


class _LabelledNode(NamedTuple):
    node: ast.expr
    label: str = ""


class _Walk:
    """Collects the layers of nested containers in order."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.visited = 0  # Containers count too, since even empty ones may be repeated.

    def container(self, node: ast.expr, label: str, position: str) -> None:
        for index, item in enumerate(self._items(node)):
            item_label = _dotted(label, item.label) if item.label else ""
            item_position = _dotted(position, item.label or str(index))
            if _is_container(item.node):
                self.container(item.node, item_label, item_position)
            else:
                self.calls.append(Call(_as_layer(item.node), item_label, item_position))

    def _items(self, node: ast.expr) -> list[_LabelledNode]:
        """List what a container holds, with a printout's repeats written out."""
        items = []
        mark: list[Any] = []  # The label and the repeats of the next item.
        for child in _children(node):
            if isinstance(child, ast.Call) and _is_call_of(child, _LABEL_MARK):
                mark = [value_of(argument) for argument in child.args]
                continue
            match mark, child:
                case [str(label), int(repeats)], _:
                    self._count(repeats)
                    items += [_LabelledNode(child, name) for name in _labels(label, repeats)]
                case _, ast.Tuple(elts=[ast.Constant(value=str(label)), layer]):
                    self._count(1)
                    items.append(_LabelledNode(layer, label))
                case _:
                    self._count(1)
                    items.append(_LabelledNode(child))
            mark = []
        return items

    def _count(self, items: int) -> None:
        self.visited += items
        limits.check("layers and the containers around them", self.visited, 2 * limits.LAYERS)


def _children(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.List | ast.Tuple):
        return node.elts
    assert isinstance(node, ast.Call)
    children = list(node.args)
    for keyword in node.keywords:
        if keyword.arg == "layers":
            children.append(keyword.value)
        elif keyword.arg not in ("name", "trainable"):
            raise UsageError(f"{_last_name(node.func)} has no argument {keyword.arg or '**'}")
    is_wrapped = len(children) == 1 and (
        isinstance(children[0], ast.List) or _is_call_of(children[0], "OrderedDict")
    )
    return _children(children[0]) if is_wrapped else children


def _labels(label: str, repeats: int) -> list[str]:
    """Give each repeat its own label.

    >>> _labels("conv", 1), _labels("2-4", 3)
    (['conv'], ['2', '3', '4'])
    """
    if repeats == 1:
        return [label]
    span = re.fullmatch(r"(\d+)-(\d+)", label)
    if not span or int(span[2]) - int(span[1]) + 1 != repeats:
        raise UsageError(f"the label ({label}) does not stand for {repeats} layers")
    return [str(index) for index in range(int(span[1]), int(span[2]) + 1)]


def _dotted(outer: str, inner: str) -> str:
    return f"{outer}.{inner}" if outer else inner


def _as_layer(node: ast.expr) -> ast.Call:
    """Check that an item is the call of a layer, which may be inside Keras's `model.add`."""
    if not isinstance(node, ast.Call) or not _last_name(node.func):
        raise UsageError(
            f"{quoted(node)} is not a layer",
            "Write each layer as one call, such as ReLU(). For branches, use a network file.",
        )
    if any(_is_call_of(argument, _LABEL_MARK) for argument in node.args):
        raise UsageError(
            f"the printout of a {_last_name(node.func)} does not show the order of its calls",
            "Only that of a Sequential does. Name the model's code, "
            f"as in {spell('network', 'model.py:Net')}, or export it to ONNX.",
        )
    if _last_name(node.func) == "add" and len(node.args) == 1 and not node.keywords:
        return _as_layer(node.args[0])
    return node


def value_of(node: ast.expr) -> Any:
    """Return the value of an argument: a constant, a tuple, a word, or arithmetic on numbers.

    A printout leaves the quotes off its words, and `tf.nn.relu` stands for `relu`.

    >>> [value_of(_parse(text)) for text in ("16*5*5", "[1, -2]", "same")]
    [400, (1, -2), 'same']
    """
    match node:
        case ast.Constant(value=None | str() | int() | float()):
            return node.value
        case ast.Tuple() | ast.List():
            return tuple(map(value_of, node.elts))
        case ast.Name() | ast.Attribute() if _last_name(node):
            return _last_name(node)
        case ast.UnaryOp(op=ast.USub()):
            return -_number_of(node.operand)
        case ast.BinOp() if type(node.op) in _OPERATORS:
            try:
                return _bounded(
                    _OPERATORS[type(node.op)](_number_of(node.left), _number_of(node.right))
                )
            except ZeroDivisionError:
                raise UsageError(f"{quoted(node)} divides by 0") from None
    raise _not_evaluated(node)


def _number_of(node: ast.expr) -> float:
    value = value_of(node)
    if not isinstance(value, int | float):
        raise _not_evaluated(node)
    return value


def _not_evaluated(node: ast.expr) -> UsageError:
    return UsageError(f"{quoted(node)} is code, which rgbconv does not run", "Write its value.")


def _bounded(number: float) -> float:
    if abs(number) > _LARGEST_NUMBER:
        raise LimitError(f"a number is over the limit of {_LARGEST_NUMBER:g}")
    return number
