"""Running any part of an ONNX graph on ONNX Runtime, within limits."""

import os
import re
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from math import prod
from typing import Any

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import LimitError, UsageError
from rgbconv_cli.networks.onnx.graph_node import Axes
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape

_SESSIONS_KEPT = 3
_locks: dict[int, threading.Lock] = {}  # By process, since a child may inherit one that is held.


def subgraphs(node: Any) -> Iterator[Any]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def all_nodes(nodes: Sequence[Any]) -> Iterator[Any]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)


def inputs_of(node: Any) -> list[str]:
    """With the names that its branches and loops read."""
    names = [name for inner in all_nodes([node]) for name in inner.input]
    names += [value.name for graph in subgraphs(node) for value in graph.output]
    return list(filter(None, names))


@cache
def runtime() -> Any:
    """ONNX Runtime reports its use to Microsoft, unless it is told not to as it starts."""
    before = os.environ.get("ORT_DISABLE_TELEMETRY")
    os.environ["ORT_DISABLE_TELEMETRY"] = before or "1"
    try:
        import onnxruntime as ort

        # Only sessions that ask for it get this allocator.
        memory = ort.OrtMemoryInfo(
            "Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT
        )
        ort.create_and_register_allocator(memory, ort.OrtArenaCfg({"max_mem": limits.GRAPH_BYTES}))
    finally:
        if before is None:
            del os.environ["ORT_DISABLE_TELEMETRY"]
    return ort


class Graph:
    """`model` has one input. Its large tensors are only declared, and lie in `weights`.

    `other_inputs` names those that the file has beside the image, and that are given no value.
    """

    def __init__(
        self,
        model: Any,
        weights: Mapping[str, Array],
        input_axes: Axes,
        batch: int,
        other_inputs: tuple[str, ...],
    ) -> None:
        from onnx.helper import tensor_dtype_to_np_dtype

        self.model, self.weights, self.input_axes, self.batch = model, weights, input_axes, batch
        self.other_inputs = other_inputs
        self.input_name: str = model.graph.input[0].name
        kind = model.graph.input[0].type.tensor_type
        self.input_type = tensor_dtype_to_np_dtype(kind.elem_type)
        self.declared = tuple(max(dim.dim_value, 0) for dim in kind.shape.dim)
        self._sessions: dict[int, dict[object, Any]] = {}  # A fork's copies have no threads.
        self._shapes: dict[Shape, dict[str, Shape]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_sessions": {}}

    def contents(self) -> tuple[object, ...]:
        return self.model.SerializeToString(), *self.weights.values()

    def shapes(
        self, image: Shape, values: Collection[str], *, may_run: bool = True
    ) -> dict[str, Shape]:
        """The stored shapes of `values`, for an image of channels × height × width."""
        if (known := self._shapes.get(image)) is None:
            self._shapes = {image: (known := self._inferred(image))}
        if may_run and (missing := [value for value in values if value not in known]):
            limits.check("values of the input", prod(image), limits.HELD_VALUES)
            lengths = self._run(missing, np.zeros(image, np.float32), 1, only_shapes=True)
            known |= {
                value: tuple(one.tolist()) for value, one in zip(missing, lengths, strict=True)
            }
        return known

    def compute(self, values: Sequence[str], image: Array, threads: int) -> list[Array]:
        return self._run(values, image, threads, only_shapes=False)

    def constant(self, value: str) -> Array | None:
        """None if it depends on the image."""
        if value in self.weights:
            return self.weights[value]
        model = self._part([value], self.declared)
        if any(self.input_name in inputs_of(node) for node in model.graph.node):
            return None
        del model.graph.input[:]
        model.graph.output.add(name=value)
        with _explained():
            return np.asarray(self._new_session(model, 1).run(None, {})[0])

    def _input_shape(self, image: Shape) -> Shape:
        if not self.input_axes.order:
            return self.batch, prod(image)
        shape = tuple(image[axis] for axis in np.argsort(self.input_axes.order))
        return (self.batch, *shape) if self.input_axes.has_batch else shape

    def _feed(self, image: Array) -> Array:
        dtype = self.input_type
        if dtype.kind in "iu":
            image = np.rint(image).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        order, shape = self.input_axes.order, self._input_shape(image.shape)
        arranged = image.transpose(np.argsort(order)) if order else image.ravel()
        return np.ascontiguousarray(np.broadcast_to(arranged, shape), dtype)

    def _part(self, values: Collection[str] | None, input_shape: Shape) -> Any:
        """A copy with no outputs yet, and only the nodes that `values` need. 0 is a free size."""
        model = type(self.model)()
        model.CopyFrom(self.model)
        graph = model.graph
        del graph.output[:]
        for dim, size in zip(graph.input[0].type.tensor_type.shape.dim, input_shape, strict=True):
            dim.Clear()
            if size:
                dim.dim_value = size
        if values is None:
            return model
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

    def _inferred(self, image: Shape) -> dict[str, Shape]:
        """As far as ONNX can tell without running anything."""
        from onnx.shape_inference import infer_shapes

        with _explained():
            graph = infer_shapes(self._part(None, self._input_shape(image))).graph
        known = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
        for value in (*graph.input, *graph.value_info):
            kind = value.type.tensor_type
            if kind.HasField("shape") and all(dim.dim_value > 0 for dim in kind.shape.dim):
                known[value.name] = tuple(dim.dim_value for dim in kind.shape.dim)
        stored = sum(prod(tensor.dims) for tensor in graph.initializer)
        varying, unfolded = {self.input_name}, 0
        doubtful: set[str] = set()
        for node in graph.node:
            names, sizes = inputs_of(node), (prod(known.get(name, ())) for name in node.output)
            if varying.isdisjoint(names):
                unfolded += sum(sizes)
            elif node.op_type not in ("Shape", "Size"):
                varying.update(node.output)
            # ONNX and the runtime disagree on the last window of some such pools.
            rounds_up = any(one.name == "ceil_mode" and one.i for one in node.attribute)
            if rounds_up or not doubtful.isdisjoint(names):
                doubtful.update(node.output)
        limits.check("values of computed constants", unfolded, 4 * stored + limits.UNFOLDED_VALUES)
        return {name: shape for name, shape in known.items() if name not in doubtful}

    def _run(
        self, values: Sequence[str], image: Array, threads: int, *, only_shapes: bool
    ) -> list[Array]:
        feed = self._feed(image)
        fits = all(size in (0, fed) for size, fed in zip(self.declared, feed.shape, strict=True))
        key = tuple(values), fits, threads, only_shapes
        with _locks.setdefault(os.getpid(), threading.Lock()), _explained():
            sessions = self._sessions.setdefault(os.getpid(), {})
            if key not in sessions:
                model = self._part(values, self.declared if fits else (0,) * feed.ndim)
                for value in values:
                    if only_shapes:  # So that no layer's values outlast their last reader.
                        model.graph.node.add(op_type="Shape", input=[value], output=[f"{value}\n"])
                    model.graph.output.add(name=f"{value}\n" if only_shapes else value)
                has_loop = any(n.op_type in ("Loop", "Scan") for n in all_nodes(model.graph.node))
                sessions[key] = (
                    self._new_session(model, threads, optimises=not only_shapes),
                    has_loop,
                )
            session, has_loop = sessions[key] = sessions.pop(key)
            for old in list(sessions)[:-_SESSIONS_KEPT]:
                del sessions[old]
        with _explained(), _time_limit(has_loop) as options:
            return list(session.run(None, {self.input_name: feed}, options))

    def _new_session(self, model: Any, threads: int, *, optimises: bool = False) -> Any:
        ort = runtime()
        options = ort.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        if not optimises:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.add_session_config_entry("session.disable_prepacking", "1")
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry(
            "optimization.constant_folding_max_output_size_in_bytes", str(limits.UNFOLDED_VALUES)
        )
        names = [tensor.name for tensor in model.graph.initializer if tensor.name in self.weights]
        tensors = [ort.OrtValue.ortvalue_from_numpy(self.weights[name]) for name in names]
        options.add_external_initializers(names, tensors)
        session = ort.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )
        session.borrowed = tensors  # They must live as long as it does.
        return session


