"""A sheet: one labelled picture of all of an input's maps, or of its way through a network."""

import os
from functools import cached_property

import numpy as np

from rgbconv_cli.drawing import sheets
from rgbconv_cli.drawing.scales import merge_ranges
from rgbconv_cli.drawing.tiles import Tile, span
from rgbconv_cli.engine.forward import applied_weights
from rgbconv_cli.engine.maps import Array, Maps, Selected
from rgbconv_cli.engine.pointwise import Activated
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.options.output import Output
from rgbconv_cli.output.drawings import encode_drawing
from rgbconv_cli.pipeline.channel_terms import channel_terms
from rgbconv_cli.pipeline.prediction import top_predictions
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.layers import Conv
from rgbconv_cli.results.files import ImageFiles
from rgbconv_cli.results.kinds import DrawnResult, single_map_result
from rgbconv_cli.results.layer_result import LayerResult, MapSummary
from rgbconv_cli.results.tiles import (
    as_drawn,
    at_most,
    input_tile,
    is_one_tile,
    prediction_bars,
    result_tiles,
)
from rgbconv_cli.words import counted, format_shape

_TERM_BOX = (280, 280)


class SheetFile(ImageFiles):
    """Collects each layer on the sheet, and writes the one file after the last layer."""

    _sheet: "Sheet | None" = None

    def write(self, result: LayerResult, *, must_measure: bool) -> list[MapSummary]:
        run, output = result.run, self.plan.output
        self._sheet = self._sheet or Sheet(run, os.path.basename(self.source.name), output)
        summaries = self._sheet.add(result)
        if result.step.name == run.recipe.shown[-1]:
            with self.take(result.step.name, run.plan.input_shape[0], 0).open() as file:
                encode_drawing(self._sheet.draw(), file, output, run.original)
        return summaries


class Sheet:
    """Keeps small copies of the layers as they pass, and lays them out at the end."""

    def __init__(self, run: Run, image_name: str, output: Output) -> None:
        self.run, self.output = run, output
        self.title = f"{image_name} through {run.recipe.title}"
        # A network is drawn as a card for each layer. Otherwise each map gets a tile.
        self.has_stages = run.recipe.shows_several or run.plan.steps[-1].content.kind == "vector"
        self.stages: list[sheets.Stage] = []
        self.tiles: list[Tile] = []
        self.box = sheets.stage_box(1)
        self.remark = ""
        # A very deep network is shown by evenly spaced layers.
        spacing = 1 + len(run.recipe.shown) // sheets.MOST_STAGES
        self.wanted_layers = set(run.recipe.shown[::-spacing])

    def add(self, result: LayerResult) -> list[MapSummary]:
        """Take in one layer. It returns the maps' summaries only if all of them were drawn."""
        step = result.step
        if step.name not in self.wanted_layers or not result.numbers:
            return []
        caption = f"{step.type}, {format_shape(step.output_shape)}"
        stage = sheets.Stage(step.name, caption, "untrained" if step.untrained else "")
        if step.content.kind == "vector":
            predictions = top_predictions(self.run.recipe, step.name, result.maps.compute(1))
            self.stages.append(stage._replace(bars=prediction_bars(predictions)))
            return []
        if self.split_filter:
            self.tiles = _tiles_of_sum(self.run, self.split_filter, self.output)
            self.box, self.remark = _TERM_BOX, "the channels add up to the map"
            return []
        return self._add_maps(as_drawn(result), stage)

    def draw(self) -> Array:
        recipe, plan, last = self.run.recipe, self.run.plan, self.run.plan.steps[-1]
        shapes = f"{format_shape(plan.input_shape)} → {format_shape(last.output_shape)}"
        if recipe.asked and not recipe.shows_several:
            shapes += f" at {last.name}"
        facts = [shapes]
        if plan.known_params is not None:
            facts.append(counted(plan.known_params, "parameter"))
        if recipe.untrained:
            facts.append("untrained")
        if recipe.swaps_channels:
            facts.append("red and blue swapped")
        photo = input_tile(self.run, self.box)
        if self.has_stages:
            stages = [sheets.Stage("input", photo.caption, tiles=[photo]), *self.stages]
            return sheets.network_sheet(self.title, ", ".join(facts), stages)
        if self.remark:
            facts.append(self.remark)
        tiles = [photo, *self.tiles]
        columns = len(tiles) if self.split_filter else None  # A sum is written in one row.
        return sheets.contact_sheet(self.title, ", ".join(facts), tiles, self.box, columns)

    @cached_property
    def split_filter(self) -> Conv | None:
        """The one filter that `--per-channel` has split, if its channels add up to one map."""
        conv, *later_layers = self.run.layers
        if later_layers or not isinstance(conv, Conv) or self.run.recipe.shows_several:
            return None
        if self.output.colormap == "rgb":
            return None
        has_one_bias = len(set(conv.bias or ())) < 2
        return conv if conv.per_channel and conv.filters > 1 and has_one_bias else None

    def _add_maps(self, whole: DrawnResult, stage: sheets.Stage) -> list[MapSummary]:
        shown = at_most(whole, sheets.STAGE_TILES if self.has_stages else sheets.MOST_TILES)
        tile_count = 1 if is_one_tile(shown) else len(shown.numbers)
        if self.has_stages:
            self.tiles, ranges, scales = result_tiles(shown, sheets.stage_box(tile_count))
        else:
            self.box = sheets.tile_box(tile_count + 1)
            self.tiles, ranges, scales = result_tiles(shown, self.box)
        self.remark = ""
        if len(shown.numbers) < (all_maps := whole.step.content.maps):
            is_ranked = shown is not whole or self.output.top
            which = f"the {tile_count} strongest" if is_ranked else str(tile_count)
            self.remark = f"{which} of {counted(all_maps, 'map')}"
        footnote = ", ".join(filter(None, [self.remark, span(merge_ranges(ranges))]))
        self.stages.append(stage._replace(tiles=self.tiles, footnote=footnote))
        return shown.summaries(ranges, scales) if shown is whole else []


def _tiles_of_sum(run: Run, conv: Conv, output: Output) -> list[Tile]:
    """Draw red + green + blue + bias = the map that the filter gives when it is not split."""
    if run.tensor.opacity:  # A feature map is made from the flattened picture.
        run = Run(run.recipe, run.original, run.threads)
    (step,) = run.plan.steps
    assert step.motion
    bias = conv.bias[0] if conv.bias else 0
    slices = applied_weights(conv, conv.filters)[0][:, 0]
    names, terms = channel_terms(
        run.tensor,
        range(len(slices)),
        step.content.labels,
        slices,
        bias,
        step.motion,
        conv.border,
        conv.pad_value,
    )

    def tile(sign: str, title: str, one_map: Maps) -> Tile:
        tiles, _, _ = result_tiles(single_map_result(run, step, one_map, output), _TERM_BOX)
        return tiles[0]._replace(title=title, sign=sign)

    tiles = [
        tile("+" if index else "", name, Selected(terms, [index]))
        for index, name in enumerate(names)
    ]
    total = Selected(terms, [len(names)])
    if bias:
        flat = Tensor(np.broadcast_to(np.float32(bias), total.shape))
        tiles.append(tile("+", "bias", flat)._replace(remark="", scale=None))
    tiles.append(tile("=", "sum" if conv.activation else "the map", total))
    if conv.activation:
        activated = Activated(total, conv.activation)
        tiles.append(tile("→", f"the map, after {conv.activation}", activated))
    return tiles
