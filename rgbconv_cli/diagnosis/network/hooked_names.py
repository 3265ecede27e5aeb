"""Pairing the arrays of PyTorch's hooks with the layers of an export, where names mislead.

An exporter merges a batch norm into the conv before it, so its `conv1` is the module's `bn1`.
And the hook of a module that is called twice keeps the second result, which is `relu_1`.
"""

from collections.abc import Mapping
from contextlib import suppress
from itertools import count, takewhile
from math import inf

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.convolution.least_squares import fit_lines
from rgbconv_cli.diagnosis.reproduction import align
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.pipeline.layer_pairing import LayerPair, Match, choose_pairs
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import make_recipe
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.layers import INPUT

# With a larger error the values say nothing, and the pair that the names suggest is taken.
_MOST_TELLING_ERROR = 0.3
_MOST_ERROR_OF_A_RESCALED_MAP = 1e-3


class HookPairing:
    """Chooses an array for each layer. A pair is a layer's name and then an array's."""

    def __init__(
        self, baseline: Baseline, dumps: Mapping[str, Array], layers: Mapping[str, str]
    ) -> None:
        """`layers` has the layer that each array's name stands for, if there is one."""
        assert isinstance(baseline.subject, Network)
        self._baseline = baseline
        self._network = baseline.subject
        self._dumps = dumps
        self._layers = layers
        self._results: dict[str, Floats] = {}

    def user_names(self) -> dict[str, str]:
        """Return the name of the array for each layer that has one."""
        candidates = [self._alternatives(name) for name in self._layers]
        doubtful = [pair.first for pairs in candidates if len(pairs) > 1 for pair in pairs]
        named = set(self._layers.values())
        folded = [layer.name for layer in self._network.layers if layer.is_folded]
        self._compute(doubtful + [layer for layer in folded if layer in named])
        matches = [Match(pairs, is_certain=True) for pairs in candidates]
        errors = {pair: self._error(pair) for pairs in candidates for pair in pairs}
        matches.sort(key=lambda match: min(errors[pair] for pair in match.pairs))
        chosen = dict(choose_pairs(matches, errors.__getitem__))
        comparable = {
            layer: name for layer, name in chosen.items() if not self._lacks_its_norm(layer, name)
        }
        return comparable or chosen

    def _alternatives(self, name: str) -> list[LayerPair]:
        """List the pairs that an array's name may stand for, likeliest first."""
        layer = self._layers[name]
        if layer == INPUT or not self._network.runner.is_external:
            return [LayerPair(layer, name)]
        layer_names = {other.name for other in self._network.layers} - set(self._layers)
        later_calls = takewhile(layer_names.__contains__, (f"{layer}_{call}" for call in count(1)))
        as_named = [LayerPair(call, name) for call in reversed([layer, *later_calls])]
        # An exporter may give a block's name to the one operation that the block does itself.
        inside = [other.name for other in self._network.layers if other.name.startswith(f"{name}.")]
        if inside and inside[-1] != layer:
            return [LayerPair(inside[-1], name), *as_named]
        if name != layer or self._network.layer(layer).type not in ("conv", "conv_transpose"):
            return as_named
        with_norm = [LayerPair(layer, other) for other in self._possible_norms(name)]
        if not self._network.layer(layer).is_folded:
            return as_named + with_norm
        return with_norm + as_named

    def _possible_norms(self, conv_name: str) -> list[str]:
        """List the arrays of no other layer that are as large as a conv's, and in its module."""
        module = conv_name.rpartition(".")[0]
        names = list(self._dumps)
        position = names.index(conv_name)
        siblings = [
            name
            for name in names[position:] + names[:position]
            if name != conv_name
            and self._layers.get(name) in (None, self._layers[conv_name])
            and name.rpartition(".")[0] == module
            and self._dumps[name].shape == self._dumps[conv_name].shape
        ]
        return sorted(siblings, key=lambda name: name != conv_name.replace("conv", "bn"))

    def _compute(self, layers: list[str]) -> None:
        if not layers:
            return
        baseline = self._baseline
        with suppress(RgbconvError):  # The image may not suit the network as it is.
            recipe = make_recipe(self._network, baseline.preparation({}), (*dict.fromkeys(layers),))
            for step, maps in Run(recipe, baseline.picture, baseline.threads).results():
                self._results[step.name] = maps.compute(baseline.threads)

    def _error(self, pair: LayerPair) -> float:
        ours = self._results.get(pair.first)
        aligned = None if ours is None else align(ours, self._dumps[pair.second])
        return aligned.error if aligned and aligned.error < _MOST_TELLING_ERROR else inf

    def _lacks_its_norm(self, layer: str, name: str) -> bool:
        """Tell whether an array is a folded conv's result from before its batch norm."""
        if layer not in self._results or name != layer:
            return False
        aligned = align(self._results[layer], self._dumps[name])
        if not (aligned and self._network.layer(layer).is_folded):
            return False
        ours, theirs = (
            maps.reshape(len(maps), -1).astype(float)
            for maps in (aligned.ours, aligned.observed.values)
        )
        with np.errstate(all="ignore"):
            scale, shift = fit_lines(theirs, ours, np.isfinite(theirs))
            error = np.linalg.norm(scale * theirs + shift - ours) / np.linalg.norm(ours)
        return bool(error < _MOST_ERROR_OF_A_RESCALED_MAP < aligned.error)
