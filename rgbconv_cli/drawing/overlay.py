"""A feature map in colour over the photo that it came from."""

from collections.abc import Sequence

import cv2
import numpy as np

from rgbconv_cli.drawing.colormaps import colormap
from rgbconv_cli.drawing.reduce import shrink_maps
from rgbconv_cli.drawing.scales import Scale, choose_scales, merge_ranges, quantize
from rgbconv_cli.drawing.tiles import colour_pixels
from rgbconv_cli.engine.maps import Array, Floats, Maps
from rgbconv_cli.engine.ranges import ValueRange
from rgbconv_cli.images.prepare import has_white
from rgbconv_cli.options.image import ChannelOrder
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.planning.plan import Step

_MOST_COVER = 0.85  # Even the largest value lets some of the photo show through.


def photo_pixels(run: Run, box: Pair | None = None, order: ChannelOrder = "rgb") -> Array:
    """Draw the image as the first layer gets it, resized and cropped. It shrinks to fit `box`."""
    photo = run.as_seen(order)
    channels = photo_channels(run, photo)
    small, ranges = shrink_maps(photo, channels, box or photo.shape[1:], run.threads)
    return colour_pixels(small, photo_scale(run, ranges))


def photo_channels(run: Run, photo: Maps) -> int:
    """Count the channels that show the photo: red, green and blue, or else just the first."""
    return 3 if photo.shape[0] == 3 or run.picture.starts_with_rgb else 1


def photo_scale(run: Run, ranges: Sequence[ValueRange]) -> Scale:
    """Choose the scale of the photo. Measurements, which have no white, are stretched."""
    if has_white(run.original):
        return Scale(0, 1)
    return choose_scales([merge_ranges(ranges)], "minmax", diverging=False)[0]


def places(run: Run, step: Step, photo_size: Pair, map_size: Pair) -> list[Array]:
    """Find for each row of the photo, and then for each column, its position in the map.

    The photo and the map may each have been shrunk to these sizes.
    """
    positions = []
    for axis, grid in enumerate(run.placement(step)):
        photo_shrink = run.plan.input_shape[1 + axis] / photo_size[axis]
        middles_on_input = (np.arange(photo_size[axis]) + 0.5) * photo_shrink
        in_full_map = (middles_on_input - grid.start) / grid.step
        in_small_map = in_full_map * map_size[axis] / grid.cells - 0.5
        positions.append(in_small_map.clip(0, map_size[axis] - 1))
    return positions


def overlaid(
    photo: Array, values: Floats, rows: Array, columns: Array, scale: Scale, colours: str
) -> Array:
    """Paint a map over a photo. The larger a value, the more its colour hides the photo."""
    enlarged = _interpolated(_interpolated(values, rows, axis=0), columns, axis=1)
    levels = quantize(np.ascontiguousarray(enlarged), scale)
    size_by_level = np.abs(np.linspace(scale.low, scale.high, 256, dtype=np.float32))
    cover = (_MOST_COVER * np.sqrt(size_by_level / size_by_level.max())).take(levels)
    cover[np.isnan(enlarged)] = 0
    painted = colormap(colours).colours.take(levels, 0)
    return cv2.blendLinear(painted, np.ascontiguousarray(photo), cover, 1 - cover)


def _interpolated(values: Floats, positions: Array, axis: int) -> Floats:
    """Read a map at positions between its rows, or between its columns."""
    before = positions.astype(np.intp)
    share = np.expand_dims(positions - before, 1 - axis).astype(np.float32)
    first = values.take(before, axis, mode="clip")
    second = values.take(before + 1, axis, mode="clip")
    with np.errstate(all="ignore"):
        return np.asarray(first + (second - first) * share)
