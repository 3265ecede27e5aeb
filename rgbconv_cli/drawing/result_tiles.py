"""Results as tiles: for `--sheet` and for `--show`."""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from rgbconv_cli.drawing import sheets
from rgbconv_cli.drawing.colormaps import colormap
from rgbconv_cli.drawing.overlay import overlaid, photo_pixels, places
from rgbconv_cli.drawing.reduce import as_reduced, shrink_maps
from rgbconv_cli.drawing.scales import Drawing, merge_ranges
from rgbconv_cli.drawing.tiles import Tile, colour_pixels, filter_pixels, map_tile, span
from rgbconv_cli.drawing.view import View, map_view, shown_channels
from rgbconv_cli.engine.forward import applied_weights
from rgbconv_cli.engine.maps import Array, Maps, Selected
from rgbconv_cli.engine.pointwise import Activated
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.options.image import ChannelOrder
from rgbconv_cli.options.output import Output
from rgbconv_cli.pipeline.channel_terms import channel_terms
from rgbconv_cli.pipeline.prediction import Prediction, top_predictions
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.planning.layers import Conv
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.words import counted, format_number, format_shape

_PREVIEWED = 8
_TERM_BOX = (280, 280)


def input_tile(run: Run, box: Pair, order: ChannelOrder = "rgb") -> Tile:
    caption = (
        f"{format_shape(run.plan.input_shape)}, {run.recipe.preparation.channel_order.upper()}"
    )
    return Tile("input", photo_pixels(run, box, order), caption)


def _in_colour(step: Step, output: Output) -> bool:
    """Whether a result is drawn as one picture, rather than as a map for each channel."""
    content = step.content
    return content.kind == "picture" and content.maps in (1, 3) and output.colormap == "gray"


def result_tiles(run: Run, view: View, box: Pair, output: Output) -> tuple[list[Tile], Drawing]:
    step, maps, shown = view.step, view.maps, len(view.numbers)
    small, extents = shrink_maps(maps, shown, box, run.threads, view.bounds)
    opacity = shrink_maps(maps.opacity, 1, box, run.threads)[0][0] if maps.opacity else None
    if opacity is not None:
        np.divide(small, opacity, out=small, where=opacity > 0)
    seen = small if opacity is None or not opacity.any() else small[:, opacity > 0]
    reduced = extents if view.is_picture else list(map(as_reduced, seen, extents))
    scales = view.scales(reduced, output)

    if _in_colour(step, output):
        channels, whole = shown_channels(run, shown), merge_ranges(extents)
        pixels = colour_pixels(small[channels], *(scales[channel] for channel in channels))
        greys = colormap("gray").colours
        tiles = [Tile(run.recipe.title, pixels, span(whole), whole.remark, scales[0], greys)]
    else:
        tiles = [
            map_tile(_title(run, step, number), values, extent, scale, output.colormap)
            for number, values, extent, scale in zip(
                view.numbers, small, extents, scales, strict=True
            )
        ]
    if output.overlay and step.content.kind == "maps":
        photo = photo_pixels(run, box)
        rows, columns = places(run, step, photo.shape[:2], small.shape[1:])
        tiles = [
            tile._replace(
                pixels=overlaid(photo, values, rows, columns, scale, output.colormap), numbers=None
            )
            for tile, values, scale in zip(tiles, small, scales, strict=True)
        ]
    if opacity is not None:
        share = (opacity / (run.picture.white or 1)).clip(0, 1)[..., None]
        tiles = [tile._replace(pixels=_over_white(tile.pixels, share)) for tile in tiles]
    if maps.shape[1:] == (1, 1):  # A lone value is no news as a constant.
        tiles = [tile._replace(remark="") for tile in tiles]
    return _with_thumbnails(run, view, tiles), Drawing(extents, scales)


def _at_most(view: View, most: int, threads: int) -> View:
    return view if len(view.numbers) <= most else view.strongest(most, threads)


def _title(run: Run, step: Step, index: int) -> str:
    label = step.content.label(index)
    return f"{index} {label}".strip() if step.content.maps > 1 else label or run.recipe.title


def _over_white(pixels: Array, opacity: Array) -> Array:
    return np.asarray(np.rint(pixels * opacity + 255 * (1 - opacity)), np.uint8)


def _with_thumbnails(run: Run, view: View, tiles: list[Tile]) -> list[Tile]:
    step = view.step
    if not step.content.conv or (
        run.recipe.network.runner.is_external and run.recipe.shows_several
    ):
        return tiles
    conv = run.conv(step.content.conv)
    if not isinstance(conv, Conv) or (conv.window.size == (1, 1) and conv.in_channels != 3):
        return tiles  # One weight for each of many maps makes no picture.
    weights, _ = applied_weights(conv, step.content.maps)
    order = run.recipe.preparation.channel_order if run.recipe.network.reads_image(conv) else None
    return [
        tile._replace(
            thumbnail=filter_pixels(np.zeros_like(one) if tile.remark == "dead" else one, order)
        )
        for tile, one in zip(tiles, weights[list(view.numbers)], strict=False)
    ]


def preview(run: Run, view: View, output: Output) -> list[Tile]:
    return result_tiles(run, _at_most(view, _PREVIEWED, run.threads), (160, 160), output)[0]


