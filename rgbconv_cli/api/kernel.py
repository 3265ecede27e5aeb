"""A kernel as Python users hold it, and the way from there back into the program."""

from dataclasses import replace
from typing import NamedTuple

from rgbconv_cli.commands.kernels import view_kernel
from rgbconv_cli.engine.forward import applied_weights
from rgbconv_cli.engine.maps import Floats
from rgbconv_cli.errors import RgbconvError, UsageError, located
from rgbconv_cli.images.read.npy import as_array
from rgbconv_cli.kernels.fields import as_weights, read_fields
from rgbconv_cli.kernels.sources import name_after
from rgbconv_cli.loading import only_recipe
from rgbconv_cli.options.image import ChannelOrder, Preparation
from rgbconv_cli.options.kernel import ConvSpec, KernelSpec
from rgbconv_cli.options.request import read_request
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.geometry import Border, Padding, Pair
from rgbconv_cli.planning.layers import Conv
from rgbconv_cli.records.notebook import as_png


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

    def _repr_png_(self) -> bytes:
        return as_png(view_kernel(only_recipe(read_request({"kernel": as_spec(self)}))).draw())


def kernel_of(recipe: Recipe) -> Kernel:
    conv, how = recipe.layers[0], recipe.preparation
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
        activation=conv.activation and conv.activation.spelled_out(),
        channel_order=how.channel_order,
        input=how.changes(),
        per_channel=conv.per_channel,
    )


def as_spec(kernel: object) -> KernelSpec:
    """Of a Kernel, perhaps changed since it was loaded; or of an array of weights."""
    with located("kernel"):
        if isinstance(kernel, Kernel):
            return _spec_of(kernel)
        if isinstance(kernel, Network):
            raise UsageError("found a Network", "Pass it as network=.")
        weights = _weights(kernel)
        return KernelSpec(
            name=name_after(weights),
            conv=ConvSpec(weights=weights),
            label="kernel",
        )


def _weights(given: object) -> Floats:
    try:
        return as_weights(as_array(given), "the array")
    except RgbconvError as error:
        fix = "Give a name, a path, a Kernel or weights such as [[1, -1]]."
        raise UsageError(error.problem, fix) from None


def _spec_of(kernel: Kernel) -> KernelSpec:
    names = ("bias", "labels", "stride", "padding", "dilation", "groups", "border", "activation")
    keys = read_fields({name: getattr(kernel, name) for name in names}, ConvSpec.options())
    spec = replace(ConvSpec.from_values(keys), weights=(weights := _weights(kernel.weights)))
    if kernel.per_channel and weights.ndim == 4 and weights.shape[1] == 1:
        is_one_slice = (weights == weights[0]).all()
        weights = weights[0, 0] if is_one_slice else weights[:, 0]
        bias = spec.bias[:1] if spec.bias and len(set(spec.bias)) == 1 else spec.bias
        spec = replace(spec, weights=weights, bias=bias, groups=1, per_channel=True)
    elif kernel.per_channel:
        spec = replace(spec, groups=1)
    if not isinstance(kernel.input, dict | None):
        raise UsageError(f"input: found {type(kernel.input).__name__}, expected a dict")
    how = {**(kernel.input or {}), "channel_order": kernel.channel_order}
    preparation = Preparation.from_values(read_fields(how, Preparation.options()))
    return KernelSpec(
        name=str(kernel.name),
        conv=spec,
        description=str(kernel.description),
        preparation=preparation,
    )
