"""Finding the geometry: likely guesses first, and from the best of them one change at a time."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from math import inf, prod

from rgbconv_cli.commands.diagnose import framings, placements, suspects
from rgbconv_cli.commands.diagnose.explained import CLEARLY, rank
from rgbconv_cli.commands.diagnose.framings import Framing
from rgbconv_cli.commands.diagnose.guesses import SKETCH, Guess, Judge, Weights
from rgbconv_cli.commands.diagnose.observed import Observed
from rgbconv_cli.commands.diagnose.placements import Placement
from rgbconv_cli.commands.diagnose.suspects import AS_GIVEN, Suspect, cost_of
from rgbconv_cli.engine.resampling import keeps_fractions
from rgbconv_cli.model.geometry import Pair

SECONDS = 30
_PROMISING, _GOOD_ENOUGH = 0.85, 0.01
_READINGS_KEPT = 4
_SMALLEST_RESIZE = 6  # A smaller result says too little about a resize.
_MOST_RESIZED = _MOST_MIXED_UP = 4_200_000  # Pixels.


class Search:
    def __init__(self, judge: Judge, readings: list[Observed]) -> None:
        self.judge, self.readings = judge, readings
        picture, given, is_image = judge.case.picture, judge.given, judge.reads_image
        self.turns = suspects.orientations(picture)
        self.backgrounds = suspects.backgrounds(picture, given)
        self.axes = suspects.axes(given) if is_image else [AS_GIVEN]
        self.resamplers = suspects.resamplers(given)
        self.endings = suspects.endings(judge.conv) if judge.has_weights else [AS_GIVEN]
        self.deadline = time.monotonic() + SECONDS
        self._placements: dict[object, list[Placement]] = {}

    def best(self) -> Guess | None:
        best: Guess | None = None
        for seeds in (self._as_framed, self._resized, self._rarer, self._zoomed):
            tried = self._until_exact(seeds())
            if len(self.readings) > _READINGS_KEPT and tried and self._score(tried[0]) < _PROMISING:
                self.readings = list(dict.fromkeys(one.observed for one in tried))[:_READINGS_KEPT]
            for seed in tried[:2]:
                if self._score(seed) < min(_PROMISING, 5 * self._score(best)):
                    found = self._descend(seed)
                    if self._score(found) < min(0.7, 2 * self._score(best)):
                        best = self._better(best, self._polish(found))
                if best and self._score(best) <= max(_GOOD_ENOUGH, self.judge.floor(best.observed)):
                    return best
        return best

    def variants(self, best: Guess) -> list[Guess]:
        """The guesses that look the same away from the edges, or whatever the values."""
        found = []
        for guess in dict.fromkeys([best, self._pruned(best)]):
            moved = self._other_placements(guess, any_size=guess.framing.kind == "crop")
            rounded = [guess.framing, Framing(), *framings.roundings(guess.framing)]
            rounded = [one for one in rounded if one.resized in (guess.framing.resized, (0, 0))]
            found += [one._replace(framing=it) for one in [guess, *moved] for it in rounded]
            for one in [guess, *self._other_placements(guess, any_size=False)]:
                found += self._other_weights(one)
        limit = CLEARLY**2 * self._score(best)
        distinct: dict[object, Guess] = {}
        for guess in found:
            if self._score(guess) <= limit and (how := self.judge.preparation(guess)):
                geometry = (
                    framings.geometry(how, self.judge.photo(guess)),
                    guess.framing.kind == "box",
                )
                distinct.setdefault((geometry, guess._replace(framing=Framing())), guess)
        return sorted(distinct.values(), key=self._rank)

    def is_sure_of_resampling(self, guess: Guess) -> bool:
        family = self._name(guess.resample).removesuffix("-float")
        others = (one for one in self._whole_resamplers() if self._name(one) != family)
        least = CLEARLY * self._score(guess)
        return all(self._score(guess._replace(resample=one)) > least for one in others)

    def plausible_endings(self, observed: Observed) -> list[Suspect]:
        low, high = observed.some.min(), observed.some.max()

        def could_give(ending: Suspect) -> bool:
            name, bounds = self.judge.activation(ending) or ("none", ())
            if name.startswith("uint8"):
                return bool(observed.is_whole and low >= 0 and high <= 255)
            is_possible = {"relu": low == 0, "abs": low >= 0, "clip": bounds[1:] == (high,)}
            return bool(is_possible.get(name, True))

        return [one for one in self.endings if one is AS_GIVEN or could_give(one)]

    # Where to start.

    def _starts(
        self, *, every_weights: bool
    ) -> Iterator[tuple[Observed, Weights, Suspect, Suspect]]:
        for observed in self.readings:
            fitting = [
                w for w in self.judge.readings_of_weights if len(w.filters) == len(observed.values)
            ]
            shapes = {one.filters.shape: one for one in reversed(fitting)}
            # The other endings only cut values off, which scoring allows for.
            endings = [
                one
                for one in self.plausible_endings(observed)
                if one is AS_GIVEN
                or (one.flags["activation"] == "abs" and (observed.some == 0).mean() < 0.3)
                or (one.flags["activation"] == "none" and self.judge.conv.activation)
            ]
            for weights in fitting:
                if every_weights or shapes[weights.filters.shape] is weights:
                    yield from ((observed, weights, *rest) for rest in product(self.turns, endings))

    def _as_framed(self, axes: Suspect = AS_GIVEN) -> list[Guess]:
        seeds = []
        for observed, weights, turn, ending in self._starts(every_weights=axes is AS_GIVEN):
            size = self.judge.given.framed(self.judge.case.size_for(turn.flags))
            if axes.flags.get("axes") == "swapped":
                size = size[::-1]
            if axes is AS_GIVEN or prod(size) <= _MOST_MIXED_UP:
                seeds += [
                    Guess(
                        observed,
                        weights,
                        one,
                        Framing(),
                        self.resamplers[0],
                        turn,
                        AS_GIVEN,
                        axes,
                        ending,
                    )
                    for one in self._on_size(observed, weights, size)
                ]
        return sorted(seeds, key=self._cost)

    def _resized(
        self,
        strides: Iterable[Pair] = (),
        axes: Suspect = AS_GIVEN,
        *,
        most: int = 4,
        every_weights: bool = False,
    ) -> Iterator[Guess]:
        for observed, weights, turn, ending in self._starts(every_weights=every_weights):
            for stride in strides or [weights.conv.window.stride]:
                for placement in self._on_any_size(observed, weights, stride)[:most]:
                    guess = Guess(observed, weights, placement, turn=turn, axes=axes, ending=ending)
                    for framing in framings.usual(self.judge.photo(guess), guess.size):
                        yield guess._replace(framing=framing)

    def _rarer(self) -> Iterator[Guess]:
        for axes in self.axes[1:]:
            yield from self._as_framed(axes)
            yield from self._resized(axes=axes, most=1)
        if self.judge.has_weights:
            yield from self._resized([(2, 2), (1, 1), (4, 4)], most=3)
            yield from self._resized(most=1, every_weights=True)

    def _zoomed(self) -> Iterator[Guess]:
        for guess in self._resized(most=1):
            if guess.framing.kind == "squash":
                yield from self._zooms(guess)

    def _on_size(self, observed: Observed, weights: Weights, size: Pair) -> list[Placement]:
        key = weights.conv.window, observed.size, size
        if key not in self._placements:
            found = placements.on_size(weights.conv.window, size, observed.size)
            self._placements[key] = self._allowed(found)
        return self._placements[key]

    def _on_any_size(self, observed: Observed, weights: Weights, stride: Pair) -> list[Placement]:
        key = weights.conv.window, observed.size, "any", stride
        if key not in self._placements:
            found = self._allowed(
                placements.on_any_size(weights.conv.window, stride, observed.size)
            )
            may_resize = self.judge.reads_image and min(observed.size) >= _SMALLEST_RESIZE
            self._placements[key] = [
                p for p in found if may_resize and prod(p.size) <= _MOST_RESIZED
            ]
        return self._placements[key]

    def _allowed(self, found: Iterable[Placement]) -> list[Placement]:
        distinct = {
            (one.size, one.sweep.sides[:2], one.sweep[0].stride, one.sweep[1].stride): one
            for one in reversed(list(found))
        }
        return [
            one
            for one in reversed(distinct.values())
            if self.judge.has_weights or one.stride is one.padding is AS_GIVEN
        ]

    # How to go on.

    def _descend(self, guess: Guess) -> Guess:
        moves: list[Callable[[Guess], Iterable[Guess]]] = [
            self._other_loadings,
            self._other_weights,
            lambda one: self._other_placements(one, any_size=True),
            self._other_framings,
            self._nearby_framings,
        ]
        guess = self._climb(
            guess._replace(resample=SKETCH) if not self._is_exact(guess) else guess, moves
        )
        if self.judge.resizes(guess) and self._score(guess) > 0.25:
            guess = self._climb(guess, [self._zooms, *moves])
        return guess

    def _polish(self, guess: Guess) -> Guess:
        """With the real resamplers, which take far longer on a large photo."""
        if self._is_exact(guess) and guess.resample is not SKETCH:
            return guess
        if not self.judge.resizes(guess):
            return guess._replace(resample=self.resamplers[0])
        guess = self._until_exact(guess._replace(resample=one) for one in self._whole_resamplers())[
            0
        ]
        if self._score(guess) > 0.03:
            zoomed = self._climb(
                guess._replace(resample=SKETCH), [self._zooms, self._nearby_framings]
            )
            guess = self._better(guess, zoomed._replace(resample=guess.resample))
            guess = self._climb(guess, [self._nearby_framings, self._other_resamplers])
        return self._climb(guess, [self._other_resamplers, self._other_loadings])

    def _climb(self, guess: Guess, moves: list[Callable[[Guess], Iterable[Guess]]]) -> Guess:
        while True:
            before = guess
            for move in moves:
                guess = self._until_exact([guess, *([] if self._is_exact(guess) else move(guess))])[
                    0
                ]
            if guess == before:
                return guess

    def _pruned(self, guess: Guess) -> Guess:
        """Without what does not clearly help."""
        limit = CLEARLY * self._score(guess)
        for change in (
            {"background": AS_GIVEN},
            {"turn": AS_GIVEN},
            {"axes": AS_GIVEN},
            {"resample": self.resamplers[0]},
        ):
            simpler = guess._replace(**change)  # type: ignore[arg-type]
            guess = simpler if self._score(simpler) <= limit else guess
        for simpler in [] if self._is_exact(guess) else self._other_framings(guess):
            if (
                simpler.framing.kind in ("given", guess.framing.kind)
                and self._score(simpler._replace(resample=SKETCH))
                <= CLEARLY * self._score(guess._replace(resample=SKETCH))
                and self._score(simpler) <= limit
            ):
                return simpler
        return guess

    def _other_loadings(self, guess: Guess) -> Iterator[Guess]:
        yield from (guess._replace(background=one) for one in self.backgrounds)
        yield from (guess._replace(turn=one) for one in self.turns)

    def _other_weights(self, guess: Guess) -> Iterator[Guess]:
        for weights in self.judge.readings_of_weights:
            if weights.filters.shape == guess.weights.filters.shape:
                yield guess._replace(weights=weights)

    def _other_placements(self, guess: Guess, *, any_size: bool) -> list[Guess]:
        observed, weights, (size, sweep, *_) = guess[:3]
        found = self._on_size(observed, weights, size)
        if any_size:
            stride = sweep.rows.stride, sweep.columns.stride
            found = found + self._on_any_size(observed, weights, stride)
        distinct = {(one.size, one.sweep): one for one in reversed(found)}
        distinct.pop((size, sweep), None)
        return [guess._replace(placement=one) for one in reversed(distinct.values())]

    def _other_framings(self, guess: Guess) -> Iterator[Guess]:
        for framing in (
            framings.usual(self.judge.photo(guess), guess.size) if self._may_resize(guess) else ()
        ):
            yield guess._replace(framing=framing)

    def _nearby_framings(self, guess: Guess) -> Iterator[Guess]:
        yield from (guess._replace(framing=one) for one in framings.roundings(guess.framing))
        for framing in framings.neighbours(guess.framing, self.judge.photo(guess)):
            yield guess._replace(framing=framing)

    def _zooms(self, guess: Guess) -> Iterator[Guess]:
        for framing in (
            framings.zooms(self.judge.photo(guess), guess.size) if self._may_resize(guess) else ()
        ):
            yield guess._replace(framing=framing)

    def _other_resamplers(self, guess: Guess) -> Iterator[Guess]:
        """Those on floats are slow, and are tried only where their kin fits best."""
        name = self._name(guess.resample)
        kin = [f"{name}-float"]
        if self._score(guess) > 0.02:
            kin += ["align-corners", "asymmetric"]
        yield from (
            guess._replace(resample=one) for one in self.resamplers if self._name(one) in kin
        )
        yield from (guess._replace(resample=one) for one in self._whole_resamplers())

    def _whole_resamplers(self) -> list[Suspect]:
        return [
            one for one in self.resamplers if not keeps_fractions(self._name(one)) or not one.flags
        ]

    def _name(self, resample: Suspect) -> str:
        return str(resample.flags.get("resample", self.judge.given.resample))

    def _may_resize(self, guess: Guess) -> bool:
        is_in_range = (
            min(guess.observed.size) >= _SMALLEST_RESIZE and prod(guess.size) <= _MOST_RESIZED
        )
        return self.judge.reads_image and is_in_range

    # How to compare.

    def _until_exact(self, guesses: Iterable[Guess]) -> list[Guess]:
        """Best first."""
        tried = []
        for guess in guesses:
            tried.append(guess)
            if self._is_exact(guess) or time.monotonic() > self.deadline:
                break
        return sorted(dict.fromkeys(tried), key=self._rank)

    def _is_exact(self, guess: Guess) -> bool:
        return self._score(guess) <= self.judge.floor(guess.observed)

    def _score(self, guess: Guess | None) -> float:
        return self.judge.score(guess) if guess else inf

    def _better(self, old: Guess | None, new: Guess) -> Guess:
        return min(old, new, key=self._rank) if old else new

    def _rank(self, guess: Guess) -> float:
        """Simplicity only breaks ties here. It counts in full once the values are known."""
        return rank(self._score(guess), self._cost(guess) / 10)

    def _cost(self, guess: Guess) -> float:
        own = guess.turn, guess.background, guess.axes, guess.ending, *guess.placement[2:]
        framing = guess.framing
        oddness = (
            (framing.kind != "given") + (framing.anchor != "centre") / 4 + framing.truncates / 4
        )
        return cost_of((*own, *guess.weights.suspects, guess.weights.grey)) + oddness
