"""A convolution at a few positions, split into the terms that a colour's gain and offset scale."""

from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.convolution.picture_cache import FramedPixels
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.padding import fold
from rgbconv_cli.images.prepare import mixed_up
from rgbconv_cli.planning.geometry import Axis, Border, Pair, Sweep

_MAPS_SAMPLED = 12  # More would cost time and tell little; all maps are checked in the end.
_MAPS_SEARCHED_FOR_DETAIL = 4
_POSITIONS_PER_EDGE = 16  # They tell the padding and the border.
_DETAILED_PER_RANDOM_POSITION = 4
_MOST_DETAILED_POSITIONS = 100_000  # To choose from. In a larger map they are thinned out first.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SampledOutputs:
    """Some of the observed values: the same positions in each of some maps."""

    maps: Array
    rows: Array
    columns: Array
    values: Array  # Maps × positions.


def sample_outputs(observed: ObservedMaps, count: int) -> SampledOutputs:
    """Pick about `count` positions with detail and some others, in the most varied maps."""
    height, width = observed.size
    if height * width <= 2 * count:
        positions = np.arange(height * width)
    else:
        positions = _pick_positions(observed, count)
    rows, columns = np.divmod(positions, width)
    values = observed.values[:, rows, columns].astype(np.float64)
    distinct_values = (np.diff(np.sort(values)) > 0).sum(axis=1)
    variety = distinct_values * np.sqrt(np.nan_to_num(values).std(axis=1))
    maps = np.sort(np.argsort(-variety, kind="stable")[:_MAPS_SAMPLED])
    return SampledOutputs(maps=maps, rows=rows, columns=columns, values=values[maps])


