"""The usual ways in which a photo loses detail on its way into a port. `yuv.py` has one more.

They are no faults, and are never findings. They are imitated so that their noise hides no fault,
and so that it is not mistaken for one: RGB565, for example, also darkens the photo.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from io import BytesIO
from math import prod

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.suspects.suspect import Edit, Suspect
from rgbconv_cli.engine.maps import Array

NOISE_COST = 0.5
# Pillow's and OpenCV's come first.
_USUAL_JPEG_QUALITIES = (75, 95, 90, 85, 80, 70, 65, 60, 50, 40, 30)
_NEARBY_QUALITIES = 3
_DECODER_REDUCTIONS = (2, 4, 8)  # A JPEG decoder can skip to these fractions of the size.
_SMALLEST_REDUCED_SIDE = 16
_MOST_DEGRADED_PIXELS = 2_100_000
_RGB565_MASKS = np.array([0b11111000, 0b11111100, 0b11111000], np.uint8)
_RGB565_BITS = np.array([5, 6, 5], np.uint8)
_RGB565 = "RGB565"


def noise_suspects(baseline: Baseline) -> list[Suspect]:
    channels, *size = baseline.picture.shape
    if not baseline.has_plain_bytes or channels != 3:
        return []
    suspects = [_noise(_RGB565, _drop_low_bits), _noise(_RGB565, _repeat_high_bits)]
    for factor in _DECODER_REDUCTIONS:
        if min(size) >= factor * _SMALLEST_REDUCED_SIDE:
            source = f"decoding at 1/{factor} of the size"
            suspects.append(_noise(source, partial(_reduce, factor)))
    if is_worth_degrading(baseline):
        suspects += map(_jpeg_noise, _USUAL_JPEG_QUALITIES)
    return suspects


def later_noise_suspects(baseline: Baseline) -> list[Suspect]:
    """List RGB565 again, for a camera that packs its pixels after it converts their colours."""
    return [
        replace(suspect, changes={"later noise": suspect.changes["noise"]})
        for suspect in noise_suspects(baseline)
        if suspect.noise_source == _RGB565
    ]


def is_worth_degrading(baseline: Baseline) -> bool:
    """A large photo is shrunk so much that its fine noise is gone, and imitating that is slow."""
    return prod(baseline.picture.shape[1:]) <= _MOST_DEGRADED_PIXELS


def as_bytes(pixels: Array) -> Array:
    """Round the pixels, if an earlier step has resized them or mixed their colours in floats."""
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels).clip(0, 255).astype(np.uint8)


def _noise(source: str, degrade: Callable[[Array], Array]) -> Suspect:
    return Suspect(changes={"noise": Edit(degrade)}, noise_source=source, cost=NOISE_COST)


@cache
def _jpeg_noise(quality: int) -> Suspect:
    """Only the port's own quality imitates its noise exactly, so the nearby ones are tried too."""
    nearby = range(max(quality - _NEARBY_QUALITIES, 1), min(quality + _NEARBY_QUALITIES, 100) + 1)
    suspect = _noise(f"JPEG at quality {quality}", partial(_through_jpeg, quality))
    return replace(suspect, list_nearby=lambda: map(_jpeg_noise, nearby))


def _drop_low_bits(pixels: Array) -> Array:
    return np.asarray(as_bytes(pixels) & _RGB565_MASKS)


def _repeat_high_bits(pixels: Array) -> Array:
    """Fill the lost bits with the highest ones, so that white stays white."""
    return np.asarray(_drop_low_bits(pixels) | as_bytes(pixels) >> _RGB565_BITS)


def _reduce(factor: int, pixels: Array) -> Array:
    from PIL import Image

    return np.array(Image.fromarray(pixels).reduce(factor))


def _through_jpeg(quality: int, pixels: Array) -> Array:
    from PIL import Image

    file = BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))
