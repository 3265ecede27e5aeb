"""Running a plan: each layer's result as maps that are computed when something reads them."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from math import prod, sqrt

import numpy as np

from rgbconv_cli.engine.concatenation import Concatenated
from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.magnitude import Magnitudes
from rgbconv_cli.engine.maps import Floats, Maps
from rgbconv_cli.engine.pointwise import Activated, Normalized, Summed, softmax
from rgbconv_cli.engine.pooling import Pooled
from rgbconv_cli.engine.ranges import Held
from rgbconv_cli.engine.scratch import aligned
from rgbconv_cli.engine.tensor import Tensor, without_last_plane
from rgbconv_cli.engine.transparency import convolve_visible, least_opacity, pool_visible
from rgbconv_cli.planning import layers as types
from rgbconv_cli.planning.geometry import Sweep
from rgbconv_cli.planning.layers import INPUT, Conv, Layer, Linear
from rgbconv_cli.planning.plan import Plan, Step

# Local layers are chained unevaluated, which saves memory; a long chain would exhaust the stack.
_LONGEST_CHAIN = 32
# Wanted layers that others read are computed once, while they hold no more values than this.
_MOST_KEPT = 130_000_000


def with_weights(layer: Conv | Linear, step: Step, seed: int) -> Layer:
    """Give an untrained layer He-normal weights that depend only on the seed and its name."""
    random = np.random.default_rng([seed, zlib.crc32(layer.name.encode(errors="replace"))])
    weights = random.standard_normal(step.weight_shape, np.float32)
    weights *= sqrt(2 / prod(step.weight_shape[1:]))
    return replace(layer, weights=weights)


def forward(
    layers: Sequence[Layer], plan: Plan, x: Tensor, wanted: Collection[str], threads: int
) -> Iterator[tuple[Step, Maps]]:
    """Yield the wanted layers' results in turn. A vector comes as N × 1 × 1."""
    readers = Counter(source for layer in layers for source in layer.sources)
    results: dict[str, Maps] = {INPUT: x}
    chain, kept = {INPUT: 0}, {INPUT: 0}  # The lazy layers behind each, and the values they hold.
    awaited = set(wanted)
    for layer, step in zip(layers, plan.steps, strict=True):
        for name in layer.sources:
            if not layer.is_local or readers[name] > 1 or chain[name] > _LONGEST_CHAIN:
                results[name], chain[name], kept[name] = _whole(results[name], threads), 0, 0
        with np.errstate(all="ignore"):
            result = _run(layer, step, [results[name] for name in layer.sources])
        chain[layer.name] = 1 + max(chain[name] for name in layer.sources)
        kept[layer.name] = sum(kept[name] for name in layer.sources)
        for name in layer.sources:
            readers[name] -= 1
            if not readers[name]:
                del results[name]
        if readers[layer.name]:
            results[layer.name] = result
        if layer.name not in awaited:
            continue
        awaited.remove(layer.name)
        is_read_again = awaited and readers[layer.name]
        is_dear = step.sweep or result.mult_adds_per_value > 1
        if is_read_again and is_dear and kept[layer.name] + prod(result.shape) <= _MOST_KEPT:
            result = Held(result, range(result.shape[0]), aligned(result.shape), threads)
            results[layer.name] = result
            kept[layer.name] += prod(result.shape)
        yield step, result
        if not awaited:
            return


def convolve(layer: Conv, x: Tensor, sweep: Sweep) -> Maps:
    """A conv layer's sums, before its activation."""
    weights, bias = applied_weights(layer, layer.maps_from(x.shape[0]))
    return (convolve_visible if x.opacity else Convolution)(x, weights, bias, sweep, layer.border)


def applied_weights(layer: Conv, maps: int) -> tuple[Floats, Floats | None]:
    """One filter and one bias for each map, as they meet the image."""
    assert layer.weights is not None
    weights = layer.weights[..., ::-1, ::-1] if layer.flip else layer.weights
    bias = None if layer.bias is None else np.broadcast_to(np.array(layer.bias, np.float32), maps)
    return np.broadcast_to(weights, (maps, *weights.shape[1:])), bias


def _whole(maps: Maps, threads: int) -> Tensor:
    if isinstance(maps, Tensor):
        return maps
    if not maps.opacity:
        return Tensor(maps.values if isinstance(maps, Held) else maps.compute(threads))
    planes = aligned((maps.shape[0] + 1, *maps.shape[1:]))
    maps.compute(threads, out=planes[:-1])
    maps.opacity.compute(threads, out=planes[-1:])
    return Tensor(planes, (without_last_plane,), has_opacity=True)


def _run(layer: Layer, step: Step, inputs: list[Maps]) -> Maps:
    x = inputs[0]
    match layer:
        case Conv():
            assert isinstance(x, Tensor) and step.sweep
            sums = convolve(layer, x, step.sweep)
            return Activated(sums, layer.activation) if layer.activation else sums
        case types.Pool() if layer.window and step.sweep:
            return (pool_visible if x.opacity else Pooled)(x, layer, step.sweep)
        case types.Pointwise():
            return Activated(x, layer.activation)
        case types.BatchNorm():
            return Normalized(x, layer)
        case types.Identity():
            return x
        case types.Magnitude():
            return Magnitudes(x)
        case types.Concat():
            return Concatenated(inputs)
        case types.Add():
            total = Summed(inputs)
            total.opacity = least_opacity(inputs)
            return total
    values = _run_on_whole(layer, x.compute(1))
    return Tensor(values.reshape((*step.output_shape, 1, 1)[:3]))


def _run_on_whole(layer: Layer, values: Floats) -> Floats:
    match layer:
        case types.Pool(kind="max"):
            return np.asarray(values.max((1, 2)))
        case types.Pool():
            return np.asarray(values.mean((1, 2), dtype=np.float64), np.float32)
        case types.Softmax():
            return softmax(values, 0)
        case types.Flatten():
            return values.transpose(1, 2, 0) if layer.order == "hwc" else values
        case Linear() if layer.weights is not None:
            sums: Floats = layer.weights @ values.ravel()
            return sums if layer.bias is None else sums + np.array(layer.bias, np.float32)
    raise NotImplementedError(layer.type)
