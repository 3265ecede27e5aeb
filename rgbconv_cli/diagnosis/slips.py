"""The ways in which a port may get a network's deeper layers wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rgbconv_cli.diagnosis.suspects import ENDINGS, Suspect
from rgbconv_cli.networks.conventions import (
    shifted_by_same,
    with_eps,
    with_same_padding,
)
from rgbconv_cli.options import kinds
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning import layers as types
from rgbconv_cli.planning.layers import Layer

SAME_PADDING = Suspect(
    flags={"same_padding": True},
    words="it pads as TensorFlow's 'same' does, which shifts a window at stride 2",
    fix="Pad evenly yourself (ZeroPadding2D), then convolve or pool without padding.",
)
EPSILONS = {
    eps: Suspect(
        flags={"eps": str(eps)},
        words=f"its batch norm has an eps of {eps}{whose}",
        fix="Pass the eps that the model was trained with.",
    )
    for eps, whose in ((1e-3, ", Keras's default"), (1e-5, ", PyTorch's default"), (1e-4, ""))
}


def slipped(network: Network, layers: Sequence[Layer]) -> Iterator[tuple[Network, Suspect]]:
    """The network with one kind of slip in these layers."""

    def said(suspect: Suspect, names: list[str]) -> Suspect:
        where = "" if names == [layers[-1].name] else f"in {', '.join(names)}, "
        return replace(suspect, flags={}, words=where + suspect.words)

    padded = shifted_by_same(layers)
    for name in padded:
        yield with_same_padding(network, [name]), said(SAME_PADDING, [name])
    if len(padded) > 1:
        yield with_same_padding(network, padded), said(SAME_PADDING, padded)
    if norms := [layer.name for layer in layers if layer.type == "batchnorm"]:
        for eps, suspect in EPSILONS.items():
            yield with_eps(network, norms, eps), said(suspect, norms)
    for layer in layers:
        for changed, words, fix in _slips(layer):
            suspect = Suspect(flags={}, words=words, fix=fix)
            yield network.with_layers([changed]), said(suspect, [layer.name])


def _slips(layer: Layer) -> Iterator[tuple[Layer, str, str]]:
    skipped = types.Identity(name=layer.name, sources=layer.sources[:1])
    match layer:
        case types.BatchNorm():
            yield skipped, "it leaves the batch norm out", "Apply it, or fold it into the conv."
        case types.Pointwise():
            fix = f"Apply {layer.activation}."
            yield skipped, ENDINGS["none"], fix
            for text in ("relu", "clip:0:6"):
                yield replace(layer, activation=kinds.ACTIVATION.parse(text)), ENDINGS[text], fix
        case types.Add():
            for kept in layer.sources:
                words = f"it takes only {kept}, and adds nothing"
                yield replace(skipped, sources=(kept,)), words, "Add the skip connection."
        case types.Flatten():
            other = replace(layer, order="hwc" if layer.order == "chw" else "chw")
            fix = f"Transpose to {layer.order} first, or reorder the next layer's weights."
            yield other, f"it flattens in the order {other.order}", fix
        case types.Pool():
            pool = replace(layer, kind="avg" if layer.kind == "max" else "max")
            yield pool, f"it pools by {pool.kind}", f"Pool by {layer.kind}."
            if layer.kind == "avg" and layer.window:
                counts = not layer.count_include_pad
                words = f"its average {'counts' if counts else 'leaves out'} the padding"
                fix = f"Set count_include_pad={not counts}."
                yield replace(layer, count_include_pad=counts), words, fix
        case types.Conv() if layer.window.size != (1, 1):
            yield replace(layer, flip=True), "it flips the kernel", "Use correlate, as a CNN does."
        case types.Linear() if layer.weights is not None:
            yield replace(layer, bias=None), "it leaves out the bias", "Add the bias."
            fix = "Transpose them: PyTorch saves outputs × inputs, and Keras the reverse."
            words = "it reads the weights with their axes swapped"
            yield replace(layer, weights=layer.weights.reshape(-1, layer.features).T), words, fix
