"""Preprocessing: from a picture to the tensor that the first layer reads.

`resize_and_crop` moves the pixels, and `to_tensor` changes their values.
"""

from functools import partial

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.tensor import Conversion, Tensor, without_last_plane
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.light import to_linear, to_srgb
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.spelling import spell

_GREY_WEIGHTS = {"luma": (0.299, 0.587, 0.114), "mean": (1 / 3, 1 / 3, 1 / 3)}

# A float photo has a few values outside 0..1: highlights, or the overshoot of a sharpening.
_PERCENT_OUTSIDE_IN_A_PHOTO = 5
_ROUNDING_ERROR = 1e-3  # A value this near to 0..1 counts as inside.
_VALUES_COUNTED_AT_ONCE = 1 << 18  # So many stay in the processor's cache.


def resize_and_crop(
    picture: Picture, preparation: Preparation, *, keep_alpha: bool = False, threads: int = 1
) -> Picture:
    """Resize the picture, and then crop it or put it in a letterbox."""
    # Bytes that an earlier resize has turned into floats still have their white of 255.
    if preparation.linear and picture.white in (None, 1) and not has_white(picture):
        raise InputError(
            f"{spell('linear', True)} needs sRGB values, but these numbers go beyond 0..1",
            "Leave it out.",
        )
    if preparation.keeps_size:
        return picture
    size = picture.shape[1:]
    resized_height, resized_width = preparation.resized(size)
    height, width = preparation.framed(size)
    top, left = preparation.corner(size)
    lies_inside = 0 <= top <= resized_height - height and 0 <= left <= resized_width - width
    if (resized_height, resized_width) != size or not lies_inside:
        picture = _resized(picture, preparation, keep_alpha, threads)
    if lies_inside:
        return picture._replace(pixels=picture.pixels[top : top + height, left : left + width])
    fill = preparation.letterbox.fill if preparation.letterbox else None
    return _on_background(picture, (height, width), (top, left), fill)


def to_tensor(
    picture: Picture,
    preparation: Preparation,
    channels: int,
    *,
    keep_alpha: bool = False,
    float_type: type = np.float32,
) -> Tensor:
    """List the steps that change values. They happen a block at a time, as the engine reads."""
    conversions = _colour_conversions(picture, preparation, keep_alpha, float_type)
    if channels == 3 and (preparation.gray or picture.shape[0] == 1):
        conversions.append(_repeat_grey)
    elif channels == 3 and preparation.channel_order == "bgr":
        conversions.append(_reverse_channels)
    stored = picture.pixels.transpose(2, 0, 1)
    if preparation.axes == "reshaped-first":
        stored = _computed_with_wrong_axes(Tensor(stored, tuple(conversions)), preparation.axes)
        conversions = []
    scale = value_scale(picture, preparation)
    if preparation.mean or preparation.std:
        # A convolution folds a scale into its weights. It cannot do so with a mean, because zero
        # padding comes after that.
        mean, std = np.array(preparation.mean or 0.0), np.array(preparation.std or 1.0)
        gain = _per_channel(scale / std, float_type)
        offset = _per_channel(-mean / std, float_type)
        conversions.append(partial(_rescale, gain, offset))
        scale = 1.0
    tensor = Tensor(stored, tuple(conversions), scale, has_opacity=keep_alpha)
    if preparation.axes in (None, "reshaped-first"):
        return tensor
    return Tensor(_computed_with_wrong_axes(tensor, preparation.axes))


def mixed_up(planes: Array, fault: str | None) -> Array:
    """Rearrange channels × height × width as a program does that gets its axes wrong."""
    channels, height, width = planes.shape
    if not fault:
        return planes
    if fault == "swapped":
        return planes.swapaxes(1, 2)
    if fault == "reshaped-back":
        return planes.reshape(height, width, channels).transpose(2, 0, 1)
    return planes.transpose(1, 2, 0).reshape(planes.shape)


