"""The photo as a guess would load and frame it. Guesses share most of that, so it is remembered."""

from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from rgbconv_cli.diagnosis.case import Case
from rgbconv_cli.diagnosis.suspects import Suspect, flags_of
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.prepare import frame, to_tensor
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.planning.geometry import Pair

# A quick resize that resembles them all, for as long as the geometry is open.
SKETCH = Suspect(flags={"resample": "opencv-linear"})

Loading = tuple[Suspect, ...]  # The orientation, the background and the greying.


class Pictures:
    def __init__(self, case: Case) -> None:
        self.case, self.given = case, case.preparation({})
        self.pixels, self._resized = lru_cache(8)(self._pixels), lru_cache(32)(self._resize)
        self._halved = cache(self._halve)

    def _pixels(
        self, loading: Loading, how: Preparation, resample: Suspect, channels: int, is_colour: bool
    ) -> tuple[Array, float]:
        """Height × width × channels, and their white. Only colours are left unscaled."""
        size = how.resized(self.case.size_for(flags_of(loading)))
        picture, plain = self._resized(loading, size, resample)
        placed = replace(plain, crop=how.crop, letterbox=how.letterbox, offset=how.offset)
        picture = frame(picture, replace(placed, resize=size))
        if is_colour:
            x = to_tensor(picture, plain, channels)
            planes = Tensor(x.stored, x.conversions).compute(1) if x.conversions else x.stored
        else:
            planes = to_tensor(picture, replace(self.given, axes=None), channels).compute(1)
        white = picture.white if is_colour else None
        return np.ascontiguousarray(planes.transpose(1, 2, 0)), white or 1

    def _resize(
        self, loading: Loading, size: Pair, resample: Suspect
    ) -> tuple[Picture, Preparation]:
        height, width = self.case.size_for(flags_of(loading))
        ratio = max(min(height // size[0], width // size[1]), 1)
        picture, plain = self._halved(loading, 0)
        if resample is SKETCH:  # Greying can wait until the picture is small.
            picture, _ = self._halved(loading[:-1], ratio.bit_length() - 1)
        method = str(resample.flags.get("resample", self.given.resample))
        return frame(picture, replace(plain, resize=size, resample=method)), plain

    def _halve(self, loading: Loading, times: int) -> tuple[Picture, Preparation]:
        """With the steps that come before any resizing."""
        if times:
            picture, plain = self._halved(loading, times - 1)
            size = picture.shape[1] // 2, picture.shape[2] // 2
            return frame(picture, replace(plain, resize=size, resample="opencv-area")), plain
        how = self.case.preparation(flags_of(loading))
        plain = Preparation(alpha=how.alpha, gray=how.gray, linear=how.linear, values="raw")
        return self.case.picture_for(flags_of(loading)), plain
