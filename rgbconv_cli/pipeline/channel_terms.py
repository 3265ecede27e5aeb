"""One filter's map as a sum: a term for each channel, and the bias.

This module alone chooses which channels are shown when there are too many to show them all.
"""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.convolution import Motion, convolution_maps
from rgbconv_cli.engine.maps import Array, Maps
from rgbconv_cli.engine.pad_value import with_pad_value
from rgbconv_cli.engine.padding import gather
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Border
from rgbconv_cli.words import counted

MOST_SHOWN_CHANNELS = 4  # A slide has room for so many columns beside the output.
_SAMPLES_PER_AXIS = 128  # Enough to tell a strong channel from a weak one.


class ChannelMaps(NamedTuple):
    """What each channel adds to a filter's map."""

    names: list[str]
    maps: Maps  # One for each name, and then their sum with the bias.


def channels_to_show(x: Tensor, channels: range, weights: Array) -> list[int]:
    """Choose the slices of a filter that contribute most to its map, and keep their order.

    `weights` has one slice for each of the `channels` of `x`. A slice counts by the size of its
    weights times the mean size of its input. So the choice is the same at every position, and the
    channels stay in place while the window moves.
    """
    if len(channels) <= MOST_SHOWN_CHANNELS:
        return list(range(len(channels)))
    rows, columns = (
        np.arange(0, length, ceil(length / _SAMPLES_PER_AXIS)) for length in x.shape[1:]
    )
    sample = gather(x, rows, columns, "zeros")[channels]
    input_sizes = np.nan_to_num(np.abs(sample), posinf=0).mean((1, 2), dtype=np.float64)
    weight_sizes = np.abs(weights).sum((1, 2), dtype=np.float64)
    largest_first = np.argsort(-input_sizes * weight_sizes, kind="stable")
    return sorted(largest_first[:MOST_SHOWN_CHANNELS].tolist())


def name_of_others(count: int) -> str:
    """Name the one term that stands for all the channels that are not shown."""
    return counted(count, "other")


def channel_terms(
    x: Tensor,
    channels: range,
    names: Sequence[str],
    weights: Array,
    bias: float,
    motion: Motion,
    border: Border,
    pad_value: float = 0.0,
) -> ChannelMaps:
    """Split a filter's map into a map for each shown channel, and one for all the others.

    `weights` has one slice for each of the `channels` of `x`. `names` names every channel of `x`.
    """
    shown = channels_to_show(x, channels, weights)
    others = [index for index in range(len(channels)) if index not in shown]
    term_names = [names[channels[index]] for index in shown]
    slices_of_maps = [[index] for index in shown]
    if others:
        term_names.append(name_of_others(len(others)))
        slices_of_maps.append(others)
    slices_of_maps.append(shown + others)  # The sum.

    # Each map comes from a copy of the filter that has zeros in its other slices.
    filters = np.zeros((len(slices_of_maps), x.shape[0], *weights.shape[1:]), np.float32)
    for copy, slices in zip(filters, slices_of_maps, strict=True):
        copy[[channels[index] for index in slices]] = weights[slices]
    biases = np.array([0] * len(term_names) + [bias], np.float32)
    sums = convolution_maps(x, filters, biases, motion, border)
    return ChannelMaps(term_names, with_pad_value(sums, filters, motion, pad_value))
