"""Filtering a transparent picture so that hidden colour has no say."""

from dataclasses import replace

import numpy as np

from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.forward import applied_weights
from rgbconv_cli.engine.maps import Array, Derived, Floats, Maps, Piece, part
from rgbconv_cli.engine.padding import fold
from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.engine.pointwise import Activated
from rgbconv_cli.engine.pooling import Pooled
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.model.geometry import Sweep
from rgbconv_cli.model.layers import Conv, Layer, Pool
from rgbconv_cli.model.plan import Plan


def filter_transparent(
    layers: tuple[Layer, ...], plan: Plan, picture: Picture, colour: Tensor
) -> tuple[Maps, Maps]:
    """The filtered colour and its opacity (0..1), for a per-channel conv and perhaps a pool.

    `colour` is the picture's tensor with alpha dropped. The opacity is not filtered: each output
    pixel takes that of the pixel under the middle of its window.
    """
    conv, sweep = layers[0], plan.steps[0].sweep
    assert isinstance(conv, Conv) and sweep and picture.white
    weights, bias = applied_weights(conv, colour.shape[0])
    middle = weights[..., (sweep.rows.kernel - 1) // 2, (sweep.columns.kernel - 1) // 2]
    maps: Maps
    if len(layers) == 1 and np.count_nonzero(weights) == np.count_nonzero(middle):
        maps = Convolution(colour, weights, bias, sweep, conv.border)  # No neighbour is read.
    else:
        maps = _WeightedByOpacity(replace(conv, weights=weights), bias, sweep, picture, colour)
    if conv.activation:
        maps = Activated(maps, conv.activation)

    rows, columns = (
        fold(
            np.arange(axis.outputs) * axis.stride + axis.taps(0)[(axis.kernel - 1) // 2],
            axis.length,
            conv.border,
        )
        for axis in sweep
    )
    alpha = picture.pixels[..., -1].take(rows, 0).take(columns, 1)
    opacity: Maps = Tensor(alpha[None], scale=1 / picture.white)
    for layer, step in zip(layers[1:], plan.steps[1:], strict=True):
        assert isinstance(layer, Pool) and step.sweep
        maps, opacity = Pooled(maps, layer, step.sweep), Pooled(opacity, layer, step.sweep)
    return maps, opacity


class _WeightedByOpacity(Derived):
    """Σ w·(m + (c - m)·a/ā), where ā and m are the window's mean opacity and visible colour.

    The means are weighted by |w|. With even opacity this is the plain Σ w·c, and for a blur it
    is the usual premultiplied one; unlike that, it also holds for kernels that sum to zero.
    """

    def __init__(
        self, conv: Conv, bias: Floats | None, sweep: Sweep, picture: Picture, colour: Tensor
    ) -> None:
        assert conv.weights is not None and picture.white
        white = np.float32(picture.white)

        def premultiplied(block: Array) -> Array:
            values = block
            for convert in colour.conversions:
                values = convert(values)
            return np.asarray(values * (block[-1] / white), np.float32)

        def clear(block: Array) -> Array:
            return np.broadcast_to(1 - block[-1:] / white, (colour.shape[0], *block.shape[1:]))

        # Convolving 1 - a leaves zero padding opaque, as it is for any other picture.
        tensors = (
            Tensor(colour.stored, (premultiplied,), colour.scale),
            Tensor(colour.stored, (clear,)),
        )
        self.signed = [Convolution(x, conv.weights, None, sweep, conv.border) for x in tensors]
        sizes = np.abs(conv.weights)
        self.unsigned = [Convolution(x, sizes, None, sweep, conv.border) for x in tensors]
        self.has_signs = bool(conv.weights.min() < 0)
        self.total, self.size = conv.weights.sum((2, 3))[:, None], sizes.sum((2, 3))[:, None]
        self.bias = bias
        super().__init__(self.signed[0])

    def fill(self, piece: Piece, out: Floats) -> None:
        total, size = self.total[part(piece.maps)], self.size[part(piece.maps)]
        colour, clear = (sums.read(piece) for sums in self.signed)
        if self.has_signs:
            all_colour, all_clear = (sums.read(piece) for sums in self.unsigned)
            seen = size - all_clear
            mean = all_colour / seen
            out[...] = mean * total + (colour - mean * (total - clear)) * (size / seen)
        else:
            seen = size - clear
            np.multiply(colour, size / seen, out=out)
        out[seen <= 1e-5 * size] = 0
        if self.bias is not None:
            out += self.bias[part(piece.maps), None, None]
