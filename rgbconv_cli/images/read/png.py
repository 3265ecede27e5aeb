"""PNG of every colour type and depth, still or animated."""

import io
import struct
import zlib
from contextlib import suppress
from functools import cache
from typing import IO, Any

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.png_chunks import SIGNATURE, Chunk, chunk, read_chunks
from rgbconv_cli.images.read.common import (
    Check,
    Film,
    all_bytes,
    complaints_of,
    described,
    several_in_a_row,
    unreadable,
)
from rgbconv_cli.images.read.png_inflate import decode_in_bands

_STILL = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
_LARGEST_UNPACKED = 64 << 20
_LONGEST_IN_LIBPNG = 1_000_000


def read_png(file: IO[bytes]) -> Film:
    header = file.read(26)
    if header[12:16] != b"IHDR" or len(header) < 26:
        raise ValueError("it has no header")
    width, height, bits, colour_type = struct.unpack(">IIBB", header[16:])
    shape = (3 if colour_type & 2 else 1, height, width)

    @cache
    def contents() -> tuple[list[Chunk], dict[str, Any]]:
        data = all_bytes(file)
        chunks = list(read_chunks(data))
        if data.startswith(SIGNATURE, len(SIGNATURE) + sum(len(one.whole) for one in chunks)):
            raise several_in_a_row()
        return chunks, _info(chunks)

    def picture(pixels: Array, duration: float | None = None) -> Picture:
        whole = described(np.atleast_3d(pixels), 65535 if bits == 16 else 255, contents()[1])
        stored_white = 2**bits - 1 if bits < 8 and colour_type == 0 else None
        return whole._replace(stored_white=stored_white, duration=duration)

    def frame(number: int, check: Check) -> Picture:
        check(shape)  # Before a huge file is read in.
        if film:
            drawn = film.frame(number, check)
            return picture(drawn.pixels, drawn.duration)
        chunks = contents()[0]
        pixels = decode_in_bands(chunks)
        return picture(
            _decode(_only(chunks, _STILL), max(shape), bits) if pixels is None else pixels
        )

    film = _animation(contents()[0], bits) if _is_animated(file) else None
    return Film(frame, *film[1:]) if film else Film(frame)


def _is_animated(file: IO[bytes]) -> bool:
    file.seek(len(SIGNATURE))
    while (head := file.read(8))[4:] not in (b"IDAT", b"acTL", b""):
        file.seek(int.from_bytes(head[:4]) + 4, io.SEEK_CUR)
    return head[4:] == b"acTL"


def _only(chunks: list[Chunk], kinds: tuple[bytes, ...]) -> bytes:
    """Editors leave megabytes of history in text chunks, which is more than decoders allow."""
    kept = (one.whole for one in chunks if one.kind in kinds)
    return b"".join([SIGNATURE, *kept, chunk(b"IEND", b"")])


def _decode(data: bytes, longest_side: int, bits: int) -> Array:
    import imagecodecs

    if longest_side <= _LONGEST_IN_LIBPNG:
        with complaints_of("imagecodecs"):
            return imagecodecs.png_decode(data)
    if bits == 16:
        raise unreadable("a 16-bit PNG over a million pixels long", "Save it as a TIFF.")
    from rgbconv_cli.images.read.pillow import load_whole, open_with_pillow

    return load_whole(open_with_pillow("Png", io.BytesIO(data))).pixels


