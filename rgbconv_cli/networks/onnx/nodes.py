"""Reading and ordering the nodes of an ONNX graph.

As in ONNX's own documents, a value is a named tensor that a node reads or makes.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from onnx import GraphProto, ModelProto, NodeProto
from onnx.helper import get_attribute_value

from rgbconv_cli.errors import UsageError

STANDARD_DOMAINS = ("", "ai.onnx")
RUNTIME_DOMAIN = "com.microsoft"  # That of ONNX Runtime's own operators.


def operator_of(node: NodeProto) -> str:
    """Return a node's operator. One of another domain gets that in front, as in my.ops:Conv."""
    if node.domain in (*STANDARD_DOMAINS, RUNTIME_DOMAIN):
        return node.op_type
    return f"{node.domain}:{node.op_type}"


def attributes_of(node: NodeProto) -> dict[str, Any]:
    """Return a node's attributes by name, with texts as str."""
    values = {attribute.name: get_attribute_value(attribute) for attribute in node.attribute}
    return {
        name: value.decode(errors="replace") if isinstance(value, bytes) else value
        for name, value in values.items()
    }


def input_at(node: NodeProto, position: int | None) -> str:
    """Return the name of one input, or "" if the node leaves it out."""
    return node.input[position] if position is not None and position < len(node.input) else ""


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    """Yield a node's branches, or the body of its loop."""
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def all_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """Yield these nodes, and those in their branches and loops."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)


def nodes_of_model(model: ModelProto) -> Iterator[NodeProto]:
    """Yield every node of a model, also those in its functions."""
    yield from all_nodes(model.graph.node)
    for function in model.functions:
        yield from all_nodes(function.node)


def inputs_of(node: NodeProto) -> list[str]:
    """List the values that a node reads, with those that its branches and loops read outside."""
    names = list(node.input)
    for graph in subgraphs(node):
        local_names = {value.name for value in graph.input}
        local_names.update(tensor.name for tensor in graph.initializer)
        local_names.update(name for inner in graph.node for name in inner.output)
        read = [name for inner in graph.node for name in inputs_of(inner)]
        read += [value.name for value in graph.output]
        names += [name for name in read if name not in local_names]
    return [name for name in names if name]


def sort_nodes(graph: GraphProto) -> None:
    """Put each node after those that it reads, and otherwise keep their order.

    ONNX demands this order. But ONNX Runtime does not, and its own tools write files without it.
    """
    nodes = list(graph.node)
    makers = {name: index for index, node in enumerate(nodes) for name in node.output}
    waits_for = [{makers[name] for name in inputs_of(node) if name in makers} for node in nodes]
    readers = defaultdict(list)
    for index, awaited in enumerate(waits_for):
        for maker in awaited:
            readers[maker].append(index)

    ready = [index for index, awaited in enumerate(waits_for) if not awaited]
    order = []
    while ready:
        index = heapq.heappop(ready)
        order.append(index)
        for reader in readers[index]:
            waits_for[reader].remove(index)
            if not waits_for[reader]:
                heapq.heappush(ready, reader)
    if len(order) < len(nodes):
        raise UsageError(
            "not a valid ONNX model: its nodes read each other in a circle", "Export it again."
        )
    if order != sorted(order):
        in_order = GraphProto(node=[nodes[index] for index in order])
        del graph.node[:]
        graph.node.extend(in_order.node)
    for node in graph.node:
        for subgraph in subgraphs(node):
            sort_nodes(subgraph)
