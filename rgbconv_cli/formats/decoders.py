"""One reader per image format. Pillow decodes up to 8 bits a sample, and OpenCV above that.

Each library returns wrong pixels for some ordinary files without a word, so the header decides.
"""

import re
from collections.abc import Callable
from importlib import import_module
from typing import IO, Any

import cv2
import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.picture import Picture, turn_back
from rgbconv_cli.errors import InputError
from rgbconv_cli.model.geometry import Shape

Check = Callable[[Shape], None]
Reader = Callable[[IO[bytes], Check], Picture]

_ORIENTATION_TAG = 274
_GREY_MODES = ("1", "L", "LA", "La", "I", "I;16", "I;16B", "F")
_FIRST_FRAME = ("it has several frames; the first is used",)
_CONVERT = "Convert it to an RGB or grey PNG or TIFF first."


def read_with_pillow(plugin: str) -> Reader:
    return lambda file, check: _from_pillow(_open(plugin, file, check))


def read_jpeg(file: IO[bytes], check: Check) -> Picture:
    """Further pictures in the file, such as a phone's gain map, are not frames of the photo."""
    markers, frame = _jpeg_header(file)
    if len(frame) < 6 or frame[0] != 8 or frame[5] not in (1, 3):
        if frame and frame[0] != 8:
            raise InputError(f"it is a {frame[0]}-bit JPEG, which rgbconv does not read", _CONVERT)
        return _from_pillow(_open("Jpeg", file, check))
    check((frame[5], int.from_bytes(frame[1:3]), int.from_bytes(frame[3:5])))
    # OpenCV gives the same pixels in half the time, and need not wait for Pillow to load.
    colour = cv2.IMREAD_GRAYSCALE if frame[5] == 1 else cv2.IMREAD_COLOR_RGB
    pixels = _imdecode(_bytes(file), colour | cv2.IMREAD_IGNORE_ORIENTATION)
    has_metadata = markers & {0xE1, 0xE2}
    return (
        _described(_open("Jpeg", file, check), pixels, 255)
        if has_metadata
        else Picture(pixels, 255)
    )


def _jpeg_header(file: IO[bytes]) -> tuple[set[int], bytes]:
    """The segments before the pixels; and the frame's bits, height, width and channels."""
    markers, frame = set(), b""
    file.seek(2)
    while len(head := file.read(4)) == 4 and head[0] == 0xFF and head[1] != 0xDA:
        if head[1] == 0xFF:  # A fill byte.
            file.seek(-3, 1)
            continue
        markers.add(head[1])
        body = file.read(max(int.from_bytes(head[2:]) - 2, 0))
        if not frame and head[1] >> 4 == 0xC and head[1] not in (0xC4, 0xC8, 0xCC):
            frame = body
    return markers, frame if head[1:2] == b"\xda" else b""


def read_png(file: IO[bytes], check: Check) -> Picture:
    image = _open("Png", file, check)
    data = _bytes(file)
    bits, colour_type = data[24:26]
    _open("Png", file, check).verify()  # Decoding alone overlooks bad checksums and a lost end.
    key = image.info.get("transparency")
    if bits < 8 and colour_type == 0:
        # Pillow widens the pixels to 8 bits, but not always the transparent value.
        white = 2**bits - 1
        if key is not None and key <= white:
            image.info["transparency"] = key * 255 // white
        return _from_pillow(image)._replace(stored_white=white)
    if bits <= 8:
        return _from_pillow(image)
    if image.is_animated or "loop" in image.info:
        # OpenCV garbles 16-bit animations. Without this chunk, the file is its first picture.
        start = data.index(b"acTL") - 4
        data = data[:start] + data[start + 20 :]
    pixels = _decode_deep(data, np.uint16)
    if colour_type == 4:
        pixels = pixels[..., [0, -1]]
    elif colour_type == 0 and key is not None:
        pixels = np.dstack([pixels[..., :1], (pixels[..., :1] != key) * np.uint16(65535)])
    # Pillow decodes the whole image to look for late metadata, so ask only if there is some.
    return _described(image, pixels, 65535, may_turn=bool(re.search(b"eXIf|[tzi][ET]Xt", data)))


