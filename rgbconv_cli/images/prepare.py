"""From a picture to the tensor that the first layer reads."""

from functools import partial

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.tensor import Conversion, Tensor, range_of, without_last_plane
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.light import to_linear, to_srgb
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.resampling import like, resize
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.planning.geometry import Pair

_OVERSHOOT = 1e-3  # What rounding in an earlier program may have added to 0..1.
_GREY_WEIGHTS = {"luma": (0.299, 0.587, 0.114), "mean": (1 / 3, 1 / 3, 1 / 3)}


def frame(picture: Picture, how: Preparation, *, keep_alpha: bool = False) -> Picture:
    """The steps that move pixels: resizing, then cropping or letterboxing."""
    if how.linear and not has_white(picture):
        raise InputError(
            "--linear needs sRGB values, but these floats go beyond 0..1", "Leave it out."
        )
    size = picture.shape[1:]
    resized, framed, corner = how.resized(size), how.framed(size), how.corner(size)
    is_within = all(
        0 <= start <= whole - length
        for start, length, whole in zip(corner, framed, resized, strict=True)
    )
    if resized != size or not is_within:
        picture = resize(_flatten(picture, how, keep_alpha), resized, how.resample)
        if how.linear:  # The tensor decodes it again, as it would any picture.
            to_srgb(picture.white or 1, picture.pixels[..., : picture.shape[0]])
    if is_within:
        (top, left), (height, width) = corner, framed
        return picture._replace(pixels=picture.pixels[top : top + height, left : left + width])
    return _on_canvas(picture, framed, corner, how.letterbox.fill if how.letterbox else None)


def to_tensor(
    picture: Picture, how: Preparation, channels: int, *, keep_alpha: bool = False
) -> Tensor:
    """The steps that change values. They happen a block at a time, as the engine reads."""
    conversions = _colour_conversions(picture, how, keep_alpha)
    if channels == 3 and (how.gray or picture.shape[0] == 1):
        conversions.append(lambda grey: np.broadcast_to(grey, (3, *grey.shape[1:])))
    elif channels == 3 and how.channel_order == "bgr":
        conversions.append(lambda rgb: rgb[::-1])
    x = Tensor(picture.pixels.transpose(2, 0, 1), tuple(conversions), has_opacity=keep_alpha)
    if how.axes == "reshaped-first":
        x = Tensor(mixed_up(x.compute(1), how.axes))
    scale, rescaling = value_scale(picture, how), []
    if how.mean or how.std:
        # A mean cannot be folded into the weights: zero padding comes after it.
        mean, std = np.array(how.mean or 0.0), np.array(how.std or 1.0)
        rescaling.append(partial(_rescale, _column(scale / std), _column(-mean / std)))
        scale = 1.0
    x = Tensor(x.stored, (*x.conversions, *rescaling), scale, has_opacity=keep_alpha)
    if how.axes in (None, "reshaped-first"):
        return x
    return Tensor(mixed_up(x.compute(1), how.axes))


def mixed_up(planes: Array, fault: str | None) -> Array:
    """Channels × height × width, as a port that gets its axes wrong arranges them."""
    channels, height, width = planes.shape
    if fault == "swapped":
        return planes.swapaxes(1, 2)
    if fault == "reshaped-back":
        return planes.reshape(height, width, channels).transpose(2, 0, 1)
    return planes.transpose(1, 2, 0).reshape(planes.shape) if fault else planes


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
    means, stds = ((some * channels)[:channels] for some in (how.mean or (0.0,), how.std or (1.0,)))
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
        pixels=pixels if how.linear else like(picture, pixels), has_alpha=has_alpha
    )


def _on_canvas(
    picture: Picture, size: Pair, corner: Pair, fill: tuple[float, ...] | None
) -> Picture:
    """Without a fill, the rest is black and transparent."""
    pixels, channels = picture.pixels, picture.shape[0]
    colour = np.zeros(pixels.shape[2])
    if fill:
        shades = list(np.broadcast_to(fill, max(channels, len(fill))))
        if len(fill) > channels:  # A grey picture takes on colour.
            pixels = np.dstack([pixels[..., :1].repeat(len(fill), 2), pixels[..., 1:]])
        if picture.has_alpha:
            shades.append(255)
        colour = np.array(shades) * (picture.white or 1) / 255
    dtype = pixels.dtype if (colour == colour.round()).all() else np.dtype(np.float32)
    canvas = np.full((*size, len(colour)), colour, dtype)
    top, left = corner
    shown = pixels[max(top, 0) : max(top + size[0], 0), max(left, 0) : max(left + size[1], 0)]
    canvas[max(-top, 0) :, max(-left, 0) :][: shown.shape[0], : shown.shape[1]] = shown
    return picture._replace(pixels=canvas)
