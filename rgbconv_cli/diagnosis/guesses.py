"""One choice of all that is discrete about a convolution of the image, and how well it fits."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from math import inf, prod
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis import fitting, framings, scalings, suspects
from rgbconv_cli.diagnosis.case import UNCHANGED, Case
from rgbconv_cli.diagnosis.fitting import Fitting, Known
from rgbconv_cli.diagnosis.framings import Framing
from rgbconv_cli.diagnosis.observed import Observed
from rgbconv_cli.diagnosis.patches import Sample, Terms, dense, sample, taps_under, terms_of
from rgbconv_cli.diagnosis.pictures import SKETCH, Pictures
from rgbconv_cli.diagnosis.placements import Placement
from rgbconv_cli.diagnosis.suspects import AS_GIVEN, Suspect, cost_of
from rgbconv_cli.diagnosis.weights import Weights, conv_of, readings_of_weights
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.images.prepare import value_scale
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kernel import KernelSpec
from rgbconv_cli.options.request import read_request
from rgbconv_cli.planning.geometry import Border, Pair
from rgbconv_cli.planning.layers import Activation

_POSITIONS, _FEWEST_POSITIONS, _TAPS = 160, 48, 200_000
_FEWEST_INSIDE = 8  # With fewer positions clear of the padding, each border has to be tried.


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
        own = self.turn, self.background, self.axes, self.ending, *self.placement.suspects
        return cost_of((*own, *self.weights.suspects, self.weights.grey)) + self.framing.cost


class Judge:
    """Nearby guesses share most of their work, so nearly every step here is remembered."""

    def __init__(self, case: Case, *, reads_image: bool) -> None:
        assert isinstance(case.subject, KernelSpec)
        self.case, self.reads_image = case, reads_image
        self.given = case.preparation({})
        self.has_weights = case.subject.conv is not UNCHANGED
        self.conv, self.pictures = conv_of(case), Pictures(case)
        self.readings_of_weights = readings_of_weights(case, reads_image=reads_image)
        self.score, self.floor = cache(self._score), cache(self._floor)
        self.known, self.activation = cache(self._known), cache(self._activation)
        self._framed, self._undone = cache(self._frame), cache(self._undo)
        self._sample, self._columns = cache(sample), cache(self._columns_of)
        self._taps = lru_cache(32)(taps_under)

    def photo(self, guess: Guess) -> Pair:
        return self.case.size_for(guess.turn.flags)

    def preparation(self, guess: Guess) -> Preparation | None:
        return self._framed(guess.framing, self.photo(guess), guess.size)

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
        at, is_colour = self.sample(guess), self.known(weights.channels).is_colour
        gains = weights.channels if is_colour else 1
        axes = str(guess.axes.flags.get("axes", self.given.axes or "")) or None
        taps = self._taps(at, guess.placement.sweep, weights.channels, gains, axes, border)
        resample = guess.resample if self.resizes(guess) else AS_GIVEN
        loading = guess.turn, guess.background, weights.grey
        pixels, white = self.pictures.pixels(loading, how, resample, weights.channels, is_colour)
        shown = None
        if how.letterbox and guess.framing.kind == "box":
            (top, left), (height, width) = how.corner(photo), how.resized(photo)
            shown = range(-top, height - top), range(-left, width - left)
        return terms_of(pixels, white, taps, self._columns(weights, at), shown)

    def _columns_of(self, weights: Weights, at: Sample) -> Array:
        return dense(weights.filters, weights.channels, at.maps)

    def _frame(self, framing: Framing, photo: Pair, size: Pair) -> Preparation | None:
        return framing.preparation(photo, size, self.given)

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
