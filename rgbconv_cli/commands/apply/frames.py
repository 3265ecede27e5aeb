"""`apply` on an animation or a stack of pages: the main job on each frame, joined afterwards."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from math import isclose
from statistics import fmean
from typing import IO

from rgbconv_cli.commands.apply.image import ReportNeeds, apply_to_image
from rgbconv_cli.commands.apply.result import Result
from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.images.read.frames import Frames, open_frames
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.images.write.spool import FrameSpool, open_spool
from rgbconv_cli.options.image import Reading
from rgbconv_cli.options.output import FORMATS
from rgbconv_cli.output.stamps import OutputFile
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.results.common_scales import presets_for_frames
from rgbconv_cli.results.files import ImageFiles, OutputPlan
from rgbconv_cli.results.layer_result import MapSummary
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted

_PAGE_MILLISECONDS = 100  # How long a page is shown when pages become an animation.
_SAME_LEVEL = 1e-6  # Constant frames that differ by less than this make a constant whole.


def apply_to_frames(
    frames: Frames,
    plan: OutputPlan,
    files_for: Callable[[int], ImageFiles],
    threads: int,
    needs: ReportNeeds,
) -> Result:
    """Run the main job on each frame that is asked for. All are drawn on the same scales."""
    are_joined = not plan.destination.separates_frames
    if len(frames.numbers) == 1 or (plan.is_sheet and are_joined):
        return _apply_to_first_frame(frames, plan, files_for(frames.numbers[0]), threads, needs)
    if are_joined:
        _check_format_holds_frames(plan, len(frames.numbers))

    def runs() -> Iterator[Run]:
        return (plan.start_run(picture, threads) for picture in frames.each(plan.check_size))

    presets = presets_for_frames(runs, len(frames.numbers), plan.output, plan.presets)
    results, durations = [], []
    with open_spool() as spool:
        joined_files = _JoinedFiles(spool)
        for number, picture in zip(frames.numbers, frames.each(plan.check_size), strict=True):
            files = files_for(number)
            if are_joined:
                joined_files.collect(files)
            result = apply_to_image(frames, plan.with_presets(presets), files, threads, needs)
            results.append(replace(result, frame=number))
            durations.append(_PAGE_MILLISECONDS if picture.duration is None else picture.duration)
            needs = ReportNeeds(ranges=needs.ranges)  # Only the first frame is shown in detail.
        spool.write_results(frames, durations)
    return _result_of_all(results)


def frame_numbers(source: Source, reading: Reading) -> range:
    """List the frames of an input that are asked for, without decoding them."""
    try:
        with open_frames(source, reading) as frames:
            return frames.numbers
    except InputError:  # The job meets this fault again, and reports it.
        return range(1)


def _apply_to_first_frame(
    frames: Frames, plan: OutputPlan, files: ImageFiles, threads: int, needs: ReportNeeds
) -> Result:
    result = replace(apply_to_image(frames, plan, files, threads, needs), frame=files.frame)
    if plan.is_sheet and not plan.destination.separates_frames:
        notes = result.notes + frames.first(plan.check_size).notes  # They say which frame it is.
        return replace(result, notes=tuple(dict.fromkeys(notes)))
    return result


def _check_format_holds_frames(plan: OutputPlan, count: int) -> None:
    format = plan.output.format
    if plan.names() and not FORMATS[format].has_frames:
        others = "npy, bin or hex" if FORMATS[format].is_array else "png, webp, gif or tiff"
        raise UsageError(
            f"it has {counted(count, 'frame')}, but {format} holds only one",
            f"Choose {others}; put {{frame}} in {spell('name')}; "
            f"or take one with {spell('frame', 0)}.",
        )


@dataclass(frozen=True, kw_only=True)
class _FrameOfFile(OutputFile):
    """Takes one frame of a result file, which waits until all the others are there."""

    whole_file: OutputFile
    spool: FrameSpool

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return self.spool.still_for(self.format, self.whole_file.open)


class _JoinedFiles:
    """Sends every frame that is bound for the same path to the same result file."""

    def __init__(self, spool: FrameSpool) -> None:
        self.spool = spool
        self.by_path: dict[tuple[str, int], _FrameOfFile] = {}

    def collect(self, files: ImageFiles) -> None:
        redirect = files.redirect

        def to_frame(file: OutputFile) -> OutputFile:
            key = file.path, file.stamp.settings  # The null device takes many files.
            if key not in self.by_path:
                self.by_path[key] = _FrameOfFile(
                    file.path, file.format, file.stamp, whole_file=redirect(file), spool=self.spool
                )
            return self.by_path[key]

        files.redirect = to_frame


def _result_of_all(results: list[Result]) -> Result:
    """Make one record of those of all the frames."""
    first = results[0]
    whole = replace(
        first,
        outputs=tuple(dict.fromkeys(path for result in results for path in result.outputs)),
        notes=tuple(dict.fromkeys(note for result in results for note in result.notes)),
        details=first.details._replace(numbers=None) if first.details else None,
        frame=None,
        frames=len(results),
    )
    if first.maps is None:  # Each frame's vector is reported on its own.
        return replace(whole, of_each_frame=[replace(result, details=None) for result in results])
    if reports := [result.integers for result in results if result.integers]:
        from rgbconv_cli.results.typed import report_on_all

        whole = replace(whole, integers=report_on_all(reports))
    by_map: dict[int, list[MapSummary]] = {}
    for result in results:
        for summary in result.maps or ():
            by_map.setdefault(summary.index, []).append(summary)
    return replace(whole, maps=[_summary_of_all(summaries) for summaries in by_map.values()])


def _summary_of_all(summaries: list[MapSummary]) -> MapSummary:
    first = summaries[0]
    constant = all(
        summary.constant and isclose(summary.min, first.min, abs_tol=_SAME_LEVEL)
        for summary in summaries
    )
    remarks = {summary.remark for summary in summaries}
    if not constant:
        remarks -= {"constant", "dead"}
    clipped = fmean(summary.clipped or 0 for summary in summaries)
    return replace(
        first,
        min=min(summary.min for summary in summaries),
        max=max(summary.max for summary in summaries),
        constant=constant,
        dead=all(summary.dead for summary in summaries),
        clipped=None if first.clipped is None else clipped,
        remark=max(remarks, default=""),
    )
