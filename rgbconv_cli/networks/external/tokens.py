"""Folding a transformer's tokens back into the grid of patches that they came from.

Tokens are followed from the maps that were flattened into them. So it is known, and not guessed,
which of them belong to no patch, as the class token and the register tokens do.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isqrt, prod
from typing import TypeVar

from rgbconv_cli.networks.external.layer import (
    CHANNELS_FIRST,
    ExternalLayer,
    TensorAxes,
    TokenGrid,
    without_ones,
)
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import INPUT, Content, Layer

AnyLayer = TypeVar("AnyLayer", bound=Layer)

_AS_ARRAY = Content("array", 1)
# These may put the tokens into another order.
_REORDERING = {
    "flip",
    "gatherelements",
    "index_select",
    "roll",
    "scatter",
    "sort",
    "take_along_dim",
}


def fold_tokens(layers: Sequence[AnyLayer], image_shape: Shape) -> list[AnyLayer]:
    """Turn each layer that holds tokens into a layer of maps. The layers must have their shapes."""
    finder = _TokenFinder(image_shape)
    folded = []
    for layer in layers:
        if isinstance(layer, ExternalLayer) and (tokens := finder.add(layer)):
            features = tokens.shape(layer.stored_shape)[0]
            layer = replace(layer, tokens=tokens, result=Content("maps", features), reach="unknown")
        folded.append(layer)
    return folded


def with_grids_for(layers: Sequence[Layer], image_shape: Shape) -> list[Layer]:
    """Set the size of each grid, for layers that have their shapes for this image."""
    shapes = {INPUT: image_shape}
    sized = []
    for layer in layers:
        if isinstance(layer, ExternalLayer):
            if layer.tokens and layer.tokens.source in shapes:
                _, height, width = shapes[layer.tokens.source]
                size = (height // layer.tokens.patch, width // layer.tokens.patch)
                layer = replace(layer, tokens=layer.tokens._replace(size=size))
            shapes[layer.name] = layer.shape
        sized.append(layer)
    return sized


def with_plain_tokens(network: Network) -> Network:
    """Return a network whose tokens stay arrays of the model's own shape."""
    changed = [
        replace(layer, tokens=None, result=_AS_ARRAY)
        for layer in network.layers
        if isinstance(layer, ExternalLayer) and layer.tokens
    ]
    return network.with_layers(changed) if changed else network


class _TokenFinder:
    """Follows tokens through a model. Each layer is added after those that it reads."""

    def __init__(self, image_shape: Shape) -> None:
        image = ExternalLayer(
            name=INPUT,
            operation=INPUT,
            result=Content("maps"),
            axes=TensorAxes(True, CHANNELS_FIRST),
            stored_shape=(1, *image_shape),
        )
        self._layers = {INPUT: image}
        self._tokens: dict[str, TokenGrid] = {}
        # For each layer, the grids that lead to it, by their number of tokens. Attention splits
        # the tokens among its heads, and only that number shows them when they are joined again.
        self._earlier_grids: dict[str, Mapping[int, TokenGrid]] = {}

    def add(self, layer: ExternalLayer) -> TokenGrid | None:
        """Add a layer, and return its grid if it holds tokens."""
        self._layers[layer.name] = layer
        if layer.type in _REORDERING or self._picks_tokens(layer):
            return None
        grids: dict[int, TokenGrid] = {}
        for source in layer.sources:
            grids.update(self._earlier_grids.get(source, {}))
        self._earlier_grids[layer.name] = grids
        sizes = without_ones(layer.stored_shape)
        # Tokens that happen to have the image's size have been taken for a single map.
        is_array = layer.result.kind == "array"
        is_single_map = layer.result.kind == "maps" and len(layer.stored_shape) == len("NHW")
        if not (is_array or is_single_map) or len(sizes) != 2:
            return None
        tokens = self._joined(layer) if layer.parts else self._flattened(layer, sizes)
        tokens = tokens or self._passed_on(layer, sizes)
        if not tokens and is_array and sizes[0] in grids and not layer.parts:
            tokens = grids[sizes[0]]._replace(axis=0)
        if tokens:
            self._tokens[layer.name] = grids[tokens.total] = tokens
        return tokens

    def _picks_tokens(self, layer: ExternalLayer) -> bool:
        """Tell whether a layer chooses tokens by a list of positions, as a masked model does."""
        return layer.type == "gather" and layer.sources[0] in self._tokens

    def _flattened(self, layer: ExternalLayer, sizes: Shape) -> TokenGrid | None:
        """Recognise maps whose pixels, or whose square patches, have become tokens."""
        source = self._layers.get(layer.sources[0])
        if not source or source.name in self._tokens:
            return None
        is_direct = source.result.kind == "maps"
        # Patches are cut by way of five or six axes.
        while source and len(source.stored_shape) > len("NCHW"):
            source = self._layers.get(source.sources[0])
        if not source or source.result.kind != "maps" or prod(source.shape) != prod(sizes):
            return None
        _, height, width = source.shape
        axis = 1 if is_direct and source.axes.order == CHANNELS_FIRST else 0
        patch = isqrt(height * width // sizes[axis])
        may_have_patches = not is_direct or layer.type == "unfold"
        if not patch or (patch > 1 and not may_have_patches):
            return None
        tokens = TokenGrid((height // patch, width // patch), source.name, patch, axis)
        return tokens if tokens.total == sizes[axis] and prod(tokens.size) > 1 else None

    def _joined(self, layer: ExternalLayer) -> TokenGrid | None:
        """Recognise tokens to which others have been added, in front or behind."""
        with_tokens = [part for part in layer.parts if part.source in self._tokens]
        if len(with_tokens) != 1:
            return None
        (grid_part,) = with_tokens
        tokens = self._tokens[grid_part.source]
        features = tokens.shape(grid_part.shape)[0]
        counts = [prod(part.shape) // features for part in layer.parts]
        position = layer.parts.index(grid_part)
        joined = tokens._replace(
            before=tokens.before + sum(counts[:position]),
            after=tokens.after + sum(counts[position + 1 :]),
        )
        return joined if without_ones(layer.stored_shape)[tokens.axis] == joined.total else None

    def _passed_on(self, layer: ExternalLayer, sizes: Shape) -> TokenGrid | None:
        """Recognise the tokens of a source, perhaps transposed or without the extra ones."""
        for name in layer.sources:
            if tokens := self._tokens.get(name):
                # A transposition that moves the batch, as for nn.MultiheadAttention, swaps nothing.
                keeps_batch = layer.axes.has_batch and self._layers[name].axes.has_batch
                is_swapped = sizes[tokens.axis] != tokens.total or keeps_batch
                if layer.type == "transpose" and is_swapped:
                    tokens = tokens._replace(axis=1 - tokens.axis)
                if layer.type in ("getitem", "slice") and sizes[tokens.axis] == prod(tokens.size):
                    return tokens._replace(before=0, after=0)
                if sizes[tokens.axis] == tokens.total:
                    return tokens
        return None
