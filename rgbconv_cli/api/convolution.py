"""`conv2d`: the engine on plain arrays."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil, prod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rgbconv_cli.api.front import api_function
from rgbconv_cli.engine.convolution import Motion, convolution_maps, im2col_convolution, is_small
from rgbconv_cli.engine.maps import Array, Floats, as_slice, split
from rgbconv_cli.engine.scratch import aligned
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import RgbconvError, UsageError
from rgbconv_cli.images.read.npy import without_gradient
from rgbconv_cli.options import kinds
from rgbconv_cli.options.kernel import OUTPUT_PADDING
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.parallel.threads import for_each
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.conv_transpose import (
    ConvTranspose,
    check_transposed,
    output_padding_error,
)
from rgbconv_cli.planning.geometry import Border, Shape, Sweep, Window
from rgbconv_cli.planning.layers import Conv
from rgbconv_cli.words import format_shape

Sizes = int | Sequence[int] | str

# Small images of a batch are convolved together, up to this many values. One by one, most of the
# time would go to Python's own calls.
_VALUES_TOGETHER = 100_000


class _CallPlan(NamedTuple):
    """What follows from the shapes and the options of a call, whatever the values are."""

    motion: Motion
    border: Border
    result_shape: Shape
    is_small: bool  # True for a single image that the textbook im2col is fastest for.


@api_function
def conv2d(
    x: ArrayLike,
    weights: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    border: Border = "zeros",
    conv_transpose: bool = False,
    output_padding: Sizes = 0,
    out: Floats | None = None,
) -> Floats:
    """Cross-correlate channels × height × width with filters × channels × height × width.

    `x` may have any real type and any strides, and is not scaled. With a batch axis in front,
    the result has one too. `out` is a float32 array to put the result in.
    Two plain matrices, each height × width, give a plain matrix.
    With `conv_transpose`, it is a transposed convolution. The filters still come first.

    >>> conv2d([[[1, 2, 3, 4]]], [[[[1, 10]]]], padding="same").tolist()
    [[[21.0, 32.0, 43.0, 4.0]]]
    >>> conv2d([[0, 1, 2], [3, 4, 5], [6, 7, 8]], [[0, 1], [2, 3]]).tolist()
    [[19.0, 25.0], [37.0, 43.0]]
    """
    x = _real_array(x, "x", "channels × height × width, a batch of those, or a matrix", (2, 3, 4))
    is_matrix = x.ndim == 2
    if is_matrix:
        axes = "a matrix as x is; for filters, x must be channels × height × width"
        weights = _real_array(weights, "weights", axes, (2,))
        x, weights = x[None], weights[None, None]
    else:
        weights = _real_array(weights, "weights", "filters × channels × height × width", (4,))
    options = (stride, padding, dilation, groups, border, conv_transpose, output_padding)
    try:
        geometry = _remembered_geometry(x.shape, weights.shape, *options)
    except TypeError:  # A list or an array cannot be the key of a cache.
        geometry = _geometry(x.shape, weights.shape, *options)
    bank = weights.astype(np.float32, copy=False)
    biases = None if bias is None else _biases(bias, len(bank))
    if out is not None:
        _check_out(out, geometry.result_shape[1:] if is_matrix else geometry.result_shape)

    if geometry.is_small:
        result = _convolve_small(x, bank, biases, geometry)
    else:
        can_fill_out = out is not None and not is_matrix and _can_write_into(out, x, bank)
        result = out if out is not None and can_fill_out else aligned(geometry.result_shape)
        _convolve_large(x, bank, biases, geometry, result)

    if is_matrix:
        result = result[0]
    if out is None:
        return result
    if out is not result:
        out[...] = result
    return out


@np.errstate(all="ignore")
def _convolve_small(x: Array, bank: Floats, biases: Floats | None, geometry: _CallPlan) -> Floats:
    image = x if x.ndim == 3 else x[0]
    assert isinstance(geometry.motion, Sweep)
    maps = im2col_convolution(image, bank, geometry.motion, geometry.border)
    if biases is not None:
        maps += biases[:, None, None]
    return maps if x.ndim == 3 else maps[None]


def _convolve_large(
    x: Array, bank: Floats, biases: Floats | None, geometry: _CallPlan, result: Floats
) -> None:
    """Convolve a large image or a batch into `result`, on all cores."""
    images = x if x.ndim == 4 else x[None]
    results = result if x.ndim == 4 else result[None]

    def convolve(indices: range, threads: int = 1) -> None:
        # Several images are convolved as one image with several groups of channels.
        count = len(indices)
        channels = Tensor(images[as_slice(indices)].reshape(-1, *x.shape[-2:]))
        filters = bank if count == 1 else np.tile(bank, (count, 1, 1, 1))
        bias = None if biases is None else np.tile(biases, count)
        maps = convolution_maps(channels, filters, bias, geometry.motion, geometry.border)
        maps.compute(threads, out=results[as_slice(indices)].reshape(maps.shape))

    cores = usable_cores()
    images_that_fit = _VALUES_TOGETHER // max(images[0].size, bank.size)
    parts = split(range(len(images)), min(images_that_fit, ceil(len(images) / cores)))
    if len(images) > cores:
        for_each(convolve, parts, cores)
    else:
        for indices in parts:
            convolve(indices, cores)


def _geometry(
    x_shape: Shape,
    weight_shape: Shape,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    groups: int,
    border: Border,
    conv_transpose: bool,
    output_padding: Sizes,
) -> _CallPlan:
    """Read the options, check that they fit the shapes, and place the window."""
    groups = kinds.COUNT.read(groups, "groups")
    border = kinds.BORDER.read(border, "border")
    conv_transpose = kinds.SWITCH.read(conv_transpose, "conv_transpose")
    output_padding = OUTPUT_PADDING.read(output_padding, "output_padding")
    filters, channels_in_group, kernel_height, kernel_width = weight_shape
    batch_shape = x_shape[:-3]
    image_shape = x_shape[-3:]
    if image_shape[0] != channels_in_group * groups:
        fix = "Channels come first: pass photo.transpose(2, 0, 1)."
        if conv_transpose and image_shape[0] == filters and groups == 1:
            fix = "The filters come first, unlike in PyTorch: pass weights.swapaxes(0, 1)."
        raise UsageError(
            f"x is {format_shape(x_shape)}, "
            f"but the weights are for {channels_in_group * groups} channels",
            fix,
        )
    window = Window(
        (kernel_height, kernel_width),
        kinds.PAIR.read(stride, "stride"),
        kinds.PAIR.read(dilation, "dilation"),
        kinds.PADDING.read(padding, "padding"),
    )
    layer = Conv(filters=filters, window=window, groups=groups)
    if conv_transpose:
        check_transposed(window, output_padding, border)
        layer = ConvTranspose(
            filters=filters, window=window, groups=groups, output_padding=output_padding
        )
    elif any(output_padding):
        raise output_padding_error()
    try:
        effect = layer.effect(image_shape)
    except RgbconvError as error:
        raise UsageError(error.problem, error.fix) from None
    limits.check("pixels in a map", prod(effect.shape[1:]), limits.MAP_PIXELS)
    result_shape = (*batch_shape, *effect.shape)
    if effect.spread:
        return _CallPlan(effect.spread, border, result_shape, is_small=False)
    assert effect.sweep
    return _CallPlan(
        effect.sweep,
        border,
        result_shape,
        is_small=prod(batch_shape) == 1 and is_small(image_shape[0], weight_shape, effect.sweep),
    )


# Reading the options takes longer than a small convolution, and a loop passes the same ones again.
_remembered_geometry = lru_cache(maxsize=64, typed=True)(_geometry)


def _real_array(given: ArrayLike, name: str, axes: str, ranks: tuple[int, ...]) -> Array:
    """Turn an argument into an array of real numbers, with one of these numbers of axes."""
    try:
        array = np.asarray(without_gradient(given))
    except Exception as error:  # Each library's tensors raise errors of their own.
        raise UsageError(f"{name}: it makes no array: {error}") from None
    if array.dtype.kind not in "buif" or array.ndim not in ranks or not array.size:
        raise UsageError(
            f"{name}: found {array.dtype} of shape {array.shape}, expected real numbers, {axes}"
        )
    return array


def _biases(bias: ArrayLike, filters: int) -> Floats:
    """Read one bias for each filter. A single number serves them all."""
    numbers = _real_array(bias, "bias", "one per filter", (0, 1, 2, 3, 4)).ravel()
    if len(numbers) not in (1, filters):
        raise UsageError(f"bias: found {len(numbers)} numbers, expected 1 or {filters}")
    return np.full(filters, numbers, np.float32)


def _check_out(out: object, shape: Shape) -> None:
    """Refuse an `out` that cannot take the result."""
    if not isinstance(out, np.ndarray):
        raise UsageError(f"out: found {type(out).__name__}, expected a NumPy array")
    if out.dtype != np.float32 or out.shape != shape:
        found = f"{out.dtype} of shape {out.shape}"
        raise UsageError(f"out: found {found}, expected float32 of shape {shape}")
    if not out.flags.writeable:
        raise UsageError("out: the array is read-only")


def _can_write_into(out: Floats, *inputs: Array) -> bool:
    """True if the engine can write straight into `out`. If not, the result is copied there."""
    overlaps_an_input = any(np.may_share_memory(out, array) for array in inputs)
    return out.flags.c_contiguous and not overlaps_an_input
