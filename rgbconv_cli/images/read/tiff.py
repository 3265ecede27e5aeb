"""Reading a TIFF: its pages become frames, and the pages of a stack become channels too."""

from typing import IO, Any

import numpy as np

from rgbconv_cli.errors import InputError
from rgbconv_cli.images.georeference import read_georeference
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.formats import Check, FrameReader, several_in_a_row
from rgbconv_cli.images.read.library_logs import complaints_of
from rgbconv_cli.images.read.tiff_metadata import tiff_page_metadata
from rgbconv_cli.images.read.tiff_pixels import Plane, end_of_pixels, read_channels, read_plane
from rgbconv_cli.images.read.tiff_series import find_series, open_tiff
from rgbconv_cli.planning import limits

_RAW_PHOTOMETRICS = (32803, 34892)  # A sensor's colour mosaic, and DNG's linear raw.
_RAW_TAGS = (50706, 33422)  # DNGVersion and CFAPattern.
_SIGNATURE_BYTES = 4
_END_OF_TAGS_BYTES = 20  # The most that follow the value of a page's last tag.


def read_tiff(file: IO[bytes]) -> FrameReader:
    """Find the frames of a TIFF. Their pixels are decoded on request."""
    with complaints_of("tifffile") as complaints:
        tiff = open_tiff(file)
        pages = _all_pages(tiff)
    if any("page offset" in text or "corrupted tag list" in text for text in complaints):
        raise ValueError("a page is missing")
    with complaints_of("tifffile"):
        all_series = find_series(file, tiff, pages)
    first_frames = np.cumsum([0, *(len(series.frames) for series in all_series)])
    if len(pages) == 1 and first_frames[-1] == 1 and not all_series[0].stack:
        _refuse_another_file_after(pages[0], file)

    def read_frame(number: int, check: Check) -> Picture:
        index = int(first_frames.searchsorted(number, "right")) - 1
        series = all_series[index]
        planes = series.frames[number - first_frames[index]]
        with complaints_of("tifffile"):
            picture = _read_frame(planes, file, check)
        return picture._replace(stack=series.stack, notes=series.notes)

    return FrameReader(read_frame, int(first_frames[-1]))


def _read_frame(planes: list[Plane], file: IO[bytes], check: Check) -> Picture:
    if len(planes) == 1:
        picture = read_plane(planes[0], file, check)
    else:
        picture = read_channels(planes, check)
    page = planes[0].page
    return picture._replace(
        metadata=tiff_page_metadata(file, page), georeference=read_georeference(page)
    )


def _all_pages(tiff: Any) -> list[Any]:
    first = tiff.pages.first
    has_raw_tags = any(code in first.tags for code in _RAW_TAGS)
    is_preview = first.is_reduced and first.subifds  # The sensor's data then lies in a sub-page.
    if first.photometric in _RAW_PHOTOMETRICS or has_raw_tags or is_preview:
        raise InputError("it is a camera raw file", "Develop it to a TIFF or PNG first.")
    pages = []
    for page in tiff.pages:
        limits.check("pages", page.index, limits.FRAMES, "Split the file.")
        pages.append(page)
    return pages


def _refuse_another_file_after(page: Any, file: IO[bytes]) -> None:
    """Refuse a stream of several TIFFs. The next would start after all that the page points to."""
    ends_of_tags = [tag.valueoffset + tag.valuebytecount for tag in page.tags]
    file.seek(0)
    signature = file.read(_SIGNATURE_BYTES)
    file.seek(max(*ends_of_tags, end_of_pixels(page)))
    if signature in file.read(_END_OF_TAGS_BYTES + _SIGNATURE_BYTES):
        raise several_in_a_row()
