"""Which guesses there are: those to start from, and those that lie next to one."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product
from math import prod
from typing import Any

from rgbconv_cli.diagnosis import framings, placements, suspects
from rgbconv_cli.diagnosis.framings import Framing
from rgbconv_cli.diagnosis.guesses import Guess, Judge
from rgbconv_cli.diagnosis.observed import Observed
from rgbconv_cli.diagnosis.placements import Placement
from rgbconv_cli.diagnosis.suspects import AS_GIVEN, Suspect
from rgbconv_cli.diagnosis.weights import Weights
from rgbconv_cli.images.resampling import ON_A_GRID, keeps_fractions
from rgbconv_cli.planning.geometry import Pair

_SMALLEST_RESIZE = 6  # A smaller result says too little about a resize.
_MOST_PIXELS = 4_200_000  # Of a tensor that may have been resized, or scrambled.
_USUAL_STRIDES = [(2, 2), (1, 1), (4, 4)]

Start = tuple[Observed, Weights, dict[str, Any]]  # With a guess's orientation, alpha and ending.


class Moves:
    def __init__(self, judge: Judge, readings: list[Observed]) -> None:
        self.judge, self.readings = judge, readings
        picture, given = judge.case.picture, judge.given
        self.turns = suspects.orientations(picture)
        self.backgrounds = suspects.backgrounds(picture, given)
        self.axes = suspects.axes(given) if judge.reads_image else [AS_GIVEN]
        self.resamplers = suspects.resamplers(given)
        self.endings = suspects.endings(judge.conv) if judge.has_weights else [AS_GIVEN]
        self._on_size = cache(lambda *sizes: self._allowed(placements.on_size(*sizes)))
        self._on_any_size = cache(lambda *sizes: self._allowed(placements.on_any_size(*sizes)))

    def as_framed(self, axes: Suspect = AS_GIVEN) -> list[Guess]:
        """The image at the size that the user gave it; simplest first."""
        seeds = []
        for observed, weights, rest in self._starts(every_weights=axes is AS_GIVEN):
            size = self.judge.given.framed(self.judge.case.size_for(rest["turn"].flags))
            if axes.flags.get("axes") == "swapped":
                size = size[::-1]
            elif axes is not AS_GIVEN and prod(size) > _MOST_PIXELS:
                continue
            for placement in self._on_size(weights.conv.window, size, observed.size):
                guess = Guess(observed, weights, placement, axes=axes, **rest)
                seeds.append(guess._replace(resample=self.resamplers[0]))
        return sorted(seeds, key=lambda guess: guess.cost)

    def resized(self) -> Iterator[Guess]:
        for guess in self._of_any_size(4):
            yield from self.other_framings(guess)

    def rarer(self) -> Iterator[Guess]:
        for axes in self.axes[1:]:
            yield from self.as_framed(axes)
            for guess in self._of_any_size(2):
                yield from self.other_framings(guess._replace(axes=axes))
        for guess in self._of_any_size(2, _USUAL_STRIDES):
            # A stride that undoes an enlargement would let any small filter pass for none.
            if prod(guess.size) < prod(self.judge.photo(guess)):
                yield from self.other_framings(guess)
        for guess in self._of_any_size(1, every_weights=True):
            yield from self.other_framings(guess)

    def zoomed(self) -> Iterator[Guess]:
        for guess in self._of_any_size(2):
            yield from self.zooms(guess)
        for guess in self._of_any_size(1):
            for axes in self.axes[1:2]:
                yield from self.zooms(guess._replace(axes=axes))

    def other_loadings(self, guess: Guess) -> Iterator[Guess]:
        yield from (guess._replace(background=one) for one in self.backgrounds)
        yield from (guess._replace(turn=one) for one in self.turns)

    def other_scramblings(self, guess: Guess) -> list[Guess]:
        """They differ only in which channel's mean and std each value gets."""
        kin = [one for one in self.axes if one.flags.get("axes") in ("reshaped", "reshaped-first")]
        return [guess._replace(axes=one) for one in kin if guess.axes in kin]

    def other_weights(self, guess: Guess) -> Iterator[Guess]:
        for weights in self.judge.readings_of_weights:
            if weights.filters.shape == guess.weights.filters.shape:
                yield guess._replace(weights=weights)

    def other_paddings(self, guess: Guess) -> list[Guess]:
        found = self._on_size(guess.weights.conv.window, guess.placement.size, guess.observed.size)
        found = [one for one in found if one.step == guess.placement.step]
        if guess.framing.kind == "crop":  # A shifted window would mimic a shifted crop.
            found = [one for one in found if one.padding.cost < placements.SHIFTED]
        return [guess._replace(placement=one) for one in found if one.key != guess.placement.key]

    def other_sizes(self, guess: Guess) -> list[Guess]:
        window, stride = guess.weights.conv.window, guess.placement.step
        found = self._on_any_size(window, stride, guess.observed.size)
        return [guess._replace(placement=one) for one in found if one.size != guess.placement.size]

    def other_framings(self, guess: Guess) -> list[Guess]:
        return self._framed(guess, framings.usual(self.judge.photo(guess), guess.size))

    def nearby_framings(self, guess: Guess) -> list[Guess]:
        return self._framed(guess, framings.neighbours(guess.framing, self.judge.photo(guess)))

    def other_roundings(self, guess: Guess) -> list[Guess]:
        return self._framed(guess, framings.roundings(guess.framing, self.judge.photo(guess)))

    def zooms(self, guess: Guess) -> list[Guess]:
        return self._framed(guess, framings.zooms(self.judge.photo(guess), guess.size))

    def usual_resamplers(self, guess: Guess) -> list[Guess]:
        usual = (one for one in self.resamplers if not keeps_fractions(self.method(one)))
        return [guess._replace(resample=one) for one in dict.fromkeys([self.resamplers[0], *usual])]

    def resamplers_on_floats(self, guess: Guess) -> list[Guess]:
        """They are slow, so each is tried only where its kin fits best."""
        kin = [f"{self.method(guess.resample)}-float"]
        if self.judge.score(guess) > 0.02 or self.method(guess.resample) == "opencv-nearest":
            kin += ON_A_GRID
        return [guess._replace(resample=one) for one in self.resamplers if self.method(one) in kin]

    def method(self, resample: Suspect) -> str:
        return str(resample.flags.get("resample", self.judge.given.resample))

    def plausible_endings(self, observed: Observed) -> list[Suspect]:
        low, high = observed.some.min(), observed.some.max()

        def could_give(ending: Suspect) -> bool:
            name, bounds = self.judge.activation(ending) or ("none", ())
            if name.startswith("uint8"):
                return bool(observed.is_whole and low >= 0 and high <= 255)
            is_possible = {"relu": low == 0, "abs": low >= 0, "clip": bounds[1:] == (high,)}
            return bool(is_possible.get(name, True))

        return [one for one in self.endings if one is AS_GIVEN or could_give(one)]

    def _starts(self, *, every_weights: bool) -> Iterator[Start]:
        for observed in self.readings:
            # Other activations only cut values off, which the score allows for.
            bending = ["none"] if self.judge.conv.activation else []
            if (observed.some == 0).mean() < (0.3 if observed.is_whole else 0.05):
                bending.append("abs")
            endings = [AS_GIVEN]
            endings += [
                one
                for one in self.plausible_endings(observed)[1:]
                if one.flags["activation"] in bending
            ]
            shapes = set()
            for weights in self.judge.readings_of_weights:
                is_new = weights.filters.shape not in shapes
                is_wanted = is_new or (every_weights and not weights.grey.flags)
                if is_wanted and len(weights.filters) == len(observed.values):
                    shapes.add(weights.filters.shape)
                    for turn, behind, ending in product(self.turns, self.backgrounds, endings):
                        rest = {"turn": turn, "background": behind, "ending": ending}
                        yield observed, weights, rest

    def _of_any_size(
        self, most: int, strides: Iterable[Pair] = (), *, every_weights: bool = False
    ) -> Iterator[Guess]:
        for observed, weights, rest in self._starts(every_weights=every_weights):
            window = weights.conv.window
            for stride in strides or [window.stride]:
                for placement in self._on_any_size(window, stride, observed.size)[:most]:
                    yield Guess(observed, weights, placement, **rest)

    def _framed(self, guess: Guess, choices: Iterable[Framing]) -> list[Guess]:
        is_too_small = min(guess.observed.size) < _SMALLEST_RESIZE
        if is_too_small or prod(guess.size) > _MOST_PIXELS or not self.judge.reads_image:
            return []
        return [guess._replace(framing=one) for one in choices]

    def _allowed(self, found: Iterable[Placement]) -> list[Placement]:
        distinct: dict[object, Placement] = {}
        for one in found:
            if self.judge.has_weights or one.stride is one.padding is AS_GIVEN:
                distinct.setdefault(one.key, one)
        return list(distinct.values())
