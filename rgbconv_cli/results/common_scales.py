"""One choice of maps and scales for all the frames of an input, so that nothing flickers."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from math import ceil, prod

import numpy as np

from rgbconv_cli.drawing.scales import Scale, merge_ranges, merge_ranges_by_map
from rgbconv_cli.engine.maps import Array, Floats, Piece
from rgbconv_cli.engine.ranges import ValueRange, measure_ranges
from rgbconv_cli.engine.statistics import total_sizes
from rgbconv_cli.options.output import Output
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.results.kinds import KINDS, DrawnResult, FeatureMaps
from rgbconv_cli.results.layer_result import Preset
from rgbconv_cli.results.percentiles import MOST_SORTED_VALUES, scale_between_percentiles


def presets_for_frames(
    runs: Callable[[], Iterator[Run]], frames: int, output: Output, given: Mapping[str, Preset]
) -> Mapping[str, Preset]:
    """Make a preset for each layer, from a first pass over the frames if one is needed.

    `runs` starts a run on each frame. `given` are the presets of the whole batch, if it has any.
    """
    if not _frames_could_differ(next(runs()), output):
        return given
    # The ranking and the percentiles are worked out over all frames, not for each.
    for_each_frame = replace(
        output, top=None, range=output.range if output.percent is None else "minmax"
    )
    surveys: dict[str, _LayerSurvey] = {}
    for run in runs():
        for step, maps in run.results():
            whole = KINDS[step.content.kind].whole(run, step, maps, for_each_frame)
            result = whole.as_asked(given.get(step.name))
            if isinstance(result, DrawnResult) and result.numbers:
                surveys.setdefault(step.name, _LayerSurvey(output, frames)).add(result)
    return {name: survey.preset() for name, survey in surveys.items()}


def _frames_could_differ(first: Run, output: Output) -> bool:
    """Tell whether each frame on its own could be given other maps or other scales."""
    if output.top:
        return True
    if output.is_array or isinstance(output.range, tuple) or output.range == "batch":
        return False
    steps = [first.plan.step(name) for name in first.recipe.shown]
    contents = [step.content for step in steps if step.content.is_drawn]
    if output.range != "auto" or first.original.depth == "float":
        return bool(contents)
    return any(content.kind == "maps" or content.finds_edges for content in contents)


class _LayerSurvey:
    """What is known of one layer's maps over the frames so far."""

    def __init__(self, output: Output, frames: int) -> None:
        self.output, self.frames = output, frames
        self.ranges: list[ValueRange] = []
        self.sizes: Array | None = None  # Of each map, to rank them by.
        self.samples: dict[int, list[Array]] = {}  # Of each map's values, for percentiles.
        self.all_scales_are_fixed = True

    def add(self, result: DrawnResult) -> None:
        if len(result.numbers) >= len(self.ranges):  # A grey page has fewer than a colour one.
            self.widest = result
        threads = result.run.threads
        self.ranges = merge_ranges_by_map(self.ranges, measure_ranges(result.maps, threads))
        self.all_scales_are_fixed &= bool(result.fixed_scales)
        if self.output.top and isinstance(result, FeatureMaps):
            sizes = total_sizes(result.maps, threads)
            self.sizes = sizes if self.sizes is None else self.sizes + sizes
        if self.output.percent is not None:
            self._take_samples(result)

    def preset(self) -> Preset:
        numbers = self.widest.numbers
        strongest = []
        if self.sizes is not None:
            ranking = np.argsort(-self.sizes, kind="stable")[: self.output.top]
            strongest = [numbers[position] for position in ranking.tolist()]
        return Preset(dict(zip(numbers, self._scales(), strict=True)), strongest)

    def _scales(self) -> list[Scale]:
        if not self.samples:
            result = self.widest
            if not self.all_scales_are_fixed:
                result = replace(result, fixed_scales=())
            return [Scale(*scale.bounds) for scale in result.scales_for(self.ranges)]
        scales: list[Scale] = []
        for group in self.widest.scale_groups():
            values = np.concatenate([sample for index in group for sample in self.samples[index]])
            whole_range = merge_ranges(self.ranges[group.start : group.stop])
            scales += [scale_between_percentiles(values, whole_range, self.output)] * len(group)
        return scales

    def _take_samples(self, result: DrawnResult) -> None:
        """Keep every visible value, or evenly spaced ones if there are too many to sort."""
        spacing = ceil(self.frames * prod(result.maps.shape) / MOST_SORTED_VALUES)
        if spacing % 2 == 0:  # An even spacing would keep to the same columns.
            spacing += 1
        opacity = result.maps.opacity

        def sample(piece: Piece, values: Floats) -> None:
            visible = opacity.read(Piece(range(1), piece.rows))[0] > 0 if opacity else ...
            for index, plane in zip(piece.maps, values, strict=True):
                self.samples.setdefault(index, []).append(plane[visible].ravel()[::spacing].copy())

        result.maps.visit(sample, result.maps.pieces(), result.run.threads)
