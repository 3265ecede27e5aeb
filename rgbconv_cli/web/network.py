"""A network's layer: its strongest maps, one of them over the photo, and the prediction."""

from collections.abc import Sequence

from rgbconv_cli.commands.compare import compare
from rgbconv_cli.engine.statistics import strongest
from rgbconv_cli.options.output import Output
from rgbconv_cli.pipeline.prediction import Prediction, top_predictions
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.planning.layers import Unsupported
from rgbconv_cli.planning.placement import GridAxis
from rgbconv_cli.results.tiles import prediction_bars, result_tiles
from rgbconv_cli.web.arithmetic import position, value_at
from rgbconv_cli.web.drawing import Answer, picture
from rgbconv_cli.web.scene import Scene
from rgbconv_cli.web.state import State
from rgbconv_cli.words import format_shape

_MOST_MAPS = 64
_THUMBNAIL = (128, 128)


def ranking(scene: Scene) -> list[int]:
    return strongest(scene.maps, _MOST_MAPS, scene.run.threads) if scene.kind == "maps" else []


def gallery(scene: Scene, output: Output) -> list[Answer]:
    """Of the maps that `output` names."""
    view = scene.view(output)
    tiles, _, _ = result_tiles(view, _THUMBNAIL)
    return [
        {
            "number": number,
            "title": tile.title,
            "caption": f"{tile.remark} {tile.caption}".strip(),
            "picture": picture(tile.pixels),
        }
        for number, tile in zip(view.numbers, tiles, strict=True)
    ]


def overlay(scene: Scene, output: Output, box: Pair) -> Answer:
    view = scene.view(output)
    (tile,), _, _ = result_tiles(view, box)
    return {
        "title": f"Map {view.numbers[0]} over the photo",
        "caption": format_shape(scene.run.plan.input_shape),
        "is_input": True,
        "picture": picture(tile.pixels),
        "tracks": [GridAxis(0, 1, side) for side in scene.run.plan.input_shape[1:]],
    }


def layer_point(scene: Scene, state: State, number: int) -> Answer | None:
    """One value of a map, and its receptive field."""
    if not scene.step.content.is_drawn:
        return None
    tracks, field = scene.run.placement(scene.step), scene.step.receptive_field
    at = position(state, tracks)
    window = field and [
        GridAxis(track.middle(cell) - side / 2, 1, side)
        for track, cell, side in zip(tracks, at, field, strict=True)
    ]
    return {"at": at, "tracks": tracks, "window": window, "value": value_at(scene.maps, number, at)}


def largest_values(scene: Scene) -> list[Answer]:
    return _bars(top_predictions(scene.recipe, scene.step.name, scene.maps.compute(1)))


def prediction(whole: Recipe, scene: Scene) -> Answer | None:
    """In both channel orders, if the network runs to its end and that is a vector."""
    is_cut_short = any(isinstance(layer, Unsupported) for layer in whole.layers)
    if is_cut_short or whole.network.content(whole.shown[-1]).kind != "vector":
        return None
    comparison = compare(scene.photo.picture, whole, scene.photo.name, Output(), scene.run.threads)
    return {order: _bars(guesses) for order, guesses in comparison.top.items()}


def _bars(guesses: Sequence[Prediction]) -> list[Answer]:
    return [bar._asdict() for bar in prediction_bars(guesses)]
