"""The network file format."""

import os
from dataclasses import dataclass, replace
from typing import Any

from rgbconv_cli.errors import UsageError, located, suggest
from rgbconv_cli.kernels import library
from rgbconv_cli.kernels.documents import read_document
from rgbconv_cli.kernels.fields import read_fields
from rgbconv_cli.kernels.kernel_file import HEAD_KEYS, preparation_of
from rgbconv_cli.kernels.sources import find_kernel
from rgbconv_cli.networks.layer_types import COMMON_KEYS, LAYER_TYPES
from rgbconv_cli.networks.weights import TensorFile, companion
from rgbconv_cli.options import kinds
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.settings import Parsed, Settings, option
from rgbconv_cli.pipeline.network import Network, connect
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT, Layer, Weighted
from rgbconv_cli.words import counted


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NetworkHead(Settings):
    """The top-level keys of a network file. HEAD_KEYS declares the name and the description."""

    name: str = ""
    description: str = ""
    weights: str = option(kinds.TEXT, "", "A .safetensors or .npz file, relative to this one.")
    labels: tuple[str, ...] = option(kinds.TEXTS, (), "One name per entry of a vector result.")
    layers: object = option(
        Kind(lambda entries: entries, "a list", {}), None, "The layers, in order."
    )


NETWORK_KEYS = HEAD_KEYS | NetworkHead.options()
_TENSOR_KEYS = ("weights", "bias", "mean", "var")


def read_network_file(path: str, label: str, weights_path: str | None) -> Network:
    with located(label):
        document = read_document(path)
        if document is None:
            raise UsageError("it is empty", "Start with `layers: [{type: conv, filters: 8}]`.")
        if not isinstance(document, dict) or "layers" not in document:
            raise UsageError("it has no `layers`", "If it is a kernel, pass it to --kernel.")
        return _NetworkReader(path, read_fields(document, NETWORK_KEYS), weights_path).read(label)


