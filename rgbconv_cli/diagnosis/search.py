"""Finding the geometry: likely guesses first, and from the best of them one change at a time."""

import time
from collections.abc import Callable, Iterable
from itertools import islice
from math import inf

from rgbconv_cli.diagnosis import framings
from rgbconv_cli.diagnosis.explained import CLEARLY, SECONDS, rank
from rgbconv_cli.diagnosis.framings import Framing
from rgbconv_cli.diagnosis.guesses import Guess, Judge
from rgbconv_cli.diagnosis.moves import Moves
from rgbconv_cli.diagnosis.pictures import SKETCH
from rgbconv_cli.diagnosis.suspects import AS_GIVEN

# Scores below which a guess is worth varying, worth resizing properly, and the end of the search.
_PROMISING, _LIKELY, _GOOD_ENOUGH = 0.85, 0.7, 0.015
_READINGS_KEPT = 4
_MOST_SEEDS = 700  # For each reading. A tiny result fits thousands of paddings and strides.

Move = Callable[[Guess], Iterable[Guess]]


class Search:
    def __init__(self, judge: Judge, moves: Moves) -> None:
        self.judge, self.moves = judge, moves
        self.deadline = time.monotonic() + SECONDS

    def best(self) -> Guess | None:
        best, moves = None, self.moves
        for seeds in (moves.as_framed, moves.resized, moves.rarer, moves.zoomed):
            tried = self._until_exact(islice(seeds(), _MOST_SEEDS * len(moves.readings)))
            if tried and self._score(tried[0]) < _PROMISING:
                moves.readings = list(dict.fromkeys(one.observed for one in tried))[:_READINGS_KEPT]
            for seed in tried[:2]:
                if self._score(seed) < min(_PROMISING, 5 * self._score(best)):
                    found = self._varied(seed)
                    if self._score(found) < min(_LIKELY, 4 * self._score(best)):
                        best = self._best_of([*filter(None, [best]), self._resampled(found)])
                if best and (self._score(best) <= _GOOD_ENOUGH or self._is_exact(best)):
                    return best
        return best

    def variants(self, best: Guess) -> list[Guess]:
        """The guesses that look the same away from the edges, or whatever the values."""
        found, moves, limit = [], self.moves, CLEARLY**2 * self._score(best)
        for guess in dict.fromkeys([best, self._pruned(best)]):
            padded = [guess, *moves.other_paddings(guess)]
            resized = moves.other_sizes(guess) if guess.framing.kind == "crop" else []
            for one in padded + resized:
                rounded = [one, one._replace(framing=Framing()), *moves.other_roundings(one)]
                found += [
                    it for it in rounded if it.framing.resized in (one.framing.resized, (0, 0))
                ]
            for other in moves.other_weights(guess):
                # The sketch first, since greying a large photo takes long.
                is_near = self._sketched(other) <= CLEARLY**2 * self._sketched(guess)
                if is_near and self._score(other) <= limit:
                    found += [other, *moves.other_paddings(other)]
        distinct: dict[object, Guess] = {}
        for guess in found:
            how = self.judge.preparation(guess)
            if how and self._score(guess) <= limit:
                shown = framings.geometry(how, self.judge.photo(guess)), guess.framing.kind == "box"
                distinct.setdefault((shown, guess._replace(framing=Framing())), guess)
        return sorted(distinct.values(), key=self._rank)

    def is_sure_of_resampling(self, guess: Guess) -> bool:
        if not self.judge.resizes(guess):
            return True
        how, photo = self.judge.preparation(guess), self.judge.photo(guess)
        # Only at a whole ratio can two of them give the very same pixels.
        is_whole_ratio = how and photo[0] % how.resized(photo)[0] == 0
        if self._is_exact(guess) and not is_whole_ratio:
            return True
        method = self.moves.method(guess.resample).removesuffix("-float")
        return all(
            self._score(other) > CLEARLY * self._score(guess)
            for other in self.moves.usual_resamplers(guess)
            if self.moves.method(other.resample) != method
        )

    def _varied(self, guess: Guess) -> Guess:
        if self._is_exact(guess):
            return guess
        moves = self.moves
        quick: list[Move] = [moves.other_loadings, moves.other_weights, moves.other_paddings]
        quick += [moves.other_sizes, moves.other_framings, moves.other_roundings]
        quick += [moves.other_scramblings]
        guess = guess._replace(resample=SKETCH)
        found = self._climb(guess, quick)
        if self._score(found) > 0.25:
            # From the start too: with the wrong zoom, the other changes only chase noise.
            zoomed = self._best_of([found, *moves.zooms(guess), *moves.zooms(found)])
            found = self._climb(zoomed, [moves.nearby_framings, *quick])
        return self._climb(found, [moves.nearby_framings])

    def _resampled(self, guess: Guess) -> Guess:
        """With the real resamplers, which take far longer on a large photo."""
        moves, sketch = self.moves, guess
        if guess.resample is not SKETCH:
            return guess
        if not self.judge.resizes(guess):
            return guess._replace(resample=moves.resamplers[0])
        guess = self._best_of(moves.usual_resamplers(guess))
        if self._score(guess) > _GOOD_ENOUGH:  # The sketch may have been too coarse.
            zoomed = self._climb(sketch, [moves.zooms, moves.nearby_framings])
            guess = self._best_of([guess, zoomed._replace(resample=guess.resample)])
            guess = self._climb(guess, [moves.other_roundings, moves.usual_resamplers])
        last: list[Move] = [moves.other_scramblings, moves.resamplers_on_floats]
        return self._climb(guess, [*last, moves.other_loadings])

    def _pruned(self, guess: Guess) -> Guess:
        """Without what does not clearly help."""
        limit, method = CLEARLY * self._score(guess), self.moves.method(guess.resample)

        def simplest(choices: Iterable[Guess]) -> Guess:
            return next((one for one in choices if self._score(one) <= limit), guess)

        guess = simplest([guess._replace(background=AS_GIVEN)])
        guess = simplest([guess._replace(turn=AS_GIVEN)])
        guess = simplest([guess._replace(axes=AS_GIVEN)])
        own, *others = self.moves.usual_resamplers(guess)
        guess = simplest(
            [own, *(one for one in others if method == f"{self.moves.method(one.resample)}-float")]
        )
        if self._is_exact(guess):
            return guess
        sketched = CLEARLY * self._sketched(guess)
        return simplest(
            it for it in self.moves.other_framings(guess) if self._sketched(it) <= sketched
        )

    def _climb(self, guess: Guess, moves: list[Move]) -> Guess:
        while True:
            before = guess
            for move in moves:
                guess = guess if self._is_exact(guess) else self._best_of([guess, *move(guess)])
            if guess == before:
                return guess

    def _best_of(self, guesses: Iterable[Guess]) -> Guess:
        return self._until_exact(guesses)[0]

    def _until_exact(self, guesses: Iterable[Guess]) -> list[Guess]:
        """Those that were tried, best first."""
        tried = []
        for guess in guesses:
            tried.append(guess)
            if self._is_exact(guess) or time.monotonic() > self.deadline:
                break
        return sorted(dict.fromkeys(tried), key=self._rank)

    def _is_exact(self, guess: Guess) -> bool:
        return self._score(guess) <= self.judge.floor(guess.observed)

    def _sketched(self, guess: Guess) -> float:
        return self._score(guess._replace(resample=SKETCH))

    def _score(self, guess: Guess | None) -> float:
        return self.judge.score(guess) if guess else inf

    def _rank(self, guess: Guess) -> float:
        """Simplicity only breaks ties here. It counts in full once the values are known."""
        return rank(self._score(guess), guess.cost / 10)
