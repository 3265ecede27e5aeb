"""Results as small labelled pictures, for sheets, for `--show` and for the page."""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from rgbconv_cli.drawing import sheets
from rgbconv_cli.drawing.colormaps import colormap
from rgbconv_cli.drawing.overlay import overlaid, photo_pixels, places
from rgbconv_cli.drawing.reduce import range_after_shrinking, shrink_maps
from rgbconv_cli.drawing.scales import Scale, merge_ranges
from rgbconv_cli.drawing.tiles import Tile, colour_pixels, filter_pixels, map_tile, span
from rgbconv_cli.engine.forward import applied_weights
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.ranges import ValueRange
from rgbconv_cli.options.image import ChannelOrder
from rgbconv_cli.pipeline.prediction import Prediction
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.results.kinds import DrawnResult, FeatureMaps, FilteredPicture
from rgbconv_cli.results.layer_result import LayerResult
from rgbconv_cli.words import format_number, format_shape

_PREVIEWED_MAPS = 8
_PREVIEW_BOX = (160, 160)


def input_tile(run: Run, box: Pair, order: ChannelOrder = "rgb") -> Tile:
    """Draw the prepared image. With the order "bgr", its red and blue are swapped."""
    caption, channels = format_shape(run.plan.input_shape), run.plan.input_shape[0]
    if run.original.is_matrix:
        return _matrix_tile(run, box, order)
    if channels == 1 or run.picture.shape[0] == 1 or run.recipe.preparation.gray:
        caption += ", grey"
    elif channels == 3:
        caption += f", {run.recipe.preparation.channel_order.upper()}"
    return Tile("input", photo_pixels(run, box, order), caption)


def _matrix_tile(run: Run, box: Pair, order: ChannelOrder) -> Tile:
    """Draw a matrix that is the input. With one channel, its numbers stand in its cells."""
    pixels, shape = photo_pixels(run, box, order), run.picture.shape
    shows_each_cell = shape == (1, *pixels.shape[:2])
    numbers = run.picture.pixels[..., 0].astype(np.float32) if shows_each_cell else None
    return Tile("input", pixels, format_shape(run.plan.input_shape), numbers=numbers)


def preview_tiles(result: LayerResult) -> list[Tile]:
    """Draw the few tiles that the terminal shows."""
    drawn = as_drawn(result)
    return result_tiles(at_most(drawn, _PREVIEWED_MAPS), _PREVIEW_BOX)[0]


def as_drawn(result: LayerResult) -> DrawnResult:
    """Return a result that can be drawn. Any other array is shown as a single map of its rows."""
    if isinstance(result, DrawnResult):
        return result
    return FeatureMaps(result.run, result.step, result.maps, result.output, result.numbers)


def at_most(result: DrawnResult, count: int) -> DrawnResult:
    """Keep only the strongest maps, if there are too many."""
    return result if len(result.numbers) <= count else result.strongest(count)


def is_one_tile(result: DrawnResult) -> bool:
    """Tell whether a result is drawn as one picture, and not as a map for each channel."""
    is_grey_or_rgb = isinstance(result, FilteredPicture) and result.step.content.maps in (1, 3)
    return is_grey_or_rgb and result.output.colormap == "gray"


def result_tiles(
    result: DrawnResult, box: Pair
) -> tuple[list[Tile], list[ValueRange], list[Scale]]:
    """Draw a result small enough to fit in `box`, and measure the maps at their full size."""
    run, maps, output = result.run, result.maps, result.output
    bounds = [scale.bounds for scale in result.fixed_scales]
    small, ranges = shrink_maps(maps, len(result.numbers), box, run.threads, bounds)
    opacity, visible = None, small
    if maps.opacity:
        opacity = shrink_maps(maps.opacity, 1, box, run.threads)[0][0]
        np.divide(small, opacity, out=small, where=opacity > 0)
        visible = small[:, opacity > 0] if opacity.any() else small

    if isinstance(result, FilteredPicture):
        scales = result.scales_for(ranges)
    else:
        scales = result.scales_for(list(map(range_after_shrinking, visible, ranges)))
    if is_one_tile(result):
        assert isinstance(result, FilteredPicture)
        tiles = [_picture_tile(result, small, ranges, scales)]
    else:
        tiles = [
            map_tile(_title(result, number), values, value_range, scale, output.colormap)
            for number, values, value_range, scale in zip(
                result.numbers, small, ranges, scales, strict=True
            )
        ]
    if output.overlay and result.step.content.kind == "maps":
        tiles = _over_photo(result, tiles, small, scales, box)
    if opacity is not None:
        share = (opacity / (run.picture.white or 1)).clip(0, 1)[..., None]
        tiles = [tile._replace(pixels=_over_white(tile.pixels, share)) for tile in tiles]
    if maps.shape[1:] == (1, 1):  # Do not label a 1×1 map as constant.
        tiles = [tile._replace(remark="") for tile in tiles]
    return _with_filters(result, tiles), ranges, scales


