"""From a picture to the tensor that the first layer reads."""

from functools import partial

import numpy as np

from rgbconv_cli.engine.light import to_linear, to_srgb
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.engine.tensor import Conversion, Tensor, range_of, without_last_plane
from rgbconv_cli.errors import InputError
from rgbconv_cli.model.geometry import Pair
from rgbconv_cli.settings.image import Preparation

_OVERSHOOT = 1e-3  # What rounding in an earlier program may have added to 0..1.
_GREY_WEIGHTS = {"luma": (0.299, 0.587, 0.114), "mean": (1 / 3, 1 / 3, 1 / 3)}


def frame(picture: Picture, how: Preparation, *, keep_alpha: bool = False) -> Picture:
    """The steps that move pixels: resizing and cropping."""
    if how.linear and not has_white(picture):
        raise InputError(
            "--linear needs sRGB values, but these floats go beyond 0..1", "Leave it out."
        )
    size = picture.shape[1:]
    resized = how.resized(size)
    if resized != size or (how.crop and (how.crop[0] > size[0] or how.crop[1] > size[1])):
        picture = _resize(_flatten(picture, how, keep_alpha), resized, how.resample)
        if how.linear:  # The tensor decodes it again, as it would any picture.
            to_srgb(picture.white or 1, picture.pixels[..., : picture.shape[0]])
    return picture._replace(pixels=_crop(picture.pixels, how.crop)) if how.crop else picture


def to_tensor(
    picture: Picture, how: Preparation, channels: int, *, keep_alpha: bool = False
) -> Tensor:
    """The steps that change values. They happen a block at a time, as the engine reads."""
    conversions = _colour_conversions(picture, how, keep_alpha)
    if channels == 3 and (how.gray or picture.shape[0] == 1):
        conversions.append(lambda grey: np.broadcast_to(grey, (3, *grey.shape[1:])))
    elif channels == 3 and how.channel_order == "bgr":
        conversions.append(lambda rgb: rgb[::-1])
    scale = value_scale(picture, how)
    if how.mean or how.std:
        # A mean cannot be folded into the weights: zero padding comes after it.
        mean, std = np.array(how.mean or 0.0), np.array(how.std or 1.0)
        conversions.append(partial(_rescale, _column(scale / std), _column(-mean / std)))
        scale = 1.0
    return Tensor(
        picture.pixels.transpose(2, 0, 1), tuple(conversions), scale, has_opacity=keep_alpha
    )


def has_white(picture: Picture) -> bool:
    """Floats outside 0..1 are measurements, not shades."""
    if picture.depth != "float":
        return True
    low, high, _ = range_of(picture.pixels[..., : picture.shape[0]])
    return low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT


def shades(picture: Picture, how: Preparation, channels: int) -> list[tuple[float, float]] | None:
    """What black and white become in each of the tensor's channels, if the picture has them."""
    if not has_white(picture):
        return None
    white = (picture.white or 1) * value_scale(picture, how)
    means, stds = (np.broadcast_to(one, channels).tolist() for one in (how.mean or 0, how.std or 1))
    return [((0 - mean) / std, (white - mean) / std) for mean, std in zip(means, stds, strict=True)]


def value_scale(picture: Picture, how: Preparation) -> float:
    """What the decoded numbers are multiplied by."""
    if picture.white is None:
        if not picture.stored_type.startswith("float") and how.values != "raw":
            raise InputError(
                f"values of type {picture.stored_type} do not say which is white",
                "Add --values raw to use them as they are.",
            )
        return 1.0
    wanted = {"unit": 1, "byte": 255, "raw": picture.stored_white or picture.white}[how.values]
    return wanted / picture.white


def _column(values: Array) -> Array:
    with np.errstate(over="ignore"):  # Infinities are reported with the range.
        return values.astype(np.float32).reshape(-1, 1, 1)


def _rescale(gain: Array, offset: Array, block: Array) -> Array:
    values = block.astype(np.float32)
    values *= gain
    values += offset
    return values


