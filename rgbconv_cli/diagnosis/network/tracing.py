"""Following a port through a network: what the image became, then the first layer that differs."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.baseline import IDENTITY_CONV, Baseline, network_changes
from rgbconv_cli.diagnosis.convolution.explain import explain_convolution
from rgbconv_cli.diagnosis.convolution.full_check import EACH_MAP_RESCALED_FINDING
from rgbconv_cli.diagnosis.convolution.least_squares import fit_lines
from rgbconv_cli.diagnosis.network import training_mode
from rgbconv_cli.diagnosis.network.deep_search import DeepSearch
from rgbconv_cli.diagnosis.reproduction import Reproduction, Verdict, compare_with_dump
from rgbconv_cli.diagnosis.search import Budget
from rgbconv_cli.diagnosis.suspects.kernel import RELU, RELU6
from rgbconv_cli.diagnosis.suspects.layers import faulty_networks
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

_ONNX_ACTIVATIONS = {"relu": RELU, "clip": RELU6}
# An error without a cause is taken for noise while it stays below the first number, or below so
# many times the noise of the layers before.
_HARMLESS_NOISE = 0.01
_MOST_NOISE_GROWTH = 8
_LEAST_NOISE_REDUCTION = 4  # A cause that is not exact must divide the noise by this.
_MOST_IMAGE_CHANNELS = 4
_NO_PREPARATION = Preparation(values="raw")


@dataclass(frozen=True)
class LayerTrace:
    """What was found out about a dump. For a kernel, there is only the verdict."""

    verdict: Verdict
    layer: str = ""  # The layer that the verdict is about.
    # If several layers were saved, how each compares. It is None where the shapes differ.
    by_layer: Mapping[str, Reproduction | None] = field(default_factory=dict)
    first_mismatch: str | None = None  # The first layer that differs though its input agrees.
    has_cause: bool = True  # Whether the verdict explains that layer.
    # If several layers were saved, rgbconv's result of this one from the port's own input.
    expected: Floats | None = None


class _ConvBlock(NamedTuple):
    """A conv layer, and one kernel that also does the batch norm and activation after it."""

    conv: Conv
    folded: ConvSpec


class LayerTracer:
    """Compares a port's saved layers with rgbconv's, from the first to the last."""

    def __init__(
        self,
        baseline: Baseline,
        dumps: Mapping[str, Array],
        new_budget: Callable[[], Budget],
        progress: Callable[[str], object],
    ) -> None:
        """`dumps` are by the network's own names for its layers, and in its order."""
        assert isinstance(baseline.subject, Network)
        self._dumps = dumps
        self._new_budget = new_budget
        self._progress = progress
        self._saved_layers = [name for name in dumps if name != INPUT]
        self._baseline = baseline
        # What our side runs. These follow the port as soon as its input is known.
        self._picture = baseline.picture
        self._preparation = baseline.preparation({})
        self._network = baseline.subject
        if self._saved_layers:
            self._baseline = baseline.at_layer(self._saved_layers[-1])
            self._network = self._baseline.recipe({}).network

    def trace(self) -> LayerTrace:
        """Explain the first saved layer, and then find the first later one that differs."""
        trace = self._trace()
        if trace.by_layer and trace.layer != INPUT:
            return replace(trace, expected=self._result(trace.layer))
        return trace

    def _trace(self) -> LayerTrace:
        first, *later = self._dumps
        verdict = self._explain_first(first)
        start = verdict[0] if verdict else None
        first_mismatch = first if start and _blames_a_layer(start) else None
        if not later:
            return LayerTrace(verdict, first, first_mismatch=first_mismatch)

        self._adopt_input(first, start)
        by_layer = {first: start}
        for name, ours in self._results(self._network, self._saved_layers).items():
            by_layer[name] = compare_with_dump(ours, self._dumps[name])
        is_input_known = start is not None or first == INPUT
        if first_mismatch or not is_input_known:
            return LayerTrace(verdict, first, by_layer, first_mismatch)
        if trace := self._trace_first_mismatch(start, by_layer):
            return trace
        if not start:
            return LayerTrace([], first, by_layer)
        # No layer has a fault. The one that fits worst speaks for all, or else the last one does.
        compared = {name: found for name, found in by_layer.items() if found}
        worst = max(reversed(compared), key=lambda name: compared[name].excess_noise)
        overall = compared[worst]._replace(
            suspects=start.suspects, doubts=start.doubts, has_flags=start.has_flags
        )
        return LayerTrace([overall], worst, by_layer)

    def _trace_first_mismatch(
        self, start: Reproduction | None, by_layer: Mapping[str, Reproduction | None]
    ) -> LayerTrace | None:
        """Find the first later layer that differs by more than noise, and its cause if possible."""
        first, *later = self._dumps
        earlier_noise = start.mismatch.noise if start and first != INPUT else 0
        for name in later:
            as_given = by_layer[name]
            if not (as_given and as_given.is_within(self._baseline.tolerance)):
                if cause := self._find_cause(name, as_given):
                    earlier_suspects = start.suspects if start else ()
                    both = cause._replace(suspects=(*earlier_suspects, *cause.suspects))
                    return LayerTrace([both], name, by_layer, first_mismatch=name)
                most_noise = max(_HARMLESS_NOISE, _MOST_NOISE_GROWTH * earlier_noise)
                if not as_given or as_given.mismatch.noise > most_noise:
                    so_far = [start._replace(has_flags=False)] if start else []
                    return LayerTrace(so_far, name, by_layer, first_mismatch=name, has_cause=False)
            earlier_noise = max(earlier_noise, as_given.mismatch.noise)
        return None

    def _explain_first(self, name: str) -> Verdict:
        """Explain the first saved layer, which also tells what became of the image."""
        if name == INPUT:
            return self._explain_on_image(name, IDENTITY_CONV)
        block = self._conv_block(name)
        if block and self._network.reads_image(block.conv):
            verdict = self._explain_on_image(name, block.folded)
            if verdict and _rescales_each_map(verdict[0]):
                self._adopt_input(name, verdict[0])
                verdict = [self._with_cause_of_rescaling(name, verdict[0])]
            return [self._as_of_layer(reproduction, name) for reproduction in verdict]
        at_layer = self._baseline.at_layer(name)
        search = DeepSearch(at_layer, self._dumps[name], self._new_budget(), self._progress)
        if not search.is_right_as_given():
            cause = self._in_training_mode(name) or self._cause_in_conv(name)
            if cause and cause.is_exact:
                return [cause]
        return search.explain()

    def _explain_on_image(self, name: str, conv: ConvSpec) -> Verdict:
        baseline = baseline_of_conv(self._baseline, name, conv)
        return explain_convolution(baseline, self._dumps[name], self._new_budget())

    def _explain_on_maps(self, name: str, conv: ConvSpec, maps: Floats) -> Reproduction | None:
        """Find a fault in a convolution of maps that are known to be right."""
        kernel = KernelSpec(name=name, conv=conv, preparation=_NO_PREPARATION)
        baseline = replace(
            self._baseline.keeping_options([]), picture=_as_picture(maps), subject=kernel
        )
        budget = self._new_budget()
        verdict = explain_convolution(baseline, self._dumps[name], budget, reads_image=False)
        return verdict[0] if verdict and verdict[0].findings else None

    def _adopt_input(self, first: str, start: Reproduction | None) -> None:
        """Give our network the input that the port gave its own."""
        found = start.changes if start else {}
        changes = network_changes(found)
        recipe = self._baseline.recipe(changes)
        self._network = recipe.network
        if first == INPUT and not (start and start.is_exact):
            theirs = start.observed.values if start else _first_image(self._dumps[INPUT])
            self._picture = _as_picture(theirs)
            self._preparation = _NO_PREPARATION
        else:
            self._picture, self._preparation = self._baseline.prepared(changes)

    def _find_cause(self, name: str, as_given: Reproduction | None) -> Reproduction | None:
        """Find the fault that explains a layer. `as_given` is how it compares without any."""
        self._progress(f"looking at {name}")
        if in_training_mode := self._in_training_mode(name):
            return in_training_mode
        in_conv = self._cause_in_conv(name)
        if in_conv and in_conv.is_exact:
            # Rescaled maps fit any fault in a batch norm, so a more precise cause is sought.
            if not _rescales_each_map(in_conv):
                return in_conv
            in_conv = self._with_cause_of_rescaling(name, in_conv)
        causes = [*self._causes_in_layers(name), in_conv, self._cause_in_result(name)]
        most_noise = as_given.mismatch.noise / _LEAST_NOISE_REDUCTION if as_given else inf
        good_causes = [
            cause
            for cause in causes
            if cause and (cause.is_exact or (cause.is_close and cause.mismatch.noise < most_noise))
        ]
        return min(good_causes, key=lambda cause: cause.excess_noise, default=None)

    def _in_training_mode(self, name: str) -> Reproduction | None:
        """Return the reproduction in training mode, if it is exact."""
        if not any(layer.type == "batchnorm" for layer in self._network.leading_to([name])):
            return None
        with suppress(RgbconvError):  # PyTorch cannot take the statistics of a single value.
            ours = self._results(training_mode.with_batch_statistics(self._network), [name])[name]
            cause = compare_with_dump(ours, self._dumps[name], [training_mode.TRAINING_MODE])
            if cause and cause.is_exact:
                return cause._replace(has_flags=False)
        return None

    def _with_cause_of_rescaling(self, name: str, found: Reproduction) -> Reproduction:
        """Name the training mode in place of the rescaled maps, if it is why they are rescaled."""
        block = self._conv_block(name)
        if self._in_training_mode(name):
            cause = training_mode.TRAINING_MODE
        elif (
            block
            and self._network.layer(block.conv.name).is_folded
            and training_mode.has_other_statistics(self._result(name), found.observed.values)
        ):
            cause = training_mode.LIKE_TRAINING_MODE
        else:
            return found
        suspects = [
            replace(suspect, finding=cause.finding, fix=cause.fix)
            if suspect.finding == EACH_MAP_RESCALED_FINDING
            else suspect
            for suspect in found.suspects
        ]
        return found._replace(suspects=tuple(suspects))

    def _cause_in_conv(self, name: str) -> Reproduction | None:
        """Look for the faults of a kernel in the conv layer that leads to this one."""
        block = self._conv_block(name)
        if not block:
            return None
        cause = self._explain_on_maps(name, block.folded, self._result(block.conv.sources[0]))
        return self._as_of_layer(cause, name) if cause else None

    def _causes_in_layers(self, name: str) -> list[Reproduction]:
        """Try each usual fault in the layers since the last saved one, until one is exact."""
        saved = list(self._dumps)
        agreeing = {layer.name for layer in self._network.leading_to(saved[: saved.index(name)])}
        layers = [layer for layer in self._network.leading_to([name]) if layer.name not in agreeing]
        budget = self._new_budget()
        causes = []
        for network, suspect in faulty_networks(self._network, layers):
            with suppress(RgbconvError):  # The later layers cannot take what the fault gives.
                ours = self._results(network, [name])[name]
                cause = compare_with_dump(ours, self._dumps[name], [suspect])
                if cause:
                    causes.append(cause._replace(has_flags=False))
                if (cause and cause.is_exact) or not budget.seconds_left:
                    break
        return causes

    def _cause_in_result(self, name: str) -> Reproduction | None:
        """Look for an activation, or a scale and shift of each map, on top of the right values."""
        ours = self._result(name)
        if ours[0].size == 1:
            return None
        copy_each_map = ConvSpec(
            weights=np.ones((len(ours), 1, 1, 1), np.float32), groups=len(ours)
        )
        cause = self._explain_on_maps(name, copy_each_map, ours)
        if not cause or not cause.is_exact or {"padding", "stride"} & cause.changes.keys():
            return None
        return cause._replace(has_flags=False)

    def _conv_block(self, name: str) -> _ConvBlock | None:
        """Find the conv before a layer, with at most a batch norm and an activation between."""
        layer = self._network.layer(name)
        activation = _activation_of(layer)
        if activation:
            layer = self._source_of(layer)
        batch_norm = layer if layer.type == "batchnorm" else None
        if batch_norm:
            layer = self._source_of(layer)
        conv = None if layer.name == INPUT else self._network.conv(layer.name)
        if not conv or conv.is_transposed:
            return None
        if conv.name != name and (conv.activation or conv.per_channel):
            return None
        spec = replace(spec_of_layer(conv), activation=activation or conv.activation)
        if not batch_norm:
            return _ConvBlock(conv, spec)

        # What the batch norm does shows in its results, whichever library computes them.
        results = self._results(self._network, [conv.name, batch_norm.name]).values()
        before, after = (maps.reshape(len(maps), -1).astype(float) for maps in results)
        with np.errstate(all="ignore"):
            scale, shift = fit_lines(before, after, np.isfinite(before))
        weights = conv.weights * scale[..., None, None]
        bias = scale.ravel() * (conv.bias or 0) + shift.ravel()
        return _ConvBlock(conv, replace(spec, weights=weights, bias=tuple(bias.tolist())))

    def _source_of(self, layer: Layer) -> Layer:
        name = layer.sources[0]
        return Layer(name=INPUT) if name == INPUT else self._network.layer(name)

    def _as_of_layer(self, reproduction: Reproduction, name: str) -> Reproduction:
        """Note whether flags can give a block's fault. Only a conv layer takes a kernel's flags."""
        is_conv = self._network.conv(name) is not None
        if is_conv or not _blames_a_layer(reproduction):
            return reproduction
        return reproduction._replace(has_flags=False)

    def _run(self, network: Network, names: list[str]) -> Run:
        recipe = replace(make_recipe(network, asked=tuple(names)), preparation=self._preparation)
        return Run(recipe, self._picture, self._baseline.threads)

    def _results(self, network: Network, names: list[str]) -> dict[str, Floats]:
        results = self._run(network, names).results()
        return {step.name: maps.compute(self._baseline.threads) for step, maps in results}

    def _result(self, name: str) -> Floats:
        if name == INPUT:
            run = self._run(self._network, [self._baseline.layer])
            return run.tensor.compute(self._baseline.threads)
        return self._results(self._network, [name])[name]


