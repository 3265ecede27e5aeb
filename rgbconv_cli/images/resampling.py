"""Resizing, exactly as each well-known library does it."""

import numpy as np

from rgbconv_cli.engine.maps import Array, as_slice, split
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.parallel.threads import for_each
from rgbconv_cli.planning.geometry import Pair

# The methods of frameworks, which sample on a grid that starts at the first pixel's centre.
ON_A_GRID = ("align-corners", "asymmetric", "torch-nearest")
# These differ from Pillow's filters only in how they round on bytes.
_TORCH_ON_BYTES = ("torch-bilinear", "torch-bicubic")
_LEAST_VALUES_FOR_BANDS = 2_000_000
_MOST_ROWS_IN_A_BAND = 256  # Pillow copies what it resizes, and a band's copy takes little memory.


def keeps_fractions(method: str) -> bool:
    """Tell whether a method works on floats, and so does not round its result."""
    return method.endswith("-float") or method in ON_A_GRID


def rounded_like(picture: Picture, values: Array) -> Array:
    """Round to the picture's own type, as an image library does after each step."""
    if picture.pixels.dtype.kind == "f" or picture.white is None:
        return values
    return np.rint(values).clip(0, picture.white).astype(picture.pixels.dtype, order="C")


def resize(picture: Picture, size: Pair, method: str, threads: int = 1) -> Picture:
    """Resize a picture to this height and width."""
    if size == picture.shape[1:]:
        return picture
    if _library_takes_it_whole(picture, method):
        return picture._replace(pixels=_resize_pixels(picture.pixels, size, method, threads))
    values = _resize_each_channel(picture, size, method)
    if not keeps_fractions(method):
        values = rounded_like(picture, values)
    return picture._replace(pixels=values)


def _library_takes_it_whole(picture: Picture, method: str) -> bool:
    """Libraries resize grey and RGB in whole numbers, though Pillow has only 8 bits for that."""
    if picture.has_alpha or picture.shape[0] not in (1, 3) or keeps_fractions(method):
        return False
    types = ("uint8", "uint16") if method.startswith("opencv") else ("uint8",)
    return picture.pixels.dtype.name in types and picture.white in (255, 65535)


def _resize_each_channel(picture: Picture, size: Pair, method: str) -> Array:
    """Resize in floats. Each pixel counts by its opacity, so hidden colour does not spread."""
    channels, opaque = picture.shape[0], np.float32(picture.white or 1)
    opacity = picture.pixels[..., -1:] / opaque if picture.has_alpha else 1
    planes = np.split(picture.pixels[..., :channels], channels, axis=2)
    values = np.dstack(
        [_resize_pixels((plane * opacity).astype(np.float32), size, method) for plane in planes]
    )
    if not picture.has_alpha:
        return values
    new_opacity = _resize_pixels(np.asarray(opacity, np.float32), size, method)
    np.divide(values, new_opacity, out=values, where=new_opacity > 0)
    return np.dstack([values, new_opacity * opaque])


def _resize_pixels(pixels: Array, size: Pair, method: str, threads: int = 1) -> Array:
    height, width = size
    if method in ON_A_GRID:
        return _sample_on_grid(_sample_on_grid(pixels, 0, height, method), 1, width, method)
    if method in _TORCH_ON_BYTES and pixels.dtype == np.uint8:
        from rgbconv_cli.images.torch_resampling import resize_bytes

        return resize_bytes(pixels, size, method.removeprefix("torch-"))
    name = method.removeprefix("torch-").removesuffix("-float").removeprefix("opencv-").upper()
    if method.startswith("opencv"):
        import cv2

        code = cv2.INTER_LANCZOS4 if name == "LANCZOS" else getattr(cv2, f"INTER_{name}")
        return np.atleast_3d(cv2.resize(pixels, (width, height), interpolation=code))
    if name != "NEAREST" and _gains_from_bands(pixels, size):
        pixels = _narrowed_in_bands(pixels, width, name, threads)
    return _resize_with_pillow(pixels, size, name)


def _resize_with_pillow(pixels: Array, size: Pair, name: str) -> Array:
    from PIL import Image

    height, width = size
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    return np.atleast_3d(np.array(image.resize((width, height), Image.Resampling[name])))


def _gains_from_bands(pixels: Array, size: Pair) -> bool:
    """Tell whether this is a large picture that Pillow would first make narrower.

    Pillow resizes the width first, unless it removes more than twice as many rows as columns.
    """
    removed_rows, removed_columns = pixels.shape[0] - size[0], pixels.shape[1] - size[1]
    is_width_first = removed_columns > 0 and removed_rows <= 2 * removed_columns
    return is_width_first and pixels.size >= _LEAST_VALUES_FOR_BANDS


def _narrowed_in_bands(pixels: Array, width: int, name: str, threads: int) -> Array:
    """Resize only the width. That is most of the work, and no row needs another for it."""
    narrowed = np.empty((len(pixels), width, pixels.shape[2]), pixels.dtype)

    def narrow(rows: range) -> None:
        band = as_slice(rows)
        narrowed[band] = _resize_with_pillow(pixels[band], (len(rows), width), name)

    for_each(narrow, split(range(len(pixels)), _MOST_ROWS_IN_A_BAND), threads)
    return narrowed


def _sample_on_grid(pixels: Array, axis: int, new_length: int, method: str) -> Array:
    """Resize one axis. The positions are float32, as they are in the frameworks."""
    length = pixels.shape[axis]
    step = length / new_length
    if method == "align-corners":
        step = (length - 1) / max(new_length - 1, 1)
    fractions, whole_parts = np.modf(np.arange(new_length, dtype=np.float32) * np.float32(step))
    before = pixels.take(whole_parts.astype(int), axis, mode="clip")
    if method == "torch-nearest":
        return np.asarray(before)
    after = pixels.take(whole_parts.astype(int) + 1, axis, mode="clip")
    along_axis = (-1, 1, 1) if axis == 0 else (-1, 1)
    return np.asarray(before + (after - before) * fractions.reshape(along_axis))
