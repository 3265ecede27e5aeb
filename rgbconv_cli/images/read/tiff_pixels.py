"""Decoding one image of a TIFF, and what its samples mean: colours, bands, alpha, missing cells."""

from math import prod
from typing import IO, Any, NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.exif import known_orientation
from rgbconv_cli.images.picture import Picture, turn_back
from rgbconv_cli.images.read.alpha import unpremultiply
from rgbconv_cli.images.read.formats import Check, unreadable
from rgbconv_cli.planning import limits

_ORIENTATION_TAG = 274
_NO_DATA_TAG = 42113

# Values of the PhotometricInterpretation tag, and how many samples each kind of colour has.
_WHITE_IS_ZERO = 0
_GREY = 1
_RGB = 2
_PALETTE = 3
_CMYK = 5
_YCBCR = 6
_COLOUR_SAMPLES = {_WHITE_IS_ZERO: 1, _GREY: 1, _RGB: 3, _PALETTE: 1, _CMYK: 4, _YCBCR: 3}

# Values of the ExtraSamples tag, which tells of each sample after the colour.
_BAND = 0
_PREMULTIPLIED_ALPHA = 1
_ALPHA = 2

# Values of the Compression tag.
_UNCOMPRESSED = 1
_OLD_JPEG = 6
_JPEG = 7
_THUNDERSCAN = 32809

# A no-data value is text, often of only seven digits, such as -3.402823e+38 for the lowest float.
_NO_DATA_TOLERANCE = 3e-7
_ENGINE_TYPES = {"bool": np.uint8, "float16": np.float32, "float64": np.float32}


class Plane(NamedTuple):
    """One 2-D image of a file, with all its samples."""

    page: Any  # A `tifffile.TiffPage`.
    # Which of the page's images it is. A volume has several, and so has a stack with one header.
    position: int = 0


def read_plane(plane: Plane, file: IO[bytes], check: Check) -> Picture:
    """Decode a plane as grey or RGB, followed by any further bands and then by alpha."""
    page = plane.page
    extra_kinds = _kinds_of_extra_samples(page)
    colours = 1 if page.photometric in (_WHITE_IS_ZERO, _GREY) else 3
    channels = colours + extra_kinds.count(_BAND)
    check((channels, page.imagelength, page.imagewidth))
    _check_page_size(page)
    is_plain_ycbcr = page.photometric == _YCBCR and page.compression != _JPEG
    if is_plain_ycbcr or page.compression in (_OLD_JPEG, _THUNDERSCAN):
        return _read_with_pillow(page, file)._replace(orientation=_orientation(page))

    samples = _decode(plane)
    white = _white(page, samples)
    pixels = _colour_then_bands_then_alpha(page, samples, extra_kinds, white)
    if page.photometric == _PALETTE:
        white = 255
    if _PREMULTIPLIED_ALPHA in extra_kinds:
        pixels = unpremultiply(pixels, white or 1)
    picture = Picture(
        pixels,
        white,
        has_alpha=any(kind != _BAND for kind in extra_kinds),
        orientation=_orientation(page),
        profile=page.iccprofile,
        starts_with_rgb=colours == 3 and channels > 3,
    )
    return _with_missing_cells(_widened_to_8_bits(picture), page, is_colour=colours == 3)


def read_channels(planes: list[Plane], check: Check) -> Picture:
    """Decode the planes of a stack as the channels of one picture.

    The values are measurements. A palette only says how a viewer shows them, so it is not used.
    """
    first = planes[0].page
    _check_type(first)
    shape = (len(planes) * first.samplesperpixel, first.imagelength, first.imagewidth)
    check(shape)
    limits.check("values in a frame", prod(shape), limits.HELD_VALUES, "Cut it into tiles.")
    channels = np.empty(shape, _ENGINE_TYPES.get(first.dtype.name, first.dtype))
    for plane, part in zip(planes, np.split(channels, len(planes)), strict=True):
        _check_page_size(plane.page)
        part[...] = _decode(plane).transpose(2, 0, 1)
    white = _white(first, channels)
    picture = Picture(channels.transpose(1, 2, 0), white, orientation=_orientation(first))
    return _with_missing_cells(_widened_to_8_bits(picture), first, is_colour=False)


