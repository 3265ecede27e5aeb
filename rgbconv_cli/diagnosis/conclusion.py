"""Turning what the search has found into the record for the user."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.answer import Diagnosis, Fit, LayerError
from rgbconv_cli.diagnosis.baseline import IDENTITY_CONV, Baseline, network_changes
from rgbconv_cli.diagnosis.convolution.confirmation import ORDER_DOUBT
from rgbconv_cli.diagnosis.evidence import LEAST_SHARE_FOR_NOISE, Evidence, Slack, gather_evidence
from rgbconv_cli.diagnosis.intent import kind_of
from rgbconv_cli.diagnosis.network.tracing import LayerTrace, baseline_of_conv
from rgbconv_cli.diagnosis.observed.dump import DECIMAL_TEXT, Dump
from rgbconv_cli.diagnosis.observed.layouts import could_have_shape
from rgbconv_cli.diagnosis.reproduction import (
    DEEP_LAYER_TOLERANCE,
    FLOAT_RESIZE_TOLERANCE,
    Reproduction,
    Verdict,
    compare_with_dump,
)
from rgbconv_cli.diagnosis.search import CLEAR_FACTOR
from rgbconv_cli.diagnosis.suspects.scaling import Scaling
from rgbconv_cli.diagnosis.suspects.suspect import Changes, changes_of
from rgbconv_cli.diagnosis.suspects.yuv import yuv_noise
from rgbconv_cli.diagnosis.usual_noise import effect_of_noise
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.images.resampling import keeps_fractions
from rgbconv_cli.planning.layers import INPUT
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import channel_names, counted, format_shape

_GREY_TEST_STEP = 4  # Every fourth row and column is enough to tell whether an image is grey.
# A match has been measured on every value. For a larger one, the evidence would double the time.
_MOST_VALUES_MEASURED_TWICE = 4_000_000
# What float32 arithmetic may leave, as a share of a result's largest value.
_KERNEL_TOLERANCE = 1e-5


class Investigation(NamedTuple):
    """One reading of a dump, and what the search has found in it."""

    baseline: Baseline  # At the layer that the trace is about.
    dump: Dump
    values: Array  # Of that layer.
    trace: LayerTrace
    user_names: Mapping[str, str]  # What the user calls each layer.
    notes: tuple[str, ...] = ()


def conclude(
    source: Source, investigation: Investigation, intent_warning: str, *, is_drawn: bool
) -> Diagnosis:
    """Make the record of an investigation. `is_drawn` is true if a picture is asked for."""
    baseline, dump, values, trace, user_names, notes = investigation
    verdict = trace.verdict or _baseline_within_tolerance(baseline, values)
    fits = [_as_fit(baseline, reproduction, dump) for reproduction in verdict]
    best = verdict[0] if verdict else None
    best_fit = fits[0] if fits else None

    is_match = bool(best and best.is_within(baseline.tolerance))
    if best and trace.first_mismatch and (trace.by_layer or not best.has_flags):
        is_match = False
    match = best_fit if is_match else None
    rounding = None
    if best and best.mismatch.needs_rounding:
        rounding = best.observed.precision.name or None

    quantising = []
    if best and best_fit:
        kinds = zip(best.findings, best_fit.kinds, strict=True)
        quantising = [suspect for suspect, kind in kinds if kind == "quantisation"]
    # Another resampling filter is no finding if several fit alike, but it is not the intended one.
    is_as_intended = bool(
        best and len(quantising) == len(best.findings) and "resample" not in best.changes
    )
    # With nothing to report, the search's own settings are the intended ones.
    intended = best.changes if best and is_as_intended else changes_of(quantising)
    evidence = None
    if is_drawn or not is_match or values.size <= _MOST_VALUES_MEASURED_TWICE:
        evidence = _evidence(investigation, intended, best)
    undecided = _undecided(baseline, best) if best else ()
    if best and _may_be_quantised_bytes(baseline, best, dump):
        add = spell("dtype", "uint8")
        undecided += (f"Text has no type. If it holds the bytes of a quantised input, add {add}.",)
    if not best and evidence and evidence.differing is None:
        evidence, undecided = _with_another_padding(investigation) or (evidence, ())
    unexplained = None
    if best and not (is_match or is_as_intended or trace.by_layer or trace.first_mismatch):
        unexplained = _evidence(investigation, best.changes, best)
    agrees = is_as_intended and not trace.first_mismatch
    if best and agrees and not is_match:
        agrees = _leaves_only_noise(baseline, best, evidence)

    return Diagnosis(
        input=source.name,
        argument=source.data if source.is_typed else source.name,
        kernel=baseline.subject.name,
        layer=trace.layer or None,
        agrees=agrees,
        match=is_match,
        flags=match.flags if match else [],
        has_flags=bool(match and match.has_flags),
        findings=match.findings if match else (),
        fixes=match.fixes if match else (),
        kinds=match.kinds if match else (),
        max_abs_diff=match.max_abs_diff if match else None,
        alternatives=fits[1:] if match else [],
        nearest=None if match else best_fit,
        evidence=evidence,
        unexplained=unexplained,
        read_as=dump.form,
        undecided=undecided,
        rounding=rounding,
        batch_index=best.observed.batch_index if best else None,
        first_mismatch=user_names[trace.first_mismatch] if trace.first_mismatch else None,
        layers=[
            _as_layer_error(user_names[layer], reproduction, baseline.tolerance)
            for layer, reproduction in trace.by_layer.items()
        ],
        notes=(*notes, *_notes_on_dump(baseline, values, is_explained=bool(verdict))),
        is_matrix=baseline.picture.is_matrix,
        best=best_fit,
        has_cause=trace.has_cause,
        observed=_describe_dump(values, best),
        intent_warning=intent_warning,
    )


def _evidence(
    investigation: Investigation, changes: Changes, best: Reproduction | None
) -> Evidence | None:
    """Compare the dump with the result of these changes. None if they cannot run on the image."""
    baseline = investigation.baseline
    if baseline.layer == INPUT:
        baseline = baseline_of_conv(baseline, INPUT, IDENTITY_CONV).at_layer("")
    preparation = baseline.preparation(changes)
    share = DEEP_LAYER_TOLERANCE if baseline.layer else _KERNEL_TOLERANCE
    if (preparation.resize or preparation.letterbox) and keeps_fractions(preparation.resample):
        share = FLOAT_RESIZE_TOLERANCE
    slack = Slack(share, baseline.tolerance or 0)
    with suppress(RgbconvError):
        expected = investigation.trace.expected
        if expected is None:
            expected = baseline.compute(changes)
        names: tuple[str, ...] = ()
        if len(expected) == 3 and _keeps_colours(baseline):
            names = channel_names(len(expected), preparation.channel_order)
        layout = best.observed if best else None
        return gather_evidence(expected, investigation.values, slack, layout, names)
    return None


def _with_another_padding(investigation: Investigation) -> tuple[Evidence, tuple[str]] | None:
    """Compare a dump of an unexpected shape with a kernel's result, if a padding gives it that."""
    if investigation.baseline.layer or investigation.baseline.is_input_only:
        return None
    for padding in ("valid", "same", "full"):
        evidence = _evidence(investigation, {"padding": padding}, None)
        if evidence and evidence.differing is not None:
            doubt = f"It has the shape that {spell('padding', padding)} gives, and is compared so."
            return evidence, (doubt,)
    return None


