"""Running a module on an image, and keeping only the layers that are wanted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from threading import get_ident

import torch
from torch import nn

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.networks.pytorch.evaluation import copy_as_array, tensors_in
from rgbconv_cli.networks.pytorch.layers import ModuleLayer
from rgbconv_cli.networks.pytorch.tracing import Rewrite, Tracer


class _AllCaptured(BaseException):
    """Ends the run early. It is no `Exception`, so that the model's own code does not catch it."""


class Capture:
    """One run of a model. Afterwards, `arrays` holds the wanted layers that the run has met."""

    def __init__(self, model: nn.Module, layers: Sequence[ModuleLayer]) -> None:
        self.arrays: dict[str, Array] = {}
        self._model = model
        self._layers = layers
        self._thread = get_ident()
        self._calls_so_far: Counter[str] = Counter()

    def run(self, batch: torch.Tensor, rewrites: Mapping[str, Rewrite]) -> None:
        """Run the model, until the last wanted layer."""
        needs_tracer = rewrites or any(layer.module_name is None for layer in self._layers)
        with suppress(_AllCaptured):
            result = self._run_traced(batch, rewrites) if needs_tracer else self._run_hooked(batch)
            self._on_result("", self._model, (), result)

    def _run_hooked(self, batch: torch.Tensor) -> object:
        with ExitStack() as hooks:
            for name in {layer.module_name for layer in self._layers if layer.module_name}:
                module = self._model.get_submodule(name)
                hooks.enter_context(module.register_forward_hook(partial(self._on_result, name)))
            return self._model(batch)

    def _run_traced(self, batch: torch.Tensor, rewrites: Mapping[str, Rewrite]) -> object:
        names = {layer.name for layer in self._layers if layer.module_name != ""}

        def on_value(name: str, tensor: torch.Tensor) -> None:
            if name in names:
                self._keep(name, tensor)

        return Tracer(self._model, rewrites, on_value).run(batch)

    def _on_result(self, module_name: str, module: nn.Module, args: object, result: object) -> None:
        if get_ident() != self._thread:  # The user's own program is running the model too.
            return
        number = self._calls_so_far[module_name]
        self._calls_so_far[module_name] += 1
        tensors = [tensor for _, tensor in tensors_in(result)]
        for layer in self._layers:
            is_this_call = layer.module_name == module_name and layer.call_number == number
            if is_this_call and layer.output_index < len(tensors):
                self._keep(layer.name, tensors[layer.output_index])

    def _keep(self, name: str, tensor: torch.Tensor) -> None:
        self.arrays[name] = copy_as_array(tensor)
        if len(self.arrays) == len(self._layers):
            raise _AllCaptured
