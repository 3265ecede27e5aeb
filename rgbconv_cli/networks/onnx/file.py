"""Reading an ONNX file into a graph of one image, with its weights set apart."""

from collections.abc import Iterable, Iterator
from functools import cache
from math import prod

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, numpy_helper
from onnx.inliner import inline_local_functions

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError
from rgbconv_cli.networks.external.layer import CHANNELS_FIRST, CHANNELS_LAST, TensorAxes
from rgbconv_cli.networks.onnx.external_data import DataFiles
from rgbconv_cli.networks.onnx.graph import FREE_SIZE, Graph
from rgbconv_cli.networks.onnx.nodes import (
    STANDARD_DOMAINS,
    all_nodes,
    attributes_of,
    nodes_of_model,
    sort_nodes,
    subgraphs,
)
from rgbconv_cli.planning import limits

# Smaller tensors stay in the graph, where shape inference may need their values.
_FEWEST_VALUES_SET_APART = 128
# Before this version of the format, a model had to list its weights as inputs.
_OLDEST_IR_VERSION = 4
_WEIGHT_TYPES = (
    TensorProto.FLOAT,
    TensorProto.FLOAT16,
    TensorProto.DOUBLE,
    TensorProto.INT8,
    TensorProto.UINT8,
)
_PIXEL_TYPES = (*_WEIGHT_TYPES, TensorProto.UINT16, TensorProto.INT32, TensorProto.INT64)
_USUAL_CHANNELS = (1, 3, 4)
_TO_CHANNELS_FIRST = [0, 3, 1, 2]  # The Transpose with which a channels-last model starts.
_ONE_IMAGE = "rgbconv runs models of one image."


