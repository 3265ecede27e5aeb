"""Explaining a network's layers: what the image became, then the first layer that goes astray."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from rgbconv_cli.commands.diagnose import convolution, fitting, suspects
from rgbconv_cli.commands.diagnose.case import UNCHANGED, Case
from rgbconv_cli.commands.diagnose.explained import Explained, Verdict
from rgbconv_cli.commands.diagnose.search import SECONDS
from rgbconv_cli.commands.diagnose.suspects import Flags, Suspect
from rgbconv_cli.commands.diagnose.trials import (
    EPSILONS,
    SAME_PADDING,
    Trials,
    compared,
    nearest_reading,
)
from rgbconv_cli.core.conventions import pads_evenly, with_eps, with_same_padding
from rgbconv_cli.core.network import Network
from rgbconv_cli.core.recipe import make_recipe
from rgbconv_cli.core.run import Run
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.model import layers as types
from rgbconv_cli.model.layers import INPUT, Activation, Layer
from rgbconv_cli.settings import commands, kinds
from rgbconv_cli.settings.image import Preparation
from rgbconv_cli.settings.kernel import ConvSpec, KernelSpec

_ONNX_ACTIVATIONS = {"relu": Activation("relu"), "clip": Activation("clip", (0, 6))}
_WHOLE_NETWORK = (*commands.IMAGE, "same_padding", "eps")
_NOISE, _NOISE_GROWTH = 0.01, 8  # An error below either is taken for noise, unless it has a cause.
_AS_IT_IS = Preparation(values="raw")


class Trace(NamedTuple):
    verdict: Verdict
    layer: str  # The one that the verdict is about.
    errors: dict[str, Explained | None]  # None where the shapes differ.
    first_mismatch: str | None


class Layers:
    def __init__(
        self, case: Case, dumps: Mapping[str, Array], progress: Callable[[str], object]
    ) -> None:
        """`dumps` are by the network's own names, in its order."""
        assert isinstance(case.subject, Network)
        self.case, self.network, self.dumps, self.progress = case, case.subject, dumps, progress
        self._look_at(case.picture, case.preparation({}))

    def trace(self) -> Trace:
        first, *later = self.dumps
        verdict = self._explain_first(first)
        entry = verdict[0] if verdict else None
        is_astray = bool(entry and any(map(_is_about_a_layer, entry.findings)))
        if not later:
            return Trace(verdict, first, {}, first if is_astray else None)
        self._take_over(entry, first)
        results = self._results(self.network, [name for name in self.dumps if name != INPUT])
        errors = {name: compared(ours, self.dumps[name]) for name, ours in results.items()}
        if first == INPUT:
            errors = {INPUT: entry, **errors}
        if is_astray or not (entry or first == INPUT):
            return Trace(verdict, first, errors, first if is_astray else None)
        before = entry.suspects if entry else ()
        for name in later:
            found = errors[name]
            if found and found.is_exact:
                continue
            noise = max(
                (
                    one.gap.noise
                    for one in errors.values()
                    if one and self._is_before(one, name, errors)
                ),
                default=0,
            )
            cause = self._cause(name)
            if cause or not found or found.gap.noise > max(_NOISE, _NOISE_GROWTH * noise):
                causes = [cause._replace(suspects=(*before, *cause.suspects))] if cause else []
                return Trace(causes, name, errors, name)
        if not entry:
            return Trace([], first, errors, None)
        # The layer that fits worst speaks for all.
        measured = {name: one for name, one in errors.items() if one}
        name = max(measured, key=lambda it: (not measured[it].is_exact, measured[it].gap.noise))
        worst = entry._replace(gap=measured[name].gap, observed=measured[name].observed)
        return Trace([worst], name, errors, None)

    @staticmethod
    def _is_before(one: Explained, name: str, errors: Mapping[str, Explained | None]) -> bool:
        earlier = list(errors)[: list(errors).index(name)]
        return any(errors[it] is one for it in earlier)

    def _explain_first(self, name: str) -> Verdict:
        case, dump = self.case, self.dumps[name]
        if name == INPUT:
            kernel = KernelSpec(name=INPUT, conv=UNCHANGED, preparation=self.network.preparation)
            return convolution.explain(self._as_kernel(kernel), dump)
        case._replace(layer=name).recipe({})  # It refuses a network with no weights.
        block = self._block(name)
        if block and self.network.reads_image(block[0]):
            kernel = KernelSpec(name=name, conv=block[1], preparation=self.network.preparation)
            verdict = convolution.explain(self._as_kernel(kernel), dump)
            return [self._in_its_place(one, name) for one in verdict]
        trials = Trials(case._replace(layer=name), dump, self.progress)
        if (
            not trials.is_right_as_given()
            and block
            and (cause := self._conv_cause(name))
            and cause.is_exact
        ):
            return [cause]
        return trials.explain()

    def _as_kernel(self, kernel: KernelSpec) -> Case:
        typed = {name: it for name, it in self.case.typed.items() if name in commands.IMAGE}
        return self.case._replace(subject=kernel, typed=typed)

    def _look_at(self, picture: Picture, how: Preparation) -> None:
        self.picture, self.how = picture, how

    def _take_over(self, entry: Explained | None, first: str) -> None:
        """Give our network the input that the other program gave its own."""
        flags: Flags = {
            name: it
            for name, it in (entry.flags if entry else {}).items()
            if name in _WHOLE_NETWORK
        }
        recipe = self.case._replace(layer=list(self.dumps)[-1]).recipe(flags)
        self.network = recipe.network
        self._look_at(self.case.picture_for(flags), recipe.preparation)
        if first == INPUT and not (entry and entry.is_exact):
            theirs = entry.observed.values if entry else _as_input(self.dumps[INPUT])
            self._look_at(Picture(theirs.astype(np.float32).transpose(1, 2, 0), None), _AS_IT_IS)
            self.network = replace(self.network, preparation=_AS_IT_IS)

    def _results(self, network: Network, names: list[str]) -> dict[str, Floats]:
        recipe = replace(make_recipe(network, asked=tuple(names)), preparation=self.how)
        run = Run(recipe, self.picture, self.case.threads)
        return {step.name: maps.compute(run.threads) for step, maps in run.results()}

    def _result(self, name: str) -> Floats:
        if name == INPUT:
            recipe = replace(make_recipe(self.network), preparation=self.how)
            return Run(recipe, self.picture, self.case.threads).tensor.compute(self.case.threads)
        return self._results(self.network, [name])[name]

    def _block(self, name: str) -> tuple[Layer, ConvSpec] | None:
        """The conv behind a layer, if only a batch norm and an activation lie between; as one."""
        layer, activation = self.network.layer(name), None
        if isinstance(layer, types.Pointwise) or (
            self.network.graph and layer.type in _ONNX_ACTIVATIONS
        ):
            activation = (
                layer.activation
                if isinstance(layer, types.Pointwise)
                else _ONNX_ACTIVATIONS[layer.type]
            )
            layer = self._source(layer)
        norm = layer if layer.type == "batchnorm" else None
        layer = self._source(layer) if norm else layer
        conv = self.network.conv(layer.name) if layer.name != INPUT else None
        if not conv or conv.weights is None or (conv.activation and layer.name != name):
            return None
        spec = replace(ConvSpec.of_layer(conv), activation=activation or conv.activation)
        if norm and not conv.per_channel:
            before, after = (
                one.reshape(len(one), -1).astype(float)
                for one in self._results(self.network, [layer.name, norm.name]).values()
            )
            with np.errstate(all="ignore"):
                scale, shift = fitting.line_through(before, after, np.isfinite(before))
            bias = scale[:, 0] * (conv.bias or 0) + shift[:, 0]
            spec = replace(
                spec, weights=conv.weights * scale[..., None, None], bias=tuple(bias.tolist())
            )
        return None if norm and conv.per_channel else (layer, spec)

    def _source(self, layer: Layer) -> Layer:
        name = layer.sources[0]
        return Layer(name=INPUT) if name == INPUT else self.network.layer(name)

    def _in_its_place(self, found: Explained, name: str) -> Explained:
        """Only a conv layer takes a kernel's flags."""
        has_flags = bool(self.network.conv(name)) or not any(map(_is_about_a_layer, found.findings))
        return found._replace(has_flags=has_flags)

    def _cause(self, name: str) -> Explained | None:
        self.progress(f"looking at {name}")
        deadline, dump = time.monotonic() + SECONDS, self.dumps[name]
        found = self._conv_cause(name)
        if (
            found
            and found.is_exact
            and not any(one.words == convolution.SCALED_MAPS for one in found.findings)
        ):
            return found
        best = [found] if found else []
        for network, suspect in self._edits(name):
            try:
                ours = self._results(network, [name])[name]
            except RgbconvError:
                continue
            if nearest_reading(ours, dump)[0] < _NOISE * 10 and (
                edited := compared(ours, dump, [suspect])
            ):
                if edited.is_exact:
                    return edited._replace(has_flags=False)
                best.append(edited._replace(has_flags=False))
            if time.monotonic() > deadline:
                break
        plain = compared(self._result(name), dump)
        least = plain.gap.noise / 4 if plain else np.inf
        close = [one for one in best if one.is_exact or (one.is_close and one.gap.noise < least)]
        return min(close, key=lambda one: one.gap.noise, default=None) or self._on_its_result(name)

    def _conv_cause(self, name: str) -> Explained | None:
        if not (block := self._block(name)):
            return None
        x = self._result(block[0].sources[0])
        kernel = KernelSpec(name=name, conv=block[1], preparation=_AS_IT_IS)
        case = self.case._replace(
            picture=Picture(x.transpose(1, 2, 0), None), subject=kernel, typed={}
        )
        verdict = convolution.explain(case, self.dumps[name], reads_image=False)
        return self._in_its_place(verdict[0], name) if verdict and verdict[0].findings else None

    def _on_its_result(self, name: str) -> Explained | None:
        """An activation, or a scale and shift for each map, on top of the right values."""
        ours = self._result(name)
        if ours[0].size == 1:
            return None
        kernel = ConvSpec(weights=np.ones((len(ours), 1, 1, 1), np.float32), groups=len(ours))
        case = self.case._replace(
            picture=Picture(ours.transpose(1, 2, 0), None),
            subject=KernelSpec(name=name, conv=kernel, preparation=_AS_IT_IS),
            typed={},
        )
        verdict = convolution.explain(case, self.dumps[name], reads_image=False)
        is_pointwise = verdict and not {"padding", "stride"} & set(verdict[0].flags)
        return (
            verdict[0]._replace(has_flags=False)
            if is_pointwise and verdict[0].is_exact and verdict[0].findings
            else None
        )

    def _edits(self, name: str) -> Iterator[tuple[Network, Suspect]]:
        """The network with one slip in the layers since the last ones that agree."""
        network, names = self.network, list(self.dumps)
        agreed = {one.name for one in network.leading_to(names[: names.index(name)])}
        between = [one for one in network.leading_to([name]) if one.name not in agreed]

        def said(suspect: Suspect, layers: list[str]) -> Suspect:
            where = "" if layers == [name] else f"in {', '.join(layers)}, "
            return replace(suspect, flags={}, words=where + suspect.words)

        padded = [one.name for one in between if pads_evenly(one) and one.window.stride != (1, 1)]  # type: ignore[attr-defined]
        for some in [[one] for one in padded] + [padded] * (len(padded) > 1):
            yield with_same_padding(network, some), said(SAME_PADDING, some)
        norms = [one.name for one in between if one.type == "batchnorm"]
        for eps in EPSILONS if norms else ():
            yield with_eps(network, norms, float(str(eps.flags["eps"]))), said(eps, norms)
        for layer in between:
            for changed, words, fix in _slips(layer):
                yield (
                    network.with_layers([changed]),
                    said(Suspect(flags={}, words=words, fix=fix), [layer.name]),
                )


