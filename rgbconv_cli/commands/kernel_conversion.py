"""`kernels import` and `kernels convert`: making a kernel from a model or from another kernel."""

import os
from dataclasses import replace

import numpy as np

from rgbconv_cli.errors import UsageError, located, suggest
from rgbconv_cli.kernels import library
from rgbconv_cli.networks.models import read_network
from rgbconv_cli.networks.weights import TensorFile, companion
from rgbconv_cli.options.image import ChannelOrder, Preparation
from rgbconv_cli.options.kernel import LAYOUTS, ConvSpec, KernelSpec
from rgbconv_cli.options.request import Request
from rgbconv_cli.words import counted, format_shape


def import_layer(model: str, request: Request) -> KernelSpec:
    layer, *others = request.network.layer or [""]
    if others:
        raise UsageError("a kernel is one layer", "Give --layer once.")
    if model.lower().endswith((".safetensors", ".npz")):
        request.network.refuse("when the model is itself a weights file", "weights")
        kernel = _from_tensors(TensorFile(model), layer)
    else:
        request.conv.refuse("with a network, which knows its own", "layout")
        kernel = _from_network(model, request.network.weights, layer)
    # The size that a classifier needs is no concern of one of its layers.
    preparation = replace(kernel.preparation, resize=None, crop=None, resample="bicubic")
    kernel = replace(
        kernel,
        conv=request.conv.overriding(kernel.conv),
        preparation=request.preparation.overriding(preparation),
        description=f"Imported from {os.path.basename(model)}.",
    )
    with located(model):
        kernel.conv.build()
    return kernel


def _from_network(model: str, weights: str | None, layer: str) -> KernelSpec:
    network = read_network(model, weights)
    names = [one.name for one in network.layers if one.type == "conv"]
    conv = network.conv(layer or names[0]) if layer or names else None
    if not conv:
        raise UsageError(
            "only a 2-D conv layer with float weights can become a kernel", suggest("", names)
        )
    if conv.weights is None:
        raise UsageError(f"layer {conv.name} has no trained weights", "Add --weights FILE.")
    spec = ConvSpec.of_layer(conv)
    if spec.padding == "same_lower":
        if spec.stride != (1, 1):
            raise UsageError("a kernel file cannot express SAME_LOWER padding with a stride")
        spec = replace(spec, padding=conv.window.place((1, 1)).sides)
    return KernelSpec(
        name=f"{network.name}.{conv.name}",
        conv=spec,
        preparation=network.preparation if network.reads_image(conv) else Preparation(),
        files=network.files,
    )


def _from_tensors(tensors: TensorFile, layer: str) -> KernelSpec:
    banks = [name for name, shape in tensors.shapes.items() if len(shape) == 4]
    if not layer and len(banks) != 1:
        raise UsageError(
            f"{tensors.path} has {counted(len(banks), 'conv tensor')}; name one with --layer",
            suggest("", sorted(banks), listed=8),
        )
    name = layer or banks[0]
    name = name if name in tensors or name.endswith(".weight") else f"{name}.weight"
    weights, bias = tensors[name], companion(name, "bias")
    if weights.ndim != 4:
        raise UsageError(
            f"'{name}' is {format_shape(weights.shape)}, not a conv's weights", suggest(name, banks)
        )
    model = library.stem(os.path.splitext(tensors.path)[0])
    biases = tuple(tensors[bias].ravel().tolist()) if bias in tensors else None
    return KernelSpec(
        name=f"{model}.{name.removesuffix('.weight')}",
        conv=ConvSpec(weights=weights, bias=biases),
        files=(tensors.path,),
    )


def convert(kernel: KernelSpec, order: ChannelOrder | None, layout: str | None) -> KernelSpec:
    """The same kernel written for another channel order or layout."""
    spec = kernel.conv
    with located(kernel.label):
        spec.build()
        assert spec.weights is not None
        weights = spec.weights.transpose(LAYOUTS[spec.layout]) if spec.layout else spec.weights
        layout = layout or spec.layout
        if layout in ("oihw", "hwio") and weights.ndim == 3:
            weights = weights[None]
        elif layout in ("chw", "hwc") and weights.ndim == 4 and len(weights) == 1:
            weights = weights[0]
        kernel = replace(kernel, conv=replace(spec, weights=weights, layout=None))
        if order and order != kernel.preparation.channel_order:
            kernel = _with_channels_reversed(kernel, order)
        spec = replace(kernel.conv, layout=layout)
        if layout and spec.weights is not None and len(layout) == spec.weights.ndim:
            spec = replace(spec, weights=spec.weights.transpose(np.argsort(LAYOUTS[layout])))
        spec.build()
    return replace(kernel, conv=spec)


def _with_channels_reversed(kernel: KernelSpec, order: ChannelOrder) -> KernelSpec:
    spec, how, conv = kernel.conv, kernel.preparation, kernel.conv.build()
    weights = spec.weights
    assert weights is not None
    if conv.in_channels not in (None, 1, 3):
        raise UsageError(f"it reads {conv.in_channels} channels, so it has no channel order")
    mean, std = (numbers and numbers[::-1] for numbers in (how.mean, how.std))
    if conv.per_channel:
        spec = replace(spec, bias=spec.bias and spec.bias[::-1], labels=spec.labels[::-1])
    else:
        if conv.groups > 1:
            # Groups tie maps to channels by position; with zeros instead, they keep their order.
            is_own_channel = np.eye(3, dtype=bool).repeat(conv.filters // 3, 0)[..., None, None]
            weights = np.where(is_own_channel, weights, 0)
        spec = replace(spec, weights=np.flip(weights, -3), groups=1, given=spec.given - {"groups"})
    how = replace(how, channel_order=order, mean=mean, std=std)
    return replace(kernel, conv=spec, preparation=how)
