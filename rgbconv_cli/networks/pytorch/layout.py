"""Working out what each value holds: maps, a vector or another array.

A tensor does not say which axes are the height and the width, so they are followed from the image.
"""

from math import prod

from rgbconv_cli.networks.external.layer import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    TensorAxes,
    axes_by_sizes,
)
from rgbconv_cli.networks.pytorch import operations
from rgbconv_cli.networks.pytorch.tracing import Node
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import Content, Reach

_AXES_OF_MAPS = 4  # With the batch.


class NodeLayouts:
    """The axes of a trace's values. Each node is added after those that it reads."""

    def __init__(self, image: Node) -> None:
        self.axes = {image: TensorAxes(True, CHANNELS_FIRST)}
        self._map_sizes = {image.shape[2:]}  # The heights and widths of the maps so far.

    def add(self, node: Node) -> None:
        axes = self.axes[node] = self._find_axes(node)
        if axes.order:
            self._map_sizes.add(self._shown_shape(node)[1:])

    def content(self, node: Node, *, is_output: bool) -> Content:
        """Say whether a node gives maps, a vector or another array."""
        axes = self.axes[node]
        length, *other_sizes = self._shown_shape(node)
        # A classifier may squeeze its batch axis away, but a detector's scores are no such vector.
        is_squeezed = is_output and node.operation in operations.RESHAPES | operations.REDUCTIONS
        if not other_sizes and (axes.has_batch or is_squeezed):
            return Content("vector", length=length)
        if other_sizes == [1, 1] and is_output:  # Some classifiers end in a 1×1 map for each class.
            return Content("vector", length=length)
        return Content("maps", length) if axes.order else Content("array", 1)

    def reach(self, node: Node) -> Reach:
        """Say where the values of a node come from, if it has neither a window nor a movement."""
        operation, source = node.operation, node.inputs[0]
        is_vector = len(node.shape) == 2 and self.axes[node].has_batch
        if operation == "batch_norm" and node.argument(5, "training"):
            return "unknown"  # It has no running statistics, and takes them from the image.
        if operation in operations.IN_PLACE:
            return "near"
        if operation == "linear" and is_vector:
            return "whole"
        if operation in operations.REDUCTIONS:
            return self._reach_of_reduction(node)
        if self._has_one_place(source):
            return "near"
        if operation in operations.RESHAPES:
            # A channel shuffle goes by way of five axes, and leaves the last two alone.
            keeps_size = node.shape[-2:] == source.shape[-2:] and self._ends_in_maps(source)
            return "near" if keeps_size or is_vector else "unknown"
        if operation in operations.TRANSPOSES:
            last_two = [len(node.shape) - 2, len(node.shape) - 1]
            keeps_maps = self._ends_in_maps(source) and _permutation(node)[-2:] == last_two
            return "near" if keeps_maps or self._are_maps_of_one_size(node) else "unknown"
        along_channels = self._are_maps_of_one_size(node) and self._is_along_channels(node)
        return "near" if along_channels else "unknown"

    def _shown_shape(self, node: Node) -> Shape:
        return self.axes[node].shape(node.shape)

    def _has_one_place(self, node: Node) -> bool:
        """True for a vector and for maps of 1×1."""
        shape = self._shown_shape(node)
        return self.axes[node].has_batch and prod(shape[1:]) == 1

    def _ends_in_maps(self, node: Node) -> bool:
        if len(node.shape) > _AXES_OF_MAPS:
            return node.shape[-2:] in self._map_sizes
        return self.axes[node].order == CHANNELS_FIRST

    def _are_maps_of_one_size(self, node: Node) -> bool:
        nodes = [node, *node.inputs]
        sizes = {self._shown_shape(other)[1:] for other in nodes}
        return len(sizes) == 1 and all(self.axes[other].order for other in nodes)

    def _is_along_channels(self, node: Node) -> bool:
        """Tell whether a function of maps works on each pixel by itself."""
        operation = node.operation
        channel_axis = self.axes[node.inputs[0]].order[0] + 1
        if operation in operations.CONCATS | operations.SPLITS | {"channel_shuffle"}:
            return True  # The size of the maps has not changed.
        if operation in ("softmax", "log_softmax"):
            return _listed_axes(node) == {channel_axis}
        if operation in ("layer_norm", "rms_norm"):
            normalized_shape = node.argument(1, "normalized_shape")
            if isinstance(normalized_shape, tuple) and len(normalized_shape) > 1:
                return False
        is_along_last_axis = operation in ("linear", "layer_norm", "rms_norm")
        return is_along_last_axis and channel_axis == _AXES_OF_MAPS - 1

    def _reach_of_reduction(self, node: Node) -> Reach:
        source = node.inputs[0]
        if len(source.shape) != _AXES_OF_MAPS or not self.axes[source].order:
            return "unknown"
        channels, height, width = (axis + 1 for axis in self.axes[source].order)
        reduced = _listed_axes(node)
        if reduced >= {height, width}:
            return "whole"
        return "near" if reduced == {channels} else "unknown"

    def _find_axes(self, node: Node) -> TensorAxes:
        has_batch = len(node.shape) > 1 and node.shape[0] == 1
        sizes = node.shape[1:]
        if not has_batch or 0 in sizes:
            return TensorAxes(has_batch)
        if len(sizes) == 2 and self._is_single_map(node):
            return TensorAxes(True, CHANNELS_FIRST)
        if len(sizes) != 3:
            return TensorAxes()
        if node.operation in operations.GIVE_CHANNELS_FIRST:
            return TensorAxes(True, CHANNELS_FIRST)
        if node.operation in ("matmul", "scaled_dot_product_attention"):
            return TensorAxes()  # These axes are the heads and the tokens.
        sources = [source for source in node.inputs if len(source.shape) == _AXES_OF_MAPS]
        if node.operation in operations.RESHAPES or not sources:
            return self._axes_after_reshaping(node)
        for source in sources:
            if order := self.axes[source].order:
                if node.operation in operations.TRANSPOSES:
                    order = tuple(_permutation(node).index(axis + 1) - 1 for axis in order)
                return TensorAxes(True, order) if min(order) >= 0 else TensorAxes()
        return TensorAxes()

    def _is_single_map(self, node: Node) -> bool:
        """Recognise maps that have lost their axis of channels, as after a squeeze."""
        return any(
            self.axes[source].order and self._shown_shape(source)[1:] == node.shape[1:]
            for source in node.inputs
        )

    def _axes_after_reshaping(self, node: Node) -> TensorAxes:
        source = node.inputs[0]
        if node.shape == source.shape:
            return self.axes[source]
        if self._has_one_place(source) and node.shape[2:] == (1, 1):
            return TensorAxes(True, CHANNELS_FIRST)
        if len(source.shape) == 3 and not self.axes[source].order:
            # Tokens become maps if one of their two axes is split into the height and the width.
            _, first, second = source.shape
            if node.shape[1] != first and node.shape[-1] != second:
                return TensorAxes()
            order = CHANNELS_FIRST if node.shape[1] == first else CHANNELS_LAST
            return axes_by_sizes(node.shape[1:], self._map_sizes, orders=[order])
        return axes_by_sizes(node.shape[1:], self._map_sizes)


def _permutation(node: Node) -> list[int]:
    """List, for each axis of a transposed tensor, the axis of the source that it is."""
    rank = len(node.shape)
    given = [*node.args[1:], *node.kwargs.values()]
    axes = [axis % rank for axis in (given[0] if isinstance(given[0], tuple) else given)]
    if node.operation == "permute":
        return axes
    first, second = axes
    return [{first: second, second: first}.get(axis, axis) for axis in range(rank)]


def _listed_axes(node: Node) -> set[int]:
    """Return the axes that a function's `dim` names."""
    listed = node.argument(1, "dim", node.kwargs.get("axis"))
    axes = listed if type(listed) is tuple else (listed,)
    return {axis % len(node.inputs[0].shape) for axis in axes if type(axis) is int}