def read_graph(path: str, data_files: DataFiles) -> Graph:
    """Read a model, and bring it into the form that `Graph` needs."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    if not model.opset_import or not model.graph.output:
        raise UsageError("not a valid ONNX model: it has no graph", "Export it again.")
    limits.check("nodes", _count_nodes(model), limits.GRAPH_NODES)
    if model.functions:
        model = _with_functions_inlined(model)
    model.ir_version = max(model.ir_version, _OLDEST_IR_VERSION)
    _import_missing_domains(model)
    _make_constants_initializers(model.graph)
    sort_nodes(model.graph)
    other_inputs = _keep_only_the_image_input(model.graph)
    del model.graph.value_info[:]  # Stated shapes hold for one size of image only.
    weights = _set_weights_apart(model, data_files)
    # This is a copy, because protobuf frees the file's bytes only with the whole message.
    model = ModelProto.FromString(model.SerializeToString())
    axes, batch = _input_layout(model.graph)
    return Graph(model, weights, axes, batch, other_inputs)


def _count_nodes(model: ModelProto) -> int:
    """Count the nodes that the model has once its functions are written out."""
    functions = {
        (function.domain, function.name, function.overload): function
        for function in model.functions
    }

    @cache
    def nodes_in_call(key: tuple[str, str, str]) -> int:
        return count(functions[key].node) if key in functions else 1

    def count(nodes: Iterable[NodeProto]) -> int:
        keys = ((node.domain, node.op_type, node.overload) for node in all_nodes(nodes))
        return sum(map(nodes_in_call, keys))

    return count(model.graph.node)


def _with_functions_inlined(model: ModelProto) -> ModelProto:
    """Write out the model's functions, so that their nodes become layers.

    ONNX leaves a function of another opset as it is. The runtime then runs it as one layer.
    """
    inlined = inline_local_functions(model)
    if inlined.functions:  # Those that are left may call any of the others.
        del inlined.functions[:]
        inlined.functions.extend(model.functions)
    return inlined


def _import_missing_domains(model: ModelProto) -> None:
    """Declare every domain that a node uses. The runtime does without that, but ONNX does not."""
    imported = {*STANDARD_DOMAINS, *(opset.domain for opset in model.opset_import)}
    for domain in sorted({node.domain for node in nodes_of_model(model)} - imported):
        model.opset_import.add(domain=domain, version=1)


def _make_constants_initializers(graph: GraphProto) -> None:
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            del graph.node[index]


def _keep_only_the_image_input(graph: GraphProto) -> tuple[str, ...]:
    """Keep the first input of four axes, or else the first. Return the names of the others."""
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in stored]
    if not inputs:
        raise UsageError("the model has no input", _ONE_IMAGE)
    of_four_axes = [value for value in inputs if len(value.type.tensor_type.shape.dim) == 4]
    image = onnx.ValueInfoProto()
    image.CopyFrom((of_four_axes or inputs)[0])
    other_inputs = tuple(value.name for value in inputs if value.name != image.name)
    del graph.input[:]
    graph.input.append(image)
    return other_inputs


def _set_weights_apart(model: ModelProto, data_files: DataFiles) -> dict[str, Array]:
    """Take the large tensors out of the model, and bring all other external data into it."""
    weights = {}
    small_tensors = []
    for tensor in model.graph.initializer:
        if prod(tensor.dims) >= _FEWEST_VALUES_SET_APART and tensor.data_type in _WEIGHT_TYPES:
            weights[tensor.name] = _take_out(tensor, data_files)
        else:
            small_tensors.append(tensor)
    for tensor in (*small_tensors, *_inner_tensors(model)):
        if tensor.data_location == TensorProto.EXTERNAL:
            tensor.raw_data = data_files.read(tensor).tobytes()
            tensor.ClearField("external_data")
            tensor.data_location = TensorProto.DEFAULT
    return weights


def _inner_tensors(model: ModelProto) -> Iterator[TensorProto]:
    """Yield every tensor of a model except the initializers of its main graph."""
    nodes = list(nodes_of_model(model))
    inner_graphs = [graph for node in nodes for graph in subgraphs(node)]
    attributes = [attribute for node in nodes for attribute in node.attribute]
    attributes += [default for function in model.functions for default in function.attribute_proto]
    sparse = [item.sparse_tensor for item in attributes if item.HasField("sparse_tensor")]
    for graph in (model.graph, *inner_graphs):
        sparse += graph.sparse_initializer
    # A sparse tensor is small in the file, but not in memory.
    dense_values = sum(prod(tensor.dims) for tensor in sparse)
    limits.check("values of sparse tensors", dense_values, limits.UNFOLDED_VALUES)

    for graph in inner_graphs:
        yield from graph.initializer
    for tensor in sparse:
        yield from (tensor.values, tensor.indices)
    for attribute in attributes:
        yield from (attribute.t, *attribute.tensors)


def _take_out(tensor: TensorProto, data_files: DataFiles) -> Array:
    """Return a tensor's values, and leave only its name, shape and type in the model."""
    limits.check(f"values in '{tensor.name}'", prod(tensor.dims), limits.LAYER_WEIGHTS)
    if tensor.data_location == TensorProto.EXTERNAL:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        data = data_files.read(tensor, prod(tensor.dims) * dtype.itemsize)
        array = data.view(dtype).reshape(tensor.dims)
    else:
        array = numpy_helper.to_array(tensor)
    declared = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
    declared.data_location = TensorProto.EXTERNAL
    declared.external_data.add(key="location", value="in-memory")
    tensor.CopyFrom(declared)
    return np.asarray(array)


def _input_layout(graph: GraphProto) -> tuple[TensorAxes, int]:
    """Find how an image lies in the graph's input, and how many images that input takes."""
    tensor_type = graph.input[0].type.tensor_type
    if tensor_type.elem_type not in _PIXEL_TYPES:
        raise UsageError("its input is not an array of pixels", _ONE_IMAGE)
    if not tensor_type.HasField("shape"):
        tensor_type.shape.dim.extend(onnx.TensorShapeProto.Dimension() for _ in range(4))
    sizes = [max(dim.dim_value, FREE_SIZE) for dim in tensor_type.shape.dim]
    if len(sizes) not in (2, 3, 4):
        raise UsageError(f"its input has {len(sizes)} axes", _ONE_IMAGE)
    has_batch = len(sizes) != 3
    batch = max(sizes[0], 1) if has_batch else 1
    limits.check("images in its batch", batch, limits.GRAPH_BATCH, "Export it for one image.")
    if len(sizes) == 2:  # It takes each image as one row of values.
        return TensorAxes(), batch
    order = CHANNELS_LAST if _has_channels_last(graph, sizes) else CHANNELS_FIRST
    return TensorAxes(has_batch, order), batch


def _has_channels_last(graph: GraphProto, input_sizes: list[int]) -> bool:
    readers = [node for node in graph.node if graph.input[0].name in node.input]
    if any(attributes_of(node).get("perm") == _TO_CHANNELS_FIRST for node in readers):
        return True
    if any(node.op_type == "Conv" for node in readers):
        return False
    first, _, last = input_sizes[-3:]
    return last in _USUAL_CHANNELS and first not in _USUAL_CHANNELS
