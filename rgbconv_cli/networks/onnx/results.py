"""An ONNX graph's tensors as the results of layers."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from rgbconv_cli.engine.convolution import relative_strengths
from rgbconv_cli.engine.maps import Array, Maps
from rgbconv_cli.engine.tensor import PlainArray, Tensor
from rgbconv_cli.errors import UsageError
from rgbconv_cli.networks.onnx.graph_node import GraphNode
from rgbconv_cli.networks.onnx.runtime import Graph
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.plan import Step


class _Filtered(Tensor):
    def __init__(self, stored: Array, weights: Array) -> None:
        super().__init__(stored)
        self._weights = weights

    def strengths(self) -> Array:
        return relative_strengths(self._weights)


def graph_results(
    graph: Graph, nodes: Sequence[GraphNode], steps: Sequence[Step], x: Maps, threads: int
) -> Iterator[tuple[Step, Maps]]:
    total = sum(prod(step.output_shape) for step in steps)
    limits.check("values of the layers", total, limits.HELD_VALUES, "Ask for fewer, or --resize.")
    arrays = graph.compute([node.value for node in nodes], x.compute(threads), threads)
    for node, step in zip(nodes, steps, strict=True):
        array = arrays.pop(0)
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "buif":
            raise UsageError(f"layer {node.name} gives no numbers", "Choose another --layer.")
        # A detector's number of boxes depends on the image.
        step = step._replace(output_shape=node.axes.shape(array.shape))
        array = array[0] if node.axes.has_batch else array
        if node.result.kind == "array" or not array.size:
            yield step, PlainArray(array)
            continue
        array = array.astype(np.float32, copy=False)
        if node.result.kind == "vector":
            yield step, Tensor(array.reshape(-1, 1, 1))
            continue
        maps = array.reshape((1, *array.shape)[-3:]).transpose(node.axes.order)
        weights = graph.weights.get(node.weights_tensor) if node.type == "conv" else None
        if weights is not None and weights.dtype.kind == "f" and weights.ndim == 4:
            yield step, _Filtered(maps, weights)
        else:
            yield step, Tensor(maps)
