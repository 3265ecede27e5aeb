"""The kinds of value that flags and files share, each read from text or from parsed data."""

import os
import re
import reprlib
from collections.abc import Callable, Sequence
from numbers import Rational
from typing import Any, Generic, Literal, NamedTuple, TypeVar, get_args

from rgbconv_cli.errors import UsageError
from rgbconv_cli.planning.geometry import Border, Padding, Pair, Sides, Window
from rgbconv_cli.planning.layers import ACTIVATIONS, Activation, Pool

FLOAT32_MAX = 3.4028234e38
# From here on, a float cannot hold every whole number.
FIRST_INEXACT_WHOLE = 2**53
# Dividing a pixel by less than this could overflow float32.
_SMALLEST_DIVISOR = 1e-30

Schema = dict[str, Any]
Value = TypeVar("Value", covariant=True)


class Kind(NamedTuple, Generic[Value]):
    """How one kind of value is parsed, and how it is described to users and to editors."""

    parse: Callable[[Any], Value]  # It raises ValueError or TypeError for a wrong value.
    expected: str  # What an error says that it expected.
    schema: Schema  # Its JSON Schema, if a file can hold it.
    choices: Sequence[str] = ()  # What the shell offers to complete.

    def read(self, value: object, place: str) -> Value:
        """Parse a value, or raise an error that starts with `place`."""
        try:
            return self.parse(value)
        except UsageError:
            raise
        except (ValueError, TypeError, ArithmeticError):
            found = reprlib.repr(value)
            raise UsageError(f"{place}: found {found}, expected {self.expected}") from None

    def or_none(self) -> "Kind[Value | None]":
        """Also take `none`, with which a flag turns off what a file turned on."""
        return Kind(
            lambda value: None if _word(value) in ("none", "false") else self.parse(value),
            f"{self.expected}, or none",
            {"anyOf": [self.schema, {"enum": ["none", False]}]},
            (*self.choices, "none") if self.choices else (),
        )


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _word(value: object) -> str:
    """Return a value as lowercase text, to compare with keywords. A list or a float is no word."""
    return str(value).strip().lower() if isinstance(value, str | int) else ""


def items(value: Any, separators: str | None = r"[,\s]") -> list[Any]:
    """List the entries of a sequence, or of a text with these separators.

    Any other value is a list of one.
    """
    if hasattr(value, "tolist"):  # It is an array or a tensor.
        value = value.tolist()
    if isinstance(value, str) and separators:
        return re.split(rf"\s*{separators}\s*", value.strip(" ()[]").lower())
    if isinstance(value, str | dict) or not hasattr(value, "__iter__"):
        return [value]
    return list(value)


def number(value: Any) -> float:
    """Parse a number or a fraction that float32 can hold.

    >>> [number(text) for text in ("1e-3", ".5", "-1/4")]
    [0.001, 0.5, -0.25]
    """
    _require(not isinstance(value, bool))
    if isinstance(value, str):
        numerator, slash, denominator = value.replace("−", "-").partition("/")
        value = float(numerator) / float(denominator) if slash else float(numerator)
    _require(abs(value) <= FLOAT32_MAX)  # NaN fails this too.
    return float(value)


class WrittenNumber(float):
    """A float that remembers how it was written, because no float holds 1/9 exactly."""

    written: str


def written_number(value: Any) -> float:
    """Parse a number as `number` does, and keep what exact integers need to know of it."""
    parsed = number(value)
    if isinstance(value, WrittenNumber):
        return value
    if not isinstance(value, str | Rational):  # A float has no more digits than it shows.
        return parsed
    remembering = WrittenNumber(parsed)
    remembering.written = str(value)
    return remembering


def _written_numbers(value: object) -> tuple[float, ...]:
    numbers = tuple(map(written_number, items(value)))
    _require(numbers)
    return numbers


def _whole(value: object, minimum: int) -> int:
    amount = number(value)
    _require(amount.is_integer() and minimum <= amount < FIRST_INEXACT_WHOLE)
    return int(amount)


