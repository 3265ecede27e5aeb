"""Reading an ONNX file into a graph of one image, with its weights set apart."""

import os
from collections.abc import Iterator
from functools import cache
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError
from rgbconv_cli.networks.onnx.graph_node import Axes
from rgbconv_cli.networks.onnx.runtime import Graph, all_nodes, subgraphs
from rgbconv_cli.planning import limits

# Smaller tensors stay in the graph, where shape inference may need their values.
_LEAST_WEIGHTS = 128
_PLAIN_TYPES = (
    TensorProto.FLOAT,
    TensorProto.FLOAT16,
    TensorProto.DOUBLE,
    TensorProto.INT8,
    TensorProto.UINT8,
)
_PIXEL_TYPES = (*_PLAIN_TYPES, TensorProto.UINT16, TensorProto.INT32, TensorProto.INT64)
_ONE_IMAGE = "rgbconv runs models of one image."


def read_graph(path: str) -> tuple[Graph, list[str]]:
    """With the files that it was read from."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    if not model.opset_import or not model.graph.output:
        raise UsageError("not a valid ONNX model: it has no graph", "Export it again.")
    limits.check("nodes", _count_nodes(model), limits.GRAPH_NODES)
    if model.functions:
        from onnx.inliner import inline_local_functions

        model = inline_local_functions(model)
    graph = model.graph
    _make_constants_initializers(graph)
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in stored]
    if not inputs:
        raise UsageError("it has no input", _ONE_IMAGE)
    image = onnx.ValueInfoProto()
    image.CopyFrom(next((one for one in inputs if _rank(one) == 4), inputs[0]))
    others = tuple(value.name for value in inputs if value.name != image.name)
    del graph.input[:], graph.value_info[:]  # Stated shapes hold for one size of image only.
    graph.input.append(image)
    model.ir_version = max(model.ir_version, 4)  # Earlier ones list their weights as inputs.

    files, weights = {path: None}, {}
    for tensor in graph.initializer:
        if prod(tensor.dims) >= _LEAST_WEIGHTS and tensor.data_type in _PLAIN_TYPES:
            weights[tensor.name] = _take_out(tensor, path, files)
    for tensor in _inner_tensors(graph):
        if tensor.data_location == TensorProto.EXTERNAL and tensor.name not in weights:
            tensor.raw_data = _external_bytes(tensor, path, files).tobytes()
            tensor.ClearField("external_data")
            tensor.data_location = TensorProto.DEFAULT
    # A copy, because protobuf frees the file's bytes only with the whole message.
    model = onnx.ModelProto.FromString(model.SerializeToString())
    return Graph(model, weights, *_input_axes(model.graph), others), list(files)


def _rank(value: Any) -> int:
    return len(value.type.tensor_type.shape.dim)


def _count_nodes(model: Any) -> int:
    """With its functions written out, as they will be."""
    functions = {(one.domain, one.name, one.overload): one for one in model.functions}

    @cache
    def size(key: tuple[str, str, str]) -> int:
        return total(functions[key].node) if key in functions else 1

    def total(nodes: Any) -> int:
        return sum(size((node.domain, node.op_type, node.overload)) for node in all_nodes(nodes))

    return total(model.graph.node)


def _make_constants_initializers(graph: Any) -> None:
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            del graph.node[index]


def _inner_tensors(graph: Any) -> Iterator[Any]:
    """Every tensor. A sparse one is small in the file, but not in memory."""
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    sparse = [
        *graph.sparse_initializer,
        *(one.sparse_tensor for one in attributes if one.HasField("sparse_tensor")),
    ]
    limits.check(
        "values of sparse tensors", sum(prod(one.dims) for one in sparse), limits.UNFOLDED_VALUES
    )
    yield from graph.initializer
    yield from (part for one in sparse for part in (one.values, one.indices))
    yield from (tensor for one in attributes for tensor in (one.t, *one.tensors))
    for inner in (inner for node in graph.node for inner in subgraphs(node)):
        yield from _inner_tensors(inner)


def _take_out(tensor: Any, path: str, files: dict[str, None]) -> Array:
    limits.check(f"values in '{tensor.name}'", prod(tensor.dims), limits.LAYER_WEIGHTS)
    if tensor.data_location == TensorProto.EXTERNAL:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        data = _external_bytes(tensor, path, files, prod(tensor.dims) * dtype.itemsize)
        array = data.view(dtype).reshape(tensor.dims)
    else:
        array = numpy_helper.to_array(tensor)
    declared = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
    declared.data_location = TensorProto.EXTERNAL
    declared.external_data.add(key="location", value="in-memory")
    tensor.CopyFrom(declared)
    return np.asarray(array)


def _external_bytes(tensor: Any, path: str, files: dict[str, None], length: int = -1) -> Array:
    """A download cache links the model and its data into one folder from another."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    file = os.path.join(os.path.dirname(path), entries["location"])
    folders = (os.path.realpath(os.path.dirname(path)), os.path.dirname(os.path.realpath(path)))
    if not os.path.realpath(file).startswith(tuple(os.path.join(one, "") for one in folders)):
        raise UsageError(
            f"its weights lie outside its folder, in {entries['location']}",
            "Save the model and its data into one folder.",
        )
    if not os.path.isfile(file):
        raise UsageError(f"its weights are missing: {file}", "Keep that file beside the model.")
    files[file] = None
    offset, length = int(entries.get("offset", 0)), int(entries.get("length", length))
    if offset + length > os.path.getsize(file):
        raise UsageError(f"{file} is truncated", "Copy or download it again.")
    # Mapped, so that tensors which claim the same bytes cannot multiply them.
    whole = np.memmap(file, np.uint8, "r")
    return np.asarray(whole[offset : offset + length if length >= 0 else None])


def _input_axes(graph: Any) -> tuple[Axes, int]:
    """How the image lies in the input, and how many images that takes."""
    image = graph.input[0]
    kind = image.type.tensor_type
    if kind.elem_type not in _PIXEL_TYPES:
        raise UsageError("its input is not an array of pixels", _ONE_IMAGE)
    if not kind.HasField("shape"):
        kind.shape.dim.extend(onnx.TensorShapeProto.Dimension() for _ in range(4))
    sizes = [max(dim.dim_value, 0) for dim in kind.shape.dim]
    if len(sizes) not in (2, 3, 4):
        raise UsageError(f"its input has {len(sizes)} axes", _ONE_IMAGE)
    batch = 1 if len(sizes) == 3 else sizes[0] or 1
    limits.check("images in its batch", batch, limits.GRAPH_BATCH, "Export it for one image.")
    if len(sizes) == 2:
        return Axes(), batch
    first, _, last = sizes[-3:]
    readers = [node for node in graph.node if image.name in node.input]
    is_turned = any(
        list(one.ints) == [0, 3, 1, 2]
        for node in readers
        for one in node.attribute
        if one.name == "perm"
    )
    looks_last = (
        last in (1, 3, 4)
        and first not in (1, 3, 4)
        and all(node.op_type != "Conv" for node in readers)
    )
    return Axes(len(sizes) == 4, (2, 0, 1) if is_turned or looks_last else (0, 1, 2)), batch
