"""Joining finished stills into one TIFF of many pages."""

import io
from collections.abc import Iterable
from typing import IO, Any

from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.common import DESCRIPTIVE_TAGS
from rgbconv_cli.images.write.tiff_layout import LARGEST_CLASSIC_TIFF


def join_pages(stills: Iterable[bytes], total_bytes: int, file: IO[bytes]) -> None:
    import tifffile

    handle: Any = tifffile.FileHandle(file, mode="wb", name="image.tif")
    with tifffile.TiffWriter(handle, bigtiff=total_bytes > LARGEST_CLASSIC_TIFF) as stack:
        for still in stills:
            page = tifffile.TiffFile(io.BytesIO(still)).pages.first
            if "ExifTag" in page.tags or "GPSTag" in page.tags:  # tifffile cannot write them.
                raise UsageError(
                    "a TIFF of several pages cannot keep a camera's or GPS data",
                    "Leave out --keep-metadata, or put {frame} in --name.",
                )
            names: list[int | str] = ["XMP", "GDAL_NODATA", *sorted(DESCRIPTIVE_TAGS)]
            kept = (page.tags[name] for name in names if name in page.tags)
            stack.write(
                page.asarray(),
                photometric=page.photometric,
                planarconfig="contig" if page.samplesperpixel > 1 else None,
                extrasamples=page.extrasamples or None,
                iccprofile=page.iccprofile,
                resolution=page.resolution,
                resolutionunit=page.resolutionunit,
                extratags=[tag.astuple() for tag in kept],
                metadata=None,
                software=False,
            )
