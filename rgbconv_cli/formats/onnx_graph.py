"""An ONNX graph as a network of the same layers. The batch axis is taken to be 1."""

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.errors import RgbconvError, UsageError
from rgbconv_cli.formats import library
from rgbconv_cli.formats.tensors import as_weights
from rgbconv_cli.model import layers, limits, values
from rgbconv_cli.model.geometry import Padding, Window
from rgbconv_cli.model.kernel import make_conv
from rgbconv_cli.model.layers import INPUT, Activation, Layer
from rgbconv_cli.model.network import Network, connect
from rgbconv_cli.model.preparation import Preparation

# Exporters use these to work out the target of a flattening Reshape.
_SHAPE_ARITHMETIC = {"Gather", "Unsqueeze", "Squeeze", "Concat", "Slice", "Cast"}
_NO_OPS = {"Identity", "Dropout"}
_AUTO_PADS: dict[bytes, Padding] = {
    b"VALID": "valid",
    b"SAME_UPPER": "same",
    b"SAME_LOWER": "same_lower",
}


class _CannotRunError(Exception):
    """Says what about a node is unsupported."""


def read_onnx(path: str) -> Network:
    try:
        import onnx
    except ImportError:
        raise UsageError(
            "reading ONNX needs the onnx extra", "In rgbconv's folder: pip install '.[onnx]'"
        ) from None
    try:
        model = onnx.load(path, format="protobuf")
        limits.check("nodes", len(model.graph.node), 4 * limits.LAYERS)
        return _GraphReader(model, path).read()
    except RgbconvError:
        raise
    except Exception as error:  # Protobuf and onnx have many kinds for a damaged file.
        raise UsageError(f"not a valid ONNX model: {error}", "Export it again.") from None


class _Node:
    """One node's attributes and constant inputs."""

    def __init__(self, proto: Any, graph: "_GraphReader") -> None:
        from onnx.helper import get_attribute_value

        self.proto, self.constants, self.opset = proto, graph.constants, graph.opset
        self.attributes: dict[str, Any] = {
            item.name: get_attribute_value(item) for item in proto.attribute
        }
        self.data = [name for name in proto.input if name in graph.producers]
        self.rank = graph.ranks[self.data[0]] if self.data else 0  # The batch axis counts.

    def constant(self, index: int) -> Array | None:
        name = self.proto.input[index] if index < len(self.proto.input) else ""
        if name and name not in self.constants:
            raise _CannotRunError(f"whose input '{name}' is not a constant")
        return self.constants.get(name)

    def weights(self, index: int) -> Floats:
        array = self.constant(index)
        if array is None:
            raise _CannotRunError("that lacks an input")
        return as_weights(array, f"the tensor '{self.proto.input[index]}'")

    def vector(self, index: int) -> tuple[float, ...] | None:
        return None if self.constant(index) is None else tuple(self.weights(index).ravel().tolist())

    def window(self, size: Any) -> Window:
        get = self.attributes.get
        if len(size) != 2:
            raise _CannotRunError(f"that is {len(size)}-D")
        auto_pad = _AUTO_PADS.get(get("auto_pad", b""))
        return Window(
            values.PAIR.read(size, "kernel_shape"),
            values.PAIR.read(get("strides", 1), "strides"),
            values.PAIR.read(get("dilations", 1), "dilations"),
            auto_pad or values.PADDING.read(get("pads", 0), "pads"),
            bool(get("ceil_mode")) and not auto_pad,
        )


def _conv(node: _Node) -> Layer:
    weights = node.weights(1)
    window = node.window(weights.shape[2:])
    groups = values.COUNT.read(node.attributes.get("group", 1), "group")
    conv = make_conv({"weights": weights, "bias": node.vector(2), "groups": groups})
    return replace(conv, window=window)


def _batchnorm(node: _Node) -> Layer:
    if node.attributes.get("training_mode"):
        raise _CannotRunError("in training mode")
    return layers.BatchNorm(
        weights=node.weights(1).ravel(),
        bias=node.vector(2),
        mean=node.vector(3),
        variance=node.vector(4),
        eps=values.NUMBER.read(node.attributes.get("epsilon", 1e-5), "epsilon"),
    )


def _pool(node: _Node) -> Layer:
    operator = node.proto.op_type
    return layers.Pool(
        kind="max" if "Max" in operator else "avg",
        window=None if "Global" in operator else node.window(node.attributes["kernel_shape"]),
        count_include_pad=bool(node.attributes.get("count_include_pad")),
    )


