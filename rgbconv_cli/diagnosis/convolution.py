"""Explaining one convolution's result: the simplest account that holds on every value."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from rgbconv_cli.diagnosis import suspects
from rgbconv_cli.diagnosis.case import Case
from rgbconv_cli.diagnosis.explained import (
    CLEARLY,
    Explained,
    Verdict,
    rank,
)
from rgbconv_cli.diagnosis.fitting import ENOUGH, PER_MAP, Fitting
from rgbconv_cli.diagnosis.guesses import Guess, Judge
from rgbconv_cli.diagnosis.moves import Moves
from rgbconv_cli.diagnosis.observed import readings
from rgbconv_cli.diagnosis.search import Search
from rgbconv_cli.diagnosis.suspects import AS_GIVEN, Suspect, cost_of
from rgbconv_cli.diagnosis.whole import Account, Whole
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.parallel.threads import one_blas_thread
from rgbconv_cli.planning.geometry import Border

_MOST_VARIANTS, _MOST_FULL_CHECKS, _MOST_MATCHES = 12, 6, 4
_HOPELESS = 0.3  # A score that no values could make up for.
_UNKNOWN_BORDER = Suspect(flags={}, cost=2)  # With it, the edges are left out.


def explain(case: Case, dump: Array, *, reads_image: bool = True) -> Verdict:
    judge = Judge(case, reads_image=reads_image)
    if not judge.readings_of_weights:
        case.run({})  # Its error says why these weights do not suit this image.
    counts = {len(weights.filters) for weights in judge.readings_of_weights}
    search = Search(judge, Moves(judge, readings(dump, counts, case.expected_shapes())))
    with np.errstate(all="ignore"), one_blas_thread():
        guess = search.best()
        if not guess or judge.score(guess) > max(_HOPELESS, judge.floor(guess.observed)):
            return []
        accounts = _accounts(search, guess)
        return _confirmed(search, accounts) if accounts else []


def _accounts(search: Search, best: Guess) -> list[Account]:
    """Best first."""
    judge, floor = search.judge, search.judge.floor(best.observed)
    fits = [one for guess in search.variants(best)[:_MOST_VARIANTS] for one in _fits(search, guess)]
    # The score is the least that solving could reach.
    is_named = any(
        fit.errors.min() <= max(floor, 1.2 * judge.score(best))
        for _, border, fit in fits
        if border is not _UNKNOWN_BORDER
    )
    accounts = []
    for guess, border, fit in fits:
        known = (
            *judge.suspects(guess),
            *guess.weights.suspects,
            *guess.placement.suspects,
            guess.ending,
        )
        for fitted in [*fit.by_name(floor), *([] if is_named else fit.solved(floor))]:
            cost = cost_of((*known, border, fitted.order, fitted.scaling, fitted.result))
            if fitted.error < np.inf:
                accounts.append(
                    Account(guess, fitted, border, rank(max(fitted.error, floor), cost))
                )
    return sorted(accounts, key=lambda account: account.rank)


def _fits(search: Search, variant: Guess) -> Iterator[tuple[Guess, Suspect, Fitting]]:
    judge, is_padded = search.judge, any(variant.placement.sweep.sides)
    for ending in search.moves.plausible_endings(variant.observed):
        guess = variant._replace(ending=ending)
        for border in suspects.borders(judge.conv) if is_padded else [AS_GIVEN]:
            kind = cast(Border, border.flags.get("border", judge.conv.border))
            yield guess, border, judge.fitting(guess, kind)
        if is_padded and (inside := judge.fitting(guess, None)).used.sum(1).max() >= ENOUGH:
            yield guess, _UNKNOWN_BORDER, inside


def _confirmed(search: Search, accounts: list[Account]) -> Verdict:
    """A few positions can flatter an account, so each is run on the whole image."""
    judge, (best, *others) = search.judge, accounts
    floor = judge.floor(best.guess.observed)

    def explained(account: Account) -> Explained:
        found = Whole(judge, account).explained()
        found = found._replace(doubts=tuple(_doubts(judge, account, accounts)))
        is_named = not found.is_close or search.is_sure_of_resampling(account.guess)
        return found if is_named else found.unsure_of(account.guess.resample)

    nearest = explained(best)
    matches = {str(nearest.flags): nearest} if nearest.is_exact else {}
    for rival in [one for one in others if one.fitted.error <= floor][:_MOST_FULL_CHECKS]:
        has_more_faults = rival.rank > best.rank + rank(1, 0.45)
        if len(matches) == _MOST_MATCHES or (matches and has_more_faults):
            break
        if (found := explained(rival)).is_exact:
            matches.setdefault(str(found.flags), found)
    if matches:
        return list(matches.values())
    # The maps that differ may not be among those that were sampled.
    if judge.has_weights and len(nearest.gap.wrong_maps) < len(nearest.observed.values):
        found = explained(best._replace(fitted=best.fitted._replace(result=PER_MAP)))
        if found.is_exact:
            return [found]
    # Numbers that were solved for can mimic a smooth fault, such as a gamma, but not to the end.
    if best.fitted.is_solved and nearest.gap.drift > max(0.6 * nearest.gap.noise, 0.005):
        named = next((one for one in accounts if not one.fitted.is_solved), None)
        if not named:
            return []
        best, nearest = named, explained(named)
    # With noise to hide in, another stride on another size can mimic nearly anything.
    is_far_fetched = best.guess.placement.stride.flags and best.guess.framing.kind != "given"
    return (
        [nearest] if nearest.is_close and not (is_far_fetched and nearest.gap.noise > 0.01) else []
    )


def _doubts(judge: Judge, best: Account, accounts: list[Account]) -> Iterator[str]:
    guess, filters = best.guess, best.guess.weights.filters
    if best.fitted.doubt:
        yield best.fitted.doubt
    limit = CLEARLY * max(best.fitted.error, judge.floor(guess.observed))
    rivals = (one for one in accounts if one.guess == guess and one.fitted.error <= limit)
    if not guess.weights.grey.flags and any(
        it.fitted.order is not best.fitted.order for it in rivals
    ):
        yield "RGB and BGR fit alike: this image or these weights do not tell red from blue."
    is_blind = np.abs(filters.sum((2, 3))).max() <= 1e-6 * np.abs(filters).max()
    if is_blind and judge.reads_image and not any(guess.placement.sweep.sides):
        yield "These weights add up to 0, so they say nothing about a mean."
