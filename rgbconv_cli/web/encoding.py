"""Pixels and numbers in the forms that are sent to the page as JSON."""

import io
import json
import math
from base64 import b64encode
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from rgbconv_cli.drawing.scales import choose_scales
from rgbconv_cli.drawing.tiles import colour_pixels, signed_pixels, signed_shares
from rgbconv_cli.engine.maps import LAST_WHOLE_FLOAT32, Array
from rgbconv_cli.engine.ranges import ValueRange
from rgbconv_cli.options.output import Output
from rgbconv_cli.output.drawings import encode_drawing
from rgbconv_cli.words import format_number

Json = dict[str, Any]

_LONGEST_PLAIN_DECIMAL = 7  # Characters. A longer decimal may be easier to read as a fraction.
_LARGEST_DENOMINATOR = 256
_LARGEST_FRACTION = 1000
_FLOAT32_ROUNDING = 5e-7  # Relative to a value: the error of a few steps of arithmetic.
_REMEMBERED_NUMBERS = 20_000  # An edit changes one weight, and all the others are written again.


def data_url(pixels: Array) -> str:
    """Encode pixels as a PNG file inside a URL."""
    file = io.BytesIO()
    encode_drawing(pixels, file, Output())
    return "data:image/png;base64," + b64encode(file.getvalue()).decode()


def readable_text(value: float) -> str:
    """Round a number for reading. A whole number or a short decimal is written as it is.

    >>> [readable_text(value) for value in (4.9999995, 0.25, 0.25003, 1234567.0)]
    ['5', '0.25', '0.2500', '1234567']
    """
    if abs(value) <= LAST_WHOLE_FLOAT32 and value == round(value):
        return str(round(value))
    text = format_number(value)
    is_short = math.isclose(float(text), value, rel_tol=_FLOAT32_ROUNDING)
    return f"{float(text):g}" if is_short else text


def as_texts(values: Array, write: Callable[[float], str] = readable_text) -> Any:
    """Write an array as nested lists of texts. By default they are rounded for reading."""
    texts = [write(value) for value in values.ravel().tolist()]
    return np.reshape(texts, values.shape).tolist()


@lru_cache(_REMEMBERED_NUMBERS)
def shortest_text(value: float, precision: type[np.floating[Any]] = np.float32) -> str:
    """Write the shortest decimal or fraction that reads back as the same number.

    >>> [shortest_text(value) for value in (2.0, -0.0625, 1 / 9, 0.314159265)]
    ['2', '-0.0625', '1/9', '0.31415927']
    >>> shortest_text(0.314159265, np.float64)
    '0.314159265'
    """
    number = precision(value + 0.0)  # Adding 0.0 turns -0.0 into 0.0.
    decimal = str(number).removesuffix(".0")
    if len(decimal) > _LONGEST_PLAIN_DECIMAL and abs(value) < _LARGEST_FRACTION:
        fraction = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
        if precision(float(fraction)) == number:
            return str(fraction)
    return decimal


def exact_text(value: float) -> str:
    """Write a number with every digit that it has."""
    return shortest_text(value, np.float64)


def nested_lists_text(values: Array) -> str:
    """Write an array as nested lists on one line, with every digit that it has."""
    return json.dumps(as_texts(values, exact_text), separators=(",", ":")).replace('"', "")


def shaded_numbers(values: Array, among: Array) -> Json:
    """Give each value a text, and a shade from -1 to 1 relative to the largest in `among`."""
    return {"texts": as_texts(values), "shades": signed_shares(values, among).round(2).tolist()}


def number_grid(
    values: Array,
    among: Array,
    longest_side: int,
    draw: Callable[[Array, Array], Array] = signed_pixels,
) -> Json:
    """Describe a matrix by its numbers, or as a picture if it is too large to read."""
    if max(values.shape) > longest_side:
        return {"picture": data_url(draw(values, among))}
    return shaded_numbers(values, among)


def grey_pixels(values: Array, among: Array) -> Array:
    """Draw values from black to white, over the range of `among`."""
    finite = np.nan_to_num(among, posinf=0, neginf=0)
    value_range = ValueRange(float(finite.min()), float(finite.max()))
    return colour_pixels([values], *choose_scales([value_range], "minmax", diverging=False))
