"""Pixels and numbers in the forms that the page draws."""

import io
from base64 import b64encode
from collections.abc import Callable
from typing import Any

import numpy as np

from rgbconv_cli.drawing.scales import choose_scales
from rgbconv_cli.drawing.tiles import colour_pixels, signed_pixels, signed_shares
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.ranges import ValueRange
from rgbconv_cli.options.output import Output
from rgbconv_cli.output.drawings import encode_drawing
from rgbconv_cli.words import format_number

Answer = dict[str, Any]


def picture(pixels: Array) -> str:
    """A PNG, as a data URL."""
    file = io.BytesIO()
    encode_drawing(pixels, file, Output())
    return "data:image/png;base64," + b64encode(file.getvalue()).decode()


def figures(values: Array) -> Any:
    """As nested lists of texts."""
    return np.reshape(list(map(format_number, values.ravel().tolist())), values.shape).tolist()


def shades(values: Array, among: Array) -> Any:
    return signed_shares(values, among).round(2).tolist()


def grey_pixels(values: Array, among: Array) -> Array:
    finite = np.nan_to_num(among, posinf=0, neginf=0)
    extent = ValueRange(float(finite.min()), float(finite.max()))
    return colour_pixels([values], *choose_scales([extent], "minmax", False))


def grid(
    values: Array,
    among: Array,
    longest_side: int,
    paint: Callable[[Array, Array], Array] = signed_pixels,
) -> Answer:
    """A matrix with its numbers; or, if it is too large to read, as a picture."""
    if max(values.shape) > longest_side:
        return {"picture": picture(paint(values, among))}
    return {"texts": figures(values), "shades": shades(values, among)}
