"""`conv2d`: the engine on plain arrays."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from rgbconv_cli.api.messages import speaks_python
from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.maps import Array, Floats, as_slice, split
from rgbconv_cli.engine.scratch import aligned
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import RgbconvError, UsageError
from rgbconv_cli.options import kinds
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.parallel.threads import for_each
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Border, Shape, Window
from rgbconv_cli.planning.layers import Conv
from rgbconv_cli.words import format_shape

Sizes = int | Sequence[int] | str

_VALUES_TOGETHER = 100_000  # Of small images, which alone would cost mostly Python's time.


@speaks_python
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
    out: Floats | None = None,
) -> Floats:
    """Cross-correlate channels × height × width with filters × channels × height × width.

    `x` may have any real type and any strides, and is not scaled. With a batch axis in front,
    the result has one too. `out` is a float32 array to put the result in.

    >>> conv2d([[[1, 2, 3, 4]]], [[[[1, 10]]]], padding="same").tolist()
    [[[21.0, 32.0, 43.0, 4.0]]]
    """
    x = _real(x, "x", "channels × height × width, or a batch of those", (3, 4))
    weights = _real(weights, "weights", "filters × channels × height × width", (4,))
    groups, border = kinds.COUNT.read(groups, "groups"), kinds.BORDER.read(border, "border")
    if x.shape[-3] != weights.shape[1] * groups:
        raise UsageError(
            f"x is {format_shape(x.shape)}, "
            f"but the weights are for {weights.shape[1] * groups} channels",
            "Channels come first: pass photo.transpose(2, 0, 1).",
        )
    window = Window(
        weights.shape[2:],
        kinds.PAIR.read(stride, "stride"),
        kinds.PAIR.read(dilation, "dilation"),
        kinds.PADDING.read(padding, "padding"),
    )
    try:
        effect = Conv(filters=len(weights), window=window, groups=groups).effect(x.shape[-3:])
    except RgbconvError as error:
        raise UsageError(error.problem, error.fix) from None
    limits.check("pixels in a map", effect.shape[1] * effect.shape[2], limits.MAP_PIXELS)
    bank, biases = weights.astype(np.float32, copy=False), _biases(bias, len(weights))
    shape = (*x.shape[:-3], *effect.shape)
    result = out if out is not None and _can_fill(out, shape, x, bank) else aligned(shape)
    images, maps = (x, result) if x.ndim == 4 else (x[None], result[None])

    def convolve(some: range, threads: int = 1) -> None:
        # Several images at once are as many groups of channels.
        assert effect.sweep
        planes = Tensor(images[as_slice(some)].reshape(-1, *x.shape[-2:]))
        filters, shifts = bank, biases
        if len(some) > 1:
            filters = np.tile(bank, (len(some), 1, 1, 1))
            shifts = None if biases is None else np.tile(biases, len(some))
        sums = Convolution(planes, filters, shifts, effect.sweep, border)
        sums.compute(threads, out=maps[as_slice(some)].reshape(sums.shape))

    cores = usable_cores()
    together = _VALUES_TOGETHER // max(images[0].size, bank.size)
    parts = split(range(len(images)), min(together, ceil(len(images) / cores)))
    if len(images) > cores:
        for_each(convolve, parts, cores)
    else:
        for some in parts:
            convolve(some, cores)
    if out is not None and out is not result:
        out[...] = result
    return result if out is None else out


def _real(given: ArrayLike, name: str, axes: str, ranks: tuple[int, ...]) -> Array:
    try:
        array = np.asarray(given)
    except Exception as error:  # Each library's tensors have their own kinds.
        raise UsageError(f"{name}: it makes no array: {error}") from None
    if array.dtype.kind not in "buif" or array.ndim not in ranks or not array.size:
        raise UsageError(
            f"{name}: found {array.dtype} of shape {array.shape}, expected real numbers, {axes}"
        )
    return array


def _biases(bias: ArrayLike | None, filters: int) -> Floats | None:
    if bias is None:
        return None
    numbers = _real(bias, "bias", "one per filter", (0, 1, 2, 3, 4)).ravel()
    if len(numbers) not in (1, filters):
        raise UsageError(f"bias: found {len(numbers)} numbers, expected 1 or {filters}")
    return np.broadcast_to(numbers.astype(np.float32), filters)


def _can_fill(out: object, shape: Shape, *inputs: Array) -> bool:
    """Whether the engine can write straight into it; if not, the result is copied there."""
    if not isinstance(out, np.ndarray):
        raise UsageError(f"out: found {type(out).__name__}, expected a NumPy array")
    if out.dtype != np.float32 or out.shape != shape:
        found = f"{out.dtype} of shape {out.shape}"
        raise UsageError(f"out: found {found}, expected float32 of shape {shape}")
    if not out.flags.writeable:
        raise UsageError("out: the array is read-only")
    return out.flags.c_contiguous and not any(np.may_share_memory(out, one) for one in inputs)
