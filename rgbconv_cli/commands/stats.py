"""`stats`: each map's range, mean and spread, for each input and for all of them together."""

from bisect import insort
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import isnan, nan, sqrt
from typing import Literal

import numpy as np

from rgbconv_cli.batch.inputs import Inputs
from rgbconv_cli.batch.sharing import Batch
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.statistics import Moments, measure_moments
from rgbconv_cli.errors import InputError, RgbconvError, UsageError
from rgbconv_cli.images.read.frames import Frames
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.job import Job, Task, check_request
from rgbconv_cli.loading import load_recipes_or_image, names_layers
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import Recipe, check_limits
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning import limits
from rgbconv_cli.records.record import Record, detail, optional
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted

TOP_INPUTS = 5


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MapStats(Record):
    """The figures of one map's finite values. If it has none, they are NaN."""

    index: int
    label: str
    min: float
    max: float
    mean: float
    std: float
    zero_share: float
    # For all the inputs together: those with the map's largest values, and whether it is always 0.
    top_inputs: Sequence[str] | None = optional()
    dead: bool | None = optional()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Stats(Record):
    """The figures of one input's maps, or of all the inputs together."""

    input: str | None  # None for all the inputs together.
    kernel: str | None  # None for the images' own channels.
    status: Literal["ok", "error"] = "ok"
    error: str | None = None
    maps: Sequence[MapStats] = ()
    notes: tuple[str, ...] = ()
    exit_status: int = detail(0)
    moments: Moments | None = detail()
    is_all_zero: Sequence[bool] = detail(())  # For each map.
    is_picture: bool = detail(False)


class StatsCommand:
    """Making one of these refuses all that can be refused before an image is read."""

    def __init__(
        self, given: Sequence[Source], request: Request, loaded: Network | None = None
    ) -> None:
        check_request(given, request)
        self.recipes = load_recipes_or_image(request, loaded)
        if self.recipes[0].shows_several:
            raise UsageError("stats measures one layer", f"Name it with {spell('layer')}.")
        self.job = _StatsJob(self.recipes, request)
        self.workload = Batch(Inputs(given, request.batching, None), request, self.recipes)
        self.totals = [RunningTotal(kernel) for kernel in self.job.kernels]

    def results(self, *, isolated: bool) -> Generator[list[Stats], None, None]:
        """Yield each input's records as it finishes, and add them to `totals`."""
        for records in self.workload.run(self.job, isolated=isolated):
            yield [self._added_to_total(index, record) for index, record in enumerate(records)]

    def _added_to_total(self, index: int, record: Stats) -> Stats:
        total = self.totals[index]
        if record.error:
            return record
        if not total.fits(record):
            maps = counted(len(record.maps), "map")
            error = InputError(
                f"it gives {maps}, but others gave {len(total.labels)}",
                "Measure it in a separate run.",
            )
            return self.job.failure(record.input or "", index, error)
        total.add(record)
        return record


class _StatsJob(Job[Stats]):
    def __init__(self, recipes: Sequence[Recipe], request: Request) -> None:
        super().__init__(recipes, request.reading)
        self.kernels = [recipe.name if names_layers(request) else None for recipe in recipes]

    def work(self, task: Task, index: int, frames: Frames) -> Stats:
        recipe, name, kernel = self.recipes[index], task.source.name, self.kernels[index]
        records = (
            _measure(Run(recipe, picture, task.threads), name, kernel)
            for picture in frames.each(partial(check_limits, recipe))
        )
        return next(records) if len(frames.numbers) == 1 else _over_all_frames(records)

    def failure(self, name: str, index: int, error: RgbconvError) -> Stats:
        return Stats(
            input=name,
            kernel=self.kernels[index],
            status="error",
            error=str(error),
            exit_status=error.exit_status,
        )


