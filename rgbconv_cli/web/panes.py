"""One picture of the page. It lies on the input's grid, and only the part in view is drawn."""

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
from rgbconv_cli.engine.short_decimals import ShortDecimals
from rgbconv_cli.engine.transparency import WithGaps
from rgbconv_cli.images.prepare import has_white
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Border, Pair, Shape, Sides
from rgbconv_cli.planning.placement import GridAxis, Placement
from rgbconv_cli.results.kinds import DrawnResult, FilteredPicture
from rgbconv_cli.web.encoding import Json, as_texts, data_url
from rgbconv_cli.web.matrix import input_channel_names
from rgbconv_cli.web.state import Area
from rgbconv_cli.words import format_number, format_shape

MOST_NUMBERS_IN_A_CELL = 3  # A cell has room for red, green and blue.
_MOST_NUMBERED_CELLS = 900  # No screen has room for the numbers of more.


@dataclass(kw_only=True)
class Pane:
    """A picture with its title. It keeps its scales, so that zooming measures nothing again."""

    title: str
    caption: str
    run: Run
    maps: Maps  # What is drawn: one map, or red, green and blue.
    values: Maps  # The numbers that are written into the cells.
    channels: Sequence[str]  # The name of each of `values`, if they are the image's channels.
    placement: Placement
    scales_for: Callable[[Sequence[ValueRange]], Sequence[Scale]]
    scales: Sequence[Scale] = ()  # They are empty until measured, if they depend on the values.
    colormap: str | None = None  # The input has none, and so it has no colour bar.
    is_final: bool = False  # True if it shows the result of the last step.
    sign: str = ""  # It stands between this pane and the one before.

    def draw(self, area: Area | None, box: Pair) -> Json:
        """Draw the cells that lie in an area of the input, small enough to fit in `box`."""
        row_axis, column_axis = self.placement
        rows, columns = range(row_axis.cells), range(column_axis.cells)
        if area:
            rows = row_axis.cells_between(area.top, area.bottom)
            columns = column_axis.cells_between(area.left, area.right)

        if self.run.original.has_gaps:
            pixels, has_gaps = self._pixels_with_gaps(rows, columns, box)
        else:
            pixels, has_gaps = self._coloured(self._levels(rows, columns, box)), False
        drawn: Json = {
            "title": self.title,
            "caption": self.caption + (", NaN is transparent" if has_gaps else ""),
            "sign": self.sign,
            "is_final": self.is_final,
            "picture": data_url(pixels),
            "placement": Placement(row_axis.cut_to(rows), column_axis.cut_to(columns)),
        }
        if self.colormap:
            drawn["bar"] = {
                "picture": data_url(colormap(self.colormap).colours[None]),
                "ends": [format_number(end) for end in self.scales[0].bounds],
            }
        if len(rows) * len(columns) <= _MOST_NUMBERED_CELLS:
            drawn["numbers"] = as_texts(Cropped(self.values, rows, columns).compute(1))
            drawn["channels"] = self.channels
        return drawn

    def _levels(self, rows: range, columns: range, box: Pair) -> Sequence[Array]:
        """Shrink these cells of each map, and scale them to 0..255."""
        map_count, *size = self.maps.shape
        if not self.scales and [len(rows), len(columns)] == size:
            # One pass over the whole result both measures and shrinks it.
            small, value_ranges = shrink_maps(self.maps, map_count, box, self.run.threads)
            self._choose_scales(value_ranges)
            return list(map(quantize, small, self.scales))
        self._measure_if_needed()
        cropped = Cropped(self.maps, rows, columns)
        return reduce_to_levels(cropped, self.scales, box, self.run.threads)

    def _pixels_with_gaps(self, rows: range, columns: range, box: Pair) -> tuple[Array, bool]:
        """Draw missing cells as transparent, as `apply` does, and say if there are any."""
        self._measure_if_needed()
        cropped = WithGaps(Cropped(self.maps, rows, columns), opaque=1, in_any_map=True)
        assert cropped.opacity
        bounds = [scale.bounds for scale in self.scales]
        small, _ = shrink_maps(cropped, cropped.shape[0], box, self.run.threads, bounds)
        (opacity,), (opacity_range,) = shrink_maps(cropped.opacity, 1, box, self.run.threads)
        np.divide(small, opacity, out=small, where=opacity > 0)
        pixels = self._coloured(list(map(quantize, small, self.scales)))
        return np.dstack([pixels, quantize(opacity, Scale(0, 1))]), opacity_range.low < 1

    def _coloured(self, levels: Sequence[Array]) -> Array:
        if len(levels) == 1 and self.colormap and self.colormap != "gray":
            return colormap(self.colormap).colours.take(levels[0], axis=0)
        return np.dstack(list(levels))

    def _measure_if_needed(self) -> None:
        if not self.scales:
            self._choose_scales(measure_ranges(self.maps, self.run.threads))

    def _choose_scales(self, value_ranges: Sequence[ValueRange]) -> None:
        self.scales = self.scales_for(value_ranges)
        whole_range = merge_ranges(value_ranges)
        is_one_value = self.maps.shape[1:] == (1, 1)  # Do not label a 1×1 map as constant.
        if whole_range.remark and not is_one_value:
            self.caption += f", {whole_range.remark}: {span(whole_range)}"


