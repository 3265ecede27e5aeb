"""Matrices as inputs: typed numbers, or a text file that holds them."""

import json
import re
from typing import IO

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.formats import Check, FrameReader
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.kinds import FLOAT32_MAX
from rgbconv_cli.planning import limits
from rgbconv_cli.spelling import spell
from rgbconv_cli.typed_numbers import as_matrix, decode_text, parse_numbers
from rgbconv_cli.words import counted, format_shape

# From this number on, float64 may have rounded a whole number while reading it.
_FIRST_INEXACT_NUMBER = 2**53
# When rgbconv writes several maps as text, such a line stands above each of them.
_MAP_HEADING = r"(?m)^# map \d+\b"


def read_matrix(file: IO[bytes], source: Source, layout: str | None) -> FrameReader:
    """Read a text of numbers as an input with one frame."""
    try:
        data = file.read(limits.DOCUMENT_BYTES + 1)
        limits.check("bytes", len(data), limits.DOCUMENT_BYTES, "Save it as a .npy file.")
        values = _parse(decode_text(data), source.name)
    except UsageError as error:
        # Like a damaged photo, a faulty file fails alone and the rest of a batch goes on.
        error_type = UsageError if source.is_typed else InputError
        raise error_type(error.problem, error.fix) from None
    return FrameReader(lambda _, check: matrix_picture(values, check, layout))


def matrix_picture(values: Array, check: Check, layout: str | None) -> Picture:
    """Make a picture of plain numbers. Two axes are one channel, and three are channels first."""
    if any(length != 1 for length in values.shape[:-3]):
        raise InputError(
            f"its numbers are {format_shape(values.shape)}, which is several inputs",
            "Give one, as height × width or as channels × height × width.",
        )
    if values.ndim < 3:
        pixels = np.atleast_2d(values)[..., np.newaxis]
    else:
        volume = values.reshape(values.shape[-3:])
        pixels = volume if layout == "hwc" else volume.transpose(1, 2, 0)
    picture = Picture(pixels, white=None, is_matrix=True)
    check(picture.shape)
    channels, height, width = picture.shape
    if not layout and channels == height > width:  # As in 7×7×3.
        note = (
            f"the input is read as {counted(channels, 'channel')} of {height}×{width}; "
            f"if its channels come last, add {spell('input_layout', 'hwc')}"
        )
        return picture._replace(notes=(note,))
    return picture


def _parse(text: str, file_name: str) -> Array:
    """Read the numbers of a text. They are integers if all of them are whole."""
    if re.match(r'\s*\{\s*"', text):
        text = _numbers_in_json_object(text)
    numbers = parse_numbers(text, file_name)
    maps = len(re.findall(_MAP_HEADING, text))
    if maps > 1 and numbers.values.ndim > 1 and len(numbers.values) == maps:
        volume = numbers.values.reshape(maps, -1, numbers.values.shape[-1])
        numbers = numbers._replace(values=volume, has_stated_shape=True)
    values = as_matrix(numbers).multiplied()
    is_too_large = np.abs(values) > FLOAT32_MAX
    if is_too_large.any():
        index = np.unravel_index(is_too_large.argmax(), values.shape)
        place = "".join(f"[{position}]" for position in index)
        raise UsageError(f"the number at {place} is {values[index]:g}, too large for float32")
    is_whole = (values == np.rint(values)).all() and np.abs(values).max() < _FIRST_INEXACT_NUMBER
    return values.astype(np.int64) if is_whole else values


def _numbers_in_json_object(text: str) -> str:
    """Take the `values` of a result that rgbconv printed, or the `weights` of a kernel file."""
    separators = sum(map(text.count, ",[{"))
    limits.check("values", separators, limits.DOCUMENT_VALUES, "Save it as a .npy file.")
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise UsageError(f"{place}: not valid JSON: {error.msg.removesuffix(' at')}") from None
    except RecursionError:
        raise UsageError(f"nested deeper than the limit of {limits.DOCUMENT_DEPTH}") from None
    keys = [key for key in ("values", "weights") if key in document]
    if len(keys) != 1 or "layout" in document:
        raise UsageError(
            "it is not clear which numbers of this JSON object are the input",
            'Save only the nested lists, such as [[1, 2], [3, 4]], or put them under "values".',
        )
    numbers = json.dumps(document[keys[0]]).replace('"', "").replace("null", "nan")
    return f"({document['scale']}) * {numbers}" if "scale" in document else numbers
