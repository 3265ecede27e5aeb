"""The network file format."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from rgbconv_cli.errors import UsageError, located, suggest
from rgbconv_cli.kernels import library
from rgbconv_cli.kernels.documents import read_document
from rgbconv_cli.kernels.fields import read_fields
from rgbconv_cli.kernels.kernel_file import HEAD_KEYS, preparation_of
from rgbconv_cli.kernels.sources import resolve_kernel
from rgbconv_cli.layers.catalog import LAYER_TYPES
from rgbconv_cli.layers.keys import COMMON_KEYS
from rgbconv_cli.networks.weights import TensorFile, companion
from rgbconv_cli.options import kinds
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.settings import Parsed, Settings, option
from rgbconv_cli.pipeline.network import Network, connect
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT, Layer, Weighted
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NetworkHead(Settings):
    """The top-level keys of a network file. HEAD_KEYS declares the name and the description."""

    name: str = ""
    description: str = ""
    weights: str = option(kinds.TEXT, "", "A .safetensors or .npz file, relative to this one.")
    labels: tuple[str, ...] = option(kinds.TEXTS, (), "One name per entry of a vector result.")
    channels: int | None = option(kinds.COUNT, None, "How many channels the image must have.")
    layers: object = option(
        Kind(lambda entries: entries, "a list", {}), None, "The layers, in order."
    )


NETWORK_KEYS = HEAD_KEYS | NetworkHead.options()
_TENSOR_KEYS = ("weights", "bias", "mean", "var")


def read_network_file(path: str, label: str, weights_path: str | None) -> Network:
    """Read a JSON or YAML network. Errors call it `label`."""
    with located(label):
        document = read_document(path)
        if document is None:
            raise UsageError("it is empty", "Start with `layers: [{type: conv, filters: 8}]`.")
        if not isinstance(document, dict) or "layers" not in document:
            raise UsageError(
                "it has no `layers`",
                f"If it is a kernel, pass it to {spell('kernel')}. If it holds layers such as "
                f"Conv2d(3, 8, 3), give that text itself as {spell('network')}.",
            )
        return read_network_document(document, path, label, weights_path)


def read_network_document(
    document: object, path: str, label: str, weights_path: str | None, places: Sequence[str] = ()
) -> Network:
    """Build the network of a parsed file. `places` has what errors call each of its layers."""
    return _NetworkReader(path, read_fields(document, NETWORK_KEYS), weights_path).read(
        label, places
    )


class _NetworkReader:
    """Builds the layers of one file in order, and remembers the names and files that they use."""

    def __init__(self, path: str, keys: Parsed, weights_path: str | None) -> None:
        self.path = path
        self.folder = os.path.dirname(path)
        self.is_built_in = library.is_built_in(path)
        self.head = NetworkHead.from_values(keys)
        if not weights_path and self.head.weights:
            weights_path = os.path.join(self.folder, self.head.weights)
        self.tensors = TensorFile(weights_path) if weights_path else None
        self.files = [file for file in (path, weights_path) if file]
        self.preparation = preparation_of(keys)
        self.taken_names = {INPUT, ALL_LAYERS}

    def read(self, label: str, places: Sequence[str]) -> Network:
        entries = self.head.layers
        if not isinstance(entries, list) or not entries:
            raise UsageError("layers: expected a list of layers, such as [{type: relu}]")
        limits.check("layers", len(entries), limits.LAYERS)
        layers = []
        for index, entry in enumerate(entries):
            with located(places[index] if places else f"layers[{index}]"):
                is_last = index == len(entries) - 1
                layers.append(self._layer(entry, is_first=index == 0, is_last=is_last))
        network = Network(
            name=self.head.name or library.stem(self.path),
            layers=connect(layers),
            label=label,
            description=self.head.description,
            preparation=self.preparation,
            input_channels=self.head.channels,
            classes=self.head.labels,
            files=tuple(self.files),
            notes=self._notes_on_unused(self.tensors) if self.tensors else (),
        )
        if network.classes and network.content(network.result).kind != "vector":
            raise UsageError(
                "labels: these name the entries of a vector, but the last layer gives maps",
                "End with a flatten, or move the labels into a conv layer.",
            )
        return network

    def _notes_on_unused(self, tensors: TensorFile) -> tuple[str, ...]:
        """Report the tensors that no layer uses.

        A user's network may be the start of a larger one. A built-in network must use them all.
        """
        if not tensors.used:
            raise UsageError(
                f"no layer uses a tensor of {tensors.path}",
                f"Name them in the layers' `weights`. {suggest('', tensors.shapes, listed=8)}",
            )
        unused = tensors.unused()
        if not unused:
            return ()
        problem = (
            f"{counted(len(unused), 'tensor')} of {tensors.path} left over, such as {unused[0]}"
        )
        if self.is_built_in:
            raise UsageError(
                f"it does not use some of these weights: {problem}",
                "They are for another network. To use a part, describe it in a file of your own.",
            )
        return (problem,)

    def _layer(self, entry: object, *, is_first: bool, is_last: bool) -> Layer:
        """Build the layer that one entry of `layers` describes."""
        if isinstance(entry, str):
            entry = {"type": entry}
        if not isinstance(entry, dict) or not isinstance(entry.get("type"), str):
            raise UsageError("expected a mapping with a type, such as {type: relu}")
        type_name = entry["type"].strip().lower()
        if type_name not in LAYER_TYPES:
            raise UsageError(f"unknown type '{entry['type']}'", suggest(type_name, LAYER_TYPES))
        layer_type = LAYER_TYPES[type_name]
        keys = read_fields(entry, layer_type.keys | COMMON_KEYS)
        name = self._name(keys)
        if "kernel" in keys:
            kernel = resolve_kernel(keys["kernel"], beside=self.folder)
            self.files += kernel.files
            keys = {**_stated_keys(kernel.conv), **_stated_keys(kernel.preparation), **keys}
        if type_name == "conv":
            self._adopt_preparation(preparation_of(keys), is_first)
        sources = _sources(keys, type_name)
        if is_last and type_name == "linear" and self.tensors and self.is_built_in:
            del keys["features"]  # It may have been trained again, for other classes.

        tensor_names = {}
        if "weights" in layer_type.keys:
            tensor_names = self._tensor_names(keys, type_name, name)
        layer = layer_type.build(self._with_tensors(keys, type_name, tensor_names))
        if isinstance(layer, Weighted):
            layer = replace(
                layer,
                weights_tensor=tensor_names.get("weights", ""),
                bias_tensor=tensor_names.get("bias", ""),
            )
        return replace(layer, name=name, sources=sources)

    def _name(self, keys: Parsed) -> str:
        """Return the layer's name, or else that of its tensor. `connect` names the rest."""
        name: str = keys.get("name", "")
        if not name and isinstance(keys.get("weights"), str):
            name = keys["weights"].removesuffix(".weight")
            if name in self.taken_names:  # Layers may share a tensor.
                return ""
        self.taken_names.add(name)
        return name

    def _adopt_preparation(self, wanted: Preparation, is_first: bool) -> None:
        """Let the first layer say how the image is loaded. Any other layer must agree."""
        if is_first:
            self.preparation = self.preparation.overriding(wanted)
        for key in sorted(wanted.given):
            value = getattr(wanted, key)
            if value != getattr(self.preparation, key):
                raise UsageError(
                    f"{key}: this layer asks for {value}, "
                    f"but the network uses {getattr(self.preparation, key)}",
                    "Give the same value at the top level, or take the key out of the layer.",
                )

    def _tensor_names(self, keys: Parsed, type_name: str, layer_name: str) -> dict[str, str]:
        """Find the tensors that a layer names, and those that go with them in PyTorch's naming."""
        names = {key: keys[key] for key in _TENSOR_KEYS if isinstance(keys.get(key), str)}
        if not self.tensors:
            return names
        if keys.get("learns_weights") is False:
            if type_name == "batchnorm" and f"{layer_name}.running_var" in self.tensors:
                statistics = {key: f"{layer_name}.running_{key}" for key in ("mean", "var")}
                names |= {key: tensor for key, tensor in statistics.items() if key not in keys}
        elif "weights" not in keys and f"{layer_name}.weight" in self.tensors:
            names["weights"] = f"{layer_name}.weight"
        if "weights" not in names:
            return names
        bias = companion(names["weights"], "bias")
        if keys.get("bias") is True or ("bias" not in keys and bias in self.tensors):
            names["bias"] = bias
        if type_name == "batchnorm":
            for key in ("mean", "var"):
                if key not in keys:
                    names[key] = companion(names["weights"], f"running_{key}")
        return names

    def _with_tensors(self, keys: Parsed, type_name: str, names: dict[str, str]) -> Parsed:
        """Put the tensors in place of their names. Without a file, leave the layer untrained."""
        filled: dict[str, Any] = dict(keys)
        if isinstance(keys.get("bias"), bool):
            filled |= {"bias": None, "has_bias": keys["bias"]}
        has_shape = type_name.endswith("norm") or "filters" in keys or "features" in keys
        # A layer with some written numbers would look trained, though a tensor is missing.
        has_written_numbers = any(key in keys and key not in names for key in ("weights", "var"))
        for key, name in names.items():
            if self.tensors:
                tensor = self.tensors[name]
                filled[key] = tensor if key == "weights" else tuple(tensor.ravel().tolist())
            elif has_shape and not has_written_numbers:
                for dropped in (key, "layout", "scale"):
                    filled.pop(dropped, None)
            else:
                raise UsageError(
                    f"{key}: '{name}' names a tensor, but there is no weights file",
                    f"Add {spell('weights', 'model.safetensors')}, or write the numbers as a list.",
                )
        return filled


def _stated_keys(settings: Settings) -> Parsed:
    return {name: getattr(settings, name) for name in settings.given}


def _sources(keys: Parsed, type_name: str) -> tuple[str, ...]:
    """Return the layers that a layer reads. An empty name stands for the layer before it."""
    sources: tuple[str, ...] = keys.get("from", ())
    if not LAYER_TYPES[type_name].joins:
        if len(sources) > 1:
            raise UsageError(f"from: a {type_name} layer reads one layer", "Join them with an add.")
        return sources
    if not sources:
        raise UsageError(f"{type_name} needs `from`", "Name the layer to join, or several.")
    return sources if len(sources) > 1 else ("", *sources)
