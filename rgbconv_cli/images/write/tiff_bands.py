"""Uncompressed TIFF: the tags first, and then the rows as they come."""

from math import prod
from typing import IO, Any

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.read.common import NO_DATA_TAG
from rgbconv_cli.images.write.canvas import Canvas
from rgbconv_cli.images.write.metadata import exif_tags

_XMP_TAG = 700
_TYPES = {"8": "u1", "16": "<u2", "float": "<f4"}
LARGEST_CLASSIC = 2**32 - 2**27  # Bytes of pixels.


class TiffWriter:
    rows_together = 1

    def __init__(self, file: IO[bytes], canvas: Canvas) -> None:
        self.file, self.dtype = file, np.dtype(_TYPES[canvas.depth])
        (_start_with_exif if canvas.metadata.exif else _start)(file, canvas, self.dtype)

    def pack(self, pixels: Array) -> Array:
        return np.ascontiguousarray(pixels, self.dtype)

    def add(self, band: Array) -> None:
        self.file.write(band.data)

    def finish(self) -> None:
        pass


def _start(file: IO[bytes], canvas: Canvas, dtype: np.dtype[Any]) -> None:
    import tifffile

    samples, (_, xmp, dpi) = canvas.shape[2], canvas.metadata
    tags: list[Any] = [(_XMP_TAG, "B", len(xmp), xmp, True)] if xmp else []
    if canvas.has_gaps:
        tags.append((NO_DATA_TAG, "s", 0, "nan", True))
    place = tifffile.imwrite(
        tifffile.FileHandle(file, mode="wb", name="image.tif"),
        shape=canvas.shape[:2] if samples == 1 else canvas.shape,
        dtype=dtype,
        byteorder="<",
        bigtiff=prod(canvas.shape) * dtype.itemsize > LARGEST_CLASSIC,
        photometric="rgb" if samples - canvas.bands > 2 else "minisblack",
        planarconfig="contig" if samples > 1 else None,
        extrasamples=canvas.further_samples(samples) or None,
        iccprofile=canvas.profile,
        resolution=dpi,
        extratags=tags,
        metadata=None,
        software=False,
        returnoffset=True,
    )
    assert place
    file.seek(place[0])


def _start_with_exif(file: IO[bytes], canvas: Canvas, dtype: np.dtype[Any]) -> None:
    """tifffile writes no EXIF. But an EXIF block is a TIFF that lacks only its pixels."""
    from PIL.ExifTags import Base

    if (length := prod(canvas.shape) * dtype.itemsize) > LARGEST_CLASSIC:
        raise InputError("a TIFF of over 4 GB cannot keep EXIF", "Leave out --keep-metadata.")
    (height, width, samples), tags = canvas.shape, exif_tags(canvas.metadata)
    layout = {
        Base.ImageWidth: width,
        Base.ImageLength: height,
        Base.BitsPerSample: (8 * dtype.itemsize,) * samples,
        Base.SampleFormat: (3 if canvas.depth == "float" else 1,) * samples,
        Base.Compression: 1,
        Base.PhotometricInterpretation: 2 if samples - canvas.bands > 2 else 1,
        Base.SamplesPerPixel: samples,
        Base.RowsPerStrip: height,
        Base.StripOffsets: 0,  # Pillow counts it from the end of the tags.
        Base.StripByteCounts: length,
        Base.ExtraSamples: tuple(canvas.further_samples(samples)) or None,
        Base.InterColorProfile: canvas.profile,
        _XMP_TAG: canvas.metadata.xmp,
        NO_DATA_TAG: "nan" if canvas.has_gaps else None,
    }
    tags.update({int(tag): value for tag, value in layout.items() if value is not None})
    tags.endian = "<"
    file.write(tags.tobytes().removeprefix(b"Exif\0\0"))
