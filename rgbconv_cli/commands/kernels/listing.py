"""`kernels list` and `kernels show`."""

import os
from dataclasses import dataclass, replace
from functools import partial

from rgbconv_cli.commands.shapes import Shapes, shapes
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError, UsageError
from rgbconv_cli.kernels import library
from rgbconv_cli.kernels.documents import read_document
from rgbconv_cli.kernels.generators import GENERATORS, usage
from rgbconv_cli.loading import only_recipe
from rgbconv_cli.networks import hub
from rgbconv_cli.networks.text.recognition import names_a_layer
from rgbconv_cli.options.request import Request, read_request
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.layers import Conv
from rgbconv_cli.records.record import Record, detail
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import channel_names, counted, format_shape

# The order of `kernels list`.
_KINDS = ["map", "bank", "picture", "network", "unreadable"]
# Parameters and shapes are shown for an image of this side, which most classifiers take.
_SAMPLE_SIDE = 224


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ListedKernel(Record):
    """One row of `kernels list`."""

    name: str
    kind: str
    size: str
    description: str
    path: str | None  # A generated kernel has none.
    usage: str  # How it is typed: its name, or a form such as gaussian:SIGMA.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WeightsReport(Record):
    """What `kernels show` tells about a kernel."""

    name: str
    description: str
    channel_order: str
    shape: tuple[int, ...]
    total_params: int
    labels: tuple[str, ...]
    bias: tuple[float, ...] | None
    weights: Array
    outputs: tuple[str, ...] = ()
    slice_names: tuple[str, ...] = detail()  # The channel that each slice of a filter reads.
    is_per_channel: bool = detail()
    sample: Shapes = detail()

    def draw(self) -> Array:
        """Draw the weights, and return the picture's pixels."""
        from rgbconv_cli.drawing.kernel_picture import kernel_picture

        return kernel_picture(
            self.sample.recipe.title,
            self.description,
            self.weights,
            self.labels,
            self.slice_names,
            self.channel_order,
        )


def show(name: str, request: Request) -> WeightsReport | Shapes:
    """Report a kernel's weights or a network's layers, whichever the name stands for.

    If the request names an output, a kernel is also drawn there.
    """
    if _is_network(name):
        request.kernels.refuse("with a network")
        if request.output.output:
            raise UsageError(
                f"{spell('output')} draws kernels",
                f"For a network, try apply {spell('layer', 'all')} {spell('sheet', True)}.",
            )
        request = request._replace(network=replace(request.network, network=name))
        return _sample_shapes(only_recipe(request), _SAMPLE_SIDE)
    request = request._replace(kernels=replace(request.kernels, kernel=(name,)))
    report = report_kernel(only_recipe(request))
    if request.output.output:
        report = replace(report, outputs=(_save_picture(report, request),))
    return report


def _is_network(name: str) -> bool:
    if names_a_layer(name):
        return True
    if name.startswith(hub.PREFIX) or name.lower().endswith(library.MODEL_EXTENSIONS):
        return True
    path = library.look_up(name)
    if not path or not os.path.isfile(path):  # A pipe can be read only once.
        return False
    try:
        document = read_document(path)
    except RgbconvError:  # It may be a kernel in another form.
        return False
    return isinstance(document, dict) and "layers" in document


def _sample_shapes(recipe: Recipe, side: int) -> Shapes:
    return shapes(recipe, (recipe.network.channels or 3, side, side))


def report_kernel(recipe: Recipe) -> WeightsReport:
    """Describe the one conv layer of a recipe."""
    conv = recipe.layers[0]
    assert isinstance(conv, Conv) and conv.weights is not None
    channel_order = recipe.network.preparation.channel_order
    window_side = max(conv.window.size) * max(conv.window.dilation)
    sample = _sample_shapes(recipe, max(_SAMPLE_SIDE, window_side))
    return WeightsReport(
        name=recipe.name,
        description=recipe.network.description,
        channel_order=channel_order,
        shape=conv.weights.shape,
        total_params=sample.plan.total_params,
        labels=conv.labels,
        bias=None if conv.bias is None else tuple(conv.bias),
        weights=conv.weights,
        slice_names=_slice_names(conv, conv.weights.shape[1], channel_order),
        is_per_channel=conv.per_channel,
        sample=sample,
    )


def _slice_names(conv: Conv, slices: int, channel_order: str) -> tuple[str, ...]:
    if not conv.per_channel and conv.groups == 1:
        return channel_names(slices, channel_order)
    if slices == 1:
        return ("each channel",)
    return tuple(f"slice {index}" for index in range(slices))


def _save_picture(report: WeightsReport, request: Request) -> str:
    """Draw the weights in the request's output file, and return its path."""
    from rgbconv_cli.output.destination import Destination
    from rgbconv_cli.output.drawings import save_drawing
    from rgbconv_cli.output.protection import protect

    destination = Destination(request.output)
    if not destination.file or destination.output.is_array:
        raise UsageError(
            f"{spell('output', request.output.output)}: expected a picture file, such as kernel.png"
        )
    protect(destination.file, report.sample.recipe.network.files)
    save_drawing(report.draw(), destination.file, destination.output)
    return destination.file


def list_entries() -> list[ListedKernel]:
    """List the built-in library and the generators. A file in ./kernels/ may replace an entry."""
    paths = dict(library.built_in())
    if os.path.isdir("kernels"):
        for file_name in os.listdir("kernels"):
            if file_name.lower().endswith(library.EXTENSIONS):
                paths[library.stem(file_name)] = os.path.join("kernels", file_name)
    entries = [_entry(name, path, usage=name) for name, path in paths.items()]
    for name, generator in GENERATORS.items():
        entries.append(_entry(f"{name}:{generator.example}", None, usage(name)))
    return sorted(entries, key=lambda entry: (_KINDS.index(entry.kind), not entry.path, entry.name))


def _entry(name: str, path: str | None, usage: str) -> ListedKernel:
    entry = partial(ListedKernel, name=name, path=path, usage=usage)
    try:
        report = show(path or name, read_request({}))
    except RgbconvError as error:
        return entry(kind="unreadable", size="", description=error.problem)
    if isinstance(report, Shapes):
        size = counted(len(report.layers), "layer")
        return entry(kind="network", size=size, description=report.recipe.network.description)
    filters, channels, *window = report.shape
    if report.is_per_channel:
        kind, shape = "picture", window
    elif filters == 1:
        kind, shape = "map", [channels, *window]
    else:
        kind, shape = "bank", [filters, channels, *window]
    return entry(kind=kind, size=format_shape(shape), description=report.description)
