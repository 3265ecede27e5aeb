"""Reading the resolution, EXIF and XMP of one TIFF page."""

from contextlib import suppress
from typing import IO, Any

from rgbconv_cli.images.metadata import Metadata
from rgbconv_cli.images.read.common import DESCRIPTIVE_TAGS, keeping_text, metadata_of

_DESCRIPTION_TAG = 270


def tiff_page_metadata(file: IO[bytes], page: Any) -> Metadata:
    """Read the metadata of a `tifffile.TiffPage`. Each page has its own."""
    per_inch = {2: 1, 3: 2.54}.get(page.resolutionunit) if "XResolution" in page.tags else None
    info = {"xmp": page.tags.valueof("XMP")}
    with suppress(Exception):  # Viewers show a photo with broken metadata.
        info["dpi"] = per_inch and [dots * per_inch for dots in page.resolution]
        if any(name in page.tags for name in ("ExifTag", "GPSTag", "Make", "Artist", "Copyright")):
            info["exif"] = _exif_of(file, page)
    return metadata_of(info)


def _exif_of(file: IO[bytes], page: Any) -> bytes:
    from PIL import Image

    tags = Image.Exif()
    tags.endian = page.parent.byteorder
    tags.bigtiff = page.parent.is_bigtiff
    tags.load_from_fp(file, page.offset)
    for tag in set(tags) - DESCRIPTIVE_TAGS:
        del tags[tag]
    # Such a description gives the shape of this file's pixels, so it is wrong in any other file.
    if page.is_shaped or page.is_imagej or page.is_ome:
        tags.pop(_DESCRIPTION_TAG, None)
    tags.bigtiff = False
    return bytes(keeping_text(tags).tobytes())
