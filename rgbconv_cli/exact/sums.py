"""The sums of products, by the usual im2col in a type that is wide enough for them."""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from math import prod

import numpy as np

from rgbconv_cli.engine.convolution import Convolution, is_large_kernel, without_idle_steps
from rgbconv_cli.engine.maps import (
    LAST_WHOLE_FLOAT32,
    Array,
    Derived,
    Floats,
    Maps,
    Piece,
    as_slice,
)
from rgbconv_cli.engine.method import Method
from rgbconv_cli.engine.pad_value import with_pad_value
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.engine.tiled_im2col import choose_im2col
from rgbconv_cli.errors import UsageError
from rgbconv_cli.exact.inputs import WholeRange, with_scale_applied
from rgbconv_cli.exact.job import OneConvolution
from rgbconv_cli.options.kinds import FIRST_INEXACT_WHOLE
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Axis, Sweep
from rgbconv_cli.planning.spread import Spread
from rgbconv_cli.spelling import spell

_FIRST_TOO_LARGE_SUM = 2**63
# The error of an FFT in float64 is about 1e-14 of the largest sum. Under this sum it stays far
# below a half, so rounding to the nearest whole number gives the exact sum.
_LARGEST_SUM_FOR_FFT = 2**36


def whole_sums(job: OneConvolution, inputs: WholeRange) -> Maps:
    """Convolve whole numbers. Every sum is exact, whatever type it comes in.

    A float type adds whole numbers without any error, as long as it can hold every partial sum.
    """
    weights = job.filters.weights
    # With 1 as the least size, the type can also hold the weights and the inputs themselves.
    largest_weight_sum = max(np.abs(_as_python_ints(weights)).sum(1).max(), 1)
    largest_sum = largest_weight_sum * max(inputs.largest, 1)
    if largest_sum >= _FIRST_TOO_LARGE_SUM:
        raise UsageError(
            f"its sums could need {largest_sum.bit_length() + 1} bits, but exact sums have 64",
            f"Use smaller weights or values, or {spell('dtype', 'float64')}.",
        )
    dtype: type = np.int64
    if largest_sum < LAST_WHOLE_FLOAT32:
        dtype = np.float32
    elif largest_sum < FIRST_INEXACT_WHOLE:
        dtype = np.float64
    sums = _WideConvolution(job, dtype, may_use_fft=largest_sum < _LARGEST_SUM_FOR_FFT)
    exact: Maps = _Nearest(sums) if sums.uses_fft else sums
    return with_pad_value(exact, sums.weights, sums.sweep, int(job.pad_value))


def float64_sums(job: OneConvolution) -> Maps:
    """Convolve any numbers in float64."""
    sums = _WideConvolution(job, np.float64, may_use_fft=True)
    return with_pad_value(sums, sums.weights, sums.sweep, float(job.pad_value))


def worst_sums(job: OneConvolution, numbers: Sequence[int], inputs: WholeRange) -> WholeRange:
    """Find the extreme sums of some maps that any input in this range could give."""
    weights = job.filters.weights[list(numbers)]
    motion = job.conv_step.motion if job.conv_step else None
    if not isinstance(motion, Spread):
        return _extreme_sums(weights, inputs)
    # An output of a transposed convolution meets only the taps of one phase.
    phases = product(map(as_slice, motion.rows.phases()), map(as_slice, motion.columns.phases()))
    extremes = (_extreme_sums(weights[..., rows, columns], inputs) for rows, columns in phases)
    return reduce(WholeRange.including, extremes)


def _extreme_sums(weights: Array, inputs: WholeRange) -> WholeRange:
    """Find the extreme sums of filters. With 0 among the inputs, these cover partial sums too."""
    taps = _as_python_ints(weights)
    positives, negatives = np.maximum(taps, 0).sum(1), np.minimum(taps, 0).sum(1)
    low, high = inputs.including(WholeRange(0, 0))
    lowest_sums = positives * low + negatives * high
    highest_sums = positives * high + negatives * low
    return WholeRange(lowest_sums.min(), highest_sums.max())


class _WideConvolution(Convolution):
    """The sums of a job's convolution, in a type that may be wider than float32."""

    def __init__(self, job: OneConvolution, dtype: type, *, may_use_fft: bool) -> None:
        self.may_use_fft = may_use_fft
        x = with_scale_applied(job.x)
        weights: Array = job.filters.weights.astype(dtype)
        motion = job.conv_step.motion if job.conv_step else job.conv.window.place(x.shape[1:])
        assert motion
        if not isinstance(motion, Sweep):
            x, motion = _as_ordinary_convolution(x, motion)
            weights = weights[..., ::-1, ::-1]
        super().__init__(x, weights, None, motion, job.conv.border, may_be_kept=False)
        self.dtype = np.dtype(np.float64 if self.uses_fft else dtype)

    def _choose_method(self, is_precise: bool) -> Method:
        """Leave out the methods that split a kernel into a row and a column, since that rounds."""
        sweep = Sweep(*map(without_idle_steps, self.sweep))
        groups = self.x.shape[0] // self.weights.shape[1]
        grouped = self.weights.reshape(groups, -1, *self.weights.shape[1:])
        self.uses_fft = self.may_use_fft and is_large_kernel(grouped, sweep)
        if not self.uses_fft:
            return choose_im2col(grouped, sweep, self.border)
        from rgbconv_cli.engine.fourier import Fourier  # This loads OpenCV.

        return Fourier(grouped, sweep, self.border, in_float64=True).for_one_image()


class _Nearest(Derived):
    """Sums from an FFT, each rounded to the whole number that it truly is."""

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)
        np.rint(out, out=out)


def _as_ordinary_convolution(x: Tensor, spread: Spread) -> tuple[Tensor, Sweep]:
    """Put zeros between the inputs. A transposed convolution is then one with a flipped kernel."""
    axes = [
        Axis(
            length=(axis.length - 1) * axis.stride + 1,
            kernel=axis.kernel,
            stride=1,
            dilation=axis.dilation,
            before=axis.span - 1 - axis.before,
            after=axis.span - 1 - axis.after + axis.output_padding,
            outputs=axis.outputs,
        )
        for axis in spread
    ]
    shape = (x.shape[0], *(axis.length for axis in axes))
    fix = "Use a smaller stride or a smaller image."
    limits.check("values with the zeros between them", prod(shape), limits.HELD_VALUES, fix)
    values = x.convert(x.stored)
    spaced = np.zeros(shape, values.dtype)
    spaced[:, :: spread.rows.stride, :: spread.columns.stride] = values
    return Tensor(spaced), Sweep(*axes)


def _as_python_ints(weights: Array) -> Array:
    """Make filters × taps of integers that cannot overflow."""
    return weights.reshape(len(weights), -1).astype(np.int64).astype(object)
