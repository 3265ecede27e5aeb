"""Turning a trace into layers.

Each operation becomes a layer. One whose result a module returns has that module's name, and the
others are hidden. A container that returns its last child's result is another name for that child.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

from torch import nn

from rgbconv_cli.networks.external.layer import CHANNELS_FIRST, ExternalLayer, Part, TensorAxes
from rgbconv_cli.networks.external.tokens import fold_tokens
from rgbconv_cli.networks.pytorch import operations
from rgbconv_cli.networks.pytorch.layout import NodeLayouts
from rgbconv_cli.networks.pytorch.tracing import ModuleCall, Node, Operand, Trace, is_plain_conv
from rgbconv_cli.networks.pytorch.windows import movement_of, padding_of, window_of
from rgbconv_cli.planning.layers import INPUT, Content

_OUTPUT = "output"  # The name of a result that no module inside the model returns.
# A module that ends in one of these has that type, whatever it does before.
_MAIN_TYPES = ("conv", "linear", "attention", "batchnorm")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModuleLayer(ExternalLayer):
    """An external layer that knows where in the module its values appear."""

    # A hook on this module gives the values, in the call of this number. "" is the model itself.
    module_name: str | None = None
    call_number: int = 0
    output_index: int = 0  # Among the tensors that the module returns.
    node_key: str = ""  # The operation that makes the values. Only a tracer sees a hidden one.
    parameters: tuple[str, ...] = ()
    # For a 2-D convolution: its module if that is an nn.Conv2d, or else its tensors' names.
    conv_module: str | None = None
    conv_tensors: tuple[str, ...] = ()
    conv_groups: int = 1


class Description(NamedTuple):
    """The layers of a module, for one size of image."""

    layers: dict[str, ModuleLayer]  # By name, and in order.
    aliases: dict[str, str]
    outputs: tuple[str, ...]


def describe(model: nn.Module, trace: Trace) -> Description:
    """Make the layers of a trace."""
    builder = _LayerBuilder(model, trace)
    calls = list(reversed(trace.calls))
    for position, node in enumerate(trace.nodes[1:], start=1):
        while calls and calls[-1].nodes.stop <= position:
            builder.add_call(calls.pop())
        builder.add_node(node)
    for call in reversed(calls):
        builder.add_call(call)
    for index, (key, result) in enumerate(trace.outputs):
        builder.add_output(index, key, result)
    return builder.finish()


class _LayerBuilder:
    """Collects layers. Until the end, they and their sources go by the keys of their nodes."""

    def __init__(self, model: nn.Module, trace: Trace) -> None:
        self._trace = trace
        self._modules = dict(model.named_modules())
        self._parameter_shapes = {
            name: tuple(parameter.shape) for name, parameter in model.named_parameters()
        }
        self._layouts = NodeLayouts(trace.nodes[0])
        self._output_nodes = {result.node for _, result in trace.outputs}
        self._layers: dict[str, ModuleLayer] = {}
        self._key_of_node = {trace.nodes[0]: INPUT}  # The latest layer that holds its values.
        self._aliases: dict[str, str] = {}
        self._outputs: list[str] = []
        # The module around each operation, if that is an nn.Conv2d.
        self._conv_modules = {
            call.result.node: call.module_name
            for call in trace.calls
            if is_plain_conv(self._modules[call.module_name])
        }
        if is_plain_conv(model):
            self._conv_modules[trace.nodes[-1]] = ""

    def add_node(self, node: Node) -> None:
        """Add a hidden layer for an operation."""
        self._layouts.add(node)
        axes = self._layouts.axes[node]
        source_axes = self._layouts.axes[node.inputs[0]]
        is_on_maps = axes.order == source_axes.order == CHANNELS_FIRST and len(node.shape) == 4
        window = window_of(node) if is_on_maps else None
        movement = movement_of(node) if is_on_maps else None
        mult_adds = operations.mult_adds_of(node)
        parameters = (name for operand in node.operands for name in operand.parameters)
        layer = ModuleLayer(
            name=node.key,
            sources=tuple(self._key_of_node[source] for source in node.inputs),
            is_hidden=True,
            operation=operations.layer_type_of(node),
            result=self._layouts.content(node, is_output=node in self._output_nodes),
            axes=axes,
            stored_shape=node.shape,
            mult_adds=mult_adds or 0,
            is_counted=mult_adds is not None,
            reach="near" if window or movement else self._layouts.reach(node),
            window=window,
            movement=movement,
            parts=self._parts(node),
            node_key=node.key,
            parameters=tuple(dict.fromkeys(parameters)),
        )
        if window and node.operation == "conv2d":
            layer = self._as_conv(layer, node)
        self._layers[node.key] = layer
        self._key_of_node[node] = node.key

    def _parts(self, node: Node) -> tuple[Part, ...]:
        if node.operation not in operations.CONCATS:
            return ()
        return tuple(
            Part(self._key_of_node[operand.node] if operand.node else "", operand.shape)
            for operand in node.operands
        )

    def _as_conv(self, layer: ModuleLayer, node: Node) -> ModuleLayer:
        """Note where a convolution's weights can be read."""
        assert layer.window
        module_name = self._conv_modules.get(node)
        if module_name is not None:
            padding = padding_of(self._modules[module_name].padding)
            window = layer.window._replace(padding=padding)
            return replace(layer, window=window, conv_module=module_name)
        names = tuple(operand.stored_name for operand in node.operands[1:])
        if not all(names):
            return layer
        return replace(layer, conv_tensors=names, conv_groups=node.argument(6, "groups", 1))

    def add_call(self, call: ModuleCall) -> None:
        """Give a module's name to the layer that it returns."""
        module = self._modules[call.module_name]
        node = call.result.node
        if not node:
            self._layers[call.name] = _named_after(call, _constant_layer(module, call.result))
            return
        inner_keys = [self._trace.nodes[position].key for position in call.nodes]
        hidden_keys = [key for key in inner_keys if self._layers[key].is_hidden]
        key = self._key_of_node[node]
        # An attention module never calls its child, but only uses that child's weights.
        is_leaf = isinstance(module, nn.MultiheadAttention) or not list(module.children())
        has_parameters = any(self._layers[hidden].parameters for hidden in hidden_keys)
        if key not in hidden_keys:
            if not is_leaf and not has_parameters and key != INPUT:
                self._aliases[call.name] = key
                return
            key = self._add_copy(node, call.name)
        layer = self._with_costs_of(self._layers[key], hidden_keys)
        is_one_operation = len(inner_keys) == 1 and key == node.key
        has_own_type = is_one_operation or layer.type in _MAIN_TYPES
        if not has_own_type and (is_leaf or key != node.key):
            layer = replace(layer, operation=type(module).__name__.lower())
        self._layers[key] = replace(_named_after(call, layer), is_hidden=False)

    def add_output(self, index: int, key_in_result: str, result: Operand) -> None:
        """Note a tensor that the model returns. If no module has named it, its key does."""
        if not result.node:
            return
        name = key_in_result
        if not name[:1].isalpha():
            name = f"{_OUTPUT}.{name}" if name else _OUTPUT
        while name in self._modules or name in self._layers or name == INPUT:
            name += "_"
        key = self._key_of_node[result.node]
        if key == INPUT:
            key = self._add_copy(result.node, name)
        if self._layers[key].is_hidden:
            self._layers[key] = replace(
                self._layers[key], name=name, is_hidden=False, module_name="", output_index=index
            )
        else:
            self._aliases[name] = key
        self._outputs.append(key)

    def _add_copy(self, node: Node, key: str) -> str:
        """Add a layer that passes a node's values on."""
        self._layers[key] = ModuleLayer(
            name=key,
            sources=(self._key_of_node[node],),
            is_hidden=True,
            operation="identity",
            result=self._layouts.content(node, is_output=node in self._output_nodes),
            axes=self._layouts.axes[node],
            stored_shape=node.shape,
        )
        self._key_of_node[node] = key
        return key

    def _with_costs_of(self, layer: ModuleLayer, hidden_keys: Sequence[str]) -> ModuleLayer:
        """Move the parameters and multiply-adds of a module's hidden layers to its own layer."""
        for key in hidden_keys:
            hidden = self._layers[key]
            if hidden.name != layer.name and (hidden.parameters or hidden.mult_adds):
                layer = replace(
                    layer,
                    parameters=tuple(dict.fromkeys(hidden.parameters + layer.parameters)),
                    mult_adds=layer.mult_adds + hidden.mult_adds,
                )
                self._layers[key] = replace(hidden, parameters=(), mult_adds=0)
        return layer

    def finish(self) -> Description:
        """Put the layers' names in place of the keys, and count their parameters."""
        names = {INPUT: INPUT} | {key: layer.name for key, layer in self._layers.items()}
        layers = [self._finished(layer, names) for layer in self._layers.values()]
        image_shape = self._trace.nodes[0].shape[1:]
        return Description(
            layers={layer.name: layer for layer in fold_tokens(layers, image_shape)},
            aliases={alias: names[key] for alias, key in self._aliases.items()},
            outputs=tuple(dict.fromkeys(names[key] for key in self._outputs)),
        )

    def _finished(self, layer: ModuleLayer, names: Mapping[str, str]) -> ModuleLayer:
        biases = [name for name in layer.parameters if name.endswith("bias")]
        weights = [name for name in layer.parameters if name not in biases]
        weight_shapes = [self._parameter_shapes[name] for name in weights]
        weight_shape = (sum(map(prod, weight_shapes)),) if weights else ()
        if len(weights) == 1 and weight_shapes[0]:
            weight_shape = weight_shapes[0]
        is_conv = layer.conv_module is not None or layer.conv_tensors
        return replace(
            layer,
            sources=tuple(names[key] for key in layer.sources),
            parts=tuple(part._replace(source=names.get(part.source, "")) for part in layer.parts),
            result=layer.result._replace(conv=layer.name) if is_conv else layer.result,
            weight_shape=weight_shape,
            biases=sum(prod(self._parameter_shapes[name]) for name in biases),
            weights_tensor="+".join(weights),
            bias_tensor="+".join(biases),
        )


def _named_after(call: ModuleCall, layer: ModuleLayer) -> ModuleLayer:
    return replace(layer, name=call.name, module_name=call.module_name, call_number=call.number)


def _constant_layer(module: nn.Module, result: Operand) -> ModuleLayer:
    """Describe a module whose result does not depend on the image, such as a position embedding."""
    return ModuleLayer(
        sources=(INPUT,),
        is_hidden=True,
        operation=type(module).__name__.lower(),
        result=Content("array", 1),
        axes=TensorAxes(has_batch=len(result.shape) > 1 and result.shape[0] == 1),
        stored_shape=result.shape,
        reach="unknown",
    )
