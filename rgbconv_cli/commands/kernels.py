"""`kernels list` and `kernels show`."""

import os
from typing import NamedTuple

from rgbconv_cli.batch.names import Destination, protect
from rgbconv_cli.core.recipe import Recipe, only_recipe
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError, UsageError, located
from rgbconv_cli.export.atomic import writing
from rgbconv_cli.loaders import library
from rgbconv_cli.loaders.documents import read_document
from rgbconv_cli.model.geometry import Window
from rgbconv_cli.model.plan import Plan
from rgbconv_cli.model.words import channel_names, count, dims
from rgbconv_cli.settings.options import Options


class Entry(NamedTuple):
    name: str
    kind: str
    size: str
    description: str
    path: str


def open_entry(name: str, options: Options) -> Recipe:
    """A kernel or a network, whichever the name turns out to be."""
    path = library.find(name)
    is_network = path.lower().endswith((".onnx", ".safetensors", ".npz", ".pt", ".pth"))
    if not is_network:
        with located(name):
            document = read_document(path)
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
    from rgbconv_cli.images.write.pictures import write_pixels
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
