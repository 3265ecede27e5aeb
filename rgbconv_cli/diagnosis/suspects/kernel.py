"""The ways in which a port may read a kernel, fill its border, and finish its sums."""

from itertools import product
from typing import get_args

from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, UNSTATED, Suspect, cost_of
from rgbconv_cli.options.kernel import LAYOUTS, ConvSpec
from rgbconv_cli.planning.geometry import Border
from rgbconv_cli.planning.layers import Activation, Conv

RELU = Activation("relu")
RELU6 = Activation("clip", (0, 6))
ABSOLUTE = Activation("abs")
# Each activation with its finding and its cost. Those that cost less than a ReLU are tried only
# where the observed values point to them.
ACTIVATION_FAULTS: dict[Activation | None, tuple[str, float]] = {
    None: ("it applies no activation", 1),
    RELU: ("it applies ReLU, or in another way cuts values off at 0", 1),
    ABSOLUTE: ("it takes the absolute value", 1),
    Activation("uint8"): ("it rounds and clips the result to uint8", 0.8),
    Activation("uint8_floor"): ("it clips the result to uint8, dropping fractions", 1.5),
    Activation("clip", (0, 255)): ("it clips the result to 0..255", 0.9),
    Activation("clip", (0, 1)): ("it clips the result to 0..1", 0.9),
    RELU6: ("it applies ReLU6", 0.9),
}
_BORDER_FINDINGS = {
    "zeros": "it pads with zeros",
    "replicate": "it pads by repeating the edge pixel (OpenCV's REPLICATE, SciPy's nearest)",
    "reflect": "it pads by mirroring about the edge pixel (OpenCV's default, SciPy's mirror)",
    "symmetric": "it pads by mirroring with the edge pixel (OpenCV's REFLECT, SciPy's reflect)",
    "circular": "it pads by wrapping around",
}
_FLIPPED = Suspect(
    changes={"flip": True},
    finding="it flips the kernel (true convolution, as SciPy's convolve)",
    fix="Use correlate, as a CNN does, or flip both axes of the weights.",
)
_TRANSPOSED = Suspect(
    changes={"transpose": True},
    finding="it swaps the kernel's rows and columns",
    fix="Check the weights' transposition: PyTorch to Keras is (2, 3, 1, 0), not .T.",
    cost=1.1,
)
NO_BIAS = Suspect(
    changes={"no_bias": True, "bias": UNSTATED},
    finding="it leaves out the bias",
    fix="Add each filter's bias to its map.",
)


def weight_arrangements(spec: ConvSpec) -> list[tuple[Suspect, ...]]:
    """List each combination of a layout, a flip and a transposition, simplest first."""
    flips = [AS_GIVEN] if spec.flip else [AS_GIVEN, _FLIPPED]
    transpositions = [AS_GIVEN] if spec.transpose else [AS_GIVEN, _TRANSPOSED]
    return sorted(product(_layout_suspects(spec), flips, transpositions), key=cost_of)


def _layout_suspects(spec: ConvSpec) -> list[Suspect]:
    assert spec.weights is not None
    layouts = [layout for layout, axes in LAYOUTS.items() if len(axes) == spec.weights.ndim]
    if not layouts:
        return [AS_GIVEN]
    intended = spec.layout or layouts[0]
    others = [
        Suspect(
            changes={"layout": layout},
            finding=f"it reads the weights' axes as {layout}",
            fix=f"They are saved as {intended}: transpose them to {layout} first.",
        )
        for layout in layouts
        if layout != intended
    ]
    return [AS_GIVEN, *others]


def border_suspects(conv: Conv) -> list[Suspect]:
    fix = f"Done right, {_BORDER_FINDINGS[conv.border]}."
    others = [
        Suspect(changes={"border": border}, finding=_BORDER_FINDINGS[border], fix=fix)
        for border in get_args(Border)
        if border != conv.border
    ]
    return [AS_GIVEN, *others]


def bias_suspects(conv: Conv) -> list[Suspect]:
    return [AS_GIVEN, NO_BIAS] if any(conv.bias or ()) else [AS_GIVEN]


def activation_suspects(conv: Conv) -> list[Suspect]:
    if conv.activation:
        fix = f"Apply {conv.activation} instead."
    else:
        fix = "Keep the sums as floats, and save them before that."
    others = [
        Suspect(changes={"activation": activation}, finding=finding, fix=fix, cost=cost)
        for activation, (finding, cost) in ACTIVATION_FAULTS.items()
        if activation != conv.activation
    ]
    return [AS_GIVEN, *others]
