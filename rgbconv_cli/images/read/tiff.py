"""TIFF, whose header picks one of three decoders."""

import threading
from contextlib import suppress
from typing import IO, Any

import numpy as np

from rgbconv_cli.engine.picture import Metadata, Picture
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.read.common import (
    DESCRIPTIVE_TAGS,
    FIRST_FRAME,
    ORIENTATION_TAG,
    Check,
    all_bytes,
    decode_deep,
    from_pillow,
    known_orientation,
    metadata_of,
    open_with_pillow,
    straighten,
    unreadable,
)
from rgbconv_cli.images.read.orientation import turn_back
from rgbconv_cli.model import limits

_DEEP_SAMPLES = ((1, 16), (3, 16), (3, 32), (3, 64))  # Unsigned (1) or float (3), and bits.
_BY_TIFFFILE = (1, 8, 32773, 32946, 34925)  # None, Deflate, PackBits, old Deflate and LZMA.
_BY_OPENCV = (1, 5, 8, 32773, 32946)  # LZW, but no LZMA.
_BY_PILLOW = (*range(1, 9), 32771, 32773, 32809, 32946, 34925, 50000)  # Fax, JPEG, Zstandard too.
_RESAVE = "Save it uncompressed, or as a PNG."


def read_tiff(file: IO[bytes], check: Check) -> Picture:
    import tifffile

    # Its complaints about a damaged file would reach stderr without the file's name.
    def is_of_another_thread(record: Any, ours: int = threading.get_ident()) -> bool:
        return bool(record.thread != ours)

    tifffile.logger().addFilter(is_of_another_thread)
    try:
        tiff = tifffile.TiffFile(file, name="image.tif")
        return _read(tiff, file, check)._replace(metadata=_metadata(tiff.pages.first, file))
    finally:
        tifffile.logger().removeFilter(is_of_another_thread)


def _metadata(page: Any, file: IO[bytes]) -> Metadata:
    per_inch = {2: 1, 3: 2.54}.get(page.resolutionunit) if "XResolution" in page.tags else None
    info = {"xmp": page.tags.valueof("XMP")}
    with suppress(Exception):  # Viewers show a photo with broken metadata.
        info["dpi"] = per_inch and [dots * per_inch for dots in page.resolution]
        if any(name in page.tags for name in ("ExifTag", "GPSTag", "Make", "Artist", "Copyright")):
            from PIL import Image

            file.seek(0)
            tags = Image.Exif()
            tags.load_from_fp(file)
            for tag in set(tags) - DESCRIPTIVE_TAGS:
                del tags[tag]
            info["exif"] = tags.tobytes()
    return metadata_of(info)


def _read(tiff: Any, file: IO[bytes], check: Check) -> Picture:
    page = tiff.pages.first
    colours = _colours(tiff, page)
    check((min(colours, 3), page.imagelength, page.imagewidth))
    if page.tilelength * page.tilewidth > limits.IMAGE_PIXELS:
        raise ValueError("a tile is larger than any image")
    orientation = known_orientation(page.tags.valueof(ORIENTATION_TAG))

    if layout := _garbled_by_both(tiff, page):
        if page.compression not in _BY_TIFFFILE or page.predictor == 3 or page.photometric > 2:
            raise unreadable(f"a TIFF {layout} ({_packing(page)})", _RESAVE)
        pixels = np.moveaxis(page.asarray(squeeze=False)[:, 0], 0, -2)
        pixels = pixels.reshape(page.imagelength, page.imagewidth, -1)
        if pixels.dtype == np.float16:
            pixels = pixels.astype(np.float32)
    elif page.bitspersample <= 8:
        if page.compression not in _BY_PILLOW:
            raise unreadable(f"a TIFF with {_packing(page)}", _RESAVE)
        picture = from_pillow(open_with_pillow("Tiff", file, check))
        if page.bitspersample < 8 and page.photometric in (0, 1):
            picture = picture._replace(stored_white=2**page.bitspersample - 1)
        # Pillow and OpenCV both turn a TIFF while they decode it.
        pixels = turn_back(picture.pixels, orientation)
        return picture._replace(pixels=pixels, orientation=orientation)
    else:
        pixels = turn_back(decode_deep(all_bytes(file), page.dtype), orientation)

    white = 1 if pixels.dtype.kind == "f" else 2**page.bitspersample - 1
    if page.photometric == 0:
        pixels[..., 0] = white - pixels[..., 0]
    # As in Pillow, a fourth sample with no stated meaning is alpha, and an unspecified one is not.
    has_alpha = page.samplesperpixel > colours and tuple(page.extrasamples) != (0,)
    pixels = pixels[..., : colours + has_alpha]
    return Picture(
        straighten(pixels, white) if tuple(page.extrasamples) == (1,) else pixels,
        white,
        has_alpha=has_alpha,
        orientation=orientation,
        profile=page.iccprofile,
        notes=FIRST_FRAME if tiff.pages.is_multipage else (),
    )


