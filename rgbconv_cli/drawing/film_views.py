"""One choice of maps and one range for all frames of an input, so that nothing flickers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import ceil, prod

import numpy as np

from rgbconv_cli.drawing.scales import merge_ranges, merge_ranges_by_map
from rgbconv_cli.drawing.view import (
    SORTED_AT_ONCE,
    LayerRanges,
    View,
    Viewer,
    between_percentiles,
    kept_shades,
    own_views,
)
from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece
from rgbconv_cli.engine.ranges import Bounds, ValueRange, measure_ranges
from rgbconv_cli.engine.statistics import total_sizes
from rgbconv_cli.options.output import Output
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.plan import Step


def _depends_on_frames(first: Run, output: Output) -> bool:
    """Whether each frame on its own could be given other maps or another range."""
    if output.top:
        return True
    if output.format == "npy" or isinstance(output.range, tuple) or output.range == "batch":
        return False
    keeps_scale = output.range == "auto" and first.original.depth != "float"
    steps = map(first.plan.step, first.recipe.shown)
    return not all(not s.content.is_drawn or (keeps_scale and kept_shades(first, s)) for s in steps)


def common_views(
    runs: Callable[[], Iterator[Run]], frames: int, output: Output, in_batch: LayerRanges
) -> Viewer:
    """Makes a first pass over the frames, if it must."""
    if not _depends_on_frames(next(runs()), output):
        return own_views(output, in_batch)
    is_percent = str(output.range).endswith("%")
    unranked = own_views(
        replace(output, top=None, range="minmax" if is_percent else output.range), in_batch
    )
    layers: dict[str, _Survey] = {}
    for run in runs():
        for step, maps in run.results():
            view = unranked(run, step, maps)
            if step.content.is_drawn and view.numbers:
                layers.setdefault(step.name, _Survey(output, frames)).add(view, run.threads)
    choices = {name: survey.choice() for name, survey in layers.items()}

    def viewer(run: Run, step: Step, maps: Maps) -> View:
        view = unranked(run, step, maps)
        if step.name not in choices:
            return view
        bounds, ranking = choices[step.name]
        view = view._replace(bounds=bounds[: len(view.numbers)])
        return view.only(ranking[: output.top]) if output.top and not view.is_picture else view

    return viewer


class _Survey:
    """What is known of one layer's maps over the frames so far."""

    def __init__(self, output: Output, frames: int) -> None:
        self.output, self.frames = output, frames
        self.extents: list[ValueRange] = []
        self.sizes: Array = np.zeros(1)
        self.samples: dict[int, list[Array]] = {}  # By map; a picture's channels share one.
        self.is_bounded = True

    def add(self, view: View, threads: int) -> None:
        if len(view.numbers) >= len(self.extents):  # A grey page has fewer than a colour one.
            self.widest = view
        self.extents = merge_ranges_by_map(self.extents, measure_ranges(view.maps, threads))
        self.is_bounded &= bool(view.bounds)
        if self.output.top and not view.is_picture:
            self.sizes = self.sizes + total_sizes(view.maps, threads)
        if str(self.output.range).endswith("%"):
            self._sample(view, threads)

    def _sample(self, view: View, threads: int) -> None:
        """Every value, or evenly spaced ones if there are too many to sort."""
        step = ceil(self.frames * prod(view.maps.shape) / SORTED_AT_ONCE)
        step |= 1  # An even step would keep to the same columns.
        opacity = view.maps.opacity

        def sample(piece: Piece, values: Floats) -> None:
            seen = opacity.read(Piece(range(1), piece.rows))[0] > 0 if opacity else ...
            for index, plane in zip(piece.maps, values, strict=True):
                taken = plane[seen].ravel()[::step].copy()
                self.samples.setdefault(0 if view.is_picture else index, []).append(taken)

        view.maps.visit(sample, view.maps.pieces(), threads)

    def choice(self) -> tuple[list[Bounds], list[int]]:
        """Each map's bounds, and the maps from the strongest down."""
        ranking = np.argsort(-self.sizes, kind="stable").tolist()
        view = self.widest if self.is_bounded else self.widest._replace(bounds=None)
        if not self.samples:
            return [scale.bounds for scale in view.scales(self.extents, self.output)], ranking
        extents = [merge_ranges(self.extents)] if view.is_picture else self.extents
        bounds = [
            between_percentiles(np.concatenate(self.samples[index]), extent, self.output)
            for index, extent in enumerate(extents)
        ]
        return bounds * len(self.extents) if view.is_picture else bounds, ranking
