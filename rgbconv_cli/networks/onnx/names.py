"""Naming a graph's nodes after the modules that they came from."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT

_WEIGHTED = ("Conv", "ConvTranspose", "Gemm")


def modules_of(node: Any) -> list[str]:
    """The dotted paths of the modules around a node, from the outermost in."""
    for entry in node.metadata_props:
        if entry.key == "pkg.torch.onnx.name_scopes":
            return list(filter(None, re.findall(r"'([^']*)'", entry.value)[:-1]))
    if not node.name.startswith("/"):
        return []
    # PyTorch's older exporter: /layer1/layer1.0/conv1/Conv.
    paths: list[str] = []
    parts: list[str] = []
    for scope in node.name[1:].split("/")[:-1]:
        if parts and scope.startswith(f"{parts[-1]}."):
            parts.pop()
        parts.append(scope)
        paths.append(".".join(parts))
    return paths


def is_folded(node: Any) -> bool:
    """Whether the exporter has merged a batch norm into this convolution."""
    traces = [
        node.name,
        *node.input[1:],
        *node.output,
        *(one.value for one in node.metadata_props if one.key.endswith("name_scopes")),
    ]
    pattern = r"^onnx::Conv(Transpose)?_\d+|batch_norm\w*'\]$|weights_fused_bn|FusedBatchNorm"
    return "Conv" in node.op_type and any(re.search(pattern, trace) for trace in traces)


class Namer:
    def __init__(self, nodes: Sequence[Any]) -> None:
        self._taken = {INPUT, ALL_LAYERS}
        self._ordinals: Counter[str] = Counter()
        self._in_scope = Counter(node.name.rpartition("/")[0] for node in nodes)
        self._operators: dict[str, set[str]] = {}  # Of all that lies within each module.
        for node in nodes:
            for depth, module in enumerate(reversed(modules_of(node))):
                self._operators.setdefault(module, set()).add("" if depth else node.op_type)

    def name(self, node: Any, operation: str) -> str:
        self._ordinals[operation] += 1
        name = wanted = self._from_modules(node) or f"{operation}{self._ordinals[operation]}"
        repeat = 0
        while name in self._taken:  # A module that is called again.
            repeat += 1
            name = f"{wanted}_{repeat}"
        self._taken.add(name)
        return name

    def _from_modules(self, node: Any) -> str:
        modules = modules_of(node)
        if node.name.startswith("/"):
            scope, _, leaf = node.name.rpartition("/")
            return (
                modules[-1]
                if modules and self._in_scope[scope] == 1
                else ".".join([*modules[-1:], leaf])
            )
        if not any(entry.key.startswith("pkg.torch") for entry in node.metadata_props):
            return _weights_name(node) if node.name.startswith("node_") else str(node.name)
        if name := _weights_name(node):
            return name
        if modules and len(self._operators[modules[-1]]) == 1:
            return modules[-1]
        return f"{modules[-1]}.{node.op_type}" if modules else ""


def _weights_name(node: Any) -> str:
    weights = node.input[1] if node.op_type in _WEIGHTED and len(node.input) > 1 else ""
    return weights.removesuffix(".weight") if weights.endswith(".weight") else ""
