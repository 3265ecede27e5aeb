"""The page's pictures. All lie on the input's grid, and only the part in view is drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from rgbconv_cli.drawing.colormaps import colormap
from rgbconv_cli.drawing.overlay import centres, photo_channels, photo_scale
from rgbconv_cli.drawing.reduce import reduce, reduce_to_levels
from rgbconv_cli.drawing.scales import Scale, merge, quantize
from rgbconv_cli.drawing.tiles import span
from rgbconv_cli.drawing.view import View, shown_channels
from rgbconv_cli.engine.maps import Array, Maps, Selected
from rgbconv_cli.engine.ranges import Extent, measure
from rgbconv_cli.engine.regions import Cropped, Padded
from rgbconv_cli.images.prepare import has_white
from rgbconv_cli.options.output import Output
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Border, Pair, Sides
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.web.drawing import Answer, figures, picture
from rgbconv_cli.web.state import Area
from rgbconv_cli.words import dims, figure

_MOST_NUMBERED = 900  # Cells. No screen has room for the numbers of more.


class Track(NamedTuple):
    """Where a map's cells lie along one axis of the input."""

    start: float
    step: float
    cells: int

    def between(self, first: float, last: float) -> range:
        """The cells in that stretch, or else the nearest one."""
        start = min(max(floor((first - self.start) / self.step), 0), self.cells - 1)
        return range(start, min(max(ceil((last - self.start) / self.step), start + 1), self.cells))

    def part(self, cells: range) -> "Track":
        return Track(self.start + cells.start * self.step, self.step, len(cells))

    def middle(self, cell: int) -> float:
        return self.start + (cell + 0.5) * self.step


def tracks_of(run: Run, step: Step) -> list[Track]:
    """Each value lies on the middle of its window."""
    return [
        Track((first + 1 - jump) / 2, jump, cells)
        for (first, jump), cells in zip(centres(run, step), step.output_shape[1:], strict=True)
    ]


@dataclass
class Pane:
    title: str
    maps: Maps  # One, or red, green and blue.
    values: Maps  # The numbers that are written into its cells.
    tracks: list[Track]
    scales_for: Callable[[Sequence[Extent]], Sequence[Scale]]
    threads: int
    colours: str | None = None  # For a colour bar.
    scales: Sequence[Scale] = ()  # If they do not depend on the values, or once those are measured.
    caption: str = ""
    sign: str = ""  # Between it and the pane before.

    def draw(self, area: Area | None, box: Pair) -> Answer:
        rows, columns = (
            track.between(area[axis], area[axis + 2]) if area else range(track.cells)
            for axis, track in enumerate(self.tracks)
        )
        levels = self._levels(rows, columns, box)
        table = colormap(self.colours or "gray").colours
        is_plain = len(levels) == 3 or self.colours in (None, "gray")
        answer: Answer = {
            "title": self.title,
            "caption": self.caption,
            "sign": self.sign,
            "picture": picture(np.dstack(list(levels)) if is_plain else table.take(levels[0], 0)),
            "tracks": [self.tracks[0].part(rows), self.tracks[1].part(columns)],
        }
        if self.colours:
            ends = [figure(end) for end in self.scales[0].bounds]
            answer["bar"] = {"picture": picture(table[None]), "ends": ends}
        if len(rows) * len(columns) <= _MOST_NUMBERED:
            answer["numbers"] = figures(Cropped(self.values, rows, columns).compute(1))
        return answer

    def _levels(self, rows: range, columns: range, box: Pair) -> Sequence[Array]:
        if not self.scales:
            if (len(rows), len(columns)) == self.maps.shape[1:]:  # One pass does for both.
                small, extents = reduce(self.maps, self.maps.shape[0], box, self.threads)
                self._choose_scales(extents)
                return list(map(quantize, small, self.scales))
            self._choose_scales(measure(self.maps, self.threads))
        return reduce_to_levels(Cropped(self.maps, rows, columns), self.scales, box, self.threads)

    def _choose_scales(self, extents: Sequence[Extent]) -> None:
        whole = merge(extents)
        self.scales = self.scales_for(extents)
        if whole.remark:
            self.caption += f", {whole.remark}: {span(whole)}"


def input_pane(run: Run, sides: Sides, border: Border, *, is_swapped: bool) -> Pane:
    """With its padding, and in the colours that the weights take it for."""
    unpadded = run.as_seen("bgr" if is_swapped else "rgb")
    seen, values = Padded(unpadded, sides, border), Padded(run.tensor, sides, border)
    shown = range(photo_channels(run, seen))
    return Pane(
        "As the weights see it" if is_swapped else "Input",
        seen if len(shown) == seen.shape[0] else Selected(seen, shown),
        Selected(values, range(min(values.shape[0], 3))),
        [Track(-sides.top, 1, seen.shape[1]), Track(-sides.left, 1, seen.shape[2])],
        lambda extents: [photo_scale(run, extents)] * len(shown),
        run.threads,
        scales=[Scale(0, 1)] * len(shown) if has_white(run.original) else (),
        caption=f"{dims(run.plan.input_shape)}, {run.recipe.preparation.channel_order.upper()}",
    )


def view_pane(title: str, run: Run, view: View, raw: Maps, output: Output) -> Pane:
    """Drawn as `apply` draws it. `raw` are the layer's maps, as computed."""
    count = view.maps.shape[0]
    shown = shown_channels(run, count) if view.is_picture and count == 3 else [0]
    return Pane(
        title,
        view.maps if shown == list(range(count)) else Selected(view.maps, shown),
        Selected(raw, view.numbers[:3] if view.is_picture else view.numbers[:1]),
        tracks_of(run, view.step),
        lambda extents: view.scales(extents, output),
        run.threads,
        output.colormap,
        [Scale(*view.bounds[channel]) for channel in shown] if view.bounds else (),
        dims(view.maps.shape if view.is_picture else view.maps.shape[1:]),
    )
