"""From one call to entries of a network file, by the signature that its family declares."""

import ast
import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from inspect import Parameter, signature
from types import NoneType
from typing import Any, NamedTuple, get_args

from rgbconv_cli.errors import UsageError, located, suggest
from rgbconv_cli.layers.arguments import Calls, DefaultOnly, Entry, Ignored
from rgbconv_cli.layers.catalog import KERAS_CALLS, PYTORCH_CALLS
from rgbconv_cli.networks.text.syntax import Call, quoted, value_of

# Each of these is the layer without the prefix, less its first argument.
_LAZY_LAYERS = (
    "LazyConv2d",
    "LazyConvTranspose2d",
    "LazyLinear",
    "LazyBatchNorm1d",
    "LazyBatchNorm2d",
)
_COMPARED_LETTERS = 200  # difflib is slow on long texts.
KERAS_INPUTS = ("Input", "InputLayer")


class Library(NamedTuple):
    """The layers of PyTorch or of Keras."""

    name: str
    calls: Calls
    other_names: tuple[str, ...]  # Those that it has beside its calls.
    prefixes: frozenset[str]
    common_arguments: str  # A pattern for those that any layer may have, and no family reads.

    @property
    def names(self) -> list[str]:
        return [*self.calls, *self.other_names]


PYTORCH = Library(
    "PyTorch", PYTORCH_CALLS, _LAZY_LAYERS, frozenset({"torch", "nn"}), "device|dtype"
)
KERAS = Library(
    "Keras",
    KERAS_CALLS,
    KERAS_INPUTS,
    frozenset({"tensorflow", "tf", "keras", "layers"}),
    r"name|trainable|dtype|input_shape|\w+_(initializer|regularizer|constraint)",
)


def library_of(calls: Sequence[Call]) -> Library:
    """Tell whose layers these are. If they could be either's, they are PyTorch's."""
    witnesses: dict[str, Call] = {}
    for call in calls:
        possible = [library for library in (PYTORCH, KERAS) if _could_be(library, call)]
        if len(possible) == 1:
            witnesses.setdefault(possible[0].name, call)
    if len(witnesses) > 1:
        raise UsageError(
            f"{quoted(witnesses[PYTORCH.name].node)} is PyTorch's, "
            f"but {quoted(witnesses[KERAS.name].node)} is Keras's",
            "Use the layers of one library, since their defaults differ. "
            "PyTorch's names end in 2d, and Keras's in 2D.",
        )
    return KERAS if KERAS.name in witnesses else PYTORCH


def _could_be(library: Library, call: Call) -> bool:
    other = KERAS if library is PYTORCH else PYTORCH
    if call.name not in library.names or call.name not in other.names:
        return call.name in library.names
    prefix, *_ = ast.unparse(call.node.func).split(".")
    if prefix in other.prefixes:
        return False
    parameters = signature(library.calls[call.name]).parameters
    return prefix in library.prefixes or all(
        keyword.arg in parameters or re.fullmatch(library.common_arguments, keyword.arg or "")
        for keyword in call.node.keywords
    )


def entries_of(call: Call, library: Library) -> list[Entry]:
    """Return the entries that one call stands for."""
    if call.name not in library.names:
        raise UsageError("rgbconv has no such layer", _suggestion(call.name, library))
    positional = list(call.node.args)
    named = {keyword.arg or "**": keyword.value for keyword in call.node.keywords}
    if len(named) < len(call.node.keywords):
        raise UsageError("it has an argument twice")
    if call.name in _LAZY_LAYERS:
        # Until a lazy layer has run, its printout has a 0 for the size of its input.
        if positional and value_of(positional[0]) == 0:
            del positional[0]
        if "in_features" in named and value_of(named["in_features"]) == 0:
            del named["in_features"]
        positional.insert(0, ast.Constant(None))
    function = library.calls[call.name.removeprefix("Lazy")]
    named = {
        name: node
        for name, node in named.items()
        if not re.fullmatch(library.common_arguments, name)
    }
    return function(**_arguments(function, positional, named))


def _suggestion(name: str, library: Library) -> str:
    if re.search("[13][dD]$", name):
        return "It follows images, whose layers are 2-D."
    by_lowercase = {known.lower(): known for known in library.names}
    if nearest := get_close_matches(name[:_COMPARED_LETTERS].lower(), by_lowercase):
        return f"Did you mean {' or '.join(by_lowercase[known] for known in nearest)}?"
    return f"Of {library.name}'s layers, it has {', '.join(sorted(library.names))}."


def _arguments(
    function: Callable[..., object], positional: list[ast.expr], named: dict[str, ast.expr]
) -> dict[str, Any]:
    """Match the typed arguments with a function's parameters, and read their values."""
    parameters = signature(function).parameters
    in_order = [
        name for name, parameter in parameters.items() if parameter.kind != Parameter.KEYWORD_ONLY
    ]
    if len(positional) > len(in_order):
        listed = ", ".join(in_order) or "none"
        raise UsageError("it has too many arguments", f"Those that rgbconv reads are: {listed}.")
    nodes = dict(zip(in_order, positional, strict=False))
    for name, node in named.items():
        if name not in parameters:
            raise UsageError(
                f"rgbconv does not follow the argument {name}", suggest(name, parameters)
            )
        if name in nodes:
            raise UsageError(f"it has the argument {name} twice")
        nodes[name] = node
    for name, parameter in parameters.items():
        if parameter.default is Parameter.empty and name not in nodes:
            raise UsageError(
                f"it needs the argument {name}", f"The order is: {', '.join(in_order)}."
            )
    return {name: _read(parameters[name], node) for name, node in nodes.items()}


def _read(parameter: Parameter, node: ast.expr) -> Any:
    """Read one argument as its annotation says."""
    if parameter.annotation is Ignored:
        return None
    with located(parameter.name):
        value = value_of(node)
    if parameter.annotation is DefaultOnly:
        if value != parameter.default:
            raise UsageError(
                f"rgbconv does not follow {parameter.name}={quoted(node)}",
                f"It knows this layer only with {parameter.name}={parameter.default!r}.",
            )
        return value
    value_type, kind = get_args(parameter.annotation)
    if value is None and NoneType in get_args(value_type):
        return None
    return kind.read(value, parameter.name)