def read_avif(file: IO[bytes], check: Check) -> Picture:
    image = _open("Avif", file, check)
    data = _bytes(file)
    # The third byte of an av1C box has a flag for more than 8 bits, and one for 12.
    flags = [box[1][0] for box in re.finditer(rb"av1C\x81.(.)", data[: 1 << 16], re.DOTALL)]
    if not any(flag & 0x40 for flag in flags):
        return _from_pillow(image)
    pixels = _decode_deep(data, None)
    deepest = 4095 if any(flag & 0x20 for flag in flags) else 1023
    return _described(image, pixels, 255 if pixels.dtype == np.uint8 else deepest)


def read_heic(file: IO[bytes], check: Check) -> Picture:
    """The container's own rotation is part of decoding, so the result is always upright."""
    import pi_heif

    image = pi_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    check((1 if image.mode[0] in "LI" else 3, image.size[1], image.size[0]))
    # A copy, because the library frees its pixels with the image, whatever still points at them.
    pixels = np.atleast_3d(np.array(image))[:, : image.size[0]]
    white = 2 ** image.info["bit_depth"] - 1
    return Picture(
        _straighten(pixels, white) if image.premultiplied_alpha else pixels,
        white,
        has_alpha=pixels.shape[2] in (2, 4),
        profile=image.info.get("icc_profile"),
        notes=_FIRST_FRAME if len(image) > 1 else (),
    )


def read_pnm(file: IO[bytes], check: Check) -> Picture:
    """Read here, because OpenCV ignores the file's maximum and Pillow rounds to its own."""
    gap = rb"(?:\s|#[^\r\n]*+)++"
    header = re.match(rb"P(.)%b(\d+)%b(\d+)%b([-+.\deE]+)\s" % (gap, gap, gap), file.read(1 << 16))
    if not header:
        raise ValueError("bad PNM header")
    kind, width, height, maximum = header[1], int(header[2]), int(header[3]), float(header[4])
    channels = 3 if kind in b"36F" else 1
    check((channels, height, width))
    file.seek(header.end())
    size = height * width * channels
    if kind in b"fF":  # The sign gives the byte order, and the rows run upwards.
        floats = np.frombuffer(file.read(4 * size), "<f4" if maximum < 0 else ">f4", size)
        return Picture(floats.reshape(height, width, channels)[::-1].astype(np.float32), 1)
    if not 1 <= maximum <= 65535:
        raise ValueError("bad PNM maximum")
    dtype = np.dtype(np.uint8 if maximum < 256 else np.uint16)
    if kind in b"23":
        samples = np.fromstring(re.sub(rb"#.*", b"", file.read()), np.int64, sep=" ")[:size]
    else:
        samples = np.frombuffer(file.read(dtype.itemsize * size), dtype.newbyteorder(">"), size)
    if samples.max() > maximum or samples.min() < 0:
        raise ValueError("a sample is above the PNM maximum")
    return Picture(samples.astype(dtype, copy=False).reshape(height, width, channels), maximum)


def read_tiff(file: IO[bytes], check: Check) -> Picture:
    import tifffile

    tiff = tifffile.TiffFile(file, name="image.tif")
    page = tiff.pages.first
    colours = _tiff_colours(tiff, page)
    check((min(colours, 3), page.imagelength, page.imagewidth))
    orientation = int(page.tags.valueof(_ORIENTATION_TAG, 1))
    is_planar = page.planarconfig == 2 and page.samplesperpixel > 1
    is_odd_grey = page.samplesperpixel == 2 and (is_planar or tuple(page.extrasamples) != (2,))
    if page.bitspersample < 8 or (page.bitspersample == 8 and not is_odd_grey):
        picture = _from_pillow(_open("Tiff", file, check))
        # Pillow and OpenCV both turn a TIFF while they decode it.
        picture = picture._replace(pixels=turn_back(picture.pixels, orientation))
        if page.bitspersample < 8 and page.photometric in (0, 1):
            picture = picture._replace(stored_white=2**page.bitspersample - 1)
        return picture._replace(orientation=orientation)

    # Both libraries garble planar files and grey with alpha, which tifffile reads if it can.
    if is_planar or page.samplesperpixel == 2:
        if page.compression not in (1, 8, 32773, 32946) or page.predictor == 3:
            raise InputError(
                "it is a compressed TIFF with deep separate planes, or grey with alpha",
                "Save it uncompressed, with Deflate, or as a PNG.",
            )
        pixels = np.moveaxis(page.asarray(), page.axes.index("S"), -1)
    else:
        pixels = turn_back(_decode_deep(_bytes(file), page.dtype), orientation)
    white = 1 if pixels.dtype.kind == "f" else 2**page.bitspersample - 1
    if page.photometric == 0:
        pixels[..., 0] = white - pixels[..., 0]
    # As in Pillow, a fourth sample with no stated meaning is alpha, and an unspecified one is not.
    has_alpha = page.samplesperpixel > colours and tuple(page.extrasamples) != (0,)
    pixels = pixels[..., : colours + has_alpha]
    return Picture(
        _straighten(pixels, white) if tuple(page.extrasamples) == (1,) else pixels,
        white,
        has_alpha=has_alpha,
        orientation=orientation,
        profile=page.iccprofile,
        notes=_FIRST_FRAME if tiff.pages.is_multipage else (),
    )


