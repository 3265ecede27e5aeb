"""`kernels import` and `kernels convert`: making a kernel from a model or from another kernel."""

import os
from dataclasses import replace

import numpy as np

from rgbconv_cli.errors import UsageError, located, suggest
from rgbconv_cli.kernels import library
from rgbconv_cli.kernels.building import (
    build_conv,
    normalized,
    scaled,
    spec_of_layer,
    with_filters_first,
)
from rgbconv_cli.kernels.sources import read_kernel
from rgbconv_cli.loading import load_model
from rgbconv_cli.networks.weights import TensorFile, companion
from rgbconv_cli.options.image import ChannelOrder, Preparation
from rgbconv_cli.options.kernel import LAYOUTS, ConvSpec, KernelSpec
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning.layers import CONV_TYPES, Conv
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted, format_shape

# An error offers at most this many names of layers or tensors.
_MOST_OFFERED = 8


def import_layer(model: str, request: Request) -> KernelSpec:
    """Make a kernel from one conv layer of a network, or from one tensor of a weights file."""
    layer_name, *others = request.network.layer or [""]
    if others:
        raise UsageError("a kernel is one layer", f"Give {spell('layer')} once.")
    is_weights_file = model.lower().endswith((".safetensors", ".npz"))
    if is_weights_file:
        request.network.refuse("when the model is itself a weights file", "weights")
        kernel = _from_tensors(TensorFile(model), layer_name)
    else:
        request.conv.refuse("with a network, which knows its own", "layout")
        network = load_model(model, request)
        kernel = _from_network(network, layer_name, request.preparation)
    # A classifier needs an image of one size, but a single conv layer takes any size.
    preparation = replace(kernel.preparation, resize=None, crop=None, resample="bicubic")
    kernel = replace(
        kernel,
        conv=request.conv.overriding(kernel.conv),
        preparation=request.preparation.overriding(preparation),
        description=f"Imported from {os.path.basename(model)}.",
    )
    with located(model):
        if is_weights_file and kernel.conv.conv_transpose:
            kernel = replace(kernel, conv=with_filters_first(kernel.conv))
        build_conv(kernel.conv)  # This checks that the options suit the weights.
    return kernel


def _from_network(network: Network, layer_name: str, stated: Preparation) -> KernelSpec:
    conv = _conv_to_import(network, layer_name)
    if conv.weights is None:
        raise UsageError(
            f"layer {conv.name} has no trained weights",
            f"Add {spell('weights', 'model.safetensors')}.",
        )
    unknown = network.unknown_preprocessing
    if unknown and network.reads_image(conv):
        # A kernel takes any size of image, so only the values must be known.
        unknown._replace(needs_size=False).check(stated.overriding(network.preparation))
    spec = spec_of_layer(conv)
    if spec.padding == "same_lower":
        if spec.stride != (1, 1):
            raise UsageError("a kernel file cannot express SAME_LOWER padding with a stride")
        # Without a stride, this padding is the same for every size of image.
        spec = replace(spec, padding=conv.window.place((1, 1)).sides)
    return KernelSpec(
        name=f"{network.name}.{conv.name}",
        conv=spec,
        preparation=network.preparation if network.reads_image(conv) else Preparation(),
        files=network.files,
    )


def _conv_to_import(network: Network, layer_name: str) -> Conv:
    """Return the named layer, or else the first conv. If it cannot be a kernel, say why not."""
    conv_names = [layer.name for layer in network.layers if layer.type in CONV_TYPES]
    if not layer_name and not conv_names:
        raise UsageError(f"{network.name} has no conv layer, so nothing in it can become a kernel")
    layer = network.layer(layer_name or conv_names[0])
    if conv := network.conv(layer.name):
        return conv
    usable_names = [name for name in conv_names if network.conv(name)]
    if usable_names:
        fix = suggest("", usable_names, listed=_MOST_OFFERED)
    else:
        fix = (
            "This model has none. If it is quantised, import from the model that it was made from."
        )
    raise UsageError(
        f"layer {layer.name}: {network.why_no_conv(layer.name)}; "
        "only a 2-D conv layer with float weights can become a kernel",
        fix,
    )


