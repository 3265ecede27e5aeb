"""A transposed convolution of a transparent picture, in which hidden colour does not show.

The rule is that of engine/transparency.py. But here each output meets only some of the weights,
so their sum differs from one output to the next. It is found by spreading a picture of ones.
"""

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece, as_slice
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.engine.transparency import INVISIBLE, WeightedByOpacity
from rgbconv_cli.engine.transposed import TransposedSums
from rgbconv_cli.planning.spread import Spread, SpreadAxis


def spread_visible(x: Tensor, weights: Floats, bias: Floats | None, spread: Spread) -> Maps:
    """Spread each channel of a transparent picture by itself, and enlarge its opacity to match.

    Under a kernel with no negative weight, an output's opacity is the weighted mean of the inputs
    that reach it. Otherwise, and where no input reaches, it is that of the nearest input.
    """
    assert x.opacity
    maps = _SpreadByOpacity(x, weights, bias, spread)
    if weights.min() >= 0:
        maps.opacity = _MeanOpacity(x.opacity, weights.sum(0, keepdims=True), spread)
    else:
        maps.opacity = _NearestOpacity(x.opacity, spread)
    return maps


def _spread_ones(kernels: Floats, spread: Spread) -> Maps:
    """Return a map for each kernel, which holds the sum of the weights that meet in each output."""
    ones = np.broadcast_to(np.uint8(1), (1, spread.rows.length, spread.columns.length))
    return TransposedSums(Tensor(ones), kernels, None, spread, is_precise=True)


class _SpreadByOpacity(WeightedByOpacity):
    """The colours of the enlarged picture."""

    def __init__(self, x: Tensor, weights: Floats, bias: Floats | None, spread: Spread) -> None:
        # Near the edges, only a kernel's smallest weights may meet. Float32 could lose their sums.
        super().__init__(x, weights, bias, spread, "zeros", is_precise=True)
        kernels = weights[:1] if self.has_one_kernel else weights
        self.met_weights = _spread_ones(kernels, spread)
        self.met_absolute_weights = _spread_ones(np.abs(kernels), spread)

    def weight_sums(self, piece: Piece) -> tuple[Floats, Floats]:
        if self.has_one_kernel:
            piece = Piece(range(1), piece.rows)
        absolute_sums = self.met_absolute_weights.read(piece)
        return self.met_weights.read(piece) if self.signed_sums else absolute_sums, absolute_sums


class _NearestOpacity(Maps):
    """For each output, the opacity of the input whose window has its middle nearest to it."""

    def __init__(self, opacity: Tensor, spread: Spread) -> None:
        self.source = opacity
        self.shape = (1, *spread.output_size)
        self.rows = _nearest_inputs(spread.rows)
        self.columns = _nearest_inputs(spread.columns)

    def fill(self, piece: Piece, out: Floats) -> None:
        out[...] = self.source.block(self.rows[as_slice(piece.rows)], self.columns)


def _nearest_inputs(axis: SpreadAxis) -> Array:
    positions = axis.links().first_centre + np.arange(axis.outputs) / axis.stride
    nearest: Array = np.floor(positions + 0.5).clip(0, axis.length - 1).astype(np.intp)
    return nearest


class _MeanOpacity(_NearestOpacity):
    """For each output, the weighted mean of the opacities that reach it, if any do."""

    def __init__(self, opacity: Tensor, kernel: Floats, spread: Spread) -> None:
        super().__init__(opacity, spread)
        self.sums = TransposedSums(opacity, kernel, None, spread, is_precise=True)
        self.met_weights = _spread_ones(kernel, spread)
        self.least_weight = INVISIBLE * kernel.max()
        self.least_rows = self.sums.least_rows

    def fill(self, piece: Piece, out: Floats) -> None:
        super().fill(piece, out)
        met_weights = self.met_weights.read(piece)
        is_reached = met_weights > self.least_weight
        np.divide(self.sums.read(piece), met_weights, out=out, where=is_reached)
