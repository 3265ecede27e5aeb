"""Adding EXIF and IPTC to a finished TIFF, since tifffile cannot write a list inside a list."""

import io
from collections.abc import Iterable, Sequence
from math import prod
from typing import IO, Any

from rgbconv_cli.errors import InputError
from rgbconv_cli.images import exif
from rgbconv_cli.images.metadata import Metadata
from rgbconv_cli.images.write.canvas import Canvas
from rgbconv_cli.images.write.metadata import exif_with_resolution
from rgbconv_cli.images.write.tiff_layout import LARGEST_CLASSIC_TIFF, PageLayout, Tag
from rgbconv_cli.spelling import spell

# The order of the channels, the bits per pixel, the width and the height of a compressed picture.
_ONLY_FOR_JPEG = (0x9101, 0x9102, 0xA002, 0xA003, exif.INTEROPERABILITY_LIST)


def add_exif_and_iptc(file: IO[bytes], pages: Iterable[Metadata]) -> None:
    """Give each page a longer list of tags, at the end of the file. Its own tags stay."""
    reader = exif.TagReader(file)
    layout = reader.layout
    link = layout.offset.size  # Where the file says at which place the next page's list starts.
    for metadata in pages:
        start = reader.offset_at(link)
        entries = reader.entries(start)
        list_size = layout.list_length.size + len(entries) * layout.entry.size
        if tags := _tags_for(metadata):
            next_list = reader.offset_at(start + list_size)
            end = file.seek(0, io.SEEK_END)
            start = end + end % 2  # A list starts at an even place.
            file.write(bytes(start - end) + exif.pack_list(tags, layout, start, entries, next_list))
            file.seek(link)
            file.write(layout.offset.pack(start))
            list_size += len(tags.keys() - entries.keys()) * layout.entry.size
            reader = exif.TagReader(file)  # The file has grown.
        link = start + list_size
    file.seek(0, io.SEEK_END)


def _tags_for(metadata: Metadata) -> exif.TagList:
    tags: exif.TagList = {}
    if metadata.exif:
        tags = exif.read_block(metadata.exif, exif.DESCRIPTIVE_TAGS)
        tags[exif.ORIENTATION] = exif.Tag(exif.SHORT, (1,))
    camera_tags = tags.get(exif.CAMERA_LIST)
    if isinstance(camera_tags, dict):
        for number in _ONLY_FOR_JPEG:
            camera_tags.pop(number, None)
    if metadata.iptc:  # Programs expect Photoshop's habit of calling these bytes LONG.
        padding = bytes(-len(metadata.iptc) % 4)
        tags[exif.IPTC] = exif.Tag(exif.LONG, metadata.iptc + padding)
    return tags


def start_with_exif(file: IO[bytes], canvas: Canvas, layout: PageLayout) -> None:
    """Write the tags, after which the pixels follow. An EXIF block is a TIFF without pixels."""
    from PIL import Image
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
    tags = Image.Exif()
    tags.load(exif_with_resolution(canvas.metadata) or b"")
    for group in (tags, *(tags.get_ifd(tag) for tag in (0x8769, 0x8825) if tag in tags)):
        for tag, value in list(group.items()):
            if isinstance(value, str) and not value.isascii():
                group[tag] = value.encode("latin-1")
    tags.update({int(tag): value for tag, value in storage.items() if value is not None})
    tags.update(_by_code(layout.tags))
    tags.endian = "<"
    file.write(tags.tobytes().removeprefix(b"Exif\0\0"))


def _by_code(tags: Sequence[Tag]) -> dict[int, Any]:
    """Give Pillow the values alone. It finds their types from the values."""
    return {tag.code: tag.value.decode("latin-1") if tag.type == "s" else tag.value for tag in tags}
