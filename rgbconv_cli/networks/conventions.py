"""A network as another framework's defaults would run it."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from rgbconv_cli.errors import UsageError
from rgbconv_cli.networks.onnx.graph_node import GraphNode
from rgbconv_cli.networks.onnx.runner import OnnxRunner
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning.geometry import Sides
from rgbconv_cli.planning.layers import BatchNorm, Conv, Layer, Pool


def with_conventions(network: Network, same_padding: bool, eps: float | None) -> Network:
    names = {layer.name for layer in network.layers}
    if eps and not any(layer.type == "batchnorm" for layer in network.layers):
        problem = f"--eps: {network.name} has no batch norm, unless folded into its convs"
        raise UsageError(problem, "Leave it out.")
    if same_padding:
        if not any(map(pads_evenly, network.layers)):
            problem = f"--same-padding: no layer of {network.name} pads by a number of pixels"
            raise UsageError(problem, "Leave it out.")
        network = with_same_padding(network, names)
        if left := ", ".join(layer.name for layer in network.layers if pads_evenly(layer)):
            note = f"--same-padding cannot change an ONNX model's dilated layers: {left}"
            network = replace(network, notes=(*network.notes, note))
    return with_eps(network, names, eps) if eps else network


def pads_evenly(layer: Layer) -> bool:
    """By a number of pixels, as in PyTorch."""
    window = layer.window if isinstance(layer, Conv | Pool | GraphNode) else None
    return bool(window and isinstance(window.padding, Sides) and any(window.padding))


def with_same_padding(network: Network, names: Collection[str]) -> Network:
    changed = [
        replace(layer, window=layer.window._replace(padding="same", ceil_mode=False))
        for layer in network.layers
        if layer.name in names and isinstance(layer, Conv | Pool | GraphNode) and layer.window
        # ONNX Runtime cannot pad a dilated window this way.
        if pads_evenly(layer)
        and not (network.runner.is_external and layer.window.dilation != (1, 1))
    ]
    network = _with_attributes(network, changed, auto_pad="SAME_UPPER", pads=None, ceil_mode=None)
    return network.with_layers(changed)


def with_eps(network: Network, names: Collection[str], eps: float) -> Network:
    norms = [one for one in network.layers if one.name in names and one.type == "batchnorm"]
    changed = (replace(one, eps=eps) for one in norms if isinstance(one, BatchNorm))
    return _with_attributes(network, norms, epsilon=eps).with_layers(changed)


def _with_attributes(network: Network, layers: Sequence[Layer], **attributes: object) -> Network:
    """Set these on the layers' nodes, in a copy of the ONNX graph. None removes one."""
    if not isinstance(network.runner, OnnxRunner):
        return network
    graph = network.runner.graph
    from onnx.helper import make_attribute

    model = type(graph.model)()
    model.CopyFrom(graph.model)
    values = {layer.value for layer in layers if isinstance(layer, GraphNode)}
    for node in model.graph.node:
        if values.intersection(node.output):
            for old in [one for one in node.attribute if one.name in attributes]:
                node.attribute.remove(old)
            node.attribute.extend(make_attribute(*one) for one in attributes.items() if one[1])
    edited = type(graph)(model, graph.weights, graph.input_axes, graph.batch, graph.other_inputs)
    return replace(network, runner=OnnxRunner(edited))


def shifted_by_same(layers: Sequence[Layer]) -> list[str]:
    return [
        layer.name
        for layer in layers
        if isinstance(layer, Conv | Pool | GraphNode) and layer.window
        if pads_evenly(layer) and layer.window.stride != (1, 1)
    ]
