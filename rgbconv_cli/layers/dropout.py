"""Layers that change nothing once a model is trained."""

from rgbconv_cli.layers.arguments import (
    Calls,
    DataFormat,
    Entry,
    Ignored,
    without_arguments,
)
from rgbconv_cli.layers.keys import LayerType
from rgbconv_cli.options import kinds
from rgbconv_cli.options.settings import Option
from rgbconv_cli.planning.layers import Identity


class Dropout(Identity):
    """It drops values only in training."""


TYPES = {
    "dropout": LayerType(
        lambda _: Dropout(), {"p": Option(kinds.NUMBER, "It has no effect at inference.")}
    ),
    "identity": LayerType(lambda _: Identity()),
}


def _torch_dropout(p: Ignored = 0.5, inplace: Ignored = False) -> list[Entry]:
    return [{"type": "dropout"}]


PYTORCH: Calls = {
    **dict.fromkeys(["Dropout", "Dropout1d", "Dropout2d", "AlphaDropout"], _torch_dropout),
    "Identity": without_arguments("identity"),
}


def _keras_dropout(
    rate: Ignored,
    noise_shape: Ignored = None,
    seed: Ignored = None,
    *,
    data_format: DataFormat = None,
) -> list[Entry]:
    return [{"type": "dropout"}]


def _keras_noise(stddev: Ignored, seed: Ignored = None) -> list[Entry]:
    return [{"type": "identity"}]


KERAS: Calls = {
    **dict.fromkeys(
        ["Dropout", "SpatialDropout2D", "GaussianDropout", "AlphaDropout"], _keras_dropout
    ),
    "GaussianNoise": _keras_noise,
    "Identity": without_arguments("identity"),
}
