"""Rating a candidate on a few hundred of the observed values."""

from dataclasses import replace
from functools import cache, lru_cache
from math import inf, prod

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.convolution.candidate import Candidate
from rgbconv_cli.diagnosis.convolution.integer_fitting import is_much_saturated
from rgbconv_cli.diagnosis.convolution.kernel_variants import (
    KernelVariant,
    kernel_variants,
)
from rgbconv_cli.diagnosis.convolution.least_squares import (
    RecoveredSums,
    deviation,
    undo_ending,
    unexplained_share,
)
from rgbconv_cli.diagnosis.convolution.picture_cache import LoadingSuspects, PictureCache
from rgbconv_cli.diagnosis.convolution.sampling import (
    LinearTerms,
    SampledOutputs,
    filters_as_columns,
    linear_terms,
    sample_outputs,
    window_taps,
)
from rgbconv_cli.diagnosis.convolution.value_fitting import (
    ValueFitter,
    ValueSuspects,
    may_be_clipped,
    value_suspects,
)
from rgbconv_cli.diagnosis.ending import Ending
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps
from rgbconv_cli.diagnosis.observed.mismatch import may_be_rounded
from rgbconv_cli.diagnosis.search import Budget
from rgbconv_cli.diagnosis.suspects.catalogue import COLOUR_KINDS, ORDER_KINDS, Stage, SuspectTable
from rgbconv_cli.diagnosis.suspects.framing import Framing, framing_suspect
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.planning.geometry import Border, Pair

# A large kernel is sampled at fewer positions, so that all windows together have about this many
# taps and a candidate stays quick to rate.
_TAPS_PER_CANDIDATE = 200_000
_MOST_POSITIONS = 160
_FEWEST_POSITIONS = 48
_WINDOW_TAPS_KEPT = 32
_FEWEST_INSIDE_POSITIONS = 8  # With fewer clear of the padding, the edges have to count too.
# A letterbox would fit by chance if it showed the photo at fewer positions than both of these.
_FEWEST_PHOTO_POSITIONS = 12
_LEAST_PHOTO_SHARE = 0.2
_BETTER_THAN_CHANCE = 0.5  # The luckiest of thousands of unrelated candidates stays above this.
# Signs that are taken from a candidate make even noise resemble it, so only a good fit counts.
_MOST_ERROR_WITH_BORROWED_SIGNS = 0.15
# The error that rounding alone leaves. The usual error of a rounded value is a share of its
# largest; float32 arithmetic adds a share of each value, and fitting a share of the deviation.
_USUAL_SHARE_OF_ROUNDING = 0.7
_ARITHMETIC_ERROR = 2e-6
_FITTING_ERROR = 3e-5
_STEPS_LEFT_BY_ROUNDING = 0.33  # Evenly spread errors of up to half a step have a size of 0.29.
_MOST_ERROR_OF_QUANTISING = 0.15
# What the steps take from the budget. One unit is the work of copying a pixel value.
_WORK_OF_A_CANDIDATE = 300_000
_WORK_PER_MAP = 25_000
_WORK_PER_TAP = 12
_WORK_OF_FITTING_A_MAP = 200_000


