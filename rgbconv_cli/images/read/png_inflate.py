"""Most of libpng's time goes on inflating, which ISA-L does three times as fast.

So a large PNG is inflated here, and libpng gets it in uncompressed bands to undo the row filters.
"""

import struct

import numpy as np
from isal import igzip_lib

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.png_chunks import SIGNATURE, Chunk, chunk

_SAMPLES = {0: 1, 2: 3, 4: 2, 6: 4}  # By colour type.
_BAND_BYTES = 1 << 19
_FEWEST_BYTES = 1 << 16


def decode_in_bands(chunks: list[Chunk]) -> Array | None:
    """None for a small, rare or damaged file, which is libpng's alone."""
    import imagecodecs

    header = bytes(chunks[0].body)
    width, height, bits, colour_type = struct.unpack(">IIBB", header[:10])
    line = 1 + width * _SAMPLES.get(colour_type, 0) * bits // 8
    is_plain = bits in (8, 16) and colour_type in _SAMPLES and header[10:] == bytes(3)
    if not is_plain or any(one.kind == b"tRNS" for one in chunks):
        return None
    if height * line < _FEWEST_BYTES or line > _BAND_BYTES:
        return None
    pixels = np.empty((height, width, _SAMPLES[colour_type]), f"u{bits // 8}")
    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
    data, rows = b"".join(one.body for one in chunks if one.kind == b"IDAT"), _BAND_BYTES // line
    try:
        for top in range(0, height, rows):
            # The row above goes along unfiltered, since the band's first row may refer to it.
            above = b"\0" + pixels[top - 1].astype(f">u{bits // 8}").tobytes() if top else b""
            band = pixels[max(top - 1, 0) : top + rows]
            lines = above + inflater.decompress(b"" if top else data, rows * line)
            stored = bytes(imagecodecs.deflate_encode(lines, level=0))
            own_header = chunk(b"IHDR", header[:4] + len(band).to_bytes(4) + header[8:])
            file = b"".join([SIGNATURE, own_header, chunk(b"IDAT", stored), chunk(b"IEND", b"")])
            if len(lines) != len(band) * line:
                return None
            imagecodecs.png_decode(file, out=band[..., 0] if band.shape[2] == 1 else band)
        is_whole = inflater.eof or (not inflater.decompress(b"", 1) and inflater.eof)
    except Exception:  # libpng will say what is wrong with the whole file.
        return None
    return pixels if is_whole else None
