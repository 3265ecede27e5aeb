"""Explaining a deep layer or the logits, where nothing is linear: by running the usual suspects."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import product, takewhile, zip_longest
from math import inf

import numpy as np

from rgbconv_cli.diagnosis import framings, scalings, suspects
from rgbconv_cli.diagnosis.case import Case
from rgbconv_cli.diagnosis.explained import (
    CLEARLY,
    SECONDS,
    Explained,
    Verdict,
    compared,
    nearest_reading,
)
from rgbconv_cli.diagnosis.observed import readings, readings_as
from rgbconv_cli.diagnosis.slips import EPSILONS, SAME_PADDING
from rgbconv_cli.diagnosis.suspects import AS_GIVEN, Suspect, flags_of
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.networks.conventions import shifted_by_same
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.planning.geometry import Pair

Choice = tuple[Suspect, ...]  # One of each kind.
_FRAMING, _RESAMPLING, _ORDER, _SCALING = 2, 3, 4, 5  # Their places in a choice.
# How many of each kind are tried in all combinations, round by round.
_COMMON = [
    {_FRAMING: 2, _RESAMPLING: 2, _ORDER: 2},
    {_ORDER: 2, _SCALING: 7},
    {_FRAMING: 3, _RESAMPLING: 3, _ORDER: 2, _SCALING: 6},
]
_USUAL_SIZE = (224, 224)
_FILLS = (114, 128)  # Beside black.
_PATIENCE = 3  # How many choices in a row may lead to nothing better.
_MEASURED_BELOW, _BEYOND_DOUBT = 0.01, 1e-5


class Trials:
    def __init__(self, case: Case, dump: Array, progress: Callable[[str], object]) -> None:
        self.case, self.dump, self.progress = case, dump, progress
        self.kinds = self._kinds()
        self.errors: dict[Choice, float] = {}
        self.measured: dict[Choice, Explained | None] = {}
        self.deadline = time.monotonic() + SECONDS

    def is_right_as_given(self) -> bool:
        with np.errstate(all="ignore"):
            return self._is_exact(tuple(kind[0] for kind in self.kinds))

    def explain(self) -> Verdict:
        with np.errstate(all="ignore"):
            best = self._search()
            is_exact = self._is_exact(best)
            # Logits hide so much that a wrong choice may come within rounding, too.
            if is_exact and self._error(best) > _BEYOND_DOUBT:
                for kind in (place for place, one in enumerate(best) if one.flags):
                    best = min(self._of_kind(best, kind), key=self._error)
            # Whatever can go without making it clearly worse, goes.
            limit = 2 * self._error(best)
            for kind in range(len(best)):
                simpler = self._of_kind(best, kind)[0]
                if self._error(simpler) <= limit and self._is_exact(simpler) == is_exact:
                    best = simpler
            found = self._measure(best)
        return self._if_clear(best, found) if found and found.is_close else []

    def _search(self) -> Choice:
        """Change one thing at a time, first as given and then in the best choice not varied yet."""
        best = tuple(kind[0] for kind in self.kinds)
        # The commonest slips often come together, and then no one of them alone helps.
        for counts in _COMMON:
            common = (kind[: counts.get(place, 1)] for place, kind in enumerate(self.kinds))
            for choice in takewhile(lambda _: time.monotonic() < self.deadline, product(*common)):
                if self._is_exact(choice):
                    return choice
        varied: set[Choice] = set()
        idle = 0
        while not self._is_exact(best) and idle < _PATIENCE:
            waiting = self.errors.keys() - varied if varied else [best]
            start = min(waiting, key=self._error, default=None)
            if start is None:
                break
            for choice in self._neighbours(start):
                if self._is_exact(choice):
                    return choice
                if time.monotonic() > self.deadline:
                    return min(self.errors, key=self._error)
            varied.add(start)
            before, best = best, min(self.errors, key=self._error)
            idle = idle + 1 if best == before else 0
        return best

    def _if_clear(self, best: Choice, found: Explained) -> Verdict:
        """A finding must also beat the others of its kind."""
        for kind, chosen in enumerate(best):
            rivals = [one for one in self._of_kind(best, kind) if one != best]
            least = min((self.errors.get(one, inf) for one in rivals), default=inf)
            if chosen.words and least < CLEARLY * self.errors[best]:
                if kind == _RESAMPLING:
                    found = found.unsure_of(chosen)
                elif not found.is_exact:
                    return []
        return [found]

    def _neighbours(self, start: Choice) -> list[Choice]:
        """The likeliest of every kind come before the rarer ones of any."""
        turns = zip_longest(*(self._of_kind(start, kind) for kind in range(len(start))))
        return [choice for turn in turns for choice in turn if choice]

    def _of_kind(self, choice: Choice, kind: int) -> list[Choice]:
        return [(*choice[:kind], one, *choice[kind + 1 :]) for one in self.kinds[kind]]

    def _error(self, choice: Choice) -> float:
        if choice not in self.errors:
            left = max(self.deadline - time.monotonic(), 0)
            self.progress(f"{len(self.errors) + 1} tried, at most {left:.0f} s to go")
            ours = self._run(choice)
            self.errors[choice] = inf if ours is None else nearest_reading(ours, self.dump)[0]
            if ours is not None and self.errors[choice] < _MEASURED_BELOW:
                self.measured[choice] = compared(ours, self.dump, self._effective(choice))
        return self.errors[choice]

    def _is_exact(self, choice: Choice) -> bool:
        self._error(choice)
        return bool((found := self.measured.get(choice)) and found.is_exact)

    def _measure(self, choice: Choice) -> Explained | None:
        if choice not in self.measured and (ours := self._run(choice)) is not None:
            self.measured[choice] = compared(ours, self.dump, self._effective(choice))
        return self.measured.get(choice)

    def _effective(self, choice: Choice) -> Choice:
        how = self.case.preparation(choice[_FRAMING].flags)
        if how.resize or how.letterbox:
            return choice
        return *choice[:_RESAMPLING], *choice[_RESAMPLING + 1 :]

    def _run(self, choice: Choice) -> Floats | None:
        try:
            run = self.case.run(flags_of(self._effective(choice)))
            step = run.plan.steps[-1]
            could_fit = not step.content.is_drawn or readings_as(self.dump, step.output_shape)
            return run.result().compute(run.threads) if could_fit else None
        except RgbconvError:
            return None  # Such as a size that the network cannot take.

    def _kinds(self) -> list[list[Suspect]]:
        """In the order in which they happen; of each, the likeliest first."""
        picture, given = self.case.picture, self.case.preparation({})
        layers = self.case.recipe({}).layers
        is_colour = picture.shape[0] == 3 and not given.gray
        has_norms = any(layer.type == "batchnorm" for layer in layers)
        return [
            suspects.orientations(picture),
            suspects.backgrounds(picture, given),
            [AS_GIVEN, *self._framings()],
            suspects.resamplers(given),
            [AS_GIVEN, suspects.other_order(given)] if is_colour else [AS_GIVEN],
            sorted(scalings.well_known(picture, given), key=lambda one: one.cost),
            suspects.axes(given),
            [AS_GIVEN, SAME_PADDING] if shifted_by_same(layers) else [AS_GIVEN],
            [AS_GIVEN, *EPSILONS.values()] if has_norms else [AS_GIVEN],
        ]

    def _framings(self) -> list[Suspect]:
        given, photo = self.case.preparation({}), self.case.size_for({})
        choices = []
        for size in self._sizes(given, photo):
            usual = framings.usual(photo, size)
            usual += [one._replace(anchor="floor") for one in usual if one.kind == "crop"]
            choices += [how for one in usual if (how := one.preparation(photo, size, given))]
        choices += [
            replace(how, letterbox=how.letterbox._replace(fill=(fill,)))
            for how in choices
            for fill in _FILLS
            if how.letterbox
        ]
        own = self.case.subject.preparation
        found = (framings.as_suspect(how, photo, given, own) for how in choices)
        return list({one.words: one for one in found if one is not AS_GIVEN}.values())

    def _sizes(self, given: Preparation, photo: Pair) -> set[Pair]:
        """The one that the network is used to, and the one that the observed maps suggest."""
        is_sized = given.crop or given.letterbox or isinstance(given.resize, tuple)
        sizes = {given.framed(photo) if is_sized else _USUAL_SIZE}
        with suppress(RgbconvError):
            step = self.case.recipe({}).plan(self.case.picture.shape).steps[-1]
            if step.placement and self.dump.ndim > 2 and step.content.is_drawn:
                down, across = (axis.step for axis in step.placement)
                for height, width in (
                    one.size for one in readings(self.dump, step.output_shape[:1], [])
                ):
                    sizes.add((round(height * down), round(width * across)))
        return sizes
