"""A network as another framework's defaults would run it."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from rgbconv_cli.errors import UsageError
from rgbconv_cli.layers.normalization import BatchNorm
from rgbconv_cli.networks.external.layer import ExternalLayer
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning.geometry import Sides, Window
from rgbconv_cli.planning.layers import Conv, Layer, Pool
from rgbconv_cli.spelling import spell, spell_as_place

_WindowedLayer = Conv | Pool | ExternalLayer


def with_conventions(network: Network, same_padding: bool, eps: float | None) -> Network:
    """Change the padding or the eps of every layer that has one."""
    names = {layer.name for layer in network.layers}
    if eps and not any(layer.type == "batchnorm" for layer in network.layers):
        raise UsageError(
            f"{spell_as_place('eps')}: {network.name} has no batch norm, "
            "or it was merged into its conv layers",
            "Leave it out.",
        )
    if same_padding:
        if not any(map(_window_padded_by_pixels, network.layers)):
            raise UsageError(
                f"{spell_as_place('same_padding')}: "
                f"no layer of {network.name} pads by a number of pixels",
                "Leave it out.",
            )
        network = with_same_padding(network, names)
        if unchanged := [layer.name for layer in network.layers if _window_padded_by_pixels(layer)]:
            note = (
                f"{spell('same_padding')} cannot change these dilated layers of {network.name}: "
                + ", ".join(unchanged)
            )
            network = replace(network, notes=(*network.notes, note))
    return with_eps(network, names, eps) if eps else network


def with_same_padding(network: Network, names: Collection[str]) -> Network:
    """Pad the named layers as TensorFlow's `same` does, where they pad by a number of pixels."""
    changed = []
    for layer in network.layers:
        window = _window_padded_by_pixels(layer)
        if window and layer.name in names and network.runner.can_pad_same(layer):
            assert isinstance(layer, _WindowedLayer)
            changed.append(replace(layer, window=window._replace(padding="same", ceil_mode=False)))
    return replace(network.with_layers(changed), runner=network.runner.with_same_padding(changed))


def with_eps(network: Network, names: Collection[str], eps: float) -> Network:
    """Set the eps of the named batch norms."""
    norms = [layer for layer in network.layers if layer.name in names and layer.type == "batchnorm"]
    changed = [replace(layer, eps=eps) for layer in norms if isinstance(layer, BatchNorm)]
    return replace(network.with_layers(changed), runner=network.runner.with_eps(norms, eps))


def shifted_by_same(layers: Sequence[Layer]) -> list[str]:
    """Name the layers whose windows `same` padding may move: the padded ones with a stride."""
    return [
        layer.name
        for layer in layers
        if (window := _window_padded_by_pixels(layer)) and window.stride != (1, 1)
    ]


def _window_padded_by_pixels(layer: Layer) -> Window | None:
    """Return a layer's window, if it pads by a number of pixels as PyTorch's layers do."""
    window = layer.window if isinstance(layer, _WindowedLayer) else None
    if window and isinstance(window.padding, Sides) and any(window.padding):
        return window
    return None