def wholes(value: object, minimum: int) -> tuple[int, ...]:
    """Parse one or more whole numbers, such as 3,5 or 224x224."""
    return tuple(_whole(item, minimum) for item in items(value, r"[,x×\s]"))


def _pair(value: object, minimum: int = 1) -> Pair:
    numbers = wholes(value, minimum)
    _require(len(numbers) in (1, 2))
    return numbers[0], numbers[-1]


def _numbers(value: object) -> tuple[float, ...]:
    numbers = tuple(map(number, items(value)))
    _require(numbers)
    return numbers


def _divisors(value: object) -> tuple[float, ...]:
    numbers = _numbers(value)
    _require(min(numbers) > _SMALLEST_DIVISOR)
    return numbers


def _padding(value: object) -> Padding:
    for name in ("valid", "same", "full"):
        if _word(value) == name:
            return name
    numbers = wholes(value, 0)
    if len(numbers) == len(Sides._fields):
        return Sides(*numbers)
    vertical, horizontal = _pair(numbers, 0)
    return Sides(top=vertical, left=horizontal, bottom=vertical, right=horizontal)


def _resize(value: object) -> Pair | int:
    numbers = wholes(value, 1)
    return numbers[0] if len(numbers) == 1 else _pair(numbers)


class Letterbox(NamedTuple):
    """The size that an image is fitted into, and the colour around it."""

    size: Pair
    fill: tuple[float, ...] = (0,)  # Out of 255.


def _letterbox(value: object) -> Letterbox:
    if not isinstance(value, str):
        return Letterbox(_pair(value))
    size, _, fill = value.partition(":")
    box = Letterbox(_pair(size), _numbers(fill or 0))
    _require(min(box.fill) >= 0 and max(box.fill) <= 255)
    return box


def _activation(value: object) -> Activation:
    name, *arguments = _word(value).replace("leaky-", "leaky_").split(":")
    _require(name in ACTIVATIONS)
    defaults = ACTIVATIONS[name]
    _require(len(arguments) in (0, len(defaults)))
    return Activation(name, tuple(map(number, arguments)) or defaults)


def _pool(value: object) -> Pool:
    kind, size, *stride = _word(value).split(":")
    _require(kind in ("max", "avg") and len(stride) < 2)
    window = Window(_pair(size), _pair(stride[0] if stride else size))
    return Pool(kind="max" if kind == "max" else "avg", window=window)


def _switch(value: object) -> bool:
    _require(_word(value) in ("true", "yes", "on", "false", "no", "off"))
    return _word(value) in ("true", "yes", "on")


def _text(value: object) -> str:
    _require(isinstance(value, str | int | float) and not isinstance(value, bool))
    return str(value)


def _texts(value: object) -> tuple[str, ...]:
    return tuple(map(_text, value if isinstance(value, list | tuple) else [value]))


def _names(value: object) -> tuple[str, ...]:
    names = _texts(value)
    _require(names)
    return tuple(dict.fromkeys(names))


def _path(value: Any) -> str:
    path = os.fsdecode(value)
    _require(path and "\0" not in path)
    return path


def choice(*names: str, **synonyms: str) -> Kind[Any]:
    """Make the kind of a value that is one of these words. A synonym stands for one of them."""

    def parse(value: object) -> str:
        word = synonyms.get(_word(value), _word(value))
        _require(word in names)
        return word

    return Kind(parse, f"{', '.join(names[:-1])} or {names[-1]}", {"enum": list(names)}, names)


def _one_or_more(item: Schema, max_items: int | None = None) -> Schema:
    """Describe one item, a list of them, or a text that lists them."""
    several: Schema = {"type": "array", "items": item, "minItems": 1}
    if max_items:
        several["maxItems"] = max_items
    return {"anyOf": [item, several, {"type": "string"}]}


_NUMBER: Schema = {"type": ["number", "string"], "pattern": r"^[-+−0-9.eE/ ]+$"}
_FROM_ONE: Schema = {"type": "integer", "minimum": 1}
_FROM_ZERO: Schema = {"type": "integer", "minimum": 0}
_STRING: Schema = {"type": "string"}

