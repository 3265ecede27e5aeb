"""Deciding which hypothesis is reported, and what stays in doubt. In doubt, it says less."""

from collections.abc import Iterator
from math import inf

import numpy as np

from rgbconv_cli.diagnosis.convolution.candidate import Candidate
from rgbconv_cli.diagnosis.convolution.careful_words import MOST_EXTRA_COST, in_careful_words
from rgbconv_cli.diagnosis.convolution.full_check import FullCheck, Hypothesis
from rgbconv_cli.diagnosis.convolution.geometry_search import GeometrySearch
from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.convolution.value_fitting import (
    EACH_MAP_RESCALED,
    LEAST_GAIN_OF_SOLVING,
)
from rgbconv_cli.diagnosis.observed.mismatch import measure_mismatch
from rgbconv_cli.diagnosis.reproduction import MOST_NOISE_AFTER_RESIZE, Reproduction, Verdict
from rgbconv_cli.diagnosis.search import CLEAR_FACTOR, penalized
from rgbconv_cli.diagnosis.suspects.noise import strong_noises
from rgbconv_cli.diagnosis.suspects.stride_and_padding import SHIFTED_WINDOW_COST
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect, changes_of
from rgbconv_cli.diagnosis.suspects.yuv import yuv_noise
from rgbconv_cli.diagnosis.usual_noise import could_be_noise

ORDER_DOUBT = "RGB and BGR fit alike: this image or these weights do not tell red from blue."
_ANOTHER_RESAMPLER = "it resizes with another filter"
HOPELESS_ERROR = 0.45  # No choice of values could bring this down to noise.
_MOST_NOISE = 0.3  # More is accepted only beside one finding, if JPEG or RGB565 causes as much.
# These two bound the time, and the length of the report.
_MOST_FURTHER_CHECKS = 6
_MOST_MATCHES = 4
# A candidate's error is the least that solving could reach. Well-known values that come within
# this factor of it are believed, and nothing is solved for.
KNOWN_VALUES_MARGIN = 1.2
_MOST_GAIN_OVER_NAMED_COLOURS = 2  # If a fitted matrix gains more, the name is wrong.
_MOST_ERROR_OF_UNCHECKED_COLOURS = 0.05
_NEARLY_EXACT = 0.02  # Two libraries that convert the colours alike may differ by this much.
# Much noise is believed only if it averages out: its drift must be below both of these.
_MOST_DRIFT_SHARE = 0.4
_MOST_DRIFT = 0.06
_MOST_NOISE_OF_A_TWIN = 0.02
_MOST_NOISE_FOR_A_RESAMPLER = 0.03  # With more, the best one may only be imitating something else.
_MOST_NOISE_FOR_STRIDE_AND_RESIZE = 0.01
_ZERO_SUM_SHARE = 1e-6  # Of the largest weight: a smaller sum of weights is only rounding.
# The port fills the padding in a way that has no name. With this, the edges are left out.
UNKNOWN_BORDER = Suspect(cost=2)


