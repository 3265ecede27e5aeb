"""Turning a graph's nodes into layers. Only nodes that depend on the image's values become one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

import onnx
from onnx import NodeProto

from rgbconv_cli.networks.external.layer import Part
from rgbconv_cli.networks.external.tokens import fold_tokens
from rgbconv_cli.networks.onnx import operators
from rgbconv_cli.networks.onnx.graph import Graph
from rgbconv_cli.networks.onnx.layout import ValueLayouts
from rgbconv_cli.networks.onnx.names import LayerNamer, is_folded, modules_of
from rgbconv_cli.networks.onnx.node_layer import NodeLayer
from rgbconv_cli.networks.onnx.nodes import (
    STANDARD_DOMAINS,
    attributes_of,
    input_at,
    inputs_of,
    operator_of,
)
from rgbconv_cli.networks.onnx.runtime import has_operator
from rgbconv_cli.networks.onnx.windows import movement_of, window_of
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import INPUT, Content, Layer, Reach, Unsupported


def values_to_measure(graph: Graph) -> list[str]:
    """List the values whose shapes are needed to describe the layers that can run."""
    obstacles = _obstacles(graph)
    values = []
    for node, value in _used_outputs(graph, _varying_nodes(graph)):
        if value not in obstacles:
            values += [value, *_factors(node), *_joined_values(node)]
    return values


class LayerBuilder:
    """Builds a graph's layers, given the graph's own shapes for one image of `image_shape`."""

    def __init__(self, graph: Graph, image_shape: Shape, shapes: Mapping[str, Shape]) -> None:
        self.layers: list[Layer] = []
        self.layer_of_value = {graph.input_name: INPUT}
        self._graph = graph
        self._shapes = shapes
        self._layouts = ValueLayouts(graph, image_shape, shapes)
        # The scales and zero points that dynamic quantisation works out, and their products.
        self._quantisation_values: set[str] = set()
        nodes = _varying_nodes(graph)
        self._outputs = _output_values(graph, nodes)
        self._namer = LayerNamer(nodes)

        obstacles = _obstacles(graph)
        layer_of_node: dict[str, str] = {}
        layer_of_module: dict[str, str] = {}
        for node, value in _used_outputs(graph, nodes):
            self._add(node, value, obstacles.get(value))
            layer_of_node.setdefault(node.name, self.layer_of_value[value])
            for module in modules_of(node):  # A module stands for its last node.
                layer_of_module[module] = self.layer_of_value[value]
        self.layers = fold_tokens(self.layers, image_shape)
        aliases = layer_of_module | self.layer_of_value | layer_of_node
        self.aliases = {alias: name for alias, name in aliases.items() if alias and name != INPUT}

    def _add(self, node: NodeProto, value: str, obstacle: str | None) -> None:
        """Add the layer for one output of a node, unless that only renames an earlier value."""
        inputs = self._varying_inputs(node, value)
        sources = tuple(dict.fromkeys(self.layer_of_value[name] for name in inputs))
        only_renames = operator_of(node) in operators.RENAMING and value == node.output[0]
        is_whole_model = sources == (INPUT,) and value in self._outputs
        if only_renames and not obstacle and not is_whole_model:
            self.layer_of_value[value] = sources[0]
            self._layouts.add_copy(value, inputs[0])
            return
        layer = Unsupported(reason=obstacle) if obstacle else self._describe(node, value, inputs)
        name = self._namer.name(node, layer.type)
        if isinstance(layer, NodeLayer) and layer.type == "conv":
            layer = replace(layer, result=layer.result._replace(conv=name))
        self.layers.append(replace(layer, name=name, sources=sources))
        self.layer_of_value[value] = name

    def _varying_inputs(self, node: NodeProto, value: str) -> list[str]:
        """List the inputs that a layer reads its values from.

        A quantisation's scale depends on the whole image. But it only sets the precision of the
        other values, so it must not widen their receptive field.
        """
        varying = [name for name in inputs_of(node) if name in self.layer_of_value]
        without_scales = [name for name in varying if name not in self._quantisation_values]
        is_new_scale = node.op_type == "DynamicQuantizeLinear" and value != node.output[0]
        if is_new_scale or not without_scales:
            self._quantisation_values.add(value)
        return without_scales or varying

    def _describe(self, node: NodeProto, value: str, inputs: Sequence[str]) -> NodeLayer:
        operator = operator_of(node)
        is_scale = value in self._quantisation_values
        reach = self._layouts.add(node, value, inputs)
        axes = self._layouts.axes(value)
        content = self._layouts.content(value, self._outputs)
        weights, bias = ("", "") if is_scale else self._parameters(node)
        factors = _factors(node)
        filter_shape = self._shapes.get(factors[-1], ()) if factors else ()

        has_window = operator in operators.CONVS | operators.POOLS
        window = window_of(node, filter_shape) if has_window else None
        movement = movement_of(node, self._graph, axes, filter_shape)
        is_followed = window or movement or not (has_window or operator in operators.RESIZING)
        if is_scale or not is_followed:
            reach = "unknown"

        operation = _layer_type(node, reach, content, has_weights=bool(weights))
        only_rearranges = operator in operators.REARRANGING and operation != "flatten"
        has_no_axes = not self._shapes.get(value)
        return NodeLayer(
            operator=operator,
            operation=operation,
            value=value,
            result=content,
            axes=axes,
            stored_shape=self._shapes.get(value, ()),
            parts=tuple(
                Part(self.layer_of_value.get(name, ""), self._shapes.get(name, ()))
                for name in _joined_values(node)
            ),
            is_hidden=(only_rearranges or has_no_axes or is_scale) and value not in self._outputs,
            is_folded=is_folded(node),
            is_counted=operators.can_be_counted(node),
            weights_tensor=weights,
            bias_tensor=bias,
            weight_shape=self._shapes.get(weights, ()),
            biases=prod(self._shapes[bias]) if bias in self._shapes else 0,
            factors=factors,
            summed_axis=0 if operator in operators.PRODUCTS and _transposes_input(node) else -1,
            reach=reach,
            window=window,
            movement=movement,
        )

    def _parameters(self, node: NodeProto) -> tuple[str, str]:
        """Return the names of a node's weights and of its bias. Either is "" if there is none."""
        operator = operator_of(node)
        if positions := operators.PARAMETER_INPUTS.get(operator):
            weights = self._if_stored(input_at(node, positions.weights))
            if operator in operators.PRODUCTS and not weights:  # They may stand on the left.
                weights = self._if_stored(input_at(node, 0))
            return weights, self._if_stored(input_at(node, positions.bias))
        if operator in operators.WITH_CONSTANTS:
            for name in node.input:
                if self._if_stored(name) and prod(self._shapes.get(name, ())) > 1:
                    return "", name
        return "", ""

    def _if_stored(self, value: str) -> str:
        return "" if value in self.layer_of_value else value


