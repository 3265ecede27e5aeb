"""`explain`: the arithmetic behind one value of a result, or behind all of them."""

from dataclasses import replace
from functools import partial
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from rgbconv_cli.commands.explain.filter import ConvFilter, conv_filters, is_plain_matrix
from rgbconv_cli.commands.explain.output import choose_destination, deliver
from rgbconv_cli.commands.explain.records import Explanation, WorkedSolution, reached_by
from rgbconv_cli.commands.explain.stages import work_back
from rgbconv_cli.commands.explain.steps import Cell, LaterStep, StepLayer, follow_back
from rgbconv_cli.commands.explain.worksheet import all_values_parts, one_value_parts, row_and_column
from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.loading import only_recipe
from rgbconv_cli.options.request import Question, Request
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import Recipe, make_recipe
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.layers import CONV_TYPES, INPUT
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.reading import read_for
from rgbconv_cli.records.worksheet import Worksheet
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted, format_shape

_MOST_SUGGESTED_LAYERS = 8
_MOST_OUTPUTS = 256  # That is 16×16, and several pages of text.
# Each explanation holds the numbers that it reads. A global pool reads a whole map.
_MOST_NUMBERS_OF_ALL_OUTPUTS = 10_000_000
# The values that an output depends on are worked out too, up to this many in all.
_MOST_VALUES_FOR_ONE_OUTPUT = 64
_MOST_VALUES_FOR_ALL_OUTPUTS = 2048
# For one output, that is done only on an input as small as an exercise's: 32×32.
_MOST_PIXELS_OF_AN_EXERCISE = 1024


class ExplainedLayers(NamedTuple):
    """The layers whose arithmetic is shown: a convolution if there is one, and the later steps."""

    start: str  # The convolution. If there is none, whatever the first step reads.
    starts_with_conv: bool
    steps: list[StepLayer]


def run_explain(
    source: Source, request: Request, loaded: Network | None = None
) -> Explanation | WorkedSolution:
    """Explain the values that the request asks about, and write the file that it names."""
    recipe = only_recipe(request, loaded)
    layers = _choose_layers(recipe, is_network=bool(request.network.network))
    recipe = _recipe_showing(recipe, layers)
    destination = choose_destination(request, [source, *recipe.network.files])

    picture = read_for(source, request.reading, recipe)
    with located(source.name):
        run = Run(recipe, picture, usable_cores())
    cells = _chosen_cells(run, layers, request.question)

    filters: dict[int, ConvFilter] = {}
    if layers.starts_with_conv:
        filters = conv_filters(run, layers.start, (cell.map for cell in cells))
    explanations = [
        _record(run, source.name, filters.get(cell.map), steps, cell)
        for cell, steps in zip(cells, follow_back(run, layers.steps, cells), strict=True)
    ]
    record: Explanation | WorkedSolution
    if request.question.at == "all":
        record = _worked_solution(run, explanations)
    else:
        record = _with_worksheet(run, explanations[0])
    record = replace(record, notes=picture.notes)
    return deliver(record, destination, request.output, run, filters.get(cells[0].map))


def _choose_layers(recipe: Recipe, *, is_network: bool) -> ExplainedLayers:
    """Start at the wanted result, and go back through its steps to the nearest convolution.

    The wanted result is the named layer, or else a network's first convolution or a chain's end.
    """
    network = recipe.network
    conv_names = [layer.name for layer in network.layers if layer.type in CONV_TYPES]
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


def _chosen_cells(run: Run, layers: ExplainedLayers, question: Question) -> list[Cell]:
    """List the outputs to explain. Refuse a map or a position that does not exist."""
    map_count = run.plan.input_shape[0]
    if layers.start != INPUT:
        map_count = run.plan.step(layers.start).output_shape[0]
    if question.filter >= map_count:
        verb = "is" if map_count == 1 else "are"
        raise UsageError(
            f"{spell('filter', question.filter)}: there {verb} only {counted(map_count, 'map')}, "
            "counted from 0"
        )
    if question.at == "all":
        return _all_cells(run, layers, question)
    row, column = question.at
    _, height, width = run.plan.steps[-1].output_shape
    if row >= height or column >= width:
        raise UsageError(
            f"{spell('at', question.at)} is outside the {format_shape((height, width))} output",
            f"The last position is {height - 1},{width - 1}.",
        )
    return [Cell(question.filter, question.at)]


