"""A photo's way through a camera: it is written as YUV, and then it is read as RGB again.

If both steps follow the same rule, only noise is left. If they do not, the colours are wrong.
The noise and the fault are imitated in one step, because a camera rounds only once to YUV and
once to RGB. That tells a small fault from noise, even in a photo with little colour.

A matrix here is 4×4 and multiplies (red, green, blue, 1) on the scale 0..255.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.suspects.noise import (
    NOISE_COST,
    WORK_OF_NOISE,
    as_bytes,
    is_worth_degrading,
)
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Edit, Suspect
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.planning.geometry import Pair

COLOUR_FAULT_COST = 1.2
# The shares of red and of blue in the luma.
_STANDARDS = {"BT.601": (0.299, 0.114), "BT.709": (0.2126, 0.0722)}
_SWAP_U_AND_V = np.eye(4)[[0, 2, 1, 3]]
_FLOAT32_SLACK = 1e-4  # A whole number may come out this much too low.
_FIX = "Convert YUV to RGB with the standard, the range and the plane order of its source."


class _Format(NamedTuple):
    """A rule that turns RGB into YUV. Limited range has Y in 16..235, and U and V in 16..240."""

    standard: str
    range: str
    chroma_scales: tuple[float, float] | None = None  # Usually U and V just fill their range.

    @property
    def matrix(self) -> Array:
        red, blue = _STANDARDS[self.standard]
        u_scale, v_scale = self.chroma_scales or (0.5 / (1 - blue), 0.5 / (1 - red))
        luma = np.array([red, 1 - red - blue, blue])
        matrix = np.eye(4)
        matrix[:3, :3] = [luma, u_scale * ([0, 0, 1] - luma), v_scale * ([1, 0, 0] - luma)]
        matrix[:3, 3] = 0, 128, 128
        if self.range == "limited":
            matrix[:3, :3] *= np.array([[219], [224], [224]]) / 255
            matrix[0, 3] = 16
        return matrix


_FORMATS = [_Format(*choice) for choice in product(_STANDARDS, ("full", "limited"))]
_FULL_601, _LIMITED_601, _FULL_709, _ = _FORMATS
# OpenCV's COLOR_RGB2YUV scales U and V as analogue television does.
_ANALOGUE = _Format("BT.601", "full", (0.492, 0.877))


class _Sampling(NamedTuple):
    """How U and V are stored: a block of pixels shares one byte of each."""

    name: str
    block: Pair
    takes_mean: bool = True  # Otherwise, the block gets the U and V of its first pixel.
    rounds_first: bool = False  # Whether the mean is one of bytes.
    interpolates: bool = False  # Whether the reader blends neighbouring blocks.


_EVERY_PIXEL = _Sampling("4:4:4", (1, 1))
_MEAN_OF_FOUR = _Sampling("4:2:0", (2, 2))
_FIRST_OF_FOUR = _MEAN_OF_FOUR._replace(takes_mean=False)
_MEAN_OF_TWO = _Sampling("4:2:2", (1, 2))
_USUAL_SAMPLINGS = [_MEAN_OF_FOUR, _MEAN_OF_TWO, _EVERY_PIXEL]
_SAMPLINGS = [
    *_USUAL_SAMPLINGS,
    _FIRST_OF_FOUR,
    _MEAN_OF_TWO._replace(takes_mean=False),
    _MEAN_OF_FOUR._replace(rounds_first=True),
    _MEAN_OF_FOUR._replace(interpolates=True),
]


class _Camera(NamedTuple):
    """How a photo is written as YUV, and how it is read again."""

    written: _Format
    read: _Format | None  # None if the port takes Y, U and V for red, green and blue.
    swaps_chroma: bool = False
    sampling: _Sampling | None = None  # None if the YUV is not stored, so that it has no noise.
    is_after_resize: bool = False
    # A cast or a shift rounds down, which darkens the photo by a level or two.
    floors_yuv: bool = False
    floors_rgb: bool = False

    @property
    def reading_matrix(self) -> Array:
        to_rgb = np.linalg.inv(self.read.matrix) if self.read else np.eye(4)
        return np.asarray(to_rgb @ _SWAP_U_AND_V if self.swaps_chroma else to_rgb)

    @property
    def matrix(self) -> Array:
        return np.asarray(self.reading_matrix @ self.written.matrix)

    @property
    def mistakes(self) -> list[str]:
        written, read = self.written, self.read
        if not read:
            return ["takes YUV, and does not convert it to RGB"]
        mistakes = []
        if self.swaps_chroma:
            mistakes.append("swaps U and V, as when NV21 is read as NV12")
        if read.standard != written.standard:
            mistakes.append(f"reads {written.standard} colours as {read.standard}")
        if read.range != written.range:
            mistakes.append(f"reads {written.range}-range YUV as {read.range} range")
        return mistakes


_CAMERAS = [
    *(_Camera(*choice) for choice in product(_FORMATS, _FORMATS, (False, True))),
    *(_Camera(_ANALOGUE, _ANALOGUE, swaps) for swaps in (False, True)),
    *(_Camera(written, None) for written in (_FULL_601, _ANALOGUE, _LIMITED_601)),
    _Camera(_FULL_601, None, swaps_chroma=True),
]
# The search starts with these, and comes to the others in small steps.
_USUAL_FAULTS = [
    *(_Camera(rule, rule, swaps_chroma=True) for rule in (_FULL_601, _FULL_709)),
    _Camera(_LIMITED_601, _FULL_601),
    _Camera(_FULL_601, _LIMITED_601),
    _Camera(_FULL_601, _FULL_709),
    _Camera(_FULL_709, _FULL_601),
    *(camera for camera in _CAMERAS if not camera.read),
]
_USUAL_NOISES = [
    _Camera(rule, rule, sampling=sampling) for sampling, rule in product(_USUAL_SAMPLINGS, _FORMATS)
]
_OPENCV_CAMERA = _Camera(_LIMITED_601, _LIMITED_601, sampling=_FIRST_OF_FOUR)
_PILLOW_CAMERA = _Camera(
    _FULL_601, _FULL_601, sampling=_EVERY_PIXEL, floors_yuv=True, floors_rgb=True
)
_FLOORING_CAMERAS = [_PILLOW_CAMERA, _OPENCV_CAMERA._replace(floors_yuv=True, floors_rgb=True)]


def yuv_suspects(baseline: Baseline) -> list[Suspect]:
    if not baseline.has_rgb_bytes:
        return []
    is_small = is_worth_degrading(baseline)
    cameras = [*_USUAL_FAULTS, _OPENCV_CAMERA._replace(is_after_resize=True)]
    if is_small:
        cameras += [_OPENCV_CAMERA, *_USUAL_NOISES, *_FLOORING_CAMERAS]
    return [_suspect(camera, is_small) for camera in cameras]


def yuv_noise() -> Suspect:
    return _suspect(_OPENCV_CAMERA, True)


def yuv_matrices(baseline: Baseline) -> dict[Suspect, Array]:
    """Return the matrix of every fault, with the identity for no fault."""
    is_small = is_worth_degrading(baseline)
    faults = {_suspect(camera, is_small): camera.matrix for camera in _CAMERAS if camera.mistakes}
    return {AS_GIVEN: np.eye(4), **faults}


@cache
def _suspect(camera: _Camera, is_small: bool) -> Suspect:
    """`is_small` is true if the photo is small enough to imitate noise before the resize."""
    if not (camera.mistakes or camera.sampling):
        return AS_GIVEN
    edit = Edit(partial(_through_camera, camera), camera.is_after_resize)
    suspect = Suspect(
        changes={"yuv": edit},
        finding=", and ".join(f"it {mistake}" for mistake in camera.mistakes),
        fix=_FIX,
        cost=COLOUR_FAULT_COST * len(camera.mistakes),
        list_nearby=lambda: [
            _suspect(other, is_small)
            for other in _nearby(camera)
            if is_small or other.is_after_resize or not other.sampling
        ],
    )
    if not camera.sampling:
        return suspect
    return replace(
        suspect,
        changes={"yuv": edit._replace(work=WORK_OF_NOISE)},
        cost=suspect.cost + NOISE_COST,
        noise_source=f"a round trip through YUV {camera.sampling.name}",
        fault_alone=_suspect(camera._replace(sampling=None), is_small),
    )


def _nearby(camera: _Camera) -> Iterator[_Camera]:
    """Yield the cameras that differ in one choice, and those that make the same mistakes."""
    yield camera._replace(is_after_resize=not camera.is_after_resize)
    for sampling in [None, *_SAMPLINGS]:
        yield camera._replace(sampling=sampling)
    stored = camera._replace(sampling=camera.sampling or _EVERY_PIXEL)
    for floors_yuv, floors_rgb in product((False, True), repeat=2):
        yield stored._replace(floors_yuv=floors_yuv, floors_rgb=floors_rgb)
    for written, read, swaps_chroma, *_ in _CAMERAS:
        other = camera._replace(written=written, read=read, swaps_chroma=swaps_chroma)
        if sum(ours != theirs for ours, theirs in zip(camera, other, strict=True)) == 1:
            yield other
        if other.mistakes == camera.mistakes:  # Each format rounds the colours in its own way.
            yield other._replace(sampling=stored.sampling)


def _through_camera(camera: _Camera, pixels: Array) -> Array:
    import cv2

    if pixels.shape[2] != 3:  # It has been made grey.
        return pixels
    if not camera.sampling:
        return cv2.transform(np.ascontiguousarray(pixels), camera.matrix[:3])
    # These two libraries are so common that their small errors are worth imitating.
    if camera._replace(is_after_resize=False) == _OPENCV_CAMERA:
        return _through_opencv(as_bytes(pixels))
    if camera._replace(is_after_resize=False) == _PILLOW_CAMERA:
        return _through_pillow(as_bytes(pixels))
    yuv = cv2.transform(np.ascontiguousarray(pixels, np.float32), camera.written.matrix[:3])
    if camera.sampling != _EVERY_PIXEL:
        luma, *chroma = cv2.split(yuv)
        yuv = cv2.merge([luma, *(_subsampled(plane, camera.sampling) for plane in chroma)])
    yuv = _to_levels(yuv, floors=camera.floors_yuv)
    rgb = cv2.transform(yuv, camera.reading_matrix[:3])
    return _to_levels(rgb, floors=camera.floors_rgb).astype(np.uint8)


def _to_levels(values: Array, *, floors: bool) -> Array:
    whole: Array = np.floor(values + _FLOAT32_SLACK) if floors else np.rint(values)
    return whole.clip(0, 255, out=whole)


def _subsampled(chroma: Array, sampling: _Sampling) -> Array:
    """Keep one value of U or V for each block, and spread it over the block again."""
    import cv2

    height, width = chroma.shape
    rows, columns = sampling.block
    shrinking = cv2.INTER_AREA if sampling.takes_mean else cv2.INTER_NEAREST
    enlarging = cv2.INTER_LINEAR if sampling.interpolates else cv2.INTER_NEAREST
    whole_blocks = _with_even_sides(np.rint(chroma) if sampling.rounds_first else chroma)
    stored = cv2.resize(whole_blocks, None, fx=1 / columns, fy=1 / rows, interpolation=shrinking)
    spread = cv2.resize(np.rint(stored), None, fx=columns, fy=rows, interpolation=enlarging)
    return np.asarray(spread[:height, :width])


def _through_opencv(pixels: Array) -> Array:
    import cv2

    height, width, _ = pixels.shape
    planes = cv2.cvtColor(_with_even_sides(pixels), cv2.COLOR_RGB2YUV_I420)
    return np.ascontiguousarray(cv2.cvtColor(planes, cv2.COLOR_YUV2RGB_I420)[:height, :width])


def _through_pillow(pixels: Array) -> Array:
    from PIL import Image

    return np.array(Image.fromarray(pixels).convert("YCbCr").convert("RGB"))


def _with_even_sides(pixels: Array) -> Array:
    """Repeat the last row or column if that is needed to fill the 2×2 blocks."""
    import cv2

    height, width = pixels.shape[:2]
    return cv2.copyMakeBorder(pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