def _slips(layer: Layer) -> Iterator[tuple[Layer, str, str]]:
    skipped = types.Identity(name=layer.name, sources=layer.sources[:1])
    match layer:
        case types.BatchNorm():
            yield skipped, "it leaves the batch norm out", "Apply it, or fold it into the conv."
        case types.Pointwise():
            fix = f"Apply {layer.activation}."
            for text, words in suspects.ENDINGS.items():
                if text in ("none", "relu", "clip:0:6") and text != str(layer.activation):
                    yield (
                        skipped
                        if text == "none"
                        else replace(layer, activation=kinds.ACTIVATION.parse(text)),
                        words,
                        fix,
                    )
        case types.Add():
            for kept in layer.sources:
                yield (
                    replace(skipped, sources=(kept,)),
                    f"it takes only {kept}, and adds nothing",
                    "Add the skip connection.",
                )
        case types.Flatten():
            other: Literal["chw", "hwc"] = "hwc" if layer.order == "chw" else "chw"
            yield (
                replace(layer, order=other),
                f"it flattens in the order {other}",
                f"Transpose to {layer.order} first, or reorder the next layer's weights.",
            )
        case types.Pool():
            other_kind: Literal["max", "avg"] = "avg" if layer.kind == "max" else "max"
            yield (
                replace(layer, kind=other_kind),
                f"it pools by {other_kind}",
                f"Pool by {layer.kind}.",
            )
            if layer.kind == "avg" and layer.window:
                counts = not layer.count_include_pad
                words = f"its average {'counts' if counts else 'leaves out'} the padding"
                yield (
                    replace(layer, count_include_pad=counts),
                    words,
                    f"Set count_include_pad={not counts}.",
                )
        case types.Conv() if layer.weights is not None and layer.window.size != (1, 1):
            yield (
                replace(layer, flip=not layer.flip),
                "it flips the kernel",
                "Use correlate, as a CNN does.",
            )
        case types.Linear() if layer.weights is not None:
            if layer.bias:
                yield replace(layer, bias=None), "it leaves out the bias", "Add the bias."
            reshaped = (
                layer.weights.T.reshape(layer.weights.shape)
                if layer.weights.shape[0] != layer.weights.shape[1]
                else layer.weights.T
            )
            yield (
                replace(layer, weights=reshaped),
                "it reads the weights with their axes swapped",
                "Transpose them: PyTorch saves outputs × inputs, Keras the reverse.",
            )


def _is_about_a_layer(finding: Suspect) -> bool:
    return not finding.flags.keys() <= set(_WHOLE_NETWORK)


def _as_input(dump: Array) -> Array:
    image: Array = dump.reshape(-1, *(1, 1, *dump.shape)[-3:])[0]
    return image.transpose(2, 0, 1) if image.shape[2] <= 4 < len(image) else image