def _garbled_by_both(tiff: Any, page: Any) -> str | None:
    """The layouts that Pillow and OpenCV misread or refuse, which go to tifffile."""
    bits, is_planar = page.bitspersample, page.planarconfig == 2 and page.samplesperpixel > 1
    if page.samplesperpixel == 2 and (bits > 8 or is_planar or tuple(page.extrasamples) != (2,)):
        return "of grey with alpha"
    if bits > 8 and is_planar:
        return "with separate planes of more than 8 bits"
    if bits == 16 and page.sampleformat == 3:
        return "of 16-bit floats"
    if bits > 8 and page.compression not in _BY_OPENCV:
        return "of more than 8 bits"
    if bits == 8 and tiff.is_bigtiff and tiff.byteorder == ">":
        return "in big-endian BigTIFF form"
    return None


def _packing(page: Any) -> str:
    name = getattr(page.compression, "name", "unknown").removeprefix("ADOBE_")
    return f"compression {name}" + (" with float prediction" if page.predictor == 3 else "")


def _colours(tiff: Any, page: Any) -> int:
    """How many samples are colour; or an error, for a TIFF that has no one right reading."""
    deep = isinstance(page.bitspersample, tuple) or page.bitspersample > 8
    colours = {0: 1, 1: 1, 2: 3} | ({} if deep else {3: 1, 5: 4, 6: 3})
    is_raw = page.photometric in (32803, 34892) or 50706 in page.tags
    if is_raw or (page.is_reduced and page.subifds) or 33422 in page.tags:
        raise InputError("it is a camera raw file", "Develop it to a TIFF or PNG first.")
    if page.is_reduced and tiff.pages.is_multipage:
        cause = "whose first picture is only a thumbnail"
    elif page.photometric not in colours:
        kind = getattr(page.photometric, "name", "unknown")
        cause = f"in {'CMYK' if kind == 'SEPARATED' else kind} colour at {page.bitspersample} bits"
    elif page.sampleformat not in (1, 3):
        cause = "of signed or complex numbers"
    elif deep and (page.sampleformat, page.bitspersample) not in _DEEP_SAMPLES:
        cause = f"of {page.bitspersample}-bit {'floats' if page.sampleformat == 3 else 'integers'}"
    elif page.imagedepth > 1 or not 0 <= page.samplesperpixel - colours[page.photometric] <= 1:
        cause = f"with {page.samplesperpixel * page.imagedepth} bands"
    elif page.samplesperpixel == 2 and (tuple(page.extrasamples) == (0,) or page.photometric == 3):
        cause = "with 2 bands"
    elif page.bitspersample < 8 and page.samplesperpixel > 1:
        cause = f"with {page.samplesperpixel} samples of {page.bitspersample} bits"
    elif page.photometric == 5 and tuple(page.extrasamples) in ((1,), (2,)):
        cause = "in CMYK colour with alpha"
    else:
        return 3 if page.photometric == 3 else colours[page.photometric]
    raise unreadable(f"a TIFF {cause}")
