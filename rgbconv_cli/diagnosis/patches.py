"""A convolution at a few positions, split into the terms that a colour transform would scale."""

from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.observed import Observed
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.padding import fold
from rgbconv_cli.images.prepare import mixed_up
from rgbconv_cli.planning.geometry import Border, Pair, Sweep

_MAPS = 12
_ALONG_AN_EDGE = 16
_MOST_CANDIDATES = 100_000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sample:
    maps: Array
    rows: Array
    columns: Array
    values: Array  # Maps × positions.


def sample(observed: Observed, count: int) -> Sample:
    """Positions along the edges, and `count` where something happens, in the liveliest maps."""
    values, (height, width) = observed.values, observed.size
    random = np.random.default_rng(0)
    places = np.arange(min(height * width, 2 * count))
    if height * width > 2 * count:
        changes = np.pad((values[:4, :, 1:] != values[:4, :, :-1]).any(0), [(0, 0), (1, 0)])
        every = np.count_nonzero(changes) // _MOST_CANDIDATES | 1
        lively = every * np.flatnonzero(changes.ravel()[::every])
        across, down = (random.integers(0, n, (2, _ALONG_AN_EDGE)) for n in (width, height))
        edges = [across[0], across[1] + (height - 1) * width, down[0] * width]
        edges += [down[1] * width + width - 1, np.array([0, height * width - 1])]
        inner = random.choice(lively, min(count, len(lively)), replace=False)
        anywhere = random.integers(0, height * width, count // 4)
        places = np.unique(np.concatenate([inner, anywhere, *edges]))
    rows, columns = np.divmod(places, width)
    sampled = values[:, rows, columns].astype(np.float64)
    variety = (np.diff(np.sort(sampled)) > 0).sum(1) * np.sqrt(np.nan_to_num(sampled).std(1))
    maps = np.sort(np.argsort(-variety, kind="stable")[:_MAPS])
    return Sample(maps=maps, rows=rows, columns=columns, values=sampled[maps])


class Taps(NamedTuple):
    """What lies under each sampled window: positions × (channels × rows × columns)."""

    places: Array  # In the framed picture's height × width × channels.
    belongs: Array  # For each channel's gain: 1 where it applies, 0 elsewhere and on zero padding.
    is_inside: Array  # For each position: whether it meets no padding.


def taps_under(
    at: Sample, sweep: Sweep, channels: int, gains: int, axes: str | None, border: Border
) -> Taps:
    """With one gain, it applies to all channels."""
    down, across = (
        outputs[:, None] * axis.stride - axis.before + np.arange(0, axis.span, axis.dilation)
        for outputs, axis in zip((at.rows, at.columns), sweep, strict=True)
    )
    height, width = sweep.rows.length, sweep.columns.length
    rows, columns = fold(down, height, border), fold(across, width, border)
    is_real = (rows == down)[:, None, :, None] & (columns == across)[:, None, None, :]
    rows, columns = rows[:, None, :, None], columns[:, None, None, :]
    planes = np.arange(channels)[:, None, None]
    if axes:
        places = _mixed_places(channels, (height, width), axes)[planes, rows, columns]
    else:
        places = (rows * width + columns) * channels + planes
    owner = planes if axes in (None, "reshaped-first") else places % channels
    counts = np.broadcast_to(is_real if border == "zeros" else True, places.shape)
    belongs = np.array([counts & (owner == k) for k in range(gains)] if gains > 1 else [counts])
    return Taps(
        places.reshape(len(places), -1),
        belongs.reshape(gains, len(places), -1).astype(np.float32),
        is_real.all((1, 2, 3)),
    )


@lru_cache(2)
def _mixed_places(channels: int, size: Pair, axes: str) -> Array:
    framed = (*(size[::-1] if axes == "swapped" else size), channels)
    places = np.arange(prod(framed), dtype=np.int32).reshape(framed)
    return mixed_up(places.transpose(2, 0, 1), axes)


def dense(weights: Array, channels: int, maps: Array) -> Array:
    """Those filters as columns, with zeros for the channels of other groups."""
    depth = weights.shape[1]
    group = maps // (len(weights) * depth // channels)
    columns = np.zeros((len(maps), channels // depth, *weights.shape[1:]), np.float32)
    columns[np.arange(len(maps)), group] = weights[maps]
    return np.ascontiguousarray(columns.reshape(len(maps), -1).T)


class Terms(NamedTuple):
    """The sums are Σ gain[k] × pixels[order, k] + offset[k] × ones[k], each maps × positions."""

    pixels: Array  # As RGB and, of a colour image, as BGR; in 0..1.
    ones: Array
    is_inside: Array
    is_photo: Array  # For each position: whether it meets none of a letterbox's fill.


def terms_of(
    pixels: Array, white: float, taps: Taps, columns: Array, photo: tuple[range, range] | None
) -> Terms:
    """`photo` is where a letterbox shows it."""
    _, width, channels = pixels.shape
    orders = [taps.places]
    if len(taps.belongs) == 3:
        orders.append(taps.places + 2 - 2 * (taps.places % 3))
    values = pixels.reshape(-1).take(orders).astype(np.float32, copy=False)
    sums = ((taps.belongs * values[:, None]) @ columns).astype(np.float64) / white
    is_photo = np.ones(len(taps.places), bool)
    if photo:
        for shown, at in zip(photo, np.divmod(taps.places // channels, width), strict=True):
            is_photo &= (at.min(1) >= shown.start) & (at.max(1) < shown.stop)
    ones = (taps.belongs @ columns).astype(np.float64)
    return Terms(sums.swapaxes(2, 3), ones.swapaxes(1, 2), taps.is_inside, is_photo)
