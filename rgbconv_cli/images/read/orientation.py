"""Turning pixels by an EXIF orientation code."""

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.picture import Picture

# For each code: whether to transpose, then OpenCV's code for the flip.
_TURNS = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None)}
_TURNS |= {6: (True, 1), 7: (True, -1), 8: (True, 0)}


def turn(pixels: Array, orientation: int) -> Array:
    """Copies, since the engine reads rows and a turned view would scatter them."""
    if orientation not in _TURNS:
        return pixels
    import cv2

    transpose, flip = _TURNS[orientation]
    if pixels.shape[2] > 4 or pixels.dtype.name not in ("uint8", "uint16", "float32"):
        turned = pixels.swapaxes(0, 1) if transpose else pixels
        return (turned if flip is None else np.flip(turned, (0, 1) if flip < 0 else flip)).copy()
    turned = cv2.transpose(pixels) if transpose else pixels
    if flip is not None:
        turned = cv2.flip(turned, flip, turned if transpose else None)
    return np.atleast_3d(turned)


def turn_back(pixels: Array, orientation: int) -> Array:
    return turn(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def as_stored(upright: Picture) -> Picture:
    return upright._replace(pixels=turn_back(upright.pixels, upright.orientation))
