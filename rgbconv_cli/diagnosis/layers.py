"""Explaining a network's layers: what the image became, then the first layer that goes astray."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis import convolution, fitting
from rgbconv_cli.diagnosis.case import UNCHANGED, Case
from rgbconv_cli.diagnosis.explained import SECONDS, Explained, Verdict, compared
from rgbconv_cli.diagnosis.slips import slipped
from rgbconv_cli.diagnosis.trials import Trials
from rgbconv_cli.diagnosis.whole import SCALED_MAPS
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.kernels.building import spec_of_layer
from rgbconv_cli.options import commands
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kernel import ConvSpec, KernelSpec
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import make_recipe
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.layers import INPUT, Activation, Conv, Layer, Pointwise

NETWORK_FLAGS = frozenset([*commands.IMAGE, "same_padding", "eps"])
_ONNX_ACTIVATIONS = {"relu": Activation("relu"), "clip": Activation("clip", (0, 6))}
# An error with no cause is taken for noise while it stays this small, or grows no faster.
_NOISE, _NOISE_GROWTH = 0.01, 8
_AS_IT_IS = Preparation(values="raw")


class Trace(NamedTuple):
    verdict: Verdict
    layer: str  # The one that the verdict is about.
    errors: dict[str, Explained | None]  # Of several layers. None where the shapes differ.
    first_mismatch: str | None
    has_cause: bool = True


class Layers:
    def __init__(
        self, case: Case, dumps: Mapping[str, Array], progress: Callable[[str], object]
    ) -> None:
        """`dumps` are by the network's own names, in its order."""
        self.case, self.dumps, self.progress = case, dumps, progress
        self.last = next((name for name in reversed(list(dumps)) if name != INPUT), "")
        self.picture, self.how = case.picture, case.preparation({})
        assert isinstance(case.subject, Network)
        self.network = (
            case._replace(layer=self.last).recipe({}).network if self.last else case.subject
        )

    def trace(self) -> Trace:
        first, *later = self.dumps
        verdict = self._explain_first(first)
        entry = verdict[0] if verdict else None
        is_astray = bool(entry and _blames_a_layer(entry))
        if not later:
            return Trace(verdict, first, {}, first if is_astray else None)
        self._take_over(entry, first)
        results = self._results(self.network, [name for name in self.dumps if name != INPUT])
        errors = {first: entry} | {
            it: compared(ours, self.dumps[it]) for it, ours in results.items()
        }
        if is_astray or not (entry or first == INPUT):
            return Trace(verdict, first, errors, first if is_astray else None)
        noise = entry.gap.noise if entry and first != INPUT else 0
        for name in later:
            found = errors[name]
            if found and found.is_within(self.case.tolerance):
                noise = max(noise, found.gap.noise)
                continue
            if cause := self._cause(name, found):
                both = (*entry.suspects, *cause.suspects) if entry else cause.suspects
                return Trace([cause._replace(suspects=both)], name, errors, name)
            if not found or found.gap.noise > max(_NOISE, _NOISE_GROWTH * noise):
                before = [entry._replace(has_flags=False)] if entry else []
                return Trace(before, name, errors, name, has_cause=False)
            noise = max(noise, found.gap.noise)
        if not entry:
            return Trace([], first, errors, None)
        # The layer that fits worst speaks for all, or else the last one.
        measured = {name: it for name, it in reversed(errors.items()) if it}
        name, worst = max(measured.items(), key=lambda it: 0 if it[1].is_exact else it[1].gap.noise)
        return Trace([entry._replace(gap=worst.gap, observed=worst.observed)], name, errors, None)

    def _explain_first(self, name: str) -> Verdict:
        if name == INPUT:
            return self._explain_on_image(name, UNCHANGED)
        block = self._block(name)
        if block and self.network.reads_image(block[0]):
            return [self._in_its_place(one, name) for one in self._explain_on_image(name, block[1])]
        trials = Trials(self.case._replace(layer=name), self.dumps[name], self.progress)
        cause = None if trials.is_right_as_given() else self._conv_cause(name)
        return [cause] if cause and cause.is_exact else trials.explain()

    def _explain_on_image(self, name: str, conv: ConvSpec) -> Verdict:
        kernel = KernelSpec(name=name, conv=conv, preparation=self.network.preparation)
        typed = {flag: it for flag, it in self.case.typed.items() if flag in commands.IMAGE}
        return convolution.explain(
            self.case._replace(subject=kernel, typed=typed), self.dumps[name]
        )

    def _explain_on_maps(self, name: str, conv: ConvSpec, x: Floats) -> Explained | None:
        kernel = KernelSpec(name=name, conv=conv, preparation=_AS_IT_IS)
        case = self.case._replace(picture=_as_picture(x), subject=kernel, typed={})
        verdict = convolution.explain(case, self.dumps[name], reads_image=False)
        return verdict[0] if verdict and verdict[0].findings else None

    def _take_over(self, entry: Explained | None, first: str) -> None:
        """Give our network the input that the other program gave its own."""
        flags = (
            {name: it for name, it in entry.flags.items() if name in NETWORK_FLAGS} if entry else {}
        )
        recipe = self.case._replace(layer=self.last).recipe(flags)
        self.network, self.how = recipe.network, recipe.preparation
        self.picture = self.case.picture_for(flags)
        if first == INPUT and not (entry and entry.is_exact):
            theirs = entry.observed.values if entry else _first_image(self.dumps[INPUT])
            self.picture, self.how = _as_picture(theirs), _AS_IT_IS

    def _run(self, network: Network, names: list[str]) -> Run:
        recipe = replace(make_recipe(network, asked=tuple(names)), preparation=self.how)
        return Run(recipe, self.picture, self.case.threads)

    def _results(self, network: Network, names: list[str]) -> dict[str, Floats]:
        results = self._run(network, names).results()
        return {step.name: maps.compute(self.case.threads) for step, maps in results}

    def _result(self, name: str) -> Floats:
        if name == INPUT:
            return self._run(self.network, [self.last]).tensor.compute(self.case.threads)
        return self._results(self.network, [name])[name]

    def _block(self, name: str) -> tuple[Conv, ConvSpec] | None:
        """The conv behind a layer, if only a batch norm and an activation lie between; as one."""
        layer = self.network.layer(name)
        activation = _activation_of(layer)
        norm = layer = self._source(layer) if activation else layer
        if norm.type == "batchnorm":
            layer = self._source(layer)
        conv = None if layer.name == INPUT else self.network.conv(layer.name)
        if not conv or (conv.name != name and (conv.activation or conv.per_channel)):
            return None
        spec = replace(spec_of_layer(conv), activation=activation or conv.activation)
        if norm is layer:
            return conv, spec
        # What the batch norm does shows in its results, whatever computes them.
        results = self._results(self.network, [conv.name, norm.name]).values()
        before, after = (one.reshape(len(one), -1).astype(float) for one in results)
        with np.errstate(all="ignore"):
            scale, shift = fitting.line_through(before, after, np.isfinite(before))
        bias = tuple((scale[:, 0] * (conv.bias or 0) + shift[:, 0]).tolist())
        return conv, replace(spec, weights=conv.weights * scale[..., None, None], bias=bias)

    def _source(self, layer: Layer) -> Layer:
        name = layer.sources[0]
        return Layer(name=INPUT) if name == INPUT else self.network.layer(name)

    def _in_its_place(self, found: Explained, name: str) -> Explained:
        """Only a conv layer takes a kernel's flags."""
        return found._replace(has_flags=bool(self.network.conv(name)) or not _blames_a_layer(found))

    def _conv_cause(self, name: str) -> Explained | None:
        if not (block := self._block(name)):
            return None
        found = self._explain_on_maps(name, block[1], self._result(block[0].sources[0]))
        return found and self._in_its_place(found, name)

    def _cause(self, name: str, plain: Explained | None) -> Explained | None:
        """`plain` is how far off it is with no cause at all."""
        self.progress(f"looking at {name}")
        found = self._conv_cause(name)
        if found and found.is_exact and all(one.words != SCALED_MAPS for one in found.findings):
            return found
        causes = [*self._slips(name), *filter(None, [found, self._on_its_result(name)])]
        least = plain.gap.noise / 4 if plain else np.inf
        close = [one for one in causes if one.is_exact or (one.is_close and one.gap.noise < least)]
        return min(close, key=lambda one: 0 if one.is_exact else one.gap.noise, default=None)

    def _slips(self, name: str) -> list[Explained]:
        """In the layers since the last ones that agree."""
        names, deadline = list(self.dumps), time.monotonic() + SECONDS
        agreed = {one.name for one in self.network.leading_to(names[: names.index(name)])}
        between = [one for one in self.network.leading_to([name]) if one.name not in agreed]
        tried = []
        for network, suspect in slipped(self.network, between):
            with suppress(RgbconvError):  # The later layers cannot take what that gives.
                found = compared(self._results(network, [name])[name], self.dumps[name], [suspect])
                if found:
                    tried.append(found._replace(has_flags=False))
                if (found and found.is_exact) or time.monotonic() > deadline:
                    break
        return tried

    def _on_its_result(self, name: str) -> Explained | None:
        """An activation, or a scale and shift for each map, on top of the right values."""
        ours = self._result(name)
        each_map = ConvSpec(weights=np.ones((len(ours), 1, 1, 1), np.float32), groups=len(ours))
        found = self._explain_on_maps(name, each_map, ours) if ours[0].size > 1 else None
        if not (found and found.is_exact) or {"padding", "stride"} & set(found.flags):
            return None
        return found._replace(has_flags=False)


def _blames_a_layer(found: Explained) -> bool:
    return any(not finding.flags.keys() <= NETWORK_FLAGS for finding in found.findings)


def _activation_of(layer: Layer) -> Activation | None:
    return layer.activation if isinstance(layer, Pointwise) else _ONNX_ACTIVATIONS.get(layer.type)


def _as_picture(maps: Array) -> Picture:
    return Picture(maps.astype(np.float32, copy=False).transpose(1, 2, 0), None)


def _first_image(dump: Array) -> Array:
    image: Array = dump.reshape(-1, *(1, 1, *dump.shape)[-3:])[0]
    return image.transpose(2, 0, 1) if image.shape[2] <= 4 < len(image) else image
