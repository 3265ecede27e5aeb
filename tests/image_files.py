"""Small image files of every kind, written without the code under test."""

import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image

from support import ROOT, noise

# Encoded once, losslessly, with pillow-heif and imagecodecs. Each is made of flat 8×8 blocks.
DATA = ROOT / "tests" / "data"
TEN_BIT_BLOCKS = np.array([[[1000, 2, 515, 1023], [3, 700, 64, 300]]])

# For each pass of an interlaced PNG: first row, first column, row step and column step.
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]


def deep_noise(*shape):
    return np.random.default_rng(1).integers(0, 65536, shape, np.uint16)


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags.tobytes()


def by_pillow(image, format, **settings):
    file = io.BytesIO()
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    image.save(file, format, **settings)
    return file.getvalue()


def decoded(data, mode="RGB"):
    return np.atleast_3d(np.asarray(Image.open(io.BytesIO(data)).convert(mode)))


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(samples, bits, colour_type, *, interlaced=False, size=None, **chunks):
    """Make a PNG of height × width × samples. `size` is what its header claims instead."""

    def packed(row):
        if bits == 16:
            return row.astype(">u2").tobytes()
        return np.packbits(np.unpackbits(row.astype(np.uint8).reshape(-1, 1), 1)[:, -bits:]).data

    passes = ADAM7 if interlaced else [(0, 0, 1, 1)]
    rows = [row for top, left, down, right in passes for row in samples[top::down, left::right]]
    height, width = size or samples.shape[:2]
    chunks = {
        "IHDR": struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, interlaced),
        **chunks,
        "IDAT": zlib.compress(b"".join(b"\0" + packed(row) for row in rows if row.size)),
        "IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        chunk(kind.encode(), body) for kind, body in chunks.items()
    )


def tiff(pixels, *, planar=False, orientation=1, **settings):
    """Make a TIFF of height × width × samples."""
    samples, file = pixels.shape[2], io.BytesIO()
    layout = "separate" if planar else "contig"
    settings = {
        "photometric": "rgb" if samples > 2 else "minisblack",
        "planarconfig": None if samples == 1 else layout,
        "extrasamples": ["unassalpha"] if samples in (2, 4) else None,
        "extratags": [(274, "H", 1, orientation)],
        **settings,
    }
    stored = pixels
    if samples == 1:
        stored = pixels[..., 0]
    elif planar:
        stored = pixels.transpose(2, 0, 1)
    tifffile.imwrite(file, stored, **settings)
    return file.getvalue()


def retagged(data, **tags):
    file = io.BytesIO(data)
    with tifffile.TiffFile(file) as opened:
        for name, value in tags.items():
            opened.pages.first.tags[name].overwrite(value)
    return file.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def one_of_each():
    colour, deep = noise(16, 24, 3), deep_noise(16, 24, 3)
    return {
        "jpeg": by_pillow(colour, "JPEG", exif=exif(6)),
        "progressive jpeg": by_pillow(colour, "JPEG", progressive=True),
        "cmyk jpeg": by_pillow(Image.fromarray(colour).convert("CMYK"), "JPEG"),
        "png": png(colour, 8, 2),
        "16-bit png": png(deep, 16, 2),
        "webp": by_pillow(colour, "WEBP"),
        "lossless webp": by_pillow(colour, "WEBP", lossless=True),
        "gif": by_pillow(colour, "GIF"),
        "bmp": by_pillow(colour, "BMP"),
        "qoi": by_pillow(colour, "QOI"),
        "tiff": tiff(colour),
        "deflate tiff": tiff(colour, compression="zlib", rowsperstrip=4),
        "16-bit tiff": tiff(deep, rowsperstrip=4),
        "lzw tiff": cv2.imencode(".tif", deep)[1].tobytes(),
        "tiled float tiff": tiff(deep[:, :16].astype(np.float32), tile=(16, 16)),
        "planar tiff": tiff(deep, planar=True),
        "pbm": by_pillow(colour[..., 0] > 127, "PPM"),
        "ppm": by_pillow(colour, "PPM"),
        "plain pgm": b"P2 4 4 9\n" + b"1 2 3 4\n" * 4,
        "pfm": by_pillow(deep[..., 0].astype(np.float32), "PPM"),
        "avif": by_pillow(colour, "AVIF", speed=10),
        "10-bit avif": (DATA / "rgba10.avif").read_bytes(),
        "heic": (DATA / "turned.heic").read_bytes(),
        "npy": npy(colour.transpose(2, 0, 1)),
    }


def png_chunks_of(path):
    """Read the body of each kind of chunk."""
    data, found, start = Path(path).read_bytes(), {}, 8
    while start < len(data):
        length, kind = struct.unpack_from(">I4s", data, start)
        found[kind.decode()] = data[start + 8 : start + 8 + length]
        start += length + 12
    return found
