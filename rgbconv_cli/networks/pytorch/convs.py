"""A PyTorch convolution as one of rgbconv's own conv layers."""

import numpy as np
import torch
from torch import nn

from rgbconv_cli.errors import UsageError
from rgbconv_cli.kernels.building import spec_of_layer, with_filters_first
from rgbconv_cli.networks.pytorch.evaluation import refuse_without_values
from rgbconv_cli.networks.pytorch.tracing import is_plain_conv
from rgbconv_cli.networks.pytorch.windows import padding_of, pair
from rgbconv_cli.options.kernel import ConvSpec, KernelSpec
from rgbconv_cli.planning.geometry import Border, Window
from rgbconv_cli.planning.layers import Conv
from rgbconv_cli.spelling import spell


def conv_of_tensors(
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    *,
    groups: int,
    window: Window | None = None,
    border: Border = "zeros",
) -> Conv:
    """Make a conv layer. Its weights may share their memory with the tensor."""
    return Conv(
        weights=np.asarray(weight.float().numpy(force=True)),
        bias=None if bias is None else tuple(bias.tolist()),
        has_bias=bias is not None,
        filters=len(weight),
        window=window or Window(pair(weight.shape[2:])),
        border=border,
        groups=groups,
        in_channels=weight.shape[1] * groups,
    )


def conv_of_module(module: nn.Conv2d) -> Conv:
    """Make a conv layer that has the weights, the bias and the geometry of an `nn.Conv2d`."""
    window = Window(
        size=pair(module.kernel_size),
        stride=pair(module.stride),
        dilation=pair(module.dilation),
        padding=padding_of(module.padding),
    )
    return conv_of_tensors(
        module.weight, module.bias, groups=module.groups, window=window, border=module.padding_mode
    )


def kernel_of_module(module: nn.Module) -> KernelSpec:
    """Make a kernel of an `nn.Conv2d` or an `nn.ConvTranspose2d`, and refuse any other module."""
    class_name = type(module).__name__
    refuse_without_values(module)
    if type(module) is nn.ConvTranspose2d:
        return KernelSpec(name=class_name, conv=_transposed_spec(module), label="kernel")
    if not is_plain_conv(module):
        raise UsageError(
            f"a {class_name} does not compute what an nn.Conv2d does",
            f"Pass it as {spell('network')}.",
        )
    spec = spec_of_layer(conv_of_module(module))
    return KernelSpec(name=class_name, conv=spec, label="kernel")


def _transposed_spec(module: nn.ConvTranspose2d) -> ConvSpec:
    as_stored = ConvSpec(
        weights=np.asarray(module.weight.float().numpy(force=True)),
        bias=None if module.bias is None else tuple(module.bias.tolist()),
        conv_transpose=True,
        stride=pair(module.stride),
        padding=padding_of(module.padding),
        output_padding=pair(module.output_padding),
        dilation=pair(module.dilation),
        groups=module.groups,
    )
    return with_filters_first(as_stored)