def _all_cells(run: Run, layers: ExplainedLayers, question: Question) -> list[Cell]:
    """List every output of the chosen map, or of all maps. Refuse too many."""
    map_count, height, width = run.plan.steps[-1].output_shape
    maps = [question.filter] if "filter" in question.given else range(map_count)
    count = len(maps) * height * width
    one_position = f"Choose one position, as in {spell('at', (0, 0))}."
    if count > _MOST_OUTPUTS:
        one_map = f"Choose one map, as in {spell('filter', 0)}."
        raise UsageError(
            f"{spell('at', 'all')} explains up to {_MOST_OUTPUTS} values, "
            f"but there are {count:,} ({format_shape((len(maps), height, width))})",
            one_map if height * width <= _MOST_OUTPUTS else one_position,
        )
    names = [step.name for step in layers.steps]
    if layers.starts_with_conv:
        names.append(layers.start)
    numbers = count * sum(_numbers_read(run.plan.step(name)) for name in names)
    limits.check("numbers behind these values", numbers, _MOST_NUMBERS_OF_ALL_OUTPUTS, one_position)
    positions = product(range(height), range(width))
    return [Cell(map_index, position) for map_index, position in product(maps, positions)]


def _numbers_read(step: Step) -> int:
    """Count the numbers under a layer's window."""
    if step.weight_shape:
        return prod(step.weight_shape[1:])
    return prod(axis.kernel for axis in step.sweep) if step.sweep else 1


def _record(
    run: Run,
    input_name: str,
    conv_filter: ConvFilter | None,
    steps: list[LaterStep],
    cell: Cell,
) -> Explanation:
    """Work out the convolution at the position that the steps lead back to, and record it all."""
    map_index, position = cell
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
        reached_by=reached_by(filter_sum) if filter_sum.conv.is_transposed else None,
        filter_sum=filter_sum,
    )


def _with_worksheet(run: Run, explanation: Explanation) -> Explanation:
    """Add the worked solution of one value."""
    stages = []
    if prod(run.plan.input_shape[1:]) <= _MOST_PIXELS_OF_AN_EXERCISE:
        cell = _final_cell(run, explanation)
        stages = work_back(run, run.plan.steps[-1].name, [cell], _MOST_VALUES_FOR_ONE_OUTPUT)
    parts = one_value_parts(
        run, explanation.filter_sum, explanation.filter, explanation.then, stages
    )
    title = f"{explanation.input} → {explanation.subject}, {row_and_column(explanation.at)}"
    return replace(explanation, worksheet=Worksheet(title, _warning(run), list(parts)))


def _worked_solution(run: Run, explanations: list[Explanation]) -> WorkedSolution:
    """Gather the explanations of all values, and work through the layers that lead to them."""
    last = run.plan.steps[-1]
    cells = [_final_cell(run, explanation) for explanation in explanations]
    stages = work_back(run, last.name, cells, _MOST_VALUES_FOR_ALL_OUTPUTS)
    values = np.array([explanation.value for explanation in explanations])
    title = f"{explanations[0].input} → {_layer_title(run)}: {counted(len(cells), 'value')}"
    introduction = f"A position is (row, column), counted from 0. {_warning(run)}".strip()
    return WorkedSolution(
        values=values.reshape(-1, *last.output_shape[1:]),
        explanations=explanations,
        recipe=run.recipe,
        worksheet=Worksheet(title, introduction, list(all_values_parts(run, stages))),
    )


def _final_cell(run: Run, explanation: Explanation) -> Cell:
    return Cell(_final_map(run, explanation.filter), explanation.at)


def _final_map(run: Run, map_index: int) -> int:
    """Find the map of the final result that a map leads to. A magnitude makes one of them all."""
    return map_index if run.plan.steps[-1].output_shape[0] > 1 else 0


def _warning(run: Run) -> str:
    return "The weights are untrained." if run.recipe.untrained else ""


def _layer_title(run: Run) -> str:
    """Name the kernel or the network, and the explained layer unless it is the last."""
    name = run.plan.steps[-1].name
    is_last = name == run.recipe.network.result
    return run.recipe.title if is_last else f"{run.recipe.title}, layer {name}"


def _subject(run: Run, map_index: int) -> str:
    """Name the map that the explained value belongs to."""
    content = run.plan.steps[-1].content
    map_index = _final_map(run, map_index)
    subject = f"{_layer_title(run)}: map {map_index}"
    is_unnamed = is_plain_matrix(run) and content.kind == "picture"
    if not is_unnamed and (label := content.label(map_index)):
        subject += f" ({label})"
    return subject
