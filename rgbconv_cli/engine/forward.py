"""The forward pass: each layer's result, as maps that are computed when something reads them.

A layer that needs only nearby rows of its input (an activation, a pool) is chained to the layer
before it, and no memory is taken for the values between them. Before any other layer, such as a
convolution, the input is computed whole.

The modules of the rarer layers are imported when they are used, to keep start-up short.
"""

import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from math import prod, sqrt

import numpy as np

from rgbconv_cli.engine.convolution import Motion, convolution_maps
from rgbconv_cli.engine.maps import Floats, Maps
from rgbconv_cli.engine.pointwise import Activated
from rgbconv_cli.engine.ranges import ComputedOnce
from rgbconv_cli.engine.scratch import aligned
from rgbconv_cli.engine.tensor import Tensor, without_last_plane
from rgbconv_cli.planning import layers as types
from rgbconv_cli.planning.layers import INPUT, Conv, Layer, Weighted
from rgbconv_cli.planning.plan import Plan, Step

# Each chained layer calls the one before it, so a longer chain could overflow Python's stack.
_LONGEST_CHAIN = 32
# A wanted layer that a later layer also reads is computed once and kept, up to this many values.
_MOST_KEPT_VALUES = 130_000_000


@dataclass
class _Chain:
    """A layer's maps, and what is chained behind them."""

    maps: Maps
    chain_length: int = 0
    kept_values: int = 0  # The values that the chain holds in memory.
    is_pooled: bool = False  # True if there is a pool in the chain.


def forward(
    layers: Sequence[Layer], plan: Plan, x: Tensor, wanted: Collection[str], threads: int
) -> Iterator[tuple[Step, Maps]]:
    """Run the layers on `x`, and yield the wanted results in turn. A vector comes as N × 1 × 1."""
    results = {INPUT: _Chain(x)}
    readers = Counter(source for layer in layers for source in layer.sources)
    still_wanted = set(wanted)
    rounded_later = _rounded_later(layers)

    for layer, step in zip(layers, plan.steps, strict=True):
        for name in layer.sources:
            if readers[name] > 1 or not _can_chain(layer, results[name]):
                results[name] = _Chain(_whole(results[name].maps, threads))
        result = _chain(
            layer, step, [results[name] for name in layer.sources], layer.name in rounded_later
        )

        # Let go of each result as soon as no later layer reads it.
        for name in layer.sources:
            readers[name] -= 1
            if not readers[name]:
                del results[name]
        if readers[layer.name]:
            results[layer.name] = result

        if layer.name in still_wanted:
            still_wanted.remove(layer.name)
            if still_wanted and readers[layer.name]:
                _keep_if_worthwhile(result, step, threads)
            yield step, result.maps
            if not still_wanted:
                return


def with_weights(layer: Weighted, step: Step, seed: int) -> Layer:
    """Give an untrained layer He-normal weights that depend only on the seed and its name."""
    random = np.random.default_rng([seed, zlib.crc32(layer.name.encode(errors="replace"))])
    weights = random.standard_normal(step.weight_shape, np.float32)
    weights *= sqrt(2 / prod(step.weight_shape[1:]))
    return layer.holding(weights)


def convolve(layer: Conv, x: Tensor, motion: Motion, *, is_rounded_later: bool = False) -> Maps:
    """Return a conv layer's sums, before its activation.

    They are exact if that activation rounds them to whole numbers, or if a later layer does.
    """
    weights, bias = applied_weights(layer, layer.maps_from(x.shape[0]))
    if is_rounded_later or _rounds(layer):
        from rgbconv_cli.engine.exact_sums import convolve_exactly

        return convolve_exactly(x, weights, bias, motion, layer.border, layer.pad_value)
    if x.opacity:
        from rgbconv_cli.engine.transparency import convolve_visible

        sums = convolve_visible(x, weights, bias, motion, layer.border)
    else:
        sums = convolution_maps(x, weights, bias, motion, layer.border)
    if layer.pad_value:
        from rgbconv_cli.engine.pad_value import with_pad_value

        return with_pad_value(sums, weights, motion, layer.pad_value)
    return sums


