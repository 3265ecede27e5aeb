"""TIFF: which of its pages are frames, and what their samples mean."""

from math import prod
from typing import IO, Any

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.common import (
    NO_DATA_TAG,
    ORIENTATION_TAG,
    Check,
    Film,
    complaints_of,
    known_orientation,
    several_in_a_row,
    straighten,
    unreadable,
)
from rgbconv_cli.images.read.orientation import turn_back
from rgbconv_cli.images.read.tiff_metadata import tiff_page_metadata
from rgbconv_cli.planning import limits

_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6
_COLOUR_SAMPLES = {_WHITE_IS_ZERO: 1, _GREY: 1, _RGB: 3, _PALETTE: 1, _CMYK: 4, _YCBCR: 3}
_BAND, _PREMULTIPLIED, _ALPHA = 0, 1, 2  # What a further sample can be.
_OLD_JPEG, _JPEG, _THUNDERSCAN = 6, 7, 32809


def read_tiff(file: IO[bytes]) -> Film:
    import tifffile

    with complaints_of("tifffile") as complaints:
        tiff = tifffile.TiffFile(file, name="image.tif", is_lsm=False, is_scanimage=False)
        pages = _pages(tiff)
    if any("page offset" in one or "corrupted tag list" in one for one in complaints):
        raise ValueError("a page is missing")
    # A page may be a volume; and of a stack over 4 GB, ImageJ describes only the first.
    layers = [page.imagedepth for page in pages]
    if len(pages) == 1 and tiff.is_imagej and pages[0].is_contiguous:
        layers = [max(int((tiff.imagej_metadata or {}).get("images", 1)), layers[0])]
    elif len(pages) == 1:
        _refuse_more_after_it(pages[0], file)
    starts = np.cumsum([0, *layers])

    def frame(number: int, check: Check) -> Picture:
        index = int(starts.searchsorted(number, "right")) - 1
        with complaints_of("tifffile"):
            picture = _read(pages[index], number - int(starts[index]), file, check)
        return picture._replace(metadata=tiff_page_metadata(file, pages[index]))

    return Film(frame, int(starts[-1]))


def _pages(tiff: Any) -> list[Any]:
    """Without thumbnails, masks and the smaller levels of a pyramid."""
    first = tiff.pages.first
    is_raw = first.photometric in (32803, 34892) or 50706 in first.tags or 33422 in first.tags
    if is_raw or (first.is_reduced and first.subifds):
        raise InputError("it is a camera raw file", "Develop it to a TIFF or PNG first.")
    pages = []
    for page in tiff.pages:
        limits.check("pages", page.index, limits.FRAMES, "Split the file.")
        if not (page.is_reduced or page.is_mask):
            pages.append(page)
    # Some pyramids leave their levels unmarked.
    if len(pages) > 1 and first.is_tiled and tiff.series[0].is_pyramidal:
        return [page for page in pages if page.shape == first.shape]
    return pages or [first]


def _refuse_more_after_it(page: Any, file: IO[bytes]) -> None:
    """Another file would start just after all that the page points to."""
    ends = [tag.valueoffset + tag.valuebytecount for tag in page.tags]
    file.seek(0)
    signature = file.read(4)
    file.seek(max(*ends, _end_of_pixels(page)))
    if signature in file.read(24):  # The list of tags ends with up to 16 more bytes.
        raise several_in_a_row()


def _end_of_pixels(page: Any) -> int:
    return max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0)


def _read(page: Any, layer: int, file: IO[bytes], check: Check) -> Picture:
    extras = _further_samples(page)
    is_grey = page.photometric in (_WHITE_IS_ZERO, _GREY)
    bands = (1 if is_grey else 3) + extras.count(_BAND)
    check((bands, page.imagelength, page.imagewidth))
    limits.check("values in a page", prod(page.shaped), limits.HELD_VALUES, "Cut it into tiles.")
    if page.tiledepth * page.tilelength * page.tilewidth > limits.IMAGE_PIXELS:
        raise ValueError("a tile is larger than any image")
    orientation = known_orientation(page.tags.valueof(ORIENTATION_TAG))
    is_plain_ycbcr = page.photometric == _YCBCR and page.compression != _JPEG
    if is_plain_ycbcr or page.compression in (_OLD_JPEG, _THUNDERSCAN):
        return _by_pillow(page, file)._replace(orientation=orientation)

    samples = _samples(page, layer)
    white = _white(page, samples)
    own = samples.shape[2] - len(extras)
    colour, further = _colour(page, samples[..., :own], white), samples[..., own:]
    if page.photometric == _PALETTE:
        further, white = np.rint(further * (255 / (white or 1))).astype(np.uint8), 255
    alpha = next((at for at, kind in enumerate(extras) if kind != _BAND), None)
    if alpha is not None and alpha < len(extras) - 1:
        further = np.dstack([np.delete(further, alpha, 2), further[..., alpha]])
    pixels = samples
    if not (np.may_share_memory(colour, samples) and np.may_share_memory(further, samples)):
        pixels = np.dstack([colour, further]) if extras else colour
    picture = Picture(
        straighten(pixels, white or 1) if _PREMULTIPLIED in extras else pixels,
        white,
        has_alpha=alpha is not None,
        orientation=orientation,
        profile=page.iccprofile,
        starts_with_rgb=not is_grey and bands > 3,
    )
    if white and white < 255 and pixels.dtype == np.uint8:  # Widened, as a PNG's samples are.
        widened = np.rint(picture.pixels * np.float32(255 / white)).astype(np.uint8)
        picture = picture._replace(pixels=widened, white=255, stored_white=white)
    return _with_gaps(picture, samples[..., :own] if own > 1 else None, page)


