"""Adding EXIF and IPTC to a finished TIFF, since tifffile cannot write a list inside a list."""

import io
from collections.abc import Iterable
from typing import IO

from rgbconv_cli.images import exif
from rgbconv_cli.images.metadata import Metadata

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
