"""ONNX Runtime behind the interface of a network."""

from collections.abc import Sequence

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.networks.external.layer import ExternalLayer
from rgbconv_cli.networks.external.runner import ExternalRunner
from rgbconv_cli.networks.external.tokens import with_grids_for
from rgbconv_cli.networks.onnx.graph import Graph
from rgbconv_cli.networks.onnx.node_layer import NodeLayer
from rgbconv_cli.networks.onnx.nodes import attributes_of, input_at
from rgbconv_cli.networks.onnx.operators import QUANTISED_CONVS
from rgbconv_cli.networks.onnx.quantisation import quantisation_of
from rgbconv_cli.pipeline.runner import Quantisation, Runner
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import Conv, Layer, Unsupported


class OnnxRunner(ExternalRunner):
    """Computes the layers of an ONNX graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.input_name = graph.input_name

    def compute(self, layers: Sequence[ExternalLayer], image: Floats, threads: int) -> list[Array]:
        return self.graph.compute(_values_of(layers), image, threads)

    def layers_for(self, layers: Sequence[Layer], input_shape: Shape) -> Sequence[Layer]:
        nodes = [layer for layer in layers if isinstance(layer, NodeLayer)]
        values = [value for layer in nodes for value in (layer.value, *layer.factors)]
        shapes = self.graph.shapes(input_shape, values)
        sized = [
            layer.with_shapes(shapes) if isinstance(layer, NodeLayer) else layer for layer in layers
        ]
        return with_grids_for(sized, input_shape)

    def filters(self, layer: ExternalLayer) -> Array | None:
        weights = self.graph.weights.get(layer.weights_tensor)
        if layer.type != "conv" or weights is None:
            return None
        return weights if weights.dtype.kind == "f" and weights.ndim == 4 else None

    def conv(self, layer: Layer) -> Conv | None:
        if not isinstance(layer, NodeLayer):
            return super().conv(layer)
        if layer.operator != "Conv" or not layer.window or not layer.weights_tensor:
            return None
        node = next(node for node in self.graph.model.graph.node if layer.value in node.output)
        weights = self.graph.constant(layer.weights_tensor)
        bias = self.graph.constant(layer.bias_tensor) if layer.bias_tensor else None
        has_bias = bool(input_at(node, 2))
        if weights is None or (has_bias and bias is None):
            return None
        groups = attributes_of(node).get("group", 1)
        return Conv(
            name=layer.name,
            sources=layer.sources,
            weights=weights.astype(np.float32),
            bias=None if bias is None else tuple(bias.ravel().tolist()),
            has_bias=has_bias,
            filters=len(weights),
            window=layer.window,
            groups=groups,
            in_channels=weights.shape[1] * groups,
        )

    def why_no_conv(self, layer: Layer) -> str:
        if isinstance(layer, Unsupported):
            return f"it cannot run, because {layer.reason}"
        if not isinstance(layer, NodeLayer):
            return super().why_no_conv(layer)
        if layer.operator in QUANTISED_CONVS:
            return f"it is a {layer.operator}, whose weights and inputs are quantised integers"
        if layer.operator == "FusedConv":
            return "it is a FusedConv, which has its activation built in"
        if layer.operator == "ConvTranspose":
            return "it is a transposed convolution"
        if layer.operator != "Conv":
            return super().why_no_conv(layer)
        if not layer.window:
            return "it is not a 2-D convolution"
        return "it computes its weights or its bias from the image"

    def can_pad_same(self, layer: Layer) -> bool:
        """ONNX Runtime cannot pad a dilated window in this way."""
        if isinstance(layer, NodeLayer) and layer.window:
            return layer.window.dilation == (1, 1)
        return True

    def with_same_padding(self, layers: Sequence[Layer]) -> Runner:
        values = _values_of(layers)
        return OnnxRunner(
            self.graph.with_attributes(values, auto_pad="SAME_UPPER", pads=None, ceil_mode=None)
        )

    def with_eps(self, layers: Sequence[Layer], eps: float) -> Runner:
        return OnnxRunner(self.graph.with_attributes(_values_of(layers), epsilon=float(eps)))

    def with_batch_statistics(self, layers: Sequence[Layer]) -> Runner:
        """On a batch of one image, a batch norm in training mode is an instance norm."""
        values = _values_of(layers)
        graph = self.graph.with_attributes(values, momentum=None, training_mode=None, spatial=None)
        for node in graph.model.graph.node:
            if node.op_type == "BatchNormalization" and node.output[0] in values:
                node.op_type = "InstanceNormalization"
                del node.input[3:]  # The running mean and variance follow the weights and the bias.
        return OnnxRunner(graph)

    def quantisation(self, layer: Layer) -> Quantisation | None:
        return quantisation_of(self.graph, layer.value) if isinstance(layer, NodeLayer) else None

    def fingerprint(self) -> tuple[object, ...]:
        return self.graph.model.SerializeToString(), *self.graph.weights.values()


def _values_of(layers: Sequence[Layer]) -> list[str]:
    return [layer.value for layer in layers if isinstance(layer, NodeLayer)]
