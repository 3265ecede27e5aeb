"""The network file format."""

import os
from dataclasses import replace
from typing import Any

from rgbconv_cli.core.network import Network, connect
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError, located, suggest
from rgbconv_cli.loaders import library
from rgbconv_cli.loaders.documents import parse_json, read_bounded, read_document
from rgbconv_cli.loaders.fields import Field, Fields, read_fields
from rgbconv_cli.loaders.kernel_file import HEAD_FIELDS, read_kernel
from rgbconv_cli.loaders.layer_types import COMMON_FIELDS, LAYER_TYPES
from rgbconv_cli.loaders.weights import TensorFile, companion, refuse_pickle
from rgbconv_cli.model import limits
from rgbconv_cli.model.layers import ALL_LAYERS, INPUT, Layer
from rgbconv_cli.settings import kinds
from rgbconv_cli.settings.image import Preparation
from rgbconv_cli.settings.kernel import Keys
from rgbconv_cli.settings.kinds import Kind

NETWORK_FIELDS: Fields = {
    **HEAD_FIELDS,
    "weights": Field(kinds.TEXT, "A .safetensors or .npz file, relative to this one."),
    "labels": Field(kinds.TEXTS, "One name per entry of a vector result."),
    "layers": Field(Kind(lambda entries: entries, "a list", {}), "The layers, in order."),
}


def read_network(name: str, weights_path: str | None = None) -> Network:
    refuse_pickle(name)
    if name.lower().endswith((".safetensors", ".npz")):
        raise UsageError(
            f"{name} holds weights but no layers",
            "Describe the layers in a network file, and pass this file to --weights.",
        )
    path = library.find(name)
    if path.lower().endswith(".onnx"):
        from rgbconv_cli.loaders.onnx_graph import read_onnx

        if weights_path:
            raise UsageError("an ONNX model holds its own weights", "Leave out --weights.")
        with located(path):
            return read_onnx(path)
    with located(name if path in library.built_in().values() else path):
        document = read_document(path)
        if document is None:
            raise UsageError("it is empty", "Start with `layers: [{type: conv, filters: 8}]`.")
        if not isinstance(document, dict) or "layers" not in document:
            raise UsageError("it has no `layers`", "If it is a kernel, pass it to --kernel.")
        return _NetworkReader(path, read_fields(document, NETWORK_FIELDS), weights_path).read()


def read_labels(path: str) -> tuple[str, ...]:
    """Class names: one to a line, or a JSON list."""
    with located(path):
        data = read_bounded(path)
        if path.lower().endswith(".json"):
            labels = kinds.TEXTS.read(parse_json(data), "labels")
        else:
            try:
                labels = data.decode("utf-8-sig").rstrip().splitlines()
            except UnicodeError:
                raise UsageError("it is not UTF-8 text", "Save it as UTF-8.") from None
        if not labels:
            raise UsageError("it holds no labels", "Write one class name to a line.")
        return tuple(label.strip() for label in labels)


