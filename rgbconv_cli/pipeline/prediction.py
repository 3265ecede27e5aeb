"""Reading a vector result as probabilities or scores."""

from dataclasses import dataclass

import numpy as np

from rgbconv_cli.engine.maps import Floats
from rgbconv_cli.engine.pointwise import softmax
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.layers import INPUT
from rgbconv_cli.records.record import Record

NO_PREDICTION = "Untrained layers ran on random weights: this is no prediction."

_ENTRIES_SHOWN = 5
# Types of layers, by what their values are.
_PROBABILITIES = ("sigmoid", "softmax")
_SCORES = ("linear", "add", "logsoftmax")
_SCORES_OR_FEATURES = ("conv", "avgpool", "global_avgpool")
_UNCHANGED = (
    *("flatten", "cast", "squeeze", "identity", "dropout"),
    *("quantizelinear", "dequantizelinear"),
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Prediction(Record):
    """One entry of a vector result."""

    index: int
    label: str
    value: float
    probability: float | None


def top_predictions(recipe: Recipe, layer_name: str, values: Floats) -> list[Prediction]:
    """Return the largest entries of a layer's vector, the largest first."""
    values = values.ravel()
    labels = recipe.classes if layer_name == recipe.shown[-1] else ()
    probabilities = _probabilities(recipe.network, layer_name, values, has_labels=bool(labels))
    count = min(_ENTRIES_SHOWN, len(values))
    largest = np.argpartition(-values, count - 1)[:count]
    return [
        Prediction(
            index=index,
            label=labels[index] if labels else "",
            value=float(values[index]),
            probability=None if probabilities is None else float(probabilities[index]),
        )
        for index in sorted(largest.tolist(), key=lambda index: (-values[index], index))
    ]


def _probabilities(
    network: Network, layer_name: str, values: Floats, *, has_labels: bool
) -> Floats | None:
    """Return the values if they are probabilities, or their softmax if they are final scores."""
    layer = network.layer(layer_name)
    is_output = layer.name in (network.result, *network.outputs)
    while layer.type in _UNCHANGED and layer.sources[0] != INPUT:
        layer = network.layer(layer.sources[0])
    if layer.type in _PROBABILITIES:
        return values
    # An external model may end in a conv or a pool. Only its labels show that it is a classifier.
    is_classifier = has_labels and network.runner.is_external
    are_scores = layer.type in _SCORES or (is_classifier and layer.type in _SCORES_OR_FEATURES)
    if not (is_output and are_scores and len(values) > 1):
        return None
    with np.errstate(all="ignore"):
        return softmax(values, 0)