def _from_tensors(tensors: TensorFile, layer_name: str) -> KernelSpec:
    conv_names = [name for name, shape in tensors.shapes.items() if len(shape) == 4]
    if not layer_name and len(conv_names) != 1:
        raise UsageError(
            f"{tensors.path} has {counted(len(conv_names), 'conv tensor')}; "
            f"name one with {spell('layer')}",
            suggest("", sorted(conv_names), listed=_MOST_OFFERED),
        )
    name = layer_name or conv_names[0]
    if name not in tensors and not name.endswith(".weight"):
        name += ".weight"
    weights = tensors[name]
    if weights.ndim != 4:
        raise UsageError(
            f"'{name}' is {format_shape(weights.shape)}, not a conv's weights",
            suggest(name, conv_names),
        )
    bias_name = companion(name, "bias")
    bias = tuple(tensors[bias_name].ravel().tolist()) if bias_name in tensors else None
    model_name = library.stem(os.path.splitext(tensors.path)[0])
    return KernelSpec(
        name=f"{model_name}.{name.removesuffix('.weight')}",
        conv=ConvSpec(weights=weights, bias=bias),
        files=(tensors.path,),
    )


def convert_kernel(name: str, request: Request) -> KernelSpec:
    """Read a kernel, and rewrite it with the request's scale, channel order and layout."""
    kernel = read_kernel(name)
    layout = request.conv.layout or kernel.conv.layout
    with located(kernel.label):
        spec = kernel.conv
        if request.kernels.normalize:
            spec = normalized(spec)
        spec = scaled(spec, request.kernels.scale)
        build_conv(spec)  # This checks that the weights suit the layout that they came in.
        kernel = replace(kernel, conv=_in_default_layout(spec))
        if "channel_order" in request.preparation.given:
            kernel = _in_channel_order(kernel, request.preparation.channel_order)
        if layout:
            kernel = replace(kernel, conv=_in_layout(kernel.conv, layout))
        build_conv(kernel.conv)  # This checks that they suit the new layout.
    return kernel


def _in_default_layout(spec: ConvSpec) -> ConvSpec:
    """Put the axes of the weights into PyTorch's order."""
    if not spec.layout:
        return spec
    assert spec.weights is not None
    return replace(spec, weights=spec.weights.transpose(LAYOUTS[spec.layout]), layout=None)


def _in_layout(spec: ConvSpec, layout: str) -> ConvSpec:
    """Rewrite weights that are in PyTorch's order. One filter may gain or lose its first axis."""
    weights = spec.weights
    assert weights is not None
    if len(layout) == 4 and weights.ndim == 3:
        weights = weights[np.newaxis]
    elif len(layout) == 3 and weights.ndim == 4 and len(weights) == 1:
        weights = weights[0]
    if len(layout) == weights.ndim:
        weights = weights.transpose(np.argsort(LAYOUTS[layout]))
    return replace(spec, weights=weights, layout=layout)


def _in_channel_order(kernel: KernelSpec, order: ChannelOrder) -> KernelSpec:
    """Rewrite a kernel so that it gives the same result on an image in this channel order."""
    spec, preparation = kernel.conv, kernel.preparation
    if order == preparation.channel_order:
        return kernel
    conv = build_conv(spec)
    if conv.in_channels not in (None, 1, 3):
        raise UsageError(f"it reads {conv.in_channels} channels, so it has no channel order")
    if conv.per_channel:
        spec = replace(spec, bias=_reversed(spec.bias), labels=spec.labels[::-1])
    else:
        weights = spec.weights
        assert weights is not None
        if conv.groups > 1:
            # Groups tie each map to a channel by position, so the maps would change places too.
            # Instead, each filter gets all three slices, with zeros in those that it did not read.
            is_read = np.eye(3, dtype=bool).repeat(conv.filters // 3, axis=0)
            weights = np.where(is_read[..., np.newaxis, np.newaxis], weights, 0)
        weights = weights[..., ::-1, :, :]
        spec = replace(spec, weights=weights, groups=1, given=spec.given - {"groups"})
    preparation = replace(
        preparation,
        channel_order=order,
        mean=_reversed(preparation.mean),
        std=_reversed(preparation.std),
    )
    return replace(kernel, conv=spec, preparation=preparation)


def _reversed(per_channel: tuple[float, ...] | None) -> tuple[float, ...] | None:
    return None if per_channel is None else per_channel[::-1]
