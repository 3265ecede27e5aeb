"""Uncompressed TIFF: the tags first, and then the rows as they come."""

from math import prod
from typing import IO

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.write.canvas import Canvas
from rgbconv_cli.images.write.tiff_exif import start_with_exif
from rgbconv_cli.images.write.tiff_layout import LARGEST_CLASSIC_TIFF, PageLayout, page_layout


class TiffWriter:
    rows_together = 1

    def __init__(self, file: IO[bytes], canvas: Canvas) -> None:
        layout = page_layout(canvas)
        self.file, self.dtype = file, layout.dtype
        (start_with_exif if canvas.metadata.exif else _start)(file, canvas, layout)

    def pack(self, pixels: Array) -> Array:
        return np.ascontiguousarray(pixels, self.dtype)

    def add(self, band: Array) -> None:
        self.file.write(band.data)

    def finish(self) -> None:
        pass


def _start(file: IO[bytes], canvas: Canvas, layout: PageLayout) -> None:
    import tifffile

    samples = layout.shape[2]
    place = tifffile.imwrite(
        tifffile.FileHandle(file, mode="wb", name="image.tif"),
        shape=layout.shape[:2] if samples == 1 else layout.shape,
        dtype=layout.dtype,
        byteorder="<",
        bigtiff=prod(layout.shape) * layout.dtype.itemsize > LARGEST_CLASSIC_TIFF,
        photometric="rgb" if layout.is_rgb else "minisblack",
        planarconfig="contig" if samples > 1 else None,
        extrasamples=layout.extra_samples or None,
        iccprofile=canvas.profile,
        resolution=canvas.metadata.dpi,
        extratags=layout.tags,
        metadata=None,
        software=False,
        returnoffset=True,
    )
    assert place
    file.seek(place[0])