def _colour_conversions(picture: Picture, how: Preparation, keep_alpha: bool) -> list[Conversion]:
    conversions: list[Conversion] = [partial(_decode, picture)] if how.linear else []
    if picture.has_alpha and (keep_alpha or how.alpha == "drop"):
        conversions.append(without_last_plane)
    elif picture.has_alpha:
        white = picture.white or 1
        conversions.append(partial(_composite, white, 0 if how.alpha == "black" else white))
    if how.gray and picture.shape[0] == 3:
        weights = np.array(_GREY_WEIGHTS[how.gray], np.float32)
        conversions.append(lambda rgb: np.tensordot(weights, rgb.astype(np.float32), 1)[None])
    return conversions


def _decode(picture: Picture, block: Array) -> Array:
    values = to_linear(picture.white or 1, block)
    if picture.has_alpha:
        values[-1] = block[-1]
    return values


def _composite(white: float, background: float, block: Array) -> Array:
    values = block.astype(np.float32)
    colour, alpha = values[:-1], values[-1]
    alpha /= white
    colour *= alpha
    colour += (1 - alpha) * np.float32(background)
    return colour


def _flatten(picture: Picture, how: Preparation, keep_alpha: bool) -> Picture:
    """Do the alpha and grey steps now, because resizing comes after them."""
    conversions = _colour_conversions(picture, how, keep_alpha)
    if not conversions:
        return picture
    stored = picture.pixels.transpose(2, 0, 1)
    values = Tensor(stored, tuple(conversions)).compute(1)
    has_alpha = picture.has_alpha and keep_alpha
    if has_alpha:
        values = np.concatenate([values, stored[-1:]], dtype=np.float32)
    pixels = values.transpose(1, 2, 0)  # Whole numbers would be too coarse for dark, linear ones.
    return picture._replace(
        pixels=pixels if how.linear else _like(picture, pixels), has_alpha=has_alpha
    )


def _like(picture: Picture, values: Array) -> Array:
    """Round to the picture's own type, as an image library does after each step."""
    if picture.pixels.dtype.kind == "f" or picture.white is None:
        return values
    return np.rint(values).clip(0, picture.white).astype(picture.pixels.dtype, order="C")


def _resize(picture: Picture, size: Pair, resample: str) -> Picture:
    from PIL import Image

    if size == picture.shape[1:]:
        return picture

    def resized(pixels: Array) -> Array:
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        return np.atleast_3d(
            np.asarray(image.resize(size[::-1], Image.Resampling[resample.upper()]))
        )

    if picture.white == 255 and picture.pixels.dtype == np.uint8 and picture.shape[0] in (1, 3):
        return picture._replace(pixels=resized(picture.pixels))
    # Pillow has no deep colour mode, so each plane goes alone, weighted by its opacity.
    weight = picture.pixels[..., -1:] / np.float32(picture.white or 1) if picture.has_alpha else 1
    planes = np.split(picture.pixels[..., : picture.shape[0]], picture.shape[0], axis=2)
    values = np.dstack([resized((plane * weight).astype(np.float32)) for plane in planes])
    if picture.has_alpha:
        alpha = resized(np.asarray(weight, np.float32))
        np.divide(values, alpha, out=values, where=alpha > 0)
        values = np.dstack([values, alpha * np.float32(picture.white or 1)])
    return picture._replace(pixels=_like(picture, values))


def _crop(pixels: Array, size: Pair) -> Array:
    """torchvision's centre crop: black where it is larger than the image, halves to even."""
    missing = [max(wanted - length, 0) for wanted, length in zip(size, pixels.shape, strict=False)]
    if any(missing):
        pixels = np.pad(pixels, [(gap // 2, gap - gap // 2) for gap in (*missing, 0)])
    top, left = (round((pixels.shape[axis] - size[axis]) / 2) for axis in (0, 1))
    return pixels[top : top + size[0], left : left + size[1]]
