"""Reading a vector result as probabilities or scores."""

from dataclasses import dataclass

import numpy as np

from rgbconv_cli.engine.maps import Floats
from rgbconv_cli.engine.pointwise import softmax
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.layers import INPUT
from rgbconv_cli.records.record import Record

_TOP = 5
_SCORES, _HEADS = ("linear", "add", "logsoftmax"), ("conv", "avgpool", "global_avgpool")
_SAME_VALUES = ("flatten", "cast", "squeeze", "quantizelinear", "dequantizelinear")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Prediction(Record):
    index: int
    label: str
    value: float
    probability: float | None


def top_predictions(recipe: Recipe, layer_name: str, values: Floats) -> list[Prediction]:
    """The largest entries. A network's final scores are also given as softmax probabilities."""
    values = values.ravel()
    layer = recipe.network.layer(layer_name)
    is_result = layer.name in (recipe.network.result, *recipe.network.outputs)
    while layer.type in _SAME_VALUES and layer.sources[0] != INPUT:
        layer = recipe.network.layer(layer.sources[0])
    labels = recipe.classes if layer_name == recipe.shown[-1] else ()
    # A model may also end in a conv or a pool, but without labels those may be features.
    is_head = bool(labels and recipe.network.runner.is_external) and layer.type in _HEADS
    are_scores = is_result and (layer.type in _SCORES or is_head)
    probabilities = None
    if layer.type in ("sigmoid", "softmax"):
        probabilities = values
    elif are_scores and len(values) > 1:
        with np.errstate(all="ignore"):
            probabilities = softmax(values, 0)
    best = np.argpartition(-values, min(_TOP, len(values)) - 1)[:_TOP]
    return [
        Prediction(
            index=index,
            label=labels[index] if labels else "",
            value=float(values[index]),
            probability=None if probabilities is None else float(probabilities[index]),
        )
        for index in sorted(best.tolist(), key=lambda index: (-values[index], index))
    ]
