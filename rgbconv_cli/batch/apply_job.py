"""`apply` on one input."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from xxhash import xxh3_128

from rgbconv_cli.batch.files import Files, ResultFiles
from rgbconv_cli.batch.job import Job, Task
from rgbconv_cli.batch.result import Details, Result, summarize
from rgbconv_cli.core.prediction import top_guesses
from rgbconv_cli.core.recipe import Recipe, checked_plan
from rgbconv_cli.core.run import Run
from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.engine.ranges import Extent, measure
from rgbconv_cli.errors import InputError, RgbconvError
from rgbconv_cli.export.arrays import save_array
from rgbconv_cli.export.atomic import Opener
from rgbconv_cli.export.feature_maps import save_maps
from rgbconv_cli.export.pictures import save_picture, save_pixels
from rgbconv_cli.export.stamps import digest_of
from rgbconv_cli.images.read.sources import Source, feed, opened
from rgbconv_cli.model import limits
from rgbconv_cli.render.scales import Drawing
from rgbconv_cli.render.view import View, view_of
from rgbconv_cli.settings.output import FORMATS, Output
from rgbconv_cli.settings.request import Request

_SPELLED_OUT = 64  # A result with no more values than this is reported in full.

LayerExtents = dict[str, Sequence[Extent]]


def start_run(files: ResultFiles, task: Task, index: int, picture: Picture) -> Run:
    """Transparency is kept where the result can show it."""
    output = files.names.output_for(task.source)
    is_sheet = any(product.kind == "sheet" for product in files.products(index, output))
    shows_alpha = is_sheet or FORMATS[output.format].has_alpha
    return Run(files.recipes[index], picture, task.threads, may_keep_alpha=shows_alpha)


class ApplyJob(Job[Result]):
    def __init__(
        self, files: ResultFiles, request: Request, in_batch: Sequence[LayerExtents] = ()
    ) -> None:
        """`in_batch` has each recipe's extents over all inputs, for `--range batch`."""
        super().__init__(files.recipes, request.reading)
        self.files, self.previews = files, request.reporting.show
        self.in_batch = in_batch or [{} for _ in self.recipes]
        self.range_marks = [
            digest_of([extent[:2] for some in layers.values() for extent in some])
            for layers in self.in_batch
        ]

    def known(self, task: Task) -> dict[int, Result]:
        path = self.located(task.source).path
        if not (self.files.skips and path and os.path.isfile(path)):
            return {}
        with suppress(InputError):
            with opened(Source(path)) as file:
                feed(digest := xxh3_128(), file)
            results = {
                index: _skipped(task, recipe, self._files(task, index, digest.digest()))
                for index, recipe in enumerate(self.recipes)
            }
            return {index: result for index, result in results.items() if result}
        return {}

    def failure(self, name: str, index: int, error: RgbconvError) -> Result:
        return Result(
            input=name,
            kernel=self.recipes[index].name,
            status="error",
            error=str(error),
            maps=[],
            exit_status=error.exit_status,
        )

    def work(self, task: Task, index: int, picture: Picture, checksum: bytes) -> Result:
        recipe, output = self.recipes[index], self.files.names.output_for(task.source)
        files = self._files(
            task, index, checksum, checked_plan(recipe, picture.shape).input_shape[0]
        )
        if skipped := _skipped(task, recipe, files):
            return skipped
        run = start_run(self.files, task, index, picture)
        view, drawing, outputs = _save(run, task.source, files, output, self.in_batch[index])
        result = _result(task, run, view, drawing, outputs)
        if self.previews and result.maps:
            from rgbconv_cli.render.result_tiles import preview

            result = replace(result, preview=preview(run, view, output))
        return _in_detail(result, run, view) if task.detailed else result

    def _files(
        self, task: Task, index: int, checksum: bytes, channels: int | None = None
    ) -> list[Files]:
        return self.files.open(task.source, checksum + self.range_marks[index], index, channels)


def _skipped(task: Task, recipe: Recipe, files: list[Files]) -> Result | None:
    if not files or any(len(some.up_to_date) < some.product.files for some in files):
        return None
    outputs = tuple(path for some in files for path in some.up_to_date)
    return Result(
        input=task.source.name, kernel=recipe.name, status="skipped", outputs=outputs, maps=[]
    )


def _save(
    run: Run, source: Source, files: list[Files], output: Output, in_batch: LayerExtents
) -> tuple[View, Drawing, list[str]]:
    """The last layer's view and drawing, and the paths of all the files."""
    by_layer, sheet, outputs = {some.product.layer: some for some in files}, None, []
    if files and files[0].product.kind == "sheet":
        from rgbconv_cli.render.result_tiles import Sheet

        sheet = Sheet(run, os.path.basename(source.name), output)
    for step, maps in run.results():
        view, drawing = view_of(run, step, maps, output, in_batch.get(step.name, ())), Drawing()
        if sheet:
            drawing = sheet.add(view)
        elif own := by_layer.get(step.name):
            numbers = view.numbers if own.product.kind == "maps" else [0]
            drawing = _save_layer(run, view, [own.openers[number] for number in numbers], output)
            outputs += [own.paths[number] for number in numbers]
    if sheet and (opener := files[0].openers[0]):
        save_pixels(sheet.draw(), opener, output)
        outputs.append(files[0].paths[0])
    return view, drawing, outputs


def _save_layer(run: Run, view: View, openers: list[Opener | None], output: Output) -> Drawing:
    if output.format == "npy":
        shape = view.step.output_shape if view.step.content.kind == "vector" else view.maps.shape
        return save_array(view.maps, shape, openers[0], run.threads)
    if view.is_picture:
        return save_picture(run, view, openers[0], output)
    if output.overlay:
        from rgbconv_cli.export.overlays import save_overlays

        return save_overlays(run, view, openers, output)
    return save_maps(view, openers, output, run.threads)


def _result(task: Task, run: Run, view: View, drawing: Drawing, outputs: list[str]) -> Result:
    shape, values, top, summaries = view.step.output_shape, None, None, None
    if len(shape) == 1:
        limits.check("values to print", shape[0], limits.VECTOR_VALUES, "Choose another --layer.")
        vector = view.maps.compute(1)
        values, top = vector.ravel().tolist(), top_guesses(run.recipe, view.step.name, vector)
    else:
        drawing = drawing if drawing.extents else Drawing(measure(view.maps, run.threads))
        summaries = summarize(drawing, view.numbers)
    notes = run.original.notes
    if run.picture.white is None and run.recipe.preparation.values == "byte":
        notes += ("a float array is used as stored, so values 'byte' does not scale it",)
    return Result(
        input=task.source.name,
        kernel=run.recipe.name,
        status="ok",
        outputs=tuple(outputs),
        output_shape=shape,
        total_params=run.plan.total_params,
        untrained=run.recipe.untrained,
        maps=summaries,
        values=values,
        top=top,
        notes=notes,
    )


def _in_detail(result: Result, run: Run, view: View) -> Result:
    picture, swap_note = run.original, ""
    if run.recipe.swaps_channels:
        from rgbconv_cli.core.channel_swap import BothOrders

        swap_note = BothOrders(run.recipe, picture, run.threads).verdict()
    channels, height, width = view.maps.shape
    is_tiny = result.maps and channels * height * width <= _SPELLED_OUT
    numbers = view.maps.compute(1) if is_tiny and not view.maps.opacity else None
    is_scaled = picture.depth != "float" or (
        picture.white and run.recipe.preparation.values == "byte"
    )
    details = Details(picture.shape, picture.depth, not is_scaled, run.plan, numbers)
    return replace(result, swap_note=swap_note, details=details)
