"""The layer that each supported ONNX operator becomes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.loaders.weights import as_weights
from rgbconv_cli.model import layers
from rgbconv_cli.model.geometry import Padding, Window
from rgbconv_cli.model.layers import Activation, Layer
from rgbconv_cli.settings import kinds
from rgbconv_cli.settings.kernel import ConvSpec

_AUTO_PADS: dict[bytes, Padding] = {
    b"VALID": "valid",
    b"SAME_UPPER": "same",
    b"SAME_LOWER": "same_lower",
}


class CannotRunError(Exception):
    """Says what about a node is unsupported."""


class Node(NamedTuple):
    proto: Any
    attributes: dict[str, Any]
    constants: dict[str, Array]  # All that the graph has so far.
    data: list[str]  # The inputs that depend on the image.
    rank: int  # Of the first of those. The batch axis counts; rank 3 is an image without one.
    batch: int
    opset: int

    @property
    def leads_with_channels(self) -> bool:
        return self.rank == 3 and self.batch > 1

    def constant(self, index: int) -> Array | None:
        name = self.proto.input[index] if index < len(self.proto.input) else ""
        if name and name not in self.constants:
            raise CannotRunError(f"whose input '{name}' is not a constant")
        return self.constants.get(name)

    def weights(self, index: int) -> Floats:
        array = self.constant(index)
        if array is None:
            raise CannotRunError("that lacks an input")
        return as_weights(array, f"the tensor '{self.proto.input[index]}'")

    def vector(self, index: int) -> tuple[float, ...] | None:
        return None if self.constant(index) is None else tuple(self.weights(index).ravel().tolist())

    def window(self, size: Any) -> Window:
        get = self.attributes.get
        if len(size) != 2:
            raise CannotRunError(f"that is {len(size)}-D")
        if get("auto_pad", b"") not in (b"", b"NOTSET", *_AUTO_PADS):
            raise CannotRunError("with an unknown auto_pad")
        auto_pad = _AUTO_PADS.get(get("auto_pad", b""))
        return Window(
            kinds.PAIR.read(size, "kernel_shape"),
            kinds.PAIR.read(get("strides", 1), "strides"),
            kinds.PAIR.read(get("dilations", 1), "dilations"),
            auto_pad or kinds.PADDING.read(get("pads", 0), "pads"),
            bool(get("ceil_mode")) and not auto_pad,
        )


def _conv(node: Node) -> Layer:
    weights = node.weights(1)
    window = node.window(weights.shape[2:])
    groups = kinds.COUNT.read(node.attributes.get("group", 1), "group")
    conv = ConvSpec(weights=weights, bias=node.vector(2), groups=groups).build()
    return replace(conv, window=window)


def _batchnorm(node: Node) -> Layer:
    if node.attributes.get("training_mode"):
        raise CannotRunError("in training mode")
    if node.rank == 3:
        raise CannotRunError("that is 1-D")
    return layers.BatchNorm(
        weights=node.weights(1).ravel(),
        bias=node.vector(2),
        mean=node.vector(3),
        variance=node.vector(4),
        eps=kinds.NUMBER.read(node.attributes.get("epsilon", 1e-5), "epsilon"),
    )


def _pool(node: Node) -> Layer:
    operator = node.proto.op_type
    if node.rank != 4:
        raise CannotRunError("that is not 2-D")
    return layers.Pool(
        kind="max" if "Max" in operator else "avg",
        window=None if "Global" in operator else node.window(node.attributes["kernel_shape"]),
        count_include_pad=bool(node.attributes.get("count_include_pad")),
    )


def _reduce_mean(node: Node) -> Layer:
    """PyTorch's newer exporter writes global average pooling so."""
    axes = node.attributes.get("axes", node.constant(1))
    if node.rank != 4 or axes is None or sorted(axis % 4 for axis in axes) != [2, 3]:
        raise CannotRunError("over other axes than height and width")
    return layers.Pool(kind="avg", window=None)


def _pointwise(name: str, *arguments: object) -> Layer:
    numbers = tuple(kinds.NUMBER.read(argument, name) for argument in arguments)
    return layers.Pointwise(activation=Activation(name, numbers))


def _clip(node: Node) -> Layer:
    bounds = [node.attributes.get("min", -np.inf), node.attributes.get("max", np.inf)]
    for index in (0, 1):
        if (given := node.constant(index + 1)) is not None:
            bounds[index] = given.item()
    return _pointwise("clip", *np.clip(bounds, -kinds.FLOAT32_MAX, kinds.FLOAT32_MAX))


def _softmax(node: Node) -> Layer:
    axis = node.attributes.get("axis", -1 if node.opset >= 13 else 1) % node.rank
    # Before opset 13, it takes in all the later axes too.
    axes = range(axis, axis + 1 if node.opset >= 13 else node.rank)
    if node.rank == 3:
        return layers.Softmax(axes=tuple(axes))
    if axis == 0:
        raise CannotRunError("over the batch")
    return layers.Softmax(axes=tuple(axis - 1 for axis in axes))


def _add(node: Node) -> Layer:
    if "axis" in node.attributes:
        raise CannotRunError("that broadcasts as before opset 7")
    if len(node.data) == 2:
        return layers.Add()
    constant = node.weights(1 if node.proto.input[0] == node.data[0] else 0)
    if constant.ndim >= node.rank != 3:
        if constant.ndim > node.rank or len(constant) > 1:
            raise CannotRunError("whose constant has a batch axis")
        constant = constant[0]
    return layers.Add(constant=constant)


def _flatten(node: Node) -> Layer:
    axis = node.attributes.get("axis", 1)
    if axis not in (0, 1, -node.rank, 1 - node.rank) or node.leads_with_channels:
        raise CannotRunError("that keeps more than the batch axis")
    return layers.Flatten()


def _reshape(node: Node) -> Layer:
    target = node.constants.get(node.proto.input[1])
    batches = (-1, 1) if node.leads_with_channels else (-1, 0, 1, node.batch)
    if target is None or target.shape != (2,) or target[0] not in batches or target[1] < -1:
        raise CannotRunError("that does more than flatten")
    return layers.Flatten(features=int(target[1]) if target[1] > 0 else None)


def _linear(node: Node) -> Layer:
    get = node.attributes.get
    weights, bias = node.weights(1), node.vector(2)
    if get("transA") or weights.ndim != 2 or node.rank != 2:
        raise CannotRunError("that is not a vector times a matrix")
    weights = weights if get("transB") else weights.T
    if (alpha := get("alpha", 1)) != 1:
        weights = as_weights(weights.astype(np.float64) * alpha, "alpha times the weights")
    beta = kinds.NUMBER.read(get("beta", 1), "beta")
    if bias and len(bias) not in (1, len(weights)):
        raise CannotRunError("whose bias has a batch axis")
    return layers.Linear(
        features=len(weights),
        in_features=weights.shape[1],
        weights=weights,
        bias=bias and tuple(value * beta for value in bias),
        has_bias=bool(bias),
    )


OPERATORS: dict[str, Callable[[Node], Layer]] = {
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
