"""Explaining a deep layer or the logits. Nothing is linear there, so each candidate is run."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from math import inf, sqrt

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.observed.layouts import layouts_with_shape, possible_layouts
from rgbconv_cli.diagnosis.reproduction import AlignedResults, Reproduction, Verdict, align
from rgbconv_cli.diagnosis.search import CLEAR_FACTOR, WORK_WITHOUT_A_LEAD, Budget, Search
from rgbconv_cli.diagnosis.suspects.catalogue import (
    Combination,
    Stage,
    SuspectTable,
    Turn,
    pixel_kinds,
)
from rgbconv_cli.diagnosis.suspects.framing import framing_suspect, usual_framings
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect, changes_of, cost_of
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.planning.geometry import Pair

# The commonest faults often come together, and then no one of them helps alone. So in each of
# these rounds, the first so many suspects of some kinds are tried in all combinations.
_OPENING_ROUNDS = [
    {"framing": 2, "resampler": 2, "order": 2},
    {"order": 2, "scaling": 7},
    {"framing": 3, "resampler": 3, "order": 2, "scaling": 6},
]
_USUAL_INPUT_SIZE = (224, 224)
_USUAL_GREY_FILLS = (114, 128)  # Of letterboxes; YOLO's is the first.
_PATIENCE = 3  # How many combinations in a row may have no better neighbour.
_COULD_BE_EXACT = 0.01  # With a larger error, it is no use to compare value by value.
# Logits hide so much that a wrong suspect may come within the tolerance, but not within this.
_SURELY_EXACT = 1e-5
# Two unrelated arrays of n values have a correlation of about 1 / √n. This many times that is a
# lead. With few values, no correlation says anything, so the search goes on.
_CHANCE_CORRELATIONS = 4
_FEWEST_VALUES_FOR_A_LEAD = 100
# The work of another library cannot be counted, so the processor's time stands for it.
_WORK_PER_SECOND = WORK_WITHOUT_A_LEAD / 1.5
_NEEDLESS_FACTOR = 2  # A suspect is dropped if the error is at most this much larger without it.


class DeepSearch:
    """Says which combinations of suspects the `Search` runs through a network."""

    def __init__(
        self,
        baseline: Baseline,
        dump: Array,
        budget: Budget,
        progress: Callable[[str], object],
        further_suspects: SuspectTable | None = None,
    ) -> None:
        self._baseline = baseline
        self._dump = dump
        self._progress = progress
        self._table = _suspect_table(baseline, dump)
        self._table.update(further_suspects or {})
        self._reproductions: dict[Combination, Reproduction] = {}
        self._budget = budget
        self._search: Search[Combination] = Search(self._error, self._is_exact, budget)

    def is_right_as_given(self) -> bool:
        with np.errstate(all="ignore"):
            return self._search.is_exact(self._table.as_given)

    def explain(self) -> Verdict:
        with np.errstate(all="ignore"):
            best = self._simplified(self._best_combination())
            reproduction = self._reproduce(best)
            if not reproduction or not reproduction.is_close:
                return []
            verdict = self._keep_clear_findings(best, reproduction)
            return [found.with_noise_left_in(self._measure) for found in verdict]

    def _best_combination(self) -> Combination:
        """Search among the usual faults first, since each run of a network takes long."""
        search, table = self._search, self._table
        if exact := search.first_exact(self._opening_combinations()):
            return exact
        rare_kinds = pixel_kinds(Turn.THIRD, Turn.LAST)
        usual_kinds = [kind for kind in table if kind not in rare_kinds]
        best = search.explore(
            table.as_given, partial(table.neighbours, kinds=usual_kinds), _PATIENCE
        )
        if search.is_exact(best):
            return best
        # The best so far may hold faults that only imitate a rare one.
        rare = search.best_of([best, *table.neighbours(table.as_given, rare_kinds)])
        return search.explore(rare, self._all_neighbours, _PATIENCE)

    def _all_neighbours(self, combination: Combination) -> Iterator[Combination]:
        yield from self._table.nearby(combination, self._table)
        yield from self._table.neighbours(combination, self._table)

    def _opening_combinations(self) -> Iterator[Combination]:
        for counts in _OPENING_ROUNDS:
            likeliest = [suspects[: counts.get(kind, 1)] for kind, suspects in self._table.items()]
            yield from product(*likeliest)

    def _simplified(self, best: Combination) -> Combination:
        """Make sure of each suspect, and drop those that do not clearly help."""
        search = self._search
        is_exact = search.is_exact(best)
        if is_exact and search.error(best) > _SURELY_EXACT:
            for kind, suspect in self._table.by_kind(best).items():
                if suspect.changes:
                    best = min(self._table.alternatives(best, kind), key=search.error)
        limit = _NEEDLESS_FACTOR * search.error(best)
        for kind in self._table:
            variants = [self._table.alternatives(best, kind)[0], *self._table.nearby(best, [kind])]
            for simpler in sorted(variants, key=cost_of):
                is_simpler = simpler == variants[0] or cost_of(simpler) < cost_of(best)
                fits = is_simpler and search.error(simpler) <= limit
                if fits and search.is_exact(simpler) == is_exact:
                    best = simpler
                    break
        return best

    def _keep_clear_findings(self, best: Combination, reproduction: Reproduction) -> Verdict:
        """Report a finding only if it clearly beats the other suspects that were tried for it."""
        errors = self._search.errors
        for kind, suspect in self._table.by_kind(best).items():
            has_rival = any(
                errors.get(other, inf) < CLEAR_FACTOR * errors[best]
                for other in self._table.alternatives(best, kind)
                if self._table.by_kind(other)[kind].finding != suspect.finding
            )
            if suspect.finding and has_rival:
                if kind == "resampler":
                    reproduction = reproduction.unsure_of(suspect)
                elif not reproduction.is_exact:
                    return []
        # Only well-known values have been tried, so the port's own may be a little different.
        return [reproduction if reproduction.is_exact else reproduction.without_details()]

    def _error(self, combination: Combination) -> float:
        tried = len(self._search.errors) + 1
        self._progress(f"{tried} tried, at most {self._budget.seconds_left:.0f} s to go")
        suspects = self._effective_suspects(combination)
        started = time.process_time()
        aligned = self._run(suspects)
        if not self._budget.has_lead:
            self._budget.spend(_WORK_PER_SECOND * (time.process_time() - started))
        if not aligned:
            return inf
        self._budget.has_lead |= _resembles(aligned)
        if aligned.error < _COULD_BE_EXACT:
            self._reproductions[combination] = aligned.as_reproduction(suspects)
        return aligned.error

    def _is_exact(self, combination: Combination, error: float) -> bool:
        return error < _COULD_BE_EXACT and self._reproductions[combination].is_exact

    def _reproduce(self, combination: Combination) -> Reproduction | None:
        if combination in self._reproductions:
            return self._reproductions[combination]
        return self._measure(self._effective_suspects(combination))

    def _measure(self, suspects: Sequence[Suspect]) -> Reproduction | None:
        aligned = self._run(suspects)
        return aligned.as_reproduction(suspects) if aligned else None

    def _effective_suspects(self, combination: Combination) -> list[Suspect]:
        """Leave the resampler out if nothing is resized."""
        chosen = self._table.by_kind(combination)
        preparation = self._baseline.preparation(chosen["framing"].changes)
        if not (preparation.resize or preparation.letterbox):
            del chosen["resampler"]
        return list(chosen.values())

    def _run(self, suspects: Sequence[Suspect]) -> AlignedResults | None:
        """Run the network. None if it cannot give a result of the dump's shape."""
        try:
            run = self._baseline.run(changes_of(suspects))
            last_step = run.plan.steps[-1]
            are_maps = last_step.content.is_drawn
            if are_maps and not layouts_with_shape(self._dump, last_step.output_shape):
                return None
            return align(run.result().compute(run.threads), self._dump)
        except RgbconvError:  # Such as for a size that the network cannot take.
            return None


