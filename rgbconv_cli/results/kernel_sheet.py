"""One sheet that compares several kernels on the same input."""

import os
from collections.abc import Callable, Mapping, Sequence

from rgbconv_cli.drawing import sheets
from rgbconv_cli.drawing.tiles import Tile, filter_pixels
from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.kernel import TYPED_TITLE
from rgbconv_cli.options.output import Output
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.destination import Destination
from rgbconv_cli.output.drawings import encode_drawing
from rgbconv_cli.output.stamps import digest_of
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.layers import Conv
from rgbconv_cli.results.files import ImageFiles, OutputPlan
from rgbconv_cli.results.layer_result import LayerResult, MapSummary, Preset
from rgbconv_cli.results.tiles import as_drawn, at_most, input_tile, result_tiles
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted, format_shape

_MOST_WEIGHTS_IN_A_TITLE = 9


class KernelSheet:
    """Collects each kernel's tiles as the kernels run, one after another."""

    def __init__(
        self,
        recipes: Sequence[Recipe],
        destination: Destination,
        request: Request,
        presets: Sequence[Mapping[str, Preset]],
    ) -> None:
        if recipes[0].shows_several:
            raise UsageError(
                "a sheet that compares kernels shows one layer of each",
                f"Name only one with {spell('layer')}.",
            )
        self.plans = [
            _PlanOfOneKernel(recipe, destination.output, destination, request, of_recipe)
            for recipe, of_recipe in zip(recipes, presets, strict=True)
        ]
        for plan in self.plans:
            plan.sheet = self
        self.most_maps = max(sheets.MOST_TILES // len(recipes), 1)
        tile_counts = [_count_tiles(recipe, destination.output) for recipe in recipes]
        self.box = sheets.tile_box(1 + sum(min(count, self.most_maps) for count in tile_counts))
        self.tiles: dict[OutputPlan, list[Tile]] = {}
        self.input_tile: Tile | None = None
        self.remarks: list[str] = []

    def add(self, plan: "_PlanOfOneKernel", result: LayerResult) -> list[MapSummary]:
        """Draw one kernel's result. It returns the maps' summaries only if all were drawn."""
        whole = as_drawn(result)
        shown = at_most(whole, self.most_maps)
        tiles, ranges, scales = result_tiles(shown, self.box)
        name = _kernel_title(plan.recipe, self.plans.index(plan) + 1)
        if result.step.content.maps == 1 or (len(tiles) == 1 and len(shown.numbers) > 1):
            tiles = [_with_weights(tiles[0]._replace(title=name), plan.recipe)]
        else:
            tiles = [tile._replace(title=f"{name}: {tile.title}") for tile in tiles]
        self.tiles[plan] = tiles
        self.input_tile = self.input_tile or input_tile(result.run, self.box)
        if shown is not whole:
            self.remarks.append(f"{name} has only its {len(tiles)} strongest maps here")
            return []
        return shown.summaries(ranges, scales)

    def write(self, files: ImageFiles, last: LayerResult) -> None:
        """Lay the tiles out after the input's, and write the file."""
        assert self.input_tile
        kernels = counted(len(self.plans), "kernel")
        title = f"{os.path.basename(files.source.name)} through {kernels}"
        facts = [format_shape(last.run.original.shape), "each result has its scale below it"]
        tiles = [self.input_tile, *(tile for plan in self.plans for tile in self.tiles[plan])]
        pixels = sheets.contact_sheet(title, ", ".join(facts + self.remarks), tiles, self.box)
        with files.take(last.step.name, last.run.plan.input_shape[0], 0).open() as file:
            encode_drawing(pixels, file, files.plan.output, last.run.original)


class _PlanOfOneKernel(OutputPlan):
    sheet: KernelSheet

    def files_for(self, source: Source, checksum: Callable[[], int], frame: int) -> ImageFiles:
        return _PartOfSheet(self, source, checksum, frame)

    def digest(self, layer: str) -> int:
        """The one file depends on all the kernels."""
        return digest_of(
            *(OutputPlan.digest(plan, plan.recipe.shown[-1]) for plan in self.sheet.plans)
        )


class _PartOfSheet(ImageFiles):
    plan: _PlanOfOneKernel

    def write(self, result: LayerResult, *, must_measure: bool) -> list[MapSummary]:
        """Add the kernel to the sheet. The last one writes it, unless another has failed."""
        sheet = self.plan.sheet
        summaries = sheet.add(self.plan, result)
        if len(sheet.tiles) == len(sheet.plans):
            sheet.write(self, result)
        return summaries


def _count_tiles(recipe: Recipe, output: Output) -> int:
    content = recipe.network.content(recipe.shown[-1])
    if content.kind == "picture":
        return 1
    return min(len(output.chosen_maps(content.maps)), output.top or content.maps)


def _kernel_title(recipe: Recipe, number: int) -> str:
    """Name a kernel on the sheet. Typed ones have no names, so their weights tell them apart."""
    conv = recipe.layers[0]
    if TYPED_TITLE not in recipe.title or not isinstance(conv, Conv) or conv.weights is None:
        return recipe.title
    name = f"kernel {number}"
    if conv.per_channel and conv.filters == 1 and conv.weights.size <= _MOST_WEIGHTS_IN_A_TITLE:
        rows = conv.weights[0, 0].tolist()
        name = "; ".join(" ".join(f"{weight:.4g}" for weight in row) for row in rows)
    return recipe.title.replace(TYPED_TITLE, name, 1)


def _with_weights(tile: Tile, recipe: Recipe) -> Tile:
    """Give a filtered picture a thumbnail of its kernel, as a feature map has of its filter."""
    conv = recipe.layers[0]
    if tile.thumbnail is not None or not isinstance(conv, Conv) or conv.weights is None:
        return tile
    return tile._replace(thumbnail=filter_pixels(conv.weights[0], None))
