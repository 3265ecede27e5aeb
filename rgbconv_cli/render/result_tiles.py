"""Results as tiles: for `--sheet` and for `--show`."""

import os
from collections.abc import Sequence
from math import isfinite

from rgbconv_cli.core.prediction import Guess, top_guesses
from rgbconv_cli.core.run import Run
from rgbconv_cli.engine.forward import applied_weights
from rgbconv_cli.engine.maps import Array, Maps
from rgbconv_cli.engine.ranges import Extent
from rgbconv_cli.export.results import picture_scale
from rgbconv_cli.model.geometry import Pair
from rgbconv_cli.model.layers import ALL_LAYERS, INPUT, Conv
from rgbconv_cli.model.plan import Step
from rgbconv_cli.model.words import count, dims, figure
from rgbconv_cli.render import sheets
from rgbconv_cli.render.colormaps import colormap
from rgbconv_cli.render.reduce import as_reduced, reduce
from rgbconv_cli.render.scales import Scale, choose_scales, merge
from rgbconv_cli.render.tiles import Tile, colour_pixels, filter_pixels, map_tile, span
from rgbconv_cli.settings.output import Output

_PREVIEWED = 8


def input_tile(run: Run, box: Pair, title: str = "input", order: str = "rgb") -> Tile:
    seen = run.as_seen(order)
    small, extents = reduce(seen, 3 if seen.shape[0] == 3 else 1, box, run.threads)
    scale = Scale(0, 1, merge(extents)._replace(constant=False))
    if run.picture.white is None:
        scale = choose_scales([merge(extents)], "minmax", False)[0]
    caption = f"{dims(run.plan.input_shape)}, {run.how.channel_order.upper()}"
    return Tile(title, colour_pixels(small, scale), caption)


def _in_colour(run: Run, step: Step, output: Output) -> bool:
    """Whether a result is drawn as one picture, rather than as a map for each channel."""
    is_picture = run.recipe.network.yields(step.name) == "picture"
    return is_picture and step.output_shape[0] in (1, 3) and output.colormap == "gray"


def result_tiles(
    run: Run, step: Step, maps: Maps, most: int, box: Pair, output: Output
) -> tuple[list[Tile], Sequence[Extent]]:
    """Tiles for the first maps, and their true extents."""
    shown = min(most, maps.shape[0])
    small, extents = reduce(maps, shown, box, run.threads)
    reduced = [as_reduced(*pair) for pair in zip(small, extents, strict=True)]
    origin = run.recipe.network.yields(step.name)
    if _in_colour(run, step, output):
        channels = small[::-1] if run.how.channel_order == "bgr" else small
        scale, whole = picture_scale(run, reduced, output), merge(extents)
        tile = Tile(
            run.recipe.name, colour_pixels(channels, scale), span(whole), whole.remark, scale
        )
        tiles = [tile._replace(colours=colormap("gray").colours)]
    else:
        scales = choose_scales(reduced, output.range, colormap(output.colormap).diverging)
        labels = run.recipe.labels(step.name, maps.shape[0])
        tiles = [
            map_tile(
                f"{index} {labels[index]}".strip()
                if maps.shape[0] > 1
                else labels[0] or run.recipe.name,
                small[index],
                extents[index],
                scales[index],
                output.colormap,
            )
            for index in range(shown)
        ]
    if maps.shape[1:] == (1, 1):  # A lone value is no news as a constant.
        tiles = [tile._replace(remark="") for tile in tiles]
    conv = next((layer for layer in run.layers if layer.name == getattr(origin, "name", "")), None)
    conv = run.layers[0] if run.recipe.is_kernel else conv
    if isinstance(conv, Conv):
        weights, _ = applied_weights(conv, maps.shape[0])
        order = run.how.channel_order if conv.sources == (INPUT,) else None
        tiles = [
            tile._replace(thumbnail=filter_pixels(weights[index] * (tile.remark != "dead"), order))
            for index, tile in enumerate(tiles)
        ]
    return tiles, extents


def preview(run: Run, step: Step, maps: Maps, output: Output) -> list[Tile]:
    return result_tiles(run, step, maps, _PREVIEWED, (160, 160), output)[0]


class Sheet:
    """Collects small copies as the layers pass, and draws them at the end."""

    def __init__(self, run: Run, source: str, output: Output) -> None:
        self.run, self.output = run, output
        self.title = f"{os.path.basename(source)} through {run.recipe.name}"
        last = run.plan.steps[-1]
        self.by_stages = run.recipe.layer_option == ALL_LAYERS or len(last.output_shape) == 1
        tiles = 1 if _in_colour(run, last, output) else last.output_shape[0]
        self.box = sheets.stage_box(1) if self.by_stages else sheets.tile_box(tiles + 1)
        self.tiles = [input_tile(run, self.box)]
        self.stages = [sheets.Stage("input", self.tiles[0].caption, tiles=self.tiles[:1])]
        # A very deep network is shown by evenly spaced layers.
        self.wanted = set(run.recipe.shown[:: -1 - len(run.recipe.shown) // sheets.MOST_STAGES])

    def add(self, step: Step, maps: Maps) -> Sequence[Extent]:
        if step.name not in self.wanted:
            return ()
        stage = sheets.Stage(
            step.name, f"{step.type}, {dims(step.output_shape)}", "untrained" * step.untrained
        )
        if len(step.output_shape) == 1:
            guesses = top_guesses(self.run.recipe, step.name, maps.compute(1))
            self.stages.append(stage._replace(bars=guess_bars(guesses)))
            return ()
        most = sheets.STAGE_TILES if self.by_stages else sheets.MOST_TILES
        in_colour = _in_colour(self.run, step, self.output)
        box = sheets.stage_box(1 if in_colour else maps.shape[0]) if self.by_stages else self.box
        tiles, extents = result_tiles(self.run, step, maps, most, box, self.output)
        self.tiles += tiles
        is_whole = len(extents) == maps.shape[0]
        footnote = span(merge(extents)) + ("" if is_whole else f" in the first {len(extents)}")
        self.stages.append(stage._replace(tiles=tiles, footnote=footnote))
        return extents if is_whole else ()

    def draw(self) -> Array:
        plan, last = self.run.plan, self.run.plan.steps[-1]
        facts = [f"{dims(plan.input_shape)} → {dims(last.output_shape)}"]
        if self.run.recipe.layer_option not in (None, ALL_LAYERS):
            facts[0] += f" at {last.name}"
        facts.append(count(plan.total_params, "parameter"))
        if self.run.recipe.untrained:
            facts.append("untrained")
        if self.run.recipe.swaps_channels:
            facts.append("red and blue swapped")
        if self.by_stages:
            return sheets.network_sheet(self.title, ", ".join(facts), self.stages)
        if last.output_shape[0] > sheets.MOST_TILES:
            facts.append(f"first {sheets.MOST_TILES} maps")
        return sheets.contact_sheet(self.title, ", ".join(facts), self.tiles, self.box)


def guess_bars(guesses: Sequence[Guess]) -> list[sheets.Bar]:
    largest = max(abs(guess.value) for guess in guesses) or 1
    bars = []
    for guess in guesses:
        share, text = abs(guess.value) / largest, figure(guess.value)
        if guess.probability is not None:
            share, text = guess.probability, f"{guess.probability:.1%}"
        label = guess.label or f"#{guess.position}"
        bars.append(sheets.Bar(label, share if isfinite(share) else 0, text))
    return bars