NUMBER = Kind(number, "a finite number such as 0.5, 1e-3 or 1/9", _NUMBER)
NUMBERS = Kind(_numbers, "one number or several, such as 0.5,0.4,0.3", _one_or_more(_NUMBER))
WRITTEN_NUMBER = NUMBER._replace(parse=written_number)
WRITTEN_NUMBERS = NUMBERS._replace(parse=_written_numbers)
POSITIVE = Kind(lambda value: _divisors([value])[0], "a number above 0, such as 1e-3", _NUMBER)
DIVISORS = Kind(_divisors, "one number or several, all above 0", _one_or_more(_NUMBER))
COUNT = Kind(lambda value: _whole(value, 1), "a whole number from 1 up", _FROM_ONE)
COUNTS = Kind(lambda value: wholes(value, 1), "whole numbers from 1 up, such as 8 or 1,8,16", {})
INDEX = Kind(lambda value: _whole(value, 0), "a whole number from 0 up", _FROM_ZERO)
PAIR = Kind(
    _pair, "one or two whole numbers from 1 up, such as 2 or 2,3", _one_or_more(_FROM_ONE, 2)
)
POSITION_OR_ALL: "Kind[Pair | Literal['all']]" = Kind(
    lambda value: "all" if _word(value) == "all" else _pair(value, 0),
    "ROW,COL, whole numbers from 0 up, or all",
    {},
    ("all",),
)
POSITION = Kind(lambda value: _pair(value, 0), "ROW,COL, whole numbers from 0 up", {})
RESIZE = Kind(_resize, "HxW, or N for the shorter side", _one_or_more(_FROM_ONE, 2))
PADDING = Kind(
    _padding,
    "valid, same, full, a number of pixels such as 1, H,W or TOP,LEFT,BOTTOM,RIGHT",
    _one_or_more(_FROM_ZERO, 4),
    ("valid", "same", "full"),
)
BORDER = choice(*get_args(Border))
ACTIVATION = Kind(
    _activation,
    "relu, leaky_relu[:SLOPE], sigmoid, tanh, abs, clip[:LO:HI], uint8, uint8_floor",
    {"type": "string", "examples": list(ACTIVATIONS)},
    tuple(ACTIVATIONS),
)
POOL = Kind(
    _pool,
    "max:SIZE or avg:SIZE, such as max:2, or max:3:2 for a stride of 2",
    {},
    ("max:2", "avg:2"),
)
CHANNEL_ORDER = choice("rgb", "bgr")
LAYOUT = choice("chw", "hwc", "oihw", "hwio", "ohwi")
VALUES = choice("unit", "byte", "raw")
GRAY = choice("mean", "luma")
RESAMPLE = choice(
    *("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"),
    *("opencv-nearest", "opencv-linear", "opencv-cubic", "opencv-area", "opencv-lanczos"),
    *("bilinear-float", "bicubic-float", "opencv-linear-float", "opencv-cubic-float"),
    *("opencv-area-float", "align-corners", "asymmetric", "torch-nearest"),
    *("torch-bilinear", "torch-bicubic"),
)
LETTERBOX = Kind(_letterbox, "HxW, with :FILL from 0 to 255 (one number, or R,G,B)", {})
AXES = choice("swapped", "reshaped", "reshaped-first", "reshaped-back")
_TURN_NAMES = choice("mirror", "upside-down", "90", "180", "270")
# In Python, an angle may be a number.
ORIENT = _TURN_NAMES._replace(parse=lambda value: _TURN_NAMES.parse(str(value)))
SWITCH = Kind(_switch, "true or false", {"type": "boolean"})
TEXT = Kind(_text, "text", _STRING)
TEXTS = Kind(_texts, "a list of texts", _one_or_more({"type": ["string", "number"]}))
NAMES = Kind(_names, "a name, or a list of names", {})
PATH = Kind(_path, "a path", {})
