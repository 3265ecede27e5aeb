"""Running one hypothesis on the whole image, as `apply` would.

A letterbox's fill, each map's scale and shift, and the rounding are found here, where all maps are
at hand.
"""

from dataclasses import replace
from math import ceil, prod, sqrt
from typing import Any, NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.convolution.candidate import Candidate
from rgbconv_cli.diagnosis.convolution.exact_sums import exact_sums
from rgbconv_cli.diagnosis.convolution.integer_fitting import (
    QUANTISING_SLACK,
    Quantising,
    find_rounding,
    fit_quantising,
    is_unsaturated,
    rounding_suspect,
    share_cut_off,
    smallest_type,
)
from rgbconv_cli.diagnosis.convolution.least_squares import (
    FEWEST_VALUES,
    fit_lines,
    solve,
    undo_ending,
)
from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.convolution.value_fitting import FittedValues
from rgbconv_cli.diagnosis.ending import Ending
from rgbconv_cli.diagnosis.observed.mismatch import may_be_rounded, measure_mismatch
from rgbconv_cli.diagnosis.reproduction import (
    DEEP_LAYER_TOLERANCE,
    FLOAT_RESIZE_TOLERANCE,
    Reproduction,
)
from rgbconv_cli.diagnosis.search import CLEAR_FACTOR
from rgbconv_cli.diagnosis.suspects.image import USUAL_FILLS
from rgbconv_cli.diagnosis.suspects.kernel import NO_BIAS
from rgbconv_cli.diagnosis.suspects.scaling import Scaling
from rgbconv_cli.diagnosis.suspects.suspect import UNSTATED, Suspect, changes_of, tidy_numbers
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.ranges import DEAD_SHARE
from rgbconv_cli.images.resampling import keeps_fractions
from rgbconv_cli.planning.geometry import Axis

EACH_MAP_RESCALED_FINDING = (
    "it scales and shifts each map, as a batch norm does that is folded in, left out, "
    "has another eps, or runs in training mode"
)
_OTHER_LIBRARY_FACTOR = 4  # Another library's float32 may stray a few times as far as ours.
_POSITIONS_FOR_SOLVING = 20_000  # Of each map. More would take longer and change no digit.
_VALUES_FOR_QUANTISING = 2_000_000
# Below these shares of the largest, an effect of the fill or a shift is only rounding, and a map
# is too flat to tell its scale.
_NEGLIGIBLE_FILL_EFFECT = 1e-7
_NEGLIGIBLE_SHIFT = 1e-6
_FLAT_MAP_DEVIATION = 1e-3
# How many of the 255 levels a solved fill may be off: if exact, noisy, or quantised.
_FILL_UNCERTAINTY = 2e-4
_NOISY_FILL_UNCERTAINTY = 0.3
_QUANTISED_FILL_UNCERTAINTY = 1
_NEAR_A_USUAL_FILL = 2
_MOST_OF_FILL = 0.9  # The rest may be mixed with the photo's edge.
_NOISY_ERROR = 5e-5  # A larger error is more than float32 arithmetic leaves.

Fill = tuple[float, ...]  # A letterbox's colour out of 255: one number, or one for each channel.


class Hypothesis(NamedTuple):
    """A candidate with its values and its border: all that is needed to run it."""

    candidate: Candidate
    values: FittedValues
    border: Suspect
    cautious_error: float  # The error of its values, with an allowance for unknown noise.
    rank: float  # Lower is better.

    @property
    def is_solved(self) -> bool:
        """True if it has numbers that were solved for, and are not well known."""
        return self.values.is_solved or self.candidate.has_solved_pixels

    @property
    def freedom(self) -> int:
        """How much it can imitate: 0 if all has a name, 1 if it adds only a scale, and else 2."""
        if self.candidate.has_solved_pixels:
            return 2
        if self.values.is_solved:
            return 1 if self.values.quantising else 2
        return 0


