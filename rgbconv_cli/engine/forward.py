"""Running a plan: each layer's result as maps that are computed when something reads them."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod, sqrt

import numpy as np

from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.maps import Floats, Maps
from rgbconv_cli.engine.pointwise import Activated, Normalized, Summed, softmax
from rgbconv_cli.engine.pooling import Pooled
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.model import layers as types
from rgbconv_cli.model.layers import INPUT, Conv, Layer, Linear
from rgbconv_cli.model.plan import Plan, Step

# Local layers are chained unevaluated, which saves memory; a long chain would exhaust the stack.
_LONGEST_CHAIN = 32


def with_weights(layer: Layer, step: Step, seed: int) -> Layer:
    """Give an untrained layer He-normal weights that depend only on the seed and its name."""
    if not (isinstance(layer, Conv | Linear) and layer.untrained):
        return layer
    random = np.random.default_rng([seed, zlib.crc32(layer.name.encode(errors="replace"))])
    weights = random.standard_normal(step.weight_shape, np.float32)
    weights *= sqrt(2 / prod(step.weight_shape[1:]))
    return replace(layer, weights=weights)


def forward(
    layers: Sequence[Layer], plan: Plan, x: Tensor, threads: int
) -> Iterator[tuple[Step, Maps]]:
    """Yield each layer's result in turn. A vector comes as N × 1 × 1."""
    readers = Counter(source for layer in layers for source in layer.sources)
    results: dict[str, Maps] = {INPUT: x}
    chain = {INPUT: 0}
    for layer, step in zip(layers, plan.steps, strict=True):
        for name in layer.sources:
            if not layer.is_local or readers[name] > 1 or chain[name] > _LONGEST_CHAIN:
                results[name], chain[name] = _held(results[name], threads), 0
        with np.errstate(all="ignore"):
            results[layer.name] = _run(layer, step, [results[name] for name in layer.sources])
        chain[layer.name] = 1 + max(chain[name] for name in layer.sources)
        for name in layer.sources:
            readers[name] -= 1
            if not readers[name]:
                del results[name]
        yield step, results[layer.name]
        if not readers[layer.name]:
            del results[layer.name]


def result_of(layers: Sequence[Layer], plan: Plan, x: Tensor, name: str, threads: int) -> Maps:
    return next(maps for step, maps in forward(layers, plan, x, threads) if step.name == name)


def applied_weights(layer: Conv, maps: int) -> tuple[Floats, Floats | None]:
    """One filter and one bias for each map, as they meet the image."""
    assert layer.weights is not None
    weights = layer.weights[..., ::-1, ::-1] if layer.flip else layer.weights
    bias = None if layer.bias is None else np.broadcast_to(np.array(layer.bias, np.float32), maps)
    return np.broadcast_to(weights, (maps, *weights.shape[1:])), bias


def _held(maps: Maps, threads: int) -> Tensor:
    return maps if isinstance(maps, Tensor) else Tensor(maps.compute(threads))


def _run(layer: Layer, step: Step, inputs: list[Maps]) -> Maps:
    x = inputs[0]
    match layer:
        case Conv():
            assert isinstance(x, Tensor) and step.sweep
            weights, bias = applied_weights(layer, step.output_shape[0])
            sums = Convolution(x, weights, bias, step.sweep, layer.border)
            return Activated(sums, layer.activation) if layer.activation else sums
        case types.Pool() if layer.window and step.sweep:
            return Pooled(x, layer, step.sweep)
        case types.Pointwise():
            return Activated(x, layer.activation)
        case types.BatchNorm():
            return Normalized(x, layer)
        case types.Add():
            if layer.constant is not None:
                constant = np.broadcast_to(layer.constant, step.output_shape)
                inputs.append(Tensor(constant.reshape(x.shape)))
            return Summed(inputs)
    values = _run_on_whole(layer, x.compute(1))
    return Tensor(values.reshape((*step.output_shape, 1, 1)[:3]))


def _run_on_whole(layer: Layer, values: Floats) -> Floats:
    match layer:
        case types.Pool(kind="max"):
            return np.asarray(values.max((1, 2)))
        case types.Pool():
            return np.asarray(values.mean((1, 2), dtype=np.float64), np.float32)
        case types.Softmax():
            return softmax(values, layer.axes)
        case types.Flatten():
            return values.transpose(1, 2, 0) if layer.order == "hwc" else values
        case Linear() if layer.weights is not None:
            sums: Floats = layer.weights @ values.ravel()
            return sums if layer.bias is None else sums + np.array(layer.bias, np.float32)
    raise NotImplementedError(layer.type)
