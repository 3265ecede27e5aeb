"""All layer types, gathered from their families."""

from rgbconv_cli.layers import (
    activations,
    convolution,
    dropout,
    joins,
    linear,
    normalization,
    padding,
    pooling,
    transposed,
    upsampling,
)
from rgbconv_cli.layers.arguments import Calls
from rgbconv_cli.layers.keys import LayerType

_FAMILIES = (
    convolution,
    transposed,
    linear,
    normalization,
    pooling,
    activations,
    upsampling,
    padding,
    dropout,
    joins,
)

LAYER_TYPES: dict[str, LayerType] = {}
PYTORCH_CALLS: Calls = {}
KERAS_CALLS: Calls = {}
for _family in _FAMILIES:
    LAYER_TYPES |= _family.TYPES
    PYTORCH_CALLS |= getattr(_family, "PYTORCH", {})
    KERAS_CALLS |= getattr(_family, "KERAS", {})