class Confirmation:
    """A wrong hypothesis can fit a few positions, so the best ones are run on the whole image."""

    def __init__(
        self, scorer: Scorer, search: GeometrySearch, hypotheses: list[Hypothesis]
    ) -> None:
        self._scorer = scorer
        self._search = search
        self._hypotheses = hypotheses

    def verdict(self) -> Verdict:
        best = self._hypotheses[0]
        nearest = self._check(best)
        if matches := self._matches(nearest):
            return matches

        for twin in self._search.with_twin_resampler(best.candidate):
            if nearest.mismatch.noise < _MOST_NOISE_OF_A_TWIN:
                reproduction = self._check(best._replace(candidate=twin))
                if reproduction.is_proven:
                    return [reproduction]

        # The maps that differ may not be among those that were sampled.
        some_maps_agree = len(nearest.mismatch.wrong_maps) < len(nearest.observed.values)
        if some_maps_agree and not self._scorer.baseline.is_input_only:
            values = best.values._replace(result=EACH_MAP_RESCALED, quantising=None)
            rescaled = self._check(best._replace(values=values))
            if rescaled.is_exact:
                return [rescaled]

        return self._approximate_verdict(nearest)

    def _approximate_verdict(self, of_best: Reproduction) -> Verdict:
        """Take the first hypothesis that leaves only noise. A later one must fit clearly better."""
        error_to_beat = too_much_freedom = inf
        for hypothesis in self._hypotheses:
            if hypothesis.cautious_error >= error_to_beat or hypothesis.freedom >= too_much_freedom:
                continue
            if self._has_unlikely_size(hypothesis.candidate):
                continue
            nearest = of_best if hypothesis is self._hypotheses[0] else self._check(hypothesis)
            if hypothesis.is_solved and not self._is_solution_convincing(hypothesis, nearest):
                too_much_freedom = hypothesis.freedom
                continue
            if _is_far_fetched(hypothesis.candidate, nearest) or self._has_needless_framing(
                hypothesis, nearest
            ):
                break
            if not self._has_wrong_colours(hypothesis):
                if nearest.is_close or self._is_usual_noise(nearest):
                    return [in_careful_words(nearest, hypothesis, self._hypotheses)]
                if self._stands_out_of_noise(hypothesis, nearest):
                    nearest = nearest.with_noise_left_in(
                        FullCheck(self._scorer, hypothesis).measure
                    )
                    if self._scorer.resizes(hypothesis.candidate):
                        nearest = nearest.unsure_of(hypothesis.candidate.resampler)
                    return [in_careful_words(nearest, hypothesis, self._hypotheses)]
            if hypothesis.values.error <= _NEARLY_EXACT:  # It has fitted its sample by chance.
                break
            error_to_beat = hypothesis.cautious_error / CLEAR_FACTOR
        return []

    def _is_usual_noise(self, nearest: Reproduction) -> bool:
        """Tell whether there is no fault, and no more error than any camera would cause here."""
        is_small = nearest.mismatch.noise <= _MOST_NOISE
        return not nearest.has_fault and is_small and self._could_be(nearest, [yuv_noise()])

    def _could_be(self, nearest: Reproduction, noises: list[Suspect]) -> bool:
        if nearest.mismatch.noise > HOPELESS_ERROR or not self._scorer.reads_image:
            return False
        changes = changes_of(map(Suspect.without_noise, nearest.suspects))
        return could_be_noise(nearest.mismatch, self._scorer.baseline, changes, noises)

    def _has_unlikely_size(self, candidate: Candidate) -> bool:
        """With a stride, crops of 95 and 96 give maps of one size, and noise can favour either."""
        scorer = self._scorer
        intended = scorer.given.framed(scorer.photo_size(candidate))
        has_intended_maps = scorer.baseline.expected_shape() == candidate.observed.values.shape
        has_intended_windows = candidate.geometry.suspects == (AS_GIVEN, AS_GIVEN)
        has_other_size = sorted(candidate.framed_size) != sorted(intended)
        is_stated = bool(scorer.given.resize or scorer.given.crop or scorer.given.letterbox)
        return is_stated and has_intended_maps and has_intended_windows and has_other_size

    def _has_needless_framing(self, hypothesis: Hypothesis, nearest: Reproduction) -> bool:
        """Tell whether another resize or crop has helped on the sample, but not on all values."""
        scorer, candidate = self._scorer, hypothesis.candidate
        has_intended_size = (
            scorer.given.framed(scorer.photo_size(candidate)) == candidate.framed_size
        )
        if candidate.framing.kind == "given" or not has_intended_size:
            return False
        others = tuple(suspect for suspect in nearest.suspects if "crop" not in suspect.changes)
        if len(others) == len(nearest.suspects):  # It shows the same pixels as the baseline.
            return False
        without = FullCheck(scorer, hypothesis).measure(others)
        return without.mismatch.noise < CLEAR_FACTOR * nearest.mismatch.noise

    def _is_solution_convincing(self, solved: Hypothesis, nearest: Reproduction) -> bool:
        """Numbers that were solved for can imitate a part of anything: a gamma, or some noise."""
        is_noise = nearest.noise_source or nearest.is_within_one_step
        if not nearest.is_close or (nearest.mismatch.is_smooth and not is_noise):
            return False
        if self._follows_colours(solved):
            return False
        least_error = LEAST_GAIN_OF_SOLVING * solved.cautious_error
        if nearest.noise_source:  # They must do more than improve the imitation of that noise.
            least_error = max(least_error, nearest.mismatch.drift)
        return all(
            other.cautious_error > least_error
            for other in self._hypotheses
            if other.freedom < solved.freedom and other.border is not UNKNOWN_BORDER
        )

    def _follows_colours(self, hypothesis: Hypothesis) -> bool:
        """Tell whether other gains and offsets would remove most of the error. That is no noise."""
        least_possible = self._search.error(hypothesis.candidate)
        return hypothesis.values.error > LEAST_GAIN_OF_SOLVING * least_possible

    def _has_wrong_colours(self, hypothesis: Hypothesis) -> bool:
        """Tell whether a colour fault that has a name only resembles the port's own matrix."""
        candidate = hypothesis.candidate
        has_names = self._scorer.has_colour_fault(candidate) and not candidate.has_solved_pixels
        if not has_names or hypothesis.values.error <= _NEARLY_EXACT:
            return False
        if self._scorer.ending(candidate.activation).folds:
            # After `abs` or wrapping, there is no fitted matrix to compare with.
            return hypothesis.values.error > _MOST_ERROR_OF_UNCHECKED_COLOURS
        return any(
            _MOST_GAIN_OVER_NAMED_COLOURS * other.values.error < hypothesis.values.error
            for other in self._hypotheses
            if other.candidate.has_solved_pixels
        )

    def _stands_out_of_noise(self, best: Hypothesis, nearest: Reproduction) -> bool:
        """Tell whether the faults remove most of the error, and leave only noise."""
        mismatch = nearest.mismatch
        if not self._leaves_noise(best, nearest):
            return False
        # A crop or a window that is a pixel off may be following the noise.
        candidate = best.candidate
        is_shifted = candidate.geometry.padding_suspect.cost >= SHIFTED_WINDOW_COST
        if is_shifted or candidate.framing.anchor != "centre":
            return False
        if self._search.has_needless_grey(candidate):
            return False
        if not nearest.findings and self._scorer.resizes(candidate):  # As the user has stated.
            return mismatch.noise <= MOST_NOISE_AFTER_RESIZE
        if self._scorer.baseline.expected_shape() != nearest.observed.values.shape:
            return True  # The baseline explains nothing of a result of another size.
        baseline = self._scorer.baseline
        as_given = baseline.compute({})
        without_faults = measure_mismatch(as_given, nearest.observed, np.zeros(len(as_given)))
        return without_faults.noise > CLEAR_FACTOR * mismatch.noise

    def _leaves_noise(self, hypothesis: Hypothesis, nearest: Reproduction) -> bool:
        mismatch = nearest.mismatch
        if mismatch.drift <= _MOST_DRIFT and mismatch.noise <= _MOST_NOISE:
            is_fine_noise = mismatch.drift <= _MOST_DRIFT_SHARE * mismatch.noise
            if is_fine_noise or self._is_as_good_as_solved(hypothesis, nearest):
                return True
        if hypothesis.candidate.framing.kind != "given" or self._follows_colours(hypothesis):
            return False
        if mismatch.noise > _MOST_NOISE and len(nearest.findings) > 1:
            return False  # Together, several findings can follow so much noise.
        return self._could_be(nearest, strong_noises())

    def _is_as_good_as_solved(self, hypothesis: Hypothesis, nearest: Reproduction) -> bool:
        """Faults with names are confirmed if no matrix, mean or std does better than they do."""
        if hypothesis.is_solved or hypothesis.candidate.framing.kind != "given":
            return False
        least_error = min(other.values.error for other in self._hypotheses)
        least_error = min(least_error, self._search.error(hypothesis.candidate))
        is_small = nearest.mismatch.noise <= MOST_NOISE_AFTER_RESIZE
        return is_small and hypothesis.values.error <= KNOWN_VALUES_MARGIN * least_error

    def _matches(self, of_best: Reproduction) -> list[Reproduction]:
        """List the exact reproductions that are as simple as the first, each with its own flags."""
        best, *others = self._hypotheses
        rounding_error = self._scorer.rounding_error(best.candidate.observed)
        exact_on_sample = [other for other in others if other.values.error <= rounding_error]
        worst_equal_rank = best.rank + penalized(1, MOST_EXTRA_COST)
        matches = [of_best] if of_best.is_proven else []
        for hypothesis in exact_on_sample[:_MOST_FURTHER_CHECKS]:
            if len(matches) == _MOST_MATCHES or (matches and hypothesis.rank > worst_equal_rank):
                break
            reproduction = self._check(hypothesis)
            is_new = all(reproduction.changes != match.changes for match in matches)
            if reproduction.is_proven and is_new:
                matches.append(reproduction)
        return matches

    def _check(self, hypothesis: Hypothesis) -> Reproduction:
        check = FullCheck(self._scorer, hypothesis)
        reproduction = check.reproduce()._replace(doubts=tuple(self._doubts(hypothesis)))
        if not reproduction.is_close:
            return reproduction
        candidate, is_exact = hypothesis.candidate, reproduction.is_exact
        # Noise that a suspect imitates hides nothing, so this is measured before it is left in.
        is_noisy = not is_exact and reproduction.mismatch.noise > _MOST_NOISE_FOR_A_RESAMPLER
        if not (hypothesis.is_solved and reproduction.mismatch.is_smooth):
            reproduction = reproduction.with_noise_left_in(check.measure)
        is_hidden = is_noisy and self._scorer.resizes(candidate)
        if is_hidden:
            return reproduction.unsure_of(candidate.resampler)
        if self._search.is_sure_of_resampler(candidate):
            return reproduction
        is_another = self._search.rules_out_given_resampler(candidate)
        return reproduction.unsure_of(candidate.resampler, _ANOTHER_RESAMPLER if is_another else "")

    def _doubts(self, hypothesis: Hypothesis) -> Iterator[str]:
        """Yield what this image and these weights cannot tell."""
        candidate, values = hypothesis.candidate, hypothesis.values
        if values.doubt:
            yield values.doubt
        limit = CLEAR_FACTOR * max(values.error, self._scorer.rounding_error(candidate.observed))
        other_order_fits = any(
            other.candidate == candidate
            and other.values.order is not values.order
            and other.values.error <= limit
            for other in self._hypotheses
        )
        if other_order_fits and candidate.kernel.grey is AS_GIVEN:
            yield ORDER_DOUBT
        filters = candidate.kernel.filters
        largest_sum = np.abs(filters.sum(axis=(2, 3))).max()
        add_up_to_zero = largest_sum <= _ZERO_SUM_SHARE * np.abs(filters).max()
        if add_up_to_zero and self._scorer.reads_image and not candidate.geometry.is_padded:
            yield "These weights add up to 0, so they say nothing about a mean."


def _is_far_fetched(candidate: Candidate, reproduction: Reproduction) -> bool:
    """With noise to hide in, another stride or shift on another size can imitate much."""
    if candidate.framing.kind == "given":
        return False
    geometry = candidate.geometry
    if reproduction.noise_source:
        return geometry.padding_suspect.cost >= SHIFTED_WINDOW_COST
    is_noisy = reproduction.mismatch.noise > _MOST_NOISE_FOR_STRIDE_AND_RESIZE
    return is_noisy and geometry.stride_suspect is not AS_GIVEN
