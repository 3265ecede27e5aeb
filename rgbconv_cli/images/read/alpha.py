"""Arithmetic on pixels whose last channel is alpha."""

import numpy as np

from rgbconv_cli.engine.maps import Array


def unpremultiply(pixels: Array, white: float) -> Array:
    """Divide the colours by their opacity, where a file has stored them multiplied by it."""
    colour = pixels[..., :-1].astype(np.float32)
    alpha = pixels[..., -1:]
    np.divide(colour * white, alpha, out=colour, where=alpha > 0)
    if pixels.dtype.kind != "f":
        colour = np.rint(colour).clip(0, white)
    return np.dstack([colour.astype(pixels.dtype), alpha])


def lay_over(upper: Array, lower: Array) -> Array:
    """Blend two pictures of whole numbers, so that the lower one shows through the upper one."""
    white = np.float32(np.iinfo(upper.dtype).max)
    upper_share = upper[..., -1:] / white
    lower_share = lower[..., -1:] / white * (1 - upper_share)
    opacity = upper_share + lower_share
    colour = upper[..., :-1] * upper_share + lower[..., :-1] * lower_share
    colour /= np.where(opacity, opacity, 1)
    return np.asarray(np.rint(np.dstack([colour, opacity * white])), upper.dtype)
