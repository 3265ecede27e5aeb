"""One choice of all that is discrete about a convolution of the image, and how well it fits."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from math import inf, prod
from typing import NamedTuple

import numpy as np

from rgbconv_cli.commands.diagnose import fitting, framings, scalings, suspects
from rgbconv_cli.commands.diagnose.case import UNCHANGED, Case
from rgbconv_cli.commands.diagnose.fitting import Fitting, Known
from rgbconv_cli.commands.diagnose.framings import Framing
from rgbconv_cli.commands.diagnose.observed import Observed
from rgbconv_cli.commands.diagnose.patches import Sample, Terms, dense, sample, taps_under, terms_of
from rgbconv_cli.commands.diagnose.placements import Placement
from rgbconv_cli.commands.diagnose.suspects import AS_GIVEN, Suspect, cost_of, flags_of
from rgbconv_cli.engine.forward import applied_weights
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.engine.prepare import frame, to_tensor, value_scale
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.model.frozen import Frozen
from rgbconv_cli.model.geometry import Border, Pair
from rgbconv_cli.model.layers import Activation, Conv
from rgbconv_cli.settings.image import Preparation
from rgbconv_cli.settings.kernel import KernelSpec
from rgbconv_cli.settings.request import read_request

_POSITIONS, _FEWEST_POSITIONS, _TAPS = 160, 48, 200_000
_FEWEST_INSIDE = 8  # With fewer positions clear of the padding, each border has to be tried.
# A quick resize that resembles them all, for as long as the geometry is open.
SKETCH = Suspect(flags={"resample": "opencv-linear"})


class Weights(Frozen):
    """One way to read the kernel, and to meet the image's channels."""

    suspects: tuple[Suspect, ...]
    grey: Suspect
    conv: Conv
    channels: int
    filters: Array
    bias: Array


class Guess(NamedTuple):
    observed: Observed
    weights: Weights
    placement: Placement
    framing: Framing = Framing()
    resample: Suspect = SKETCH
    turn: Suspect = AS_GIVEN
    background: Suspect = AS_GIVEN
    axes: Suspect = AS_GIVEN
    ending: Suspect = AS_GIVEN

    @property
    def size(self) -> Pair:
        """Of the framed picture."""
        height, width = self.placement.size
        return (width, height) if self.axes.flags.get("axes") == "swapped" else (height, width)

    @property
    def cost(self) -> float:
        own = self.turn, self.background, self.axes, self.ending, *self.placement[2:]
        return cost_of((*own, *self.weights.suspects, self.weights.grey)) + self.framing.cost


