"""An ONNX graph as a network of the same layers. The batch axis is taken to be 1."""

from collections import Counter
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from rgbconv_cli.core.network import Network, connect
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError, UsageError, located
from rgbconv_cli.loaders import library
from rgbconv_cli.loaders.onnx_operators import OPERATORS, CannotRunError, Node
from rgbconv_cli.model import layers, limits
from rgbconv_cli.model.layers import ALL_LAYERS, INPUT, Layer
from rgbconv_cli.settings.image import Preparation

# Exporters use these to work out the target of a flattening Reshape.
_SHAPE_ARITHMETIC = {"Gather", "Unsqueeze", "Squeeze", "Concat", "Slice", "Cast"}
_DOMAINS = ("", "ai.onnx")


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
        raise UsageError(
            f"not a valid ONNX model: {error}",
            "Export it again, and keep any .data file beside it.",
        ) from None


def _changes_nothing(node: Node) -> bool:
    match node.proto.op_type:
        case "Dropout":  # Its third input turns training on.
            return not any(node.constants.get(name, name) for name in node.proto.input[2:])
        case "Cast":
            return bool(node.attributes.get("to") == 1)  # Float32.
    return bool(node.proto.op_type == "Identity")


class _GraphReader:
    def __init__(self, model: Any, path: str) -> None:
        from onnx.numpy_helper import to_array

        self.graph, self.path = model.graph, path
        opsets = [opset.version for opset in model.opset_import if opset.domain in _DOMAINS]
        if not opsets or not self.graph.output:
            raise UsageError("not a valid ONNX model: it has no graph", "Export it again.")
        self.opset, self.batch = opsets[0], 1
        self.constants: dict[str, Array] = {t.name: to_array(t) for t in self.graph.initializer}
        self.producers: dict[str, str] = {}  # The layer behind each of the graph's values.
        stored = sum(tensor.size for tensor in self.constants.values())
        self.folded_values, self.most_folded = 0, 4 * stored + limits.DOCUMENT_VALUES
        self.ranks: dict[str, int] = {}
        self.layers: dict[str, Layer] = {}
        self.ordinals: Counter[str] = Counter()
        self.nodes_in_scope = Counter(
            node.name.rpartition("/")[0] for node in self.graph.node if node.op_type != "Constant"
        )
        self.read_values = {name for node in self.graph.node for name in node.input}

    def read(self) -> Network:
        inputs = [value for value in self.graph.input if value.name not in self.constants]
        if len(inputs) != 1:
            raise UsageError(f"it has {len(inputs)} inputs", "rgbconv runs models of one image.")
        sizes = [dim.dim_value for dim in inputs[0].type.tensor_type.shape.dim] or [0] * 4
        if len(sizes) not in (2, 3, 4):
            raise UsageError(
                f"its input has {len(sizes)} axes",
                "rgbconv runs models of batch × channels × height × width.",
            )
        self.batch = sizes[0]
        self.producers[inputs[0].name], self.ranks[inputs[0].name] = INPUT, len(sizes)
        if len(sizes) == 2:
            self._append(layers.Flatten(), "flatten", (INPUT,), inputs[0].name, 2)
        for proto in self.graph.node:
            with located(f"the {proto.op_type} node {proto.name}".rstrip()):
                try:
                    self._take(self._node(proto))
                except RgbconvError:
                    raise
                except (LookupError, TypeError, ValueError):
                    raise UsageError(
                        "an input or attribute is missing or malformed", "Export the model again."
                    ) from None
        last = self.producers.get(self.graph.output[0].name, INPUT)
        if last == INPUT:
            raise UsageError("its output does not come from any layer that reads the image")
        fixed_size = (sizes[-2], sizes[-1]) if len(sizes) > 2 and min(sizes[-2:]) > 0 else None
        return Network(
            name=library.stem(self.path),
            layers=connect(list(self.layers.values())[: list(self.layers).index(last) + 1]),
            label=self.path,
            preparation=Preparation(resize=fixed_size),
            files=(self.path,),
        )

    def _node(self, proto: Any) -> Node:
        from onnx.helper import get_attribute_value

        attributes = {item.name: get_attribute_value(item) for item in proto.attribute}
        data = [name for name in proto.input if name in self.producers]
        rank = self.ranks[data[0]] if data else 0
        return Node(proto, attributes, self.constants, data, rank, self.batch, self.opset)

    def _take(self, node: Node) -> None:
        proto = node.proto
        operator, output = proto.op_type, proto.output[0]
        if operator == "Shape" or not node.data:
            self._fold(node)
            return
        if _changes_nothing(node):
            self.producers[output], self.ranks[output] = self.producers[node.data[0]], node.rank
            return
        try:
            if operator not in OPERATORS or proto.domain not in _DOMAINS:
                raise CannotRunError
            if operator != "Add" and node.data != [proto.input[0]]:
                raise CannotRunError("whose weights are not constants")
            layer = OPERATORS[operator](node)
            if isinstance(layer, layers.Weighted):
                weights, bias = [*proto.input, ""][1:3]
                layer = replace(layer, weights_tensor=weights, bias_tensor=bias)
        except CannotRunError as why:
            layer = layers.Unsupported(reason=f"an ONNX {operator} node {why}".strip())
        sources = tuple(self.producers[value] for value in node.data)
        rank = 2 if isinstance(layer, layers.Flatten) else node.rank
        self._append(layer, self._short_name(proto.name), sources, output, rank)
        if operator == "ReduceMean" and node.attributes.get("keepdims") == 0:
            self._append(layers.Flatten(), "", (self.producers[output],), output, 2)
        for extra in filter(None, proto.output[1:]):
            if extra in self.read_values or extra == self.graph.output[0].name:
                reason = f"the second output of an ONNX {operator} node"
                self._append(layers.Unsupported(reason=reason), "", sources, extra, rank)

    def _short_name(self, name: str) -> str:
        """PyTorch's /layer1/layer1.0/conv1/Conv becomes layer1.0.conv1."""
        if not name.startswith("/"):
            return name
        *scopes, leaf = name[1:].split("/")
        pairs = zip(scopes, [*scopes[1:], ""], strict=False)
        parts = [scope for scope, inner in pairs if not inner.startswith(f"{scope}.")]
        is_a_module = parts and self.nodes_in_scope[name.rpartition("/")[0]] == 1
        return ".".join(parts if is_a_module else [*parts, leaf])

    def _append(
        self, layer: Layer, name: str, sources: tuple[str, ...], output: str, rank: int
    ) -> None:
        self.ordinals[layer.type] += 1
        name = name or f"{layer.type}{self.ordinals[layer.type]}"
        while name in self.layers or name in (INPUT, ALL_LAYERS):
            name += f"_{len(self.layers)}"
        self.layers[name] = replace(layer, name=name, sources=sources)
        self.producers[output], self.ranks[output] = name, rank

    def _fold(self, node: Node) -> None:
        """Evaluate a node that does not depend on the image's values."""
        from onnx import TensorProto
        from onnx.numpy_helper import to_array

        operator, output = node.proto.op_type, node.proto.output[0]
        given = [self.constants.get(name) for name in node.proto.input]
        if operator == "Shape" and (node.data or given[0] is not None):
            # Of maps, only the batch size is known; -2 makes any other use an unsupported Reshape.
            shape = [1, *[-2] * (node.rank - 1)] if given[0] is None else given[0].shape
            wanted = slice(node.attributes.get("start"), node.attributes.get("end"))
            self.constants[output] = np.array(shape[wanted], np.int64)
        elif operator == "Constant":
            (value,) = node.attributes.values()
            self.constants[output] = (
                to_array(value) if isinstance(value, TensorProto) else np.array(value)
            )
            self.most_folded += 4 * self.constants[output].size
        elif any(value is None for value in given):
            return
        elif operator == "Identity":
            self.constants[output] = self.constants[node.proto.input[0]]
        elif operator in {*_SHAPE_ARITHMETIC, "Transpose", "Reshape"}:
            from onnx.helper import make_empty_tensor_value_info, make_graph
            from onnx.reference import ReferenceEvaluator

            sizes = [self.constants[name].size for name in node.proto.input]
            bound = prod(sizes) if operator == "Gather" else sum(sizes)
            # Folding may rearrange the file's own tensors a few times, but not multiply them.
            self.folded_values += bound
            limits.check("values of computed constants", self.folded_values, self.most_folded)
            # Given a bare node, the evaluator would ignore the opset.
            graph = make_graph([node.proto], "constant", [], [make_empty_tensor_value_info(output)])
            evaluator = ReferenceEvaluator(graph, opsets={"": self.opset})
            feeds = dict(zip(node.proto.input, given, strict=True))
            self.constants[output] = np.asarray(list(evaluator.run(None, feeds))[0])  # noqa: RUF015
