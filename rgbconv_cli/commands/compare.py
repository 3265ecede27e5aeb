"""`compare`: the same weights on the image in RGB and in BGR."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rgbconv_cli.drawing import sheets
from rgbconv_cli.drawing.colormaps import colormap
from rgbconv_cli.drawing.reduce import shrink_maps
from rgbconv_cli.drawing.result_tiles import input_tile, prediction_bars
from rgbconv_cli.drawing.scales import choose_scales, merge_ranges
from rgbconv_cli.drawing.tiles import map_tile
from rgbconv_cli.engine.maps import Array, Selected
from rgbconv_cli.engine.ranges import ValueRange
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.options.output import Output
from rgbconv_cli.pipeline.channel_swap import ORDERS, BothOrders, MapChange
from rgbconv_cli.pipeline.prediction import Prediction, top_predictions
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.records.record import Record, detail
from rgbconv_cli.words import format_number

_DRAWN = 4  # The filters that suffer most.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Record):
    input: str
    kernel: str
    max_abs_diff: float
    filters: Sequence[MapChange]  # Worst first.
    top: dict[str, list[Prediction]]  # By order, for a vector result.
    outputs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    recipe: Recipe = detail()
    verdict: str = detail()
    picture: Array = detail()

    def _pictures(self) -> list[Any]:
        return [self.picture]


def compare(
    picture: Picture, recipe: Recipe, name: str, output: Output, threads: int
) -> Comparison:
    both = BothOrders(recipe, picture, threads)
    top: dict[str, list[Prediction]] = {}
    if both.is_vector:
        top = {o: top_predictions(recipe, both.layer, both.maps[o].compute(1)) for o in ORDERS}
    title = f"{os.path.basename(name)} through {recipe.title}: RGB against BGR"
    return Comparison(
        input=name,
        kernel=recipe.name,
        max_abs_diff=both.largest,
        filters=() if both.is_vector else both.changes,
        top=top,
        recipe=recipe,
        verdict=both.verdict(),
        picture=_draw(both, title, top, output),
    )


def _draw(
    both: BothOrders, title: str, guesses: dict[str, list[Prediction]], output: Output
) -> Array:
    subtitle = (
        f"The weights are for {both.right_order.upper()}; in the other order {both.verdict()}."
    )
    if guesses:
        stages = []
        for order in ORDERS:
            tile = input_tile(
                both.runs[order], sheets.stage_box(1), "rgb" if order == both.right_order else "bgr"
            )
            stages.append(
                sheets.Stage(f"from {order.upper()}", "as the weights see it", tiles=[tile])
            )
            stages.append(sheets.Stage(both.layer, "", bars=prediction_bars(guesses[order])))
        return sheets.network_sheet(title, subtitle, stages, columns=2)
    worst = both.changes[:_DRAWN]
    box = (400, 400) if len(worst) == 1 else (300, 300)
    chosen = [change.index for change in worst]
    (rgb, rgb_extents), (bgr, bgr_extents) = (
        shrink_maps(Selected(both.maps[order], chosen), len(chosen), box, both.threads)
        for order in ORDERS
    )
    tiles = []
    for row, change in enumerate(worst):
        gap = rgb[row] - bgr[row] if change.max_abs_diff else np.zeros_like(rgb[row])
        panels = [rgb[row], bgr[row], gap]
        drawn = [ValueRange(float(panel.min()), float(panel.max())) for panel in panels]
        whole = merge_ranges(drawn)._replace(
            constant=rgb_extents[row].constant and not change.max_abs_diff
        )
        scale = choose_scales([whole], output.range, colormap(output.colormap).diverging)[0]
        name = f"{change.index} {change.label}".strip() + ": " if len(both.changes) > 1 else ""
        tiles += [
            map_tile(f"{name}from RGB", rgb[row], rgb_extents[row], scale, output.colormap),
            map_tile(f"{name}from BGR", bgr[row], bgr_extents[row], scale, output.colormap),
            map_tile(f"{name}RGB - BGR", gap, drawn[2], scale, output.colormap)._replace(
                caption=f"up to {format_number(change.max_abs_diff)}, "
                f"mean {format_number(change.mean_abs_diff)}"
            ),
        ]
    return sheets.contact_sheet(title, subtitle, tiles, box, columns=3)
