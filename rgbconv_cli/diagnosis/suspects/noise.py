"""The usual ways in which a photo loses detail on its way into a port.

They are no faults, and are never findings. They are imitated so that their noise hides no fault,
and so that it is not mistaken for one: RGB565, for example, also darkens the photo.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import product
from math import prod

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.suspects.colours import YUV_STANDARDS, rgb_to_yuv
from rgbconv_cli.diagnosis.suspects.suspect import Edit, Suspect
from rgbconv_cli.engine.maps import Array

# Pillow's and OpenCV's come first.
_USUAL_JPEG_QUALITIES = (75, 95, 90, 85, 80, 70, 65, 60, 50, 40, 30)
_NEARBY_QUALITIES = 3
_DECODER_REDUCTIONS = (2, 4, 8)  # A JPEG decoder can skip to these fractions of the size.
_SMALLEST_REDUCED_SIDE = 16
# A larger photo is shrunk so much that its fine noise is gone, and compressing it would be slow.
_MOST_COMPRESSED_PIXELS = 2_100_000
_RGB565_MASKS = np.array([0b11111000, 0b11111100, 0b11111000], np.uint8)
_RGB565_BITS = np.array([5, 6, 5], np.uint8)
_NOISE_COST = 0.5
_RGB565 = "RGB565"
_YUV = "a round trip through YUV"
_YUV420 = f"{_YUV} 4:2:0"


def noise_suspects(baseline: Baseline) -> list[Suspect]:
    channels, *size = baseline.picture.shape
    if not baseline.has_plain_bytes or channels != 3:
        return []
    suspects = [_noise(_RGB565, _drop_low_bits), _noise(_RGB565, _repeat_high_bits)]
    for factor in _DECODER_REDUCTIONS:
        if min(size) >= factor * _SMALLEST_REDUCED_SIDE:
            source = f"decoding at 1/{factor} of the size"
            suspects.append(_noise(source, partial(_reduce, factor)))
    if prod(size) <= _MOST_COMPRESSED_PIXELS:
        suspects.append(yuv_noise())
        suspects += _camera_noises()
        suspects += [_JPEG_NOISES[quality] for quality in _USUAL_JPEG_QUALITIES]
    return [*suspects, _noise(_YUV420, _through_yuv420, is_after_resize=True)]


def later_noise_suspects(baseline: Baseline) -> list[Suspect]:
    """List RGB565 again, for a camera that packs its pixels after it converts their colours."""
    return [
        replace(suspect, changes={"later noise": suspect.changes["noise"]})
        for suspect in noise_suspects(baseline)
        if suspect.noise_source == _RGB565
    ]


def yuv_noise() -> Suspect:
    return _noise(_YUV420, _through_yuv420)


def nearby_noises(noise: Suspect) -> list[Suspect]:
    """List the JPEG qualities around this one. Only the port's own imitates it exactly."""
    qualities = [quality for quality, suspect in _JPEG_NOISES.items() if suspect is noise]
    return [
        suspect
        for quality, suspect in _JPEG_NOISES.items()
        if qualities and abs(quality - qualities[0]) <= _NEARBY_QUALITIES
    ]


def _camera_noises() -> Iterator[Suspect]:
    """Each standard and each range rounds the colours in its own way."""
    for source, standard, yuv_range in product((_YUV420, _YUV), YUV_STANDARDS, ("full", "limited")):
        to_yuv = rgb_to_yuv(standard, yuv_range)
        yield _noise(source, partial(_through_camera, to_yuv, is_subsampled=source == _YUV420))


def _noise(
    source: str, degrade: Callable[[Array], Array], *, is_after_resize: bool = False
) -> Suspect:
    edit = Edit(degrade, is_after_resize)
    return Suspect(changes={"noise": edit}, noise_source=source, cost=_NOISE_COST)


def _drop_low_bits(pixels: Array) -> Array:
    return np.asarray(_as_bytes(pixels) & _RGB565_MASKS)


def _repeat_high_bits(pixels: Array) -> Array:
    """Fill the lost bits with the highest ones, so that white stays white."""
    return np.asarray(_drop_low_bits(pixels) | _as_bytes(pixels) >> _RGB565_BITS)


def _as_bytes(pixels: Array) -> Array:
    """Round the pixels, if an earlier step has resized them or mixed their colours in floats."""
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels).clip(0, 255).astype(np.uint8)


def _reduce(factor: int, pixels: Array) -> Array:
    from PIL import Image

    return np.array(Image.fromarray(pixels).reduce(factor))


def _through_yuv420(pixels: Array) -> Array:
    import cv2

    height, width, channels = pixels.shape
    if channels != 3:  # It has been made grey.
        return pixels
    planes = cv2.cvtColor(_with_even_sides(_as_bytes(pixels)), cv2.COLOR_RGB2YUV_I420)
    return np.ascontiguousarray(cv2.cvtColor(planes, cv2.COLOR_YUV2RGB_I420)[:height, :width])


def _through_camera(to_yuv: Array, pixels: Array, *, is_subsampled: bool) -> Array:
    """Round to the bytes of YUV, and convert back. In 4:2:0, a 2×2 block gets its mean U and V."""
    import cv2

    height, width, _ = pixels.shape
    yuv = np.rint(cv2.transform(_with_even_sides(pixels).astype(np.float32), to_yuv[:3]))
    if is_subsampled:
        means = np.rint(cv2.resize(yuv, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        yuv[..., 1:] = means[..., 1:].repeat(2, axis=0).repeat(2, axis=1)
    return _as_bytes(cv2.transform(yuv, np.linalg.inv(to_yuv)[:3])[:height, :width])


def _with_even_sides(pixels: Array) -> Array:
    """Repeat the last row or column if that is needed to fill the 2×2 blocks."""
    height, width, _ = pixels.shape
    return np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")


def _through_jpeg(quality: int, pixels: Array) -> Array:
    from PIL import Image

    file = BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


_JPEG_NOISES = {
    quality: _noise(f"JPEG at quality {quality}", partial(_through_jpeg, quality))
    for quality in range(1, 101)
}