def _pick_positions(observed: ObservedMaps, count: int) -> Array:
    """Return positions in a flattened map: where it changes, anywhere, and along its edges."""
    height, width = observed.size
    random = np.random.default_rng(0)

    top_columns, bottom_columns = random.integers(0, width, (2, _POSITIONS_PER_EDGE))
    left_rows, right_rows = random.integers(0, height, (2, _POSITIONS_PER_EDGE))
    edges = [
        top_columns,
        (height - 1) * width + bottom_columns,
        left_rows * width,
        right_rows * width + width - 1,
        np.array([0, height * width - 1]),  # Two corners.
    ]

    maps = observed.values[:_MAPS_SEARCHED_FOR_DETAIL]
    differs_from_left = np.pad((maps[:, :, 1:] != maps[:, :, :-1]).any(axis=0), [(0, 0), (1, 0)])
    step = np.count_nonzero(differs_from_left) // _MOST_DETAILED_POSITIONS
    if step % 2 == 0:  # An even step would often keep to the same few columns.
        step += 1
    detailed = step * np.flatnonzero(differs_from_left.ravel()[::step])
    chosen = random.choice(detailed, min(count, len(detailed)), replace=False)

    anywhere = random.integers(0, height * width, count // _DETAILED_PER_RANDOM_POSITION)
    return np.unique(np.concatenate([chosen, anywhere, *edges]))


class WindowTaps(NamedTuple):
    """What lies under each sampled window, as positions × taps (channels × rows × columns)."""

    # Into the framed picture's flattened height × width × channels: as RGB and, in colour, as BGR.
    indices_by_order: Array
    gain_masks: Array  # For each gain: 1 on the taps that it scales, and 0 on zero padding.
    is_inside: Array  # For each position: whether its window meets no padding.

    @property
    def indices(self) -> Array:
        return np.asarray(self.indices_by_order[0])


def window_taps(
    sampled: SampledOutputs,
    sweep: Sweep,
    channels: int,
    gains: int,
    axis_fault: str | None,
    border: Border,
) -> WindowTaps:
    """Find the pixels under each window. There is one gain for each channel, or one for all."""
    height, width = sweep.rows.length, sweep.columns.length
    padded_rows = _taps_along(sweep.rows, sampled.rows)
    padded_columns = _taps_along(sweep.columns, sampled.columns)
    rows = fold(padded_rows, height, border)
    columns = fold(padded_columns, width, border)

    # From here on, the axes are positions × channels × rows × columns.
    is_image_row = (rows == padded_rows)[:, None, :, None]
    is_image_column = (columns == padded_columns)[:, None, None, :]
    is_image = is_image_row & is_image_column
    rows = rows[:, None, :, None]
    columns = columns[:, None, None, :]
    planes = np.arange(channels)[:, None, None]
    if axis_fault:
        indices = _mixed_up_indices(channels, (height, width), axis_fault)[planes, rows, columns]
    else:
        indices = (rows * width + columns) * channels + planes

    has_value = np.broadcast_to(is_image if border == "zeros" else True, indices.shape)
    masks, indices_by_order = [has_value], [indices]
    if gains > 1:
        colours = indices % channels if axis_fault else planes
        indices_by_order.append(indices + (channels - 1 - 2 * colours))  # Red and blue swapped.
        # A value gets the gain of the channel that it is in when the port normalises.
        normalised_as = planes if axis_fault == "reshaped-first" else colours
        masks = [has_value & (normalised_as == channel) for channel in range(gains)]
    positions = len(indices)
    return WindowTaps(
        np.reshape(indices_by_order, (len(indices_by_order), positions, -1)),
        np.array(masks).reshape(gains, positions, -1).astype(np.float32),
        is_image.all(axis=(1, 2, 3)),
    )


def _taps_along(axis: Axis, outputs: Array) -> Array:
    """Return outputs × taps: the input positions, which may lie in the padding."""
    starts = outputs[:, None] * axis.stride - axis.before
    return np.asarray(starts + np.arange(0, axis.span, axis.dilation))


@lru_cache(2)
def _mixed_up_indices(channels: int, size: Pair, axis_fault: str) -> Array:
    """For each value of the faulty tensor, find its index in the framed picture."""
    framed_size = size[::-1] if axis_fault == "swapped" else size
    indices = np.arange(prod(size) * channels, dtype=np.int32).reshape(*framed_size, channels)
    return mixed_up(indices.transpose(2, 0, 1), axis_fault)


def filters_as_columns(filters: Array, channels: int, maps: Array) -> Array:
    """Return these maps' filters as taps × maps, with zeros for the channels of other groups."""
    groups = channels // filters.shape[1]
    group_of_map = maps // (len(filters) // groups)
    widened = np.zeros((len(maps), groups, *filters.shape[1:]), np.float32)
    widened[np.arange(len(maps)), group_of_map] = filters[maps]
    return np.ascontiguousarray(widened.reshape(len(maps), -1).T)


class LinearTerms(NamedTuple):
    """The sampled sums are Σ gain[k] × of_pixels[order, k] + offset[k] × of_ones[k].

    Here k is a channel, and each term is an array of maps × positions.
    """

    of_pixels: Array  # The filters on the pixels in 0..1: as RGB and, in colour, as BGR.
    of_ones: Array  # The filters on an image of ones.
    is_inside: Array  # For each position: whether its window meets no padding.
    is_photo: Array  # For each position: whether its window meets none of a letterbox's fill.

    @property
    def is_finite(self) -> Array:
        return np.asarray(np.isfinite(self.of_pixels).all(axis=(0, 1)))


def linear_terms(
    framed: FramedPixels,
    taps: WindowTaps,
    filter_columns: Array,
    photo_area: tuple[range, range] | None,
) -> LinearTerms:
    """Convolve each channel apart. `photo_area` is the rows and columns that a letterbox shows."""
    _, width, channels = framed.pixels.shape
    values = framed.pixels.reshape(-1).take(taps.indices_by_order).astype(np.float32, copy=False)
    of_pixels = ((taps.gain_masks * values[:, None]) @ filter_columns).astype(np.float64)
    of_pixels /= framed.white
    of_ones = (taps.gain_masks @ filter_columns).astype(np.float64)

    is_photo = np.ones(len(taps.indices), bool)
    if photo_area:
        pixels = taps.indices // channels
        rows = pixels // width
        for shown, under_window in zip(photo_area, (rows, pixels - rows * width), strict=True):
            is_photo &= under_window.min(axis=1) >= shown.start
            is_photo &= under_window.max(axis=1) < shown.stop
    return LinearTerms(of_pixels.swapaxes(2, 3), of_ones.swapaxes(1, 2), taps.is_inside, is_photo)
