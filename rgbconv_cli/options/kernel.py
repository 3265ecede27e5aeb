"""A conv layer as flags and kernel files describe it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from rgbconv_cli.errors import UsageError
from rgbconv_cli.options import kinds
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kinds import FLOAT32_MAX, Kind
from rgbconv_cli.options.settings import Settings, option, switch
from rgbconv_cli.planning.geometry import Border, Padding, Pair, Window
from rgbconv_cli.planning.layers import (
    ACTIVATIONS,
    Activation,
    Conv,
    Layer,
    Magnitude,
    Pointwise,
    Pool,
)
from rgbconv_cli.words import counted, format_shape

if TYPE_CHECKING:
    from rgbconv_cli.engine.maps import Array

# For each layout, the transposition that puts it into the first one of its rank.
LAYOUTS = {"chw": (0, 1, 2), "hwc": (2, 0, 1), "oihw": (0, 1, 2, 3), "hwio": (3, 2, 0, 1)}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Geometry(Settings):
    padding: Padding = option(
        kinds.PADDING,
        "valid",
        "valid, same, full, N, H,W or TOP,LEFT,BOTTOM,RIGHT. Default: the kernel's, or valid.",
        "PAD",
    )
    border: Border = option(
        kinds.BORDER,
        "zeros",
        "zeros, replicate, reflect, symmetric or circular. Default: the kernel's, or zeros.",
        "KIND",
    )
    stride: Pair = option(kinds.PAIR, (1, 1), "Step of the window: N or H,W. Default: 1.", "H,W")
    dilation: Pair = option(kinds.PAIR, (1, 1), "Step between taps: N or H,W. Default: 1.", "H,W")
    groups: int = option(kinds.COUNT, 1, "Split channels and filters into N groups.", "N")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ConvOptions(Geometry):
    """What flags can say about a conv layer."""

    kernel_size: Pair = option(kinds.PAIR, (3, 3), "Size of random filters. Default: 3.", "H,W")
    layout: str | None = option(
        kinds.LAYOUT, None, "Axes of the weights: chw, hwc, oihw or hwio.", "AXES"
    )
    bias: tuple[float, ...] | None = option(
        kinds.NUMBERS.or_none(), None, "One number, or one per map.", "B"
    )
    no_bias: bool = switch("Leave the bias out.")
    flip: bool = switch("True convolution: flip both spatial axes.")
    transpose: bool = switch("Swap the kernel's rows and columns.")
    per_channel: bool = switch("Keep a 3-D kernel's channel results apart.")
    activation: Activation | None = option(
        kinds.ACTIVATION.or_none(),
        None,
        "relu, leaky_relu, sigmoid, tanh, abs, clip, uint8.",
        "NAME",
        repeats="never",
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ConvSpec(ConvOptions):
    """All of a conv layer. Without `weights` it is untrained, and the rest gives its shape."""

    weights: "Array | None" = None  # As written: 2-D, 3-D or 4-D, in `layout`.
    scale: float = option(kinds.NUMBER, 1.0, "Multiplies the weights.")
    labels: tuple[str, ...] = option(kinds.TEXTS, (), "One label per map.")
    filters: int = option(kinds.COUNT, 1, "How many maps it makes.")
    in_channels: int | None = option(kinds.COUNT, None, "How many channels it must be given.")
    has_bias: bool = False  # Even without numbers for it.

    @classmethod
    def of_layer(cls, conv: Conv) -> "ConvSpec":
        """What builds this layer again."""
        assert conv.weights is not None
        return cls(
            given=frozenset(["padding", "border", "stride", "dilation", "groups"]),
            weights=conv.weights[0, 0] if conv.per_channel else conv.weights,
            bias=None if conv.bias is None else tuple(conv.bias),
            labels=conv.labels,
            padding=conv.window.padding,
            border=conv.border,
            stride=conv.window.stride,
            dilation=conv.window.dilation,
            groups=conv.groups,
            activation=conv.activation,
        )

    def build(self) -> Conv:
        if self.weights is None:
            for name in ("layout", "scale", "transpose", "per_channel"):
                if name in self.given:
                    raise UsageError(f"{name.replace('_', '-')} needs a kernel with weights")
            conv = self._conv(None, self.filters, self.kernel_size, self.in_channels)
        else:
            conv = self._trained(self.weights)
        if conv.filters % self.groups:
            raise UsageError(
                f"{counted(conv.filters, 'filter')} cannot be split into {self.groups} groups",
                "Choose a number of groups that divides the filters and the channels.",
            )
        maps = (conv.in_channels or 1) if conv.per_channel else conv.filters
        if conv.bias and len(conv.bias) not in (1, maps):
            expected = f"1, or {maps} (one per map)" if maps > 1 else "1"
            raise UsageError(f"bias: found {len(conv.bias)} numbers, expected {expected}")
        if conv.labels and len(conv.labels) != maps:
            raise UsageError(f"labels: found {len(conv.labels)}, expected {maps} (one per map)")
        return conv

    def first_filters(self, wanted: int) -> "ConvSpec":
        whole = replace(self, per_channel=False, bias=None).build()
        if wanted == whole.filters:
            return self
        if wanted > whole.filters:
            raise UsageError(f"--filters {wanted}: it has only {counted(whole.filters, 'filter')}")
        if whole.groups > 1:
            raise UsageError("--filters would move the filters of a grouped kernel to other groups")
        assert self.weights is not None
        weights = self.weights[..., :wanted] if self.layout == "hwio" else self.weights[:wanted]
        bias = self.bias[:wanted] if self.bias and len(self.bias) == whole.filters else self.bias
        return replace(self, weights=weights, bias=bias, labels=self.labels[:wanted])

    def rescaled(self, normalize: bool, scales: tuple[float, ...]) -> "ConvSpec":
        spec = self._normalized() if normalize else self
        if len(scales) == 1:
            return replace(spec, scale=spec.scale * scales[0])
        filters = replace(spec, per_channel=False, bias=None).build().filters
        if len(scales) != filters:
            expected = f"1, or {filters} (one per filter)" if filters > 1 else "1"
            raise UsageError(f"--scale: found {len(scales)} numbers, expected {expected}")
        assert spec.weights is not None
        factors = list(scales) if spec.layout == "hwio" else [[[[one]]] for one in scales]
        weights = spec.weights.astype("float64") * factors
        _check_size(weights)
        return replace(spec, weights=weights)

    def _normalized(self) -> "ConvSpec":
        self.build()  # Its errors about the layout come first.
        assert self.weights is not None
        axes = self.layout or {2: "hw", 3: "chw", 4: "oihw"}[self.weights.ndim]
        summed = tuple(
            i for i, axis in enumerate(axes) if axis in ("hw" if self.per_channel else "hwci")
        )
        weights = self.weights.astype("float64")
        sums = weights.sum(summed, keepdims=True)
        if (abs(sums) <= 1e-6 * abs(weights).sum(summed, keepdims=True)).any():
            raise UsageError(
                "--normalize: a filter's weights add up to 0, as an edge kernel's do",
                "Leave it out, or use --scale.",
            )
        return replace(self, weights=weights / sums, scale=1.0, given=self.given - {"scale"})

    def _conv(self, weights: Any, filters: int, size: Pair, channels: int | None) -> Conv:
        bias = None if self.no_bias else self.bias
        is_implied = weights is None and not self.no_bias and "bias" not in self.given
        return Conv(
            weights=weights,
            bias=bias,
            has_bias=bool(bias) or self.has_bias or is_implied,
            filters=filters,
            window=Window(size, self.stride, self.dilation, self.padding),
            border=self.border,
            groups=self.groups,
            in_channels=channels,
            flip=self.flip,
            activation=self.activation,
            labels=self.labels,
        )

    def _trained(self, written: "Array") -> Conv:
        bank = _as_bank(written, self.layout, self.scale)
        if self.transpose:
            bank = bank.swapaxes(2, 3)
        conv = self._conv(bank, len(bank), bank.shape[2:], bank.shape[1] * self.groups)
        actual = {
            "filters": conv.filters,
            "kernel_size": conv.window.size,
            "in_channels": conv.in_channels,
        }
        for name, value in actual.items():
            if name in self.given and getattr(self, name) != value:
                raise UsageError(
                    f"{name} is {getattr(self, name)}, "
                    f"but the weights ({format_shape(written.shape)}) "
                    f"make it {value}",
                    "Check that these are the right weights and the right layout.",
                )
        if written.ndim > 2 and not self.per_channel:
            return conv
        if conv.filters > 1:
            raise UsageError(
                f"--per-channel splits one filter, but there are {conv.filters}", "Add --filters 1."
            )
        if self.groups > 1:
            raise UsageError("groups: these weights already keep each channel apart")
        if written.ndim > 2:
            slices = bank.swapaxes(0, 1)
            return replace(conv, per_channel=True, weights=slices, filters=len(slices), labels=())
        # One slice serves any number of channels, unless a list says how many there are.
        listed = max(len(conv.bias or ()), len(conv.labels))
        return replace(conv, per_channel=True, in_channels=listed if listed > 1 else None)


def _as_bank(written: "Array", layout: str | None, scale: float) -> Any:
    """Float32, filters × channels × height × width."""
    if written.ndim not in (2, 3, 4):
        raise UsageError(
            f"weights: found {written.ndim}-D ({format_shape(written.shape)}), expected 2-D, "
            "3-D or 4-D",
            "Write a single row as [[1, 2, 1]]." if written.ndim == 1 else "",
        )
    if layout:
        fitting = [name for name, axes in LAYOUTS.items() if len(axes) == written.ndim]
        if layout not in fitting:
            raise UsageError(
                f"layout: {layout} is for {len(layout)}-D weights, but these are {written.ndim}-D",
                f"Use {' or '.join(fitting)}." if fitting else "2-D weights take no layout.",
            )
        written = written.transpose(LAYOUTS[layout])
    if scale != 1:
        written = written.astype("float64") * scale
        _check_size(written)
    return written.astype("float32", copy=False).reshape((1, 1, *written.shape)[-4:])


def _check_size(scaled: "Array") -> None:
    if abs(scaled).max() > FLOAT32_MAX:
        raise UsageError("scale: it makes the weights too large for float32")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KernelSpec:
    """What a kernel file holds, whether it came from one or from memory."""

    name: str
    conv: ConvSpec
    description: str = ""
    preparation: Preparation = Preparation()
    title: str = ""  # What slides and sheets call it, if not by its name.
    label: str = ""  # What errors call it, if not by its name.
    files: tuple[str, ...] = ()


# The name of a typed kernel is a checksum, which would mean nothing in a heading.
TYPED_TITLE = "a typed kernel"

_STEP_WORDS = (*ACTIVATIONS, "max:2", "avg:2", "magnitude")
Then = str | KernelSpec | Layer


def _step(value: Any) -> Then:
    """Text that is no activation, pool or magnitude is left to be looked up as a kernel."""
    if isinstance(value, KernelSpec):
        return value
    text = kinds.PATH.parse(value)
    word = text.strip().lower().replace("leaky-", "leaky_").partition(":")[0]
    if word in ACTIVATIONS:
        return Pointwise(activation=kinds.ACTIVATION.read(text, "--then"))
    if word in ("max", "avg"):
        return kinds.POOL.read(text, "--then")
    return Magnitude() if text.strip().lower() == "magnitude" else text


def _steps(value: Any) -> tuple[Then, ...]:
    return tuple(map(_step, value if isinstance(value, list | tuple) else [value]))


def _kernels(value: Any) -> tuple[str | KernelSpec, ...]:
    several = value if isinstance(value, list | tuple) and value else [value]
    return tuple(one if isinstance(one, KernelSpec) else kinds.PATH.parse(one) for one in several)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KernelChoice(Settings):
    kernel: tuple[str | KernelSpec, ...] = option(
        Kind(_kernels, "a name or a path", {}),
        (),
        "A name (sharpen, gaussian:2), a file, or the numbers: '1 2 1; 2 4 2'.",
        "KERNEL",
        short="-k",
        repeats="each",
    )
    then: tuple[Then, ...] = option(
        Kind(_steps, "a kernel, an activation, a pool or magnitude", {}, _STEP_WORDS),
        (),
        "A further step: a kernel, an activation, max:2, avg:2 or magnitude.",
        "STEP",
        repeats="each",
    )
    normalize: bool = switch("Divide each filter of --kernel by its sum.")
    scale: tuple[float, ...] = option(
        kinds.NUMBERS, (1.0,), "Multiply the weights: one number, or one per filter.", "X"
    )
    filters: tuple[int, ...] = option(
        kinds.COUNTS, (), "A kernel's first N filters; alone, N random ones.", "N", repeats="never"
    )
    seed: int = option(kinds.INDEX, 0, "Seed of untrained weights. Default: 0.", "N")
    pool: Pool | None = option(
        kinds.POOL, None, "max:2 or avg:2; max:3:2 sets the stride too.", "KIND:N", repeats="never"
    )
