"""`stats`: each map's range, mean and spread, for one picture and for many together."""

from bisect import insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isnan
from typing import Any, Literal

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.statistics import Moments, measure_moments
from rgbconv_cli.errors import InputError
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning import limits
from rgbconv_cli.records.record import Record, detail, optional

TOP_INPUTS = 5


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MapStats(Record):
    """Over its finite values; without any, the numbers are NaN."""

    index: int
    label: str
    min: float
    max: float
    mean: float
    std: float
    zero_share: float
    top_inputs: Sequence[str] | None = optional()  # Of all inputs: those with its largest values.
    dead: bool | None = optional()  # Of all inputs: whether it never stirred.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Stats(Record):
    input: str | None  # None for all inputs together.
    kernel: str | None  # None for the images' own channels.
    status: Literal["ok", "error"] = "ok"
    error: str | None = None
    maps: Sequence[MapStats] = ()
    notes: tuple[str, ...] = ()
    exit_status: int = detail(0)
    moments: Moments | None = detail()
    is_silent: Sequence[bool] = detail(())  # For each map.
    is_picture: bool = detail(False)


def measure(runs: Iterator[Run], name: str, kernel: str | None) -> Stats:
    """Over all frames of one input."""
    first = _measure_frame(next(runs), name, kernel)
    total = Total(kernel)
    for frame in (_measure_frame(run, name, kernel) for run in runs):
        if not total.inputs:
            total.add(first)
        if not total.fits(frame):
            raise InputError("its pages differ in their bands", "Take one with --frame N.")
        total.add(frame)
    if not total.inputs:
        return first
    maps = [MapStats(**row) for row in _rows(total.labels, total.low, total.high, total.moments)]
    return replace(first, maps=maps, moments=total.moments, is_silent=total.is_silent.tolist())


def _measure_frame(run: Run, name: str, kernel: str | None) -> Stats:
    step = run.plan.steps[-1]
    limits.check("maps to measure", step.output_shape[0], limits.MAPS, "Choose another --layer.")
    moments, extents = measure_moments(run.result(), run.threads)
    labels = run.recipe.classes or [step.content.label(i) for i in range(len(extents))]
    low, high = np.array([(extent.low, extent.high) for extent in extents]).T
    return Stats(
        input=name,
        kernel=kernel,
        maps=[MapStats(**row) for row in _rows(labels, low, high, moments)],
        notes=run.original.notes,
        moments=moments,
        is_silent=[one.dead or (one.constant and not one.level) for one in extents],
        is_picture=step.content.kind == "picture",
    )


def _rows(labels: Sequence[str], low: Array, high: Array, moments: Moments) -> list[dict[str, Any]]:
    counted = np.where(moments.counted, moments.counted, np.nan)
    columns = {
        "min": np.where(moments.counted, low, np.nan),
        "max": np.where(moments.counted, high, np.nan),
        "mean": np.where(moments.counted, moments.mean, np.nan),
        "std": np.sqrt(moments.squares / counted),
        "zero_share": moments.zeros / counted,
    }
    rows = np.column_stack(list(columns.values())).tolist()
    return [
        {"index": index, "label": label, **dict(zip(columns, row, strict=True))}
        for index, (label, row) in enumerate(zip(labels, rows, strict=True))
    ]


class Total:
    """All inputs together, in memory that does not grow with their number."""

    def __init__(self, kernel: str | None) -> None:
        self.kernel, self.inputs = kernel, 0
        self.labels: list[str] = []
        self.is_picture = False
        # Until there is an input, one entry stands for any number of maps.
        self.moments = Moments(*np.zeros((4, 1)))
        self.low, self.high = np.full((2, 1), np.nan)
        self.is_silent = np.ones(1, bool)
        self.best: list[list[tuple[float, str]]] = [[]]

    def fits(self, one: Stats) -> bool:
        """A grey photo among colour ones counts in each channel, as a loader would repeat it."""
        counts = {len(self.labels), len(one.maps)}
        return not self.inputs or len(counts) == 1 or (one.is_picture and counts == {1, 3})

    def add(self, one: Stats) -> None:
        assert one.moments and one.input is not None
        if len(one.maps) > len(self.labels):
            self.labels = [stats.label for stats in one.maps]
            self.best = [list(self.best[0]) for _ in one.maps]
        self.inputs += 1
        self.is_picture, self.moments = one.is_picture, self.moments.joined(one.moments)
        highs = np.array([stats.max for stats in one.maps])
        self.low = np.fmin(self.low, [stats.min for stats in one.maps])
        self.high, self.is_silent = np.fmax(self.high, highs), self.is_silent & one.is_silent
        for best, high in zip(
            self.best, np.broadcast_to(highs, len(self.best)).tolist(), strict=True
        ):
            if not isnan(high):
                insort(best, (-high, one.input))
                del best[TOP_INPUTS:]

    def record(self) -> Stats:
        rows = _rows(self.labels, self.low, self.high, self.moments) if self.inputs else []
        maps = [
            MapStats(**row, dead=bool(dead), top_inputs=[] if dead else [name for _, name in best])
            for row, dead, best in zip(rows, self.is_silent, self.best, strict=False)
        ]
        return Stats(input=None, kernel=self.kernel, maps=maps, is_picture=self.is_picture)
