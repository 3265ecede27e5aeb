"""A map in colour over the photo that it came from."""

from collections.abc import Sequence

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

_MOST_COVER = 0.85


def photo_pixels(run: Run, box: Pair | None = None, order: ChannelOrder = "rgb") -> Array:
    """The image as the first layer gets it, resized and cropped; reduced to fit `box`, if any."""
    seen = run.as_seen(order)
    small, extents = shrink_maps(
        seen, photo_channels(run, seen), box or seen.shape[1:], run.threads
    )
    return colour_pixels(small, photo_scale(run, extents))


def photo_channels(run: Run, seen: Maps) -> int:
    return 3 if seen.shape[0] == 3 or run.picture.starts_with_rgb else 1


def photo_scale(run: Run, extents: Sequence[ValueRange]) -> Scale:
    wanted = (0, 1) if has_white(run.original) else "minmax"
    return choose_scales([merge_ranges(extents)], wanted, False)[0]


def places(run: Run, step: Step, photo_size: Pair, map_size: Pair) -> list[Array]:
    """For each row, and each column, of the photo: the place in the map whose window is on it.

    Either of the two may have been reduced.
    """
    found = []
    for axis, grid in enumerate(run.placement(step)):
        on_input = (np.arange(photo_size[axis]) + 0.5) * run.plan.input_shape[1 + axis]
        place = (on_input / photo_size[axis] - grid.start) / grid.step * map_size[axis] / grid.cells
        found.append((place - 0.5).clip(0, map_size[axis] - 1))
    return found


def overlaid(
    photo: Array, values: Floats, rows: Array, columns: Array, scale: Scale, colours: str
) -> Array:
    """The colour covers the photo as far as the value is from 0."""
    import cv2

    stretched = _between(_between(values, rows, 0), columns, 1)
    levels = quantize(np.ascontiguousarray(stretched), scale)
    sizes = np.abs(np.linspace(scale.low, scale.high, 256, dtype=np.float32))
    cover = (_MOST_COVER * np.sqrt(sizes / sizes.max())).take(levels)
    cover[np.isnan(stretched)] = 0
    painted = colormap(colours).colours.take(levels, 0)
    return cv2.blendLinear(painted, np.ascontiguousarray(photo), cover, 1 - cover)


def _between(values: Floats, positions: Array, axis: int) -> Floats:
    before = positions.astype(np.intp)
    share = np.expand_dims(positions - before, 1 - axis).astype(np.float32)
    first, second = (values.take(at, axis, mode="clip") for at in (before, before + 1))
    with np.errstate(all="ignore"):
        return np.asarray(first + (second - first) * share)
