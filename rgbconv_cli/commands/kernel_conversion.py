"""`kernels import` and `kernels convert`: making a kernel file from a model or another kernel."""

import os
from typing import Any

import numpy as np

from rgbconv_cli.batch.names import protect
from rgbconv_cli.core.recipe import only_recipe
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError, located, suggest
from rgbconv_cli.export.atomic import STDOUT, writing
from rgbconv_cli.loaders import library
from rgbconv_cli.loaders.kernel_file import INPUT_FIELDS, format_kernel, read_kernel
from rgbconv_cli.loaders.weights import TensorFile, companion
from rgbconv_cli.model import limits
from rgbconv_cli.model.layers import INPUT, Conv
from rgbconv_cli.model.words import count, dims
from rgbconv_cli.settings.image import Preparation
from rgbconv_cli.settings.kernel import LAYOUTS, Keys, make_conv
from rgbconv_cli.settings.options import Options, pick, refuse


def import_layer(model: str, options: Options) -> tuple[Keys, tuple[str, ...]]:
    """A model's conv layer as a kernel's keys, and the files that were read."""
    described = pick(
        options, ("channel_order", "layout", "padding", "border", "stride", "dilation", "groups")
    )
    files: tuple[str, ...]
    if model.lower().endswith((".safetensors", ".npz")):
        refuse(options, ("weights",), "when the model is itself a weights file")
        keys, files = _from_tensors(TensorFile(model), options.get("layer")), (model,)
        preparation = Preparation()
    else:
        refuse(options, ("layout",), "with a network, which knows its own")
        network = only_recipe({"network": model, **pick(options, ("weights",))}).network
        convs = [layer for layer in network.layers if isinstance(layer, Conv)]
        conv = network.layer(options["layer"]) if "layer" in options else next(iter(convs), None)
        if not isinstance(conv, Conv):
            names = [layer.name for layer in convs]
            raise UsageError("only a conv layer can become a kernel", suggest("", names))
        keys, files = _from_conv(conv), network.files
        keys["name"] = f"{network.name}.{conv.name}"
        preparation = network.preparation if conv.sources == (INPUT,) else Preparation()
    # The size that a classifier needs is no concern of one of its layers.
    preparation = preparation._replace(resize=None, crop=None, resample="bicubic")
    preparation = preparation._replace(**pick(options, Preparation._fields))
    keys |= {"description": f"Imported from {os.path.basename(model)}.", **described}
    keys |= {
        "channel_order": preparation.channel_order,
        "input": pick(preparation.changes(), INPUT_FIELDS) or None,
    }
    with located(model):
        make_conv(keys)
    return keys, files


def _from_conv(conv: Conv) -> dict[str, Any]:
    if conv.weights is None:
        raise UsageError(f"layer {conv.name} has no trained weights", "Add --weights FILE.")
    window = conv.window
    padding = window.padding
    if padding == "same_lower":
        if window.stride != (1, 1):
            raise UsageError("a kernel file cannot express SAME_LOWER padding with a stride")
        padding = window.place((1, 1)).sides
    return {
        "weights": conv.weights[0, 0] if conv.per_channel else conv.weights,
        "bias": conv.bias,
        "labels": conv.labels or None,
        "padding": padding,
        "border": conv.border,
        "stride": window.stride,
        "dilation": window.dilation,
        "groups": conv.groups,
        "activation": conv.activation,
    }


def _from_tensors(tensors: TensorFile, layer: str | None) -> dict[str, Any]:
    banks = [name for name, shape in tensors.shapes.items() if len(shape) == 4]
    if layer is None and len(banks) != 1:
        raise UsageError(
            f"{tensors.path} has {count(len(banks), 'conv tensor')}; name one with --layer",
            suggest("", sorted(banks), listed=8),
        )
    name = layer or banks[0]
    name = name if name in tensors or name.endswith(".weight") else f"{name}.weight"
    weights, bias = tensors[name], companion(name, "bias")
    if weights.ndim != 4:
        raise UsageError(
            f"'{name}' is {dims(weights.shape)}, not a conv's weights", suggest(name, banks)
        )
    return {
        "name": f"{library.stem(os.path.splitext(tensors.path)[0])}.{name.removesuffix('.weight')}",
        "weights": weights,
        "bias": tuple(tensors[bias].ravel().tolist()) if bias in tensors else None,
    }


def convert(name: str, options: Options) -> tuple[Keys, tuple[str, ...]]:
    """The same kernel written for another channel order or layout."""
    kernel = read_kernel(name)
    keys = dict(kernel.keys)
    with located(kernel.label):
        conv = make_conv(keys)
        weights = keys["weights"]
        if "layout" in keys:
            weights = weights.transpose(LAYOUTS[keys["layout"]])
        layout = options.get("layout", keys.get("layout"))
        if layout in ("oihw", "hwio") and weights.ndim == 3:
            weights = weights[None]
        elif layout in ("chw", "hwc") and weights.ndim == 4 and len(weights) == 1:
            weights = weights[0]
        order = options.get("channel_order", keys.get("channel_order", "rgb"))
        if order != keys.get("channel_order", "rgb"):
            weights = _swap_channels(keys, weights, conv)
        if layout and len(layout) == weights.ndim:
            weights = weights.transpose(np.argsort(LAYOUTS[layout]))
        keys |= {"weights": weights, "layout": layout, "channel_order": order}
        make_conv(keys)
    return keys, (kernel.path,)


def _swap_channels(keys: dict[str, Any], weights: Array, conv: Conv) -> Array:
    """Reverses whatever in `keys` goes by channel, and returns the weights to match."""
    if conv.in_channels not in (None, 1, 3):
        raise UsageError(f"it reads {conv.in_channels} channels, so it has no channel order")
    if "input" in keys:
        statistics = {
            key: value[::-1] for key, value in pick(keys["input"], ("mean", "std")).items() if value
        }
        keys["input"] = keys["input"] | statistics
    if conv.per_channel:
        keys |= {key: value[::-1] for key, value in pick(keys, ("bias", "labels")).items() if value}
        return weights
    if conv.groups > 1:
        # Groups tie maps to channels by position; with zeros instead, they keep their order.
        weights = weights * np.eye(3).repeat(conv.filters // 3, 0)[..., None, None] + 0.0
        del keys["groups"]
    return np.flip(weights, -3)


def save_kernel(keys: Keys, read: tuple[str, ...], path: str | None) -> None:
    """As JSON, unless the name asks for YAML; to stdout without a name."""
    path = path or STDOUT
    if path != STDOUT and not path.lower().endswith(library.EXTENSIONS):
        raise UsageError(f"-o {path}: a kernel file's name ends in .json or .yaml")
    protect(path, read)
    limits.check("weights in a kernel file", keys["weights"].size, limits.DOCUMENT_VALUES // 2)
    text = format_kernel(keys, as_yaml=path.lower().endswith((".yaml", ".yml"))).encode()
    limits.check("bytes in a kernel file", len(text), limits.DOCUMENT_BYTES)
    with writing(path) as file:
        file.write(text)
