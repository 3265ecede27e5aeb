"""The ways in which a port may get a network's deeper layers wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.suspects.kernel import ACTIVATION_FAULTS, RELU, RELU6
from rgbconv_cli.diagnosis.suspects.suspect import Suspect
from rgbconv_cli.layers.joins import Add
from rgbconv_cli.layers.linear import Flatten, Linear
from rgbconv_cli.layers.normalization import BatchNorm
from rgbconv_cli.networks.conventions import shifted_by_same, with_eps, with_same_padding
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning.layers import (
    Conv,
    Identity,
    Layer,
    Pointwise,
    Pool,
)

_SAME_PADDING = Suspect(
    changes={"same_padding": True},
    finding="it pads as TensorFlow's 'same' does, which shifts a window at stride 2",
    fix="Pad evenly yourself (ZeroPadding2D), then convolve or pool without padding.",
)
_OTHER_EPS = [
    Suspect(
        changes={"eps": eps},
        finding=f"its batch norm has an eps of {eps}{origin}",
        fix="Pass the eps that the model was trained with.",
    )
    for eps, origin in [(1e-3, ", Keras's default"), (1e-5, ", PyTorch's default"), (1e-4, "")]
]


class _FaultyLayer(NamedTuple):
    layer: Layer
    finding: str
    fix: str


def same_padding_suspects(baseline: Baseline) -> list[Suspect]:
    """Suspect TensorFlow's padding in the whole network, if it would make a difference."""
    return [_SAME_PADDING] if shifted_by_same(baseline.recipe({}).layers) else []


def eps_suspects(baseline: Baseline) -> list[Suspect]:
    """Suspect another eps in all batch norms, if there are any."""
    return _OTHER_EPS if _batch_norm_names(baseline.recipe({}).layers) else []


def faulty_networks(network: Network, layers: Sequence[Layer]) -> Iterator[tuple[Network, Suspect]]:
    """Yield copies of the network, each with one kind of fault in these layers.

    No option gives a fault in only some layers, so the suspects have no settings.
    """

    def located_in(names: list[str], finding: str, fix: str) -> Suspect:
        if names != [layers[-1].name]:
            finding = f"in {', '.join(names)}, {finding}"
        return Suspect(finding=finding, fix=fix)

    padded = shifted_by_same(layers)
    padded_groups = [[name] for name in padded]
    if len(padded) > 1:
        padded_groups.append(padded)
    for names in padded_groups:
        suspect = located_in(names, _SAME_PADDING.finding, _SAME_PADDING.fix)
        yield with_same_padding(network, names), suspect
    if batch_norms := _batch_norm_names(layers):
        for other in _OTHER_EPS:
            suspect = located_in(batch_norms, other.finding, other.fix)
            yield with_eps(network, batch_norms, other.changes["eps"]), suspect
    for layer in layers:
        for faulty, finding, fix in _faulty_layers(layer):
            yield network.with_layers([faulty]), located_in([layer.name], finding, fix)


def _batch_norm_names(layers: Sequence[Layer]) -> list[str]:
    return [layer.name for layer in layers if layer.type == "batchnorm"]


def _faulty_layers(layer: Layer) -> Iterator[_FaultyLayer]:
    skipped = Identity(name=layer.name, sources=layer.sources[:1])
    match layer:
        case BatchNorm():
            fix = "Apply it, or fold it into the conv."
            yield _FaultyLayer(skipped, "it leaves the batch norm out", fix)
        case Pointwise():
            for activation in (None, RELU, RELU6):
                faulty = replace(layer, activation=activation) if activation else skipped
                finding, _ = ACTIVATION_FAULTS[activation]
                yield _FaultyLayer(faulty, finding, f"Apply {layer.activation}.")
        case Add():
            for kept in layer.sources:
                finding = f"it takes only {kept}, and adds nothing"
                fix = "Add the skip connection."
                yield _FaultyLayer(replace(skipped, sources=(kept,)), finding, fix)
        case Flatten():
            flatten = replace(layer, order="hwc" if layer.order == "chw" else "chw")
            fix = f"Transpose to {layer.order} first, or reorder the next layer's weights."
            yield _FaultyLayer(flatten, f"it flattens in the order {flatten.order}", fix)
        case Pool():
            yield from _faulty_pools(layer)
        case Conv() if layer.window.size != (1, 1):
            fix = "Use correlate, as a CNN does."
            yield _FaultyLayer(replace(layer, flip=True), "it flips the kernel", fix)
        case Linear() if layer.weights is not None:
            yield _FaultyLayer(replace(layer, bias=None), "it leaves out the bias", "Add the bias.")
            yield _FaultyLayer(
                replace(layer, weights=layer.weights.reshape(-1, layer.features).T),
                "it reads the weights with their axes swapped",
                "Transpose them: PyTorch saves outputs × inputs, and Keras the reverse.",
            )


def _faulty_pools(pool: Pool) -> Iterator[_FaultyLayer]:
    other = replace(pool, kind="avg" if pool.kind == "max" else "max")
    yield _FaultyLayer(other, f"it pools by {other.kind}", f"Pool by {pool.kind}.")
    if pool.kind == "avg" and pool.window:
        verb = "leaves out" if pool.count_include_pad else "counts"
        yield _FaultyLayer(
            replace(pool, count_include_pad=not pool.count_include_pad),
            f"its average {verb} the padding",
            f"Set count_include_pad={pool.count_include_pad}.",
        )
