"""The usual ways in which a photo loses detail on its way into a port. `yuv.py` has one more.

They are no faults, and are never findings. They are imitated so that their noise hides no fault,
and so that it is not mistaken for one: RGB565, for example, also darkens the photo.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from io import BytesIO
from math import prod

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.suspects.suspect import Edit, Suspect
from rgbconv_cli.engine.maps import Array

NOISE_COST = 0.5
WORK_OF_NOISE = 7  # See `Edit.work`.
# The defaults of Pillow and OpenCV come first.
_USUAL_JPEGS = [
    *((quality, "4:2:0") for quality in (75, 95, 90, 85, 80, 70, 65, 60, 50, 40, 30)),
    *((quality, "4:4:4") for quality in (95, 90)),
]
_JPEG_SAMPLINGS = ("4:2:0", "4:2:2", "4:4:4")
_NEARBY_QUALITIES = 3
_DECODER_REDUCTIONS = (2, 4, 8)  # A JPEG decoder can skip to these fractions of the size.
_SMALLEST_REDUCED_SIDE = 16
_MOST_DEGRADED_PIXELS = 2_100_000
_RGB565 = "RGB565"
_RGB565_BITS = np.array([5, 6, 5])
_RGB565_STEPS = 255 / (2**_RGB565_BITS - 1)
# What each level of red, green and blue becomes in RGB565, when it is widened to a byte again.
_LEVELS = np.arange(256)[:, None]
_LOW_BITS_DROPPED = _LEVELS >> (8 - _RGB565_BITS) << (8 - _RGB565_BITS)
_HIGH_BITS_REPEATED = _LOW_BITS_DROPPED | _LEVELS >> _RGB565_BITS  # Then white stays white.
_ROUNDED = np.rint(np.rint(_LEVELS / _RGB565_STEPS) * _RGB565_STEPS)


def noise_suspects(baseline: Baseline) -> list[Suspect]:
    size = baseline.picture.shape[1:]
    suspects = _compressions(baseline, "noise")
    for factor in _DECODER_REDUCTIONS:
        if suspects and min(size) >= factor * _SMALLEST_REDUCED_SIDE:
            source = f"decoding at 1/{factor} of the size"
            suspects.append(_noise("noise", source, partial(_reduce, factor)))
    return suspects


def later_noise_suspects(baseline: Baseline) -> list[Suspect]:
    """Suspect a camera that compresses its pixels after it has converted their colours."""
    return _compressions(baseline, "later noise")


def strong_noises() -> list[Suspect]:
    """List the strongest noises that are still usual."""
    rgb565 = _noise("noise", _RGB565, partial(_through_table, _HIGH_BITS_REPEATED))
    return [rgb565, _jpeg_noise("noise", *_USUAL_JPEGS[0])]


def is_worth_degrading(baseline: Baseline) -> bool:
    """A large photo is shrunk so much that its fine noise is gone, and imitating that is slow."""
    return prod(baseline.picture.shape[1:]) <= _MOST_DEGRADED_PIXELS


def as_bytes(pixels: Array) -> Array:
    """Round the pixels, if an earlier step has resized them or mixed their colours in floats."""
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels).clip(0, 255).astype(np.uint8)


def _compressions(baseline: Baseline, kind: str) -> list[Suspect]:
    if not baseline.has_rgb_bytes:
        return []
    tables = (_LOW_BITS_DROPPED, _HIGH_BITS_REPEATED, _ROUNDED)
    suspects = [_noise(kind, _RGB565, partial(_through_table, table)) for table in tables]
    if is_worth_degrading(baseline):
        suspects += [_jpeg_noise(kind, quality, sampling) for quality, sampling in _USUAL_JPEGS]
    return suspects


def _noise(kind: str, source: str, degrade: Callable[[Array], Array]) -> Suspect:
    edit = Edit(degrade, work=WORK_OF_NOISE)
    return Suspect(changes={kind: edit}, noise_source=source, cost=NOISE_COST)


@cache
def _jpeg_noise(kind: str, quality: int, sampling: str) -> Suspect:
    """Only the port's own settings imitate its noise exactly, so the nearby ones are tried too."""
    lowest, highest = max(quality - _NEARBY_QUALITIES, 1), min(quality + _NEARBY_QUALITIES, 100)

    def list_nearby() -> Iterator[Suspect]:
        yield from (_jpeg_noise(kind, quality, other) for other in _JPEG_SAMPLINGS)
        yield from (_jpeg_noise(kind, other, sampling) for other in range(lowest, highest + 1))

    compress = partial(_through_jpeg, quality, sampling)
    return replace(_noise(kind, f"JPEG at quality {quality}", compress), list_nearby=list_nearby)


def _through_table(table: Array, pixels: Array) -> Array:
    import cv2

    return cv2.LUT(as_bytes(pixels), table[:, None].astype(np.uint8))


def _reduce(factor: int, pixels: Array) -> Array:
    from PIL import Image

    return np.array(Image.fromarray(pixels).reduce(factor))


def _through_jpeg(quality: int, sampling: str, pixels: Array) -> Array:
    from PIL import Image

    file = BytesIO()
    Image.fromarray(as_bytes(pixels)).save(file, "JPEG", quality=quality, subsampling=sampling)
    return np.array(Image.open(file))