def _further_samples(page: Any) -> list[int]:
    if page.photometric not in _COLOUR_SAMPLES:
        raise unreadable(f"a TIFF in {getattr(page.photometric, 'name', 'unknown')} colour")
    if page.dtype is None or page.dtype.kind == "c":
        raise unreadable(f"a TIFF of complex numbers or of an odd type ({page.bitspersample} bits)")
    number = page.samplesperpixel - _COLOUR_SAMPLES[page.photometric]
    if number < 0:
        raise ValueError("it has too few samples for its colours")
    kinds = [int(kind) for kind in page.extrasamples[:number]]
    if not kinds and number == 1:  # As in Pillow and libtiff.
        kinds = [_ALPHA]
    kinds += [_BAND] * (number - len(kinds))
    first = next((at for at, kind in enumerate(kinds) if kind in (_PREMULTIPLIED, _ALPHA)), None)
    has_white = page.dtype.kind == "f" or (page.dtype.kind in "ub" and page.dtype.itemsize <= 2)
    return [kind if at == first and has_white else _BAND for at, kind in enumerate(kinds)]


def _samples(page: Any, layer: int) -> Array:
    """Height × width × samples."""
    import tifffile

    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", "unknown")
        raise unreadable(f"a TIFF with compression {name}", "Save it uncompressed, or as a PNG.")
    handle = page.parent.filehandle
    if page.compression != 1 and _end_of_pixels(page) > handle.size:
        raise ValueError("the pixel data ends early")
    if layer >= page.imagedepth:
        handle.seek(page.dataoffsets[0] + layer * page.nbytes)
        stored = handle.read_array(page.parent.byteorder + page.dtype.char, page.size)
        planes = stored.reshape(page.shaped)[:, 0]
    else:
        try:
            planes = page.asarray(squeeze=False, maxworkers=1)[:, layer]
        except NotImplementedError as error:
            raise unreadable(f"a TIFF of a rare kind ({error})") from None
    samples = np.moveaxis(planes, 0, -2).reshape(page.imagelength, page.imagewidth, -1)
    plain = {"bool": np.uint8, "float16": np.float32, "float64": np.float32}
    with np.errstate(over="ignore"):
        return np.asarray(samples.astype(plain.get(samples.dtype.name, samples.dtype), copy=False))


def _white(page: Any, samples: Array) -> int | None:
    """Signed and 32-bit integers have none."""
    if samples.dtype.kind == "f":
        return 1
    if isinstance(page.bitspersample, tuple):  # Such as 5, 6 and 5, which tifffile widens.
        return int(np.iinfo(samples.dtype).max)
    return 2**page.bitspersample - 1 if samples.dtype in (np.uint8, np.uint16) else None


def _colour(page: Any, samples: Array, white: int | None) -> Array:
    """Grey or RGB."""
    if page.photometric == _PALETTE:
        table = page.colormap.T
        # Some programs write 8 bits where there should be 16.
        return np.asarray(
            (table if table.max() < 256 else table >> 8).astype(np.uint8)[samples[..., 0]]
        )
    if page.photometric in (_WHITE_IS_ZERO, _CMYK) and white is None:
        raise unreadable("a TIFF of inverted signed or 32-bit integers")
    if page.photometric == _CMYK:
        light = np.float32(white) - samples
        colour = light[..., :3] * light[..., 3:] / np.float32(white)
        return np.asarray(colour if samples.dtype.kind == "f" else np.rint(colour), samples.dtype)
    is_inverted = page.photometric == _WHITE_IS_ZERO and samples.dtype.kind != "f"
    return np.asarray(white - samples) if is_inverted else samples


def _with_gaps(picture: Picture, colour: Array | None, page: Any) -> Picture:
    """GDAL's no-data cells become NaN. In colour, a pixel is missing only if all of it is."""
    try:
        mark = float(page.tags.valueof(NO_DATA_TAG).replace(",", "."))
    except (AttributeError, ValueError):
        return picture
    if page.photometric not in (_GREY, _RGB, _YCBCR) or picture.stored_white:
        return picture
    values = picture.pixels.astype(np.float32)
    bands = picture.pixels[..., : picture.shape[0]]
    is_missing = bands == mark if bands.dtype.kind != "f" else _is_near(bands, mark)
    if colour is not None:
        is_missing = is_missing[..., :3].all(2, keepdims=True)
    np.copyto(values[..., : picture.shape[0]], np.nan, where=is_missing)
    return picture._replace(pixels=values, type_with_gaps=picture.pixels.dtype.name)


def _is_near(floats: Array, mark: float) -> Array:
    """The mark is text, often of seven digits, such as -3.402823e+38 for the lowest float."""
    with np.errstate(all="ignore"):
        return np.isclose(floats, np.float32(mark), rtol=3e-7, atol=0)


def _by_pillow(page: Any, file: IO[bytes]) -> Picture:
    """For the old layouts that only libtiff knows."""
    from rgbconv_cli.images.read.pillow import load_whole, open_with_pillow

    image = open_with_pillow("Tiff", file)
    image.seek(page.index)
    turned = known_orientation(image.getexif().get(ORIENTATION_TAG))  # Loading will turn it.
    picture = load_whole(image)
    return picture._replace(pixels=turn_back(picture.pixels, turned))
