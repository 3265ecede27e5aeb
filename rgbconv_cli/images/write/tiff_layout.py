"""How a picture is stored in TIFF pages: its samples and its tags."""

from math import prod
from typing import IO, Any, NamedTuple

import numpy as np

from rgbconv_cli.images.georeference import Georeference, read_georeference
from rgbconv_cli.images.write.pictures import Canvas

# Bytes of pixels. A classic TIFF ends at 4 GB, and its tags need some of that.
_LARGEST_CLASSIC_TIFF = 2**32 - 2**27

_XMP_TAG = 700
_NO_DATA_TAG = 42113
_TYPES = {"8": "u1", "16": "<u2", "float": "<f4"}
_RESOLUTION_UNITS = {"inch": "INCH", "cm": "CENTIMETER"}
# What the ExtraSamples tag calls a sample after grey or RGB.
_BAND = 0
_ALPHA = 2


class ExtraTag(NamedTuple):
    """A tag, in the form that tifffile's `extratags` takes."""

    code: int
    type: str | int  # A letter of the `struct` module, or TIFF's own number.
    length: int | None
    value: Any
    is_only_on_first_page: bool = False


class PageLayout(NamedTuple):
    """The shape and the tags of a page."""

    shape: tuple[int, int, int]  # Height × width × samples.
    dtype: np.dtype[Any]
    is_rgb: bool
    extra_samples: tuple[int, ...]
    tags: tuple[ExtraTag, ...]
    profile: bytes | None = None
    resolution: tuple[float, float] | None = None  # Pixels in one unit, across and down.
    resolution_unit: str = "NONE"  # As tifffile names it.
    description: bytes | None = None

    @property
    def pixel_bytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize


def layout_of_canvas(canvas: Canvas) -> PageLayout:
    """Choose the samples and tags of the page that holds a canvas."""
    height, width, samples = canvas.shape
    if canvas.palette is not None:  # The writer is given the palette's colours.
        samples = 3
    extra_samples = (_BAND,) * canvas.bands
    if replaces_alpha_by_no_data(canvas):
        samples -= 1
    elif canvas.has_alpha:
        extra_samples += (_ALPHA,)
    resolution = canvas.metadata.resolution
    no_data = None if canvas.no_data is None else f"{canvas.no_data:g}"
    return PageLayout(
        shape=(height, width, samples),
        dtype=np.dtype(_TYPES[canvas.depth]),
        is_rgb=samples - len(extra_samples) == 3,
        extra_samples=extra_samples,
        tags=_tags(canvas.metadata.xmp, no_data, canvas.georeference),
        profile=canvas.profile,
        resolution=(resolution.across, resolution.down) if resolution else None,
        resolution_unit=_RESOLUTION_UNITS[resolution.unit] if resolution else "NONE",
    )


def layout_of_page(page: Any) -> PageLayout:
    """Read the layout back from a `tifffile.TiffPage` that was written with one."""
    xmp, no_data = page.tags.valueof(_XMP_TAG), page.tags.valueof(_NO_DATA_TAG)
    return PageLayout(
        shape=(page.imagelength, page.imagewidth, page.samplesperpixel),
        dtype=page.dtype.newbyteorder("<"),
        is_rgb=page.photometric.name == "RGB",
        extra_samples=page.extrasamples,
        tags=_tags(xmp, no_data, read_georeference(page)),
        profile=page.iccprofile,
        resolution=page.resolution,
        resolution_unit=page.tags["ResolutionUnit"].value.name,
    )


def replaces_alpha_by_no_data(canvas: Canvas) -> bool:
    """Tell whether the writer must put a no-data value where alpha is 0. NaN is there already."""
    return canvas.has_alpha and canvas.no_data is not None and canvas.depth != "float"


def new_tiff(file: IO[bytes], pixel_bytes: int) -> Any:
    """Start a little-endian `tifffile.TiffWriter`, of a BigTIFF if the pixels need one."""
    import tifffile

    handle: Any = tifffile.FileHandle(file, mode="wb", name="image.tif")
    return tifffile.TiffWriter(handle, bigtiff=pixel_bytes > _LARGEST_CLASSIC_TIFF, byteorder="<")


def add_empty_pages(tiff: Any, layout: PageLayout, count: int) -> int:
    """Add pages to a `new_tiff`. Return where their pixels belong, one page after the other."""
    height, width, samples = layout.shape
    start, _ = tiff.write(
        shape=(count, height, width, samples) if samples > 1 else (count, height, width),
        dtype=layout.dtype,
        photometric="rgb" if layout.is_rgb else "minisblack",
        planarconfig="contig" if samples > 1 else None,
        extrasamples=layout.extra_samples or None,
        iccprofile=layout.profile,
        resolution=layout.resolution,
        resolutionunit=layout.resolution_unit,
        description=layout.description,
        extratags=layout.tags,
        metadata=None,
        software=False,
        returnoffset=True,
    )
    return int(start)


def _tags(
    xmp: bytes | None, no_data: str | None, georeference: Georeference | None
) -> tuple[ExtraTag, ...]:
    tags = []
    if xmp:
        tags.append(ExtraTag(_XMP_TAG, "B", len(xmp), xmp))
    if no_data:
        tags.append(ExtraTag(_NO_DATA_TAG, "s", 0, no_data))
    if georeference:
        for code, type, value in georeference.tags():
            tags.append(ExtraTag(code, type, len(value), value))
    return tuple(tags)