def _resembles(aligned: AlignedResults) -> bool:
    ours, theirs = aligned.ours.ravel(), aligned.observed.values.ravel()
    if ours.size < _FEWEST_VALUES_FOR_A_LEAD:
        return True
    return bool(np.corrcoef(ours, theirs)[0, 1] > _CHANCE_CORRELATIONS / sqrt(ours.size))


def _suspect_table(baseline: Baseline, dump: Array) -> SuspectTable:
    table = SuspectTable.of(baseline, Stage.PIXELS)
    table["framing"] = [AS_GIVEN, *_framing_suspects(baseline, dump)]
    table.update(SuspectTable.of(baseline, Stage.TENSOR, Stage.NETWORK))
    table["scaling"].sort(key=lambda suspect: suspect.cost)
    return table


def _framing_suspects(baseline: Baseline, dump: Array) -> list[Suspect]:
    given, photo_size = baseline.preparation({}), baseline.picture.shape[1:]
    preparations = []
    for size in _likely_input_sizes(baseline, dump):
        framings = usual_framings(photo_size, size)
        crops = [framing for framing in framings if framing.kind == "crop"]
        for framing in [*framings, *(crop._replace(anchor="floor") for crop in crops)]:
            if preparation := framing.preparation(photo_size, size, given):
                preparations.append(preparation)
    with_grey_fills = [
        replace(preparation, letterbox=preparation.letterbox._replace(fill=(fill,)))
        for preparation in preparations
        for fill in _USUAL_GREY_FILLS
        if preparation.letterbox
    ]
    distinct = {}
    for preparation in preparations + with_grey_fills:
        suspect = framing_suspect(preparation, photo_size, given, baseline.subject.preparation)
        if suspect is not AS_GIVEN:
            distinct[suspect.finding] = suspect
    return list(distinct.values())


def _likely_input_sizes(baseline: Baseline, dump: Array) -> set[Pair]:
    """Return the size that the network is made for, and any that the observed maps suggest."""
    given = baseline.preparation({})
    has_fixed_size = given.crop or given.letterbox or isinstance(given.resize, tuple)
    sizes = {given.framed(baseline.picture.shape[1:]) if has_fixed_size else _USUAL_INPUT_SIZE}
    with suppress(RgbconvError):
        step = baseline.recipe({}).plan(baseline.picture.shape).steps[-1]
        if step.placement and step.content.is_drawn and dump.ndim > 2:
            rows, columns = step.placement
            for layout in possible_layouts(dump, map_counts=[step.output_shape[0]]):
                height, width = layout.size
                sizes.add((round(height * rows.step), round(width * columns.step)))
    return sizes
