"""What is shown of a layer, and on what scale: the same in files, on sheets and in previews."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rgbconv_cli.drawing.colormaps import colormap
from rgbconv_cli.drawing.scales import Scale, choose_scales, merge_ranges
from rgbconv_cli.engine.maps import Array, Maps, Selected, split
from rgbconv_cli.engine.ranges import Bounds, Held, ValueRange
from rgbconv_cli.engine.scratch import aligned
from rgbconv_cli.engine.statistics import percentiles, strongest
from rgbconv_cli.engine.transparency import WithGaps
from rgbconv_cli.images.light import Encoded
from rgbconv_cli.options.output import Output
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.layers import BatchNorm, Content, Conv
from rgbconv_cli.planning.plan import Step

SORTED_AT_ONCE = 30_000_000  # Values, for percentiles.

LayerRanges = dict[str, Sequence[ValueRange]]


class View(NamedTuple):
    step: Step
    maps: Maps
    numbers: Sequence[int]  # What the layer calls each of these maps.
    # For each, the values that become black and white, if they are known before it is drawn.
    bounds: Sequence[Bounds] | None = None

    @property
    def is_picture(self) -> bool:
        return self.step.content.kind == "picture"

    def only(self, positions: Sequence[int]) -> "View":
        numbers = [self.numbers[at] for at in positions]
        bounds = self.bounds and [self.bounds[at] for at in positions]
        return View(self.step, Selected(self.maps, positions), numbers, bounds)

    def strongest(self, most: int, threads: int) -> "View":
        return self.only(strongest(self.maps, most, threads))

    def scales(self, extents: Sequence[ValueRange], output: Output) -> list[Scale]:
        """For the first maps, of these extents. A picture's channels are stretched together."""
        if self.bounds:
            return [Scale(*ends) for ends in self.bounds[: len(extents)]]
        diverging = colormap(output.colormap).diverging
        if self.is_picture:
            return choose_scales([merge_ranges(extents)], output.range, diverging) * len(extents)
        return choose_scales(extents, output.range, diverging)


Viewer = Callable[[Run, Step, Maps], View]


def own_views(output: Output, in_batch: LayerRanges) -> Viewer:
    return lambda run, step, maps: view_of(run, step, maps, output, in_batch.get(step.name, ()))


def whole_view(run: Run, step: Step, maps: Maps, output: Output) -> View:
    """All the maps, with the values that would be written."""
    is_encoded = run.recipe.preparation.linear and output.format != "npy"
    if is_encoded and (shades := kept_shades(run, step)):
        maps = Encoded(maps, shades)
    if run.original.has_gaps and output.format != "npy" and step.content.is_drawn:
        maps = WithGaps(maps, run.picture.white or 1, step.content.kind == "picture")
    return View(step, maps, range(maps.shape[0]))


def view_of(
    run: Run, step: Step, maps: Maps, output: Output, in_batch: Sequence[ValueRange] = ()
) -> View:
    """`in_batch` are the extents of the layer's maps over all inputs, for `--range batch`."""
    view = whole_view(run, step, maps, output)
    if not step.content.is_drawn:
        return view
    if output.maps and not view.is_picture:
        view = view.only(output.chosen_maps(maps.shape[0]))
    if output.top and not view.is_picture and view.numbers:
        view = view.strongest(output.top, run.threads)
    return view._replace(bounds=_bounds(run, view, output, in_batch))


def map_view(run: Run, step: Step, one_map: Maps, output: Output) -> View:
    """Of a feature map that is not the step's own, but lies where those do."""
    return view_of(run, step._replace(content=Content("maps", 1)), one_map, output)


def kept_shades(run: Run, step: Step) -> list[Bounds] | None:
    """A filtered picture keeps the photo's scale, unless it is one of edges."""
    content = step.content
    if content.kind != "picture" or content.finds_edges or not (shades := run.shades):
        return None
    return [(0, 1)] * len(shades) if content.is_squashed else shades


def _bounds(
    run: Run, view: View, output: Output, in_batch: Sequence[ValueRange]
) -> list[Bounds] | None:
    count = len(view.numbers)
    if isinstance(output.range, tuple):
        return [output.range] * count
    if output.range == "auto" and (shades := kept_shades(run, view.step)):
        return shades
    if output.range.endswith("%"):
        return _percentile_bounds(view, output, run.threads)
    if in_batch:
        extents = (
            [merge_ranges(in_batch)] * count
            if view.is_picture
            else [in_batch[n] for n in view.numbers]
        )
        return _stretched(extents, output)
    return None


def _stretched(extents: Sequence[ValueRange], output: Output) -> list[Bounds]:
    scales = choose_scales(extents, "auto", colormap(output.colormap).diverging)
    return [scale.bounds for scale in scales]


def between_percentiles(values: Array, extent: ValueRange, output: Output) -> Bounds:
    low, high = percentiles(values, float(str(output.range).removesuffix("%")))
    if colormap(output.colormap).diverging:
        low, high = -max(-low, high), max(-low, high)
    # In a map that is nearly all one value, only the extremes are left to go by.
    is_flat = extent.constant or high - low <= max(extent.noise, 1e-30)
    return _stretched([extent], output)[0] if is_flat else (low, high)


def _percentile_bounds(view: View, output: Output, threads: int) -> list[Bounds]:
    between = partial(between_percentiles, output=output)
    maps, (count, height, width) = view.maps, view.maps.shape
    bounds: list[Bounds] = []
    for some in split(
        range(count), count if view.is_picture else SORTED_AT_ONCE // height // width
    ):
        held = Held(maps, some, aligned((len(some), height, width)), threads)
        if not view.is_picture:
            bounds += map(between, held.values, held.extents)
            continue
        if maps.opacity:
            held.values[:, maps.opacity.compute(threads)[0] <= 0] = np.nan
        bounds += [between(held.values, merge_ranges(held.extents))] * count
    return bounds


def shown_channels(run: Run, channels: int) -> list[int]:
    """The maps that make the picture: red first, or just one if a grey image has stayed grey."""
    how = run.recipe.preparation
    if channels == 1 or ((run.picture.shape[0] == 1 or how.gray) and _treats_channels_alike(run)):
        return [0]
    return [2, 1, 0] if how.channel_order == "bgr" and channels == 3 else list(range(channels))


def _treats_channels_alike(run: Run) -> bool:
    how = run.recipe.preparation
    convs = [layer for layer in run.layers if isinstance(layer, Conv)]
    lists = (how.mean, how.std, *(conv.bias for conv in convs))
    return (
        all(len(set(numbers or ())) < 2 for numbers in lists)
        and all(c.weights is not None and (c.weights == c.weights[0]).all() for c in convs)
        and not any(isinstance(layer, BatchNorm) for layer in run.layers)
    )