class Judge:
    """Nearby guesses share most of their work, so nearly every step here is remembered."""

    def __init__(self, case: Case, *, reads_image: bool) -> None:
        assert isinstance(case.subject, KernelSpec)
        self.case, self.reads_image = case, reads_image
        self.given = case.preparation({})
        self.has_weights = case.subject.conv is not UNCHANGED
        self.conv = self._conv(())
        self.readings_of_weights = self._readings_of_weights(case.subject)
        self.score, self.known, self.floor = (
            cache(self._score),
            cache(self._known),
            cache(self._floor),
        )
        self.framed, self.activation = cache(self._framed), cache(self._activation)
        self._sample, self._columns = cache(sample), cache(self._columns_of)
        self._taps, self._resized = lru_cache(32)(taps_under), lru_cache(32)(self._resize)
        self._pixels, self._halved = lru_cache(8)(self._pixels_of), cache(self._halve)
        self._undone = cache(self._undo)

    def photo(self, guess: Guess) -> Pair:
        return self.case.size_for(guess.turn.flags)

    def preparation(self, guess: Guess) -> Preparation | None:
        return self.framed(guess.framing, self.photo(guess), guess.size)

    def resizes(self, guess: Guess) -> bool:
        how, photo = self.preparation(guess), self.photo(guess)
        return bool(how and how.resized(photo) != photo)

    def suspects(self, guess: Guess, fill: tuple[float, ...] = ()) -> tuple[Suspect, ...]:
        """Those of the picture. `fill` is a letterbox's."""
        how, own = self.preparation(guess), self.case.subject.preparation
        assert how
        if fill and how.letterbox:
            how = replace(how, letterbox=how.letterbox._replace(fill=fill))
        framing = framings.as_suspect(how, self.photo(guess), self.given, own)
        resample = guess.resample if self.resizes(guess) else AS_GIVEN
        return guess.turn, guess.background, guess.weights.grey, framing, resample, guess.axes

    def fitting(self, guess: Guess, border: Border | None) -> Fitting:
        """Without a border, the edges are left out."""
        at, weights = self.sample(guess), guess.weights
        return Fitting(
            self._terms(guess, border or "zeros"),
            at.values,
            weights.bias[at.maps],
            self.activation(guess.ending),
            self.known(weights.channels),
            with_edges=bool(border),
        )

    def sample(self, guess: Guess) -> Sample:
        taps = guess.weights.channels * prod(guess.weights.conv.window.size)
        return self._sample(guess.observed, min(max(_TAPS // taps, _FEWEST_POSITIONS), _POSITIONS))

    def _floor(self, observed: Observed) -> float:
        """The error that rounding alone would leave."""
        values = self._sample(observed, _POSITIONS).values
        used = np.isfinite(values)
        rounding = observed.rounding.of(values[used]) * 0.7 + 2e-6 * np.abs(values[used])
        spread = fitting.spread_of(values, used)
        return 3e-5 + (float(np.sqrt(np.square(rounding).mean())) / spread if spread else 0)

    def _score(self, guess: Guess) -> float:
        """The error that is left when the values may be anything."""
        if not self.preparation(guess):
            return inf
        ending, error = self.activation(guess.ending), None
        if not (ending and ending.name == "abs"):
            told = self._undone(self.sample(guess), ending)
            error = fitting.loosest_error(self._terms(guess, "zeros"), *told)
        if error is None:
            is_inside = self._terms(guess, "zeros").is_inside
            has_room = is_inside.sum() >= _FEWEST_INSIDE or is_inside.all()
            borders = [None] if has_room else [self.conv.border, "zeros", "replicate", "reflect"]
            error = min(self.fitting(guess, border).errors.min() for border in borders)
        return max(float(error), self.floor(guess.observed)) if error < inf else inf

    def _undo(self, at: Sample, ending: Activation | None) -> tuple[Array, Array]:
        return fitting.undone(at.values, ending, may_clip=self.has_weights)

    def _terms(self, guess: Guess, border: Border) -> Terms:
        how, photo, weights = self.preparation(guess), self.photo(guess), guess.weights
        assert how
        at, gains = self.sample(guess), len(self.known(weights.channels).transforms[0]) // 2
        axes = str(guess.axes.flags.get("axes", self.given.axes or "")) or None
        taps = self._taps(at, guess.placement.sweep, weights.channels, gains, axes, border)
        resample = guess.resample if self.resizes(guess) else AS_GIVEN
        loading = guess.turn, guess.background, weights.grey
        pixels, white = self._pixels(loading, how, resample, weights.channels)
        shown = None
        if how.letterbox and guess.framing.kind == "box":
            (top, left), (height, width) = how.corner(photo), how.resized(photo)
            shown = range(-top, height - top), range(-left, width - left)
        return terms_of(pixels, white, taps, self._columns(weights, at), shown)

    def _columns_of(self, weights: Weights, at: Sample) -> Array:
        return dense(weights.filters, weights.channels, at.maps)

    def _framed(self, framing: Framing, photo: Pair, size: Pair) -> Preparation | None:
        return framing.preparation(photo, size, self.given)

    def _pixels_of(
        self, loading: tuple[Suspect, ...], how: Preparation, resample: Suspect, channels: int
    ) -> tuple[Array, float]:
        """Height × width × channels, and their white."""
        size = how.resized(self.case.size_for(loading[0].flags))
        picture, plain = self._resized(loading, size, resample)
        placed = replace(
            plain, resize=size, crop=how.crop, letterbox=how.letterbox, offset=how.offset
        )
        picture = frame(picture, placed)
        if not self.known(channels).is_colour:
            x = to_tensor(picture, replace(self.given, axes=None), channels)
            return np.ascontiguousarray(x.compute(1).transpose(1, 2, 0)), 1
        x = to_tensor(picture, plain, channels)
        planes = Tensor(x.stored, x.conversions).compute(1) if x.conversions else x.stored
        return np.ascontiguousarray(planes.transpose(1, 2, 0)), picture.white or 1

    def _resize(
        self, loading: tuple[Suspect, ...], size: Pair, resample: Suspect
    ) -> tuple[Picture, Preparation]:
        times, photo = 0, self.case.size_for(loading[0].flags)
        while (
            resample is SKETCH
            and photo[0] >> times + 1 >= size[0]
            and photo[1] >> times + 1 >= size[1]
        ):
            times += 1
        picture, plain = self._halved(loading, times)
        method = str(resample.flags.get("resample", self.given.resample))
        return frame(picture, replace(plain, resize=size, resample=method)), plain

    def _halve(self, loading: tuple[Suspect, ...], times: int) -> tuple[Picture, Preparation]:
        """With the steps that come before any resizing."""
        if times:
            picture, plain = self._halved(loading, times - 1)
            size = picture.shape[1] // 2, picture.shape[2] // 2
            return frame(picture, replace(plain, resize=size, resample="opencv-area")), plain
        how = self.case.preparation(flags_of(loading))
        plain = Preparation(alpha=how.alpha, gray=how.gray, linear=how.linear, values="raw")
        return self.case.picture_for(flags_of(loading)), plain

    def _known(self, channels: int) -> Known:
        picture, biases = self.case.picture, suspects.biases(self.conv)
        if not self.reads_image or channels not in (1, 3):
            return fitting.plain(biases)
        named, transforms = [], []
        for scaling in scalings.well_known(picture, self.given):
            how = self.case.preparation(scaling.flags)
            mean, std = np.array(how.mean or [0]), np.array(how.std or [1])
            if max(len(mean), len(std)) <= channels:
                with suppress(RgbconvError):  # Plain integers have no white to scale by.
                    gain = value_scale(picture, how) * (picture.white or 1) / std
                    transforms.append(
                        np.ravel([np.resize(one, channels) for one in (gain, -mean / std)])
                    )
                    named.append(scaling)
        orders = [AS_GIVEN, suspects.other_order(self.given)]
        if self.given.channel_order == "bgr" and channels == 3:
            orders.reverse()
        return Known(
            self.given, orders, named, np.array(transforms), biases, True, self.has_weights
        )

    def _activation(self, ending: Suspect) -> Activation | None:
        return read_request(ending.flags).conv.activation if ending.flags else self.conv.activation

    def _conv(self, changes: tuple[Suspect, ...]) -> Conv:
        (conv,) = self.case.recipe(flags_of(changes)).layers
        assert isinstance(conv, Conv)
        return conv

    def _readings_of_weights(self, kernel: KernelSpec) -> list[Weights]:
        """Each that differs: a symmetric kernel is not suspected of a flip."""
        found: dict[object, Weights] = {}
        spec, picture = (
            read_request(self.case.options({})).conv.over(kernel.conv),
            self.case.picture,
        )
        for grey in suspects.greys(picture, self.given) if self.reads_image else [AS_GIVEN]:
            how = self.case.preparation(grey.flags)
            for arrangement in suspects.arrangements(spec):
                with suppress(RgbconvError):  # The image, the bias or the labels rule it out.
                    conv = self._conv(arrangement)
                    # A grey input tensor has one channel or three.
                    for wanted in [
                        conv.in_channels,
                        *(
                            [3]
                            if conv.per_channel
                            and conv.in_channels is None
                            and (how.gray or picture.shape[0] == 1)
                            else []
                        ),
                    ]:
                        channels = how.tensor_shape(picture.shape, wanted)[0]
                        filters, bias = applied_weights(conv, conv.maps_from(channels))
                        weights = Weights(
                            suspects=arrangement,
                            grey=grey,
                            conv=conv,
                            channels=channels,
                            filters=filters,
                            bias=np.zeros(len(filters)) if bias is None else bias,
                        )
                        found.setdefault((grey, filters.shape, filters.tobytes()), weights)
        return list(found.values())
