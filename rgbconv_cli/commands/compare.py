"""`compare`: the same weights on the image in RGB and in BGR."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rgbconv_cli.drawing import sheets
from rgbconv_cli.drawing.colormaps import colormap
from rgbconv_cli.drawing.reduce import shrink_maps
from rgbconv_cli.drawing.scales import choose_scales
from rgbconv_cli.drawing.tiles import Tile, map_tile
from rgbconv_cli.engine.maps import Array, Selected
from rgbconv_cli.engine.ranges import ValueRange
from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.loading import only_recipe
from rgbconv_cli.options.output import Output
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.destination import Destination
from rgbconv_cli.output.drawings import drawing_path, save_drawing
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.pipeline.channel_swap import ORDERS, BothOrders, MapChange
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.prediction import Prediction
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.reading import read_for
from rgbconv_cli.records.record import Record, detail
from rgbconv_cli.results.tiles import input_tile, prediction_bars
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import format_number

_MOST_DRAWN_MAPS = 4  # Each takes a row of the picture.
_BOX_OF_ONE_MAP = (400, 400)
_BOX_OF_SEVERAL_MAPS = (300, 300)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Record):
    """How a result differs between an image in RGB and the same image in BGR."""

    input: str
    kernel: str
    max_abs_diff: float
    filters: Sequence[MapChange]  # The largest change comes first.
    top: dict[str, list[Prediction]]  # For each order, if the result is a vector.
    outputs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    recipe: Recipe = detail()
    summary: str = detail()
    picture: Array = detail()

    def _pictures(self) -> list[Any]:
        return [self.picture]


def run_compare(
    source: Source, request: Request, loaded: Network | None = None, *, writes: bool
) -> Comparison:
    """Compare the two orders on one image. With `writes`, the picture of that goes to a file."""
    recipe = only_recipe(request, loaded)
    if recipe.shows_several:
        raise UsageError("compare looks at one layer", f"Name only one with {spell('layer')}.")
    destination = Destination(request.output.overriding(Output(colormap="coolwarm")))
    output = destination.output
    if output.is_array:
        raise UsageError("compare draws a picture", "For arrays, run apply once in each order.")
    if output.colormap == "rgb":
        raise UsageError(
            "compare draws each map separately, so it cannot join three maps as rgb",
            f"Use another, such as {spell('colormap', 'coolwarm')}.",
        )
    if output.range == "batch" or output.percent is not None:
        raise UsageError(
            "compare shows its largest differences, which this range would hide",
            f"Use another, such as {spell('range', 'symmetric')}.",
        )
    path = None
    if writes:
        path = drawing_path(destination, source, recipe.name, "compare", recipe.network.files)
    picture = read_for(source, request.reading, recipe)
    with located(source.name):
        comparison = compare(picture, recipe, source.name, output, usable_cores())
    if path:
        save_drawing(comparison.picture, path, output, picture)
    return replace(comparison, outputs=(path,) if path else (), notes=picture.notes)


def compare(
    picture: Picture, recipe: Recipe, name: str, output: Output, threads: int
) -> Comparison:
    """Run a picture in both orders, measure the difference and draw it."""
    both = BothOrders(recipe, picture, threads)
    predictions = both.predictions()
    title = f"{os.path.basename(name)} through {recipe.title}: RGB against BGR"
    summary = _summary(both)
    if both.is_vector:
        stages = _prediction_stages(both, predictions)
        drawing = sheets.network_sheet(title, summary, stages, columns=2)
    else:
        changes = both.changes[:_MOST_DRAWN_MAPS]
        box = _BOX_OF_ONE_MAP if len(changes) == 1 else _BOX_OF_SEVERAL_MAPS
        tiles = _difference_tiles(both, changes, box, output)
        drawing = sheets.contact_sheet(title, summary, tiles, box, columns=3)
    return Comparison(
        input=name,
        kernel=recipe.name,
        max_abs_diff=both.largest,
        filters=() if both.is_vector else both.changes,
        top=predictions,
        recipe=recipe,
        summary=summary,
        picture=drawing,
    )


def _summary(both: BothOrders) -> str:
    summary = f"In the other order {both.verdict()}."
    if any(step.weight_shape for step in both.runs["rgb"].plan.steps):
        return f"The weights are for {both.right_order.upper()}. {summary}"
    return summary


def _prediction_stages(
    both: BothOrders, predictions: dict[str, list[Prediction]]
) -> list[sheets.Stage]:
    """Make a row for each order: the photo as the weights see it, and the prediction."""
    stages = []
    for order in ORDERS:
        is_right = order == both.right_order
        photo = input_tile(both.runs[order], sheets.stage_box(1), "rgb" if is_right else "bgr")
        stages += [
            sheets.Stage(f"from {order.upper()}", "as the weights see it", tiles=[photo]),
            sheets.Stage(both.layer, "", bars=prediction_bars(predictions[order])),
        ]
    return stages


def _difference_tiles(
    both: BothOrders, changes: Sequence[MapChange], box: Pair, output: Output
) -> list[Tile]:
    """Make a row for each map: from RGB, from BGR and their difference, all on one scale."""
    chosen = [change.index for change in changes]
    (rgb_maps, rgb_ranges), (bgr_maps, bgr_ranges) = (
        shrink_maps(Selected(both.maps[order], chosen), len(chosen), box, both.threads)
        for order in ORDERS
    )
    colours = output.colormap
    tiles = []
    for row, change in enumerate(changes):
        rgb, bgr = rgb_maps[row], bgr_maps[row]
        # A difference that is only rounding is not drawn.
        difference = rgb - bgr if change.max_abs_diff else np.zeros_like(rgb)
        row_range = _range_of(np.stack([rgb, bgr, difference]))
        is_constant = rgb_ranges[row].constant and not change.max_abs_diff
        row_range = row_range._replace(constant=is_constant)
        (scale,) = choose_scales([row_range], output.range, colormap(colours).diverging)

        prefix = ""
        if len(both.changes) > 1:
            prefix = f"{change.index} {change.label}".strip() + ": "
        caption = (
            f"up to {format_number(change.max_abs_diff)}, "
            f"mean {format_number(change.mean_abs_diff)}"
        )
        last = map_tile(f"{prefix}RGB - BGR", difference, _range_of(difference), scale, colours)
        tiles += [
            map_tile(f"{prefix}from RGB", rgb, rgb_ranges[row], scale, colours),
            map_tile(f"{prefix}from BGR", bgr, bgr_ranges[row], scale, colours),
            last._replace(caption=caption),
        ]
    return tiles


def _range_of(values: Array) -> ValueRange:
    return ValueRange(float(values.min()), float(values.max()))