def _layer_type(node: NodeProto, reach: Reach, content: Content, *, has_weights: bool) -> str:
    """Name a layer's type after what the node does here."""
    operator = operator_of(node)
    if operator == "ReduceMean" and reach == "whole":
        return "global_avgpool"
    if operator == "Reshape" and content.kind == "vector":
        return "flatten"
    if operator == "MatMul" and not has_weights:
        return "matmul"
    return operators.layer_type_of(node)


def _factors(node: NodeProto) -> tuple[str, ...]:
    """Name the two tensors that a convolution or a matrix product multiplies."""
    operator = operator_of(node)
    if operator not in operators.SUMS_OF_PRODUCTS:
        return ()
    return input_at(node, 0), input_at(node, operators.PARAMETER_INPUTS[operator].weights)


def _joined_values(node: NodeProto) -> Sequence[str]:
    return list(node.input) if operator_of(node) == "Concat" else []


def _transposes_input(node: NodeProto) -> bool:
    return bool(attributes_of(node).get("transA"))


def _varying_nodes(graph: Graph) -> list[NodeProto]:
    """List the nodes that depend on the image's values, and not on weights or shapes alone."""
    varying = {graph.input_name}
    nodes = []
    for node in graph.model.graph.node:
        if node.op_type not in operators.MEASURING and not varying.isdisjoint(inputs_of(node)):
            nodes.append(node)
            varying.update(node.output)
    return nodes


def _used_outputs(graph: Graph, nodes: Sequence[NodeProto]) -> list[tuple[NodeProto, str]]:
    """Pair each node with its first output, and with any other that something reads."""
    read = {name for node in graph.model.graph.node for name in inputs_of(node)}
    read.update(value.name for value in graph.model.graph.output)
    return [
        (node, value)
        for node in nodes
        for value in node.output
        if value and (value == node.output[0] or value in read)
    ]


def _output_values(graph: Graph, nodes: Sequence[NodeProto]) -> set[str]:
    """Find the graph's outputs, and the values that they are only other names for."""
    outputs = {value.name for value in graph.model.graph.output}
    for node in reversed(nodes):
        if operator_of(node) in operators.RENAMING and node.output[0] in outputs:
            outputs.add(node.input[0])
    return outputs


def _obstacles(graph: Graph) -> dict[str, str]:
    """Find the values that cannot be computed, each with the reason."""
    obstacles = {
        name: f"rgbconv has no value for the model's further input {name}"
        for name in graph.other_inputs
    }
    for node in graph.model.graph.node:
        reason = next((obstacles[name] for name in inputs_of(node) if name in obstacles), None)
        if not reason and not _can_run(node, graph.model):
            reason = f"ONNX Runtime lacks its operator {operator_of(node)}"
        if reason:
            obstacles.update((value, reason) for value in node.output if value)
    return obstacles


def _can_run(node: NodeProto, model: onnx.ModelProto) -> bool:
    """Tell whether a node's operator is a standard one, a function or one of the runtime's own."""
    domains = STANDARD_DOMAINS if node.domain in STANDARD_DOMAINS else (node.domain,)
    if onnx.defs.has(node.op_type, domains[0]):
        return True
    for function in model.functions:
        if function.domain in domains and function.name == node.op_type:
            return True
    opsets = [opset.version for opset in model.opset_import if opset.domain in domains]
    return has_operator(domains[0], node.op_type, max(opsets, default=1))