def _animation(chunks: list[Chunk], bits: int) -> Film:
    """Each frame is a picture of its own, to be laid on the canvas as its control chunk says.

    Pillow keeps only 8 bits, and departs from the standard in how it wipes the first frame.
    """
    header = chunks[0].body
    shared = b"".join(one.whole for one in chunks if one.kind in (b"PLTE", b"tRNS"))
    width, height = struct.unpack(">II", header[:8])
    frames: list[tuple[tuple[int, ...], list[memoryview]]] = []
    has_cover = False
    for one in chunks:
        if one.kind == b"IDAT" and not frames:  # It is wiped before the animation starts.
            has_cover = True
            frames.append(((width, height, 0, 0, 0, 0, 1, 0), []))
        if one.kind == b"acTL":
            announced, plays = struct.unpack(">II", one.body)
        elif one.kind == b"fcTL":
            frames.append((struct.unpack(">4I2H2B", one.body[4:]), []))
        elif one.kind in (b"IDAT", b"fdAT"):
            frames[-1][1].append(one.body if one.kind == b"IDAT" else one.body[4:])
    if len(frames) - has_cover != announced:
        raise ValueError(f"it should have {announced} frames")
    canvas, upcoming = np.zeros(0), len(frames)

    def draw(number: int) -> Picture:
        nonlocal canvas
        (across, down, left, top, delay, per_second, disposal, blends), data = frames[number]
        if left + across > width or top + down > height:
            raise ValueError("a frame lies outside the picture")
        own_header = chunk(b"IHDR", struct.pack(">II", across, down) + header[8:])
        parts = shared + chunk(b"IDAT", b"".join(data))
        file = SIGNATURE + own_header + parts + chunk(b"IEND", b"")
        patch = np.atleast_3d(_decode(file, max(across, down), bits))
        if not number:
            canvas = np.zeros((height, width, patch.shape[2]), patch.dtype)
        shown, area = canvas.copy(), np.s_[top : top + down, left : left + across]
        shown[area] = _over(patch, canvas[area]) if blends and number else patch
        if disposal != 2:  # Which puts back what was there.
            canvas[area] = 0 if disposal else shown[area]
        return Picture(shown, None, duration=1000 * delay / (per_second or 100))

    def frame(number: int, _: Check) -> Picture:
        nonlocal upcoming
        for earlier in range(upcoming if upcoming <= number else 0, number):
            draw(earlier)
        upcoming = number + 1
        return draw(number)

    return Film(frame, len(frames), plays, has_cover)


def _over(upper: Array, lower: Array) -> Array:
    if upper.shape[2] not in (2, 4):
        return upper
    white = np.float32(np.iinfo(upper.dtype).max)
    cover = upper[..., -1:] / white
    showing = lower[..., -1:] / white * (1 - cover)
    total = cover + showing
    colour = (upper[..., :-1] * cover + lower[..., :-1] * showing) / np.where(total, total, 1)
    return np.asarray(np.rint(np.dstack([colour, total * white])), upper.dtype)


def _info(chunks: list[Chunk]) -> dict[str, Any]:
    """The metadata, under Pillow's keys."""
    info: dict[str, Any] = {}
    for kind, body, _ in chunks:
        with suppress(ValueError, zlib.error, struct.error):  # Viewers show a picture all the same.
            if kind == b"eXIf":
                info["exif"] = bytes(body)
            elif kind == b"pHYs" and bytes(body[8:]) == b"\1":
                info["dpi"] = [dots * 0.0254 for dots in struct.unpack(">II", body[:8])]
            elif kind in (b"iCCP", b"tEXt", b"zTXt", b"iTXt"):
                info = _named_info(kind, *bytes(body).split(b"\0", 1)) | info
    if "exif" in info:
        info["exif"] = b"Exif\0\0" + info["exif"].removeprefix(b"Exif\0\0")
    return info


def _named_info(kind: bytes, name: bytes, rest: bytes = b"") -> dict[str, bytes]:
    keys = {b"XML:com.adobe.xmp": "xmp", b"exif": "exif", b"Raw profile type exif": "exif"}
    if not (key := "icc_profile" if kind == b"iCCP" else keys.get(name)):
        return {}
    is_packed, text = kind != b"tEXt", rest if kind == b"tEXt" else rest[1:]
    if kind == b"iTXt":  # A flag, a method and two names come first.
        is_packed, text = rest.startswith(b"\1"), rest[2:].split(b"\0", 2)[-1]
    if is_packed:
        text = zlib.decompressobj().decompress(text, _LARGEST_UNPACKED)
    if name.startswith(b"Raw profile"):  # ImageMagick's: a name, a length, and hex digits.
        text = bytes.fromhex(b"".join(text.split()[2:]).decode())
    return {key: text}
