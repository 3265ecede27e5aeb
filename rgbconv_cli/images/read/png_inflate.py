"""A faster way to decode a large PNG.

Most of libpng's time goes on inflating, which ISA-L does three times as fast. So the file is
inflated here, and libpng gets it in uncompressed bands, only to undo the row filters.
"""

import imagecodecs
import numpy as np
from isal import igzip_lib

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images import png_chunks as png
from rgbconv_cli.images.png_chunks import Chunk, PngHeader

_CHANNELS = {png.GREY: 1, png.RGB: 3, png.GREY_AND_ALPHA: 2, png.RGB_AND_ALPHA: 4}
_BAND_BYTES = 1 << 19  # A band of this size stays in the processor's cache.
_FEWEST_BYTES = 1 << 16  # With fewer, the extra steps cost more than they save.
_NO_FILTER = b"\0"


def decode_in_bands(chunks: list[Chunk]) -> Array | None:
    """Decode a large file of a usual kind. Return None for a small, rare or damaged one."""
    header = png.read_header(chunks[0].body)
    if header.bits not in (8, 16) or header.colour_type not in _CHANNELS:
        return None
    if header.compression or header.filtering or header.interlacing:
        return None
    # Each row starts with one byte that names its filter.
    row_bytes = 1 + header.width * _CHANNELS[header.colour_type] * header.bits // 8
    if header.height * row_bytes < _FEWEST_BYTES or row_bytes > _BAND_BYTES:
        return None
    if any(chunk.kind == b"tRNS" for chunk in chunks):
        return None
    compressed = b"".join(chunk.body for chunk in chunks if chunk.kind == b"IDAT")
    try:
        return _decode(compressed, header, row_bytes)
    except Exception:  # libpng gets the whole file next, and says what is wrong with it.
        return None


def _decode(compressed: bytes, header: PngHeader, row_bytes: int) -> Array:
    channels = _CHANNELS[header.colour_type]
    pixels = np.empty((header.height, header.width, channels), f"u{header.bits // 8}")
    big_endian = pixels.dtype.newbyteorder(">")
    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
    band_rows = _BAND_BYTES // row_bytes
    for top in range(0, header.height, band_rows):
        if top == 0:
            band = pixels[:band_rows]
            rows = inflater.decompress(compressed, band_rows * row_bytes)
        else:  # The row above goes along, since the filter of the first row may refer to it.
            band = pixels[top - 1 : top + band_rows]
            row_above = _NO_FILTER + band[0].astype(big_endian).tobytes()
            rows = row_above + inflater.decompress(b"", band_rows * row_bytes)
        if len(rows) != len(band) * row_bytes:
            raise ValueError("the pixel data has the wrong length")
        stored = bytes(imagecodecs.deflate_encode(rows, level=0))
        band_file = png.small_png(header._replace(height=len(band)), stored)
        imagecodecs.png_decode(band_file, out=band[..., 0] if channels == 1 else band)
    # Asking for one more byte makes the inflater reach the checksum.
    if not inflater.eof and (inflater.decompress(b"", 1) or not inflater.eof):
        raise ValueError("the pixel data does not end with the last row")
    return pixels
