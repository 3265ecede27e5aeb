"""An ONNX graph of one image. Any of its values can be computed, or only measured."""

import os
import threading
from collections.abc import Collection, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, helper, numpy_helper
from onnx.shape_inference import infer_shapes

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.networks.external.layer import TensorAxes
from rgbconv_cli.networks.onnx.nodes import inputs_of
from rgbconv_cli.networks.onnx.operators import MEASURING, NO_TENSOR
from rgbconv_cli.networks.onnx.runtime import RuntimeSession, explained_errors
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape

FREE_SIZE = 0  # In a declared shape, an axis that may have any length.
_SESSIONS_KEPT = 3  # Each holds its own copy of the weights, arranged for speed.
# A graph may cast or transpose each stored tensor this often, beyond the limit on what it computes.
_COPIES_OF_CONSTANTS = 4
_locks: dict[int, threading.Lock] = {}  # By process, since a child may inherit one that is held.


class Graph:
    """A model with one input. Its large tensors are only declared, and lie in `weights`.

    `other_inputs` names the inputs that the file has beside the image. They are given no value.
    """

    def __init__(
        self,
        model: ModelProto,
        weights: Mapping[str, Array],
        input_axes: TensorAxes,
        batch: int,
        other_inputs: tuple[str, ...],
    ) -> None:
        self.model = model
        self.weights = weights
        self.input_axes = input_axes
        self.batch = batch
        self.other_inputs = other_inputs
        (image,) = model.graph.input
        self.input_name = image.name
        self.input_type = helper.tensor_dtype_to_np_dtype(image.type.tensor_type.elem_type)
        dims = image.type.tensor_type.shape.dim
        self.declared_shape = tuple(max(dim.dim_value, FREE_SIZE) for dim in dims)
        # The values that are no tensors, such as lists of them. `shapes` finds them.
        self.non_tensors: set[str] = set()
        # By process, since the sessions that a forked child inherits have lost their threads.
        self._sessions: dict[int, dict[object, RuntimeSession]] = {}
        self._latest_shapes: dict[Shape, dict[str, Shape]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_sessions": {}}

    def shapes(self, image_shape: Shape, values: Collection[str]) -> dict[str, Shape]:
        """Return the shapes of at least these values, for an image of channels × height × width.

        ONNX can infer most shapes. For the rest, the graph is run on a black image.
        """
        shapes = self._latest_shapes.get(image_shape)
        if shapes is None:
            shapes = self._infer_shapes(image_shape)
            self._latest_shapes = {image_shape: shapes}
        if missing := [value for value in dict.fromkeys(values) if value not in shapes]:
            limits.check("values of the input", prod(image_shape), limits.HELD_VALUES)
            measured = self._run(missing, np.zeros(image_shape, np.float32), 1, only_shapes=True)
            for value, shape in zip(missing, measured, strict=True):
                shapes[value] = tuple(shape.tolist())
        return shapes

    def compute(self, values: Sequence[str], image: Array, threads: int) -> list[Array]:
        """Compute these values for an image of channels × height × width."""
        return self._run(values, image, threads, only_shapes=False)

    def constant(self, value: str) -> Array | None:
        """Return a stored or computed tensor, or None if it depends on the image."""
        if value in self.weights:
            return self.weights[value]
        for tensor in self.model.graph.initializer:
            if tensor.name == value:
                with explained_errors():
                    return np.asarray(numpy_helper.to_array(tensor))
        model = self._part_for([value], self.declared_shape)
        read = {value, *(name for node in model.graph.node for name in inputs_of(node))}
        if not read.isdisjoint([self.input_name, *self.other_inputs]):
            return None
        del model.graph.input[:]
        model.graph.output.add(name=value)
        (array,) = RuntimeSession(model, self.weights, 1, optimise=False).run({})
        return np.asarray(array)

    def with_attributes(self, values: Collection[str], **attributes: object) -> "Graph":
        """Return a copy whose nodes for these values have these attributes. None removes one."""
        model = ModelProto()
        model.CopyFrom(self.model)
        for node in model.graph.node:
            if not any(output in values for output in node.output):
                continue
            for attribute in list(node.attribute):
                if attribute.name in attributes:
                    node.attribute.remove(attribute)
            for name, setting in attributes.items():
                if setting is not None:
                    node.attribute.append(helper.make_attribute(name, setting))
        return Graph(model, self.weights, self.input_axes, self.batch, self.other_inputs)

    def _input_shape(self, image_shape: Shape) -> Shape:
        """Return the shape in which the graph takes an image of channels × height × width."""
        if not self.input_axes.order:
            return self.batch, prod(image_shape)
        shape = tuple(image_shape[axis] for axis in np.argsort(self.input_axes.order))
        return (self.batch, *shape) if self.input_axes.has_batch else shape

    def _as_input(self, image: Array) -> Array:
        """Give an image the type, the order of axes and the batch size that the graph takes."""
        if self.input_type.kind in "iu":
            bounds = np.iinfo(self.input_type)
            image = np.rint(image).clip(bounds.min, bounds.max)
        order = self.input_axes.order
        arranged = image.transpose(np.argsort(order)) if order else image.ravel()
        batch = np.broadcast_to(arranged, self._input_shape(image.shape))
        return np.ascontiguousarray(batch, self.input_type)

    def _copy_for(self, input_shape: Shape) -> ModelProto:
        """Copy the model, for an input of this shape and with no outputs yet."""
        model = ModelProto()
        model.CopyFrom(self.model)
        del model.graph.output[:]
        dims = model.graph.input[0].type.tensor_type.shape.dim
        for dim, size in zip(dims, input_shape, strict=True):
            dim.Clear()
            if size != FREE_SIZE:
                dim.dim_value = size
        return model

    def _part_for(self, values: Collection[str], input_shape: Shape) -> ModelProto:
        """Copy only the nodes and the stored tensors that these values need."""
        model = self._copy_for(input_shape)
        graph = model.graph
        needed = set(values)
        for index in reversed(range(len(graph.node))):
            if needed.isdisjoint(graph.node[index].output):
                del graph.node[index]
            else:
                needed.update(inputs_of(graph.node[index]))
        for index in reversed(range(len(graph.initializer))):
            if graph.initializer[index].name not in needed:
                del graph.initializer[index]
        return model

    def _infer_shapes(self, image_shape: Shape) -> dict[str, Shape]:
        """Find the shapes that ONNX can tell without running anything. A non-tensor gets ()."""
        with explained_errors():
            graph = infer_shapes(self._copy_for(self._input_shape(image_shape))).graph
        shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
        for value in (*graph.input, *graph.value_info):
            tensor_type = value.type.tensor_type
            sizes = tuple(dim.dim_value for dim in tensor_type.shape.dim)
            if tensor_type.HasField("shape") and all(size > 0 for size in sizes):
                shapes[value.name] = sizes
        self._check_computed_constants(graph, shapes)
        for value in _doubtful_values(graph, shapes):
            shapes.pop(value, None)
        self.non_tensors = _non_tensors(graph)
        return shapes | dict.fromkeys(self.non_tensors, ())

    def _check_computed_constants(self, graph: GraphProto, shapes: Mapping[str, Shape]) -> None:
        """Refuse a small file that would compute huge tensors from its constants alone."""
        varying = {self.input_name}
        computed = 0
        for node in graph.node:
            if varying.isdisjoint(inputs_of(node)):
                computed += sum(prod(shapes.get(value, ())) for value in node.output)
            elif node.op_type not in MEASURING:
                varying.update(node.output)
        stored = sum(prod(tensor.dims) for tensor in graph.initializer)
        limit = _COPIES_OF_CONSTANTS * stored + limits.UNFOLDED_VALUES
        limits.check("values of computed constants", computed, limit)

    def _run(
        self, values: Sequence[str], image: Array, threads: int, *, only_shapes: bool
    ) -> list[Array]:
        batch = self._as_input(image)
        # The runtime is faster for a fixed size, so that is given up only for another size.
        sizes = zip(self.declared_shape, batch.shape, strict=True)
        fits = all(declared in (FREE_SIZE, size) for declared, size in sizes)
        input_shape = self.declared_shape if fits else (FREE_SIZE,) * batch.ndim

        key = (tuple(values), input_shape, threads, only_shapes)
        with _locks.setdefault(os.getpid(), threading.Lock()):
            sessions = self._sessions.setdefault(os.getpid(), {})
            session = sessions.pop(key, None)
            if session is None:
                session = self._new_session(values, input_shape, threads, only_shapes=only_shapes)
            sessions[key] = session  # The latest one comes last.
            for oldest in list(sessions)[:-_SESSIONS_KEPT]:
                del sessions[oldest]
        return session.run({self.input_name: batch})

    def _new_session(
        self, values: Sequence[str], input_shape: Shape, threads: int, *, only_shapes: bool
    ) -> RuntimeSession:
        with explained_errors():
            model = self._part_for(values, input_shape)
            for value in values:
                output = value
                if only_shapes:  # Then the runtime can free each tensor after its last reader.
                    output = f"{value}\nshape"  # No exporter puts a line break into a name.
                    model.graph.node.add(op_type="Shape", input=[value], output=[output])
                model.graph.output.add(name=output)
        return RuntimeSession(model, self.weights, threads, optimise=not only_shapes)


def _doubtful_values(graph: GraphProto, shapes: Mapping[str, Shape]) -> set[str]:
    """Find the values whose inferred shapes only a run can confirm.

    ONNX and the runtime disagree on the last window of some pools in ceil mode. And ONNX takes a
    reshape at its word, even if its input has another number of values.
    """
    values: set[str] = set()
    for node in graph.node:
        rounds_up = any(item.name == "ceil_mode" and item.i for item in node.attribute)
        ends = (*node.input[:1], *node.output) if node.op_type == "Reshape" else ()
        loses_values = len({prod(shapes[end]) for end in ends if end in shapes}) > 1
        if rounds_up or loses_values or not values.isdisjoint(inputs_of(node)):
            values.update(node.output)
    return values


def _non_tensors(graph: GraphProto) -> set[str]:
    """Find the values that are sequences, maps or optional, in a graph with inferred types."""
    values = {
        value.name
        for value in graph.value_info
        if value.type.WhichOneof("value") not in (None, "tensor_type")
    }
    # ONNX infers no types after an operator that it does not know.
    for node in graph.node:
        if node.op_type in NO_TENSOR or (node.op_type == "Identity" and values & set(node.input)):
            values.update(node.output)
    return values
