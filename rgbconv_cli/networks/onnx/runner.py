"""ONNX Runtime behind the interface of a network."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rgbconv_cli.engine.forward import forward
from rgbconv_cli.engine.maps import Maps
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.networks.onnx.conv import as_conv
from rgbconv_cli.networks.onnx.graph_node import GraphNode
from rgbconv_cli.networks.onnx.results import graph_results
from rgbconv_cli.networks.onnx.runtime import Graph
from rgbconv_cli.pipeline.runner import Runner
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import INPUT, Conv, Layer
from rgbconv_cli.planning.plan import Plan, Step


class OnnxRunner(Runner):
    is_external = True

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.input_name = graph.input_name

    def results(
        self, layers: Sequence[Layer], plan: Plan, x: Tensor, wanted: Sequence[str], threads: int
    ) -> Iterator[tuple[Step, Maps]]:
        last = layers[-1]
        if isinstance(last, Conv) and last.name in wanted:  # Options have changed this layer.
            if last.sources != (INPUT,):
                _, source = next(self.results(layers, plan, x, last.sources, threads))
                assert isinstance(source, Tensor)
                x = source
            alone = replace(last, sources=(INPUT,))
            return forward([alone], Plan(x.shape, plan.steps[-1:]), x, wanted, threads)
        nodes = [layer for layer in layers if layer.name in wanted and isinstance(layer, GraphNode)]
        steps = [step for step in plan.steps if step.name in wanted]
        return graph_results(self.graph, nodes, steps, x, threads)

    def layers_for(self, layers: Sequence[Layer], input_shape: Shape) -> Sequence[Layer]:
        values = [layer.value for layer in layers if isinstance(layer, GraphNode)]
        shapes = self.graph.shapes(input_shape, values)
        return [
            replace(layer, stored_shapes=shapes) if isinstance(layer, GraphNode) else layer
            for layer in layers
        ]

    def conv(self, layer: Layer) -> Conv | None:
        return as_conv(self.graph, layer) if isinstance(layer, GraphNode) else super().conv(layer)

    def fingerprint(self) -> tuple[object, ...]:
        return self.graph.contents()