class Scorer:
    """Rates candidates. Similar ones share most of their work, so most steps are remembered."""

    def __init__(self, baseline: Baseline, budget: Budget, *, reads_image: bool) -> None:
        """`reads_image` is False for a deeper layer, whose input is known to be right."""
        self.baseline = baseline
        self.budget = budget
        self.reads_image = reads_image
        self.given = baseline.preparation({})
        self.conv = baseline.conv({})
        self.pixel_faults = SuspectTable.of(baseline, Stage.PIXELS)
        self.other_faults = SuspectTable.of(baseline, Stage.TENSOR, Stage.SUMS)
        if not reads_image:
            self.pixel_faults = SuspectTable({kind: [AS_GIVEN] for kind in self.pixel_faults})
            self.other_faults["axes"] = [AS_GIVEN]
        self.may_be_clipped = may_be_clipped(baseline)
        self.kernel_variants = kernel_variants(baseline, reads_image=reads_image)
        self.rounding_error = cache(self._estimate_rounding_error)
        self._pictures = PictureCache(baseline, budget)
        self.size_of_photo = self._pictures.photo_size
        self._preparation = cache(self._prepare)
        self.value_suspects = cache(self._collect_value_suspects)
        self._sample_outputs = cache(sample_outputs)
        self._recovered_sums = cache(self._recover_sums)
        self._filter_columns = cache(_filter_columns)
        self._window_taps = lru_cache(_WINDOW_TAPS_KEPT)(window_taps)

    def error(self, candidate: Candidate) -> float:
        """Return the error that is left if the order, mean, std and bias may be anything."""
        # Only a reshape before the normalising leaves a trace in a flat tensor.
        leaves_a_trace = candidate.axes.changes.get("axes") == "reshaped-first"
        if self.may_undo_layout(candidate) and not leaves_a_trace:
            return inf
        if not self.framing_settings(candidate):
            return inf
        ending = self.ending(candidate.activation)
        terms = self.terms(candidate, "zeros")
        photo_positions = (terms.is_photo & terms.is_inside).sum()
        fewest = min(_FEWEST_PHOTO_POSITIONS, _LEAST_PHOTO_SHARE * terms.is_inside.sum())
        # Mixed-up axes scatter the fill, so few positions are clear of it even in a true letterbox.
        if photo_positions < fewest and (ending.folds or candidate.axes is AS_GIVEN):
            return inf
        sampled = self._sampled(candidate)
        on_photo = sampled.values[:, terms.is_photo & terms.is_inside]
        is_blank = on_photo.size and not _varies(on_photo) and _varies(sampled.values)
        if is_blank and candidate.framing.kind == "letterbox":
            return inf  # It shows the photo only where the dump is blank, and so explains nothing.
        recovered = self._recovered_sums(sampled, ending)
        error = None
        if not ending.folds:
            error = unexplained_share(terms, recovered)
        elif not ending.wraps:
            # The right candidate's sums have the signs that `abs` has dropped, at any scale.
            signed = ending.unfolded(recovered.sums, terms.of_pixels[0].sum(axis=0))
            error = unexplained_share(terms, recovered._replace(sums=signed))
            if error is not None and error > _MOST_ERROR_WITH_BORROWED_SIGNS:
                error = None
        if error is None:  # Nothing can be solved for, so only the well-known values are tried.
            borders: list[Border | None] = [None]
            if terms.is_inside.sum() < _FEWEST_INSIDE_POSITIONS and not terms.is_inside.all():
                borders = [self.conv.border, "zeros", "replicate", "reflect"]
            error = min(self.fitter(candidate, border).least_known_error for border in borders)
        if not np.isfinite(error):
            return inf
        if error < _BETTER_THAN_CHANCE and photo_positions >= fewest:
            self.budget.has_lead = True
        return max(error, self.rounding_error(candidate.observed))

    def fitter(self, candidate: Candidate, border: Border | None) -> ValueFitter:
        """Set up the fitting of a candidate's values. Without a border, the edges are left out."""
        sampled = self._sampled(candidate)
        self.budget.spend(_WORK_OF_FITTING_A_MAP * len(sampled.maps))
        return ValueFitter(
            self.terms(candidate, border or "zeros"),
            sampled.values,
            candidate.kernel.bias[sampled.maps],
            self.ending(candidate.activation),
            self.value_suspects(candidate.kernel.channels),
            with_edges=border is not None,
            is_rounded=self.is_rounded(candidate.observed),
        )

    def leaves_only_quantising(self, candidate: Candidate, error: float) -> bool:
        """Tell whether the dump holds whole numbers, and rounding to them explains this error."""
        if not self.is_rounded(candidate.observed) or self.ending(candidate.activation).folds:
            return False
        terms = self.terms(candidate, "zeros")
        (sums, is_known), _ = self.sums_and_bias(candidate)
        steps = error * deviation(sums, is_known & terms.is_inside & terms.is_photo)
        return error < _MOST_ERROR_OF_QUANTISING and 0 < steps <= _STEPS_LEFT_BY_ROUNDING

    def sums_and_bias(self, candidate: Candidate) -> tuple[RecoveredSums, Array]:
        """Work back from the sampled values to their sums. The bias is that of their maps."""
        sampled = self._sampled(candidate)
        recovered = self._recovered_sums(sampled, self.ending(candidate.activation))
        return recovered, candidate.kernel.bias[sampled.maps, None]

    def sums_as_given(self, candidate: Candidate) -> Array:
        """Compute the sampled sums with the baseline's order, mean and std, and without a bias."""
        terms = self.terms(candidate, "zeros")
        suspects = self.value_suspects(candidate.kernel.channels)
        of_pixels = terms.of_pixels[suspects.orders.index(AS_GIVEN)]
        return np.tensordot(suspects.coefficients[0], np.concatenate([of_pixels, terms.of_ones]), 1)

    def may_undo_layout(self, candidate: Candidate) -> bool:
        """Tell whether a reshape may only make up for a wrong guess at a flat tensor's layout."""
        observed, axes = candidate.observed, candidate.axes.changes.get("axes")
        undoing = ["reshaped-back"] if observed.is_channels_last else ["reshaped", "reshaped-first"]
        return observed.was_flat and self.baseline.is_input_only and axes in undoing

    def ending(self, activation: Suspect) -> Ending:
        return self.baseline.ending(activation.changes)

    def with_pixel_fault(self, candidate: Candidate, kind: str, suspect: Suspect) -> Candidate:
        faults = self.pixel_faults.replaced(candidate.pixel_faults, kind, suspect)
        return candidate._replace(pixel_faults=faults)

    def has_colour_fault(self, candidate: Candidate) -> bool:
        faults = self.pixel_faults.by_kind(candidate.pixel_faults)
        return any(faults[kind].finding for kind in COLOUR_KINDS)

    def mixes_channels(self, candidate: Candidate) -> bool:
        faults = self.pixel_faults.by_kind(candidate.pixel_faults)
        return any(faults[kind].finding for kind in ORDER_KINDS)

    def photo_size(self, candidate: Candidate) -> Pair:
        return self.size_of_photo(candidate.pixel_faults)

    def framing_settings(self, candidate: Candidate) -> Preparation | None:
        """Return the candidate's resize, crop and letterbox, or None if they are impossible."""
        photo_size = self.photo_size(candidate)
        return self._preparation(candidate.framing, photo_size, candidate.framed_size)

    def resizes(self, candidate: Candidate) -> bool:
        settings = self.framing_settings(candidate)
        photo_size = self.photo_size(candidate)
        return settings is not None and settings.resized(photo_size) != photo_size

    def picture_suspects(
        self, candidate: Candidate, letterbox_fill: tuple[float, ...] = ()
    ) -> tuple[Suspect, ...]:
        """List the candidate's suspects up to the framed picture, in the order of their steps."""
        settings = self.framing_settings(candidate)
        assert settings
        if letterbox_fill and settings.letterbox:
            settings = replace(settings, letterbox=settings.letterbox._replace(fill=letterbox_fill))
        framing = framing_suspect(
            settings, self.photo_size(candidate), self.given, self.baseline.subject.preparation
        )
        return *candidate.pixel_faults, candidate.kernel.grey, framing, self._resampler(candidate)

    def is_rounded(self, observed: ObservedMaps) -> bool:
        """In an input tensor of float32, whole numbers are pixels and not rounded values."""
        are_pixels = self.baseline.is_input_only and observed.values.dtype == np.float32
        return may_be_rounded(observed) and not are_pixels

    def _resampler(self, candidate: Candidate) -> Suspect:
        return candidate.resampler if self.resizes(candidate) else AS_GIVEN

    def _sampled(self, candidate: Candidate) -> SampledOutputs:
        taps = candidate.kernel.channels * prod(candidate.kernel.conv.window.size)
        count = min(max(_TAPS_PER_CANDIDATE // taps, _FEWEST_POSITIONS), _MOST_POSITIONS)
        return self._sample_outputs(candidate.observed, count)

    def terms(self, candidate: Candidate, border: Border) -> LinearTerms:
        """Convolve each channel of the candidate's picture at the sampled positions."""
        settings = self.framing_settings(candidate)
        assert settings
        kernel = candidate.kernel
        sampled = self._sampled(candidate)
        is_colour = self.value_suspects(kernel.channels).is_colour
        gains = kernel.channels if is_colour else 1
        axis_fault = candidate.axes.changes.get("axes", self.given.axes)
        taps = self._window_taps(
            sampled, candidate.geometry.sweep, kernel.channels, gains, axis_fault, border
        )
        self.budget.spend(_WORK_OF_A_CANDIDATE + _WORK_PER_MAP * len(sampled.maps))
        self.budget.spend(_WORK_PER_TAP * taps.indices.size)
        loading = LoadingSuspects(candidate.pixel_faults, kernel.grey)
        framed = self._pictures.framed(
            loading, settings, self._resampler(candidate), kernel.channels, is_colour
        )
        photo_area = None
        if candidate.framing.kind == "letterbox":  # Its fill is not known yet.
            top, left = settings.corner(self.photo_size(candidate))
            height, width = settings.resized(self.photo_size(candidate))
            photo_area = range(-top, height - top), range(-left, width - left)
        return linear_terms(framed, taps, self._filter_columns(kernel, sampled), photo_area)

    def _estimate_rounding_error(self, observed: ObservedMaps) -> float:
        """Estimate the error that the right candidate would still have."""
        values = self._sample_outputs(observed, _MOST_POSITIONS).values
        is_finite = np.isfinite(values)
        values_deviation = deviation(values, is_finite)
        if not values_deviation:
            return _FITTING_ERROR
        errors = _USUAL_SHARE_OF_ROUNDING * observed.precision.largest_errors(values[is_finite])
        errors += _ARITHMETIC_ERROR * np.abs(values[is_finite])
        return _FITTING_ERROR + float(np.sqrt(np.square(errors).mean())) / values_deviation

    def _prepare(self, framing: Framing, photo_size: Pair, size: Pair) -> Preparation | None:
        return framing.preparation(photo_size, size, self.given)

    def _collect_value_suspects(self, channels: int) -> ValueSuspects:
        return value_suspects(
            self.baseline, self.other_faults, channels, reads_image=self.reads_image
        )

    def _recover_sums(self, sampled: SampledOutputs, ending: Ending) -> RecoveredSums:
        may_be_clipped = self.may_be_clipped or is_much_saturated(sampled.values)
        return undo_ending(sampled.values, ending, may_be_clipped=may_be_clipped)


def _varies(maps: Array) -> bool:
    return bool(np.ptp(maps, axis=1).any())


def _filter_columns(kernel: KernelVariant, sampled: SampledOutputs) -> Array:
    return filters_as_columns(kernel.filters, kernel.channels, sampled.maps)