def end_of_pixels(page: Any) -> int:
    """Find the position in the file just after a page's last strip or tile."""
    parts = zip(page.dataoffsets, page.databytecounts, strict=False)
    return int(max((start + length for start, length in parts), default=0))


def _orientation(page: Any) -> int:
    return known_orientation(page.tags.valueof(_ORIENTATION_TAG))


def _check_page_size(page: Any) -> None:
    limits.check("values in a page", prod(page.shaped), limits.HELD_VALUES, "Cut it into tiles.")
    if page.tiledepth * page.tilelength * page.tilewidth > limits.IMAGE_PIXELS:
        raise ValueError("a tile is larger than any image")


def _check_type(page: Any) -> None:
    if page.photometric not in _COLOUR_SAMPLES:
        raise unreadable(f"a TIFF in {getattr(page.photometric, 'name', 'unknown')} colour")
    if page.dtype is None or page.dtype.kind == "c":
        raise unreadable(f"a TIFF of complex numbers or of an odd type ({page.bitspersample} bits)")


def _kinds_of_extra_samples(page: Any) -> list[int]:
    """Tell for each sample after the colour whether it is a band or alpha. At most one is alpha."""
    _check_type(page)
    count = page.samplesperpixel - _COLOUR_SAMPLES[page.photometric]
    if count < 0:
        raise ValueError("it has too few samples for its colours")
    declared = [int(kind) for kind in page.extrasamples[:count]]
    if not declared and count == 1:  # Pillow and libtiff also take this one for alpha.
        declared = [_ALPHA]
    kinds = [_BAND] * count
    # Signed and wide integers have no value that means "opaque".
    can_be_alpha = page.dtype.kind == "f" or (page.dtype.kind in "ub" and page.dtype.itemsize <= 2)
    for index, kind in enumerate(declared):
        if can_be_alpha and kind in (_PREMULTIPLIED_ALPHA, _ALPHA):
            kinds[index] = kind
            break
    return kinds


def _decode(plane: Plane) -> Array:
    """Return the stored samples, as height × width × samples."""
    import tifffile

    page = plane.page
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", "unknown")
        raise unreadable(f"a TIFF with compression {name}", "Save it uncompressed, or as a PNG.")
    handle = page.parent.filehandle
    if page.compression != _UNCOMPRESSED and end_of_pixels(page) > handle.size:
        raise ValueError("the pixel data ends early")
    # tifffile's axes are separate samples × depth × height × width × interleaved samples.
    pages_before, depth = divmod(plane.position, page.imagedepth)
    if pages_before:  # It has no header of its own, and lies after those that do.
        handle.seek(page.dataoffsets[0] + pages_before * page.nbytes)
        stored = handle.read_array(page.parent.byteorder + page.dtype.char, page.size)
    else:
        try:
            stored = page.asarray(squeeze=False, maxworkers=1)
        except NotImplementedError as error:
            raise unreadable(f"a TIFF of a rare kind ({error})") from None
    separate_samples = stored.reshape(page.shaped)[:, depth]
    samples = np.moveaxis(separate_samples, 0, -2).reshape(page.imagelength, page.imagewidth, -1)
    dtype = _ENGINE_TYPES.get(samples.dtype.name, samples.dtype)
    with np.errstate(over="ignore"):
        return np.asarray(samples.astype(dtype, copy=False))


def _white(page: Any, samples: Array) -> int | None:
    """Find the value of full brightness. Signed and wide integers have none."""
    if samples.dtype.kind == "f":
        return 1
    if isinstance(page.bitspersample, tuple):  # Such as 5, 6 and 5 bits, which tifffile widens.
        return int(np.iinfo(samples.dtype).max)
    if samples.dtype in (np.uint8, np.uint16):
        return int(2**page.bitspersample - 1)
    return None


