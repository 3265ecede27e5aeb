"""Explaining one convolution's result: the simplest account that holds on every value."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from rgbconv_cli.commands.diagnose import fitting, scalings, suspects
from rgbconv_cli.commands.diagnose.case import Case
from rgbconv_cli.commands.diagnose.explained import (
    CLEARLY,
    UNSURE_RESAMPLING,
    Explained,
    Verdict,
    rank,
)
from rgbconv_cli.commands.diagnose.fitting import PER_MAP, Fitted
from rgbconv_cli.commands.diagnose.guesses import Guess, Judge
from rgbconv_cli.commands.diagnose.observed import Gap, Observed, measure, readings
from rgbconv_cli.commands.diagnose.search import Search
from rgbconv_cli.commands.diagnose.suspects import AS_GIVEN, Suspect, cost_of, flags_of
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.ranges import DEAD_SHARE
from rgbconv_cli.engine.resampling import keeps_fractions
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.model.geometry import Axis, Border, Shape
from rgbconv_cli.settings.request import read_request

_MOST_VARIANTS, _MOST_FULL_CHECKS, _MOST_MATCHES = 12, 6, 4
_LENIENCY = 4  # Another library's float32 may stray a few times as far as ours.
# Shares of the largest value. Libraries round a resize's coordinates in their own ways.
_FLOAT_RESIZE, DEEP = 2e-4, 1e-4
_UNKNOWN_BORDER = Suspect(flags={}, cost=2)


class _Account(NamedTuple):
    guess: Guess
    fitted: Fitted
    border: Suspect
    rank: float
    floor: float


def explain(case: Case, dump: Array, *, reads_image: bool = True) -> Verdict:
    judge = Judge(case, reads_image=reads_image)
    if not judge.readings_of_weights:
        case.run({})  # Its error says why these weights do not suit this image.
    counts = {len(weights.filters) for weights in judge.readings_of_weights}
    search = Search(judge, readings(dump, counts, expected_shapes(case)))
    with np.errstate(all="ignore"):
        guess = search.best()
        if not guess:
            return []
        accounts = [
            one
            for variant in search.variants(guess)[:_MOST_VARIANTS]
            for one in _accounts(search, variant)
        ]
        return _confirmed(search, sorted(accounts, key=lambda one: one.rank))


def expected_shapes(case: Case) -> list[Shape]:
    try:
        return [case.recipe({}).plan(case.picture.shape).steps[-1].output_shape]
    except RgbconvError:
        return []


def _accounts(search: Search, variant: Guess) -> Iterator[_Account]:
    judge = search.judge
    floor, is_padded = judge.floor(variant.observed), any(variant.placement.sweep.sides)
    borders = [*suspects.borders(judge.conv), _UNKNOWN_BORDER] if is_padded else [AS_GIVEN]
    known_cost = cost_of(
        (*judge.suspects(variant), *variant.weights.suspects, *variant.placement[2:])
    )
    for ending in search.plausible_endings(variant.observed):
        guess = variant._replace(ending=ending)
        for border in borders:
            kind = cast(Border, border.flags.get("border", judge.conv.border))
            fit = judge.fitting(guess, None if border is _UNKNOWN_BORDER else kind)
            if border is _UNKNOWN_BORDER and fit.used.sum(1).max() < fitting.ENOUGH:
                continue
            found = list(fit.by_name(floor))
            # The loose score is the least that solving could reach.
            if fit.errors.min() > max(floor, 1.2 * judge.score(variant)):
                found += fit.solved(floor)
            for fitted in found:
                cost = known_cost + cost_of((ending, border, *fitted[:3]))
                yield _Account(guess, fitted, border, rank(max(fitted.error, floor), cost), floor)


def _confirmed(search: Search, accounts: list[_Account]) -> Verdict:
    """A few positions can flatter an account, so each is run on the whole image."""
    checked: list[Explained] = []
    matches: dict[str, Explained] = {}
    for account in accounts[:_MOST_FULL_CHECKS]:
        is_rival = account.fitted.error <= account.floor and len(matches) < _MOST_MATCHES
        if checked and not is_rival:
            continue
        if matches and account.rank > accounts[0].rank + rank(1, 0.45):
            break
        found = _Whole(search.judge, account).explained()
        checked.append(found)
        if found.is_exact:
            doubts = (*found.doubts, *_doubts(search.judge, account, accounts))
            matches.setdefault(str(found.flags), found._replace(doubts=doubts))
    if matches or not checked:
        return list(matches.values())
    account, nearest = accounts[0], checked[0]
    if account.fitted.result is not PER_MAP and 0 < len(nearest.gap.wrong_maps) < len(
        nearest.observed.values
    ):
        # The maps that differ may not be among those sampled.
        found = _Whole(
            search.judge, account._replace(fitted=account.fitted._replace(result=PER_MAP))
        ).explained()
        if found.is_exact and search.judge.has_weights:
            return [found]
    # Numbers that were solved for can mimic a smooth fault, such as a gamma, but not to the end.
    is_mimicry = account.fitted.is_solved and nearest.gap.drift > max(
        0.6 * nearest.gap.noise, 0.005
    )
    if is_mimicry or not nearest.is_close:
        return []
    guess, doubts = account.guess, (*nearest.doubts, *_doubts(search.judge, account, accounts))
    if search.judge.resizes(guess) and not search.is_sure_of_resampling(guess):
        unnamed = (
            replace(one, words="") if one is guess.resample else one for one in nearest.suspects
        )
        nearest, doubts = nearest._replace(suspects=tuple(unnamed)), (*doubts, UNSURE_RESAMPLING)
    return [nearest._replace(doubts=doubts)]


def _doubts(judge: Judge, best: _Account, accounts: list[_Account]) -> Iterator[str]:
    if best.fitted.doubt:
        yield best.fitted.doubt
    limit = CLEARLY * max(best.fitted.error, best.floor)
    rivals = [
        one.fitted for one in accounts if one.guess == best.guess and one.fitted.error <= limit
    ]
    if (
        any(one.order is not best.fitted.order for one in rivals)
        and not best.guess.weights.grey.flags
    ):
        yield "RGB and BGR fit alike: this image or these weights do not tell red from blue."
    is_padded = any(best.guess.placement.sweep.sides)
    sums = best.guess.weights.filters.sum((2, 3))
    is_blind = np.abs(sums).max() <= 1e-6 * np.abs(best.guess.weights.filters).max()
    if is_blind and judge.reads_image and not is_padded:
        yield "These weights add up to 0, so they say nothing about a mean."


class _Whole:
    """One account on the whole image, where the fill and each map's scale are solved for."""

    def __init__(self, judge: Judge, account: _Account) -> None:
        self.judge, self.account, self.guess = judge, account, account.guess
        self.observed: Observed = self.guess.observed
        self.ending = judge.activation(self.guess.ending)

    def explained(self) -> Explained:
        fill: tuple[float, ...] = ()
        result = self.account.fitted.result
        if self.guess.framing.kind == "box" or result is PER_MAP:
            fill, result = self._solved()
        found = self._suspects(fill, result)
        return Explained(found, self._measure(found), self.observed)

    def _suspects(self, fill: tuple[float, ...], result: Suspect) -> tuple[Suspect, ...]:
        guess, fitted = self.guess, self.account.fitted
        *picture, axes = self.judge.suspects(guess, fill)
        kernel = *guess.weights.suspects, *guess.placement[2:], self.account.border
        return *picture, fitted.order, fitted.scaling, axes, *kernel, result, guess.ending

    def _sums(self, found: tuple[Suspect, ...]) -> tuple[Floats, Array]:
        """Before the activation; and for each map, how far rounding may have moved them."""
        flags = flags_of(found) | {"activation": "none"}
        run = self.judge.case.run(flags)
        maps = run.result()
        sums, noise = maps.compute(run.threads), maps.noise()
        noise[maps.strengths() < DEAD_SHARE] = noise.max()
        share = 0 if self.judge.reads_image else DEEP
        if self.judge.resizes(self.guess) and keeps_fractions(run.recipe.preparation.resample):
            share = _FLOAT_RESIZE
        largest = np.abs(sums).max(where=np.isfinite(sums), initial=0) if share else 0
        # A grey image may have been repeated, which changes no value.
        shape = self.observed.values.shape
        return np.broadcast_to(sums, shape), np.broadcast_to(
            _LENIENCY * noise + share * largest, shape[0]
        )

    def _measure(self, found: tuple[Suspect, ...]) -> Gap:
        sums, slack = self._sums(found)
        rows, columns = map(_interior, self.guess.placement.sweep)
        return measure(sums, self.observed, slack, self.ending, (rows, columns))

    def _solved(self) -> tuple[tuple[float, ...], Suspect]:
        result, judge = self.account.fitted.result, self.judge
        step = max(1, round(np.sqrt(np.prod(self.observed.size) / 4000)))

        def some(maps: Array) -> Array:
            return maps[:, ::step, ::step].reshape(len(maps), -1).astype(np.float64)

        def sums_with(fill: tuple[float, ...]) -> Array:
            return some(self._sums(self._suspects(fill, result))[0])

        sums = sums_with((0,))
        target, used = fitting.undone(
            some(self.observed.values), self.ending, may_clip=judge.has_weights
        )
        if self.ending and self.ending.name == "abs":
            target *= np.sign(sums)
        used &= np.isfinite(sums)
        colours = (
            1 if self.guess.weights.grey.flags or judge.given.gray else judge.case.picture.shape[0]
        )
        fills = 255 * np.eye(colours * (self.guess.framing.kind == "box"))
        effects = np.array([sums_with(tuple(one)) - sums for one in fills]).reshape(-1, *sums.shape)
        scale, shift = np.ones((len(sums), 1)), np.zeros((len(sums), 1))
        if result is PER_MAP:
            is_photo = np.abs(effects).sum(0) <= 1e-5 * np.abs(sums).max()
            scale, shift = fitting.line_through(sums, target, used & is_photo)
            result = self._per_map(scale[:, 0], shift[:, 0], sums)
        if not len(effects):
            return (), result
        return _fill(
            (scale * effects)[:, used].T / 255, (target - scale * sums - shift)[used]
        ), result

    def _per_map(self, scale: Array, shift: Array, sums: Array) -> Suspect:
        weights, accuracy = self.guess.weights, max(self.account.fitted.error, self.account.floor)
        is_telling = (scale != 0) & (sums.std(1) > 1e-3 * sums.std(1).max())
        usual = float(np.median(scale[is_telling])) if is_telling.any() else 1.0
        is_even = weights.conv.filters == 1 or np.allclose(scale[is_telling], usual, rtol=accuracy)
        if is_even:
            usual = 1.0 if np.isclose(usual, 1, rtol=accuracy) else float(f"{usual:.6g}")
            even = (
                np.where(scale != 0, usual, 0)
                if weights.conv.filters > 1 and usual != 1
                else np.full(len(scale), usual)
            )
            shift, scale = shift + (scale - even) * sums.mean(1) * (scale != 0), even
        typed = read_request(self.judge.case.options({})).kernels.scale
        bias = scale * weights.bias + shift
        flags: dict[str, str | None] = {"no_bias": None, "bias": scalings.text(bias.tolist())}
        if not is_even or usual != 1:
            flags["scale"] = scalings.text((scale * typed).tolist())
        if not is_even:
            return Suspect(
                flags=flags, words=SCALED_MAPS, fix="Compare how each side treats the batch norm."
            )
        if usual == 1:
            return Suspect(
                flags=flags, words="its bias differs", fix="Compare the biases, map by map."
            )
        return Suspect(
            flags=flags,
            words=f"it multiplies the sums by {usual:g}",
            fix="Compare the weights' size.",
        )


SCALED_MAPS = (
    "it scales and shifts each map, as a batch norm does that is folded in, left out, "
    "or has another eps"
)


def _fill(effects: Array, left: Array) -> tuple[float, ...]:
    """The plainest colour that explains what is left."""
    shared = np.linalg.lstsq(effects.sum(1, keepdims=True), left)[0].repeat(effects.shape[1])
    own = shared + np.linalg.lstsq(effects, left - effects @ shared, 1e-5)[0]
    least = np.linalg.norm(left - effects @ own) + 1e-6 * np.linalg.norm(effects.sum(1)) * 255
    for fill in (shared.round(), own.round(), shared.round(1), own.round(3)):
        if np.linalg.norm(left - effects @ fill) <= CLEARLY * least:
            break
    fill = fill.clip(0, 255) + 0.0
    return tuple(fill[: 1 if np.ptp(fill) == 0 else None].tolist())


def _interior(axis: Axis) -> slice:
    """The outputs whose windows hold no padding."""
    last = (axis.length + axis.before - axis.span) // axis.stride
    return slice(-(-axis.before // axis.stride), max(last + 1, 0))
