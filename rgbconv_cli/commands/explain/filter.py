"""The arithmetic of one filter at one position: patch × weights, summed, plus the bias."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.convolution import Motion
from rgbconv_cli.engine.forward import applied_weights, convolve
from rgbconv_cli.engine.maps import Array, Piece
from rgbconv_cli.engine.padding import gather
from rgbconv_cli.engine.pointwise import activate
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.pipeline.channel_terms import (
    ChannelMaps,
    channel_terms,
    channels_to_show,
    name_of_others,
)
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.planning.layers import Conv, Layer
from rgbconv_cli.words import channel_names


class ChannelSum(NamedTuple):
    """One term of a filter's sum: one channel, or all those that are not shown."""

    name: str
    value: float
    size: float  # The absolute value. For several channels, the sum of their absolute values.
    channel: int | None  # Its place in the patch and the weights. None for several channels.


@dataclass(frozen=True, kw_only=True, eq=False)
class FilterSum:
    """How a filter computes one value of its map."""

    conv: Conv
    at: Pair  # The position in the filter's map.
    rows: range  # With `columns`: the positions of the input that are under the window.
    columns: range
    # The kernel's rows and columns that meet those. In a transposed convolution they are only some,
    # in falling order, and there may be none. `kernel` is the whole filter.
    kernel_rows: range
    kernel_columns: range
    kernel: Array
    channels: tuple[str, ...]
    shown_channels: list[int]
    input_channels: int  # How many the layer's input has. A filter may read only some of them.
    patch: Array  # Like `weights` and `products`: channels × height × width.
    weights: Array
    products: Array
    is_padding: Array  # Height × width.
    channel_sums: list[float]
    bias: float
    total: float  # The channel sums plus the bias.
    activated: float  # The total after the layer's activation, if it has one.

    def terms(self) -> list[ChannelSum]:
        """List the sums of the shown channels, and then the other channels as one term."""
        sums = self.channel_sums
        sizes = np.nan_to_num(np.abs(sums), posinf=0)
        terms = [
            ChannelSum(self.channels[index], sums[index], sizes[index], index)
            for index in self.shown_channels
        ]
        if other_sums := np.delete(sums, self.shown_channels).tolist():
            other_size = np.delete(sizes, self.shown_channels).sum()
            name = name_of_others(len(other_sums))
            terms.append(ChannelSum(name, sum(other_sums), other_size, None))
        return terms


class ConvFilter:
    """One filter of a conv layer, with the tensor that the layer reads."""

    def __init__(
        self, run: Run, layer_name: str, index: int, sibling: "ConvFilter | None" = None
    ) -> None:
        """A `sibling` is another filter of this layer, which has computed the input already."""
        conv = run.conv(layer_name)
        step = run.plan.step(layer_name)
        assert conv and step.motion
        self.conv = conv
        self.motion = step.motion
        self.index = index
        self.x: Tensor
        self.names: tuple[str, ...]
        self.x, self.names = (sibling.x, sibling.names) if sibling else layer_input(run, conv)

        filter_count = step.output_shape[0]
        weights, biases = applied_weights(conv, filter_count)
        self.weights = weights[index].astype(np.float64)
        self.bias = 0.0 if biases is None else float(biases[index])

        # In a layer with groups, a filter reads only the channels of its own group.
        channels_per_group = len(self.weights)
        group_count = self.x.shape[0] // channels_per_group
        group = index // (filter_count // group_count)
        self.channels = range(group * channels_per_group, (group + 1) * channels_per_group)
        self.shown_channels = channels_to_show(self.x, self.channels, self.weights)

    def explain(self, position: Pair) -> FilterSum:
        """Work out the value at one position of the filter's map."""
        row, column = position
        rows, kernel_rows = self.motion.rows.meetings(row)
        columns, kernel_columns = self.motion.columns.meetings(column)
        patch = self._patch(rows, columns)
        weights = self.weights[:, kernel_rows][:, :, kernel_columns]
        with np.errstate(all="ignore"):  # The input may hold NaN or infinity.
            products = patch * weights
            channel_sums = products.sum((1, 2)).tolist()
            total = sum(channel_sums) + self.bias
            if self.conv.activation and self.conv.activation.rounds:
                total = self._exact_total(position)
            (activated,) = activate(np.array([total], np.float32), self.conv.activation)
        return FilterSum(
            conv=self.conv,
            at=position,
            rows=rows,
            columns=columns,
            kernel_rows=kernel_rows,
            kernel_columns=kernel_columns,
            kernel=self.weights,
            channels=tuple(self.names[channel] for channel in self.channels),
            shown_channels=self.shown_channels,
            input_channels=self.x.shape[0],
            patch=patch,
            weights=weights,
            products=products,
            is_padding=padding_mask(self.motion, rows, columns),
            channel_sums=channel_sums,
            bias=self.bias,
            total=total,
            activated=float(activated),
        )

    def _patch(self, rows: range, columns: range) -> Array:
        """Read the filter's channels at these positions of the input."""
        if not (rows and columns):
            return np.zeros((len(self.channels), len(rows), len(columns)), np.float32)
        return gather(self.x, np.array(rows), np.array(columns), self.conv.border)[self.channels]

    def _exact_total(self, position: Pair) -> float:
        """Ask the engine for the sum. Ours can lie just under a whole number, and round down."""
        row, column = position
        piece = Piece(range(self.index, self.index + 1), range(row, row + 1))
        return float(convolve(self.conv, self.x, self.motion).read(piece)[0, 0, column])

    def channel_maps(self) -> ChannelMaps:
        """Split the filter's whole map into the same terms as each of its values."""
        return channel_terms(
            self.x,
            self.channels,
            self.names,
            self.weights,
            self.bias,
            self.motion,
            self.conv.border,
        )


def conv_filters(run: Run, layer_name: str, indices: Iterable[int]) -> dict[int, ConvFilter]:
    """Return some filters of one layer by their index. The layer's input is computed once."""
    first_index, *other_indices = sorted(set(indices))
    first = ConvFilter(run, layer_name, first_index)
    others = {index: ConvFilter(run, layer_name, index, first) for index in other_indices}
    return {first_index: first, **others}


def is_plain_matrix(run: Run) -> bool:
    """Tell whether the input is one matrix of numbers, whose channel is not to be called grey."""
    return run.original.is_matrix and run.plan.input_shape[0] == 1


def layer_input(run: Run, layer: Layer) -> tuple[Tensor, tuple[str, ...]]:
    """Return the tensor that a layer reads, and a name for each of its channels."""
    if run.recipe.network.reads_image(layer):
        if is_plain_matrix(run):
            return run.tensor, ("channel 0",)
        order = run.recipe.preparation.channel_order
        return run.tensor, channel_names(run.tensor.shape[0], order)
    source = layer.sources[0]
    content = run.plan.step(source).content
    names = tuple(content.label(index) or f"map {index}" for index in range(content.maps))
    if is_plain_matrix(run) and content.kind == "picture":
        names = ("map 0",)
    return Tensor(run.result(source).compute(run.threads)), names


def padding_mask(motion: Motion, rows: range, columns: range) -> Array:
    """Mark which cells of these rows and columns lie outside the input."""
    row_is_outside = [not 0 <= row < motion.rows.length for row in rows]
    column_is_outside = [not 0 <= column < motion.columns.length for column in columns]
    return np.logical_or.outer(row_is_outside, column_is_outside)
