"""Running the user's module, and leaving it as it was."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from itertools import chain
from threading import RLock

import numpy as np
import torch
from torch import nn

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError

# In evaluation mode, these never change their statistics.
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)

_PLAIN_TYPES = frozenset([bool, int, float, str, tuple])

# A module's mode and hooks are shared by all threads, so one thread at a time runs a module.
# PyTorch spreads that one run over the cores.
_lock = RLock()


def _renew_lock() -> None:
    global _lock
    _lock = RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def modules_in(model: nn.Module) -> list[nn.Module]:
    """List a model and all its modules. `model.modules()` takes longer, as it builds each name."""
    modules, seen = [model], {id(model)}
    for module in modules:  # The list grows while it is read.
        for child in module._modules.values():
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                modules.append(child)
    return modules


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Run the block in evaluation mode and without gradients. Then put the model's state back."""
    with _lock, torch.inference_mode(False), torch.no_grad():
        modules = modules_in(model)
        in_training = [module for module in modules if module.training]
        # Some modules change their buffers in either mode, as the observers of quantisation do.
        saved_buffers = [
            (module, name, buffer, buffer.clone())
            for module in modules
            if module._buffers and not isinstance(module, _BATCH_NORMS)
            for name, buffer in module.named_buffers(recurse=False)
        ]
        try:
            if in_training:
                with suppress(NotImplementedError):  # An exported program has its mode built in.
                    model.eval()
            yield
        finally:
            if in_training:
                _restore_modes(model, modules, set(in_training))
            for module, name, buffer, values in saved_buffers:
                if not torch.equal(buffer, values):
                    buffer.resize_as_(values).copy_(values)
                setattr(module, name, buffer)


def _restore_modes(model: nn.Module, modules: list[nn.Module], in_training: set[nn.Module]) -> None:
    with suppress(NotImplementedError):
        model.train(model in in_training)  # A model's own `train` may do more than set the flags.
    for module in modules:
        if module.training != (module in in_training):
            module.training = module in in_training


def as_batch(image: Array, model: nn.Module) -> torch.Tensor:
    """Make a batch of one, on the model's own device and in its own type.

    It may share the image's memory, which the model may then change.
    """
    batch = torch.from_numpy(image[None])
    for tensor in chain(model.parameters(), model.buffers()):
        if tensor.is_floating_point():
            return batch.to(tensor.device, tensor.dtype)
    return batch


def copy_as_array(tensor: torch.Tensor) -> Array:
    """Copy a tensor, so that a later in-place operation cannot change the result."""
    tensor = tensor.detach()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    dtype = torch.float32 if tensor.is_floating_point() else tensor.dtype
    copy = tensor.to("cpu", dtype, copy=True, memory_format=torch.contiguous_format)
    return np.asarray(copy.numpy())


def tensors_in(result: object, name: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    """Yield the tensors in what a module returns, each with the keys that lead to it."""
    if isinstance(result, torch.Tensor):
        yield name, result
        return
    parts: Mapping[object, object] = {}
    if isinstance(result, Mapping):
        parts = result
    elif hasattr(result, "_asdict"):
        parts = result._asdict()
    elif isinstance(result, list | tuple):
        parts = dict(enumerate(result))
    elif is_dataclass(result):
        parts = dict(vars(result).items())
    for key, part in parts.items():
        yield from tensors_in(part, f"{name}.{key}" if name else str(key))


def settings_of(module: nn.Module) -> list[tuple[str, object]]:
    """List a module's plain attributes, such as its stride. Its mode is not among them."""
    return [
        (name, value)
        for name, value in vars(module).items()
        if type(value) in _PLAIN_TYPES and name != "training"
    ]


def refuse_without_values(model: nn.Module) -> None:
    """Refuse a model whose weights do not exist yet. Running it would create them, or fail."""
    for name, tensor in chain(model.named_parameters(), model.named_buffers()):
        if nn.parameter.is_lazy(tensor):
            raise UsageError(f"its lazy tensor {name} has no values yet", "Run the model once.")
        if tensor.is_meta:
            raise UsageError(f"its tensor {name} is on the meta device", "Load its weights.")