def _measure(run: Run, name: str, kernel: str | None) -> Stats:
    """Measure the last layer's maps for one picture."""
    step = run.plan.steps[-1]
    fix = f"Choose another {spell('layer')}."
    limits.check("maps to measure", step.output_shape[0], limits.MAPS, fix)
    moments, ranges = measure_moments(run.result(), run.threads)
    labels = run.recipe.classes or [step.content.label(index) for index in range(len(ranges))]
    if run.original.is_matrix and labels == ["grey"]:
        labels = [""]
    lows, highs = np.array([(value_range.low, value_range.high) for value_range in ranges]).T
    return Stats(
        input=name,
        kernel=kernel,
        maps=_stats_by_map(labels, lows, highs, moments),
        notes=run.original.notes,
        moments=moments,
        is_all_zero=[
            value_range.dead or (value_range.constant and value_range.level == 0)
            for value_range in ranges
        ],
        is_picture=step.content.kind == "picture",
    )


def _over_all_frames(records: Iterator[Stats]) -> Stats:
    first = next(records)
    total = RunningTotal(first.kernel)
    total.add(first)
    for record in records:
        if not total.fits(record):
            fix = f"Take one with {spell('frame', 0)}."
            raise InputError("its pages have different channels", fix)
        total.add(record)
    return replace(
        first,
        maps=_stats_by_map(total.labels, total.lows, total.highs, total.moments),
        moments=total.moments,
        is_all_zero=total.is_all_zero.tolist(),
    )


def _stats_by_map(
    labels: Sequence[str], lows: Array, highs: Array, moments: Moments
) -> list[MapStats]:
    rows = np.column_stack([lows, highs, *moments]).tolist()
    return [
        MapStats(
            index=index,
            label=labels[index],
            min=low if count else nan,
            max=high if count else nan,
            mean=mean if count else nan,
            std=sqrt(squares / count) if count else nan,
            zero_share=zeros / count if count else nan,
        )
        for index, (low, high, count, mean, squares, zeros) in enumerate(rows)
    ]


class RunningTotal:
    """The figures of all the inputs so far, in memory that does not grow with their number."""

    def __init__(self, kernel: str | None) -> None:
        self.kernel = kernel
        self.inputs = 0
        self.labels: list[str] = []
        self.is_picture = False
        # Until there is an input, one entry stands for any number of maps.
        self.moments = Moments(*np.zeros((4, 1)))
        self.lows, self.highs = np.full((2, 1), np.nan)
        self.is_all_zero = np.ones(1, bool)
        # For each map, the inputs with its largest values, sorted by those values negated.
        self.top_inputs: list[list[tuple[float, str]]] = [[]]

    def fits(self, record: Stats) -> bool:
        """A grey photo among colour ones counts in each channel, as a loader would repeat it."""
        counts = {len(self.labels), len(record.maps)}
        return not self.inputs or len(counts) == 1 or (record.is_picture and counts == {1, 3})

    def add(self, record: Stats) -> None:
        assert record.moments and record.input is not None
        if len(record.maps) > len(self.labels):
            self.labels = [stats.label for stats in record.maps]
            self.top_inputs = [list(self.top_inputs[0]) for _ in record.maps]
        self.inputs += 1
        self.is_picture = record.is_picture
        self.moments = self.moments.joined(record.moments)
        highs = np.broadcast_to([stats.max for stats in record.maps], len(self.labels))
        self.lows = np.fmin(self.lows, [stats.min for stats in record.maps])
        self.highs = np.fmax(self.highs, highs)
        self.is_all_zero = self.is_all_zero & record.is_all_zero
        for top_inputs, high in zip(self.top_inputs, highs.tolist(), strict=True):
            if not isnan(high):
                insort(top_inputs, (-high, record.input))
                del top_inputs[TOP_INPUTS:]

    def record(self) -> Stats:
        maps = []
        if self.inputs:
            for stats in _stats_by_map(self.labels, self.lows, self.highs, self.moments):
                is_dead = bool(self.is_all_zero[stats.index])
                names = [] if is_dead else [name for _, name in self.top_inputs[stats.index]]
                maps.append(replace(stats, dead=is_dead, top_inputs=names))
        return Stats(input=None, kernel=self.kernel, maps=maps, is_picture=self.is_picture)