def applied_weights(layer: Conv, maps: int) -> tuple[Floats, Floats | None]:
    """Return one filter and one bias for each map, flipped if the layer asks for that."""
    assert layer.weights is not None
    weights = layer.weights[..., ::-1, ::-1] if layer.flip else layer.weights
    if len(weights) != maps:  # One filter serves every channel.
        weights = weights.repeat(maps, axis=0)
    bias = None if layer.bias is None else np.full(maps, layer.bias, np.float32)
    return weights, bias


def _rounds(layer: Layer) -> bool:
    """True if the layer ends by rounding to whole numbers."""
    activation = layer.activation if isinstance(layer, Conv | types.Pointwise) else None
    return activation is not None and activation.rounds


def _rounded_later(layers: Sequence[Layer]) -> set[str]:
    """Find the layers whose values a later layer rounds to whole numbers."""
    names: set[str] = set()
    for layer in reversed(layers):
        if layer.name in names or _rounds(layer):
            names.update(layer.sources)
    return names


def _can_chain(layer: Layer, source: _Chain) -> bool:
    """True if the layer can read this source piece by piece."""
    if source.is_pooled and source.maps.opacity and isinstance(layer, types.Pool):
        # Each pool reads the opacity of the one before it. Down a chain, each would compute the
        # opacities of all the earlier pools again.
        return False
    return layer.is_local and source.chain_length <= _LONGEST_CHAIN


def _chain(layer: Layer, step: Step, sources: list[_Chain], is_rounded_later: bool) -> _Chain:
    """Put a layer at the end of its sources' chains."""
    with np.errstate(all="ignore"):
        maps = _run(layer, step, [source.maps for source in sources], is_rounded_later)
    if is_rounded_later and layer.type in ("avgpool", "add", "magnitude"):
        from rgbconv_cli.engine.exact_sums import without_rounding_error

        maps = without_rounding_error(maps)
    return _Chain(
        maps,
        chain_length=1 + max(source.chain_length for source in sources),
        kept_values=sum(source.kept_values for source in sources),
        is_pooled=isinstance(layer, types.Pool) or any(source.is_pooled for source in sources),
    )


def _keep_if_worthwhile(result: _Chain, step: Step, threads: int) -> None:
    """Keep the values of a result that is read twice, if they are slow to compute and fit."""
    maps = result.maps
    is_slow = step.motion or maps.mult_adds_per_value > 1
    if is_slow and result.kept_values + prod(maps.shape) <= _MOST_KEPT_VALUES:
        result.maps = ComputedOnce(maps, range(maps.shape[0]), aligned(maps.shape), threads)
        result.kept_values += prod(maps.shape)


def _whole(maps: Maps, threads: int) -> Tensor:
    """Compute all values of a result, and its opacity, into memory."""
    if isinstance(maps, Tensor):
        return maps
    if not maps.opacity:
        return Tensor(maps.values if isinstance(maps, ComputedOnce) else maps.compute(threads))
    planes = aligned((maps.shape[0] + 1, *maps.shape[1:]))
    maps.compute(threads, out=planes[:-1])
    maps.opacity.compute(threads, out=planes[-1:])
    return Tensor(planes, (without_last_plane,), has_opacity=True)


def _run(layer: Layer, step: Step, inputs: list[Maps], is_rounded_later: bool) -> Maps:
    """Return the maps that a layer makes of its inputs."""
    x = inputs[0]
    match layer:
        case Conv():
            assert isinstance(x, Tensor) and step.motion
            sums = convolve(layer, x, step.motion, is_rounded_later=is_rounded_later)
            return Activated(sums, layer.activation) if layer.activation else sums
        case types.Pool() if layer.window and step.sweep and x.opacity:
            from rgbconv_cli.engine.transparency import pool_visible

            return pool_visible(x, layer, step.sweep)
        case types.Pool() if layer.window and step.sweep:
            from rgbconv_cli.engine.pooling import Pooled

            return Pooled(x, layer, step.sweep)
        case types.Pool(kind="max"):
            return Tensor(x.compute(1).max((1, 2), keepdims=True))
        case types.Pool():
            means = x.compute(1).mean((1, 2), dtype=np.float64, keepdims=True)
            return Tensor(means.astype(np.float32))
        case types.Pointwise():
            return Activated(x, layer.activation)
        case types.Identity():
            return x
        case types.Magnitude():
            from rgbconv_cli.engine.magnitude import Magnitudes

            return Magnitudes(x)
    return layer.run(inputs, step)