def _keeps_colours(baseline: Baseline) -> bool:
    """Tell whether the result's maps are the image's channels, each filtered by itself."""
    if baseline.layer or baseline.picture.is_matrix:
        return False
    recipe = baseline.recipe({})
    return recipe.network.content(recipe.network.result).kind == "picture"


def _leaves_only_noise(baseline: Baseline, best: Reproduction, evidence: Evidence | None) -> bool:
    """Tell noise from a fault that is small, or that keeps to a few places."""
    if best.noise_source:
        return True
    if baseline.picture.is_matrix:  # No decoder has touched typed numbers.
        return False
    is_sparse = best.is_within_one_step and best.mismatch.wrong_share < LEAST_SHARE_FOR_NOISE
    if best.findings and is_sparse and evidence and not evidence.where:
        return True  # The scale is an estimate, so a few values may be rounded the other way.
    if not (evidence and evidence.looks_like_noise):
        return False
    if not best.mismatch.is_smooth:
        return True
    if baseline.layer == INPUT:
        baseline = baseline_of_conv(baseline, INPUT, IDENTITY_CONV).at_layer("")
    of_yuv = effect_of_noise(baseline, best.changes, yuv_noise())
    return bool(of_yuv and best.mismatch.drift <= CLEAR_FACTOR * of_yuv.drift)


