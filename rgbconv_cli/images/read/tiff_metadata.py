"""Reading the resolution, EXIF, XMP and IPTC of one TIFF page."""

from typing import IO, Any

from rgbconv_cli.images import exif
from rgbconv_cli.images.metadata import Metadata

_DESCRIPTION, _XMP = 270, 700


def tiff_page_metadata(file: IO[bytes], page: Any) -> Metadata:
    """Read the metadata of a `tifffile.TiffPage`. Each page has its own."""
    wanted = set(exif.DESCRIPTIVE_TAGS)
    # Such a description gives the shape of this file's pixels, so it is wrong in any other file.
    if page.is_shaped or page.is_imagej or page.is_ome:
        wanted.remove(_DESCRIPTION)
    exif_tags = _undamaged_tags(file, page, wanted)
    other_tags = _undamaged_tags(file, page, {*exif.RESOLUTION_TAGS, _XMP, exif.IPTC})
    return Metadata(
        exif=exif.write_block(exif_tags, page.parent.byteorder) if exif_tags else None,
        xmp=_bytes_of(other_tags, _XMP),
        resolution=exif.resolution_in(other_tags),
        iptc=_bytes_of(other_tags, exif.IPTC),
    )


def _undamaged_tags(file: IO[bytes], page: Any, wanted: set[int]) -> exif.TagList:
    """Read some of a page's tags, or none if they are damaged. Viewers show such a page."""
    if not any(tag.code in wanted for tag in page.tags):
        return {}
    try:
        return exif.TagReader(file).tags(page.offset, wanted)
    except ValueError:
        return {}


def _bytes_of(tags: exif.TagList, number: int) -> bytes | None:
    tag = tags.get(number)
    if isinstance(tag, exif.Tag) and isinstance(tag.values, bytes):
        return tag.values
    return None
