"""Results as tiles: for `--sheet` and for `--show`."""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from rgbconv_cli.core.prediction import Guess, top_guesses
from rgbconv_cli.core.run import Run
from rgbconv_cli.engine.forward import applied_weights
from rgbconv_cli.engine.maps import Array, Maps
from rgbconv_cli.engine.prepare import has_white
from rgbconv_cli.model.geometry import Pair
from rgbconv_cli.model.layers import INPUT, Conv
from rgbconv_cli.model.plan import Step
from rgbconv_cli.model.words import count, dims, figure
from rgbconv_cli.render import sheets
from rgbconv_cli.render.colormaps import colormap
from rgbconv_cli.render.picture import fixed_bounds, picture_scale, shown_channels
from rgbconv_cli.render.reduce import as_reduced, reduce
from rgbconv_cli.render.scales import Drawing, choose_scales, merge
from rgbconv_cli.render.tiles import Tile, colour_pixels, filter_pixels, map_tile, span
from rgbconv_cli.settings.image import ChannelOrder
from rgbconv_cli.settings.output import Output

_PREVIEWED = 8


def input_tile(run: Run, box: Pair, order: ChannelOrder = "rgb") -> Tile:
    seen = run.as_seen(order)
    small, extents = reduce(seen, 3 if seen.shape[0] == 3 else 1, box, run.threads)
    wanted = (0, 1) if has_white(run.original) else "minmax"
    (scale,) = choose_scales([merge(extents)], wanted, False)
    caption = f"{dims(run.plan.input_shape)}, {run.recipe.preparation.channel_order.upper()}"
    return Tile("input", colour_pixels(small, scale), caption)


def _in_colour(step: Step, output: Output) -> bool:
    """Whether a result is drawn as one picture, rather than as a map for each channel."""
    content = step.content
    return content.kind == "picture" and content.maps in (1, 3) and output.colormap == "gray"


def result_tiles(
    run: Run, step: Step, maps: Maps, most: int, box: Pair, output: Output
) -> tuple[list[Tile], Drawing]:
    """Tiles for the first maps."""
    shown, bounds = min(most, maps.shape[0]), fixed_bounds(run, step, output)
    small, extents = reduce(maps, shown, box, run.threads, bounds)
    opacity = reduce(maps.opacity, 1, box, run.threads)[0][0] if maps.opacity else None
    if opacity is not None:
        np.divide(small, opacity, out=small, where=opacity > 0)
    if step.content.kind == "picture" and (
        bounds or maps.shape[0] == 1 or _in_colour(step, output)
    ):
        scales = [picture_scale(extents, bounds, output)] * shown
    else:
        reduced = [as_reduced(*pair) for pair in zip(small, extents, strict=True)]
        scales = choose_scales(reduced, output.range, colormap(output.colormap).diverging)

    if _in_colour(step, output):
        pixels, whole = colour_pixels(small[shown_channels(run, shown)], scales[0]), merge(extents)
        greys = colormap("gray").colours
        tiles = [Tile(run.recipe.name, pixels, span(whole), whole.remark, scales[0], greys)]
    else:
        tiles = [
            map_tile(_title(run, step, index), small[index], extents[index], scale, output.colormap)
            for index, scale in enumerate(scales)
        ]
    if opacity is not None:
        share = (opacity / (run.picture.white or 1)).clip(0, 1)[..., None]
        tiles = [tile._replace(pixels=_over_white(tile.pixels, share)) for tile in tiles]
    if maps.shape[1:] == (1, 1):  # A lone value is no news as a constant.
        tiles = [tile._replace(remark="") for tile in tiles]
    return _with_thumbnails(run, step, tiles), Drawing(extents, scales)


def _title(run: Run, step: Step, index: int) -> str:
    label = step.content.label(index)
    return f"{index} {label}".strip() if step.content.maps > 1 else label or run.recipe.name


def _over_white(pixels: Array, opacity: Array) -> Array:
    return np.asarray(np.rint(pixels * opacity + 255 * (1 - opacity)), np.uint8)


def _with_thumbnails(run: Run, step: Step, tiles: list[Tile]) -> list[Tile]:
    conv = next((layer for layer in run.layers if layer.name == step.content.conv), None)
    if not isinstance(conv, Conv):
        return tiles
    weights, _ = applied_weights(conv, step.content.maps)
    order = run.recipe.preparation.channel_order if conv.sources == (INPUT,) else None
    return [
        tile._replace(
            thumbnail=filter_pixels(np.zeros_like(one) if tile.remark == "dead" else one, order)
        )
        for tile, one in zip(tiles, weights, strict=False)
    ]


def preview(run: Run, step: Step, maps: Maps, output: Output) -> list[Tile]:
    return result_tiles(run, step, maps, _PREVIEWED, (160, 160), output)[0]


class Sheet:
    """Collects small copies as the layers pass, and draws them at the end."""

    def __init__(self, run: Run, name: str, output: Output) -> None:
        self.run, self.output = run, output
        self.title = f"{name} through {run.recipe.name}"
        last = run.plan.steps[-1]
        self.by_stages = run.recipe.shows_several or len(last.output_shape) == 1
        tiles = 1 if _in_colour(last, output) else last.output_shape[0]
        self.box = sheets.stage_box(1) if self.by_stages else sheets.tile_box(tiles + 1)
        self.tiles = [input_tile(run, self.box)]
        self.stages = [sheets.Stage("input", self.tiles[0].caption, tiles=self.tiles[:1])]
        # A very deep network is shown by evenly spaced layers.
        spacing = 1 + len(run.recipe.shown) // sheets.MOST_STAGES
        self.wanted = set(run.recipe.shown[::-spacing])

    def add(self, step: Step, maps: Maps) -> Drawing:
        if step.name not in self.wanted:
            return Drawing()
        stage = sheets.Stage(
            step.name,
            f"{step.type}, {dims(step.output_shape)}",
            "untrained" if step.untrained else "",
        )
        if len(step.output_shape) == 1:
            guesses = top_guesses(self.run.recipe, step.name, maps.compute(1))
            self.stages.append(stage._replace(bars=guess_bars(guesses)))
            return Drawing()
        most = sheets.STAGE_TILES if self.by_stages else sheets.MOST_TILES
        in_colour = _in_colour(step, self.output)
        box = sheets.stage_box(1 if in_colour else maps.shape[0]) if self.by_stages else self.box
        tiles, drawing = result_tiles(self.run, step, maps, most, box, self.output)
        extents = drawing.extents
        self.tiles += tiles
        is_whole = len(extents) == maps.shape[0]
        footnote = span(merge(extents)) + ("" if is_whole else f" in the first {len(extents)}")
        self.stages.append(stage._replace(tiles=tiles, footnote=footnote))
        return drawing if is_whole else Drawing()

    def draw(self) -> Array:
        plan, last = self.run.plan, self.run.plan.steps[-1]
        facts = [f"{dims(plan.input_shape)} → {dims(last.output_shape)}"]
        if self.run.recipe.asked and not self.run.recipe.shows_several:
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
        label = guess.label or f"#{guess.index}"
        bars.append(sheets.Bar(label, share if isfinite(share) else 0, text))
    return bars