class _NetworkReader:
    def __init__(self, path: str, keys: Parsed, weights_path: str | None) -> None:
        self.path, self.head, self.folder = (
            path,
            NetworkHead.from_values(keys),
            os.path.dirname(path),
        )
        if not weights_path and self.head.weights:
            weights_path = os.path.join(self.folder, self.head.weights)
        self.tensors = TensorFile(weights_path) if weights_path else None
        self.files = [path, weights_path] if weights_path else [path]
        self.preparation = preparation_of(keys)
        self.names = {INPUT, ALL_LAYERS}

    def read(self, label: str) -> Network:
        entries = self.head.layers
        if not isinstance(entries, list) or not entries:
            raise UsageError("layers: expected a list of layers, such as [{type: relu}]")
        limits.check("layers", len(entries), limits.LAYERS)
        built = []
        for index, entry in enumerate(entries):
            with located(f"layers[{index}]"):
                built.append(
                    self._layer(entry, is_first=index == 0, is_last=index == len(entries) - 1)
                )
        network = Network(
            name=self.head.name or library.stem(self.path),
            layers=connect(built),
            label=label,
            description=self.head.description,
            preparation=self.preparation,
            classes=self.head.labels,
            files=tuple(self.files),
            notes=self._leftovers(self.tensors) if self.tensors else (),
        )
        if network.classes and network.content(network.layers[-1].name).kind != "vector":
            raise UsageError(
                "labels: these name the entries of a vector, but the last layer gives maps",
                "End with a flatten, or move the labels into a conv layer.",
            )
        return network

    def _leftovers(self, tensors: TensorFile) -> tuple[str, ...]:
        """Someone's own network may be the start of a larger one. A built-in one is whole."""
        if not tensors.used:
            raise UsageError(
                f"no layer uses a tensor of {tensors.path}",
                f"Name them in the layers' `weights`. {suggest('', tensors.shapes, listed=8)}",
            )
        if not (unused := tensors.unused()):
            return ()
        problem = (
            f"{counted(len(unused), 'tensor')} of {tensors.path} left over, such as {unused[0]}"
        )
        if library.is_built_in(self.path):
            raise UsageError(
                f"it has no use for all of these weights: {problem}",
                "They are for another network. To use a part, describe it in a file of your own.",
            )
        return (problem,)

    def _layer(self, entry: object, *, is_first: bool, is_last: bool) -> Layer:
        entry = {"type": entry} if isinstance(entry, str) else entry
        if not isinstance(entry, dict) or not isinstance(entry.get("type"), str):
            raise UsageError("expected a mapping with a type, such as {type: relu}")
        kind = entry["type"].strip().lower()
        if kind not in LAYER_TYPES:
            raise UsageError(f"unknown type '{entry['type']}'", suggest(kind, LAYER_TYPES))
        layer_type = LAYER_TYPES[kind]
        keys = read_fields(entry, layer_type.keys | COMMON_KEYS)
        name = keys.get("name", "")
        if not name and isinstance(keys.get("weights"), str):
            name = keys["weights"].removesuffix(".weight")
            name = "" if name in self.names else name  # Layers may share a tensor.
        self.names.add(name)
        if "kernel" in keys:
            kernel = find_kernel(keys["kernel"], beside=self.folder)
            self.files += kernel.files
            keys = {**kernel.keys, **keys}
        if kind == "conv":
            self._adopt(preparation_of(keys), is_first)

        sources = keys.get("from", ())
        if layer_type.joins:
            if not sources:
                raise UsageError(f"{kind} needs `from`", "Name the layer to join, or several.")
            sources = sources if len(sources) > 1 else ("", *sources)
        elif len(sources) > 1:
            raise UsageError(f"from: a {kind} layer reads one layer", "Join them with an add.")

        if is_last and kind == "linear" and self.tensors and library.is_built_in(self.path):
            del keys["features"]  # It may have been trained anew, for other classes.
        tensor_names = self._tensor_names(keys, kind, name) if "weights" in layer_type.keys else {}
        layer = layer_type.build(self._with_tensors(keys, kind, tensor_names))
        if isinstance(layer, Weighted):
            weights, bias = (tensor_names.get(key, "") for key in ("weights", "bias"))
            layer = replace(layer, weights_tensor=weights, bias_tensor=bias)
        return replace(layer, name=name, sources=sources)

    def _adopt(self, wanted: Preparation, is_first: bool) -> None:
        """A kernel that declares how to load the image has the same say as a first layer."""
        if is_first:
            self.preparation = self.preparation.overriding(wanted)
        for key in sorted(wanted.given):
            if (value := getattr(wanted, key)) != getattr(self.preparation, key):
                raise UsageError(
                    f"{key}: this layer asks for {value}, but the network's image is not loaded so",
                    "Make the top level agree, or take the key out of the layer.",
                )

    def _tensor_names(self, keys: Parsed, kind: str, layer: str) -> dict[str, str]:
        """The tensors that a layer names, and the rest that go with them in PyTorch's naming."""
        names = {key: keys[key] for key in _TENSOR_KEYS if isinstance(keys.get(key), str)}
        tensors = self.tensors
        if tensors and "weights" not in keys and f"{layer}.weight" in tensors:
            names["weights"] = f"{layer}.weight"
        if tensors and "weights" in names:
            bias = companion(names["weights"], "bias")
            if keys.get("bias") is True or ("bias" not in keys and bias in tensors):
                names["bias"] = bias
            for key in ("mean", "var"):
                if kind == "batchnorm" and key not in keys:
                    names[key] = companion(names["weights"], f"running_{key}")
        return names

    def _with_tensors(self, keys: Parsed, kind: str, names: dict[str, str]) -> Parsed:
        filled: dict[str, Any] = dict(keys)
        if isinstance(keys.get("bias"), bool):
            filled |= {"bias": None, "has_bias": keys["bias"]}
        has_shape = kind == "batchnorm" or "filters" in keys or "features" in keys
        # Beside written numbers, a dropped name would leave a layer that passes for trained.
        is_written = any(key in keys and key not in names for key in ("weights", "var"))
        for key, name in names.items():
            if self.tensors:
                tensor = self.tensors[name]
                filled[key] = tensor if key == "weights" else tuple(tensor.ravel().tolist())
            elif has_shape and not is_written:  # Weightless, and so untrained.
                for dropped in (key, "layout", "scale"):
                    filled.pop(dropped, None)
            else:
                raise UsageError(
                    f"{key}: '{name}' names a tensor, but there is no weights file",
                    "Add --weights FILE, or write the numbers as a list.",
                )
        return filled
