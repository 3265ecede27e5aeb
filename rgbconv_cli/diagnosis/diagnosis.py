"""`diagnose`: why another program gets other numbers from the same image."""

from collections.abc import Callable, Mapping
from math import isqrt

import numpy as np

from rgbconv_cli.diagnosis import convolution
from rgbconv_cli.diagnosis.answer import Diagnosis as Diagnosis
from rgbconv_cli.diagnosis.answer import Fit, LayerError
from rgbconv_cli.diagnosis.case import Case
from rgbconv_cli.diagnosis.explained import Explained, compared
from rgbconv_cli.diagnosis.layers import NETWORK_FLAGS, Layers, Trace
from rgbconv_cli.diagnosis.observed import readings_as
from rgbconv_cli.diagnosis.suspects import Flags
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError, UsageError, suggest
from rgbconv_cli.options import commands
from rgbconv_cli.options.flags import as_arguments
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import make_recipe
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT
from rgbconv_cli.words import counted

_GREY = "The image is grey, so it says nothing about RGB or BGR."


def diagnose(
    case: Case,
    request: Request,
    dumps: Mapping[str, Array],
    name: str,
    progress: Callable[[str], object],
) -> Diagnosis:
    notes: list[str] = []
    called: dict[str, str] = {}
    if isinstance(case.subject, Network):
        dumps, called = _by_layer(case, dumps, request.network.layer, notes)
        trace = Layers(case, dumps, progress).trace()
        case = case._replace(layer=trace.layer)
    else:
        if len(dumps) != 1:
            raise UsageError(
                f"--observed holds {counted(len(dumps), 'array')}",
                "Save one; or add --network, to compare them with its layers.",
            )
        dumps = {"": next(iter(dumps.values()))}
        trace = Trace(convolution.explain(case, dumps[""]), "", {}, None)
    dump = dumps[trace.layer]
    found = list(trace.verdict) or _as_given_within_tolerance(case, dump)
    best = found[0] if found else None
    is_astray = trace.errors and trace.first_mismatch
    is_match = bool(best and best.is_within(case.tolerance) and best.has_flags and not is_astray)
    is_rounded = best and best.gap.needs_rounding and best.observed.rounding.name
    fits = [_fit(case, one) for one in found]
    if dump.dtype.kind == "f" and (undefined := np.count_nonzero(~np.isfinite(dump))):
        notes.append(f"{undefined:,} of the observed values are NaN or infinite")
    elif not found and dump.min() == dump.max():
        notes.append(f"every observed value is {dump.min():g}")
    elif (
        not found
        and dump.ndim > 2
        and 4 in (dump.shape[-3], dump.shape[-1])
        and not request.names_weights
    ):
        notes.append("if those are four channels, save the first three alone")
    return Diagnosis(
        input=name,
        kernel=case.subject.name,
        layer=trace.layer or None,
        match=is_match,
        flags=fits[0].flags if is_match else [],
        findings=fits[0].findings if is_match else (),
        fixes=fits[0].fixes if is_match else (),
        max_abs_diff=fits[0].max_abs_diff if is_match else None,
        alternatives=fits[1:] if is_match else [],
        nearest=fits[0] if fits and not is_match else None,
        undecided=_undecided(case, best) if best else (),
        rounding=best.observed.rounding.name if best and is_rounded else None,
        batch_index=best.observed.index if best else None,
        first_mismatch=trace.first_mismatch and called[trace.first_mismatch],
        layers=[
            LayerError(
                name=called[layer],
                agrees=bool(one and one.is_within(case.tolerance)),
                max_abs_diff=one.gap.largest if one else None,
                error=one.gap.noise if one else None,
            )
            for layer, one in trace.errors.items()
        ],
        notes=tuple(notes),
        best=fits[0] if fits else None,
        has_cause=trace.has_cause,
        observed=_described(dump, best),
        doubt=_doubt(case, request),
        expected_shape=_expected_shape(case, dump),
    )


def _doubt(case: Case, request: Request) -> str:
    if isinstance(case.subject, Network):
        return make_recipe(case.subject, request.preparation).preparation_doubt
    if request.names_weights or request.preparation.given:
        return ""
    return "To see only its faults, state what is intended: --mean, --std, --resize and --crop."