class _NetworkReader:
    def __init__(self, path: str, head: dict[str, Any], weights_path: str | None) -> None:
        self.path, self.head, self.folder = path, head, os.path.dirname(path)
        if not weights_path and "weights" in head:
            weights_path = os.path.join(self.folder, head["weights"])
        self.tensors = TensorFile(weights_path) if weights_path else None
        self.files = [path, weights_path] if weights_path else [path]
        self.settings = self._image_settings(head)
        self.names = {INPUT, ALL_LAYERS}

    def read(self) -> Network:
        entries = self.head.get("layers")
        if not isinstance(entries, list) or not entries:
            raise UsageError("layers: expected a list of layers, such as [{type: relu}]")
        limits.check("layers", len(entries), limits.LAYERS)
        built = []
        for index, entry in enumerate(entries):
            with located(f"layers[{index}]"):
                built.append(self._layer(entry, is_first=index == 0))
        if self.tensors and not self.tensors.used:
            raise UsageError(
                f"no layer uses a tensor of {self.tensors.path}",
                f"Name them in the layers' `weights`. {suggest('', self.tensors.shapes, listed=8)}",
            )
        network = Network(
            name=self.head.get("name") or library.stem(self.path),
            layers=connect(built),
            description=self.head.get("description", ""),
            preparation=Preparation(**self.settings),
            classes=self.head.get("labels", ()),
            files=tuple(self.files),
        )
        if network.classes and network.yields(network.layers[-1].name) != "vector":
            raise UsageError(
                "labels: these name the entries of a vector, but the last layer gives maps",
                "End with a flatten, or move the labels into a conv layer.",
            )
        return network

    def _layer(self, entry: object, *, is_first: bool) -> Layer:
        entry = {"type": entry} if isinstance(entry, str) else entry
        if not isinstance(entry, dict) or not isinstance(entry.get("type"), str):
            raise UsageError("expected a mapping with a type, such as {type: relu}")
        kind = entry["type"].strip().lower()
        if kind not in LAYER_TYPES:
            raise UsageError(f"unknown type '{entry['type']}'", suggest(kind, LAYER_TYPES))
        keys = read_fields(entry, LAYER_TYPES[kind].fields | COMMON_FIELDS) | {"type": kind}
        name = keys.get("name", "")
        if not name and isinstance(keys.get("weights"), str):
            name = keys["weights"].removesuffix(".weight")
            name = "" if name in self.names else name  # Layers may share a tensor.
        self.names.add(name)
        if "kernel" in keys:
            kernel = read_kernel(keys["kernel"], beside=self.folder)
            self.files.append(kernel.path)
            keys = {**kernel.keys, **keys}
        self._adopt(self._image_settings(keys), is_first)
        if "weights" in LAYER_TYPES[kind].fields:
            keys = self._with_tensors(keys, name)

        sources = keys.get("from", ())
        if kind == "add":
            if not sources:
                raise UsageError("an add layer needs `from`", "Name the layer to add, or several.")
            sources = sources if len(sources) > 1 else ("", *sources)
        elif len(sources) > 1:
            raise UsageError(f"from: a {kind} layer reads one layer", "Join them with an add.")
        return replace(LAYER_TYPES[kind].build(keys), name=name, sources=sources)

    @staticmethod
    def _image_settings(keys: Keys) -> dict[str, Any]:
        order = {"channel_order": keys["channel_order"]} if "channel_order" in keys else {}
        return {**keys.get("input", {}), **order}

    def _adopt(self, settings: Keys, is_first: bool) -> None:
        """A kernel that declares how to load the image has the same say as a first layer."""
        for key, value in settings.items():
            if is_first:
                self.settings.setdefault(key, value)
            if self.settings.get(key, Preparation._field_defaults[key]) != value:
                raise UsageError(
                    f"{key}: this layer asks for {value}, but the network's image is not loaded so",
                    "Make the top level agree, or take the key out of the layer.",
                )

    def _with_tensors(self, keys: dict[str, Any], name: str) -> dict[str, Any]:
        """Put tensors in place of their names, finding the rest by PyTorch's naming."""
        tensors = self.tensors
        if tensors and "weights" not in keys and f"{name}.weight" in tensors:
            keys["weights"] = f"{name}.weight"
        named = keys.get("weights")
        if tensors and isinstance(named, str):
            bias = companion(named, "bias")
            if keys.get("bias") is True or ("bias" not in keys and bias in tensors):
                keys["bias"] = bias
            if keys["type"] == "batchnorm":
                keys = {key: companion(named, f"running_{key}") for key in ("mean", "var")} | keys
        has_shape = keys["type"] == "batchnorm" or "filters" in keys or "features" in keys
        # Beside written numbers, a dropped name would leave a layer that passes for trained.
        is_written = any(not isinstance(keys.get(key, ""), str) for key in ("weights", "var"))
        for key in ("weights", "bias", "mean", "var"):
            if not isinstance(keys.get(key), str):
                continue
            if tensors:
                tensor: Array = tensors[keys[key]]
                keys[key] = tensor if key == "weights" else tuple(tensor.ravel().tolist())
            elif has_shape and not is_written:
                # Weightless, and so untrained.
                keys = {k: v for k, v in keys.items() if k not in (key, "layout", "scale")}
            else:
                raise UsageError(
                    f"{key}: '{keys[key]}' names a tensor, but there is no weights file",
                    "Add --weights FILE, or write the numbers as a list.",
                )
        return keys
