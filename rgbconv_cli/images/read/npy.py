"""Arrays as inputs: from .npy files, or in memory."""

import io
from collections.abc import Callable
from math import prod
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.common import SAVE_AGAIN
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.words import format_shape

MAGIC = b"\x93NUMPY"


def read_header(file: IO[bytes]) -> tuple[Shape, bool, np.dtype[Any]]:
    start = io.BytesIO(file.read(1 << 14))  # A damaged header may claim gigabytes for itself.
    first_version = npy.read_magic(start) == (1, 0)
    header = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(start)
    file.seek(start.tell())
    return header


def read_array(file: IO[bytes], check: Callable[[Shape], object] | None = None) -> Array:
    """`check` sees the shape before the data is read."""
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


def read_array_picture(
    file: IO[bytes], check: Callable[[Shape], None], layout: str | None
) -> Picture:
    array = read_array(file, lambda shape: check(_channels_first(shape, layout)))
    return array_picture(array, check, layout)


def as_array(value: object) -> Array:
    """An object in memory, held to the rules for a file."""
    try:
        array = np.asarray(value)
    except Exception as error:  # Each library's tensors have their own kinds.
        raise InputError(f"it makes no array: {str(error).rstrip('.')}") from None
    _check_array(array.shape, array.dtype)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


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


def array_picture(array: Array, check: Callable[[Shape], None], layout: str | None) -> Picture:
    check(_channels_first(array.shape, layout))
    is_last = layout == "hwc" and array.ndim > 2
    array = array.reshape((1, *array.shape)[-3:])
    white = {"uint8": 255, "uint16": 65535, "bool": 1}.get(array.dtype.name)
    if array.dtype == bool:
        array = array.astype(np.uint8)
    return Picture(array if is_last else array.transpose(1, 2, 0), white)


def _channels_first(shape: Shape, layout: str | None) -> Shape:
    if len(shape) == 2:
        return 1, *shape
    if len(shape) < 2 or prod(shape[:-3]) != 1:
        raise InputError(
            f"the array is {format_shape(shape)}", "Give one image, as channels × height × width."
        )
    first, middle, last = shape[-3:]
    looks_last = first not in (1, 3) and (last in (1, 3) or last == 4 < min(first, middle))
    if looks_last and not layout:
        raise InputError(
            f"the array is {format_shape(shape)}, which looks like height × width × channels",
            "Say which it is with --input-layout hwc or --input-layout chw.",
        )
    return (last, first, middle) if layout == "hwc" else (first, middle, last)
