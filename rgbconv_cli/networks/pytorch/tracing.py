"""Following an image through a module, to learn which operations read which.

Hooks tell only which modules are called. A sum, a reshape or an `F.relu` between two modules shows
only to a `TorchFunctionMode`, which sees each call of a PyTorch function.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from threading import get_ident
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from rgbconv_cli.networks.pytorch.evaluation import tensors_in
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT

# The operation of a value that was made out of sight, as by TorchScript or a C++ extension.
UNSEEN = "unseen"
# These take only the shape or the type of their tensor.
_WITHOUT_VALUES = set(
    "empty_like full_like new_empty new_full new_ones new_tensor new_zeros ones_like "
    "zeros_like".split()
)
_OF_FIRST_TENSOR_ONLY = {"to", "type_as", "expand_as", "view_as", "reshape_as"}

# Stands in for a function. It gets that function, and then the function's own arguments.
Rewrite = Callable[..., torch.Tensor]


class Operand(NamedTuple):
    """What is remembered of a tensor that an operation reads."""

    shape: Shape
    node: "Node | None"  # None if it does not depend on the image.
    parameters: tuple[str, ...] = ()  # Those that it is computed from.
    stored_name: str = ""  # Its name in the model, if it is itself a parameter or a buffer.


@dataclass(eq=False, repr=False)
class Node:
    """One call of a PyTorch function on values that depend on the image."""

    key: str  # As in "layer1.0.add()". It is the same in every run.
    operation: str
    shape: Shape
    operands: list[Operand] = field(default_factory=list)
    # The call's arguments, with an `Operand` in place of each tensor.
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    is_quantized: bool = False

    @property
    def inputs(self) -> list["Node"]:
        return list(dict.fromkeys(operand.node for operand in self.operands if operand.node))

    def argument(self, position: int, name: str, default: Any = None) -> Any:
        """Return an argument, whether it was given by position or by name."""
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)


class ModuleCall(NamedTuple):
    """One call of a module."""

    name: str  # The module's name. For its second call, that is followed by _1.
    module_name: str
    number: int  # How many calls of this module came before.
    result: Operand  # The first tensor that it returned.
    nodes: range  # The nodes that were made during the call.


class Trace(NamedTuple):
    """All that happened in one run."""

    nodes: list[Node]  # The first is the image.
    calls: list[ModuleCall]  # In the order in which they ended.
    outputs: list[tuple[str, Operand]]  # The tensors that the model returned, with their keys.


class _OpenCall(NamedTuple):
    name: str
    module: nn.Module | None
    number: int
    first_node: int


def is_plain_conv(module: nn.Module | None) -> bool:
    """Tell whether a module computes just what `nn.Conv2d` does."""
    return (
        isinstance(module, nn.Conv2d)
        and type(module).forward is nn.Conv2d.forward
        and type(module)._conv_forward is nn.Conv2d._conv_forward
        and "forward" not in vars(module)
    )


class Tracer(TorchFunctionMode):  # type: ignore[misc]
    """Runs a model once, and records its operations and the calls of its modules."""

    def __init__(
        self,
        model: nn.Module,
        rewrites: Mapping[str, Rewrite],
        on_value: Callable[[str, torch.Tensor], None] = lambda key, tensor: None,
    ) -> None:
        """`on_value` gets each tensor, with the key of its node or the name of its call."""
        super().__init__()
        self.trace = Trace([], [], [])
        self._model = model
        self._modules = dict(model.named_modules())
        self._rewrites = rewrites
        self._on_value = on_value
        self._thread = get_ident()
        self._is_in_hook = False
        self._is_batch_empty = False
        self._open_calls = [_OpenCall("", model, 0, 0)]
        self._taken_names = {INPUT, ALL_LAYERS, *self._modules}
        self._calls_so_far: Counter[str] = Counter()
        self._nodes_so_far: Counter[tuple[str, str]] = Counter()
        # For each tensor that depends on the image: its node, and its count of in-place changes.
        self._varying = WeakIdKeyDictionary()
        self._constants = WeakIdKeyDictionary()
        for name, buffer in model.named_buffers():
            self._constants[buffer] = Operand((), None, (), name)
        for name, parameter in model.named_parameters():
            self._constants[parameter] = Operand((), None, (name,), name)

    def run(self, batch: torch.Tensor) -> object:
        """Run the model and return its result. After an error, the trace holds what came before."""
        self._is_batch_empty = not len(batch)
        self._add(Node(INPUT, INPUT, self._shape_of(batch)), batch)
        with ExitStack() as hooks:
            for name, module in self._modules.items():
                if name and not isinstance(module, torch.jit.ScriptModule):
                    enter, leave = partial(self._enter, name), partial(self._leave, name)
                    hooks.enter_context(module.register_forward_pre_hook(enter, prepend=True))
                    hooks.enter_context(module.register_forward_hook(leave, always_call=True))
            with self:
                result = self._model(batch)
        for key, tensor in tensors_in(result):
            self.trace.outputs.append((key, self._operand(tensor, may_be_unseen=True)))
        return result

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        operation = getattr(function, "__name__", UNSEEN).strip("_")
        if self._is_in_hook or operation in _WITHOUT_VALUES:
            return function(*args, **kwargs)
        # The operands are noted first, because the function may change them in place.
        noted_args, noted_kwargs = self._noted(args), self._noted(kwargs)
        if rewrite := self._rewrites.get(self._next_key(operation)):
            result = rewrite(function, *args, **kwargs)
        else:
            result = function(*args, **kwargs)

        operands = list(_operands_in([noted_args, noted_kwargs]))
        if operation in _OF_FIRST_TENSOR_ONLY:
            operands = operands[:1]
        for _, tensor in tensors_in(args[0] if operation == "setitem" else result):
            if not any(operand.node for operand in operands):
                self._add_constant(tensor, operands)
            elif operation == "pad" and is_plain_conv(self._open_calls[-1].module):
                # The border belongs to the conv layer.
                self._varying[tensor] = (operands[0].node, _changes_of(tensor))
            else:
                key = self._take_key(operation)
                shape = self._shape_of(tensor)
                self._add(Node(key, operation, shape, operands, noted_args, noted_kwargs), tensor)
                if args and tensor is args[0] and tensor._base is not None:
                    # A view was changed in place, so the tensor behind it has changed too.
                    self._varying[tensor._base] = (self.trace.nodes[-1], None)
        return result

    def _enter(self, module_name: str, module: nn.Module, args: object) -> None:
        if get_ident() != self._thread:
            return
        number = self._calls_so_far[module_name]
        self._calls_so_far[module_name] += 1
        name = module_name
        if number or name in (INPUT, ALL_LAYERS):
            name = f"{module_name}_{number}"
            while name in self._taken_names:
                name += "_"
            self._taken_names.add(name)
        self._open_calls.append(_OpenCall(name, module, number, len(self.trace.nodes)))

    def _leave(self, module_name: str, module: nn.Module, args: object, result: object) -> None:
        if get_ident() != self._thread or self._open_calls[-1].module is not module:
            return
        call = self._open_calls[-1]
        self._is_in_hook = True
        try:
            for _, tensor in tensors_in(result):
                operand = self._operand(tensor, may_be_unseen=True)
                nodes = range(call.first_node, len(self.trace.nodes))
                self.trace.calls.append(
                    ModuleCall(call.name, module_name, call.number, operand, nodes)
                )
                self._on_value(call.name, tensor)
                break
        finally:
            self._is_in_hook = False
            self._open_calls.pop()

    def _next_key(self, operation: str) -> str:
        scope = self._open_calls[-1].name
        number = self._nodes_so_far[scope, operation]
        key = f"{operation}_{number}()" if number else f"{operation}()"
        return f"{scope}.{key}" if scope else key

    def _take_key(self, operation: str) -> str:
        key = self._next_key(operation)
        self._nodes_so_far[self._open_calls[-1].name, operation] += 1
        return key

    def _add(self, node: Node, tensor: torch.Tensor) -> None:
        node.is_quantized = tensor.is_quantized
        self.trace.nodes.append(node)
        self._varying[tensor] = (node, _changes_of(tensor))
        self._on_value(node.key, tensor)

    def _add_constant(self, tensor: torch.Tensor, operands: list[Operand]) -> None:
        if tensor not in self._constants:
            names = dict.fromkeys(name for operand in operands for name in operand.parameters)
            self._constants[tensor] = Operand((), None, tuple(names))

    def _shape_of(self, tensor: torch.Tensor) -> Shape:
        """Return a tensor's shape. An empty batch stands for a batch of one."""
        shape = tuple(tensor.shape)
        return (1, *shape[1:]) if self._is_batch_empty and shape[:1] == (0,) else shape

    def _noted(self, value: Any) -> Any:
        """Copy arguments, with an operand in place of each tensor."""
        if isinstance(value, torch.Tensor):
            return self._operand(value, may_be_unseen=self._has_scripts)
        if isinstance(value, list | tuple):
            return tuple(map(self._noted, value))
        if isinstance(value, dict):
            return {name: self._noted(item) for name, item in value.items()}
        return value

    @cached_property
    def _has_scripts(self) -> bool:
        return any(isinstance(module, torch.jit.ScriptModule) for module in self._modules.values())

    def _operand(self, tensor: torch.Tensor, *, may_be_unseen: bool) -> Operand:
        """Describe a tensor. One of unknown origin is a constant, unless it `may_be_unseen`."""
        shape = self._shape_of(tensor)
        node, changes = self._varying.get(tensor, (None, None))
        if node and changes == _changes_of(tensor):
            return Operand(shape, node)
        if not node and (tensor in self._constants or not may_be_unseen):
            constant: Operand = self._constants.get(tensor, Operand((), None))
            return constant._replace(shape=shape)
        # It was changed through a view of it, or was made out of sight.
        source = node or self.trace.nodes[-1]
        node = Node(self._take_key(UNSEEN), UNSEEN, shape, [Operand(source.shape, source)])
        self._add(node, tensor)
        return Operand(shape, node)


def _operands_in(value: object) -> Iterator[Operand]:
    if isinstance(value, Operand):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _operands_in(item)


def _changes_of(tensor: torch.Tensor) -> int:
    """Count the in-place changes of a tensor and its views, as autograd does."""
    return 0 if tensor.is_inference() else int(tensor._version)
