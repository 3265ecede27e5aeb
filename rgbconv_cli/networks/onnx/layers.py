"""A graph's nodes as layers: those that depend on the image's values."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import Any

import onnx

from rgbconv_cli.networks.onnx import operators as ops
from rgbconv_cli.networks.onnx.graph_node import Axes, GraphNode
from rgbconv_cli.networks.onnx.names import Namer, is_folded, modules_of
from rgbconv_cli.networks.onnx.runtime import Graph, inputs_of
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import INPUT, Content, Layer, Reach, Unsupported

_FIRST, _LAST = (0, 1, 2), (2, 0, 1)  # Where the maps lie: before the height and width, or after.


def varying_nodes(graph: Graph) -> list[Any]:
    """Without those that work on weights or on shapes alone."""
    values, nodes = {graph.input_name}, []
    for node in graph.model.graph.node:
        if node.op_type not in ("Shape", "Size") and not values.isdisjoint(inputs_of(node)):
            nodes.append(node)
            values.update(filter(None, node.output))
    return nodes


def obstacles(graph: Graph) -> dict[str, str]:
    """For each tensor that cannot be computed, what the runtime lacks."""
    blocked = {name: f"a value for its further input {name}" for name in graph.other_inputs}
    for node in graph.model.graph.node:
        domain = "" if node.domain == "ai.onnx" else node.domain
        cause = next((blocked[name] for name in inputs_of(node) if name in blocked), None)
        if not (cause or domain.startswith("com.microsoft") or onnx.defs.has(node.op_type, domain)):
            cause = "its operator " + f"{domain}:{node.op_type}".lstrip(":")
        if cause:
            blocked |= dict.fromkeys(filter(None, node.output), cause)
    return blocked


def used_outputs(graph: Graph, nodes: list[Any]) -> list[tuple[Any, str]]:
    """Each node with its first output, and with any other that something reads."""
    read = {name for node in graph.model.graph.node for name in inputs_of(node)}
    read |= {value.name for value in graph.model.graph.output}
    return [
        (node, value)
        for node in nodes
        for value in node.output
        if value and (value == node.output[0] or value in read)
    ]


class Layers:
    """`shapes` are the stored ones for one image, of shape `image`."""

    def __init__(self, graph: Graph, image: Shape, shapes: Mapping[str, Shape]) -> None:
        self.graph, self.shapes = graph, shapes
        self.by_name: dict[str, Layer] = {}
        self.of_value = {graph.input_name: INPUT}
        self._axes = {graph.input_name: graph.input_axes}
        self._sizes = {image[1:]}  # The heights and widths of the maps so far.
        self._pooled: set[str] = set()  # Tensors that have one place, whatever the image's size.
        self._outputs = {value.name for value in graph.model.graph.output}
        nodes, blocked = varying_nodes(graph), obstacles(graph)
        for node in reversed(nodes):
            if node.op_type in ops.RENAMING and node.output[0] in self._outputs:
                self._outputs.add(node.input[0])
        self._namer = Namer(nodes)
        modules: dict[str, str] = {}
        own_names: dict[str, str] = {}
        for node, value in used_outputs(graph, nodes):
            self._take(node, value, blocked.get(value))
            own_names.setdefault(node.name, self.of_value[value])
            modules |= dict.fromkeys(modules_of(node), self.of_value[value])  # Its last node wins.
            if node.op_type == "ReduceMean" and len(self.shapes.get(value, ())) == 2:
                modules["flatten1"] = self.of_value[value]  # Release 0.1.0 listed it as two layers.
        names = modules | self.of_value | own_names
        self.aliases = {alias: name for alias, name in names.items() if alias and name != INPUT}

    def _take(self, node: Any, value: str, obstacle: str | None) -> None:
        data = [name for name in inputs_of(node) if name in self.of_value]
        sources = tuple(dict.fromkeys(self.of_value[name] for name in data))
        is_renamed = node.op_type in ops.RENAMING and value == node.output[0] and not obstacle
        if is_renamed and (sources != (INPUT,) or value not in self._outputs):
            self.of_value[value] = sources[0]
            self._axes[value] = self._axes.get(data[0], Axes(False))
            if data[0] in self._pooled:
                self._pooled.add(value)
            return
        layer = Unsupported(reason=obstacle) if obstacle else self._layer(node, value, data)
        name = self._namer.name(node, layer.type)
        if isinstance(layer, GraphNode) and layer.type == "conv":
            layer = replace(layer, result=layer.result._replace(conv=name))
        self.by_name[name], self.of_value[value] = replace(layer, name=name, sources=sources), name

    def _layer(self, node: Any, value: str, data: list[str]) -> GraphNode:
        operator, shape = node.op_type, self.shapes.get(value, ())
        axes = self._axes[value] = self._axes_of(node, shape, data)
        reach = self._reach(node, value, data[0])
        if reach == "whole" or self._pooled.issuperset(data):
            self._pooled.add(value)
        if axes.order:
            self._sizes.add(axes.shape(shape)[1:])
        result = self._content(value, axes)
        weights, bias = self._parameters(node)
        weight_shape, biases = self.shapes.get(weights, ()), prod(self.shapes.get(bias, (0,)))
        operation = ops.type_of(operator)
        if operator == "ReduceMean" and reach == "whole":
            operation = "global_avgpool"
        elif operator == "Reshape" and result.kind == "vector":
            operation = "flatten"
        elif operator == "MatMul" and not weights:
            operation = "matmul"
        is_plumbing = operator in ops.PLUMBING and operation != "flatten"
        return GraphNode(
            operation=operation,
            value=value,
            result=result,
            axes=axes,
            is_hidden=(is_plumbing or not shape) and value not in self._outputs,
            is_folded=is_folded(node),
            weights_tensor=weights,
            bias_tensor=bias,
            weight_shape=weight_shape,
            biases=biases,
            window=ops.window_of(node, weight_shape) if operator in ops.CONVS | ops.POOLS else None,
            reach=reach,
            taps=ops.taps_of(node, weight_shape) if operator in ops.ENLARGING else 0,
            terms=self._terms(node, shape, weight_shape, biases),
        )

    def _content(self, value: str, axes: Axes) -> Content:
        if value not in self.shapes:
            return Content("array", 1)
        length, *others = axes.shape(self.shapes[value])
        is_pooled = value in self._pooled or not self.shapes[value]
        is_list = not others and (axes.has_batch or is_pooled)
        # Some classifiers end in a map of 1×1 for each class.
        if is_list or (others == [1, 1] and is_pooled and value in self._outputs):
            return Content("vector", length=length)
        return Content("maps", length) if axes.order else Content("array", 1)

    def _terms(self, node: Any, shape: Shape, weight_shape: Shape, biases: int) -> int | str:
        terms = 1 if weight_shape else 0
        if node.op_type in ops.CONVS:
            terms = prod(weight_shape[1:])
        elif node.op_type == "ConvTranspose":
            places = prod(self.shapes.get(node.input[0], ())[2:])
            terms = prod(weight_shape) * places // max(prod(shape[1:]), 1)
        elif node.op_type in ops.PRODUCTS and weight_shape:
            terms = prod(weight_shape) // max((1, *shape)[-1], 1)
        elif node.op_type in ops.PRODUCTS:
            return str(node.input[0])
        return terms + (1 if biases and node.op_type != "Concat" else 0)

    def _parameters(self, node: Any) -> tuple[str, str]:
        """The names of its weights and of its bias, where it has them."""
        stored = ["" if name in self.of_value else name for name in [*node.input, *[""] * 10]]
        if node.op_type in ops.PARAMETERS:
            weights, bias = (stored[at] for at in ops.PARAMETERS[node.op_type])
            return weights, bias
        if node.op_type in ops.WITH_CONSTANTS:
            for name in stored:
                if prod(self.shapes.get(name, ())) > 1:
                    return "", name
        return "", ""

    def _axes_of(self, node: Any, shape: Shape, data: list[str]) -> Axes:
        is_batched = self.graph.input_axes.has_batch or len(shape) != 3
        has_batch = len(shape) > 1 and shape[0] == self.graph.batch and is_batched
        rest, operator = shape[1:] if has_batch else shape, node.op_type
        if len(rest) == 2 and has_batch and rest in self._sizes:
            return Axes(True, _FIRST)
        if len(rest) != 3 or 0 in rest:
            return Axes(has_batch)
        if has_batch and operator in ops.CONVS | ops.POOLS | ops.GLOBAL | {"ConvTranspose"}:
            return Axes(True, _FIRST)
        may_keep_axes = operator not in ("Reshape", "MatMul")
        for name in data:
            before, rank = self._axes.get(name, Axes()), len(self.shapes.get(name, ()))
            is_alike = before.order and before.has_batch == has_batch and rank == len(shape)
            if may_keep_axes and is_alike:
                if operator != "Transpose":
                    return before
                turn = list(ops.attributes_of(node).get("perm", ()))
                if len(turn) == 4 and turn[0] == 0:
                    return Axes(True, tuple(turn.index(axis + 1) - 1 for axis in before.order))
        # After a reshape, only the sizes tell.
        for order in (_FIRST, _LAST):
            height, width = rest[order[1]], rest[order[2]]
            is_in_scale = any(height * across == width * down for down, across in self._sizes)
            if (has_batch and is_in_scale) or (height, width) in self._sizes:
                return Axes(has_batch, order)
        return Axes(has_batch)

    def _reach(self, node: Any, value: str, source: str) -> Reach:
        operator = node.op_type
        before, after = (self._axes.get(name, Axes(False)) for name in (source, value))
        old, new = (
            before.shape(self.shapes.get(source, ())),
            after.shape(self.shapes.get(value, ())),
        )
        is_same_size = bool(before.order and after.order) and old[1:] == new[1:]
        is_vector = len(new) == 1 and after.has_batch
        if operator in ops.CONVS | ops.POOLS | ops.ENLARGING:
            return "near" if before.order and after.order else "unknown"
        if operator in ops.GLOBAL or (operator in ops.PRODUCTS and is_vector):
            return "whole"
        if operator in ops.REDUCTIONS and before.order and not is_same_size:
            return "whole" if prod(new) == old[0] else "unknown"
        # A channel shuffle goes by way of five axes, and leaves the last two alone.
        keeps_places = is_same_size or (len(new) > 2 and old[-2:] == new[-2:] in self._sizes)
        if is_vector or (operator in ops.IN_PLACE and (operator != "Reshape" or keeps_places)):
            return "near"
        # What is left works along one axis, which must be that of the maps.
        axis = ops.attributes_of(node).get("axis", -1) % 4 - 1
        if operator in ("Softmax", "LayerNormalization", "MatMul"):
            return "near" if is_same_size and axis == before.order[0] else "unknown"
        return (
            "near"
            if is_same_size and operator in ops.REDUCTIONS | {"Slice", "Split"}
            else "unknown"
        )
