"""`kernels list` and `kernels show`."""

import os
from dataclasses import dataclass, replace

from rgbconv_cli.commands.shapes import Shapes, shapes
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.kernels import library
from rgbconv_cli.kernels.documents import read_document
from rgbconv_cli.kernels.generators import GENERATORS, usage
from rgbconv_cli.loading import only_recipe
from rgbconv_cli.networks import hub
from rgbconv_cli.options.request import Request, read_request
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.layers import Conv
from rgbconv_cli.records.record import Record, detail
from rgbconv_cli.words import channel_names, counted, format_shape

_KINDS = ["map", "bank", "picture", "network", "unreadable"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Entry(Record):
    name: str
    kind: str
    size: str
    description: str
    path: str | None
    usage: str  # The name; but for a generated kernel, its form, of which the name is an example.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KernelView(Record):
    name: str
    description: str
    channel_order: str
    shape: tuple[int, ...]
    total_params: int
    labels: tuple[str, ...]
    bias: tuple[float, ...] | None
    weights: Array
    slices: tuple[str, ...] = detail()  # What each slice of a filter meets.
    is_per_channel: bool = detail()
    sample: Shapes = detail()

    def draw(self) -> Array:
        from rgbconv_cli.drawing.kernel_picture import kernel_picture

        return kernel_picture(
            self.sample.recipe.title,
            self.description,
            self.weights,
            self.labels,
            self.slices,
            self.channel_order,
        )


def show(name: str, request: Request) -> KernelView | Shapes:
    """A kernel's weights or a network's layers, whichever the name turns out to be."""
    if not _is_network(name):
        chosen = replace(request.kernels, kernel=(name,))
        return view_kernel(only_recipe(request._replace(kernels=chosen)))
    request.kernels.refuse("with a network")
    recipe = only_recipe(request._replace(network=replace(request.network, network=name)))
    return sample_shapes(recipe)


def _is_network(name: str) -> bool:
    if name.startswith(hub.PREFIX):
        return True
    path = library.look_up(name) or ""
    if name.lower().endswith(library.MODEL_EXTENSIONS) or not os.path.isfile(path):
        return name.lower().endswith(library.MODEL_EXTENSIONS)
    try:
        document = read_document(path)
    except RgbconvError:  # It may be a kernel in another form.
        return False
    return isinstance(document, dict) and "layers" in document


def sample_shapes(recipe: Recipe, least_side: int = 1) -> Shapes:
    side = max(224, least_side)
    return shapes(recipe, (recipe.network.channels or 3, side, side))


def view_kernel(recipe: Recipe) -> KernelView:
    conv, order = recipe.layers[0], recipe.network.preparation.channel_order
    assert isinstance(conv, Conv) and conv.weights is not None
    sample = sample_shapes(recipe, max(conv.window.size) * max(conv.window.dilation))
    depth = conv.weights.shape[1]
    slices = channel_names(depth, order)
    if conv.per_channel or conv.groups > 1:
        slices = ("each channel",) if depth == 1 else tuple(f"slice {i}" for i in range(depth))
    return KernelView(
        name=recipe.name,
        description=recipe.network.description,
        channel_order=order,
        shape=conv.weights.shape,
        total_params=sample.total_params,
        labels=conv.labels,
        bias=None if conv.bias is None else tuple(conv.bias),
        weights=conv.weights,
        slices=slices,
        is_per_channel=conv.per_channel,
        sample=sample,
    )


def list_entries() -> list[Entry]:
    """The built-in library, and whatever in ./kernels/ adds to it or stands in for it."""
    paths = dict(library.built_in())
    if os.path.isdir("kernels"):
        names = (
            name for name in os.listdir("kernels") if name.lower().endswith(library.EXTENSIONS)
        )
        paths |= {library.stem(name): os.path.join("kernels", name) for name in names}
    entries = [
        *map(_entry, paths, paths.values()),
        *(_entry(f"{name}:{one.example}", None, usage(name)) for name, one in GENERATORS.items()),
    ]
    return sorted(entries, key=lambda entry: (_KINDS.index(entry.kind), not entry.path, entry.name))


def _entry(name: str, path: str | None, usage: str = "") -> Entry:
    def entry(kind: str, size: str, description: str) -> Entry:
        return Entry(
            name=name, kind=kind, size=size, description=description, path=path, usage=usage or name
        )

    try:
        shown = show(path or name, read_request({}))
    except RgbconvError as error:
        return entry("unreadable", "", error.problem)
    if isinstance(shown, Shapes):
        return entry(
            "network", counted(len(shown.layers), "layer"), shown.recipe.network.description
        )
    if shown.is_per_channel:
        return entry("picture", format_shape(shown.shape[2:]), shown.description)
    if shown.shape[0] == 1:
        return entry("map", format_shape(shown.shape[1:]), shown.description)
    return entry("bank", format_shape(shown.shape), shown.description)