def _baseline_within_tolerance(baseline: Baseline, dump: Array) -> Verdict:
    """Accept the user's own options if the tolerance allows it, however noisy the dump is."""
    if not baseline.tolerance or baseline.layer == INPUT:
        return []
    shape = baseline.expected_shape()
    if not shape or not could_have_shape(dump, shape):
        return []
    ours = baseline.run({}).result().compute(baseline.threads)
    reproduction = compare_with_dump(ours, dump)
    return [reproduction] if reproduction and reproduction.is_within(baseline.tolerance) else []


def _as_fit(baseline: Baseline, reproduction: Reproduction, dump: Dump) -> Fit:
    changes = reproduction.changes
    if not reproduction.has_flags:
        changes = network_changes(changes)
    return Fit(
        flags=baseline.flags(changes),
        findings=tuple(suspect.finding for suspect in reproduction.findings),
        fixes=tuple(suspect.fix for suspect in reproduction.findings),
        kinds=tuple(
            kind_of(suspect, baseline, is_picture=dump.is_picture)
            for suspect in reproduction.findings
        ),
        max_abs_diff=reproduction.mismatch.largest,
        noise=reproduction.mismatch.noise,
        mismatch=reproduction.mismatch,
        has_flags=reproduction.has_flags,
        input_tensor_flags=baseline.input_tensor_flags(changes),
    )


def _as_layer_error(
    name: str, reproduction: Reproduction | None, tolerance: float | None
) -> LayerError:
    if not reproduction:
        return LayerError(name=name, agrees=False, max_abs_diff=None, error=None)
    return LayerError(
        name=name,
        agrees=reproduction.is_within(tolerance),
        max_abs_diff=reproduction.mismatch.largest,
        error=reproduction.mismatch.noise,
    )


def _undecided(baseline: Baseline, best: Reproduction) -> tuple[str, ...]:
    """List what this image and this dump cannot tell."""
    channels = baseline.picture.shape[0]
    if channels == 1:
        # With one channel and one map, the question of an order does not come up.
        hides_order = bool(baseline.layer) or len(best.observed.values) > 1
    else:
        pixels = baseline.picture.pixels[::_GREY_TEST_STEP, ::_GREY_TEST_STEP]
        hides_order = channels == 3 and np.array_equal(pixels[..., 0], pixels[..., 2])
    if not hides_order:
        return best.doubts
    other_doubts = [doubt for doubt in best.doubts if doubt != ORDER_DOUBT]
    return "The image is grey, so it says nothing about RGB or BGR.", *other_doubts


def _may_be_quantised_bytes(baseline: Baseline, best: Reproduction, dump: Dump) -> bool:
    """Tell whether floats in 0..255 would be a fault here, and bytes would be a quantisation."""
    intended, found = (Scaling.of(baseline.preparation(changes)) for changes in ({}, best.changes))
    has_no_type = dump.form == DECIMAL_TEXT and best.observed.values.itemsize > 1
    may_be_bytes = baseline.is_input_only and has_no_type and best.observed.is_whole
    is_stated = baseline.preparation({}).states_values and intended.is_shared
    return may_be_bytes and is_stated and found == Scaling("byte") != intended


def _notes_on_dump(baseline: Baseline, dump: Array, *, is_explained: bool) -> list[str]:
    if dump.dtype.kind == "f" and (undefined := np.count_nonzero(~np.isfinite(dump))):
        verb = "is" if undefined == 1 else "are"
        return [f"{undefined:,} of the observed values {verb} NaN or infinite"]
    if is_explained:
        return []
    if dump.min() == dump.max():
        return [f"every observed value is {dump.min():g}"]
    if baseline.is_input_only and dump.ndim > 2 and 4 in (dump.shape[-3], dump.shape[-1]):
        return ["if those are four channels, save the first three alone"]
    return []


def _describe_dump(dump: Array, best: Reproduction | None) -> str:
    words = format_shape(dump.shape) if dump.ndim > 1 else counted(dump.size, "value")
    if best and best.observed.batch_index is not None:
        words += f", image {best.observed.batch_index} of the batch"
    if best and best.observed.is_channels_last:
        words += ", channels last"
    return words