def pixel_placement(size: Shape, top: int = 0, left: int = 0) -> Placement:
    """Place a picture of this height and width with one cell on each pixel."""
    height, width = size
    return Placement(GridAxis(top, 1, height), GridAxis(left, 1, width))


def input_pane(run: Run, sides: Sides, border: Border, *, is_swapped: bool) -> Pane:
    """Show the input with its padding. If it is swapped, show the colours that the weights see."""
    photo = Padded(run.as_seen("bgr" if is_swapped else "rgb"), sides, border)
    drawn_channels = photo_channels(run, photo)
    order = run.recipe.preparation.channel_order
    channels = run.plan.input_shape[0]
    names = input_channel_names(run.original, channels, order)[:MOST_NUMBERS_IN_A_CELL]
    caption = format_shape(run.plan.input_shape)
    if channels == 3 and not run.original.is_matrix:
        caption += f", {order.upper()}"
    return Pane(
        title="As the weights see it" if is_swapped else "Input",
        caption=caption,
        run=run,
        maps=_selected(photo, range(drawn_channels)),
        values=Selected(Padded(run.tensor, sides, border), range(len(names))),
        channels=names,
        placement=pixel_placement(photo.shape[1:], -sides.top, -sides.left),
        scales_for=lambda value_ranges: [photo_scale(run, value_ranges)] * drawn_channels,
        scales=[Scale(0, 1)] * drawn_channels if has_white(run.original) else (),
    )


def result_pane(title: str, result: DrawnResult, computed: Maps) -> Pane:
    """Show a result as `apply` draws it. `computed` are the layer's maps before any conversion."""
    together = result.scale_groups()[0]  # One feature map, or all the channels of a picture.
    numbers = [result.numbers[position] for position in together][:MOST_NUMBERS_IN_A_CELL]
    if isinstance(result, FilteredPicture):
        drawn = _drawn_channels(result)
        caption = format_shape(result.maps.shape)
    else:
        drawn = [0]
        caption = format_shape(result.maps.shape[1:])
    if result.step.content.is_drawn:
        placement = result.run.placement(result.step)
    else:  # Any other array has no place on the input.
        placement = pixel_placement(result.maps.shape[1:])
    labels = [result.step.content.label(number) for number in numbers]
    if result.run.original.is_matrix:
        computed = ShortDecimals(computed)
        labels = [f"channel {number}" for number in numbers]
    return Pane(
        title=title,
        caption=caption,
        run=result.run,
        maps=_selected(result.maps, drawn),
        values=Selected(computed, numbers),
        channels=labels,
        placement=placement,
        scales_for=result.scales_for,
        scales=[result.fixed_scales[channel] for channel in drawn] if result.fixed_scales else (),
        colormap=result.output.colormap,
        is_final=result.step.name == result.run.recipe.shown[-1],
    )


def _drawn_channels(result: FilteredPicture) -> list[int]:
    """Choose the channels of a picture that a screen can show: three colours, or else the first."""
    channels = result.shown_channels()
    if len(channels) == 3 or result.run.picture.starts_with_rgb:
        return channels[:3]
    return channels[:1]


def _selected(maps: Maps, numbers: Sequence[int]) -> Maps:
    """Select some maps. If they are all the maps in their order, no copying is needed."""
    return maps if list(numbers) == list(range(maps.shape[0])) else Selected(maps, numbers)
