"""How a layer type declares its keys in a network file.

Before a layer is built, the names of tensors are replaced by the tensors themselves.
"""

from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError
from rgbconv_cli.kernels.fields import ARRAY_SCHEMA, read_array
from rgbconv_cli.options import kinds
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.settings import Option, Options, Parsed, Settings, option
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import Layer
from rgbconv_cli.words import counted

Numbers = tuple[float, ...]


class LayerType(NamedTuple):
    """The keys that one type of layer takes, and the function that makes it from them."""

    build: Callable[[Parsed], Layer]
    keys: Options = {}  # noqa: RUF012
    joins: bool = False  # Whether it reads several layers.


def _numbers_or_name(value: Any) -> Any:
    """Read a list of numbers, or the name of a tensor."""
    try:
        return kinds.NUMBERS.parse(value)
    except ValueError:
        if isinstance(value, str):
            return value
        raise


def _bias(value: Any) -> Any:
    """Read true, false or none, a list of numbers, or the name of a tensor."""
    try:
        return kinds.SWITCH.or_none().parse(value) or False
    except ValueError:
        return _numbers_or_name(value)


_WEIGHTS: Kind[Any] = Kind(
    lambda value: value if isinstance(value, str) else read_array(value),
    "nested lists",
    {"anyOf": [ARRAY_SCHEMA, {"type": "string"}]},
)
VECTOR = Kind(_numbers_or_name, "numbers, or the name of a tensor", kinds.NUMBERS.schema)
_BIAS = Kind(
    _bias,
    "numbers, the name of a tensor, true or false",
    {"anyOf": [kinds.NUMBERS.schema, {"type": "boolean"}]},
)
COMMON_KEYS: Options = {
    "type": Option(kinds.TEXT, "The kind of layer."),
    "name": Option(kinds.TEXT, "For --layer and for `from`."),
    "from": Option(kinds.TEXTS, "The earlier layers that it reads; by default the one before."),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WeightKeys(Settings):
    """The keys of every layer that has weights."""

    weights: Array | None = option(_WEIGHTS, None, "Nested lists, or the name of a tensor.")
    bias: Numbers | None = option(_BIAS, None, "Numbers, the name of a tensor, or true or false.")
    has_bias: bool = False  # True also for a bias whose numbers are not given.


def check_channels(stated: int | None, shape: Shape) -> None:
    """Refuse an input that does not have the number of channels that a layer states."""
    if stated not in (None, shape[0]):
        raise UsageError(
            f"it is for {counted(stated or 0, 'channel')}, but its input has {shape[0]}",
            f"Make it a layer for {shape[0]}.",
        )


def check_length(key: str, values: Sized | None, expected: int) -> None:
    """Refuse a list of numbers that is too long or too short for the input."""
    if values is not None and len(values) != expected:
        raise UsageError(f"{key}: found {len(values):,} numbers, expected {expected:,}")
