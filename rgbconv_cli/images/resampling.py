"""Resizing, exactly as each well-known library does it."""

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.planning.geometry import Pair

ON_A_GRID = ("align-corners", "asymmetric", "torch-nearest")


def keeps_fractions(method: str) -> bool:
    return method.endswith("-float") or method in ON_A_GRID


def like(picture: Picture, values: Array) -> Array:
    """Round to the picture's own type, as an image library does after each step."""
    if picture.pixels.dtype.kind == "f" or picture.white is None:
        return values
    return np.rint(values).clip(0, picture.white).astype(picture.pixels.dtype, order="C")


def resize(picture: Picture, size: Pair, method: str) -> Picture:
    pixels, channels = picture.pixels, picture.shape[0]
    if size == picture.shape[1:]:
        return picture
    whole_types = ("uint8", "uint16") if method.startswith("opencv") else ("uint8",)
    is_plain = pixels.shape[2] == channels and channels in (1, 3) and not keeps_fractions(method)
    if is_plain and pixels.dtype.name in whole_types and picture.white in (255, 65535):
        return picture._replace(pixels=_resized(pixels, size, method))
    # Pillow has no deep colour mode, so each plane goes alone, weighted by its opacity.
    weight = pixels[..., -1:] / np.float32(picture.white or 1) if picture.has_alpha else 1
    planes = np.split(pixels[..., :channels], channels, axis=2)
    values = np.dstack(
        [_resized((one * weight).astype(np.float32), size, method) for one in planes]
    )
    if picture.has_alpha:
        alpha = _resized(np.asarray(weight, np.float32), size, method)
        np.divide(values, alpha, out=values, where=alpha > 0)
        values = np.dstack([values, alpha * np.float32(picture.white or 1)])
    return picture._replace(pixels=values if keeps_fractions(method) else like(picture, values))


def _resized(pixels: Array, size: Pair, method: str) -> Array:
    if method in ON_A_GRID:
        for axis, length in enumerate(size):
            pixels = _interpolated(pixels, axis, length, method)
        return pixels
    name = method.removesuffix("-float").removeprefix("opencv-").upper()
    if method.startswith("opencv"):
        import cv2

        code = cv2.INTER_LANCZOS4 if name == "LANCZOS" else getattr(cv2, f"INTER_{name}")
        return np.atleast_3d(cv2.resize(pixels, size[::-1], interpolation=code))
    from PIL import Image

    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    return np.atleast_3d(np.array(image.resize(size[::-1], Image.Resampling[name])))


def _interpolated(pixels: Array, axis: int, length: int, method: str) -> Array:
    """On a float32 grid that starts at the first pixel's centre, which no image library has."""
    last = pixels.shape[axis] - 1
    step = last / max(length - 1, 1) if method == "align-corners" else (last + 1) / length
    share, before = np.modf(np.arange(length, dtype=np.float32) * np.float32(step))
    first, second = (pixels.take(before.astype(int) + n, axis, mode="clip") for n in (0, 1))
    if method == "torch-nearest":
        return np.asarray(first)
    return np.asarray(first + (second - first) * share.reshape(-1, *[1] * (2 - axis)))