def has_white(picture: Picture) -> bool:
    """Tell whether the values are shades from black to white, and not measurements.

    Floats are shades if 95% of them lie in 0..1. Signed and wide integers are if all of them do.
    """
    if picture.depth != "float":
        return True
    values = picture.pixels[..., : picture.shape[0]]
    percent_allowed = _PERCENT_OUTSIDE_IN_A_PHOTO if picture.is_stored_as_floats else 0
    rows_at_once = max(_VALUES_COUNTED_AT_ONCE // values[0].size, 1)
    outside, missing = 0, 0
    for top in range(0, len(values), rows_at_once):
        block = values[top : top + rows_at_once]
        if block.min() >= -_ROUNDING_ERROR and block.max() <= 1 + _ROUNDING_ERROR:
            continue
        is_finite = np.isfinite(block)
        is_outside = (block < -_ROUNDING_ERROR) | (block > 1 + _ROUNDING_ERROR)
        outside += int(np.count_nonzero(is_outside & is_finite))
        missing += block.size - int(np.count_nonzero(is_finite))
        if 100 * outside > percent_allowed * (values.size - missing):
            return False
    return True


def shades(
    picture: Picture, preparation: Preparation, channels: int
) -> list[tuple[float, float]] | None:
    """Find what black and white become in each channel of the tensor, if the picture has them."""
    if not has_white(picture):
        return None
    white = (picture.white or 1) * value_scale(picture, preparation)
    # A single number stands for every channel.
    means = ((preparation.mean or (0.0,)) * channels)[:channels]
    stds = ((preparation.std or (1.0,)) * channels)[:channels]
    return [((0 - mean) / std, (white - mean) / std) for mean, std in zip(means, stds, strict=True)]


def value_scale(picture: Picture, preparation: Preparation) -> float:
    """Find what the decoded numbers are multiplied by. Those with no white are used as stored."""
    if picture.white is None:
        return 1.0
    whites = {"unit": 1, "byte": 255, "raw": picture.stored_white or picture.white}
    return whites[preparation.values] / picture.white


def _colour_conversions(
    picture: Picture, preparation: Preparation, keep_alpha: bool, float_type: type = np.float32
) -> list[Conversion]:
    """List the steps for linear light, alpha and grey."""
    conversions: list[Conversion] = []
    if preparation.linear:
        conversions.append(partial(_decode_srgb, picture))
    if picture.has_alpha and (keep_alpha or preparation.alpha == "drop"):
        conversions.append(without_last_plane)
    elif picture.has_alpha:
        white = picture.white or 1
        background = 0 if preparation.alpha == "black" else white
        conversions.append(partial(_composite, white, background, float_type))
    if preparation.gray and picture.shape[0] == 3:
        weights: Array = np.array(_GREY_WEIGHTS[preparation.gray], float_type)
        conversions.append(partial(_mix_to_grey, weights))
    return conversions


def _decode_srgb(picture: Picture, block: Array) -> Array:
    values = to_linear(picture.white or 1, block)
    if picture.has_alpha:
        values[-1] = block[-1]
    return values


def _composite(white: float, background: float, float_type: type, block: Array) -> Array:
    values: Array = block.astype(float_type)
    colour, alpha = values[:-1], values[-1]
    alpha /= white
    colour *= alpha
    colour += (1 - alpha) * float_type(background)
    return colour


def _mix_to_grey(weights: Array, rgb: Array) -> Array:
    return np.tensordot(weights, rgb.astype(weights.dtype), 1)[None]


def _repeat_grey(grey: Array) -> Array:
    return np.broadcast_to(grey, (3, *grey.shape[1:]))


def _reverse_channels(rgb: Array) -> Array:
    return rgb[::-1]


def _rescale(gain: Array, offset: Array, block: Array) -> Array:
    values = block.astype(gain.dtype)
    values *= gain
    values += offset
    return values


def _per_channel(numbers: Array, float_type: type) -> Array:
    with np.errstate(over="ignore"):  # Infinities are reported with the range.
        return numbers.astype(float_type).reshape(-1, 1, 1)


def _computed_with_wrong_axes(tensor: Tensor, fault: str | None) -> Array:
    return mixed_up(tensor.compute(1), fault)


def _resized(picture: Picture, preparation: Preparation, keep_alpha: bool, threads: int) -> Picture:
    """Do the steps for light, alpha and grey now, because they come before resizing."""
    from rgbconv_cli.images.resampling import resize, rounded_like

    if conversions := _colour_conversions(picture, preparation, keep_alpha):
        stored = picture.pixels.transpose(2, 0, 1)
        values = Tensor(stored, tuple(conversions)).compute(1)
        has_alpha = picture.has_alpha and keep_alpha
        if has_alpha:
            values = np.concatenate([values, stored[-1:]], dtype=np.float32)
        pixels = values.transpose(1, 2, 0)
        if not preparation.linear:  # Whole numbers would be too coarse for dark, linear values.
            pixels = rounded_like(picture, pixels)
        picture = picture._replace(pixels=pixels, has_alpha=has_alpha)
    picture = resize(picture, preparation.resized(picture.shape[1:]), preparation.resample, threads)
    if preparation.linear:  # The tensor decodes it again, as it would any picture.
        to_srgb(picture.white or 1, picture.pixels[..., : picture.shape[0]])
    return picture


def _on_background(
    picture: Picture, size: Pair, corner: Pair, fill: tuple[float, ...] | None
) -> Picture:
    """Cut out a frame that reaches past the picture. With no fill, the rest is clear black."""
    pixels, channels = picture.pixels, picture.shape[0]
    colour = np.zeros(pixels.shape[2])
    if fill:
        if len(fill) > channels:  # A grey picture takes on colour.
            pixels = np.dstack([pixels[..., :1].repeat(len(fill), 2), pixels[..., 1:]])
        levels = list(np.broadcast_to(fill, max(channels, len(fill))))
        if picture.has_alpha:
            levels.append(255)
        colour = np.array(levels) * (picture.white or 1) / 255
    is_whole = (colour == colour.round()).all()
    background = np.full((*size, len(colour)), colour, pixels.dtype if is_whole else np.float32)
    height, width = size
    top, left = corner
    visible = pixels[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    visible_height, visible_width, _ = visible.shape
    background[max(-top, 0) :, max(-left, 0) :][:visible_height, :visible_width] = visible
    return picture._replace(pixels=background)
