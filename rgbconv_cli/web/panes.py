"""The page's pictures. All lie on the input's grid, and only the part in view is drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rgbconv_cli.drawing.colormaps import colormap
from rgbconv_cli.drawing.overlay import photo_channels, photo_scale
from rgbconv_cli.drawing.reduce import reduce_to_levels, shrink_maps
from rgbconv_cli.drawing.scales import Scale, merge_ranges, quantize
from rgbconv_cli.drawing.tiles import span
from rgbconv_cli.engine.maps import Array, Maps, Selected
from rgbconv_cli.engine.ranges import ValueRange, measure_ranges
from rgbconv_cli.engine.regions import Cropped, Padded
from rgbconv_cli.images.prepare import has_white
from rgbconv_cli.options.output import Output
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Border, Pair, Sides
from rgbconv_cli.planning.placement import GridAxis
from rgbconv_cli.results.kinds import DrawnResult, FilteredPicture
from rgbconv_cli.web.drawing import Answer, figures, picture
from rgbconv_cli.web.state import Area
from rgbconv_cli.words import format_number, format_shape

_MOST_NUMBERED = 900  # Cells. No screen has room for the numbers of more.


@dataclass
class Pane:
    title: str
    maps: Maps  # One, or red, green and blue.
    values: Maps  # The numbers that are written into its cells.
    tracks: Sequence[GridAxis]
    scales_for: Callable[[Sequence[ValueRange]], Sequence[Scale]]
    threads: int
    colours: str | None = None  # For a colour bar.
    scales: Sequence[Scale] = ()  # If they do not depend on the values, or once those are measured.
    caption: str = ""
    sign: str = ""  # Between it and the pane before.

    def draw(self, area: Area | None, box: Pair) -> Answer:
        rows, columns = (
            track.cells_between(area[axis], area[axis + 2]) if area else range(track.cells)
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
            "tracks": [self.tracks[0].cut_to(rows), self.tracks[1].cut_to(columns)],
        }
        if self.colours:
            ends = [format_number(end) for end in self.scales[0].bounds]
            answer["bar"] = {"picture": picture(table[None]), "ends": ends}
        if len(rows) * len(columns) <= _MOST_NUMBERED:
            answer["numbers"] = figures(Cropped(self.values, rows, columns).compute(1))
        return answer

    def _levels(self, rows: range, columns: range, box: Pair) -> Sequence[Array]:
        if not self.scales:
            if (len(rows), len(columns)) == self.maps.shape[1:]:  # One pass does for both.
                small, extents = shrink_maps(self.maps, self.maps.shape[0], box, self.threads)
                self._choose_scales(extents)
                return list(map(quantize, small, self.scales))
            self._choose_scales(measure_ranges(self.maps, self.threads))
        return reduce_to_levels(Cropped(self.maps, rows, columns), self.scales, box, self.threads)

    def _choose_scales(self, extents: Sequence[ValueRange]) -> None:
        whole = merge_ranges(extents)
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
        [GridAxis(-sides.top, 1, seen.shape[1]), GridAxis(-sides.left, 1, seen.shape[2])],
        lambda extents: [photo_scale(run, extents)] * len(shown),
        run.threads,
        scales=[Scale(0, 1)] * len(shown) if has_white(run.original) else (),
        caption=f"{format_shape(run.plan.input_shape)}, "
        f"{run.recipe.preparation.channel_order.upper()}",
    )


def view_pane(title: str, run: Run, view: DrawnResult, raw: Maps, output: Output) -> Pane:
    """Drawn as `apply` draws it. `raw` are the layer's maps, as computed."""
    count = view.maps.shape[0]
    shown = view.shown_channels() if isinstance(view, FilteredPicture) and count == 3 else [0]
    return Pane(
        title,
        view.maps if shown == list(range(count)) else Selected(view.maps, shown),
        Selected(raw, view.numbers[:3] if isinstance(view, FilteredPicture) else view.numbers[:1]),
        run.placement(view.step),
        view.scales_for,
        run.threads,
        output.colormap,
        [view.fixed_scales[channel] for channel in shown] if view.fixed_scales else (),
        format_shape(view.maps.shape if isinstance(view, FilteredPicture) else view.maps.shape[1:]),
    )
