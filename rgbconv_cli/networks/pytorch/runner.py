"""A PyTorch module behind the interface of a network."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from operator import attrgetter
from pathlib import Path

import numpy as np
import torch
from torch import nn

from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.errors import InputError, RgbconvError
from rgbconv_cli.networks.external.layer import ExternalLayer
from rgbconv_cli.networks.external.runner import ExternalRunner
from rgbconv_cli.networks.pytorch.capture import Capture
from rgbconv_cli.networks.pytorch.convs import conv_of_module, conv_of_tensors
from rgbconv_cli.networks.pytorch.evaluation import (
    as_batch,
    copy_as_array,
    evaluating,
    settings_of,
    tensors_in,
)
from rgbconv_cli.networks.pytorch.layers import Description, ModuleLayer, describe
from rgbconv_cli.networks.pytorch.operations import RESHAPES
from rgbconv_cli.networks.pytorch.rewrites import (
    batch_norm_in_training,
    batch_norm_with_eps,
    padded_same,
)
from rgbconv_cli.networks.pytorch.tracing import UNSEEN, Rewrite, Trace, Tracer
from rgbconv_cli.pipeline.cache import Cache
from rgbconv_cli.pipeline.runner import Runner
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import Conv, Layer
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import format_shape

_SIZES_KEPT = 8  # The plans are kept too, so a trial is needed again only for other layers.
_LONGEST_CAUSE = 300  # Letters of a model's own error.


class Trial:
    """A run of a model on a black image, which shows its layers for that size."""

    def __init__(
        self, model: nn.Module, shape: Shape, rewrites: Mapping[str, Rewrite], *, images: int = 1
    ) -> None:
        """With no `images` the batch is empty, which gives the shapes without any arithmetic."""
        limits.check("values of the input", prod(shape), limits.HELD_VALUES)
        self.shape = shape
        self.failure = ""
        with evaluating(model):
            tracer = Tracer(model, rewrites)
            try:
                black = as_batch(np.zeros((1, 1, 1), np.float32), model)
                tracer.run(black.new_zeros(images, *shape))
            except Exception as error:  # The model is the user's own code.
                self.failure = cause_of(error)
        self.description: Description = describe(model, tracer.trace)
        self.suits_empty_batch = _keeps_batch_in_front(tracer.trace)


def _keeps_batch_in_front(trace: Trace) -> bool:
    return all(
        len(node.shape) > 1
        and node.shape[0] == 1
        and node.operation != UNSEEN
        and not node.is_quantized
        # With no values at all, `view(-1, 400)` succeeds for any size.
        and (node.operation not in RESHAPES or prod(node.shape) == prod(node.operands[0].shape))
        for node in trace.nodes
    )


def cause_of(error: BaseException) -> str:
    """Put an error of the user's code into one line."""
    text = " ".join(str(error).split())[:_LONGEST_CAUSE].rstrip(".!")
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


