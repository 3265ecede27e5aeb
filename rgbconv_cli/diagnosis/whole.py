"""Running one account of a convolution on the whole image, as `apply` would.

A letterbox's fill and each map's scale and shift are solved for here, where all maps are at hand.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis import fitting, scalings
from rgbconv_cli.diagnosis.explained import CLEARLY, DEEP, Explained
from rgbconv_cli.diagnosis.fitting import ALL_MAPS, PER_MAP, Fitted
from rgbconv_cli.diagnosis.guesses import Guess, Judge
from rgbconv_cli.diagnosis.observed import measure
from rgbconv_cli.diagnosis.suspects import Suspect, flags_of
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.ranges import DEAD_SHARE
from rgbconv_cli.images.resampling import keeps_fractions
from rgbconv_cli.options.request import read_request
from rgbconv_cli.planning.geometry import Axis

SCALED_MAPS = (
    "it scales and shifts each map, as a batch norm does that is folded in, left out, "
    "or has another eps"
)
_LENIENCY = 4  # Another library's float32 may stray a few times as far as ours.
_FLOAT_RESIZE = 2e-4  # Of the largest value: libraries round the coordinates in their own ways.
_POSITIONS = 20_000

Fill = tuple[float, ...]


class Account(NamedTuple):
    guess: Guess
    fitted: Fitted
    border: Suspect
    rank: float


class Whole:
    def __init__(self, judge: Judge, account: Account) -> None:
        self.judge, self.account, self.guess = judge, account, account.guess
        self.ending = judge.activation(self.guess.ending)

    def explained(self) -> Explained:
        fill: Fill = ()
        result = self.account.fitted.result
        if self.guess.framing.kind == "box" or result in (PER_MAP, ALL_MAPS):
            fill, result = self._solved()
        found = self._suspects(fill, result)
        sums, slack = self._sums(found)
        rows, columns = map(_interior, self.guess.placement.sweep)
        gap = measure(sums, self.guess.observed, slack, self.ending, (rows, columns))
        return Explained(found, gap, self.guess.observed)

    def _suspects(self, fill: Fill, result: Suspect) -> tuple[Suspect, ...]:
        """In the order in which they happen."""
        guess, fitted = self.guess, self.account.fitted
        *picture, axes = self.judge.suspects(guess, fill)
        kernel = *guess.weights.suspects, *guess.placement.suspects, self.account.border
        return *picture, fitted.order, fitted.scaling, axes, *kernel, result, guess.ending

    def _sums(self, found: tuple[Suspect, ...]) -> tuple[Floats, Array]:
        """Before the activation; and for each map, how far rounding may have moved them."""
        run = self.judge.case.run(flags_of(found) | {"activation": "none"})
        maps = run.result()
        sums, noise = maps.compute(run.threads), maps.noise()
        noise[maps.strengths() < DEAD_SHARE] = noise.max()
        share = 0 if self.judge.reads_image else DEEP
        if self.judge.resizes(self.guess) and keeps_fractions(run.recipe.preparation.resample):
            share = _FLOAT_RESIZE
        largest = np.abs(sums).max(where=np.isfinite(sums), initial=0) if share else 0
        slack = _LENIENCY * noise + share * largest
        shape = self.guess.observed.values.shape  # It may have repeated a grey image.
        return np.broadcast_to(sums, shape), np.broadcast_to(slack, shape[0])

    def _solved(self) -> tuple[Fill, Suspect]:
        result, observed = self.account.fitted.result, self.guess.observed
        step = max(1, round(np.sqrt(np.prod(observed.size) / _POSITIONS)))

        def some(maps: Array) -> Array:
            return maps[:, ::step, ::step].reshape(len(maps), -1).astype(np.float64)

        def sums_with(fill: Fill) -> Array:
            return some(self._sums(self._suspects(fill, result))[0])

        sums = sums_with((0,))
        may_clip = self.judge.has_weights
        target, used = fitting.undone(some(observed.values), self.ending, may_clip=may_clip)
        if self.ending and self.ending.name == "abs":
            target *= np.sign(sums)
        used &= np.isfinite(sums)
        fill: Fill = ()
        if self.guess.framing.kind == "box":
            colours = self.guess.weights.channels
            effects = (
                np.array([sums_with(tuple(255 * one)) - sums for one in np.eye(colours)]) / 255
            )
            scale, shift, telling = np.ones(1), np.zeros(1), used
            if result in (PER_MAP, ALL_MAPS):
                is_photo = used & (np.abs(effects).sum(0) <= 1e-7 * np.abs(sums).max())
                scale, shift = fitting.line_through(sums, target, is_photo)
                telling = used & (is_photo.sum(1) >= fitting.ENOUGH)[:, None]
            left = (target - scale * sums - shift)[telling]
            is_noisy = self.account.fitted.error > 5e-5
            fill = _fill((scale * effects)[:, telling].T, left, is_noisy=is_noisy)
            sums = sums_with(fill)
        return fill, self._per_map(sums, target, used) if result in (PER_MAP, ALL_MAPS) else result

    def _per_map(self, sums: Array, target: Array, used: Array) -> Suspect:
        weights = self.guess.weights
        accuracy = max(self.account.fitted.error, self.judge.floor(self.guess.observed))
        scale, shift = (one[:, 0] for one in fitting.line_through(sums, target, used))
        is_telling = (used.sum(1) >= fitting.ENOUGH) & (sums.std(1) > 1e-3 * sums.std(1).max())
        usual = float(np.median(scale[is_telling])) if is_telling.any() else 1.0
        words, fix = SCALED_MAPS, "Compare how each side treats the batch norm."
        if weights.conv.filters == 1 or np.allclose(scale[is_telling], usual, rtol=accuracy):
            usual = 1.0 if np.isclose(usual, 1, rtol=accuracy) else float(f"{usual:.6g}")
            scale = np.full(len(sums), usual)
            # A map that is cut off everywhere says only that its sums stay below 0.
            means = np.where(used, target - usual * sums, 0).sum(1) / used.sum(1)
            shift = np.where(used.any(1), means, -(usual * sums).max(1).clip(0))
            shift[np.abs(shift) < 1e-6 * np.abs(target).max()] = 0
            words = _in_words(usual, shift, accuracy * float(target[used].std()))
            fix = "Compare the weights' size and the bias; then how the input is scaled."
        flags: dict[str, str | None] = {}
        if (bias := scale * weights.bias + shift).any() or weights.bias.any():
            flags = {"no_bias": None, "bias": scalings.text(bias.tolist())}
        if (scale != 1).any():
            typed = read_request(self.judge.case.options({})).kernels.scale
            flags["scale"] = scalings.text((scale * typed).tolist())
        return Suspect(flags=flags, words=words, fix=fix)


def _in_words(scale: float, shifts: Array, noise: float) -> str:
    """Of the result alone, since the weights or the input may be behind it."""
    changes = [] if scale == 1 else [f"{scale:g} times as large"]
    if np.ptp(shifts) > 2 * noise:
        changes.append("shifted, each map by its own amount")
    elif abs(shifts.mean()) > noise or not changes:
        changes.append(f"shifted by {shifts.mean():.4g}")
    return f"its result is {' and '.join(changes)}"


def _fill(effects: Array, left: Array, *, is_noisy: bool) -> Fill:
    """The plainest colour that explains what is left."""
    shared = fitting.solve(effects.sum(1, keepdims=True), left).repeat(effects.shape[1])
    own = shared + fitting.solve(effects, left - effects @ shared)
    levels = 0.3 if is_noisy else 2e-4
    least = np.linalg.norm(left - effects @ own) + levels * np.linalg.norm(effects.sum(1))
    for fill in (shared.round(), own.round(), shared.round(1), own.round(3)):
        if np.linalg.norm(left - effects @ fill) <= CLEARLY * least:
            break
    fill = fill.clip(0, 255) + 0.0
    return tuple(fill[: 1 if np.ptp(fill) == 0 else None].tolist())


def _interior(axis: Axis) -> slice:
    """The outputs whose windows hold no padding."""
    last = (axis.length + axis.before - axis.span) // axis.stride
    return slice(ceil(axis.before / axis.stride), max(last + 1, 0))
