"""Finding the channel order, mean, std and bias that go with one candidate."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from math import inf
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.convolution.integer_fitting import (
    Quantising,
    fit_quantising,
    is_unsaturated,
    share_cut_off,
)
from rgbconv_cli.diagnosis.convolution.least_squares import (
    FEWEST_VALUES,
    deviation,
    fit_lines,
    has_one_solution,
    solve,
    undo_ending,
)
from rgbconv_cli.diagnosis.convolution.sampling import LinearTerms
from rgbconv_cli.diagnosis.convolution.typed_scaling import shorten_scaling
from rgbconv_cli.diagnosis.ending import Ending
from rgbconv_cli.diagnosis.observed.precision import are_whole
from rgbconv_cli.diagnosis.search import CLEAR_FACTOR
from rgbconv_cli.diagnosis.suspects.catalogue import SuspectTable
from rgbconv_cli.diagnosis.suspects.kernel import NO_BIAS
from rgbconv_cli.diagnosis.suspects.scaling import (
    Scaling,
    describe_scaling,
    scaling_suspect,
)
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.rounding import move_onto_halves
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.images.prepare import value_scale
from rgbconv_cli.options.image import Preparation

# The more numbers are solved for, the more they can imitate, and so the more they cost.
_SHARED_SCALING_COST = 2.5
_CHANNEL_SCALING_COST = 2.8
_CUTTING_OFF_COST = 1.4  # A wrong range of YUV also cuts values off, and it is likelier.
# These two stand for a scale and a shift of the result, which the full check works out.
EACH_MAP_RESCALED = Suspect(cost=3.2)
ALL_MAPS_RESCALED = Suspect(cost=2.3)

# Numbers that were solved for must divide the error of every plainer explanation by this factor.
LEAST_GAIN_OF_SOLVING = 2.5
# Fits whose error is more than this many times the least are not worth a closer look.
_KNOWN_FIT_MARGIN = 4
_RESCALED_FIT_MARGIN = 2
_QUANTISED_FIT_MARGIN = 1.3
_SAME_ERROR = 0.02  # Errors that differ by a smaller share are equal.
_FEWEST_VALUES_FOR_A_LINE = 3  # Two values fit any line.
_FEWEST_MAPS_FOR_BOTH = 4  # Fewer maps cannot tell a mean and std from their own rescaling.
_GAUSS_NEWTON_STEPS = 4  # The problem is nearly linear, so a few steps settle it.
# A real std does not all but silence a channel, or the whole image.
_MOST_GAIN_RATIO = 20
_LEAST_GAIN = 1e-12
_LEAST_DEVIATION = 1e-30  # Errors are divided by the deviation.
# A mean and std may lose digits while their error grows by no more than the first factor, or
# stays below the second share of the rounding error.
_SHORTENING_MARGIN = 1.1
_NEGLIGIBLE_SHARE_OF_ROUNDING = 1 / 30
# In steps between whole numbers: the error that a rounding may explain, and that of float32.
_MOST_ERROR_OF_ROUNDING = 1.5
_NEARLY_A_HALF = 1e-3
_MOST_STEPS_OF_A_BYTE = 255
_MOST_HALVES = 0.6  # A shift by one bit gives halves half of the time.
_OWN_SCALING = "it normalises the channels with a mean and std of its own"
_HIDDEN_SCALING_DOUBT = "A scale and a zero point hide a mean and a std that all channels share."


class ValueSuspects(NamedTuple):
    """The channel orders, scalings and biases that have a name, and what else may be solved for."""

    given: Preparation
    orders: Sequence[Suspect]  # In the order of `LinearTerms.of_pixels`.
    scalings: Sequence[Suspect]  # The first is the baseline's.
    coefficients: Array  # For each scaling: the channels' gains, then their offsets.
    biases: Sequence[Suspect]
    is_colour: bool  # Whether the input is an image, whose mean and std may be anything.
    may_rescale_maps: bool
    may_be_clipped: bool
    may_quantise: bool = True  # False if the user has stated the arithmetic.


def value_suspects(
    baseline: Baseline, table: SuspectTable, channels: int, *, reads_image: bool
) -> ValueSuspects:
    """Collect the suspects for a tensor with this number of channels."""
    if not reads_image or channels not in (1, 3):
        return ValueSuspects(
            given=Preparation(),
            orders=[AS_GIVEN],
            scalings=[AS_GIVEN],
            coefficients=np.array([[1.0, 0.0]]),
            biases=table["bias"],
            is_colour=False,
            may_rescale_maps=True,
            may_be_clipped=True,
        )
    picture, given = baseline.picture, baseline.preparation({})
    scalings, coefficients = [], []
    for suspect in table["scaling"]:
        preparation = baseline.preparation(suspect.changes)
        mean = np.array(preparation.mean or [0])
        std = np.array(preparation.std or [1])
        if max(len(mean), len(std)) > channels:
            continue
        with suppress(RgbconvError):  # Plain integers have no white to scale by.
            gains = value_scale(picture, preparation) * (picture.white or 1) / std
            offsets = -mean / std
            coefficients.append([*np.resize(gains, channels), *np.resize(offsets, channels)])
            scalings.append(suspect)
    orders = table["order"] if channels == 3 else [AS_GIVEN]
    if given.channel_order == "bgr":
        orders = orders[::-1]
    return ValueSuspects(
        given=given,
        orders=orders,
        scalings=scalings,
        coefficients=np.array(coefficients),
        biases=table["bias"],
        is_colour=True,
        may_rescale_maps=not baseline.is_input_only,
        may_be_clipped=may_be_clipped(baseline),
        may_quantise=not baseline.states_integers,
    )


def may_be_clipped(baseline: Baseline) -> bool:
    """Tell whether a 0 may be a value that was cut off. In an input tensor it is just black."""
    return not baseline.is_input_only or baseline.conv({}).activation is not None


class FittedValues(NamedTuple):
    """The suspects for the values, and the error that they leave on the sampled outputs."""

    order: Suspect
    scaling: Suspect
    result: Suspect  # What happens to the sums: the bias is left out, or the maps are rescaled.
    error: float
    doubt: str = ""
    is_solved: bool = False  # Whether it has numbers that were solved for, and are not well known.
    quantising: Quantising | None = None
    bias: Suspect = AS_GIVEN  # Whether the bias is left out before the sums are quantised.

    @property
    def rescales_maps(self) -> bool:
        return self.result in (EACH_MAP_RESCALED, ALL_MAPS_RESCALED)


class ValueFitter:
    """Fits the sampled outputs of one candidate. Errors are shares of those values' deviation."""

    def __init__(
        self,
        terms: LinearTerms,
        observed: Array,
        bias: Array,
        ending: Ending,
        suspects: ValueSuspects,
        *,
        with_edges: bool,
        is_rounded: bool,
    ) -> None:
        self._observed = observed
        self._bias = bias[:, None]
        self._ending = ending
        self._is_rounded = is_rounded or ending.dtype is not None
        self._is_quantised_input = self._is_rounded and not suspects.may_rescale_maps
        self._has_bytes = self._is_rounded and np.ptp(observed) <= _MOST_STEPS_OF_A_BYTE
        self._suspects = suspects
        self._used = np.isfinite(observed) & terms.is_photo & terms.is_finite
        if not with_edges:
            self._used &= terms.is_inside
        self._deviation = deviation(observed, self._used)
        if period := ending.period:  # Values near both ends of the type are near each other.
            turned = (observed - observed.min() + period / 2) % period
            self._deviation = min(self._deviation, deviation(turned, self._used))
        if not self._deviation:
            self._deviation = np.abs(observed[self._used]).max(initial=_LEAST_DEVIATION)
        # For each order: what the gains and the offsets are multiplied by.
        of_pixels = terms.of_pixels[: len(suspects.orders)]
        self._features = [np.concatenate([pixels, terms.of_ones]) for pixels in of_pixels]
        # Orders × scalings × maps × positions, without the bias.
        self._sums = np.array(
            [np.tensordot(suspects.coefficients, features, 1) for features in self._features]
        )
        self._biases = [
            np.zeros_like(self._bias) if suspect is NO_BIAS else self._bias
            for suspect in suspects.biases
        ]
        # Biases × orders × scalings.
        self._errors = np.array([self._error(self._sums + added) for added in self._biases])
        self._target, is_known = undo_ending(
            observed, ending, may_be_clipped=suspects.may_be_clipped or self._is_quantised_input
        )
        self._is_known = is_known & self._used
        # A quantising may round in its own way, so for it nothing makes up for rounding down.
        unrounded = ending._replace(rounding="even")
        self._numbers, _ = undo_ending(observed, unrounded, may_be_clipped=False)
        if ending.folds:  # The best known values give the signs and the high bits back.
            best_bias, order, scaling = _index_of_least(self._errors)
            similar_sums = self._sums[order, scaling] + self._biases[best_bias]
            self._target = ending.unfolded(self._target, similar_sums)
            self._numbers = ending.unfolded(self._numbers, similar_sums)

    @property
    def least_known_error(self) -> float:
        """The error of the best well-known values."""
        return float(self._errors.min())

    @property
    def least_error_with_quantising(self) -> float:
        """The same, but whole numbers may have a scale and a zero point on top."""
        return min(self.least_known_error, self._errors_of_lines(0).min() / self._deviation)

    def least_penalized_error(self, rounding_error: float) -> float:
        """Return the least error with quantising, where another order or scaling has its cost."""
        errors = np.minimum(self._errors.min(axis=0), self._errors_of_lines(0) / self._deviation)
        costs = [
            [order.cost + scaling.cost for scaling in self._suspects.scalings]
            for order in self._suspects.orders
        ]
        return float((errors.clip(min=rounding_error) * CLEAR_FACTOR ** np.array(costs)).min())

    @property
    def error_of_one_level(self) -> float:
        """The error that it would make if each channel of the photo were one level of 255 off."""
        if not self._suspects.is_colour:
            return 0
        gains, _ = self._suspects.coefficients[0].reshape(2, -1)
        of_ones = self._features[0][len(gains) :]
        effects = np.square(gains[:, None, None] * of_ones / 255).sum(axis=0)
        sums_deviation = deviation(self._sums[0, 0], self._used)
        return float(np.sqrt(effects.mean()) / sums_deviation) if sums_deviation else 0

    @property
    def prefers_other_values(self) -> bool:
        """True if another channel order or another scaling fits better than the baseline's."""
        _, order, scaling = _index_of_least(self._errors)
        return self._suspects.orders[order] is not AS_GIVEN or scaling != 0

    @property
    def has_enough_values(self) -> bool:
        return bool(self._used.sum(axis=1).max() >= FEWEST_VALUES)

    def known_fits(self, rounding_error: float) -> Iterator[FittedValues]:
        """Yield the well-known values that come near the best of them."""
        suspects = self._suspects
        limit = max(_KNOWN_FIT_MARGIN * self.least_known_error, rounding_error)
        for bias, order, scaling in np.argwhere(self._errors <= limit):
            yield FittedValues(
                suspects.orders[order],
                suspects.scalings[scaling],
                suspects.biases[bias],
                float(self._errors[bias, order, scaling]),
            )

    def solved_fits(self, rounding_error: float) -> Iterator[FittedValues]:
        """Solve for any mean and std; for a scale and a shift of each map; or for both."""
        if self._is_known.sum() < FEWEST_VALUES:
            return
        if self._suspects.is_colour:
            has_several_channels = self._suspects.coefficients.shape[1] > 2
            most_error_per_channel = self.least_error_with_quantising / LEAST_GAIN_OF_SOLVING
            for order, bias in product(range(len(self._features)), range(len(self._biases))):
                if not self._is_quantised_input:  # There, a scale and a zero point say the same.
                    yield from self._any_scaling(order, bias, rounding_error, is_shared=True)
                if has_several_channels:
                    for fit in self._any_scaling(order, bias, rounding_error, is_shared=False):
                        if not self._is_quantised_input or fit.error < most_error_per_channel:
                            yield fit
        if self._suspects.may_rescale_maps and self._is_known.sum(axis=1).max() >= FEWEST_VALUES:
            yield from self._rescaled_fits(rounding_error)

    def _error(self, sums: Array) -> Array:
        """Return the error of each array of maps × positions in `sums`."""
        values = self._ending.before_rounding(sums)
        errors = np.array(self._error_of_result(values))
        # Whole numbers are met exactly by one of the roundings. The full check says by which.
        is_near = errors * self._deviation < _MOST_ERROR_OF_ROUNDING
        if self._is_rounded and is_near.any():
            errors[is_near] = self._error_when_rounded(values[is_near])
        return errors

    def _error_when_rounded(self, values: Array) -> Array:
        move_onto_halves(values, _NEARLY_A_HALF)
        # A half may go either way: rules differ, and so does float arithmetic.
        theirs = values - self._ending.subtract(values, self._observed)
        nearest = theirs.clip(np.ceil(values - 0.5), np.floor(values + 0.5))
        # Under noise, rounding our values would only add to it, so they are tried as they are too.
        rounded = np.array([nearest, np.floor(values), np.trunc(values), values])
        return np.asarray(self._error_of_result(rounded).min(axis=0))

    def _error_of_result(self, ours: Array) -> Array:
        # Whole numbers lose nothing in our own type, which is quicker.
        theirs = self._observed.astype(ours.dtype) if self._is_rounded else self._observed
        differences = np.where(self._used, self._ending.subtract(ours, theirs), 0)
        mean_square = np.square(differences, out=differences).sum(axis=(-2, -1)) / self._used.sum()
        errors = np.sqrt(mean_square) / self._deviation
        return np.asarray(np.nan_to_num(errors, nan=inf, posinf=inf))

    def _errors_of_lines(self, bias: int) -> Array:
        """For each order and scaling: what one scale and one shift leave of the whole numbers."""
        used = self._is_known & is_unsaturated(self._observed)
        if used.sum() < FEWEST_VALUES or not are_whole(self._observed):
            return np.full(self._sums.shape[:2], inf)
        values, numbers = (self._sums + self._biases[bias])[..., used], self._numbers[used]
        everywhere = np.ones((1, numbers.size), bool)
        gain, intercept = fit_lines(values[..., None, :], numbers[None], everywhere)
        errors = (gain[..., 0] * values + intercept[..., 0] - numbers).std(-1)
        return np.asarray(np.nan_to_num(errors, nan=inf, posinf=inf))

    def quantised_fits(self) -> Iterator[FittedValues]:
        """Solve for one scale and one zero point on top of each well-known scaling."""
        with_bias, *without_bias = map(self._errors_of_lines, range(len(self._biases)))
        yield from self._quantised_fits(0, with_bias)
        # For a single map the two are equal, since a zero point imitates the bias.
        if without_bias and without_bias[0].min() < _QUANTISED_FIT_MARGIN * with_bias.min():
            yield from self._quantised_fits(1, without_bias[0])

    def _quantised_fits(self, bias: int, errors: Array) -> Iterator[FittedValues]:
        if errors.min() == inf:
            return
        used = self._is_known & is_unsaturated(self._observed)
        sums = self._sums + self._biases[bias]
        values, numbers = sums[..., used], self._numbers[used]
        is_input = not self._suspects.may_rescale_maps
        is_near_best = errors <= _QUANTISED_FIT_MARGIN * errors.min() + _NEARLY_A_HALF
        fitted = {
            (order, scaling): fit_quantising(values[order, scaling], numbers, len(self._observed))
            for order, scaling in np.argwhere(is_near_best).tolist()
        }
        for (_, scaling), quantising in fitted.items():
            is_hidden = is_input and self._is_hidden_by_quantising(scaling)
            if quantising == Quantising(1, 0) and not is_hidden:
                return  # The numbers are the values themselves.
        fits = {
            (order, scaling): fit
            for (order, scaling), quantising in fitted.items()
            if quantising and quantising.could_give(self._observed, is_input=is_input)
            if (fit := self._quantised_fit((bias, order, scaling), quantising, errors))
        }
        for (order, scaling), fit in fits.items():
            if scaling and not self._suspects.may_quantise:
                continue  # With stated integers, a factor is not combined with another scaling.
            if scaling and (plain := fits.get((order, 0))):
                # A scaling may only move the zero point by a part of a step, and so may noise.
                is_needless = np.isclose(errors[order, scaling], errors[order, 0], _SAME_ERROR)
                is_the_only_exact_fit = plain.error > 0 and fit.error == 0
                is_hidden = is_input and self._is_hidden_by_quantising(scaling)
                if is_hidden or (is_needless and not is_the_only_exact_fit):
                    continue
            # The scale and the zero point can make up for the difference between two scalings.
            has_twin = np.count_nonzero(is_near_best[order]) > 1
            yield fit._replace(scaling=fit.scaling.without_details()) if has_twin else fit

    def _quantised_fit(
        self, choice: tuple[int, int, int], quantising: Quantising, errors_of_lines: Array
    ) -> FittedValues | None:
        """Measure a quantising. `choice` holds the indices of the bias, order and scaling."""
        bias, order, scaling = choice
        if not self._is_rounded and self._keeps_pixel_steps(quantising, scaling):
            return None  # These floats are whole only because the pixels are.
        scaled = quantising.apply(self._sums[order, scaling] + self._biases[bias])
        ours = quantising.moved(self._ending).before_rounding(scaled)
        are_halves = np.abs(ours % 1 - 0.5) < _NEARLY_A_HALF
        if scaling and are_halves.mean() > _MOST_HALVES:
            return None  # Halves may go either way, so they are no evidence for another scaling.

        is_input = not self._suspects.may_rescale_maps
        result = quantising.suspect({}, is_input=is_input)
        unsaturated = quantising.moved(self._ending._replace(dtype=None)).before_rounding(scaled)
        cuts_off = not self._ending.wraps and share_cut_off(unsaturated, self._observed) > 0
        # A scale that is blamed for something can imitate a fault, as a mean and a std can.
        is_blamed = result.is_harmless and (cuts_off or not self._suspects.may_quantise)
        if result.is_harmless and cuts_off:
            result = replace(result, cost=result.cost + _CUTTING_OFF_COST)

        ours = ours.clip(self._observed.min(), self._observed.max())
        # Noise may shift the values by a part of a step, which a zero point cannot follow.
        error_of_line = float(errors_of_lines[order, scaling] / self._deviation)
        error = min(float(self._error_when_rounded(ours)), error_of_line)
        return FittedValues(
            self._suspects.orders[order],
            self._suspects.scalings[scaling],
            result,
            error,
            _HIDDEN_SCALING_DOUBT if is_input else "",
            is_solved=bool(scaling) or is_blamed,
            quantising=quantising,
            bias=self._suspects.biases[bias],
        )

    def _is_hidden_by_quantising(self, scaling: int) -> bool:
        """Tell whether another scaling differs from the baseline's by one scale and one shift."""
        gains, offsets = self._suspects.coefficients[scaling].reshape(2, -1)
        given_gains, given_offsets = self._suspects.coefficients[0].reshape(2, -1)
        scales = gains / given_gains
        shifts = offsets / scales - given_offsets
        return scaling > 0 and np.allclose(scales, scales[0]) and np.allclose(shifts, shifts[0])

    def _keeps_pixel_steps(self, quantising: Quantising, scaling: int) -> bool:
        """Tell whether one level of a pixel is a whole number of steps, so nothing is rounded."""
        white = self._suspects.coefficients[scaling, 0]
        return bool(round(white / quantising.scale) % 255 == 0)

    def _any_scaling(
        self, order: int, bias: int, rounding_error: float, *, is_shared: bool
    ) -> Iterator[FittedValues]:
        """Solve for a mean and a std: shared by all channels, or for each channel."""
        features = self._features[order]
        start = self._suspects.coefficients[0].reshape(2, -1)  # The gains, and the offsets.
        if is_shared:
            features = features.reshape(2, -1, *self._observed.shape).sum(axis=1)
            start = start.mean(axis=1, keepdims=True)

        def error_of(scaling: Scaling) -> float:
            coefficients = np.broadcast_to(_gains_and_offsets(scaling), start.shape).ravel()
            sums = np.tensordot(coefficients, features, 1) + self._biases[bias]
            if self._is_quantised_input:  # Its extremes may have been cut off.
                sums = sums.clip(self._observed.min(), self._observed.max())
            return float(self._error(sums))

        # Solving for a change of the baseline's scaling leaves as given what the data cannot tell.
        residual = self._target - self._biases[bias] - np.tensordot(start.ravel(), features, 1)
        known_features = features[:, self._is_known].T
        change = solve(known_features, residual[self._is_known])
        exact = _plausible_scaling(start + change.reshape(start.shape))
        if not exact:
            return
        error = error_of(exact)
        allowed = max(_SHORTENING_MARGIN * error, _NEGLIGIBLE_SHARE_OF_ROUNDING * rounding_error)
        scaling = shorten_scaling(exact, lambda shorter: error_of(shorter) <= allowed)
        cost = _SHARED_SCALING_COST if is_shared else _CHANNEL_SCALING_COST
        doubt = ""
        if not is_shared and not has_one_solution(known_features):
            doubt = "These weights do not tell all of the mean and std: others would fit as well."
        # In a quantised dump, the numbers include a scale and a zero point, and would mislead.
        is_quantised = self._is_quantised_input or (self._has_bytes and set(scaling.std) != {1})
        finding = _OWN_SCALING if is_quantised else describe_scaling(scaling)
        suspect = scaling_suspect(scaling, self._suspects.given, finding, cost)
        yield FittedValues(
            self._suspects.orders[order],
            replace(suspect, is_solved=True),
            self._suspects.biases[bias],
            error,
            doubt,
            is_solved=True,
        )

    def _rescaled(self, sums: Array) -> Array:
        """Scale and shift each map, to come nearest to the observed one."""
        scale, shift = fit_lines(sums, self._target, self._is_known)
        # A map that is nearly all cut off must not count for or against anything.
        has_a_line = self._is_known.sum(axis=1, keepdims=True) >= _FEWEST_VALUES_FOR_A_LINE
        return np.asarray(np.where(has_a_line, scale * sums + shift, self._observed))

    def _rescaled_fits(self, rounding_error: float) -> Iterator[FittedValues]:
        """Try each well-known scaling with rescaled maps; if none is exact, any scaling."""
        errors = self._error(self._rescaled(self._sums))
        limit = max(_RESCALED_FIT_MARGIN * errors.min(), rounding_error)
        for order, scaling in np.argwhere(errors <= limit):
            error = float(errors[order, scaling])
            sums = self._sums[order, scaling]
            scale, shift = fit_lines(sums, self._target, self._is_known)
            # How much it matters that the maps have their own scales and shifts.
            disagreement = np.ptp(scale) * sums.std(axis=1).max()
            disagreement += np.ptp(shift - scale * self._bias)
            are_alike = disagreement <= max(error, rounding_error) * self._deviation
            yield FittedValues(
                self._suspects.orders[order],
                self._suspects.scalings[scaling],
                ALL_MAPS_RESCALED if are_alike else EACH_MAP_RESCALED,
                error,
                is_solved=True,
            )
        has_both_orders = len(self._features) > 1
        has_enough_maps = len(self._observed) >= _FEWEST_MAPS_FOR_BOTH
        if errors.min() > rounding_error and has_both_orders and has_enough_maps:
            yield from self._any_scaling_and_rescaling(*_index_of_least(errors))

    def _any_scaling_and_rescaling(self, order: int, start: int) -> Iterator[FittedValues]:
        """Improve a known scaling by Gauss-Newton steps, in what rescaling cannot imitate."""
        features = self._features[order]
        coefficients = self._suspects.coefficients[start].copy()
        for _ in range(_GAUSS_NEWTON_STEPS):
            sums = np.tensordot(coefficients, features, 1)
            imitated_scale, imitated_shift = fit_lines(sums, features, self._is_known)
            map_scales, _ = fit_lines(sums, self._target, self._is_known)
            slopes = (features - imitated_scale * sums - imitated_shift) * map_scales
            residual = self._target - self._rescaled(sums)
            coefficients += solve(slopes[:, self._is_known].T, residual[self._is_known])
        scaling = _plausible_scaling(coefficients.reshape(2, -1))
        if not scaling:
            return
        suspect = scaling_suspect(
            scaling, self._suspects.given, _OWN_SCALING, _CHANNEL_SCALING_COST
        )
        yield FittedValues(
            self._suspects.orders[order],
            replace(suspect, is_solved=True),
            EACH_MAP_RESCALED,
            float(self._error(self._rescaled(np.tensordot(coefficients, features, 1)))),
            "The maps' scales hide the size of the mean and std; the flags show one choice.",
            is_solved=True,
        )


def _index_of_least(errors: Array) -> list[int]:
    return [int(index) for index in np.unravel_index(errors.argmin(), errors.shape)]


def _plausible_scaling(gains_and_offsets: Array) -> Scaling | None:
    """Turn gains and offsets into a mean and std, unless nobody would use such a std."""
    gains, offsets = gains_and_offsets
    if gains.min() > max(gains.max() / _MOST_GAIN_RATIO, _LEAST_GAIN):
        return Scaling("unit", tuple(-offsets / gains), tuple(1 / gains))
    return None


def _gains_and_offsets(scaling: Scaling) -> Array:
    white = 255 if scaling.values == "byte" else 1
    mean, std = np.broadcast_arrays(scaling.mean, scaling.std)
    return np.array([white / std, -mean / std])
