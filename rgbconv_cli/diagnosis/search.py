"""The search for the candidate with the smallest error. It knows nothing about images."""

import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from math import log
from typing import Generic, TypeVar

TIME_LIMIT_SECONDS = 30
# A search ends after this much work if no candidate resembles the dump at all. A unit is about the
# work for one pixel value, and a slow processor does all of it in about 1.5 seconds.
WORK_WITHOUT_A_LEAD = 3_000_000_000
_WORK_WITH_A_LEAD = 15 * WORK_WITHOUT_A_LEAD
# A finding is clear if the error would be this many times as large without it.
CLEAR_FACTOR = 1.5
_SMALLEST_ERROR = 1e-30  # An error of 0 has no logarithm.
# Further digits depend on the processor. Without them, the first of two equal candidates wins.
_RANK_DECIMALS = 4

Item = TypeVar("Item", bound=Hashable)
# A move lists the candidates that differ from the given one in one respect.
Move = Callable[[Item], Iterable[Item]]


def penalized(error: float, cost: float) -> float:
    """Combine an error and the cost of its suspects into one number. Lower is better.

    A cost of 1 is worth paying only if it divides the error by more than `CLEAR_FACTOR`.

    >>> penalized(0.01, cost=1) < penalized(0.02, cost=0) < penalized(0.019, cost=1)
    True
    """
    return log(max(error, _SMALLEST_ERROR)) + cost * log(CLEAR_FACTOR)


class Budget:
    """When a search gives up. The work is counted, so a busy machine gives the same answer."""

    def __init__(self, share: float = 1) -> None:
        """`share` is how much it may do, beside a usual search."""
        self.work_done = 0.0
        self.has_lead = False  # A *lead* resembles the dump more than chance would.
        self._share = share
        self._deadline = time.monotonic() + TIME_LIMIT_SECONDS

    def spend(self, work: float) -> None:
        self.work_done += work

    @property
    def seconds_left(self) -> float:
        most_work = _WORK_WITH_A_LEAD if self.has_lead else WORK_WITHOUT_A_LEAD
        if self.work_done >= self._share * most_work:
            return 0
        return max(self._deadline - time.monotonic(), 0)


class Search(Generic[Item]):
    """Tries candidates until one is exact or the budget is spent. Each is evaluated only once."""

    def __init__(
        self,
        error: Callable[[Item], float],
        is_exact: Callable[[Item, float], bool],
        budget: Budget,
        cost: Callable[[Item], float] = lambda _: 0,
    ) -> None:
        """`is_exact` is given a candidate and its error. `cost` says how unlikely one is."""
        self._evaluate = error
        self._is_exact = is_exact
        self._budget = budget
        self._cost = cost
        self.errors: dict[Item, float] = {}  # Of the candidates so far, in the order of trying.

    def error(self, candidate: Item) -> float:
        error = self.errors.get(candidate)
        if error is None:
            error = self.errors[candidate] = self._evaluate(candidate)
        return error

    def is_exact(self, candidate: Item) -> bool:
        return self._is_exact(candidate, self.error(candidate))

    def rank(self, candidate: Item) -> float:
        """Return the number that candidates are sorted by. Lower is better."""
        return round(penalized(self.error(candidate), self._cost(candidate)), _RANK_DECIMALS)

    def first_exact(self, candidates: Iterable[Item]) -> Item | None:
        """Try the candidates in turn, and return the first exact one."""
        tried = self._try_in_turn(candidates)
        return tried[-1] if tried and self.is_exact(tried[-1]) else None

    def ranked(self, candidates: Iterable[Item]) -> list[Item]:
        """Try the candidates up to the first exact one, and return those, best first."""
        return sorted(dict.fromkeys(self._try_in_turn(candidates)), key=self.rank)

    def best_of(self, candidates: Iterable[Item]) -> Item:
        return self.ranked(candidates)[0]

    def first_within(self, limit: float, candidates: Iterable[Item], otherwise: Item) -> Item:
        """Return the first candidate whose error is within the limit."""
        return next((item for item in candidates if self.error(item) <= limit), otherwise)

    def climb(self, start: Item, moves: Sequence[Move[Item]]) -> Item:
        """Take the best step of each move in turn, until no move helps (hill climbing)."""
        best = start
        while True:
            before = best
            for move in moves:
                if not self.is_exact(best):
                    best = self.best_of([best, *move(best)])
            if best == before:
                return best

    def explore(self, start: Item, move: Move[Item], patience: int) -> Item:
        """Try the neighbours of `start`, then those of the best candidate not yet visited.

        This is best-first search. Unlike `climb`, it goes on from a worse candidate, but only
        `patience` times in a row.
        """
        if self.is_exact(start):
            return start
        best = current = start
        visited = set()
        rounds_without_gain = 0
        while rounds_without_gain < patience:
            exact = self.first_exact(move(current))
            if exact is not None:
                return exact
            visited.add(current)
            before = best
            best = min(self.errors, key=self.rank)
            rounds_without_gain = rounds_without_gain + 1 if best == before else 0
            waiting = [candidate for candidate in self.errors if candidate not in visited]
            if not waiting or not self._budget.seconds_left:
                break
            current = min(waiting, key=self.rank)
        return best

    def _try_in_turn(self, candidates: Iterable[Item]) -> list[Item]:
        tried = []
        for candidate in candidates:
            tried.append(candidate)
            if self.is_exact(candidate) or not self._budget.seconds_left:
                break
        return tried
