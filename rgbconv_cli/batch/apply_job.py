"""`apply` on one input."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from rgbconv_cli.batch.files import Files, ResultFiles
from rgbconv_cli.batch.job import Job, Task
from rgbconv_cli.batch.saving import Saved, save_run
from rgbconv_cli.commands.apply.result import Details, MapSummary, Result, of_all_frames, summarize
from rgbconv_cli.drawing.scales import Drawing
from rgbconv_cli.drawing.view import LayerRanges, View, Viewer, own_views
from rgbconv_cli.engine.ranges import measure_ranges
from rgbconv_cli.errors import InputError, RgbconvError, UsageError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.frames import Frames
from rgbconv_cli.images.read.sources import Source, checksum_of, opened
from rgbconv_cli.options.output import FORMATS
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.stamps import digest_of
from rgbconv_cli.pipeline.prediction import top_predictions
from rgbconv_cli.pipeline.recipe import check_limits
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning import limits
from rgbconv_cli.words import counted

_SPELLED_OUT = 64  # A result with no more values than this is reported in full.
_UNTIMED_FRAME = 100  # Milliseconds, for pages that become an animation.


def runs_of(files: ResultFiles, task: Task, index: int, frames: Frames) -> Iterator[Run]:
    """One for each frame that gets a result."""
    recipe, output = files.recipes[index], files.names.output_for(task.source)
    format, check = FORMATS[output.format], partial(check_limits, recipe)
    is_sheet = any(product.kind == "sheet" for product in files.products(index, output))
    takes_one = is_sheet and not files.names.tells_frames_apart

    def run(picture: Picture) -> Run:
        if is_sheet or not format.has_bands:
            picture = recipe.bands_for(picture, must_be_drawn=True)
        return Run(recipe, picture, task.threads, may_keep_alpha=is_sheet or format.has_alpha)

    return map(run, [frames.one(check)] if takes_one else frames.each(check))


class ApplyJob(Job[Result]):
    def __init__(
        self,
        files: ResultFiles,
        request: Request,
        in_batch: Sequence[LayerRanges],
        *,
        measures: bool,
    ) -> None:
        """`in_batch` has each recipe's extents over all inputs, for `--range batch`."""
        super().__init__(files.recipes, request.reading)
        self.files, self.previews = files, request.reporting.show
        self.measures = measures or self.previews
        self.in_batch = in_batch or [{} for _ in self.recipes]
        self.range_marks = list(map(_mark_of, self.in_batch))

    def known(self, task: Task) -> dict[int, Result]:
        path = self.located(task.source).path
        if not (self.files.skips and path and os.path.isfile(path)):
            return {}
        with suppress(InputError):
            with opened(Source(path)) as file:
                checksum = checksum_of(file)
            results = {i: self._skipped(task, i, checksum) for i in range(len(self.recipes))}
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

    def work(self, task: Task, index: int, frames: Frames) -> Result:
        output = self.files.names.output_for(task.source)
        first = next(runs_of(self.files, task, index, frames))
        checksum, channels = frames.checksum(), first.plan.input_shape[0]
        if self.files.skips and (skipped := self._skipped(task, index, checksum, channels)):
            return skipped
        mark, viewer = checksum + self.range_marks[index], own_views(output, self.in_batch[index])
        files = self.files.open(task.source, mark, index, channels, frames.numbers[0])
        is_sheet = bool(files) and files[0].product.kind == "sheet"
        if len(frames.numbers) > 1 and (self.files.names.tells_frames_apart or not is_sheet):
            del first
            return self._work_on_film(task, index, frames, mark, files)
        result = self._result(task, first, files, viewer)
        return replace(result, frame=frames.numbers[0]) if frames.length > 1 else result

    def _work_on_film(
        self, task: Task, index: int, frames: Frames, mark: bytes, files: list[Files]
    ) -> Result:
        from rgbconv_cli.drawing.film_views import common_views
        from rgbconv_cli.images.write.reel import new_reel

        names, runs = self.files.names, partial(runs_of, self.files, task, index, frames)
        output, length = names.output_for(task.source), len(frames.numbers)
        if files and not (names.tells_frames_apart or FORMATS[output.format].has_frames):
            raise UsageError(
                f"it has {counted(length, 'frame')}, but {output.format} holds only one",
                "Choose png, webp, gif or tiff; put {frame} in --name; or take one with --frame N.",
            )
        viewer = common_views(runs, length, output, self.in_batch[index])
        results: list[Result] = []
        durations = []
        with new_reel() as reel:
            spooled = [
                some.through(partial(reel.still_for, some.product.format or output.format))
                for some in files
            ]
            for number, run in zip(frames.numbers, runs(), strict=True):
                own = spooled
                if names.tells_frames_apart:
                    own = self.files.open(task.source, mark, index, run.plan.input_shape[0], number)
                result = self._result(task, run, own, viewer, is_first=not results)
                results.append(replace(result, frame=number))
                duration = run.original.duration
                durations.append(_UNTIMED_FRAME if duration is None else duration)
            reel.write_results(frames, durations)
        return of_all_frames(results)

    def _result(
        self, task: Task, run: Run, files: list[Files], viewer: Viewer, *, is_first: bool = True
    ) -> Result:
        output = self.files.names.output_for(task.source)
        saved = save_run(run, task.source.name, files, output, viewer, measures=self.measures)
        result = _summary(task, run, saved, self.measures)
        if self.previews and result.maps and is_first:
            from rgbconv_cli.drawing.result_tiles import preview

            result = replace(result, preview=preview(run, saved.view, output))
        return _in_detail(result, run, saved.view) if task.detailed and is_first else result

    def _skipped(
        self, task: Task, index: int, checksum: bytes, channels: int | None = None
    ) -> Result | None:
        mark, source = checksum + self.range_marks[index], task.source
        files = [
            some
            for frame in self.files.frames_in_names(source)
            for some in self.files.open(source, mark, index, channels, frame)
        ]
        if not files or any(len(some.up_to_date) < some.product.files for some in files):
            return None
        outputs = tuple(path for some in files for path in some.up_to_date)
        name = self.recipes[index].name
        return Result(input=source.name, kernel=name, status="skipped", outputs=outputs, maps=[])


