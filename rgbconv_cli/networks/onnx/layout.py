"""Working out what each value of a graph holds: maps, a vector or another array.

A graph does not say which axes are the height and the width, so they are followed from the input.
"""

from collections.abc import Collection, Mapping, Sequence
from math import prod

from onnx import NodeProto

from rgbconv_cli.networks.external.layer import CHANNELS_FIRST, TensorAxes, axes_by_sizes
from rgbconv_cli.networks.onnx import operators
from rgbconv_cli.networks.onnx.graph import Graph
from rgbconv_cli.networks.onnx.nodes import attributes_of, operator_of
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import Content, Reach

_GIVE_CHANNELS_FIRST = {
    *operators.CONVS,
    *operators.POOLS,
    *operators.GLOBAL_POOLS,
    "ConvTranspose",
}
_ALONG_ONE_AXIS = ("Softmax", "LayerNormalization", "SimplifiedLayerNormalization", "MatMul")
_UNKNOWN_AXES = TensorAxes(has_batch=False)


class ValueLayouts:
    """The axes of a graph's values. Each value is added after those that it is made from.

    `shapes` are the graph's own shapes for one image of `image_shape`.
    """

    def __init__(self, graph: Graph, image_shape: Shape, shapes: Mapping[str, Shape]) -> None:
        self._graph = graph
        self._shapes = shapes
        self._axes = {graph.input_name: graph.input_axes}
        self._map_sizes = {image_shape[1:]}  # The heights and widths of the maps so far.
        self._pooled: set[str] = set()  # Values that have one place, whatever the image's size.

    def axes(self, value: str) -> TensorAxes:
        return self._axes.get(value, _UNKNOWN_AXES)

    def add_copy(self, value: str, source: str) -> None:
        """Add a value that is another name for an earlier one."""
        self._axes[value] = self.axes(source)
        if source in self._pooled:
            self._pooled.add(value)

    def add(self, node: NodeProto, value: str, sources: Sequence[str]) -> Reach:
        """Add a value that a node makes from these sources, and say where it reads them."""
        axes = self._find_axes(node, self._shapes.get(value, ()), sources)
        self._axes[value] = axes
        reach = self._reach(node, value, sources[0])
        if reach == "whole" or self._pooled.issuperset(sources):
            self._pooled.add(value)
        if axes.order:
            self._map_sizes.add(self._shown_shape(value)[1:])
        return reach

    def content(self, value: str, outputs: Collection[str]) -> Content:
        """Say whether a value holds maps, a vector or another array."""
        if value not in self._shapes or value in self._graph.non_tensors:
            return Content("array", 1)
        axes = self.axes(value)
        length, *other_sizes = self._shown_shape(value)
        is_pooled = value in self._pooled or not self._shapes[value]
        if not other_sizes and (axes.has_batch or is_pooled):
            return Content("vector", length=length)
        # Some classifiers end in a map of 1×1 for each class.
        if other_sizes == [1, 1] and is_pooled and value in outputs:
            return Content("vector", length=length)
        return Content("maps", length) if axes.order else Content("array", 1)

    def _shown_shape(self, value: str) -> Shape:
        return self.axes(value).shape(self._shapes.get(value, ()))

    def _find_axes(self, node: NodeProto, shape: Shape, sources: Sequence[str]) -> TensorAxes:
        may_have_batch = self._graph.input_axes.has_batch or len(shape) != 3
        has_batch = may_have_batch and len(shape) > 1 and shape[0] == self._graph.batch
        sizes = shape[1:] if has_batch else shape
        if has_batch and len(sizes) == 2 and sizes in self._map_sizes:  # It is a single map.
            return TensorAxes(True, CHANNELS_FIRST)
        if len(sizes) != 3 or 0 in sizes:
            return TensorAxes(has_batch)
        operator = operator_of(node)
        if has_batch and operator in _GIVE_CHANNELS_FIRST:
            return TensorAxes(True, CHANNELS_FIRST)
        if operator not in ("Reshape", "MatMul"):
            for source in sources:
                axes = self.axes(source)
                has_same_rank = len(self._shapes.get(source, ())) == len(shape)
                if not (axes.order and axes.has_batch == has_batch and has_same_rank):
                    continue
                if operator != "Transpose":
                    return axes
                if transposed := _transposed_axes(node, axes):
                    return transposed
        return axes_by_sizes(sizes, self._map_sizes, has_batch=has_batch)

    def _reach(self, node: NodeProto, value: str, source: str) -> Reach:
        """Say whether each number of a value comes from near its own place, or from everywhere."""
        operator = operator_of(node)
        old_axes = self.axes(source)
        old_shape = self._shown_shape(source)
        new_shape = self._shown_shape(value)
        are_maps = bool(old_axes.order and self.axes(value).order)
        is_same_size = are_maps and old_shape[1:] == new_shape[1:]
        is_vector = len(new_shape) == 1 and self.axes(value).has_batch

        if operator in operators.CONVS | operators.POOLS | operators.RESIZING:
            return "near" if are_maps else "unknown"
        if operator in operators.GLOBAL_POOLS or (operator in operators.PRODUCTS and is_vector):
            return "whole"
        if operator in operators.REDUCTIONS and old_axes.order and not is_same_size:
            has_one_number_per_map = prod(new_shape) == old_shape[0]
            return "whole" if has_one_number_per_map else "unknown"
        if is_vector:
            # No operator can widen the field of a value that sees the whole image already.
            return "near" if operator in operators.IN_PLACE or source in self._pooled else "unknown"
        if operator == "Reshape":
            # A channel shuffle goes by way of five axes, and leaves the last two alone.
            size = new_shape[-2:]
            keeps_size = len(new_shape) > 2 and size == old_shape[-2:] and size in self._map_sizes
            return "near" if is_same_size or keeps_size else "unknown"
        if operator in operators.IN_PLACE:
            return "near"
        if not is_same_size:
            return "unknown"
        if operator in _ALONG_ONE_AXIS:
            # This counts the four axes from the one after the batch.
            axis = attributes_of(node).get("axis", -1) % 4 - 1
            return "near" if axis == old_axes.order[0] else "unknown"
        return "near" if operator in operators.REDUCTIONS | {"Slice", "Split"} else "unknown"


def _transposed_axes(node: NodeProto, axes: TensorAxes) -> TensorAxes | None:
    """Follow the axes of maps through a Transpose that leaves the batch in front."""
    permutation = list(attributes_of(node).get("perm", ()))
    if len(permutation) != 4 or permutation[0] != 0:
        return None
    without_batch = [axis - 1 for axis in permutation[1:]]
    return TensorAxes(True, tuple(without_batch.index(axis) for axis in axes.order))
