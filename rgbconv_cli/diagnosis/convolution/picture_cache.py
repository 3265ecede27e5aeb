"""The photo as a candidate loads and frames it. Candidates share most of that, so it is kept."""

from dataclasses import replace
from functools import cache, lru_cache
from math import log2
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline, edited
from rgbconv_cli.diagnosis.convolution.candidate import DRAFT_RESAMPLER
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect, changes_of, edits_of
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.prepare import resize_and_crop, to_tensor
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.planning.geometry import Pair

# Enough for the neighbours of one candidate, without holding many large pictures.
_FRAMED_PICTURES_KEPT = 8
_RESIZED_PICTURES_KEPT = 32
_PHOTOS_KEPT = 16  # Their halved copies count among these.


class LoadingSuspects(NamedTuple):
    """What a candidate does to the photo before it resizes it."""

    steps: tuple[Suspect, ...]
    grey: Suspect


class FramedPixels(NamedTuple):
    """Height × width × channels, and the number that stands for white in them."""

    pixels: Array
    white: float


class PictureCache:
    """Loads, resizes and frames the photo, and remembers the result of each step."""

    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self._given = baseline.preparation({})
        self.framed = lru_cache(_FRAMED_PICTURES_KEPT)(self._frame)
        self._resized = lru_cache(_RESIZED_PICTURES_KEPT)(self._resize)
        self._halved = lru_cache(_PHOTOS_KEPT)(self._halve)
        self._colour_settings = cache(self._find_colour_settings)
        self.photo_size = cache(self._find_photo_size)

    def _find_photo_size(self, pixel_faults: tuple[Suspect, ...]) -> Pair:
        photo = self._halved(LoadingSuspects(_before_resize(pixel_faults), AS_GIVEN), 0)
        return photo.shape[1:]

    def _frame(
        self,
        loading: LoadingSuspects,
        framing: Preparation,
        resampler: Suspect,
        channels: int,
        is_colour: bool,
    ) -> FramedPixels:
        """Colours stay unscaled, since their scaling is solved for. Other values are prepared."""
        size = framing.resized(self.photo_size(loading.steps))
        changes = changes_of(loading.steps)
        loading = loading._replace(steps=_before_resize(loading.steps))
        colour_settings = self._colour_settings(loading)
        crop_or_pad = replace(
            colour_settings,
            resize=size,
            crop=framing.crop,
            letterbox=framing.letterbox,
            offset=framing.offset,
        )
        picture = resize_and_crop(self._resized(loading, size, resampler), crop_or_pad)
        picture = edited(picture, changes, is_after_resize=True)
        if is_colour:
            tensor = to_tensor(picture, colour_settings, channels)
            planes = tensor.stored
            if tensor.conversions:
                planes = Tensor(tensor.stored, tensor.conversions).compute(1)
            white = picture.white or 1
        else:
            planes = to_tensor(picture, replace(self._given, axes=None), channels).compute(1)
            white = 1
        return FramedPixels(np.ascontiguousarray(planes.transpose(1, 2, 0)), white)

    def _resize(self, loading: LoadingSuspects, size: Pair, resampler: Suspect) -> Picture:
        if resampler is DRAFT_RESAMPLER:
            # A draft starts from a small copy, and leaves the greying until it is smaller still.
            height, width = self.photo_size(loading.steps)
            ratio = max(min(height // size[0], width // size[1]), 1)
            picture = self._halved(loading._replace(grey=AS_GIVEN), int(log2(ratio)))
        else:
            picture = self._halved(loading, 0)
        method = resampler.changes.get("resample", self._given.resample)
        return resize_and_crop(
            picture, replace(self._colour_settings(loading), resize=size, resample=method)
        )

    def _halve(self, loading: LoadingSuspects, times: int) -> Picture:
        if not times:
            return self._baseline.photo(changes_of(loading.steps))
        picture = self._halved(loading, times - 1)
        _, height, width = picture.shape
        halving = replace(
            self._colour_settings(loading), resize=(height // 2, width // 2), resample="opencv-area"
        )
        return resize_and_crop(picture, halving)

    def _find_colour_settings(self, loading: LoadingSuspects) -> Preparation:
        """Return only the settings that come before any resizing."""
        settings = self._baseline.preparation(changes_of([*loading.steps, loading.grey]))
        return Preparation(
            alpha=settings.alpha, gray=settings.gray, linear=settings.linear, values="raw"
        )


def _before_resize(pixel_faults: tuple[Suspect, ...]) -> tuple[Suspect, ...]:
    return tuple(
        suspect
        for suspect in pixel_faults
        if not any(edit.is_after_resize for edit in edits_of(suspect.changes))
        and suspect is not AS_GIVEN
    )