@contextmanager
def _time_limit(is_needed: bool) -> Iterator[Any]:
    options = runtime().RunOptions()
    options.log_severity_level = 4
    timer = threading.Timer(limits.LOOP_SECONDS, setattr, (options, "terminate", True))
    if is_needed:
        timer.start()
    try:
        yield options
    except Exception:
        if options.terminate:
            raise LimitError(
                f"its loops ran for longer than the limit of {limits.LOOP_SECONDS} seconds",
                "Choose a --layer before them.",
            ) from None
        raise
    finally:
        timer.cancel()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (UsageError, MemoryError):
        raise
    except Exception as error:  # The runtime has a kind for each status.
        text = " ".join(str(error).split())
        if re.search("Available memory of|Failed to allocate|bad_alloc", text):
            raise LimitError(
                f"it needs more memory than the limit of {limits.GRAPH_BYTES:,} bytes",
                "Use a smaller image, or fewer layers.",
            ) from None
        lacking = re.search(
            r"implementation for (\w+)|No Op registered for (\w+)|([\w.:]+)\(-?\d+\) is not a reg",
            text,
        )
        if lacking:
            raise UsageError(
                f"ONNX Runtime lacks its operator {lacking[lacking.lastindex or 0]}",
                "Choose a --layer before it, or export the model for float32 and a usual opset.",
            ) from None
        # Without its status code, and the place in its own source.
        cause = re.sub(
            r"^\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(?:cc|h):\d+ (.*?\)|\w+) ", "", text
        )
        cause = re.sub(
            r"Non-zero .* running (\w+) node. Name:'(.*?)' Status Message", r"\1 \2", cause
        )
        fix = "Give it a size that it was made for, such as --resize 224x224 or --resize 640x640."
        if isinstance(error, UnicodeError) or re.search("(?i)invalid model|INVALID_GRAPH", text):
            fix = "Export or download it again."
        raise UsageError(f"ONNX Runtime cannot run it: {cause[:300].rstrip('. ')}", fix) from None