def _tiff_colours(tiff: Any, page: Any) -> int:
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
    elif deep and (page.sampleformat, page.bitspersample) not in ((1, 16), (3, 32), (3, 64)):
        cause = f"of {page.bitspersample}-bit {'floats' if page.sampleformat == 3 else 'integers'}"
    elif page.imagedepth > 1 or not 0 <= page.samplesperpixel - colours[page.photometric] <= 1:
        cause = f"with {page.samplesperpixel * page.imagedepth} bands"
    elif page.samplesperpixel == 2 and (tuple(page.extrasamples) == (0,) or page.photometric == 3):
        cause = "with 2 bands"
    else:
        return 3 if page.photometric == 3 else colours[page.photometric]
    raise InputError(f"it is a TIFF {cause}, which rgbconv does not read", _CONVERT)


def _open(plugin: str, file: IO[bytes], check: Check) -> Any:
    """Only this plugin is loaded, which saves time and never starts Ghostscript."""
    from PIL import Image

    file.seek(0)
    image = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(file)
    check((1 if image.mode in _GREY_MODES else 3, image.height, image.width))
    # Pillow's own guard would refuse a 200 MP photo that has just passed ours.
    if (Image.MAX_IMAGE_PIXELS or np.inf) < image.width * image.height:
        Image.MAX_IMAGE_PIXELS = image.width * image.height
    return image


def _from_pillow(image: Any) -> Picture:
    image.load()
    mode = ("L" if image.mode in _GREY_MODES else "RGB") + "A" * image.has_transparency_data
    converted = image if image.mode == mode else image.convert(mode)
    return _described(image, np.atleast_3d(np.asarray(converted)), 255)


def _described(image: Any, pixels: Array, white: int, *, may_turn: bool = True) -> Picture:
    return Picture(
        pixels,
        white,
        has_alpha=pixels.shape[2] in (2, 4),
        orientation=_orientation(image) if may_turn else 1,
        profile=image.info.get("icc_profile"),
        notes=_FIRST_FRAME if getattr(image, "is_animated", False) else (),
    )


def _orientation(image: Any) -> int:
    try:
        code = image.getexif().get(_ORIENTATION_TAG)
    except Exception:  # Viewers show a photo with broken metadata as it is stored.
        return 1
    return int(code) if code in range(1, 9) else 1


def _bytes(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


def _imdecode(data: bytes, flags: int) -> Array:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise ValueError("the pixel data ends early or cannot be decoded")
    return np.atleast_3d(pixels)


def _decode_deep(data: bytes, dtype: Any) -> Array:
    pixels = _imdecode(data, cv2.IMREAD_UNCHANGED)
    if dtype is not None and pixels.dtype != dtype:
        raise InputError("it cannot be decoded at its full depth", _CONVERT)
    if pixels.shape[2] < 3:
        return pixels
    if pixels.dtype == np.float64:
        pixels = pixels.astype(np.float32)
    swap = cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
    return cv2.cvtColor(pixels, swap, pixels)


def _straighten(pixels: Array, white: float) -> Array:
    """Undo premultiplied alpha."""
    colour, alpha = pixels[..., :-1].astype(np.float32), pixels[..., -1:]
    np.divide(colour * white, alpha, out=colour, where=alpha > 0)
    if pixels.dtype.kind != "f":
        colour = np.rint(colour).clip(0, white)
    return np.dstack([colour.astype(pixels.dtype), alpha])
