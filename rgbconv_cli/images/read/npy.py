"""Arrays as inputs: from .npy files, or in memory."""

import io
import sys
from collections.abc import Callable
from math import prod
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.formats import SAVE_AGAIN, Check, FrameReader
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import format_shape

_LONGEST_HEADER = 1 << 14  # A damaged header may claim gigabytes for itself.
_WHITES = {"uint8": 255, "uint16": 65535, "bool": 1}  # Other types hold plain numbers.


def read_header(file: IO[bytes]) -> tuple[Shape, bool, np.dtype[Any]]:
    """Read a .npy file's shape, whether it is in Fortran's order, and its type."""
    start = io.BytesIO(file.read(_LONGEST_HEADER))
    if npy.read_magic(start) == (1, 0):
        header = npy.read_array_header_1_0(start)
    else:
        header = npy.read_array_header_2_0(start)
    file.seek(start.tell())
    return header


def read_array(file: IO[bytes], check: Callable[[Shape], object] | None = None) -> Array:
    """Read a .npy file. `check` sees the shape before the data is read."""
    shape, _, dtype = read_header(file)
    _check_array(shape, dtype)
    if check:
        check(shape)
    start = file.tell()
    if file.seek(0, io.SEEK_END) - start < prod(shape) * dtype.itemsize:
        raise InputError("the file is truncated", SAVE_AGAIN)
    file.seek(0)
    array: Array = npy.read_array(file)
    return array.astype(dtype.newbyteorder("="), copy=False)


def as_array(value: object) -> Array:
    """Make an array of an object in memory, by the rules for a file. Masked cells become NaN."""
    array = _stored_values(value)
    mask = _mask_of(value)
    return array if mask is None else np.where(mask, np.nan, array)


def read_npy(file: IO[bytes], layout: str | None) -> FrameReader:
    """Read a .npy file as an image with one frame."""

    def read_frame(_: int, check: Check) -> Picture:
        file.seek(0)
        array = read_array(file, lambda shape: check(_channels_first(shape, layout)))
        return array_picture(array, check, layout)

    return FrameReader(read_frame)


def object_picture(value: object, check: Check, layout: str | None) -> Picture:
    """Make a picture of an array or tensor in memory. Masked cells are missing."""
    picture = array_picture(_stored_values(value), check, layout)
    mask = _mask_of(value)
    return picture if mask is None else picture.with_gaps(_channels_last(mask, layout))


def array_picture(array: Array, check: Check, layout: str | None) -> Picture:
    """Make a picture of an array. `layout` is "hwc" if its channels come last."""
    check(_channels_first(array.shape, layout))
    pixels = _channels_last(array, layout)
    if array.dtype == bool:
        pixels = pixels.astype(np.uint8)
    return Picture(pixels, _WHITES.get(array.dtype.name))


def without_gradient(value: Any) -> Any:
    """Return a PyTorch tensor in a form that NumPy takes, and any other value as it is."""
    torch = sys.modules.get("torch")  # Unless it is loaded, there are no tensors.
    if torch is None or not isinstance(value, torch.Tensor):
        return value
    tensor = value.detach().cpu()
    return tensor.float() if tensor.dtype == torch.bfloat16 else tensor


def _stored_values(value: object) -> Array:
    try:
        array = np.asarray(without_gradient(value))
    except Exception as error:  # Each library's tensors raise errors of their own.
        raise InputError(f"it makes no array: {str(error).rstrip('.')}") from None
    _check_array(array.shape, array.dtype)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _mask_of(value: object) -> Array | None:
    """Return the mask of a NumPy masked array, if it hides any cell."""
    masked_arrays = sys.modules.get("numpy.ma")  # Whoever has one has imported it.
    if masked_arrays and isinstance(value, masked_arrays.MaskedArray) and value.mask.any():
        return np.asarray(value.mask)
    return None


def _check_array(shape: Shape, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "buif":
        raise InputError(f"the array holds {dtype}", "Make it plain real numbers, such as float32.")
    if min(shape, default=0) < 1:
        raise InputError(f"the array is empty or a single number (shape {shape})")
    if prod(shape) > limits.HELD_VALUES:
        raise InputError(
            f"the array is {format_shape(shape)}, "
            f"which is over the limit of {limits.HELD_VALUES:,} values"
        )


def _channels_last(array: Array, layout: str | None) -> Array:
    if array.ndim == 2:
        return array[..., None]
    image = array.reshape(array.shape[-3:])  # Without a batch axis of length 1.
    return image if layout == "hwc" else image.transpose(1, 2, 0)


def _channels_first(shape: Shape, layout: str | None) -> Shape:
    """Find the channels × height × width of an array, or refuse it if its layout is in doubt."""
    if len(shape) == 2:
        return 1, *shape
    if len(shape) < 2 or prod(shape[:-3]) != 1:
        raise InputError(
            f"the array is {format_shape(shape)}", "Give one image, as channels × height × width."
        )
    first, middle, last = shape[-3:]
    ends_like_rgba = last == 4 and min(first, middle) > 4
    looks_channels_last = first not in (1, 3) and (last in (1, 3) or ends_like_rgba)
    if looks_channels_last and not layout:
        raise InputError(
            f"the array is {format_shape(shape)}, which looks like height × width × channels",
            f"Say which it is with {spell('input_layout', 'hwc')} "
            f"or {spell('input_layout', 'chw')}.",
        )
    return (last, first, middle) if layout == "hwc" else (first, middle, last)
