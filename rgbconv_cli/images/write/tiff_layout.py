"""How a canvas is stored in a TIFF page: its samples and its tags."""

from typing import Any, NamedTuple

import numpy as np

from rgbconv_cli.images.write.canvas import Canvas

# Bytes of pixels. A classic TIFF ends at 4 GB, and its tags need some of that.
LARGEST_CLASSIC_TIFF = 2**32 - 2**27

_XMP_TAG = 700
_NO_DATA_TAG = 42113
_TYPES = {"8": "u1", "16": "<u2", "float": "<f4"}
# What the ExtraSamples tag calls a sample after grey or RGB.
_BAND = 0
_ALPHA = 2


class Tag(NamedTuple):
    """A tag, in the form that tifffile's `extratags` takes."""

    code: int
    type: str  # As in the `struct` module. The value of a text ("s") is bytes.
    length: int
    value: Any
    is_only_on_first_page: bool = True


class PageLayout(NamedTuple):
    """What is written for one picture."""

    shape: tuple[int, int, int]  # Height × width × samples.
    dtype: np.dtype[Any]
    is_rgb: bool
    extra_samples: list[int]
    tags: list[Tag]


def page_layout(canvas: Canvas) -> PageLayout:
    """Choose the samples and tags for a canvas. A no-data value takes the place of alpha."""
    height, width, samples = canvas.shape
    if canvas.palette is not None:
        samples = 3
    extra_samples = [_BAND] * canvas.bands
    if canvas.has_alpha and canvas.no_data is not None and canvas.depth != "float":
        samples -= 1
    elif canvas.has_alpha:
        extra_samples.append(_ALPHA)
    is_rgb = samples - len(extra_samples) == 3
    dtype = np.dtype(_TYPES[canvas.depth])
    return PageLayout((height, width, samples), dtype, is_rgb, extra_samples, _tags(canvas))


def _tags(canvas: Canvas) -> list[Tag]:
    tags = []
    if xmp := canvas.metadata.xmp:
        tags.append(Tag(_XMP_TAG, "B", len(xmp), xmp))
    if canvas.no_data is not None:
        tags.append(Tag(_NO_DATA_TAG, "s", 0, f"{canvas.no_data:g}".encode()))
    return tags
