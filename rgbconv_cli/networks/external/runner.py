"""The part of a runner that is the same for every library: from its arrays to results."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from rgbconv_cli.engine.convolution import relative_strengths
from rgbconv_cli.engine.forward import forward
from rgbconv_cli.engine.maps import Array, Floats, Maps
from rgbconv_cli.engine.tensor import ModelMaps, PlainArray, RearrangedMaps, Tensor
from rgbconv_cli.errors import UsageError
from rgbconv_cli.networks.external.layer import CHANNELS_FIRST, ExternalLayer, TokenGrid
from rgbconv_cli.pipeline.runner import Runner
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import INPUT, Conv, Layer
from rgbconv_cli.planning.plan import Plan, Step
from rgbconv_cli.spelling import spell


class ExternalRunner(Runner):
    """Runs a model in another library.

    A subclass has `compute`, and a `layers_for` that fills in each layer's shape and cost.
    """

    is_external = True
    # True if an array result keeps the model's order of axes, even where the channels come last.
    keeps_order_of_axes = False

    @abstractmethod
    def compute(self, layers: Sequence[ExternalLayer], image: Floats, threads: int) -> list[Array]:
        """Run the model on channels × height × width, and return these layers' own tensors.

        Nothing else holds the image, so the model may change it.
        """

    def filters(self, layer: ExternalLayer) -> Array | None:
        """Return a conv layer's filters as floats, if that takes no work."""
        return None

    def results(
        self, layers: Sequence[Layer], plan: Plan, x: Tensor, wanted: Sequence[str], threads: int
    ) -> Iterator[tuple[Step, Maps]]:
        if isinstance(layers[-1], Conv) and layers[-1].name in wanted:
            return self._changed_conv_results(layers, plan, x, threads)
        wanted_layers = [
            layer for layer in layers if layer.name in wanted and isinstance(layer, ExternalLayer)
        ]
        steps = [step for step in plan.steps if step.name in wanted]
        return self._model_results(wanted_layers, steps, x, threads)

    def _changed_conv_results(
        self, layers: Sequence[Layer], plan: Plan, x: Tensor, threads: int
    ) -> Iterator[tuple[Step, Maps]]:
        """Run a last conv layer that options have changed. rgbconv's own engine computes it."""
        conv = layers[-1]
        if conv.sources != (INPUT,):
            _, source = next(self.results(layers, plan, x, conv.sources, threads))
            assert isinstance(source, Tensor)
            x = source
        alone = replace(conv, sources=(INPUT,))
        return forward([alone], Plan(x.shape, plan.steps[-1:]), x, [conv.name], threads)

    def _model_results(
        self, layers: Sequence[ExternalLayer], steps: Sequence[Step], x: Tensor, threads: int
    ) -> Iterator[tuple[Step, Maps]]:
        total = sum(prod(step.output_shape) for step in steps)
        fix = f"Ask for fewer layers, or use {spell('resize')}."
        limits.check("values of the layers", total, limits.HELD_VALUES, fix)
        image = x.compute(1)  # Beside the model's work, this is too little to share among threads.
        arrays = self.compute(layers, image, threads)
        for layer, step in zip(layers, steps, strict=True):
            array = arrays.pop(0)  # So that its memory is freed once the caller is done with it.
            if not isinstance(array, np.ndarray) or array.dtype.kind not in "buif":
                raise UsageError(
                    f"layer {layer.name} gives no array of numbers",
                    f"Choose another {spell('layer')}.",
                )
            if layer.tokens:
                own_shape = array[0] if layer.axes.has_batch else array
                yield step, _folded(own_shape, layer.tokens, step.output_shape)
                continue
            # The plan cannot know every shape. A detector's number of boxes depends on the image.
            step = step._replace(output_shape=layer.axes.shape(array.shape))
            yield step, self._as_result(layer, array[0] if layer.axes.has_batch else array)

    def _as_result(self, layer: ExternalLayer, array: Array) -> Tensor:
        """Wrap a layer's tensor, which has no batch axis, as maps, a vector or a plain array."""
        if layer.result.kind == "array" or not array.size:
            return PlainArray(array)
        array = array.astype(np.float32, copy=False)
        if layer.result.kind == "vector":
            return Tensor(array.reshape(-1, 1, 1))
        maps = array[None] if array.ndim == 2 else array.transpose(layer.axes.order)
        is_rearranged = array.ndim == 2 or layer.axes.order != CHANNELS_FIRST
        if self.keeps_order_of_axes and is_rearranged:
            return RearrangedMaps(maps, array)
        filters = self.filters(layer)
        return ModelMaps(maps) if filters is None else _FilteredMaps(maps, filters)


def _folded(array: Array, tokens: TokenGrid, shape: Shape) -> RearrangedMaps:
    """Lay the tokens of the patches out in their grid."""
    features, height, width = shape
    by_feature = array.reshape(features, -1) if tokens.axis else array.reshape(-1, features).T
    of_patches = by_feature[:, tokens.before : tokens.before + height * width]
    return RearrangedMaps(of_patches.reshape(shape).astype(np.float32, copy=False), array)


class _FilteredMaps(ModelMaps):
    """A conv layer's maps, which know how strong their filters are."""

    def __init__(self, maps: Array, filters: Array) -> None:
        super().__init__(maps)
        self._filters = filters

    def strengths(self) -> Array:
        return relative_strengths(self._filters)
