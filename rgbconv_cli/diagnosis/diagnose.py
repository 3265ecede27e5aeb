"""`diagnose`: why another program gets other numbers from the same image."""

from collections.abc import Callable, Mapping

import numpy as np

from rgbconv_cli.diagnosis.answer import Diagnosis, Fit, LayerError
from rgbconv_cli.diagnosis.baseline import NETWORK_OPTIONS, Baseline, load_subject
from rgbconv_cli.diagnosis.convolution.explain import ORDER_DOUBT, explain_convolution
from rgbconv_cli.diagnosis.network.layer_names import match_dumps_to_layers
from rgbconv_cli.diagnosis.network.tracing import LayerTrace, LayerTracer
from rgbconv_cli.diagnosis.observed.dumps import read_dumps
from rgbconv_cli.diagnosis.observed.layouts import could_have_shape
from rgbconv_cli.diagnosis.reproduction import Reproduction, Verdict, compare_with_dump
from rgbconv_cli.diagnosis.transposed import TransposedSearch
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.request import Request
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import INPUT
from rgbconv_cli.reading import read_for
from rgbconv_cli.spelling import spell, spell_as_place
from rgbconv_cli.words import counted, format_shape

_GREY_TEST_STEP = 4  # Every fourth row and column is enough to tell whether an image is grey.


def diagnose(
    source: Source,
    request: Request,
    observed: Source | None = None,
    loaded: Network | None = None,
    progress: Callable[[str], object] = lambda _: None,
) -> Diagnosis:
    """Find the settings with which rgbconv reproduces another program's numbers.

    `observed` and `loaded` stand in for the dump and the network that the request names.
    `progress` is told in a few words what a long search is doing.
    """
    if not request.question.observed:
        raise UsageError(
            f"diagnose needs {spell('observed')}",
            "Save the other program's input tensor with numpy.save, "
            f"and add {spell('observed', 'input.npy')}.",
        )
    subject, recipe = load_subject(request, loaded)
    observed = observed or Source(request.question.observed)
    with located(f"{spell_as_place('observed')} {observed.path or ''}".rstrip()):
        dumps = read_dumps(observed)
    picture = read_for(source, request.reading, recipe)
    baseline = Baseline.of_request(request, picture, subject, usable_cores())
    with located(source.name):
        if isinstance(subject, Network):
            layers = match_dumps_to_layers(baseline, dumps, request.network.layer)
            trace = LayerTracer(baseline, layers.dumps, progress).trace()
            return _answer(
                source.name,
                baseline.at_layer(trace.layer),
                layers.dumps[trace.layer],
                trace,
                user_names=layers.user_names,
                notes=(*picture.notes, *layers.notes),
                intent_warning=recipe.preparation_doubt,
            )
        dump = _only_array(dumps)
        if recipe.layers[0].type == "conv_transpose":
            verdict = TransposedSearch(baseline, dump, progress).explain()
        else:
            verdict = explain_convolution(baseline, dump)
        return _answer(
            source.name,
            baseline,
            dump,
            LayerTrace(verdict),
            user_names={},
            notes=picture.notes,
            intent_warning=_intent_warning(request),
        )


def _only_array(dumps: Mapping[str, Array]) -> Array:
    if len(dumps) != 1:
        raise UsageError(
            f"{spell('observed')} holds {counted(len(dumps), 'array')}",
            f"Save one; or add {spell('network')}, to compare them with its layers.",
        )
    (dump,) = dumps.values()
    return dump


def _intent_warning(request: Request) -> str:
    if request.kernels.kernel or request.preparation.given:
        return ""
    options = f"{spell('mean')}, {spell('std')}, {spell('resize')} and {spell('crop')}"
    return f"To see only its faults, state what is intended: {options}."


def _answer(
    input_name: str,
    baseline: Baseline,
    dump: Array,
    trace: LayerTrace,
    *,
    user_names: Mapping[str, str],
    notes: tuple[str, ...],
    intent_warning: str,
) -> Diagnosis:
    """Turn what the search has found into the record for the user."""
    verdict = trace.verdict or _baseline_within_tolerance(baseline, dump)
    fits = [_as_fit(baseline, reproduction) for reproduction in verdict]
    best = verdict[0] if verdict else None
    best_fit = fits[0] if fits else None

    match = None
    one_of_several_differs = bool(trace.by_layer and trace.first_mismatch)
    if best and best.is_within(baseline.tolerance) and best.has_flags:
        match = None if one_of_several_differs else best_fit
    rounding = None
    if best and best.mismatch.needs_rounding:
        rounding = best.observed.precision.name or None

    return Diagnosis(
        input=input_name,
        kernel=baseline.subject.name,
        layer=trace.layer or None,
        match=match is not None,
        flags=match.flags if match else [],
        findings=match.findings if match else (),
        fixes=match.fixes if match else (),
        max_abs_diff=match.max_abs_diff if match else None,
        alternatives=fits[1:] if match else [],
        nearest=None if match else best_fit,
        undecided=_undecided(baseline, best) if best else (),
        rounding=rounding,
        batch_index=best.observed.batch_index if best else None,
        first_mismatch=user_names[trace.first_mismatch] if trace.first_mismatch else None,
        layers=[
            _as_layer_error(user_names[layer], reproduction, baseline.tolerance)
            for layer, reproduction in trace.by_layer.items()
        ],
        notes=(*notes, *_notes_on_dump(baseline, dump, is_explained=bool(verdict))),
        best=best_fit,
        has_cause=trace.has_cause,
        observed=_describe_dump(dump, best),
        intent_warning=intent_warning,
        expected_shape=_shape_that_dump_lacks(baseline, dump),
    )


def _baseline_within_tolerance(baseline: Baseline, dump: Array) -> Verdict:
    """Accept the user's own options if the tolerance allows it, however noisy the dump is."""
    if not baseline.tolerance or baseline.layer == INPUT or _shape_that_dump_lacks(baseline, dump):
        return []
    ours = baseline.run({}).result().compute(baseline.threads)
    reproduction = compare_with_dump(ours, dump)
    return [reproduction] if reproduction and reproduction.is_within(baseline.tolerance) else []


def _shape_that_dump_lacks(baseline: Baseline, dump: Array) -> Shape | None:
    """Return the shape of the baseline's result, unless the dump can be read as that."""
    shape = None if baseline.layer == INPUT else baseline.expected_shape()
    return shape if shape and not could_have_shape(dump, shape) else None


def _as_fit(baseline: Baseline, reproduction: Reproduction) -> Fit:
    changes = reproduction.changes
    if not reproduction.has_flags:
        changes = {name: value for name, value in changes.items() if name in NETWORK_OPTIONS}
    return Fit(
        flags=baseline.flags(changes),
        findings=tuple(suspect.finding for suspect in reproduction.findings),
        fixes=tuple(suspect.fix for suspect in reproduction.findings),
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


def _notes_on_dump(baseline: Baseline, dump: Array, *, is_explained: bool) -> list[str]:
    if dump.dtype.kind == "f" and (undefined := np.count_nonzero(~np.isfinite(dump))):
        return [f"{undefined:,} of the observed values are NaN or infinite"]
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