class Sheet:
    """Collects small copies as the layers pass, and draws them at the end."""

    def __init__(self, run: Run, name: str, output: Output) -> None:
        self.run, self.output = run, output
        self.title = f"{name} through {run.recipe.title}"
        self.by_stages = run.recipe.shows_several or run.plan.steps[-1].content.kind == "vector"
        self.box = sheets.stage_box(1)
        self.tiles: list[Tile] = []
        self.stages: list[sheets.Stage] = []
        self.omission, self.is_sum = "", False
        # A very deep network is shown by evenly spaced layers.
        spacing = 1 + len(run.recipe.shown) // sheets.MOST_STAGES
        self.wanted = set(run.recipe.shown[::-spacing])

    def add(self, whole: View) -> Drawing:
        """Returns nothing of use unless all of the view's maps were drawn."""
        step = whole.step
        if step.name not in self.wanted or not whole.numbers:
            return Drawing()
        stage = sheets.Stage(
            step.name,
            f"{step.type}, {format_shape(step.output_shape)}",
            "untrained" if step.untrained else "",
        )
        if step.content.kind == "vector":
            guesses = top_predictions(self.run.recipe, step.name, whole.maps.compute(1))
            self.stages.append(stage._replace(bars=prediction_bars(guesses)))
            return Drawing()
        if conv := _split_filter(self.run):
            self.tiles, self.is_sum = _sum_tiles(self.run, conv, self.output), True
            self.box, self.omission = _TERM_BOX, "the channels add up to the map"
            return Drawing()
        most = sheets.STAGE_TILES if self.by_stages else sheets.MOST_TILES
        view = _at_most(whole, most, self.run.threads)
        shown = 1 if _in_colour(step, self.output) else len(view.numbers)
        if not self.by_stages:
            self.box = sheets.tile_box(shown + 1)
        box = sheets.stage_box(shown) if self.by_stages else self.box
        self.tiles, drawing = result_tiles(self.run, view, box, self.output)
        self.omission = ""
        if len(view.numbers) < step.content.maps:
            is_ranked = view is not whole or self.output.top
            which = f"the {shown} strongest" if is_ranked else str(shown)
            self.omission = f"{which} of {counted(step.content.maps, 'map')}"
        footnote = ", ".join(filter(None, [self.omission, span(merge_ranges(drawing.extents))]))
        self.stages.append(stage._replace(tiles=self.tiles, footnote=footnote))
        return drawing if view is whole else Drawing()

    def draw(self) -> Array:
        recipe, plan, last = self.run.recipe, self.run.plan, self.run.plan.steps[-1]
        facts = [f"{format_shape(plan.input_shape)} → {format_shape(last.output_shape)}"]
        if recipe.asked and not recipe.shows_several:
            facts[0] += f" at {last.name}"
        facts.append(counted(plan.total_params, "parameter"))
        if recipe.untrained:
            facts.append("untrained")
        if recipe.swaps_channels:
            facts.append("red and blue swapped")
        photo = input_tile(self.run, self.box)
        if self.by_stages:
            stages = [sheets.Stage("input", photo.caption, tiles=[photo]), *self.stages]
            return sheets.network_sheet(self.title, ", ".join(facts), stages)
        subtitle = ", ".join(filter(None, [*facts, self.omission]))
        tiles = [photo, *self.tiles]
        columns = len(tiles) if self.is_sum else None
        return sheets.contact_sheet(self.title, subtitle, tiles, self.box, columns)


def _split_filter(run: Run) -> Conv | None:
    """The one filter that --per-channel has split, if its channels and a bias make one map."""
    conv, *others = run.layers
    if others or not isinstance(conv, Conv) or run.recipe.shows_several:
        return None
    return conv if conv.per_channel and conv.filters > 1 and len(set(conv.bias or ())) < 2 else None


def _sum_tiles(run: Run, conv: Conv, output: Output) -> list[Tile]:
    """Red + green + blue + bias = the map that the filter gives when it is not split."""
    if run.tensor.opacity:  # A feature map is made of the flattened picture.
        run = Run(run.recipe, run.original, run.threads)
    (step,), bias = run.plan.steps, conv.bias[0] if conv.bias else 0
    assert step.sweep
    slices = applied_weights(conv, conv.filters)[0][:, 0]
    names, terms = channel_terms(
        run.tensor, range(len(slices)), step.content.labels, slices, bias, step.sweep, conv.border
    )

    def tile(sign: str, title: str, one_map: Maps) -> Tile:
        view = map_view(run, step, one_map, output)
        return result_tiles(run, view, _TERM_BOX, output)[0][0]._replace(title=title, sign=sign)

    tiles = [tile("+" if i else "", name, Selected(terms, [i])) for i, name in enumerate(names)]
    total = Selected(terms, [len(names)])
    if bias:
        flat = Tensor(np.broadcast_to(np.float32(bias), total.shape))
        tiles.append(tile("+", "bias", flat)._replace(remark="", scale=None))
    tiles.append(tile("=", "sum" if conv.activation else "the map", total))
    if conv.activation:
        title = f"the map, after {conv.activation}"
        tiles.append(tile("→", title, Activated(total, conv.activation)))
    return tiles


def prediction_bars(guesses: Sequence[Prediction]) -> list[sheets.Bar]:
    largest = max(abs(guess.value) for guess in guesses) or 1
    bars = []
    for guess in guesses:
        share, text = abs(guess.value) / largest, format_number(guess.value)
        if guess.probability is not None:
            share, text = guess.probability, f"{guess.probability:.1%}"
        label = guess.label or f"#{guess.index}"
        bars.append(sheets.Bar(label, share if isfinite(share) else 0, text))
    return bars
