"""Naming a graph's nodes after the PyTorch modules that they came from.

PyTorch's older exporter puts the modules into a node's name: /layer1/layer1.0/conv1/Conv.
Its newer exporter calls a node node_Conv_7, and lists the modules in the node's metadata.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from onnx import NodeProto

from rgbconv_cli.networks.onnx.nodes import input_at
from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT

_NAMED_BY_WEIGHTS = ("Conv", "ConvTranspose", "Gemm")
# What folding leaves in a name: by PyTorch's two exporters, ONNX's optimisers and TensorFlow.
_FOLDING_TRACES = r"^onnx::Conv(Transpose)?_\d+|batch_norm\w*'\]$|weights_fused_bn|FusedBatchNorm"


def modules_of(node: NodeProto) -> list[str]:
    """List the dotted paths of the modules around a node, from the outermost in."""
    for entry in node.metadata_props:
        if entry.key == "pkg.torch.onnx.name_scopes":
            scopes = re.findall(r"'([^']*)'", entry.value)
            return [scope for scope in scopes[:-1] if scope]  # The last one names the node.
    if not node.name.startswith("/"):
        return []
    paths: list[str] = []
    parts: list[str] = []
    for scope in node.name.split("/")[1:-1]:
        if parts and scope.startswith(f"{parts[-1]}."):  # As layer1.0 repeats layer1.
            parts.pop()
        parts.append(scope)
        paths.append(".".join(parts))
    return paths


def is_folded(node: NodeProto) -> bool:
    """Tell whether the exporter has merged a batch norm into this convolution."""
    if "Conv" not in node.op_type:
        return False
    scopes = [entry.value for entry in node.metadata_props if entry.key.endswith("name_scopes")]
    names = [node.name, *node.input[1:], *node.output, *scopes]
    return any(re.search(_FOLDING_TRACES, name) for name in names)


class LayerNamer:
    """Gives each of a graph's layers a name of its own."""

    def __init__(self, nodes: Sequence[NodeProto]) -> None:
        self._taken = {INPUT, ALL_LAYERS}
        self._count_by_type: Counter[str] = Counter()
        self._nodes_in_scope = Counter(node.name.rpartition("/")[0] for node in nodes)
        self._operators_in_module: defaultdict[str, set[str]] = defaultdict(set)
        self._modules_with_modules: set[str] = set()
        for node in nodes:
            if modules := modules_of(node):
                self._operators_in_module[modules[-1]].add(node.op_type)
                self._modules_with_modules.update(modules[:-1])

    def name(self, node: NodeProto, layer_type: str) -> str:
        """Name the next layer: after its module or its node, or else by its type and number."""
        self._count_by_type[layer_type] += 1
        wanted = self._name_in_model(node) or f"{layer_type}{self._count_by_type[layer_type]}"
        name = wanted
        repeat = 0
        while name in self._taken:  # Such as for a module that is called again.
            repeat += 1
            name = f"{wanted}_{repeat}"
        self._taken.add(name)
        return name

    def _name_in_model(self, node: NodeProto) -> str:
        if node.name.startswith("/"):
            return self._name_from_older_exporter(node)
        if any(entry.key.startswith("pkg.torch") for entry in node.metadata_props):
            return _name_of_weights(node) or self._name_from_newer_exporter(node)
        if node.name.startswith("node_"):  # The newer exporter, with its metadata removed.
            return _name_of_weights(node)
        return node.name

    def _name_from_older_exporter(self, node: NodeProto) -> str:
        modules = modules_of(node)
        scope, _, short_name = node.name.rpartition("/")
        if not modules:
            return short_name
        if self._nodes_in_scope[scope] == 1 and modules[-1] not in self._modules_with_modules:
            return modules[-1]
        return f"{modules[-1]}.{short_name}"

    def _name_from_newer_exporter(self, node: NodeProto) -> str:
        modules = modules_of(node)
        if not modules:
            return ""
        module = modules[-1]
        if len(self._operators_in_module[module]) == 1 and module not in self._modules_with_modules:
            return module
        return f"{module}.{node.op_type}"


def _name_of_weights(node: NodeProto) -> str:
    """Return "fc" for a node whose weights are called "fc.weight", and otherwise ""."""
    weights = input_at(node, 1) if node.op_type in _NAMED_BY_WEIGHTS else ""
    return weights.removesuffix(".weight") if weights.endswith(".weight") else ""
