"""A kernel as Python users hold it, and its conversion to and from the program's own types."""

from dataclasses import replace
from typing import NamedTuple

from rgbconv_cli.commands.kernels.listing import report_kernel
from rgbconv_cli.engine.forward import applied_weights
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.errors import RgbconvError, UsageError, located
from rgbconv_cli.images.read.npy import as_array
from rgbconv_cli.kernels.fields import as_written_weights, read_fields
from rgbconv_cli.kernels.sources import name_after
from rgbconv_cli.loading import only_recipe
from rgbconv_cli.networks.code_references import is_module
from rgbconv_cli.options.image import ChannelOrder, Preparation
from rgbconv_cli.options.kernel import TYPED_TITLE, ConvSpec, KernelSpec
from rgbconv_cli.options.request import read_request
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.geometry import Border, Padding, Pair
from rgbconv_cli.planning.layers import Conv
from rgbconv_cli.records.notebook import as_png

# The fields of a Kernel that are read as the keys of a kernel file are.
_CONV_KEYS = ("bias", "labels", "stride", "padding", "dilation", "groups", "border", "activation")


class Kernel(NamedTuple):
    """A kernel, in the terms of `conv2d`. 2-D weights come as three groups of one filter."""

    name: str
    description: str
    weights: Floats
    bias: Floats | None
    labels: tuple[str, ...]
    stride: Pair
    padding: Padding
    dilation: Pair
    groups: int
    border: Border
    activation: str | None
    channel_order: ChannelOrder
    input: dict[str, object]  # Keyword arguments for `load_image`, the channel order among them.
    per_channel: bool = False  # Whether it gives a filtered picture.
    conv_transpose: bool = False
    output_padding: Pair = (0, 0)

    def _repr_png_(self) -> bytes:
        recipe = only_recipe(read_request({"kernel": as_spec(self)}))
        return as_png(report_kernel(recipe).draw())


def kernel_of(recipe: Recipe) -> Kernel:
    """Return the one conv layer of a recipe as a Kernel."""
    conv = recipe.layers[0]
    assert isinstance(conv, Conv)
    maps = conv.maps_from(conv.in_channels or 3)
    weights, bias = applied_weights(conv, maps)
    return Kernel(
        name=recipe.name,
        description=recipe.network.description,
        weights=weights.copy(),
        bias=None if bias is None else bias.copy(),
        labels=conv.labels,
        stride=conv.window.stride,
        padding=conv.window.padding,
        dilation=conv.window.dilation,
        groups=maps if conv.per_channel else conv.groups,
        border=conv.border,
        activation=conv.activation.spelled_out() if conv.activation else None,
        channel_order=recipe.preparation.channel_order,
        input=recipe.preparation.changes(),
        per_channel=conv.per_channel,
        conv_transpose=conv.is_transposed,
        output_padding=conv.output_padding,
    )


def as_spec(kernel: object) -> KernelSpec:
    """Convert an array of weights, or a Kernel that the user may have changed, to a spec."""
    with located("kernel"):
        if isinstance(kernel, Kernel):
            return _spec_of(kernel)
        if isinstance(kernel, Network):
            raise UsageError("found a Network", "Pass it as in network=model.")
        if is_module(kernel):
            from rgbconv_cli.networks.pytorch.convs import kernel_of_module

            return kernel_of_module(kernel)
        weights = _weights(kernel)
        return KernelSpec(
            name=name_after(weights),
            title=TYPED_TITLE,
            conv=ConvSpec(weights=weights),
            label="kernel",
        )


def _weights(given: object) -> Array:
    try:
        return as_written_weights(as_array(given), "the array")
    except RgbconvError as error:
        fix = "Give a name, a path, a Kernel or weights such as [[1, -1]]."
        raise UsageError(error.problem, fix) from None


def _spec_of(kernel: Kernel) -> KernelSpec:
    return KernelSpec(
        name=str(kernel.name),
        conv=_conv_spec_of(kernel),
        description=str(kernel.description),
        preparation=_preparation_of(kernel),
    )


def _conv_spec_of(kernel: Kernel) -> ConvSpec:
    stated = {name: getattr(kernel, name) for name in _CONV_KEYS}
    if kernel.conv_transpose or kernel.output_padding != (0, 0):
        stated |= {"conv_transpose": kernel.conv_transpose, "output_padding": kernel.output_padding}
    keys = read_fields(stated, ConvSpec.options())
    weights = _weights(kernel.weights)
    spec = replace(ConvSpec.from_values(keys), weights=weights)
    if not kernel.per_channel:
        return spec
    has_a_slice_per_filter = weights.ndim == 4 and weights.shape[1] == 1
    if not has_a_slice_per_filter:
        return replace(spec, groups=1)
    # `kernel_of` has repeated the slice and the bias for each channel. This undoes that.
    slices = weights[:, 0]
    are_slices_equal = (slices == slices[0]).all()
    bias = spec.bias
    if bias and len(set(bias)) == 1:
        bias = bias[:1]
    return replace(
        spec,
        weights=slices[0] if are_slices_equal else slices,
        bias=bias,
        groups=1,
        per_channel=True,
    )


def _preparation_of(kernel: Kernel) -> Preparation:
    if not isinstance(kernel.input, dict | None):
        raise UsageError(f"input: found {type(kernel.input).__name__}, expected a dict")
    keys = {**(kernel.input or {}), "channel_order": kernel.channel_order}
    return Preparation.from_values(read_fields(keys, Preparation.options()))
