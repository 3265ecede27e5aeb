"""Chains: kernels, activations and pools that run one after another, as a network."""

from collections.abc import Sequence
from dataclasses import replace

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.kernels.building import build_scaled_conv, can_be_normalized, zero_sum_error
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kernel import ConvOptions, KernelSpec, Then
from rgbconv_cli.pipeline.network import Network, connect
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT, Conv, Layer, Pointwise, Pool
from rgbconv_cli.spelling import spell_as_place

# A step whose kernel, if it is one, has been read.
LoadedStep = Layer | KernelSpec

# These options hold for every kernel of a chain. The others hold only for the first.
CHAIN_OPTIONS = frozenset(["padding", "border", "pad_value"])
# If a later kernel could set these, it would change what the earlier steps see of each channel.
_PER_CHANNEL_KEYS = ("mean", "std")


def load_steps(steps: Sequence[Then]) -> list[LoadedStep]:
    """Read the kernels among the steps."""
    limits.check("steps", len(steps), limits.LAYERS)
    loaded = []
    for step in steps:
        if isinstance(step, str):
            from rgbconv_cli.kernels.sources import read_kernel  # This loads NumPy.

            with located(spell_as_place("then")):
                step = read_kernel(step)
        loaded.append(step)
    return loaded


def chain(
    start: Network | None,
    steps: Sequence[LoadedStep],
    options: ConvOptions,
    *,
    normalize: bool = False,
) -> Network:
    """Add the steps after the one layer of `start`, or run them on the image if that is None.

    Each layer is named after its step, and the network after all of them.
    """
    network = Network(name="", label="", layers=())
    names, titles = [], []
    if start:
        (first,) = start.layers
        network = _with_layer(replace(start, layers=()), first, start.name)
        names.append(start.name)
        titles.append(start.title or start.name)
    shared_options = replace(options, given=options.given & CHAIN_OPTIONS)
    for step in steps:
        if isinstance(step, KernelSpec):
            kernel = replace(step, conv=shared_options.overriding(step.conv))
            network = _with_kernel(network, kernel, normalize)
            names.append(kernel.name)
            titles.append(kernel.title or kernel.name)
        else:
            name = _step_name(step)
            network = _with_layer(network, step, name)
            names.append(name)
            titles.append(name)
    return replace(
        network, name="+".join(names), title="+".join(titles), label="the chain", description=""
    )


def check_normalizable(kernels: Sequence[KernelSpec]) -> None:
    """Refuse to normalize a chain in which that would change no kernel."""
    for kernel in kernels:
        with located(kernel.label or kernel.name):
            if can_be_normalized(kernel.conv):
                return
    raise zero_sum_error("the weights of every filter in this chain")


def _step_name(layer: Layer) -> str:
    """Name a step as the user would type it."""
    if isinstance(layer, Pointwise):
        return layer.activation.spelled_out()
    if isinstance(layer, Pool) and layer.window:
        size, stride = _short_size(layer.window.size), _short_size(layer.window.stride)
        return f"{layer.kind}:{size}" if size == stride else f"{layer.kind}:{size}:{stride}"
    return layer.type


def _short_size(size: Pair) -> str:
    height, width = size
    return str(height) if height == width else f"{height}x{width}"


def _with_layer(network: Network, layer: Layer, name: str) -> Network:
    """Add a layer at the end. A name that is taken gets a plus sign."""
    taken = {INPUT, ALL_LAYERS, *(earlier.name for earlier in network.layers)}
    while name in taken:
        name += "+"
    return replace(network, layers=connect([*network.layers, replace(layer, name=name)]))


def _with_kernel(network: Network, kernel: KernelSpec, normalize: bool) -> Network:
    """Add a kernel at the end, fitted to what the steps before it give."""
    place = f"{spell_as_place('then')} {kernel.label or kernel.name}"
    with located(place):
        conv = build_scaled_conv(kernel.conv, normalize=normalize, keep_zero_sums=True)
        preparation = network.preparation
        source = network.content(network.layers[-1].name if network.layers else INPUT)
        if not network.layers:
            preparation = kernel.preparation
        elif source.kind == "picture":
            preparation = _shared_preparation(preparation, kernel.preparation)
            if kernel.preparation.channel_order != preparation.channel_order:
                conv = _for_the_other_order(conv, kernel.preparation.channel_order)
        elif source.maps == 1:
            conv = _for_one_map(conv)
    network = replace(network, preparation=preparation, files=network.files + kernel.files)
    return _with_layer(network, conv, kernel.name)


def _shared_preparation(current: Preparation, wanted: Preparation) -> Preparation:
    """Add what a later kernel asks of the image to what the chain asks so far."""
    keys = sorted(wanted.given - {"channel_order"})
    for key in keys:
        is_settled = key in current.given or key in _PER_CHANNEL_KEYS
        if is_settled and getattr(wanted, key) != getattr(current, key):
            raise UsageError(
                f"it asks for {key} {getattr(wanted, key)}, "
                f"but the steps before it use {getattr(current, key)}",
                "Put this kernel first, or write a network file.",
            )
    return Preparation.from_values({key: getattr(wanted, key) for key in keys}).overriding(current)


def _for_the_other_order(conv: Conv, written_for: str) -> Conv:
    """Swap the red and blue slices of a kernel that is written for the other channel order."""
    if conv.in_channels != 3:
        return conv
    if not _adds_three_channels(conv):
        raise UsageError(
            f"it is written for {written_for.upper()}, unlike the steps before it",
            "Rewrite it with `rgbconv kernels convert`.",
        )
    assert conv.weights is not None
    return replace(conv, weights=conv.weights[:, ::-1], written=None)


def _for_one_map(conv: Conv) -> Conv:
    """Let a colour kernel read one map as it reads a grey image: as three equal channels."""
    if not _adds_three_channels(conv):
        return conv
    assert conv.weights is not None
    return replace(conv, weights=conv.weights.sum(1, keepdims=True), in_channels=1, written=None)


def _adds_three_channels(conv: Conv) -> bool:
    return conv.in_channels == 3 and conv.groups == 1 and not conv.per_channel
