"""The kernel and the settings that are in force, as the side of the page shows them."""

from dataclasses import replace

from rgbconv_cli.options.kernel import ConvSpec, KernelSpec
from rgbconv_cli.planning.geometry import Sides
from rgbconv_cli.planning.layers import Conv
from rgbconv_cli.web.drawing import Answer, grid
from rgbconv_cli.web.kernels import channels_first, spelled, spelled_weights
from rgbconv_cli.web.scene import Scene
from rgbconv_cli.web.session import Session
from rgbconv_cli.web.state import MOST_EDITED, State
from rgbconv_cli.words import channel_names

_LONGEST_EDITED = 9
_MOST_SLICES = 16


def kernel_in_force(session: Session, scene: Scene, state: State) -> KernelSpec:
    """With the edits and the controls' settings, and its channels first."""
    base, request = session.unedited_kernel(state), scene.request
    if not base:
        base = KernelSpec(name="random", conv=ConvSpec(weights=_conv(scene).weights))
    conv = channels_first(request.conv.overriding(base.conv))
    if conv.no_bias:
        conv = replace(conv, bias=None)
    if state.weights is not None:
        conv = replace(conv, weights=state.weights, scale=state.factor, layout=None)
        labels = conv.labels if len(conv.labels) == scene.run.plan.steps[0].content.maps else ()
        conv = replace(conv, labels=labels)
        base = replace(base, name=f"{base.name}-edited", description="")
    # The file says what the weights are written for, whichever way the image enters.
    order = base.preparation.channel_order
    preparation = replace(request.preparation.overriding(base.preparation), channel_order=order)
    return replace(base, conv=conv, preparation=preparation)


def editor(kernel: KernelSpec, scene: Scene, state: State) -> Answer:
    weights, content = kernel.conv.weights, scene.run.plan.steps[0].content
    assert weights is not None
    bank = weights.reshape((1, 1, *weights.shape)[-4:])
    number = min(state.map or 0, len(bank) - 1)
    slices = bank[number][:_MOST_SLICES]
    names = channel_names(bank.shape[1], kernel.preparation.channel_order)
    is_editable = weights.size <= MOST_EDITED
    # A chain may turn one filtered picture into several maps.
    maps = max(content, scene.step.content, key=lambda one: one.maps if one.kind == "maps" else 1)
    labels = kernel.conv.labels or maps.labels
    return {
        "description": kernel.description,
        "shape": weights.shape,
        "weights": spelled_weights(weights) if is_editable else None,
        "factor": spelled(kernel.conv.scale),
        "filter": number,
        "slices": [
            {
                "name": "each channel" if weights.ndim == 2 else name,
                **grid(plane, slices, _LONGEST_EDITED if is_editable else 0),
            }
            for name, plane in zip(names, slices, strict=False)
        ],
        "maps": [
            f"{index} {labels[index] if index < len(labels) else ''}".strip()
            for index in range(maps.maps if maps.kind == "maps" else 0)
        ],
    }


def kernel_settings(scene: Scene) -> dict[str, str]:
    """Each as its control would be typed."""
    conv = _conv(scene)
    padding = conv.window.padding
    return {
        "padding": _listed(padding) if isinstance(padding, Sides) else padding,
        "border": conv.border,
        "stride": _listed(conv.window.stride),
        "dilation": _listed(conv.window.dilation),
        "bias": _listed(tuple(conv.bias or (0,))),
        "activation": conv.activation.spelled_out() if conv.activation else "none",
        "pool": str(scene.flags.get("pool", "")),
    }


def _conv(scene: Scene) -> Conv:
    conv = scene.run.layers[0]
    assert isinstance(conv, Conv)
    return conv


def _listed(numbers: tuple[float, ...]) -> str:
    return ",".join(map(spelled, numbers[:1] if len(set(numbers)) == 1 else numbers))