def _mark_of(layers: LayerRanges) -> bytes:
    """A batch's common range decides a result as much as its own input does."""
    ends = [(extent.low, extent.high) for some in layers.values() for extent in some]
    return digest_of(ends) if ends else b""


def _summary(task: Task, run: Run, saved: Saved, measures: bool) -> Result:
    view, drawing, outputs = saved
    shape, values, top = view.step.output_shape, None, None
    summaries: list[MapSummary] | None = None
    if view.step.content.kind == "vector":
        limits.check("values to print", shape[0], limits.VECTOR_VALUES, "Choose another --layer.")
        vector = view.maps.compute(1)
        values, top = vector.ravel().tolist(), top_predictions(run.recipe, view.step.name, vector)
    elif not measures:
        summaries = []
    else:
        drawing = drawing if drawing.extents else Drawing(measure_ranges(view.maps, run.threads))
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
        configs=run.recipe.network.configs or None,
        maps=summaries,
        values=values,
        top=top,
        notes=notes,
    )


def _in_detail(result: Result, run: Run, view: View) -> Result:
    picture, swap_note = run.original, ""
    if run.recipe.swaps_channels:
        from rgbconv_cli.pipeline.channel_swap import BothOrders

        swap_note = BothOrders(run.recipe, picture, run.threads).verdict()
    channels, height, width = view.maps.shape
    is_tiny = result.maps and channels * height * width <= _SPELLED_OUT
    numbers = view.maps.compute(1) if is_tiny and not view.maps.opacity else None
    is_scaled = picture.depth != "float" or (
        picture.white and run.recipe.preparation.values == "byte"
    )
    details = Details(picture.shape, picture.depth, not is_scaled, run.plan, numbers)
    return replace(result, swap_note=swap_note, details=details)