def prediction_bars(predictions: Sequence[Prediction]) -> list[sheets.Bar]:
    """Make a bar for each prediction: of its probability, or else of the size of its value."""
    largest = max(abs(prediction.value) for prediction in predictions) or 1
    bars = []
    for prediction in predictions:
        if prediction.probability is None:
            length, text = abs(prediction.value) / largest, format_number(prediction.value)
        else:
            length, text = prediction.probability, f"{prediction.probability:.1%}"
        label = prediction.label or f"#{prediction.index}"
        bars.append(sheets.Bar(label, length if isfinite(length) else 0, text))
    return bars


def _picture_tile(
    result: FilteredPicture, small: Floats, ranges: Sequence[ValueRange], scales: Sequence[Scale]
) -> Tile:
    channels, whole_range = result.shown_channels(), merge_ranges(ranges)
    pixels = colour_pixels(small[channels], *(scales[channel] for channel in channels))
    title, greys = result.run.recipe.title, colormap("gray").colours
    has_numbers = result.run.original.is_matrix and len(channels) == 1
    numbers = small[channels[0]] if has_numbers else None
    return Tile(
        title, pixels, span(whole_range), whole_range.remark, scales[0], greys, numbers=numbers
    )


def _title(result: DrawnResult, number: int) -> str:
    content = result.step.content
    if content.maps > 1:
        return f"{number} {content.label(number)}".strip()
    is_plain_matrix = result.run.original.is_matrix and content.kind == "picture"
    if is_plain_matrix:  # Its one channel is not grey.
        return result.run.recipe.title
    return content.label(number) or result.run.recipe.title


def _over_photo(
    result: DrawnResult, tiles: list[Tile], small: Floats, scales: Sequence[Scale], box: Pair
) -> list[Tile]:
    photo, colours = photo_pixels(result.run, box), result.output.colormap
    rows, columns = places(result.run, result.step, photo.shape[:2], small.shape[1:])
    return [
        tile._replace(pixels=overlaid(photo, values, rows, columns, scale, colours), numbers=None)
        for tile, values, scale in zip(tiles, small, scales, strict=True)
    ]


def _over_white(pixels: Array, opacity: Array) -> Array:
    return np.asarray(np.rint(pixels * opacity + 255 * (1 - opacity)), np.uint8)


def _with_filters(result: DrawnResult, tiles: list[Tile]) -> list[Tile]:
    """Put a thumbnail of its filter on each tile."""
    recipe, content = result.run.recipe, result.step.content
    # Fetching the weights of every layer of an external model would be slow.
    if not content.conv or (recipe.network.runner.is_external and recipe.shows_several):
        return tiles
    conv = result.run.conv(content.conv)
    if not conv or (conv.window.size == (1, 1) and conv.in_channels != 3):
        return tiles  # One weight for each of many channels makes no picture.
    weights, _ = applied_weights(conv, content.maps)
    order = recipe.preparation.channel_order if recipe.network.reads_image(conv) else None
    labelled = []
    for tile, number in zip(tiles, result.numbers, strict=False):
        shown = np.zeros_like(weights[number]) if tile.remark == "dead" else weights[number]
        labelled.append(tile._replace(thumbnail=filter_pixels(shown, order)))
    return labelled
