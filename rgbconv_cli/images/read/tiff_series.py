"""Which pages of a TIFF make each frame. tifffile knows how each program declares its axes."""

import json
from collections.abc import Sequence
from math import prod
from typing import IO, Any, NamedTuple

import numpy as np

from rgbconv_cli.errors import InputError, LimitError
from rgbconv_cli.images.read.formats import unreadable
from rgbconv_cli.images.read.tiff_calibration import OmeDescription, imagej_stack
from rgbconv_cli.images.read.tiff_pixels import Plane
from rgbconv_cli.images.stack import CHANNEL_AXIS, Stack
from rgbconv_cli.planning import limits

# tifffile's names for the formats of slide scanners, and for their pictures of other things.
_SLIDE_FORMATS = {"svs", "scn", "qpi", "bif", "ndpi", "philips"}
_BESIDE_THE_SLIDE = {"thumbnail", "label", "macro", "overview", "map", "probability"}
_STACK_FORMATS = {"imagej", "ome", "stk", "fluoview"}
_AXES_OF_A_PAGE = "YXS"  # Rows, columns and samples.
_UNNAMED_AXES = "IQ"


class Series(NamedTuple):
    """Frames that belong together."""

    frames: Sequence[list[Plane]]  # A frame has one plane, or one for each channel.
    stack: Stack | None = None
    notes: tuple[str, ...] = ()


class _MismatchError(Exception):
    """A file's description does not match its pages."""


def open_tiff(file: IO[bytes], ome_xml: str | None = None) -> Any:
    """Open a TIFF without the special readers that load every page or look for other files."""
    import tifffile

    file.seek(0)
    return tifffile.TiffFile(
        file,
        name="image.tif",
        omexml=ome_xml,
        is_lsm=False,
        is_scanimage=False,
        is_mmstack=False,
        is_ndtiff=False,
    )


def find_series(file: IO[bytes], tiff: Any, pages: list[Any]) -> list[Series]:
    """Group the pages as the file declares. Where it declares nothing, each page is a frame."""
    has_known_format = any(getattr(tiff, f"is_{name}") for name in _STACK_FORMATS | _SLIDE_FORMATS)
    if not has_known_format and not any(map(_declares_more_than_itself, pages)):
        return _page_by_page(pages)
    try:
        return _as_declared(file, tiff, pages)
    except _MismatchError:
        # This is one file of several, or a program has copied the description with some pages.
        note = "its description does not match its pages, so each page is a frame"
        return [series._replace(notes=(note,)) for series in _page_by_page(pages)]


def _declares_more_than_itself(page: Any) -> bool:
    """Tell whether tifffile wrote axes on this page, or further images without pages."""
    try:
        description = json.loads(page.shaped_description)
    except (TypeError, ValueError):
        return False
    named_axes = set(description.get("axes", "")) - set(_AXES_OF_A_PAGE + _UNNAMED_AXES)
    return bool(named_axes or description.get("truncated"))


def _page_by_page(pages: list[Any]) -> list[Series]:
    """Leave out what is marked as a thumbnail, a mask or a smaller level of a pyramid."""
    full_pages = [page for page in pages if _is_full(page)] or pages[:1]
    slices = sum(page.imagedepth for page in full_pages)  # A page may be a volume.
    limits.check("frames", slices, limits.FRAMES, "Split the file.")
    frames = [[Plane(page, index)] for page in full_pages for index in range(page.imagedepth)]
    return [Series(frames)]


def _is_full(page: Any) -> bool:
    return not (page.is_reduced or page.is_mask)