class FullCheck:
    """Runs one hypothesis, and measures it on every observed value."""

    def __init__(self, scorer: Scorer, hypothesis: Hypothesis) -> None:
        self._scorer = scorer
        self._candidate = hypothesis.candidate
        self._values = hypothesis.values
        self._border = hypothesis.border
        self._ending = scorer.ending(self._candidate.activation)
        self._is_letterboxed = self._candidate.framing.kind == "letterbox"

    def reproduce(self) -> Reproduction:
        """Solve for what is still open, and compare all values."""
        if self._is_letterboxed or self._values.rescales_maps or self._values.quantising:
            suspects = self._solve_the_rest()
        else:
            suspects = self._suspects((), self._values.result)
        sums, tolerances = self._compute(suspects)
        is_rounded = may_be_rounded(self._candidate.observed)
        ending = self._scorer.baseline.ending(changes_of(suspects))
        if is_rounded and (rounding := self._find_rounding(sums, tolerances, ending)):
            suspects = (*suspects, rounding)
        return self._compare(suspects, sums, tolerances)

    def measure(self, suspects: tuple[Suspect, ...]) -> Reproduction:
        """Run just these suspects, and compare all values."""
        return self._compare(suspects, *self._compute(suspects))

    def _compare(
        self, suspects: tuple[Suspect, ...], sums: Floats, tolerances: Array
    ) -> Reproduction:
        observed, sweep = self._candidate.observed, self._candidate.geometry.sweep
        ending = self._scorer.baseline.ending(changes_of(suspects))
        interior = _unpadded_outputs(sweep.rows), _unpadded_outputs(sweep.columns)
        mismatch = measure_mismatch(sums, observed, tolerances, ending, interior)
        if observed.is_whole:  # The rounding is worth a word only if nothing else tells of it.
            mismatch = mismatch._replace(
                needs_rounding=bool(ending.dtype and not self._ending.dtype)
            )
        return Reproduction.of(suspects, mismatch, observed)

    def _find_rounding(self, sums: Floats, tolerances: Array, ending: Ending) -> Suspect | None:
        """Make the suspect that rounds our sums as the port does. None if none is needed."""
        observed, baseline = self._candidate.observed, self._scorer.baseline
        theirs = self._thinned(observed.values)
        dtype = ending.dtype or smallest_type(observed.typical_values)
        values = ending.before_rounding(self._thinned(sums))
        tolerance = tolerances[:, None]
        if self._values.quantising:
            values = values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        elif (np.abs(values - np.rint(values)) <= tolerance).all():
            return None
        quantising = self._values.quantising
        # An input tensor is not divided by a shift, so there a whole ratio is only chance.
        has_fitted_scale = quantising and (baseline.is_input_only or not quantising.is_whole_ratio)
        are_fitted = bool(has_fitted_scale) or self._candidate.has_solved_pixels
        rounding = find_rounding(values, theirs, ending, tolerance, are_fitted=are_fitted)
        if ending.dtype and rounding.name == ending.rounding:
            return None
        return rounding_suspect(rounding, ending, dtype, is_stated=baseline.states_integers)

    def _suspects(self, fill: Fill, result: Suspect) -> tuple[Suspect, ...]:
        """List all suspects in the order of their steps."""
        candidate = self._candidate
        last_steps = [result, candidate.activation]
        if "activation" in result.changes:  # It quantises what the activation gives.
            last_steps.reverse()
        return (
            *self._scorer.picture_suspects(candidate, fill),
            self._values.order,
            self._scaling(),
            candidate.axes,
            *candidate.kernel.arrangement,
            *candidate.geometry.suspects,
            self._border,
            self._values.bias,
            *last_steps,
        )

    def _scaling(self) -> Suspect:
        """Pixels in bytes quantise an input tensor, if all its channels have one mean and one std.

        That also holds if one number was subtracted from them, as 128 is for int8.
        """
        scaling, scorer = self._values.scaling, self._scorer
        intended = Scaling.of(scorer.given)
        is_bytes = scorer.baseline.is_input_only and self._candidate.observed.values.itemsize == 1
        if not (is_bytes and scorer.given.states_values and intended.is_shared and scaling.changes):
            return scaling
        found = Scaling.of(scorer.baseline.preparation(scaling.changes))
        if not (found.values == "byte" and found.is_shared and found.std[0] == 1):
            return scaling
        levels_in_one = 1 if intended.values == "byte" else 255
        scale = 1 / (levels_in_one * intended.std[0])
        quantising = Quantising(scale, round(levels_in_one * intended.mean[0] - found.mean[0]))
        return quantising.suspect(dict(scaling.changes), is_input=True)

    @property
    def _should_be_exact(self) -> bool:
        """True if the user has stated the integer arithmetic, and no scale has been estimated."""
        quantising = self._values.quantising
        is_estimated = self._values.rescales_maps or (quantising and not quantising.is_whole_ratio)
        return self._scorer.baseline.states_integers and not is_estimated

    def _compute(self, suspects: tuple[Suspect, ...]) -> tuple[Floats, Array]:
        """Return the sums before the activation, and how far rounding may move each map's."""
        run = self._scorer.baseline.run(changes_of(suspects) | {"activation": None})
        shape = self._candidate.observed.values.shape  # The port may have repeated a grey image.
        if self._should_be_exact and (exact := exact_sums(run)) is not None:
            return np.broadcast_to(exact, shape), np.zeros(shape[0])

        maps = run.result()
        sums = maps.compute(run.threads)
        rounding = maps.noise()
        rounding[maps.strengths() < DEAD_SHARE] = rounding.max()
        tolerances = _OTHER_LIBRARY_FACTOR * rounding

        if self._values.quantising:
            tolerances += 2 * QUANTISING_SLACK  # Its scale is known only as well as that.

        share_of_largest = 0 if self._scorer.reads_image else DEEP_LAYER_TOLERANCE
        method = run.recipe.preparation.resample
        if self._scorer.resizes(self._candidate) and keeps_fractions(method):
            share_of_largest = FLOAT_RESIZE_TOLERANCE
        if share_of_largest:
            largest = np.abs(sums).max(where=np.isfinite(sums), initial=0)
            tolerances = tolerances + share_of_largest * largest

        return np.broadcast_to(sums, shape), np.broadcast_to(tolerances, shape[0])

    def _solve_the_rest(self) -> tuple[Suspect, ...]:
        """Solve for the letterbox's fill and then for the maps' scales, and list all suspects."""
        sums = self._thinned_sums(fill=(0,))
        observed = self._thinned(self._candidate.observed.values)
        target, used = undo_ending(
            observed, self._ending, may_be_clipped=self._scorer.may_be_clipped
        )
        quantising = self._values.quantising
        target = self._ending.unfolded(target, quantising.apply(sums) if quantising else sums)
        used &= np.isfinite(sums)
        fill: Fill = ()
        if self._is_letterboxed:
            values = quantising.undo(target) if quantising else target
            fill = self._solve_fill(sums, values, used)
        if quantising:
            return self._suspects(fill, self._solve_quantising(fill, quantising))
        if not self._values.rescales_maps:
            return self._suspects(fill, self._values.result)
        if fill:
            sums = self._thinned_sums(fill)
        return self._suspects(fill, self._solve_rescaling(sums, target, used))

    def _thinned(self, maps: Array) -> Array:
        """Take evenly spread values of each map, as maps × positions."""
        step = max(1, round(sqrt(prod(self._candidate.observed.size) / _POSITIONS_FOR_SOLVING)))
        return maps[:, ::step, ::step].reshape(len(maps), -1).astype(np.float64)

    def _thinned_sums(self, fill: Fill) -> Array:
        sums, _ = self._compute(self._suspects(fill, self._values.result))
        return self._thinned(sums)

    def _solve_fill(self, sums_on_black: Array, target: Array, used: Array) -> Fill:
        """The sums are linear in the fill, so one run with each pure colour tells its effect."""
        baseline, kernel = self._scorer.baseline, self._candidate.kernel
        is_grey = baseline.picture.shape[0] == 1 or baseline.preparation(kernel.grey.changes).gray
        pure_colours = 255 * np.eye(1 if is_grey else kernel.channels)
        sums_on_colours = np.array([self._thinned_sums(tuple(fill)) for fill in pure_colours])
        effects = (sums_on_colours - sums_on_black) / 255
        scale, shift = np.ones(1), np.zeros(1)
        if self._values.rescales_maps:  # The scales can be told where the fill has no effect.
            negligible = _NEGLIGIBLE_FILL_EFFECT * np.abs(sums_on_black).max()
            is_photo = used & (np.abs(effects).sum(axis=0) <= negligible)
            scale, shift = fit_lines(sums_on_black, target, is_photo)
            used = used & (is_photo.sum(axis=1) >= FEWEST_VALUES)[:, None]
        residual = target - scale * sums_on_black - shift
        uncertainty = _FILL_UNCERTAINTY
        if quantising := self._values.quantising:
            # Black and white may be cut off. The numbers then show only the end of their range.
            shows_fill = used & effects.any(axis=0)
            for level in (0, 255):
                filled = sums_on_black + level * effects.sum(axis=0)
                errors = np.abs(filled.clip(target.min(), target.max()) - target)
                is_right = errors[shows_fill] <= quantising.scale
                if is_right.sum() > _MOST_OF_FILL * is_right.size:
                    return (level,)
            uncertainty = _QUANTISED_FILL_UNCERTAINTY
        elif self._values.error > _NOISY_ERROR:
            uncertainty = _NOISY_FILL_UNCERTAINTY
        return plainest_fill((scale * effects)[:, used].T, residual[used], uncertainty)

    def _solve_quantising(self, fill: Fill, on_sample: Quantising) -> Suspect:
        """Find the scale again on many more values, since each of them narrows it down."""
        sums, _ = self._compute(self._suspects(fill, self._values.result))
        step = ceil(sums.size / _VALUES_FOR_QUANTISING)
        values = sums[:, ::step].astype(np.float64)
        theirs = self._candidate.observed.values[:, ::step].astype(np.float64)
        numbers = self._ending.unfolded(theirs, on_sample.apply(values))
        used = is_unsaturated(theirs) & np.isfinite(values)
        quantising = fit_quantising(values[used], numbers[used], len(sums)) or on_sample
        maps = np.ones(len(sums))
        changes = self._rescaling_changes(maps / quantising.scale, maps * quantising.zero_point)
        moved = quantising.moved(self._ending)
        if moved != self._ending:
            changes["activation"] = moved.activation
        suspect = quantising.suspect(changes, is_input=self._scorer.baseline.is_input_only)
        if suspect.is_harmless and self._scorer.baseline.states_integers:
            return quantising.as_arithmetic(changes)
        cut_off = share_cut_off(moved.before_rounding(quantising.apply(values)), theirs)
        if suspect.is_harmless and not moved.dtype and cut_off:
            return replace(
                suspect,
                finding=f"{suspect.finding}, which cuts off {cut_off:.0%} of the values",
                fix="Look for a ReLU. Otherwise, calibrate the scale on the whole range.",
                is_harmless=False,
            )
        return suspect

    def _solve_rescaling(self, sums: Array, target: Array, used: Array) -> Suspect:
        """Make the suspect that scales and shifts the maps: all by one scale, if that will do."""
        accuracy = max(self._values.error, self._scorer.rounding_error(self._candidate.observed))
        scales, shifts = (column.ravel() for column in fit_lines(sums, target, used))
        deviations = sums.std(axis=1)
        is_varied = deviations > _FLAT_MAP_DEVIATION * deviations.max()
        sure_scales = scales[is_varied & (used.sum(axis=1) >= FEWEST_VALUES)]
        scale = float(np.median(sure_scales)) if sure_scales.size else 1.0
        has_one_filter = self._candidate.kernel.conv.filters == 1
        if not has_one_filter and not np.allclose(sure_scales, scale, rtol=accuracy):
            return Suspect(
                changes=self._rescaling_changes(scales, shifts),
                finding=EACH_MAP_RESCALED_FINDING,
                fix="Compare how each side treats the batch norm. In PyTorch, call model.eval().",
            )

        scale = 1.0 if np.isclose(scale, 1, rtol=accuracy) else float(f"{scale:.6g}")
        mean_gaps = np.where(used, target - scale * sums, 0).sum(axis=1) / used.sum(axis=1)
        # A map that is cut off everywhere says only that its sums stay below 0.
        shifts_below_zero = -(scale * sums).max(axis=1).clip(min=0)
        shifts = np.where(used.any(axis=1), mean_gaps, shifts_below_zero)
        shifts[np.abs(shifts) < _NEGLIGIBLE_SHIFT * np.abs(target).max()] = 0
        changes = self._rescaling_changes(np.full(len(sums), scale), shifts)
        is_bytes = self._candidate.observed.values.itemsize == 1
        if is_bytes and self._values.scaling.is_solved:
            finding = "it is quantised, with a scale that the mean and std hide"
            return Suspect(changes=changes, finding=finding, is_harmless=True)
        return Suspect(
            changes=changes,
            finding=_describe_rescaling(scale, shifts, accuracy * float(target[used].std())),
            fix="Compare the weights' size and the bias; then how the input is scaled.",
        )

    def _rescaling_changes(self, scales: Array, shifts: Array) -> dict[str, Any]:
        """Fold a scale and a shift of each map into the kernel's weights and bias."""
        changes: dict[str, Any] = {}
        given_bias = self._candidate.kernel.bias
        bias = shifts if self._values.bias is NO_BIAS else scales * given_bias + shifts
        if bias.any() or given_bias.any():
            changes = {"no_bias": UNSTATED, "bias": tidy_numbers(bias.tolist())}
        if (scales != 1).any():
            given_scales = self._scorer.baseline.request({}).kernels.scale
            changes["scale"] = tidy_numbers((scales * given_scales).tolist())
        return changes