def _reduce_mean(node: _Node) -> Layer:
    """PyTorch's newer exporter writes global average pooling so."""
    axes = node.attributes.get("axes", node.constant(1))
    if node.rank != 4 or axes is None or sorted(axis % 4 for axis in axes) != [2, 3]:
        raise _CannotRunError("over other axes than height and width")
    return layers.Pool(kind="avg", window=None)


def _pointwise(name: str, *arguments: object) -> Layer:
    numbers = tuple(values.NUMBER.read(argument, name) for argument in arguments)
    return layers.Pointwise(activation=Activation(name, numbers))


def _clip(node: _Node) -> Layer:
    low = node.vector(1) or [node.attributes.get("min", -values.FLOAT32_MAX)]
    high = node.vector(2) or [node.attributes.get("max", values.FLOAT32_MAX)]
    return _pointwise("clip", *np.clip([low[0], high[0]], -values.FLOAT32_MAX, values.FLOAT32_MAX))


def _softmax(node: _Node) -> Layer:
    axis = node.attributes.get("axis", -1 if node.opset >= 13 else 1) % node.rank
    if node.rank == 3:  # No batch axis.
        axis += 1
    if axis == 0 or (node.opset < 13 and axis < max(node.rank, 3) - 1 and node.rank > 2):
        raise _CannotRunError("over the batch or over several axes")
    return layers.Softmax(axis=axis - 1)


def _add(node: _Node) -> Layer:
    if len(node.data) == 2:
        return layers.Add()
    constant = node.weights(1 if node.proto.input[0] == node.data[0] else 0)
    if constant.ndim >= node.rank != 3:
        if constant.ndim > node.rank or len(constant) > 1:
            raise _CannotRunError("whose constant has a batch axis")
        constant = constant[0]
    return layers.Add(constant=constant)


def _flatten(node: _Node) -> Layer:
    if node.attributes.get("axis", 1) not in (0, 1, -node.rank, 1 - node.rank):
        raise _CannotRunError("that keeps more than the batch axis")
    return layers.Flatten()


def _reshape(node: _Node) -> Layer:
    target = node.constants.get(node.proto.input[1])
    if target is None or target.shape != (2,) or target[0] not in (-1, 0, 1) or target[1] < -1:
        raise _CannotRunError("that does more than flatten")
    return layers.Flatten(features=int(target[1]) if target[1] > 0 else None)


def _linear(node: _Node) -> Layer:
    get = node.attributes.get
    weights, bias = node.weights(1), node.vector(2)
    if get("transA") or weights.ndim != 2 or node.rank != 2:
        raise _CannotRunError("that is not a vector times a matrix")
    weights = (weights if get("transB") else weights.T) * np.float32(get("alpha", 1))
    if bias and len(bias) not in (1, len(weights)):
        raise _CannotRunError("whose bias has a batch axis")
    return layers.Linear(
        features=len(weights),
        in_features=weights.shape[1],
        weights=weights,
        bias=bias and tuple(value * get("beta", 1) for value in bias),
        has_bias=bool(bias),
    )


_OPERATORS: dict[str, Callable[[_Node], Layer]] = {
    "Conv": _conv,
    "BatchNormalization": _batchnorm,
    **dict.fromkeys(["MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"], _pool),
    "ReduceMean": _reduce_mean,
    **dict.fromkeys(
        ["Relu", "Sigmoid", "Tanh", "Abs"], lambda node: _pointwise(node.proto.op_type.lower())
    ),
    "LeakyRelu": lambda node: _pointwise("leaky_relu", node.attributes.get("alpha", 0.01)),
    "Clip": _clip,
    "Softmax": _softmax,
    "Add": _add,
    "Flatten": _flatten,
    "Reshape": _reshape,
    "Gemm": _linear,
    "MatMul": _linear,
}


