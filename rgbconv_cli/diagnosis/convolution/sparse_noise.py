"""Recognising noise that changes so few values that a sample does not show it."""

from contextlib import suppress
from itertools import chain

from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.convolution.traces import is_mostly_cut_off
from rgbconv_cli.diagnosis.evidence import LEAST_SHARE_FOR_NOISE
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps
from rgbconv_cli.diagnosis.reproduction import Reproduction, Verdict, compare_with_dump
from rgbconv_cli.diagnosis.suspects.suspect import Suspect, changes_of
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError

_MOST_VALUES = 1_000_000  # With more, running every noise would take seconds.


def is_too_sparse_to_sample(verdict: Verdict, observed: ObservedMaps) -> bool:
    """Tell whether the dump is nearly blank, or whether only a few of its values are wrong."""
    if not verdict:
        return is_mostly_cut_off(observed)
    best = verdict[0]
    has_cause = bool(best.findings or best.noise_source)
    return not has_cause and 0 < best.mismatch.wrong_share < LEAST_SHARE_FOR_NOISE


def explain_by_noise_alone(scorer: Scorer, dump: Array) -> Verdict:
    """Run each known noise on the whole image, and take one that gives every value."""
    baseline = scorer.baseline
    if max(dump.size, baseline.picture.pixels.size) > _MOST_VALUES:
        return []

    def measure(suspects: tuple[Suspect, ...]) -> Reproduction | None:
        with suppress(RgbconvError):  # A reduced photo may be too small for the kernel.
            return compare_with_dump(baseline.compute(changes_of(suspects)), dump, suspects)
        return None

    for noise in chain.from_iterable(scorer.pixel_faults.values()):
        if noise.finding or not noise.noise_source:
            continue
        reproduction = measure((noise,))
        if reproduction and _gives_every_value(reproduction):
            return [reproduction.with_noise_left_in(measure)]
    return []


def _gives_every_value(reproduction: Reproduction) -> bool:
    """Whole numbers get no tolerance, since that could hide another rounding."""
    if reproduction.observed.is_whole:
        return reproduction.mismatch.largest == 0
    return reproduction.is_exact