def _colour_then_bands_then_alpha(
    page: Any, samples: Array, extra_kinds: list[int], white: int | None
) -> Array:
    """Put the samples in the order of a picture. They are copied only if something changes."""
    colour_samples = samples.shape[2] - len(extra_kinds)
    stored_colour, extras = samples[..., :colour_samples], samples[..., colour_samples:]
    colour = _grey_or_rgb(page, stored_colour, white)
    if not extra_kinds:
        return colour
    alpha_last = sorted(range(len(extra_kinds)), key=lambda index: extra_kinds[index] != _BAND)
    if colour is stored_colour and alpha_last == sorted(alpha_last):
        return samples
    if page.photometric == _PALETTE:  # Its colours have 8 bits.
        extras = np.rint(extras * (255 / (white or 1))).astype(np.uint8)
    return np.dstack([colour, extras[..., alpha_last]])


def _grey_or_rgb(page: Any, samples: Array, white: int | None) -> Array:
    if page.photometric == _PALETTE:
        table = page.colormap.T
        if table.max() > 255:  # It should have 16 bits, but some programs write 8.
            table = table >> 8
        return np.asarray(table.astype(np.uint8)[samples[..., 0]])
    if page.photometric in (_WHITE_IS_ZERO, _CMYK) and white is None:
        raise unreadable("a TIFF of inverted signed or 32-bit integers")
    is_float = samples.dtype.kind == "f"
    if page.photometric == _CMYK:
        light = np.float32(white) - samples
        colour = light[..., :3] * light[..., 3:] / np.float32(white)
        return np.asarray(colour if is_float else np.rint(colour), samples.dtype)
    if page.photometric == _WHITE_IS_ZERO and not is_float:
        return np.asarray(white - samples)
    return samples


def _widened_to_8_bits(picture: Picture) -> Picture:
    """Stretch samples of 1, 2 or 4 bits to 0..255, as those of a PNG are."""
    white = picture.white
    if not white or white >= 255 or picture.pixels.dtype != np.uint8:
        return picture
    widened = np.rint(picture.pixels * np.float32(255 / white)).astype(np.uint8)
    return picture._replace(pixels=widened, white=255, stored_white=white)


def _with_missing_cells(picture: Picture, page: Any, *, is_colour: bool) -> Picture:
    """Mark the cells with GDAL's no-data value. A colour is missing only if all of it is."""
    try:
        no_data = float(page.tags.valueof(_NO_DATA_TAG).replace(",", "."))
    except (AttributeError, ValueError):
        return picture
    has_stored_values = page.photometric in (_GREY, _RGB, _YCBCR) and not picture.stored_white
    if not has_stored_values:
        return picture
    bands = picture.pixels[..., : picture.shape[0]]
    if bands.dtype.kind == "f":
        with np.errstate(all="ignore"):
            is_missing = np.isclose(bands, np.float32(no_data), rtol=_NO_DATA_TOLERANCE, atol=0)
    else:
        is_missing = bands == no_data
    if is_colour:
        is_missing = np.asarray(is_missing[..., :3].all(axis=2, keepdims=True))
    return picture.with_gaps(is_missing, no_data)


def _read_with_pillow(page: Any, file: IO[bytes]) -> Picture:
    """Decode one of the old layouts that only libtiff knows."""
    from rgbconv_cli.images.read.pillow import load_whole, open_with_pillow

    image = open_with_pillow("Tiff", file)
    image.seek(page.index)
    # Pillow turns the image while it loads it.
    orientation = known_orientation(image.getexif().get(_ORIENTATION_TAG))
    picture = load_whole(image)
    return picture._replace(pixels=turn_back(picture.pixels, orientation))
