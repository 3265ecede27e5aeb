"""`explain`: the arithmetic behind one value of a result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from rgbconv_cli.commands.explain_filter import ConvFilter, FilterSum
from rgbconv_cli.commands.explain_steps import LaterStep, StepLayer, follow_back
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.loading import only_recipe
from rgbconv_cli.options.output import Output
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.atomic import STDOUT, is_stream, writing
from rgbconv_cli.output.destination import with_stdout_named
from rgbconv_cli.output.protection import protect
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import Recipe, make_recipe
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.planning.layers import INPUT
from rgbconv_cli.reading import read_for
from rgbconv_cli.records.record import Record, detail, optional
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted, format_shape

_MOST_SUGGESTED_LAYERS = 8


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Explanation(Record):
    """How one value comes about. Without a kernel, the keys of the convolution are left out."""

    kernel: str
    input: str
    filter: int
    at: Pair  # The position in the final result.
    conv_at: Pair | None = optional()  # The position in the filter's own map.
    channels: tuple[str, ...] | None = optional()
    channel_sums: list[float] | None = optional()
    bias: float | None = optional()
    total: float | None = optional()
    value: float  # After the activation, and after the steps in `then`.
    then: Sequence[LaterStep] = ()
    outputs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    patch: Array | None = optional()
    weights: Array | None = optional()
    is_padding: Array | None = optional()
    recipe: Recipe = detail()
    subject: str = detail()  # Such as "sobel: map 1 (y)".
    filter_sum: FilterSum | None = detail()


class ExplainedLayers(NamedTuple):
    """The layers whose arithmetic is shown: a convolution if there is one, and the later steps."""

    start: str  # The convolution. If there is none, whatever the first step reads.
    starts_with_conv: bool
    steps: list[StepLayer]


def run_explain(source: Source, request: Request, loaded: Network | None = None) -> Explanation:
    """Explain the value that the request asks about, and draw it if the request names a file."""
    recipe = only_recipe(request, loaded)
    layers = _choose_layers(recipe, is_network=bool(request.network.network))
    recipe = _recipe_showing(recipe, layers)
    path = _checked_path(request.output, source, recipe)

    picture = read_for(source, request.reading, recipe)
    with located(source.name):
        run = Run(recipe, picture, usable_cores())
    map_index, position = request.question.filter, request.question.at
    _check_choice(run, layers, map_index, position)

    conv_filter = ConvFilter(run, layers.start, map_index) if layers.starts_with_conv else None
    steps = follow_back(run, layers.steps, map_index, position)
    explanation = _record(run, source.name, conv_filter, steps, map_index, position)
    if path:
        _draw(path, request.output, run, conv_filter, explanation)
    return replace(explanation, outputs=(path,) if path else (), notes=picture.notes)


def _choose_layers(recipe: Recipe, *, is_network: bool) -> ExplainedLayers:
    """Start at the wanted result, and go back through its steps to the nearest convolution.

    The wanted result is the named layer, or else a network's first convolution or a chain's end.
    """
    network = recipe.network
    conv_names = [layer.name for layer in network.layers if layer.type == "conv"]
    start = recipe.shown[-1]
    if is_network and conv_names and not recipe.asked:
        start = conv_names[0]

    steps: list[StepLayer] = []
    while start != INPUT and isinstance(layer := network.layer(start), StepLayer):
        steps.insert(0, layer)
        (start,) = layer.sources

    starts_with_conv = start in conv_names and network.conv(start) is not None
    has_steps_on_maps = bool(steps) and network.content(steps[-1].name).is_drawn
    if recipe.shows_several or not (starts_with_conv or has_steps_on_maps):
        usable = [name for name in conv_names[:_MOST_SUGGESTED_LAYERS] if network.conv(name)]
        raise UsageError(
            "explain works on one 2-D conv layer with float weights, or on a step after it",
            f"Name one with {spell('layer')}: {', '.join(usable)}" if usable else "",
        )
    return ExplainedLayers(start, starts_with_conv, steps)


def _recipe_showing(recipe: Recipe, layers: ExplainedLayers) -> Recipe:
    """Cut a recipe down to the explained layers, so that one pass gives all of their results."""
    names = [layers.start, *(step.name for step in layers.steps)]
    wanted = tuple(name for name in names if name != INPUT)
    return make_recipe(recipe.network, recipe.preparation, wanted, recipe.seed)


def _checked_path(output: Output, source: Source, recipe: Recipe) -> str | None:
    """Return the file to draw in, if any. A wrong one is refused before any work is done."""
    if not output.output:
        return None
    path = with_stdout_named(output.output)
    if not (path == STDOUT or is_stream(path) or path.lower().endswith((".png", ".gif"))):
        raise UsageError(
            f"{spell('output', path)}: explain draws a slide or an animation",
            "End the name in .png or .gif.",
        )
    protect(path, [source, *recipe.network.files])
    return path


def _check_choice(run: Run, layers: ExplainedLayers, map_index: int, position: Pair) -> None:
    """Refuse a map or a position that does not exist."""
    map_count = run.plan.input_shape[0]
    if layers.start != INPUT:
        map_count = run.plan.step(layers.start).output_shape[0]
    if map_index >= map_count:
        verb = "is" if map_count == 1 else "are"
        raise UsageError(
            f"{spell('filter', map_index)}: there {verb} only {counted(map_count, 'map')}, "
            "counted from 0"
        )
    row, column = position
    _, height, width = run.plan.steps[-1].output_shape
    if row >= height or column >= width:
        raise UsageError(
            f"{spell('at', position)} is outside the {format_shape((height, width))} output",
            f"The last position is {height - 1},{width - 1}.",
        )


def _record(
    run: Run,
    input_name: str,
    conv_filter: ConvFilter | None,
    steps: list[LaterStep],
    map_index: int,
    position: Pair,
) -> Explanation:
    """Work out the convolution at the position that the steps lead back to, and record it all."""
    record = partial(
        Explanation,
        kernel=run.recipe.name,
        input=input_name,
        filter=map_index,
        at=position,
        then=steps,
        recipe=run.recipe,
        subject=_subject(run, map_index),
    )
    if not conv_filter:
        return record(value=steps[-1].value)
    filter_sum = conv_filter.explain(steps[0].followed_at if steps else position)
    return record(
        conv_at=filter_sum.at,
        channels=filter_sum.channels,
        channel_sums=filter_sum.channel_sums,
        bias=filter_sum.bias,
        total=filter_sum.total,
        value=steps[-1].value if steps else filter_sum.activated,
        patch=filter_sum.patch,
        weights=filter_sum.weights,
        is_padding=filter_sum.is_padding,
        filter_sum=filter_sum,
    )


def _subject(run: Run, map_index: int) -> str:
    """Name the map that the explained value belongs to."""
    last = run.plan.steps[-1]
    subject = run.recipe.title
    if last.name != run.recipe.network.result:
        subject += f", layer {last.name}"
    if last.output_shape[0] == 1:  # A magnitude makes one map of them all.
        map_index = 0
    subject += f": map {map_index}"
    if label := last.content.label(map_index):
        subject += f" ({label})"
    return subject


def _draw(
    path: str, output: Output, run: Run, conv_filter: ConvFilter | None, explanation: Explanation
) -> None:
    """Write a slide to a PNG file, or else an animation."""
    # Most calls draw nothing, and need not wait for Pillow and OpenCV.
    from rgbconv_cli.commands.sliding_window import slide_content
    from rgbconv_cli.drawing.animation import save_animation
    from rgbconv_cli.drawing.slide import Slide
    from rgbconv_cli.output.drawings import save_drawing

    slide = Slide(slide_content(run, conv_filter, explanation))
    if path.lower().endswith(".png"):
        save_drawing(slide.finished().pixels(), path, output, run.original)
    else:
        with writing(path) as file:
            save_animation(file, slide)