def baseline_of_conv(baseline: Baseline, name: str, conv: ConvSpec) -> Baseline:
    """Put one convolution in a network's place. It reads the image as the network does."""
    kernel = KernelSpec(name=name, conv=conv, preparation=baseline.subject.preparation)
    return replace(baseline.keeping_options(commands.IMAGE), subject=kernel)


def _rescales_each_map(reproduction: Reproduction) -> bool:
    return any(suspect.finding == EACH_MAP_RESCALED_FINDING for suspect in reproduction.findings)


def _blames_a_layer(reproduction: Reproduction) -> bool:
    """Tell whether a finding is about one layer, and not about the image or the whole network."""
    if training_mode.TRAINING_MODE in reproduction.suspects:
        return True
    return any(
        network_changes(suspect.changes) != suspect.changes and not suspect.is_harmless
        for suspect in reproduction.findings
    )


def _activation_of(layer: Layer) -> Activation | None:
    return layer.activation if isinstance(layer, Pointwise) else _ONNX_ACTIVATIONS.get(layer.type)


def _as_picture(maps: Array) -> Picture:
    return Picture(maps.astype(np.float32, copy=False).transpose(1, 2, 0), None)


def _first_image(dump: Array) -> Array:
    """Take the first image of an input that nothing explains, as channels × height × width."""
    image_shape = (1, 1, *dump.shape)[-3:]
    image: Array = dump.reshape(-1, *image_shape)[0]
    is_channels_last = image_shape[-1] <= _MOST_IMAGE_CHANNELS < image_shape[0]
    return image.transpose(2, 0, 1) if is_channels_last else image