def _as_declared(file: IO[bytes], tiff: Any, pages: list[Any]) -> list[Series]:
    try:
        ome = OmeDescription(tiff.ome_metadata, file) if tiff.is_ome else None
        # Finding the series replaces a file's pages with ones without tags, so it is opened anew.
        declared = open_tiff(file, ome.of_this_file() if ome else None).series
    except LimitError:
        raise
    except (KeyError, RuntimeError, SyntaxError, ValueError):  # The description is damaged.
        raise _MismatchError from None
    if ome and declared[0].kind == "ome" and len(declared) != ome.image_count:
        raise _MismatchError
    if declared[0].kind == "generic":  # That is tifffile's guess, after the description failed.
        _refuse_a_cut_stack(tiff, pages)
        raise _MismatchError
    is_slide = declared[0].kind in _SLIDE_FORMATS
    found: list[Series] = []
    used_pages: set[int] = set()
    for number, series in enumerate(declared):
        is_beside_the_slide = is_slide and series.name.lower() in _BESIDE_THE_SLIDE
        if series.keyframe.is_subifd or not _is_full(series.keyframe) or is_beside_the_slide:
            continue
        planes = _planes_of(series, pages)
        used_pages.update(plane.page.index for plane in planes)
        axes = _axes_between_planes(series, len(planes))
        stack = None
        if series.kind == "imagej":
            axes = _with_imagej_names(axes)
            stack = imagej_stack(tiff.imagej_metadata, pages[0], axes)
        elif ome and series.kind == "ome":
            stack = ome.stack(number, axes)
        elif set(axes) - set(_UNNAMED_AXES):
            stack = Stack("tifffile", axes, {})
        found.append(Series(_frames(planes, axes), stack))
    other_pages = [page for page in pages if _is_full(page) and page.index not in used_pages]
    if other_pages and not is_slide:
        found += _page_by_page(other_pages)
    return found or _page_by_page(pages)


def _refuse_a_cut_stack(tiff: Any, pages: list[Any]) -> None:
    """Refuse an ImageJ stack with one header, whose further images are not all there."""
    has_one_header = tiff.is_imagej and len(pages) == 1 and pages[0].is_contiguous
    if has_one_header and tiff.imagej_metadata.get("images", 1) > 1:
        raise ValueError("the pixel data ends early")


def _planes_of(series: Any, pages: list[Any]) -> list[Plane]:
    """List the 2-D images of a series, in the order of its axes."""
    first = pages[series.keyframe.index]
    count = prod(series.shape) // (first.size // first.imagedepth)
    limits.check("images in a stack", count, limits.FRAMES, "Split the file.")
    if series.is_truncated:  # One header stands for all images, which follow each other.
        if not first.is_final:
            raise unreadable("a compressed stack with one header", "Save it as an OME-TIFF.")
        bytes_of_plane = first.nbytes // first.imagedepth
        if first.dataoffsets[0] + count * bytes_of_plane > first.parent.filehandle.size:
            raise ValueError("the pixel data ends early")
        return [Plane(first, index) for index in range(count)]
    try:
        own_pages = [pages[page.index] for page in series if page is not None]
    except IndexError:
        raise _MismatchError from None
    planes = [Plane(page, index) for page in own_pages for index in range(page.imagedepth)]
    are_alike = all((page.shaped, page.dtype) == (first.shaped, first.dtype) for page in own_pages)
    if len(planes) < count or not are_alike:
        raise _MismatchError
    return planes[:count]


def _axes_between_planes(series: Any, planes: int) -> dict[str, int]:
    """Take the outer axes of a series, up to those that lie inside each plane."""
    axes: dict[str, int] = {}
    for axis, length in zip(series.axes, series.shape, strict=True):
        if prod(axes.values()) >= planes:
            break
        if length > 1:
            axes[axis] = axes.get(axis, 1) * length  # Unnamed axes share one letter.
    page, lengths = series.keyframe, dict(zip(series.axes, series.shape, strict=True))
    page_size = (page.imagelength, page.imagewidth)
    declared_size = (lengths.get("Y", page.imagelength), lengths.get("X", page.imagewidth))
    if {"Y", "X"} & set(axes) or declared_size != page_size or prod(axes.values()) != planes:
        raise InputError(
            f"its axes are {series.axes}, but its pages do not hold the Y and X of those",
            "Save it again with a page for each 2-D image.",
        )
    if "S" in axes:  # Samples on pages of their own are channels.
        return {CHANNEL_AXIS if axis == "S" else axis: length for axis, length in axes.items()}
    return axes


def _with_imagej_names(axes: dict[str, int]) -> dict[str, int]:
    """Name an axis of further images. ImageJ shows those as slices."""
    return {"Z" if axis in _UNNAMED_AXES else axis: length for axis, length in axes.items()}


def _frames(planes: list[Plane], axes: dict[str, int]) -> list[list[Plane]]:
    """Gather the channels of each frame. The frames keep the order that they have in the file."""
    positions = np.arange(len(planes)).reshape(tuple(axes.values()))
    if CHANNEL_AXIS in axes:
        positions = np.moveaxis(positions, list(axes).index(CHANNEL_AXIS), -1)
    by_frame = positions.reshape(-1, axes.get(CHANNEL_AXIS, 1)).tolist()
    return [[planes[position] for position in frame] for frame in by_frame]