def _as_given_within_tolerance(case: Case, dump: Array) -> list[Explained]:
    if not case.tolerance or case.layer == INPUT or _expected_shape(case, dump):
        return []
    found = compared(case.run({}).result().compute(case.threads), dump)
    return [found] if found and found.is_within(case.tolerance) else []


def _fit(case: Case, found: Explained) -> Fit:
    flags = found.flags
    if not found.has_flags:
        flags = {name: value for name, value in flags.items() if name in NETWORK_FLAGS}
    return Fit(
        flags=case.arguments(flags),
        findings=tuple(one.words for one in found.findings),
        fixes=tuple(one.fix for one in found.findings),
        max_abs_diff=found.gap.largest,
        noise=found.gap.noise,
        gap=found.gap,
        has_flags=found.has_flags,
        tensor_flags=_tensor_flags(case, flags),
    )


def _tensor_flags(case: Case, flags: Flags) -> list[str]:
    how = case.preparation(flags)
    stated = {name: it for name, it in case.options(flags).items() if name in commands.IMAGE}
    own = {name: it for name, it in how.changes().items() if name not in stated}
    if not (how.resize or how.letterbox):
        own.pop("resample", None)
    return as_arguments(own | stated)


def _undecided(case: Case, found: Explained) -> tuple[str, ...]:
    pixels, channels = case.picture.pixels, case.picture.shape[0]
    is_grey = channels == 3 and np.array_equal(pixels[::4, ::4, 0], pixels[::4, ::4, 2])
    if is_grey or (channels == 1 and (case.layer or len(found.observed.values) > 1)):
        return _GREY, *(doubt for doubt in found.doubts if "BGR" not in doubt)
    return found.doubts


def _described(dump: Array, found: Explained | None) -> str:
    words = "×".join(map(str, dump.shape)) if dump.ndim > 1 else counted(dump.size, "value")
    if found and found.observed.index is not None:
        words += f", image {found.observed.index} of the batch"
    if found and found.observed.is_channels_last:
        words += ", channels last"
    return words


def _expected_shape(case: Case, dump: Array) -> Shape:
    shapes = [] if case.layer == INPUT else case.expected_shapes()
    return shapes[0] if shapes and not readings_as(dump, (*shapes[0], 1, 1)[:3]) else ()


def _by_layer(
    case: Case, dumps: Mapping[str, Array], asked: tuple[str, ...], notes: list[str]
) -> tuple[dict[str, Array], dict[str, str]]:
    """By the network's own names, and in its order; and what the user calls each."""
    network = case.subject
    assert isinstance(network, Network)
    names = [INPUT, *(layer.name for layer in network.layers)]
    inputs = {INPUT, network.runner.input_name}

    def own_name(name: str) -> str | None:
        try:
            return INPUT if name in inputs else network.layer(name).name
        except RgbconvError:
            return None

    wanted = [own_name(name) for name in asked if name != ALL_LAYERS]
    called = {own: name for name in dumps if (own := own_name(name))}
    found = {own: dumps[name] for own, name in called.items()}
    if len(dumps) == 1 and not found:
        if len(wanted) > 1:
            raise UsageError("--observed holds one array", "Give --layer once.")
        (dump,) = dumps.values()
        own = (wanted[0] if wanted else None) or _unnamed(case, dump)
        return {own: dump}, {own: asked[0] if wanted else own}
    if unknown := [name for name in dumps if not own_name(name)]:
        notes.append(f"{network.name} has no layer called {', '.join(unknown[:8])}; left out")
    found = {
        name: found[name] for name in names if name in found and (name in wanted or not wanted)
    }
    if not found:
        raise UsageError(
            f"no array in --observed is named after a wanted layer of {network.name}",
            suggest(next(iter(dumps), ""), names),
        )
    return found, called


def _unnamed(case: Case, dump: Array) -> str:
    """The network's result, unless the array can only be an image."""
    assert isinstance(case.subject, Network)
    result, shape = case.subject.result, dump.squeeze().shape
    is_image = len(shape) >= 3 and 3 in (shape[-3], shape[-1]) and max(shape[-3:]) > 16
    if dump.squeeze().ndim == 1:
        side = isqrt(dump.size // 3)
        is_image = side > 16 and dump.size == 3 * side**2
    is_other = bool(_expected_shape(case._replace(layer=result), dump))
    is_vector = case.subject.content(result).kind == "vector"
    return INPUT if is_image and (is_other or is_vector) else result
