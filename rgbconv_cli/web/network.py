"""A network's layer: its strongest maps, one of them over the photo, and the prediction."""

from collections.abc import Sequence

import numpy as np

from rgbconv_cli.engine.maps import Selected
from rgbconv_cli.engine.statistics import strongest
from rgbconv_cli.pipeline.channel_swap import BothOrders
from rgbconv_cli.pipeline.prediction import Prediction, top_predictions
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.planning.layers import Unsupported
from rgbconv_cli.planning.placement import GridAxis
from rgbconv_cli.results.kinds import DrawnResult, OtherArray, Vector
from rgbconv_cli.results.tiles import prediction_bars, result_tiles
from rgbconv_cli.web.arithmetic import chosen_output, value_at
from rgbconv_cli.web.encoding import Json, data_url, shaded_numbers
from rgbconv_cli.web.notes import doubt_about_prediction
from rgbconv_cli.web.page_run import PageRun
from rgbconv_cli.web.panes import pixel_placement
from rgbconv_cli.web.state import PageState
from rgbconv_cli.words import format_shape

_MOST_MAPS_IN_THE_GALLERY = 64
_THUMBNAIL_BOX = (128, 128)


def strongest_maps(page_run: PageRun) -> list[int]:
    """List the numbers of the maps for the gallery, the strongest first."""
    return strongest(page_run.maps, _MOST_MAPS_IN_THE_GALLERY, page_run.run.threads)


def draw_gallery(page_run: PageRun, state: PageState, numbers: Sequence[int]) -> list[Json]:
    """Draw a thumbnail of each of these maps. A map of 1×1 is shown by its value."""
    if page_run.maps.shape[1:] == (1, 1):
        values = Selected(page_run.maps, numbers).compute(1).ravel()
        shown = shaded_numbers(values, values)
        return [
            {"number": number, "title": str(number), "value": text, "shade": shade}
            for number, text, shade in zip(numbers, shown["texts"], shown["shades"], strict=True)
        ]
    drawing_values = page_run.drawing_values(state, 0) | {"maps": tuple(numbers), "overlay": False}
    result = page_run.drawn_result(drawing_values)
    tiles, _, _ = result_tiles(result, _THUMBNAIL_BOX)
    return [
        {
            "number": number,
            "title": tile.title,
            "caption": f"{tile.remark} {tile.caption}".strip(),
            "picture": data_url(tile.pixels),
        }
        for number, tile in zip(result.numbers, tiles, strict=True)
    ]


def draw_overlay(result: DrawnResult, box: Pair) -> Json:
    """Draw the one map of a result over the photo."""
    (tile,), _, _ = result_tiles(result, box)
    input_shape = result.run.plan.input_shape
    is_placed = result.step.placement is not None
    return {
        "title": "Over the photo",
        "caption": format_shape(input_shape) if is_placed else "place unknown",
        "is_input": True,
        "picture": data_url(tile.pixels),
        "placement": pixel_placement(input_shape[1:]),
    }


def describe_value(page_run: PageRun, state: PageState, map_number: int) -> Json | None:
    """Describe the chosen value of a layer, and which part of the photo it sees."""
    if isinstance(page_run.result, Vector):
        return None
    if isinstance(page_run.result, OtherArray):
        return _describe_entry(page_run, state)
    placement = page_run.run.placement(page_run.step)
    position = chosen_output(state, placement)
    description = {
        "at": position,
        "placement": placement,
        "map": map_number,
        "value": value_at(page_run.maps, map_number, position),
    }
    field = page_run.step.receptive_field
    if not (field and page_run.step.placement):
        return description
    size = page_run.run.plan.input_shape[1:]
    window = list(map(_field_on_photo, placement, position, field, size))
    sees_all = tuple(axis.cells for axis in window) == size
    return description | {"field": field, "window": window, "sees_all": sees_all}


def _field_on_photo(axis: GridAxis, cell: int, field: int, photo_length: int) -> GridAxis:
    """Find the pixels of the photo in one value's receptive field, without the padding."""
    start = round(axis.middle(cell) - field / 2)
    first, stop = max(start, 0), min(start + field, photo_length)
    return GridAxis(first, 1, max(stop - first, 0))


def _describe_entry(page_run: PageRun, state: PageState) -> Json:
    """Describe one entry of an array, such as of tokens. It is shown as one matrix of its rows."""
    _, height, width = page_run.maps.shape
    placement = pixel_placement((height, width))
    row, column = chosen_output(state, placement)
    array = page_run.result.as_array()
    index = np.unravel_index(row * width + column, array.shape) if array.size else ()
    return {
        "at": (row, column),
        "placement": placement,
        "index": [int(position) for position in index],
        "value": value_at(page_run.maps, 0, (row, column)),
    }


def largest_values(page_run: PageRun) -> list[Json]:
    """Show the largest entries of a vector as bars."""
    values = page_run.maps.compute(1)
    return _bars(top_predictions(page_run.recipe, page_run.step.name, values))


def predictions(recipe: Recipe, page_run: PageRun) -> Json | None:
    """Predict in both channel orders, if the network runs to its end and gives a vector there."""
    is_cut_short = any(isinstance(layer, Unsupported) for layer in recipe.layers)
    if is_cut_short or recipe.network.content(recipe.shown[-1]).kind != "vector":
        return None
    both_orders = BothOrders(recipe, page_run.photo.picture, page_run.run.threads)
    return {
        "top": {order: _bars(top) for order, top in both_orders.predictions().items()},
        "doubt": doubt_about_prediction(recipe),
    }


def _bars(top: Sequence[Prediction]) -> list[Json]:
    return [bar._asdict() for bar in prediction_bars(top)]
