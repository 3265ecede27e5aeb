"""Writing an uncompressed TIFF: the tags first, and then the rows as they come."""

from typing import IO

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.write.pictures import Canvas
from rgbconv_cli.images.write.tiff_exif import add_exif_and_iptc
from rgbconv_cli.images.write.tiff_layout import (
    add_empty_pages,
    layout_of_canvas,
    new_tiff,
    replaces_alpha_by_no_data,
)
from rgbconv_cli.images.write.tiff_stacks import plan_stack, with_description


class TiffWriter:
    """Writes one picture: on one page, or on a page for each channel if it is from a stack."""

    rows_together = 1

    def __init__(self, file: IO[bytes], canvas: Canvas) -> None:
        self._file = file
        self._canvas = canvas
        self._layout = layout_of_canvas(canvas)
        self._pages = 1
        if canvas.stack:
            (planned,) = with_description([plan_stack(canvas.stack.as_one_frame(), self._layout)])
            self._layout = planned.layout
            self._pages = planned.pages
        with new_tiff(file, self._pages * self._layout.pixel_bytes) as tiff:
            self._next_row_at = add_empty_pages(tiff, self._layout, self._pages)

    def pack(self, pixels: Array) -> Array:
        """Arrange a band of rows as pages × rows × width × samples."""
        if replaces_alpha_by_no_data(self._canvas):
            pixels = _with_no_data(pixels, int(self._canvas.no_data or 0), self._layout.is_rgb)
        rows, width = pixels.shape[:2]
        by_page = pixels.reshape(rows, width, self._pages, -1).transpose(2, 0, 1, 3)
        return np.ascontiguousarray(by_page, self._layout.dtype)

    def add(self, band: Array) -> None:
        """Write a packed band below the one before it."""
        for page, rows in enumerate(band):
            self._file.seek(self._next_row_at + page * self._layout.pixel_bytes)
            self._file.write(rows.data)
        self._next_row_at += band[0].nbytes

    def finish(self) -> None:
        """Add what tifffile cannot write."""
        metadata = self._canvas.metadata
        if metadata.exif or metadata.iptc:
            add_exif_and_iptc(self._file, [metadata] * self._pages)


def _with_no_data(pixels: Array, no_data: int, is_rgb: bool) -> Array:
    """Replace alpha by the no-data value. A valid cell that has this value moves by one level."""
    values, alpha = pixels[..., :-1].copy(), pixels[..., -1:]
    looks_missing = values == no_data
    if is_rgb:  # A colour is missing only if all of it is.
        looks_missing &= looks_missing[..., :3].all(axis=2, keepdims=True)
    is_highest = no_data == np.iinfo(values.dtype).max
    values[looks_missing] = no_data - 1 if is_highest else no_data + 1
    np.copyto(values, values.dtype.type(no_data), where=alpha == 0)
    return values
