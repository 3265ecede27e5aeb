"""The ways in which a port may read a kernel, fill its border, and finish its sums."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import get_args

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.ending import ABSOLUTE, Ending
from rgbconv_cli.diagnosis.suspects.suspect import UNSTATED, Suspect, WeightEdit
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.kernels.generators import is_generated
from rgbconv_cli.options.kernel import LAYOUTS, ConvSpec, KernelSpec
from rgbconv_cli.planning.geometry import Border
from rgbconv_cli.planning.layers import Activation
from rgbconv_cli.words import counted

RELU = Activation("relu")
RELU6 = Activation("clip", (0, 6))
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
_NARROW_TYPES = ("uint8", "int8", "int16")
_OTHER_MEMORY_ORDERS = ("ohwi", "hwio")  # TensorFlow Lite's and Keras's. PyTorch's is oihw.
_MEMORY_ORDER_COST = 1.2
_SHIFT_ERRORS = (1, 2)  # A port may shift by so many bits too few or too many.
_WINDOW_SIDES = (3, 5, 7, 9, 11, 13, 15)  # Libraries let a Gaussian have any odd window.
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
    fix="Index the weights as [row][column]. From PyTorch to Keras, transpose by (2, 3, 1, 0).",
    cost=1.1,
)
NO_BIAS = Suspect(
    changes={"no_bias": True, "bias": UNSTATED},
    finding="it leaves out the bias",
    fix="Add each filter's bias to its map.",
)


def window_suspects(baseline: Baseline) -> list[Suspect]:
    """Suspect that a formula, such as a Gaussian, fills a window of another size."""
    if not is_generated(baseline.kernel_text):
        return []
    height, width = baseline.conv({}).window.size
    return [
        Suspect(
            changes={"kernel_size": (side, side)},
            finding=f"its kernel has a window of {side}×{side}",
            fix=f"Give it a window of {height}×{width}.",
            stated_by=("kernel_size",),
        )
        for side in _WINDOW_SIDES
        if (side, side) != (height, width)
    ]


def shift_suspects(baseline: Baseline) -> list[Suspect]:
    """Suspect that the port shifts its sums by the wrong number of bits.

    Other factors are found by least squares, but that does not work if the sums wrap around.
    """
    if not baseline.states_integers:
        return []
    given_scales = np.array(baseline.request({}).kernels.scale)
    suspects = []
    for bits, direction in product(_SHIFT_ERRORS, (1, -1)):
        factor = 2.0 ** (bits * direction)
        amount = "few" if factor > 1 else "many"
        suspects.append(
            Suspect(
                changes={"scale": tuple((factor * given_scales).tolist())},
                finding=f"its result is {factor:g} times as large",
                fix=f"It shifts the sums right by {counted(bits, 'bit')} too {amount}.",
            )
        )
    return suspects


def flip_suspects(baseline: Baseline) -> list[Suspect]:
    return [] if _as_written(baseline).flip else [_FLIPPED]


def transposition_suspects(baseline: Baseline) -> list[Suspect]:
    return [] if _as_written(baseline).transpose else [_TRANSPOSED]


def layout_suspects(baseline: Baseline) -> list[Suspect]:
    spec = _as_written(baseline)
    assert spec.weights is not None
    layouts = [layout for layout, axes in LAYOUTS.items() if len(axes) == spec.weights.ndim]
    if not layouts:
        return []
    intended = spec.layout or layouts[0]
    with_other_axes = [
        Suspect(
            changes={"layout": layout},
            finding=f"it reads the weights' axes as {layout}",
            fix=f"They are saved as {intended}: transpose them to {layout} first.",
        )
        for layout in layouts
        if layout != intended
    ]
    return [*with_other_axes, *_memory_order_suspects()]


def _memory_order_suspects() -> Iterator[Suspect]:
    """Suspect a flat array of weights that is written in one order and indexed in another."""
    for other in _OTHER_MEMORY_ORDERS:
        for stored, indexed in [(other, "oihw"), ("oihw", other)]:
            yield Suspect(
                changes={"memory order": WeightEdit(partial(_misindexed, stored, indexed))},
                finding=f"its weights lie in memory as {stored}, but it indexes them as {indexed}",
                fix=f"Transpose them to {indexed} before they are flattened.",
                cost=_MEMORY_ORDER_COST,
            )


def _misindexed(stored: str, indexed: str, weights: Array) -> Array:
    lengths = dict(zip("oihw", weights.shape, strict=True))
    memory = np.einsum(f"oihw->{stored}", weights).ravel()
    as_indexed = memory.reshape([lengths[axis] for axis in indexed])
    return np.ascontiguousarray(np.einsum(f"{indexed}->oihw", as_indexed))


def _as_written(baseline: Baseline) -> ConvSpec:
    assert isinstance(baseline.subject, KernelSpec)
    return baseline.request({}).conv.overriding(baseline.subject.conv)


def border_suspects(baseline: Baseline) -> list[Suspect]:
    intended = baseline.conv({}).border
    fix = f"Done right, {_BORDER_FINDINGS[intended]}."
    return [
        Suspect(changes={"border": border}, finding=_BORDER_FINDINGS[border], fix=fix)
        for border in get_args(Border)
        if border != intended
    ]


def bias_suspects(baseline: Baseline) -> list[Suspect]:
    return [NO_BIAS] if any(baseline.conv({}).bias or ()) else []


def activation_suspects(baseline: Baseline) -> list[Suspect]:
    """List the other activations, and then the narrow types in which a sum may overflow."""
    if baseline.is_input_only:
        return []
    intended = baseline.conv({}).activation
    if intended:
        fix = f"Apply {intended} instead."
    else:
        fix = "Keep the sums as floats, and save them before that."
    states_integers = baseline.states_integers
    suspects = [
        Suspect(
            changes={"activation": activation},
            finding=finding,
            fix=fix,
            cost=cost,
            stated_by=("activation",),
        )
        for activation, (finding, cost) in ACTIVATION_FAULTS.items()
        if activation != intended and not (states_integers and activation and activation.rounds)
    ]
    given = baseline.ending({})
    endings = []
    for dtype, wraps in product(_NARROW_TYPES, (False, True)):
        is_activation_uint8 = dtype == "uint8" and not (wraps or given.activation)
        if states_integers or not is_activation_uint8:
            endings.append(given._replace(dtype=dtype, wraps=wraps))
        if dtype == "uint8" and given.activation != ABSOLUTE:
            endings.append(Ending(ABSOLUTE, dtype, wraps, given.rounding))
    overflows = [_overflow_suspect(other, given, intended) for other in endings if other != given]
    # Saturating can look like ReLU. If the port should wrap, saturating is the likelier fault.
    return [*overflows, *suspects] if given.wraps else [*suspects, *overflows]


def _overflow_suspect(ending: Ending, given: Ending, intended: Activation | None) -> Suspect:
    assert ending.dtype
    changes: dict[str, object] = {"dtype": ending.dtype}
    if given.wraps:
        changes["overflow"] = "saturate"
    if ending.activation != intended:
        changes["activation"] = ending.activation
    if ending.rounding != "even":
        changes["round"] = ending.rounding
    limits = np.iinfo(ending.dtype)
    finding = (
        f"it saturates the result to {ending.dtype}, clipping it to {limits.min}..{limits.max}"
    )
    if ending.wraps:
        changes["overflow"] = "wrap"
        finding = f"its result overflows {ending.dtype} and wraps around"
    cost = 1
    if ending.activation == ABSOLUTE and intended != ABSOLUTE:
        finding = f"it takes the absolute value, and {finding}"
        cost += 1
    return Suspect(
        changes=changes,
        finding=finding,
        fix="Keep the sums in a wider type, or scale them down before they are narrowed.",
        cost=cost,
        stated_by=() if ending.wraps else ("activation",),
    )
