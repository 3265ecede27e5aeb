"""A matrix as the input: its numbers for the editor, and the text that a command takes."""

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import located
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.frames import open_frames
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.image import Reading
from rgbconv_cli.web.encoding import Json, as_texts, exact_text, nested_lists_text, shaded_numbers
from rgbconv_cli.web.state import MOST_EDITED_CELLS, check_cell_count
from rgbconv_cli.words import channel_names

# This is the input of the first convolution in Dive into Deep Learning.
EXAMPLE_MATRIX = np.arange(9.0).reshape(3, 3)

# The side of the page has room for no more cells than this.
_LONGEST_EDITED_SIDE = 10
_MOST_EDITED_CHANNELS = 4


def typed_source(values: Array) -> Source:
    """Make the input that these numbers would be if they were typed on the command line."""
    return Source("matrix", nested_lists_text(values))


def read_typed_input(text: str) -> Json:
    """Read any matrix that the command line takes as an input, for the editor's cells."""
    with located("the input"), open_frames(Source("matrix", text), Reading()) as frames:
        values = _numbers_of(frames.first(None))
    check_cell_count(values.size)
    return {"matrix": as_texts(values, exact_text)}


def describe_matrix(picture: Picture) -> Json | None:
    """Describe an input for the editor, if it is a matrix."""
    if not picture.is_matrix:
        return None
    values = _numbers_of(picture)
    description: Json = {"shape": values.shape, "values": None, "text": "", "slices": []}
    if values.size > MOST_EDITED_CELLS:
        return description
    description |= {"values": as_texts(values, exact_text), "text": _as_one_line(values)}
    channels, height, width = picture.shape
    if channels <= _MOST_EDITED_CHANNELS and max(height, width) <= _LONGEST_EDITED_SIDE:
        names = input_channel_names(picture, channels, "rgb") if channels > 1 else ("input",)
        description["slices"] = [
            {"name": name, **shaded_numbers(plane, values)}
            for name, plane in zip(names, values.reshape(picture.shape), strict=True)
        ]
    return description


def input_channel_names(picture: Picture, count: int, order: str) -> tuple[str, ...]:
    """Name the channels of an input. Those of a matrix have no colours."""
    if picture.is_matrix:
        return tuple(f"channel {index}" for index in range(count))
    return channel_names(count, order)


def _numbers_of(picture: Picture) -> Array:
    """Return a matrix as it is typed: with its channels first, if it has several."""
    channels = picture.pixels.transpose(2, 0, 1)
    return channels[0] if len(channels) == 1 else channels


def _as_one_line(values: Array) -> str:
    """Write a matrix in the simplest form that cannot be misread.

    >>> _as_one_line(np.array([[0, 1], [2, 0.5]])), _as_one_line(np.array([[1, 2, 3, 4]]))
    ('0 1; 2 0.5', '[[1,2,3,4]]')
    """
    if values.ndim > 2 or min(values.shape) == 1:
        return nested_lists_text(values)
    return "; ".join(" ".join(row) for row in as_texts(values, exact_text))
