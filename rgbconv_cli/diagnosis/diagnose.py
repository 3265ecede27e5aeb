"""`diagnose`: why another program gets other numbers from the same image."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from math import inf

from rgbconv_cli.diagnosis.answer import Diagnosis
from rgbconv_cli.diagnosis.baseline import Baseline, load_subject
from rgbconv_cli.diagnosis.conclusion import Investigation, conclude
from rgbconv_cli.diagnosis.convolution.explain import explain_convolution
from rgbconv_cli.diagnosis.network.layer_names import match_dumps_to_layers, shape_of_asked_layer
from rgbconv_cli.diagnosis.network.tracing import LayerTrace, LayerTracer
from rgbconv_cli.diagnosis.observed.dump import Dump, Expectation
from rgbconv_cli.diagnosis.observed.dumps import read_dump
from rgbconv_cli.diagnosis.observed.raw_values import are_random_bits
from rgbconv_cli.diagnosis.search import Budget, penalized
from rgbconv_cli.diagnosis.transposed import TransposedSearch
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.images.read.sources import Source, source_named
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.destination import Destination
from rgbconv_cli.output.drawings import drawing_path, save_drawing
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.reading import read_for
from rgbconv_cli.spelling import spell, spell_as_place
from rgbconv_cli.words import counted

Progress = Callable[[str], object]

# Raw values may be read in several types. The less likely ones get this share of a search.
_SHARE_OF_LATER_READINGS = 0.15
# A fitted mean can make up for reading the dump in the wrong type, so it counts as more findings.
_COST_OF_SOLVING = 3
_NEGLIGIBLE_NOISE = 0.01


def diagnose(
    source: Source,
    request: Request,
    observed: Source | None = None,
    loaded: Network | None = None,
    progress: Progress = lambda _: None,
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
    observed = observed or source_named(request.question.observed, "observed")
    subject, recipe = load_subject(request, loaded)
    path = _picture_path(request, source, observed, recipe)
    picture = read_for(source, request.reading, recipe)
    baseline = Baseline.of_request(request, picture, subject, usable_cores())
    with located(f"{spell_as_place('observed')} {observed.path or ''}".rstrip()):
        readings = _intended_type_first(
            read_dump(observed, _expectation(baseline, request)), baseline
        )

    with located(source.name):
        investigations: list[Investigation] = []
        for dump in readings:
            is_likely = all(map(_may_be_misread, investigations))
            new_budget = partial(Budget, 1 if is_likely else _SHARE_OF_LATER_READINGS)
            investigations.append(_investigate(baseline, dump, request, new_budget, progress))
            if dump is readings[-1] or _is_settled(investigations[-1]):
                break
        best = min(investigations, key=_remaining_doubt)
        warning = _intent_warning(request, recipe)
        diagnosis = conclude(source, best, warning, is_drawn=bool(path))

    notes = (*picture.notes, *diagnosis.notes)
    diagnosis = replace(diagnosis, notes=notes)
    is_read_right = diagnosis.best or (diagnosis.evidence and diagnosis.evidence.is_mostly_equal)
    if not is_read_right and (doubt := _doubt_about_reading(readings)):
        diagnosis = replace(diagnosis, undecided=(*diagnosis.undecided, doubt))
    if _wraps_in_either_type(best, readings):
        doubt = "The file has no type. With a sign and without one, a sum wraps to the same bits."
        diagnosis = replace(diagnosis, undecided=(*diagnosis.undecided, doubt))
    if not path:
        return diagnosis
    save_drawing(diagnosis.draw(), path, Destination(request.output).output)
    return replace(diagnosis, outputs=(path,))


def _picture_path(request: Request, source: Source, observed: Source, recipe: Recipe) -> str:
    """Return the path of the picture, if one is asked for. It may replace no input."""
    if not request.output.output:
        request.output.refuse(f"without {spell('output')}", "overwrite")
        return ""
    destination = Destination(request.output)
    if destination.output.is_array:
        raise UsageError(
            f"diagnose draws a picture, and {destination.output.format} holds none",
            f"Use {spell('output', 'difference.png')}.",
        )
    inputs = [*recipe.network.files, *filter(None, [observed.path])]
    return drawing_path(destination, source, recipe.name, "diagnose", inputs)


def _expectation(baseline: Baseline, request: Request) -> Expectation:
    dtype = request.output.dtype if "dtype" in request.output.given else None
    if isinstance(baseline.subject, Network):
        return Expectation(shape_of_asked_layer(baseline, request.network.layer), dtype)
    return Expectation(baseline.expected_shape(), dtype)


def _intended_type_first(readings: list[Dump], baseline: Baseline) -> list[Dump]:
    """If the kernel is to give bytes without a sign, do not start by reading them with one."""
    if isinstance(baseline.subject, Network):
        return readings
    dtype = baseline.ending({}).dtype
    if dtype != "uint8" or readings[0].type_name != "int8":
        return readings
    return sorted(readings, key=lambda dump: dump.type_name != dtype)


def _investigate(
    baseline: Baseline,
    dump: Dump,
    request: Request,
    new_budget: Callable[[], Budget],
    progress: Progress,
) -> Investigation:
    """Search for what explains one reading of the dump."""
    if isinstance(baseline.subject, Network):
        layers = match_dumps_to_layers(baseline, dump.arrays, request.network.layer)
        trace = LayerTracer(baseline, layers.dumps, new_budget, progress).trace()
        values = layers.dumps[trace.layer]
        at_layer = baseline.at_layer(trace.layer)
        return Investigation(at_layer, dump, values, trace, layers.user_names, layers.notes)
    values = _only_array(dump.arrays)
    if baseline.conv({}).is_transposed:
        verdict = TransposedSearch(baseline, values, new_budget(), progress).explain()
    else:
        verdict = explain_convolution(baseline, values, new_budget())
    return Investigation(baseline, dump, values, LayerTrace(verdict), user_names={})


def _is_settled(investigation: Investigation) -> bool:
    """Tell whether other readings of the dump are not worth a search.

    A wrong reading can be explained too, such as by a wrap. It then needs a finding.
    """
    verdict = investigation.trace.verdict
    if not verdict:
        return are_random_bits(investigation.values)
    best = verdict[0]
    if (best.is_proven or best.is_within_one_step) and not _may_be_misread(investigation):
        return True
    return any(not reproduction.findings for reproduction in verdict)


def _may_be_misread(investigation: Investigation) -> bool:
    """Tell whether the findings could come from reading int8 as uint8, or uint8 as int8.

    That mistake looks like a port with signed pixels, with an overflow, or with an unusual mean.
    """
    return any(
        reproduction.is_solved
        or "sign" in reproduction.changes
        or "overflow" in reproduction.changes
        for reproduction in investigation.trace.verdict
    )


def _wraps_in_either_type(investigation: Investigation, readings: list[Dump]) -> bool:
    verdict = investigation.trace.verdict
    has_both = {"int8", "uint8"} <= {dump.type_name for dump in readings}
    return has_both and bool(verdict) and verdict[0].changes.get("overflow") == "wrap"


def _remaining_doubt(investigation: Investigation) -> tuple[float, ...]:
    """Rank the readings of a dump: the exact ones first, and then by their error and findings."""
    if not investigation.trace.verdict:
        return (inf,)
    best = investigation.trace.verdict[0]
    cost = len(best.findings) + _COST_OF_SOLVING * best.is_solved
    if best.is_proven:
        return 0, cost
    return 1, penalized(max(best.mismatch.noise, _NEGLIGIBLE_NOISE), cost)


def _doubt_about_reading(readings: list[Dump]) -> str:
    """Say that a file could be read in other ways, if it could."""
    first, *others = dict.fromkeys(dump.form for dump in readings)
    if not others:
        return ""
    return (
        f"The file may be {first} or {' or '.join(others)}, and no reading fits. The figures are "
        f"for the first. State the type, as in {spell('dtype', readings[0].type_name)}."
    )


def _only_array(arrays: Mapping[str, Array]) -> Array:
    if len(arrays) != 1:
        raise UsageError(
            f"{spell('observed')} holds {counted(len(arrays), 'array')}",
            f"Save one; or add {spell('network')}, to compare them with its layers.",
        )
    (values,) = arrays.values()
    return values


def _intent_warning(request: Request, recipe: Recipe) -> str:
    if request.network.network:
        return recipe.preparation_doubt
    if request.kernels.kernel or request.preparation.given:
        return ""
    options = f"{spell('mean')}, {spell('std')}, {spell('resize')} and {spell('crop')}"
    return f"To see only its faults, state what is intended: {options}."
