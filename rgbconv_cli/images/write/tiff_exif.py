"""Starting a TIFF that holds EXIF data, which tifffile cannot write."""

from collections.abc import Sequence
from math import prod
from typing import IO, Any

from rgbconv_cli.errors import InputError
from rgbconv_cli.images.write.canvas import Canvas
from rgbconv_cli.images.write.metadata import exif_tags
from rgbconv_cli.images.write.tiff_layout import LARGEST_CLASSIC_TIFF, PageLayout, Tag
from rgbconv_cli.spelling import spell


def start_with_exif(file: IO[bytes], canvas: Canvas, layout: PageLayout) -> None:
    """Write the tags, after which the pixels follow. An EXIF block is a TIFF without pixels."""
    from PIL.ExifTags import Base

    length = prod(layout.shape) * layout.dtype.itemsize
    if length > LARGEST_CLASSIC_TIFF:
        raise InputError(
            "a TIFF of over 4 GB cannot keep EXIF", f"Leave out {spell('keep_metadata', True)}."
        )
    height, width, samples = layout.shape
    storage = {
        Base.ImageWidth: width,
        Base.ImageLength: height,
        Base.BitsPerSample: (8 * layout.dtype.itemsize,) * samples,
        Base.SampleFormat: (3 if layout.dtype.kind == "f" else 1,) * samples,
        Base.Compression: 1,
        Base.PhotometricInterpretation: 2 if layout.is_rgb else 1,
        Base.SamplesPerPixel: samples,
        Base.RowsPerStrip: height,
        Base.StripOffsets: 0,  # Pillow counts it from the end of the tags.
        Base.StripByteCounts: length,
        Base.ExtraSamples: tuple(layout.extra_samples) or None,
        Base.InterColorProfile: canvas.profile,
    }
    tags = exif_tags(canvas.metadata)
    tags.update({int(tag): value for tag, value in storage.items() if value is not None})
    tags.update(_by_code(layout.tags))
    tags.endian = "<"
    file.write(tags.tobytes().removeprefix(b"Exif\0\0"))


def _by_code(tags: Sequence[Tag]) -> dict[int, Any]:
    """Give Pillow the values alone. It finds their types from the values."""
    return {tag.code: tag.value.decode("latin-1") if tag.type == "s" else tag.value for tag in tags}