@dataclass(frozen=True, eq=False, repr=False)
class ModuleRunner(ExternalRunner):
    """Computes the layers of a module."""

    model: nn.Module
    first_trial: Trial  # The network's layers come from this one.
    trials: Cache = field(default_factory=lambda: Cache(_SIZES_KEPT))  # For other sizes.
    rewrites: Mapping[str, Rewrite] = field(default_factory=dict)  # By the key of their node.

    stays_in_process = True
    keeps_order_of_axes = True

    def compute(self, layers: Sequence[ExternalLayer], image: Floats, threads: int) -> list[Array]:
        capture = Capture(self.model, [layer for layer in layers if isinstance(layer, ModuleLayer)])
        with evaluating(self.model):
            try:
                capture.run(as_batch(image, self.model), self.rewrites)
            except (RgbconvError, MemoryError):
                raise
            except Exception as error:  # The model is the user's own code.
                raise InputError(f"the model failed: {cause_of(error)}") from error
        if missing := [layer.name for layer in layers if layer.name not in capture.arrays]:
            raise _not_called(missing[0])
        return [self._with_batch(layer, capture.arrays[layer.name]) for layer in layers]

    def _with_batch(self, layer: ExternalLayer, array: Array) -> Array:
        """Check that a first axis of length 1 in the trial was really the batch."""
        if not layer.axes.has_batch or array.shape[:1] == (1,):
            return array
        if layer.result.kind == "array":
            return array[None]
        raise self._wrong_size(f"{layer.name} makes {len(array)} results of this one image")

    def _wrong_size(self, problem: str) -> InputError:
        _, height, width = self.first_trial.shape
        return InputError(problem, f"It works with {spell('resize', f'{height}x{width}')}.")

    def layers_for(self, layers: Sequence[Layer], input_shape: Shape) -> Sequence[Layer]:
        trial = self.first_trial
        if input_shape != trial.shape or self.rewrites:
            trial = self.trials.get(input_shape, partial(self._try, input_shape))
        return [
            self._as_in(trial, layer) if isinstance(layer, ModuleLayer) else layer
            for layer in layers
        ]

    def _try(self, shape: Shape) -> Trial:
        if self.first_trial.suits_empty_batch:
            trial = Trial(self.model, shape, self.rewrites, images=0)
            if not trial.failure and trial.suits_empty_batch:
                return trial
        return Trial(self.model, shape, self.rewrites)

    def _as_in(self, trial: Trial, layer: ModuleLayer) -> ModuleLayer:
        """Give a layer the shape, the cost and the window that it has in this trial."""
        found = trial.description.layers.get(layer.name)
        if not found and trial.failure:
            shape = format_shape(trial.shape)
            raise self._wrong_size(f"it fails on an input of {shape} with {trial.failure}")
        if not found and not layer.is_hidden:
            raise _not_called(layer.name)
        if not found or found.sources != layer.sources:
            # The model takes another path for this size, so no receptive field can be followed.
            return replace(
                found or layer, sources=layer.sources, reach="unknown", window=None, movement=None
            )
        window = layer.window if layer.node_key in self.rewrites else found.window
        return replace(found, window=window, result=layer.result)

    def filters(self, layer: ExternalLayer) -> Array | None:
        conv = self.conv(layer)
        return conv.weights if conv else None

    def conv(self, layer: Layer) -> Conv | None:
        if not isinstance(layer, ModuleLayer):
            return super().conv(layer)
        if layer.conv_module is not None:
            conv = conv_of_module(self.model.get_submodule(layer.conv_module))
        elif layer.conv_tensors:
            tensors = [attrgetter(name)(self.model) for name in layer.conv_tensors]
            conv = conv_of_tensors(*tensors, groups=layer.conv_groups)
        else:
            return None
        assert layer.window
        return replace(conv, name=layer.name, sources=layer.sources, window=layer.window)

    def why_no_conv(self, layer: Layer) -> str:
        if isinstance(layer, ModuleLayer) and layer.type == "conv":
            if layer.window:
                return "it computes its weights each time that it runs"
            return "it is not a 2-D convolution of float values"
        return super().why_no_conv(layer)

    def can_pad_same(self, layer: Layer) -> bool:
        conv = self.conv(layer)
        return not conv or conv.border == "zeros"

    def with_same_padding(self, layers: Sequence[Layer]) -> Runner:
        return self._rewriting(
            {
                layer.node_key: partial(padded_same, layer.window)
                for layer in layers
                if isinstance(layer, ModuleLayer) and layer.window
            }
        )

    def with_eps(self, layers: Sequence[Layer], eps: float) -> Runner:
        keys = [layer.node_key for layer in layers if isinstance(layer, ModuleLayer)]
        return self._rewriting(dict.fromkeys(keys, partial(batch_norm_with_eps, eps)))

    def with_batch_statistics(self, layers: Sequence[Layer]) -> Runner:
        keys = [layer.node_key for layer in layers if isinstance(layer, ModuleLayer)]
        return self._rewriting(dict.fromkeys(keys, batch_norm_in_training))

    def _rewriting(self, rewrites: Mapping[str, Rewrite]) -> Runner:
        return ModuleRunner(self.model, self.first_trial, rewrites={**self.rewrites, **rewrites})

    def fingerprint(self) -> tuple[object, ...]:
        tensors = [*tensors_in(self.model.state_dict()), *self.model.named_buffers()]
        return (
            [settings_of(module) for module in self.model.modules()],
            [(key, getattr(rewrite, "args", ())) for key, rewrite in self.rewrites.items()],
            *_source_code(self.model),
            *(_stored_values(tensor) for _, tensor in tensors),
        )


def _stored_values(tensor: torch.Tensor) -> Array:
    """Return a tensor's values, without a copy where NumPy can read them as they are."""
    if tensor.dtype == torch.float32:
        return np.atleast_1d(tensor.numpy(force=True))
    return np.atleast_1d(copy_as_array(tensor))


def _source_code(model: nn.Module) -> Iterator[bytes]:
    """Yield the files that define the model's classes, where there are such files."""
    paths = set()
    for module_class in {type(module) for module in model.modules()}:
        with suppress(TypeError, OSError):
            paths.add(inspect.getfile(module_class))
    for path in sorted(paths):
        with suppress(OSError):
            yield Path(path).read_bytes()


def _not_called(name: str) -> InputError:
    return InputError(
        f"the model does not reach {name} for this image", f"Choose another {spell('layer')}."
    )
