"""`compare`: the same weights on the image in RGB and in BGR."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from rgbconv_cli.batch.names import Destination, protect, safe
from rgbconv_cli.core.channel_swap import ORDERS, BothOrders, Change
from rgbconv_cli.core.prediction import Guess, top_guesses
from rgbconv_cli.core.recipe import Recipe, only_recipe
from rgbconv_cli.core.run import load
from rgbconv_cli.engine.cores import usable_cores
from rgbconv_cli.engine.maps import Array, Selected
from rgbconv_cli.engine.ranges import Extent
from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.export.atomic import writing
from rgbconv_cli.images.write.pictures import write_pixels
from rgbconv_cli.model.layers import ALL_LAYERS
from rgbconv_cli.model.words import figure
from rgbconv_cli.render import sheets
from rgbconv_cli.render.colormaps import colormap
from rgbconv_cli.render.reduce import reduce
from rgbconv_cli.render.result_tiles import guess_bars, input_tile
from rgbconv_cli.render.scales import choose_scales, merge
from rgbconv_cli.render.tiles import map_tile
from rgbconv_cli.settings.options import Options
from rgbconv_cli.settings.output import Output

_DRAWN = 4  # The filters that suffer most.


class Comparison(NamedTuple):
    input: str
    recipe: Recipe
    max_abs_diff: float
    verdict: str
    changes: Sequence[Change]  # Worst first.
    guesses: dict[str, list[Guess]]  # By order, for a vector result.
    outputs: tuple[str, ...]


def compare(source: str, options: Options) -> Comparison:
    recipe = only_recipe(options)
    if recipe.layer_option == ALL_LAYERS:
        raise UsageError("compare looks at one layer", "Name it with --layer.")
    destination = Destination({"colormap": "coolwarm", **options})
    if destination.output.format == "npy":
        raise UsageError("compare draws a picture", "For arrays, run apply once in each order.")
    suffix = f".{safe(recipe.name)}.compare.{destination.output.format}"
    path = destination.path(destination.stem(source), suffix)
    protect(path, [source, *recipe.network.files])
    destination.check_writable()
    picture = load(source, recipe)
    with located(source):
        both = BothOrders(
            recipe,
            picture if recipe.preparation.ignore_orientation else picture.upright(),
            usable_cores(),
        )
    guesses = {}
    if both.is_vector:
        guesses = {o: top_guesses(recipe, both.layer, both.maps[o].compute(1)) for o in ORDERS}
    title = f"{os.path.basename(source)} through {recipe.name}: RGB against BGR"
    with writing(path) as file:
        write_pixels(
            file, _draw(both, title, guesses, destination.output), destination.output.format
        )
    changes = () if both.is_vector else both.changes
    return Comparison(source, recipe, both.largest, both.verdict(), changes, guesses, (path,))


def _draw(both: BothOrders, title: str, guesses: dict[str, list[Guess]], output: Output) -> Array:
    subtitle = (
        f"The weights are for {both.right_order.upper()}; in the other order {both.verdict()}."
    )
    if guesses:
        stages = []
        for order in ORDERS:
            seen = "rgb" if order == both.right_order else "bgr"
            tile = input_tile(both.runs[order], sheets.stage_box(1), order=seen)
            stages.append(
                sheets.Stage(f"from {order.upper()}", "as the weights see it", tiles=[tile])
            )
            stages.append(sheets.Stage(both.layer, "", bars=guess_bars(guesses[order])))
        return sheets.network_sheet(title, subtitle, stages, columns=2)
    worst = both.changes[:_DRAWN]
    box = (400, 400) if len(worst) == 1 else (300, 300)
    chosen = [change.position for change in worst]
    (rgb, rgb_extents), (bgr, bgr_extents) = (
        reduce(Selected(both.maps[order], chosen), len(chosen), box, both.threads)
        for order in ORDERS
    )
    tiles = []
    for row, change in enumerate(worst):
        gap = (rgb[row] - bgr[row]) * bool(change.max_abs_diff)
        panels = [rgb[row], bgr[row], gap]
        drawn = [Extent(float(panel.min()), float(panel.max())) for panel in panels]
        whole = merge(drawn)._replace(
            constant=rgb_extents[row].constant and not change.max_abs_diff
        )
        scale = choose_scales([whole], output.range, colormap(output.colormap).diverging)[0]
        name = f"{change.position} {change.label}".strip() + ": " if len(both.changes) > 1 else ""
        tiles += [
            map_tile(f"{name}from RGB", rgb[row], rgb_extents[row], scale, output.colormap),
            map_tile(f"{name}from BGR", bgr[row], bgr_extents[row], scale, output.colormap),
            map_tile(f"{name}RGB - BGR", gap, drawn[2], scale, output.colormap)._replace(
                caption=f"up to {figure(change.max_abs_diff)}, mean {figure(change.mean_abs_diff)}"
            ),
        ]
    return sheets.contact_sheet(title, subtitle, tiles, box, columns=3)