def _describe_rescaling(scale: float, shifts: Array, uncertainty: float) -> str:
    """Describe only the result, since either the weights or the input may be the cause."""
    changes = [] if scale == 1 else [f"{scale:g} times as large"]
    if np.ptp(shifts) > 2 * uncertainty:
        changes.append("shifted, each map by its own amount")
    elif abs(shifts.mean()) > uncertainty or not changes:
        changes.append(f"shifted by {shifts.mean():.4g}")
    return f"its result is {' and '.join(changes)}"


def plainest_fill(effects: Array, residual: Array, uncertainty: float) -> Fill:
    """Find the plainest colour that explains the residual: grey and whole, if that will do.

    `effects` is values × channels: what one level of each channel adds to each value.
    `uncertainty` is how many levels the fill may be off.
    """
    grey_effect = effects.sum(axis=1, keepdims=True)
    grey = solve(grey_effect, residual).repeat(effects.shape[1])
    colour = grey + solve(effects, residual - effects @ grey)
    least_error = np.linalg.norm(residual - effects @ colour)
    least_error += uncertainty * np.linalg.norm(grey_effect)
    fills = [grey.round(), colour.round(), grey.round(1), colour.round(3)]
    usual = min(USUAL_FILLS, key=lambda level: abs(grey[0] - level))
    if uncertainty > _FILL_UNCERTAINTY and abs(grey[0] - usual) <= _NEAR_A_USUAL_FILL:
        fills.insert(0, np.full_like(grey, usual))
    for fill in fills:
        if np.linalg.norm(residual - effects @ fill) <= CLEAR_FACTOR * least_error:
            break
    return tidy_numbers(fill.clip(0, 255).tolist())


def _unpadded_outputs(axis: Axis) -> slice:
    """Find the outputs whose windows hold no padding."""
    first = ceil(axis.before / axis.stride)
    last = (axis.length + axis.before - axis.span) // axis.stride
    return slice(first, max(last + 1, 0))
