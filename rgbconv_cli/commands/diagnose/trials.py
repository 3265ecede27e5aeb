"""Explaining a deep layer or the logits, where nothing is linear: by running the usual suspects."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from rgbconv_cli.commands.diagnose import framings, scalings, suspects
from rgbconv_cli.commands.diagnose.case import Case
from rgbconv_cli.commands.diagnose.convolution import DEEP
from rgbconv_cli.commands.diagnose.explained import CLEARLY, UNSURE_RESAMPLING, Explained, Verdict
from rgbconv_cli.commands.diagnose.observed import Observed, measure, readings_as
from rgbconv_cli.commands.diagnose.search import SECONDS
from rgbconv_cli.commands.diagnose.suspects import AS_GIVEN, Suspect, flags_of
from rgbconv_cli.core.conventions import pads_evenly
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.pointwise import softmax
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.model.geometry import Pair

Choice = tuple[Suspect, ...]  # One of each kind.
_FRAMING, _RESAMPLING = 2, 3  # Their places in a choice.
_USUAL_SIZE = (224, 224)
_FILLS = (0, 114, 128)
_PATIENCE = 3  # How many choices in a row may lead to nothing better.
_MEASURED_BELOW = 0.01

SAME_PADDING = Suspect(
    flags={"same_padding": True},
    words="it pads as TensorFlow's 'same' does, which shifts a window at stride 2",
    fix="Pad evenly yourself (ZeroPadding2D), then convolve or pool without padding.",
)
EPSILONS = [
    Suspect(flags={"eps": eps}, words=f"its batch norm has an eps of {eps}{whose}", fix=fix)
    for fix in ["Pass the eps that the model was trained with."]
    for eps, whose in (
        ("0.001", ", Keras's default"),
        ("1e-05", ", PyTorch's default"),
        ("0.0001", ""),
    )
]


def nearest_reading(ours: Floats, dump: Array) -> tuple[float, Floats, Observed | None]:
    """The error, and both sides in a form to be measured. A vector is one row of one map."""
    found = readings_as(dump, ours.shape)
    if ours[0].size == 1:
        ours = ours.reshape(1, 1, -1)
        found = [Observed(one.values.reshape(1, 1, -1), one.index, False) for one in found]
        if found and _holds_probabilities(found[0].values) and not _holds_probabilities(ours):
            ours = softmax(ours, 2)
    errors = [
        np.linalg.norm(one.values - ours) / np.linalg.norm(one.values - one.values.mean())
        for one in found
    ]
    errors = np.nan_to_num(errors, nan=inf, posinf=inf).tolist()
    return (min(errors), ours, found[np.argmin(errors)]) if found else (inf, ours, None)


def _holds_probabilities(vector: Array) -> bool:
    return bool(vector.min() >= 0 and abs(vector.sum(dtype=np.float64) - 1) < 0.01)


def compared(ours: Floats, dump: Array, found: Sequence[Suspect] = ()) -> Explained | None:
    """None if the shapes differ."""
    _, seen, observed = nearest_reading(ours, dump)
    if not observed:
        return None
    slack = DEEP * np.abs(seen).max(where=np.isfinite(seen), initial=0)
    is_squashed = seen.size == len(ours) and not np.array_equal(
        seen.ravel(), ours.ravel(), equal_nan=True
    )
    doubts = ("These are probabilities, and were compared after a softmax.",) if is_squashed else ()
    return Explained(
        tuple(found), measure(seen, observed, np.full(len(seen), slack)), observed, doubts
    )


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
            # Whatever can go without making it clearly worse, goes.
            limit, is_exact = 2 * self._error(best), self._is_exact(best)
            for kind in range(len(best)):
                simpler = self._with(best, kind, self.kinds[kind][0])
                if self._is_exact(simpler) if is_exact else self._error(simpler) <= limit:
                    best = simpler
            found = self._measure(best)
        if not found or not found.is_close:
            return []
        return [found] if found.is_exact else self._if_clear(best, found)

    def _search(self) -> Choice:
        """Change one thing at a time, always in the best choice that has not been varied yet."""
        best = tuple(kind[0] for kind in self.kinds)
        varied: set[Choice] = set()
        idle = 0
        while not self._is_exact(best) and idle < _PATIENCE:
            start = min(self.errors.keys() - varied, key=self._error, default=None)
            if start is None:
                break
            for choice in self._neighbours(start):
                if self._is_exact(choice):
                    return choice
                if time.monotonic() > self.deadline:
                    return min(self.errors, key=self._error)
                if self._error(choice) < self._error(start) / 2:
                    break  # A leap: it is quicker to go on from there.
            else:
                varied.add(start)
            before, best = best, min(self.errors, key=self._error)
            idle = idle + 1 if best == before else 0
        return best

    def _if_clear(self, best: Choice, found: Explained) -> Verdict:
        """Under noise, a finding must also beat the others of its kind."""
        for kind, chosen in enumerate(best):
            rivals = [self._with(best, kind, one) for one in self.kinds[kind] if one is not chosen]
            least = min((self.errors.get(one, inf) for one in rivals), default=inf)
            if chosen.words and least < CLEARLY * self.errors[best]:
                if kind != _RESAMPLING:
                    return []
                unnamed = self._with(best, kind, replace(chosen, words=""))
                found = found._replace(suspects=unnamed, doubts=(*found.doubts, UNSURE_RESAMPLING))
        return [found]

    def _neighbours(self, start: Choice) -> list[Choice]:
        """The likeliest of every kind come before the rarer ones of any."""
        ranked = [
            (place, self._with(start, kind, one))
            for kind, others in enumerate(self.kinds)
            for place, one in enumerate(sorted(others, key=lambda one: one.cost))
        ]
        return [choice for _, choice in sorted(ranked, key=lambda pair: pair[0])]

    @staticmethod
    def _with(choice: Choice, kind: int, suspect: Suspect) -> Choice:
        return *choice[:kind], suspect, *choice[kind + 1 :]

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
        ours = None if choice in self.measured else self._run(choice)
        return (
            self.measured.get(choice)
            if ours is None
            else compared(ours, self.dump, self._effective(choice))
        )

    def _effective(self, choice: Choice) -> Choice:
        how = self.case.preparation(choice[_FRAMING].flags)
        return choice if how.resize or how.letterbox else self._with(choice, _RESAMPLING, AS_GIVEN)

    def _run(self, choice: Choice) -> Floats | None:
        try:
            return (
                self.case.run(flags_of(self._effective(choice))).result().compute(self.case.threads)
            )
        except RgbconvError:
            return None  # Such as a size that the network cannot take.

    def _kinds(self) -> list[list[Suspect]]:
        case, given = self.case, self.case.preparation({})
        layers = case.recipe({}).layers
        is_colour = case.picture.shape[0] == 3 and not given.gray
        is_strided = any(pads_evenly(one) and one.window.stride != (1, 1) for one in layers)  # type: ignore[attr-defined]
        return [
            [AS_GIVEN, *([suspects.other_order(given)] if is_colour else [])],
            scalings.well_known(case.picture, given),
            [AS_GIVEN, *self._framings()],
            suspects.resamplers(given),
            suspects.orientations(case.picture),
            suspects.backgrounds(case.picture, given),
            suspects.axes(given),
            [AS_GIVEN, *([SAME_PADDING] if is_strided else [])],
            [AS_GIVEN, *(EPSILONS if any(one.type == "batchnorm" for one in layers) else [])],
        ]

    def _framings(self) -> list[Suspect]:
        given, photo = self.case.preparation({}), self.case.size_for({})
        found = {}
        for size in self._sizes():
            usual = framings.usual(photo, size)
            for framing in [
                *usual,
                *(one._replace(anchor="floor") for one in usual if one.kind == "crop"),
            ]:
                how = framing.preparation(photo, size, given)
                for fill in (_FILLS if how.letterbox else _FILLS[:1]) if how else ():
                    assert how
                    filled = replace(
                        how, letterbox=how.letterbox and how.letterbox._replace(fill=(fill,))
                    )
                    suspect = framings.as_suspect(
                        filled, photo, given, self.case.subject.preparation
                    )
                    found[suspect.words] = suspect
        return [one for one in found.values() if one is not AS_GIVEN]

    def _sizes(self) -> Iterator[Pair]:
        given = self.case.preparation({})
        is_sized = given.crop or given.letterbox or isinstance(given.resize, tuple)
        yield given.framed(self.case.size_for({})) if is_sized else _USUAL_SIZE