class _GraphReader:
    def __init__(self, model: Any, path: str) -> None:
        from onnx.numpy_helper import to_array

        self.graph, self.path = model.graph, path
        self.opset = next(o.version for o in model.opset_import if o.domain in ("", "ai.onnx"))
        self.constants: dict[str, Array] = {t.name: to_array(t) for t in self.graph.initializer}
        self.producers: dict[str, str] = {}  # The layer behind each of the graph's values.
        self.ranks: dict[str, int] = {}
        self.layers: dict[str, Layer] = {}

    def read(self) -> Network:
        inputs = [value for value in self.graph.input if value.name not in self.constants]
        if len(inputs) != 1:
            raise UsageError(f"it has {len(inputs)} inputs", "rgbconv runs models of one image.")
        sizes = [dim.dim_value for dim in inputs[0].type.tensor_type.shape.dim] or [0] * 4
        self.producers[inputs[0].name], self.ranks[inputs[0].name] = INPUT, len(sizes)
        if len(sizes) == 2:
            self._append(layers.Flatten(), "flatten", (INPUT,), inputs[0].name, 2)
        for proto in self.graph.node:
            self._take(proto)
        last = self.producers.get(self.graph.output[0].name, INPUT)
        if last == INPUT:
            raise UsageError("its output does not come from any layer that reads the image")
        fixed_size = (sizes[2], sizes[3]) if len(sizes) == 4 and min(sizes[2:]) > 0 else None
        return Network(
            name=library.stem(self.path),
            layers=connect(list(self.layers.values())[: list(self.layers).index(last) + 1]),
            preparation=Preparation(resize=fixed_size),
            files=(self.path,),
        )

    def _take(self, proto: Any) -> None:
        node, operator, output = _Node(proto, self), proto.op_type, proto.output[0]
        if operator == "Shape" or not node.data:
            self._fold(node)
            return
        if operator in _NO_OPS or (operator == "Cast" and node.attributes.get("to") == 1):
            self.producers[output], self.ranks[output] = self.producers[node.data[0]], node.rank
            return
        try:
            if operator not in _OPERATORS or proto.domain not in ("", "ai.onnx"):
                raise _CannotRunError
            if operator != "Add" and node.data != [proto.input[0]]:
                raise _CannotRunError("whose weights are not constants")
            layer = _OPERATORS[operator](node)
        except _CannotRunError as why:
            layer = layers.Unsupported(reason=f"an ONNX {operator} node {why}".strip())
        # PyTorch's /layer1/layer1.0/conv1/Conv becomes layer1.0.conv1.
        name = proto.name
        if name.startswith("/"):
            *scopes, leaf = name[1:].split("/")
            pairs = zip(scopes, [*scopes[1:], ""], strict=False)
            name = ".".join(scope for scope, inner in pairs if not inner.startswith(f"{scope}."))
            name = name if name and name not in self.layers else f"{name}.{leaf}".lstrip(".")
        sources = tuple(self.producers[value] for value in node.data)
        rank = 2 if isinstance(layer, layers.Flatten) else node.rank
        self._append(layer, name, sources, output, rank)
        if operator == "ReduceMean" and node.attributes.get("keepdims") == 0:
            self._append(layers.Flatten(), "", (self.producers[output],), output, 2)
        for extra in filter(None, proto.output[1:]):
            unsupported = layers.Unsupported(reason=f"the second output of an ONNX {operator} node")
            if any(extra in other.input for other in self.graph.node):
                self._append(unsupported, "", sources, extra, rank)

    def _append(
        self, layer: Layer, name: str, sources: tuple[str, ...], output: str, rank: int
    ) -> None:
        ordinal = 1 + sum(other.type == layer.type for other in self.layers.values())
        name = name or f"{layer.type}{ordinal}"
        while name in self.layers or name in (INPUT, "all"):
            name += "_"
        self.layers[name] = replace(layer, name=name, sources=sources)
        self.producers[output], self.ranks[output] = name, rank

    def _fold(self, node: _Node) -> None:
        """Evaluate a node that does not depend on the image's values."""
        from onnx import TensorProto
        from onnx.numpy_helper import to_array

        operator, output = node.proto.op_type, node.proto.output[0]
        given = [self.constants.get(name) for name in node.proto.input]
        if operator == "Shape":
            # Only the batch size is known here; -2 makes any other use an unsupported Reshape.
            shape = np.array([1, *[-2] * (node.rank - 1)])
            self.constants[output] = shape[
                node.attributes.get("start") : node.attributes.get("end")
            ]
        elif operator == "Constant":
            (value,) = node.attributes.values()
            self.constants[output] = (
                to_array(value) if isinstance(value, TensorProto) else np.array(value)
            )
        elif any(value is None for value in given):
            return
        elif operator == "Identity":
            self.constants[output] = self.constants[node.proto.input[0]]
        elif operator in {*_SHAPE_ARITHMETIC, "Transpose", "Reshape"}:
            from onnx.reference import ReferenceEvaluator

            sizes = [self.constants[name].size for name in node.proto.input]
            bound = prod(sizes) if operator == "Gather" else sum(sizes)
            limits.check(f"values from a {operator} node", bound, limits.LAYER_WEIGHTS)
            evaluator = ReferenceEvaluator(node.proto, opsets={"": self.opset})
            feeds = dict(zip(node.proto.input, given, strict=True))
            self.constants[output] = np.asarray(list(evaluator.run(None, feeds))[0])  # noqa: RUF015
