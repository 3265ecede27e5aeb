"""One filter's map as the sum that it is: a term for each channel, and the bias."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.maps import Array, Maps
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Border, Sweep

_MOST_TERMS = 4


class Terms(NamedTuple):
    names: list[str]
    maps: Maps  # One for each name, and then their sum with the bias.


def channel_terms(
    x: Tensor,
    channels: range,
    names: Sequence[str],
    weights: Array,
    bias: float,
    sweep: Sweep,
    border: Border,
) -> Terms:
    """`weights` has a slice for each of `channels`. Of many, the later ones make a single term."""
    count = min(len(channels), _MOST_TERMS)
    # Each term is the filter with zeros for the other channels.
    bank = np.zeros((count + 1, x.shape[0], *weights.shape[1:]), np.float32)
    for place, channel in enumerate(channels):
        bank[[min(place, count - 1), count], channel] = weights[place]
    shown = [names[channel] for channel in channels[:count]]
    if len(channels) > count:
        shown[-1] = f"{len(channels) - count + 1} others"
    biases = np.array([0] * count + [bias], np.float32)
    return Terms(shown, Convolution(x, bank, biases, sweep, border))
