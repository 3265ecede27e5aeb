"""A kernel and the steps of `--then`, as a network."""

from dataclasses import replace

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.kernels.sources import read_kernel, showing_an_example
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kernel import ConvOptions, KernelSpec, Then
from rgbconv_cli.pipeline.network import Network, connect
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT, Conv, Layer, Magnitude, Pointwise, Pool
from rgbconv_cli.words import format_shape


def load_steps(steps: tuple[Then, ...]) -> list[Layer | KernelSpec]:
    limits.check("steps", len(steps), limits.LAYERS)
    with located("--then"):
        return [read_kernel(step) if isinstance(step, str) else step for step in steps]


def chain(network: Network, steps: list[Layer | KernelSpec], flags: ConvOptions) -> Network:
    """Each layer is named after its step, and the network after them all."""
    (first,) = network.layers
    names, taken = [network.name], {INPUT, ALL_LAYERS}
    edges = replace(flags, given=flags.given & {"padding", "border"})  # They hold throughout.

    def unique(name: str) -> str:
        while name in taken:
            name += "+"
        taken.add(name)
        return name

    layers = [replace(first, name=unique(network.name))]
    network = replace(network, layers=connect(layers), description="")
    for step in steps:
        layer: Layer
        names.append(step.name if isinstance(step, KernelSpec) else _spelled(step))
        if isinstance(step, KernelSpec):
            with showing_an_example(), located(f"--then {step.label or step.name}"):
                network, layer = _fitted(network, replace(step, conv=edges.overriding(step.conv)))
        else:
            layer = step
        layers = [*network.layers, replace(layer, name=unique(names[-1]))]
        network = replace(network, layers=connect(layers))
    return replace(network, name="+".join(names), label="the chain")


def _spelled(layer: Layer) -> str:
    if isinstance(layer, Pool) and layer.window:
        size, stride = (
            format_shape(dict.fromkeys(pair)).replace("×", "x") for pair in layer.window[:2]
        )
        return f"{layer.kind}:{size}" if size == stride else f"{layer.kind}:{size}:{stride}"
    assert isinstance(layer, Pointwise | Magnitude)
    return layer.activation.spelled_out() if isinstance(layer, Pointwise) else layer.type


def _fitted(network: Network, kernel: KernelSpec) -> tuple[Network, Conv]:
    """The kernel's layer, made to suit what comes before it."""
    conv, before = kernel.conv.build(), network.content(network.layers[-1].name)
    network = replace(network, files=network.files + kernel.files)
    weights = conv.weights
    assert weights is not None
    reads_colour = conv.in_channels == 3 and conv.groups == 1 and not conv.per_channel
    if before.kind != "picture":
        if before.maps == 1 and reads_colour:  # As on a grey image, which is repeated.
            conv = replace(conv, weights=weights.sum(1, keepdims=True), in_channels=1)
        return network, conv
    own, stated = network.preparation, kernel.preparation
    for key in sorted(stated.given - {"channel_order"}):
        if getattr(stated, key) != getattr(own, key) and (key in own.given or key in _PER_CHANNEL):
            raise UsageError(
                f"it asks for {key} {getattr(stated, key)}, but the image is not loaded so",
                "Put this kernel first, or write a network file.",
            )
    if conv.in_channels == 3 and stated.channel_order != own.channel_order:
        if not reads_colour:
            raise UsageError(
                f"it is written for {stated.channel_order.upper()}, unlike the first kernel",
                "Rewrite one with `rgbconv kernels convert`.",
            )
        conv = replace(conv, weights=weights[:, ::-1])
    adopted = Preparation.from_values(
        {key: getattr(stated, key) for key in stated.given - {"channel_order"}}
    )
    return replace(network, preparation=adopted.overriding(own)), conv


# Taken over from a later kernel, these would change what the earlier ones see of each channel.
_PER_CHANNEL = ("mean", "std")
