"""The options that choose kernels and describe a conv layer, as flags and as keys of a file.

A `KernelSpec` is a kernel as it was written, and its `ConvSpec` holds the weights and geometry.
`kernels/building.py` turns that into the `Conv` layer that runs.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from rgbconv_cli.options import kinds
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.settings import Group, Settings, option, switch
from rgbconv_cli.planning.geometry import Border, Padding, Pair
from rgbconv_cli.planning.layers import (
    ACTIVATIONS,
    Activation,
    Layer,
    Magnitude,
    Pointwise,
    Pool,
)
from rgbconv_cli.spelling import spell_as_place

if TYPE_CHECKING:
    from rgbconv_cli.engine.maps import Array

# For each layout of weights, the transposition that gives PyTorch's layout: chw or oihw.
LAYOUTS = {
    "chw": (0, 1, 2),
    "hwc": (2, 0, 1),
    "oihw": (0, 1, 2, 3),
    "hwio": (3, 2, 0, 1),
    "ohwi": (0, 3, 1, 2),
}

OUTPUT_PADDING = kinds.POSITION._replace(
    expected="N or H,W, whole numbers from 0 up",
    schema={"anyOf": [kinds.INDEX.schema, {"type": ["array", "string"]}]},
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Geometry(Settings):
    """How a window moves over its input."""

    padding: Padding = option(
        kinds.PADDING,
        "valid",
        "valid (no padding), same, full, or pixels: N, H,W or TOP,LEFT,BOTTOM,RIGHT. Default: "
        "valid, unless the kernel has its own.",
        "PAD",
    )
    border: Border = option(
        kinds.BORDER,
        "zeros",
        "What fills the padding: zeros, replicate, reflect, symmetric or circular. Default: "
        "zeros, unless the kernel has its own.",
        "KIND",
    )
    stride: Pair = option(
        kinds.PAIR, (1, 1), "The step of the window: N or H,W. Default: 1.", "H,W"
    )
    dilation: Pair = option(
        kinds.PAIR,
        (1, 1),
        "The distance between the pixels that a filter reads: N or H,W. Default: 1.",
        "H,W",
    )
    groups: int = option(kinds.COUNT, 1, "Split the channels and the filters into N groups.", "N")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ConvOptions(Geometry):
    """The options that change a conv layer, whichever kernel it comes from."""

    conv_transpose: bool = switch(
        "Do a transposed convolution, in which the stride enlarges the image."
    )
    output_padding: Pair = option(
        OUTPUT_PADDING,
        (0, 0),
        "Add rows and columns at the end of a transposed convolution's output.",
        "H,W",
    )
    kernel_size: Pair = option(
        kinds.PAIR,
        (3, 3),
        "The size of random filters (default: 3), or of a formula such as gaussian:1.",
        "H,W",
    )
    layout: str | None = option(
        kinds.LAYOUT,
        None,
        "The order of the weights' axes: chw, hwc, oihw (PyTorch), hwio (Keras) or ohwi "
        "(TensorFlow Lite).",
        "AXES",
    )
    bias: tuple[float, ...] | None = option(
        kinds.WRITTEN_NUMBERS.or_none(), None, "Add one number, or one for each filter: 1,0.", "B"
    )
    pad_value: float = option(
        kinds.WRITTEN_NUMBER,
        0.0,
        "Fill the padding with this value instead of 0, such as a zero point.",
        "X",
    )
    no_bias: bool = switch("Leave the bias out.")
    flip: bool = switch(
        "Flip the kernel both ways, for a true convolution. A CNN does not flip it."
    )
    transpose: bool = switch("Swap the kernel's rows and columns.")
    per_channel: bool = switch("Give one map for each channel, instead of their sum.")
    activation: Activation | None = option(
        kinds.ACTIVATION.or_none(),
        None,
        "The activation function, such as relu, leaky_relu, sigmoid, tanh, abs or clip.",
        "NAME",
        repeats="never",
    )

    def overriding(self, base: Group) -> Group:
        # A transposed convolution reads nothing beyond the edge, so a kernel's border is dropped.
        if self.conv_transpose and isinstance(base, Geometry):
            base = replace(base, border="zeros", given=base.given - {"border"})
        return super().overriding(base)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ConvSpec(ConvOptions):
    """A conv layer as it is written. Without `weights` it is untrained, and has only a shape."""

    weights: "Array | None" = None  # As written: 2-D, 3-D or 4-D, in `layout`.
    scale: float = option(kinds.WRITTEN_NUMBER, 1.0, "Multiplies the weights.")
    labels: tuple[str, ...] = option(kinds.TEXTS, (), "One label per map.")
    filters: int = option(kinds.COUNT, 1, "How many maps it makes.")
    in_channels: int | None = option(kinds.COUNT, None, "How many channels it must be given.")
    has_bias: bool = False  # True if it has a bias even though `bias` gives no numbers.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KernelSpec:
    """A kernel as it is written: in a file, as a formula, as typed numbers or in Python."""

    name: str
    conv: ConvSpec
    description: str = ""
    preparation: Preparation = Preparation()
    title: str = ""  # What slides and sheets call it, if not by its name.
    label: str = ""  # What errors call it, if not by its name.
    files: tuple[str, ...] = ()  # What it was read from, and so must not be overwritten.


# The name of a typed kernel is a checksum, which would mean nothing in a heading.
TYPED_TITLE = "a typed kernel"

_STEP_WORDS = (*ACTIVATIONS, "max:2", "avg:2", "magnitude")
# A step of a chain: the name of a kernel, a kernel that has been read, or a layer without weights.
Then = str | KernelSpec | Layer


def _step(value: Any) -> Then:
    """Parse an activation, a pool or magnitude. Other text is kept, to be read as a kernel."""
    if isinstance(value, KernelSpec):
        return value
    text = kinds.PATH.parse(value)
    word = text.strip().lower().replace("leaky-", "leaky_").partition(":")[0]
    if word in ACTIVATIONS:
        return Pointwise(activation=kinds.ACTIVATION.read(text, spell_as_place("then")))
    if word in ("max", "avg"):
        return kinds.POOL.read(text, spell_as_place("then"))
    return Magnitude() if text.strip().lower() == "magnitude" else text


def _steps(value: Any) -> tuple[Then, ...]:
    return tuple(map(_step, value if isinstance(value, list | tuple) else [value]))


def _kernels(value: Any) -> tuple[str | KernelSpec, ...]:
    kernels = value if isinstance(value, list | tuple) and value else [value]
    return tuple(
        kernel if isinstance(kernel, KernelSpec) else kinds.PATH.parse(kernel) for kernel in kernels
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KernelChoice(Settings):
    """The options that say which kernels run, and what follows them."""

    kernel: tuple[str | KernelSpec, ...] = option(
        Kind(_kernels, "a name or a path", {}),
        (),
        "A name (sharpen, gaussian:2), a file, a picture, or numbers: '1 2; 3 4'. "
        "Several filters are nested lists: filters × channels × height × width.",
        "KERNEL",
        short="-k",
        repeats="each",
    )
    then: tuple[Then, ...] = option(
        Kind(_steps, "a kernel, an activation, a pool or magnitude", {}, _STEP_WORDS),
        (),
        "Add a step: a kernel, an activation, a pool such as max:2, or magnitude. You can repeat "
        "it.",
        "STEP",
        repeats="each",
    )
    normalize: bool = switch(
        "Divide each filter by the sum of its weights. This holds for every kernel of a chain."
    )
    scale: tuple[float, ...] = option(
        kinds.WRITTEN_NUMBERS,
        (1.0,),
        "Multiply the weights by one number, or by one for each filter.",
        "X",
    )
    filters: tuple[int, ...] = option(
        kinds.COUNTS,
        (),
        "Use N random filters. With --kernel, use its first N filters.",
        "N",
        repeats="never",
    )
    seed: int = option(kinds.INDEX, 0, "The seed of random weights. Default: 0.", "N")
    pool: Pool | None = option(
        kinds.POOL,
        None,
        "Max or average pooling, with or without a kernel: max:2, avg:2. max:3:2 has stride 2.",
        "KIND:N",
        repeats="never",
    )
