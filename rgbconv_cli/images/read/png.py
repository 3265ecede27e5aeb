"""PNG of every colour type and depth."""

import re
from typing import IO

import numpy as np

from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.images.read.common import (
    Check,
    all_bytes,
    decode_deep,
    described,
    from_pillow,
    open_with_pillow,
)


def read_png(file: IO[bytes], check: Check) -> Picture:
    from PIL import PngImagePlugin

    # Editors leave megabytes of history in one chunk. Pillow's bound on the total still holds.
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
    image = open_with_pillow("Png", file, check)
    data = all_bytes(file)
    bits, colour_type = data[24:26]
    # Decoding alone overlooks bad checksums and a lost end.
    open_with_pillow("Png", file, check).verify()
    key = image.info.get("transparency")
    if bits < 8 and colour_type == 0:
        # Pillow widens the pixels to 8 bits, but not always the transparent value.
        white = 2**bits - 1
        if key is not None and key <= white:
            image.info["transparency"] = key * 255 // white
        return from_pillow(image)._replace(stored_white=white)
    if bits <= 8:
        return from_pillow(image)
    if image.is_animated or "loop" in image.info:
        # OpenCV garbles 16-bit animations. Without this chunk, the file is its first picture.
        start = data.index(b"acTL") - 4
        data = data[:start] + data[start + 20 :]
    pixels = decode_deep(data, np.uint16)
    if colour_type == 4:
        pixels = pixels[..., [0, -1]]
    elif colour_type == 0 and key is not None:
        pixels = np.dstack([pixels[..., :1], (pixels[..., :1] != key) * np.uint16(65535)])
    # Pillow decodes the whole image to look for late metadata, so ask only if there is some.
    return described(image, pixels, 65535, may_turn=bool(re.search(b"eXIf|[tzi][ET]Xt", data)))
