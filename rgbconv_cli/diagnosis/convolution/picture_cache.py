"""The photo as a candidate loads and frames it. Candidates share most of that, so it is kept."""

from dataclasses import replace
from functools import cache, lru_cache
from math import log2, prod
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline, edited
from rgbconv_cli.diagnosis.convolution.candidate import DRAFT_RESAMPLER
from rgbconv_cli.diagnosis.search import Budget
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
# Copying a value takes one unit of work.
_WORK_PER_TURNED_VALUE = 2
_WORK_PER_RESIZED_VALUE = 3
_SKIPPING_RESAMPLERS = ("opencv-linear", "opencv-nearest")  # They read only the pixels they need.
_TRIAL_SIZE = (37, 53)  # Not square, and no multiple of anything.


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

    def __init__(self, baseline: Baseline, budget: Budget) -> None:
        self._budget = budget
        self._baseline = baseline
        self._given = baseline.preparation({})
        self.framed = lru_cache(_FRAMED_PICTURES_KEPT)(self._frame)
        self._resized = lru_cache(_RESIZED_PICTURES_KEPT)(self._resize)
        self._halved = lru_cache(_PHOTOS_KEPT)(self._halve)
        self._colour_settings = cache(self._find_colour_settings)
        self._size_as_loaded = cache(self._find_size_as_loaded)
        self._size_after = cache(self._find_size_after)
        self.photo_size = cache(self._find_photo_size)

    def _find_photo_size(self, pixel_faults: tuple[Suspect, ...]) -> Pair:
        steps = _before_resize(pixel_faults)
        without_edits = tuple(step for step in steps if not edits_of(step.changes))
        size = self._size_as_loaded(without_edits)
        for step in steps:  # A turn has come first here, which gives the same size.
            # Most edits keep the size, and a small picture shows that quickly.
            if self._size_after(step, _TRIAL_SIZE) != _TRIAL_SIZE:
                size = self._size_after(step, size)
        return size

    def _find_size_as_loaded(self, steps: tuple[Suspect, ...]) -> Pair:
        return self._halved(LoadingSuspects(steps, AS_GIVEN), 0).shape[1:]

    def _find_size_after(self, suspect: Suspect, size: Pair) -> Pair:
        photo = self._baseline.picture
        black = photo._replace(pixels=np.zeros((*size, photo.pixels.shape[2]), photo.pixels.dtype))
        self._budget.spend(black.pixels.size)
        return edited(black, suspect.changes, is_after_resize=False).shape[1:]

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
        work = sum(edit.work for edit in edits_of(changes) if edit.is_after_resize)
        self._budget.spend(picture.pixels.size * max(work, 1))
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
        if size != picture.shape[1:]:
            values = prod(size) * picture.shape[0]
            if method not in _SKIPPING_RESAMPLERS:
                values += picture.pixels.size
            self._budget.spend(_WORK_PER_RESIZED_VALUE * values)
        return resize_and_crop(
            picture, replace(self._colour_settings(loading), resize=size, resample=method)
        )

    def _halve(self, loading: LoadingSuspects, times: int) -> Picture:
        if not times:
            return self._load(loading)
        picture = self._halved(loading, times - 1)
        self._budget.spend(picture.pixels.size)
        _, height, width = picture.shape
        halving = replace(
            self._colour_settings(loading), resize=(height // 2, width // 2), resample="opencv-area"
        )
        return resize_and_crop(picture, halving)

    def _load(self, loading: LoadingSuspects) -> Picture:
        """An edit starts from the photo as the steps before it leave it, which many edits share."""
        steps = loading.steps
        if not steps:
            return self._baseline.photo({})
        if edits := edits_of(steps[-1].changes):
            picture = self._halved(loading._replace(steps=steps[:-1]), 0)
            picture = edited(picture, steps[-1].changes, is_after_resize=False)
            work = sum(edit.work for edit in edits)
        else:
            changes = changes_of(steps)
            picture = self._baseline.photo(changes)
            work = _WORK_PER_TURNED_VALUE + sum(edit.work for edit in edits_of(changes))
        self._budget.spend(work * picture.pixels.size)
        return picture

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
