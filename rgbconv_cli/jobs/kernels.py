"""`kernels`: listing, drawing, extracting and rewriting kernel files."""

import os
from typing import Any, NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError, UsageError, located, suggest
from rgbconv_cli.formats import library
from rgbconv_cli.formats.atomic import STDOUT, writing
from rgbconv_cli.formats.documents import read_document
from rgbconv_cli.formats.kernel_file import INPUT_FIELDS, format_kernel, read_kernel
from rgbconv_cli.formats.tensors import TensorFile
from rgbconv_cli.jobs.naming import Destination, protect
from rgbconv_cli.jobs.options import Options, pick, refuse
from rgbconv_cli.jobs.recipe import Recipe, only_recipe
from rgbconv_cli.model import limits
from rgbconv_cli.model.geometry import Window
from rgbconv_cli.model.kernel import LAYOUTS, Keys, make_conv
from rgbconv_cli.model.layers import INPUT, Conv
from rgbconv_cli.model.plan import Plan
from rgbconv_cli.model.preparation import Preparation
from rgbconv_cli.model.words import channel_names, count, dims


class Entry(NamedTuple):
    name: str
    kind: str
    size: str
    description: str
    path: str


def open_entry(name: str, options: Options) -> Recipe:
    """A kernel or a network, whichever the name turns out to be."""
    path = library.find(name)
    with located(name):
        document = {"layers": ()} if path.lower().endswith(".onnx") else read_document(path)
    is_network = isinstance(document, dict) and "layers" in document
    return only_recipe(
        {**options, "network": name} if is_network else {**options, "kernel": (name,)}
    )


def list_entries() -> list[Entry]:
    """The built-in library, and whatever in ./kernels/ adds to it or stands in for it."""
    paths = library.built_in()
    if os.path.isdir("kernels"):
        names = (
            name for name in os.listdir("kernels") if name.lower().endswith(library.EXTENSIONS)
        )
        paths |= {library.stem(name): os.path.join("kernels", name) for name in names}
    entries = []
    for name, path in paths.items():
        try:
            recipe = open_entry(path, {})
        except RgbconvError as error:
            entries.append(Entry(name, "unreadable", "", error.problem, path))
            continue
        kind, size = "network", count(len(recipe.layers), "layer")
        if recipe.is_kernel:
            conv = recipe.conv
            kind = "picture" if conv.per_channel else "map" if conv.filters == 1 else "bank"
            size = dims(weights_of(recipe).shape[{"bank": 0, "map": 1, "picture": 2}[kind] :])
        entries.append(Entry(name, kind, size, recipe.network.description, path))
    order = ["map", "bank", "picture", "network", "unreadable"]
    return sorted(entries, key=lambda entry: (order.index(entry.kind), entry.name))


def sample_plan(recipe: Recipe) -> Plan:
    """The plan for a 224×224 photo, or for a larger one if the kernel needs it."""
    window = recipe.conv.window if recipe.is_kernel else Window((1, 1))
    side = max(224, max(window.size) * max(window.dilation))
    return recipe.plan((recipe.network.channels or 3, side, side))


def weights_of(recipe: Recipe) -> Array:
    assert recipe.conv.weights is not None
    return recipe.conv.weights


def slice_names(recipe: Recipe) -> tuple[str, ...]:
    depth, order = weights_of(recipe).shape[1], recipe.network.preparation.channel_order
    if recipe.conv.per_channel or recipe.conv.groups > 1:
        return ("each channel",) if depth == 1 else tuple(f"slice {i}" for i in range(depth))
    return channel_names(depth, order)


def draw_kernel(recipe: Recipe, options: Options) -> str:
    from rgbconv_cli.formats.encoders import write_pixels
    from rgbconv_cli.render.kernel_picture import kernel_picture

    destination = Destination(options)
    if not recipe.is_kernel:
        raise UsageError("-o draws kernels", "For a network, try apply --layer all --sheet.")
    if not destination.file or destination.output.format == "npy":
        raise UsageError(f"-o {options['output']}: expected a picture file, such as kernel.png")
    protect(destination.file, recipe.network.files)
    order = recipe.network.preparation.channel_order
    pixels = kernel_picture(
        recipe.name,
        recipe.network.description,
        weights_of(recipe),
        recipe.conv.labels,
        slice_names(recipe),
        order,
    )
    with writing(destination.file) as file:
        write_pixels(file, pixels, destination.output.format)
    return destination.file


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
    weights, bias = tensors[name], f"{name.removesuffix('weight')}bias"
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
