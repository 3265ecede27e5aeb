"""A Conv node of an ONNX model as a conv layer, to be explained or saved as a kernel."""

import numpy as np

from rgbconv_cli.networks.onnx.graph_node import GraphNode
from rgbconv_cli.networks.onnx.runtime import Graph
from rgbconv_cli.planning.layers import Conv


def as_conv(graph: Graph, layer: GraphNode) -> Conv | None:
    """None unless it is 2-D, with floats for weights that do not depend on the image."""
    node = next(node for node in graph.model.graph.node if layer.value in node.output)
    if node.op_type != "Conv" or not layer.window or not layer.weights_tensor:
        return None
    weights = graph.constant(layer.weights_tensor)
    bias = graph.constant(layer.bias_tensor) if layer.bias_tensor else None
    if weights is None or (bias is None and any(node.input[2:])):
        return None
    groups = next((one.i for one in node.attribute if one.name == "group"), 1)
    return Conv(
        name=layer.name,
        sources=layer.sources,
        weights=weights.astype(np.float32),
        bias=None if bias is None else tuple(bias.ravel().tolist()),
        has_bias=bias is not None,
        filters=len(weights),
        window=layer.window,
        groups=groups,
        in_channels=weights.shape[1] * groups,
    )
