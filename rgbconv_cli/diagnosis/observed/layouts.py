"""The ways to read a dump as maps: channels first or last, flat, or as one image of a batch."""

from collections.abc import Collection, Iterator
from functools import cached_property
from math import isqrt, prod
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.observed.precision import Precision, are_whole, detect_precision
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.planning.geometry import Pair, Shape

_TYPICAL_VALUES = 4000  # So many values do not all look rounded by chance.
# In a flat dump, the width of an image is sought between these bounds.
_LEAST_WIDTH = 8
_MOST_WIDTH_OVER_SQUARE = 4  # Times the width that a square image would have; or a quarter of it.
_WIDTH_TEST_VALUES = 2000


class ObservedMaps:
    """One layout of a dump, as maps × height × width."""

    def __init__(
        self,
        values: Array,
        batch_index: int | None = None,
        *,
        is_channels_last: bool = False,
        was_flat: bool = False,
    ) -> None:
        self.values = values
        self.batch_index = batch_index
        self.is_channels_last = is_channels_last
        self.was_flat = was_flat  # Then the place of the channels is only a guess.
        self.size: Pair = values.shape[1:]

    @cached_property
    def typical_values(self) -> Array:
        """Finite values from all over the maps, with the smallest and the largest."""
        places = np.random.default_rng(0).integers(0, self.values.size, _TYPICAL_VALUES)
        picked = self.values[np.unravel_index(places, self.values.shape)]
        picked = np.append(picked, [self.values.min(), self.values.max()]).astype(np.float64)
        finite: Array = picked[np.isfinite(picked)]
        return finite if finite.size else np.zeros(1)

    @cached_property
    def is_whole(self) -> bool:
        return are_whole(self.typical_values)

    @cached_property
    def precision(self) -> Precision:
        return detect_precision(self.typical_values)


class _ImageBatch(NamedTuple):
    images: Array  # Images × maps × height × width.
    is_channels_last: bool = False  # As they were saved.
    was_flat: bool = False


def possible_layouts(
    dump: Array, map_counts: Collection[int], expected_shape: Shape | None = None
) -> list[ObservedMaps]:
    """List the ways to read a dump as one of these numbers of maps, of any size."""
    batches = list(_batches_in_own_shape(dump, map_counts))
    axes = dump.squeeze().ndim
    is_surely_one_map = bool(batches) and len(map_counts) == 1
    if axes < 2 or (axes == 2 and not is_surely_one_map):
        shapes = [expected_shape] if expected_shape else []
        shapes += _guess_shapes(dump.ravel(), map_counts)
        for shape in dict.fromkeys(shapes):
            batches += _batches_of_flat(dump, shape)
    return _each_image(batches)


def layouts_with_shape(dump: Array, shape: Shape) -> list[ObservedMaps]:
    """List the ways to read a dump as just these maps × height × width."""
    maps = shape[0]
    batches = [
        batch for batch in _batches_in_own_shape(dump, [maps]) if batch.images.shape[1:] == shape
    ]
    if not batches and (dump.squeeze().ndim < 3 or maps == 1):
        batches = _batches_of_flat(dump, shape)
    return _each_image(batches)


def could_have_shape(dump: Array, shape: Shape) -> bool:
    """Tell whether a dump can be read as a result of this shape, which may be a vector's."""
    return bool(layouts_with_shape(dump, (*shape, 1, 1)[:3]))


def _each_image(batches: list[_ImageBatch]) -> list[ObservedMaps]:
    return [
        ObservedMaps(
            image,
            index if len(images) > 1 else None,
            is_channels_last=is_channels_last,
            was_flat=was_flat,
        )
        for images, is_channels_last, was_flat in batches
        for index, image in enumerate(images)
    ]


def _batches_in_own_shape(dump: Array, map_counts: Collection[int]) -> Iterator[_ImageBatch]:
    if dump.ndim < 2:
        return
    image_shape = (1, *dump.shape)[-3:]
    images = dump.reshape(-1, *image_shape)
    if image_shape[0] in map_counts:
        yield _ImageBatch(images)
    if dump.ndim > 2 and image_shape[-1] in map_counts:
        yield _ImageBatch(images.transpose(0, 3, 1, 2), is_channels_last=True)
    elif dump.ndim == 3 and 1 in map_counts and len(dump) not in map_counts:
        yield _ImageBatch(dump[:, None])  # A batch of single maps.


def _batches_of_flat(dump: Array, shape: Shape) -> list[_ImageBatch]:
    if dump.size % prod(shape):
        return []
    maps, *size = shape
    batches = [_ImageBatch(dump.reshape(-1, *shape), was_flat=True)]
    if maps > 1 and prod(size) > 1:
        images = dump.reshape(-1, *size, maps).transpose(0, 3, 1, 2)
        batches.append(_ImageBatch(images, is_channels_last=True, was_flat=True))
    return batches


def _guess_shapes(flat: Array, map_counts: Collection[int]) -> Iterator[Shape]:
    """Guess the shape of a flat dump. A pixel resembles the one below, which tells the width."""
    for maps in map_counts:
        pixels, remainder = divmod(flat.size, maps)
        if remainder:
            continue
        least_width = max(_LEAST_WIDTH, isqrt(pixels) // _MOST_WIDTH_OVER_SQUARE)
        width_range = range(least_width, _MOST_WIDTH_OVER_SQUARE * isqrt(pixels))
        widths = [width for width in width_range if pixels % width == 0]
        if not widths:
            continue
        places = np.random.default_rng(0).integers(0, max(flat.size // 2, 1), _WIDTH_TEST_VALUES)
        for values_per_pixel in {1, maps}:  # With the channels first, and with the channels last.
            row_lengths = np.array(widths)[:, None] * values_per_pixel
            below = flat.take(places + row_lengths, mode="wrap")
            with np.errstate(all="ignore"):  # A dump may hold NaN or huge values.
                differences = np.nan_to_num(np.abs(flat[places].astype(float) - below))
                width = widths[differences.mean(axis=1).argmin()]
            yield maps, pixels // width, width
            yield maps, width, width  # A batch of square images.
