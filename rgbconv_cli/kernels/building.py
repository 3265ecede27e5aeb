"""From a conv layer as it is written (a ConvSpec) to the layer that runs (a Conv), and back.

A layer without weights is built without NumPy, so that `shapes` starts quickly.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from rgbconv_cli.errors import UsageError
from rgbconv_cli.options.kernel import LAYOUTS, ConvSpec, Geometry
from rgbconv_cli.options.kinds import FLOAT32_MAX
from rgbconv_cli.planning.geometry import Pair, Window
from rgbconv_cli.planning.layers import Conv, WrittenWeights
from rgbconv_cli.spelling import spell, spell_as_place
from rgbconv_cli.words import counted, format_shape

if TYPE_CHECKING:
    from rgbconv_cli.engine.maps import Array, Floats

# The axes of weights that name no layout, by their number of dimensions.
DEFAULT_AXES = {2: "hw", 3: "chw", 4: "oihw"}
# A sum counts as 0 if it is this small next to the weights' sizes: that is float32's rounding.
ZERO_SUM_TOLERANCE = 1e-6


def build_conv(spec: ConvSpec) -> Conv:
    """Make the layer that a spec describes, and check that its parts fit together."""
    conv = _untrained_conv(spec) if spec.weights is None else _trained_conv(spec, spec.weights)
    if conv.filters % spec.groups:
        raise UsageError(
            f"{counted(conv.filters, 'filter')} cannot be split into {spec.groups} groups",
            "Choose a number of groups that divides the filters and the channels.",
        )
    maps = (conv.in_channels or 1) if conv.per_channel else conv.filters
    if conv.bias and len(conv.bias) not in (1, maps):
        expected = f"1, or {maps} (one per map)" if maps > 1 else "1"
        raise UsageError(f"bias: found {len(conv.bias)} numbers, expected {expected}")
    if conv.labels and len(conv.labels) != maps:
        raise UsageError(f"labels: found {len(conv.labels)}, expected {maps} (one per map)")
    if "output_padding" in spec.given and not spec.conv_transpose:
        from rgbconv_cli.planning.conv_transpose import output_padding_error

        raise output_padding_error()
    return conv


def with_filters_first(spec: ConvSpec) -> ConvSpec:
    """Rearrange a transposed convolution's weights, which PyTorch stores with the channels first.

    There they are channels × filters in a group × height × width.
    """
    assert spec.weights is not None
    if spec.weights.ndim != 4:
        raise UsageError(
            f"weights: found {spec.weights.ndim}-D ({format_shape(spec.weights.shape)}), "
            "expected channels × filters × height × width, as PyTorch stores them"
        )
    stored = _as_bank(spec.weights, spec.layout)
    channels, filters_in_group, height, width = stored.shape
    if channels % spec.groups:
        raise UsageError(
            f"{counted(channels, 'channel')} cannot be split into {spec.groups} groups",
            "Choose a number of groups that divides the filters and the channels.",
        )
    by_group = stored.reshape(spec.groups, -1, filters_in_group, height, width).swapaxes(1, 2)
    weights = by_group.reshape(spec.groups * filters_in_group, -1, height, width)
    return replace(spec, weights=weights, layout=None, given=spec.given - {"layout"})


def build_scaled_conv(
    spec: ConvSpec,
    factors: tuple[float, ...] = (1.0,),
    *,
    normalize: bool = False,
    keep_zero_sums: bool = False,
) -> Conv:
    """Make the layer of a kernel that options multiply by factors, or divide by its sums."""
    if not normalize and factors == (1.0,):
        return build_conv(spec)
    divided = normalized(spec, keep_zero_sums=keep_zero_sums) if normalize else spec
    conv, unscaled = build_conv(scaled(divided, factors)), build_conv(spec)
    assert unscaled.weights is not None
    written = unscaled.written or WrittenWeights(unscaled.weights)
    return replace(conv, written=replace(written, is_normalized=normalize, extra_scales=factors))


def spec_as_written(conv: Conv) -> ConvSpec:
    """Describe a layer of a network as `spec_of_layer` does, but keep its scale apart."""
    if not conv.written:
        return spec_of_layer(conv)
    return replace(
        spec_of_layer(replace(conv, weights=conv.written.bank)), scale=conv.written.scale
    )


def spec_of_layer(conv: Conv) -> ConvSpec:
    """Describe a layer that has weights, so that `build_conv` makes it again."""
    assert conv.weights is not None
    return ConvSpec(
        given=frozenset(Geometry.options()),
        weights=conv.weights[0, 0] if conv.per_channel else conv.weights,
        bias=None if conv.bias is None else tuple(conv.bias),
        labels=conv.labels,
        padding=conv.window.padding,
        border=conv.border,
        stride=conv.window.stride,
        dilation=conv.window.dilation,
        groups=conv.groups,
        activation=conv.activation,
        conv_transpose=conv.is_transposed,
        output_padding=conv.output_padding,
    )


def _untrained_conv(spec: ConvSpec) -> Conv:
    for key in ("layout", "scale"):
        if key in spec.given:
            raise UsageError(f"{key} needs a kernel with weights")
    conv = _conv(spec, None, spec.filters, spec.kernel_size, spec.in_channels)
    # As in PyTorch and Keras, a new layer has a bias unless it is told otherwise.
    has_default_bias = not spec.no_bias and "bias" not in spec.given
    return replace(conv, has_bias=True) if has_default_bias else conv


def _trained_conv(spec: ConvSpec, written: "Array") -> Conv:
    unscaled = _as_bank(written, spec.layout)
    if spec.transpose:
        unscaled = unscaled.swapaxes(2, 3)
    bank = _scaled_float32(unscaled, spec.scale)
    filters, channels_per_group, height, width = bank.shape
    in_channels = channels_per_group * spec.groups
    sizes = {"filters": filters, "kernel_size": (height, width), "in_channels": in_channels}
    for key, size in sizes.items():
        if key in spec.given and getattr(spec, key) != size:
            raise UsageError(
                f"{key} is {getattr(spec, key)}, "
                f"but the weights ({format_shape(written.shape)}) make it {size}",
                "Check that these are the right weights and the right layout.",
            )
    conv = _conv(spec, bank, filters, (height, width), in_channels)
    if bank is not unscaled:
        conv = replace(conv, written=WrittenWeights(unscaled, spec.scale))
    if written.ndim == 2 or spec.per_channel:
        return _with_channels_apart(conv, bank, has_one_slice=written.ndim == 2)
    return conv


def _conv(
    spec: ConvSpec, bank: "Floats | None", filters: int, size: Pair, in_channels: int | None
) -> Conv:
    bias = None if spec.no_bias else spec.bias
    window = Window(size, spec.stride, spec.dilation, spec.padding)
    layer_class = Conv
    if spec.conv_transpose:
        from rgbconv_cli.planning.conv_transpose import ConvTranspose, check_transposed

        check_transposed(window, spec.output_padding, spec.border)
        layer_class = ConvTranspose
    return layer_class(
        weights=bank,
        bias=bias,
        has_bias=bool(bias) or spec.has_bias,
        filters=filters,
        window=window,
        output_padding=spec.output_padding,
        border=spec.border,
        pad_value=spec.pad_value if spec.border == "zeros" else 0.0,
        groups=spec.groups,
        in_channels=in_channels,
        flip=spec.flip,
        activation=spec.activation,
        labels=spec.labels,
    )


def _with_channels_apart(conv: Conv, bank: "Floats", *, has_one_slice: bool) -> Conv:
    """Turn one filter into a layer that gives a map for each channel, and does not add them."""
    if conv.filters > 1:
        raise UsageError(
            f"{spell('per_channel')} splits one filter, but there are {conv.filters}",
            f"Add {spell('filters', 1)}.",
        )
    if conv.groups > 1:
        raise UsageError(
            "groups: these weights already filter each channel separately",
            "Leave the groups out, or write the weights as filters × channels × height × width.",
        )
    if has_one_slice:
        # It serves any number of channels, unless a list of biases or labels gives their number.
        listed = max(len(conv.bias or ()), len(conv.labels))
        return replace(conv, per_channel=True, in_channels=listed if listed > 1 else None)
    slices = bank.swapaxes(0, 1)
    if conv.written:
        conv = replace(conv, written=replace(conv.written, bank=conv.written.bank.swapaxes(0, 1)))
    return replace(conv, per_channel=True, weights=slices, filters=len(slices), labels=())


def _as_bank(written: "Array", layout: str | None) -> "Array":
    """Return the weights as filters × channels × height × width."""
    if written.ndim not in DEFAULT_AXES:
        raise UsageError(
            f"weights: found {written.ndim}-D ({format_shape(written.shape)}), expected 2-D, "
            "3-D or 4-D",
            "Write a single row as [[1, 2, 1]]."
            if written.ndim == 1
            else "Write at most filters × channels × height × width, such as [[[[1, 2, 1]]]].",
        )
    weights = written
    if layout:
        fitting = [name for name in LAYOUTS if len(name) == written.ndim]
        if layout not in fitting:
            raise UsageError(
                f"layout: {layout} is for {len(layout)}-D weights, but these are {written.ndim}-D",
                f"Use {' or '.join(fitting)}." if fitting else "2-D weights take no layout.",
            )
        weights = weights.transpose(LAYOUTS[layout])
    missing_axes = (1,) * (4 - weights.ndim)
    return weights.reshape(missing_axes + weights.shape)


def _scaled_float32(weights: "Array", scale: float) -> "Floats":
    """Multiply the scale in. Float32 weights without a scale are returned themselves."""
    if scale != 1:
        weights = weights.astype("float64") * scale
        _check_fits_float32(weights)
    return weights.astype("float32", copy=False)


def _check_fits_float32(scaled_weights: "Array") -> None:
    if abs(scaled_weights).max() > FLOAT32_MAX:
        raise UsageError("scale: it makes the weights too large for float32")


def first_filters(spec: ConvSpec, wanted: int) -> ConvSpec:
    """Keep the first filters of a bank, with their biases and labels."""
    filters = _count_filters(spec)
    if wanted == filters:
        return spec
    if wanted > filters:
        raise UsageError(f"{spell('filters', wanted)}: it has only {counted(filters, 'filter')}")
    if spec.groups > 1:
        raise UsageError(
            f"{spell('filters')} would move the filters of a grouped kernel to other groups"
        )
    assert spec.weights is not None
    weights = spec.weights.take(range(wanted), axis=_axes(spec).index("o"))
    bias = spec.bias
    if bias and len(bias) == filters:
        bias = bias[:wanted]
    return replace(spec, weights=weights, bias=bias, labels=spec.labels[:wanted])


def scaled(spec: ConvSpec, factors: tuple[float, ...]) -> ConvSpec:
    """Multiply the weights by one factor, or each filter by its own."""
    if len(factors) == 1:
        return replace(spec, scale=spec.scale * factors[0])
    filters = _count_filters(spec)
    if len(factors) != filters:
        expected = f"1, or {filters} (one per filter)" if filters > 1 else "1"
        raise UsageError(
            f"{spell_as_place('scale')}: found {len(factors)} numbers, expected {expected}"
        )
    assert spec.weights is not None
    weights = spec.weights.astype("float64")
    filters_last = weights.swapaxes(_axes(spec).index("o"), -1)  # This is a view of `weights`.
    filters_last *= factors
    _check_fits_float32(weights)
    return replace(spec, weights=weights)


def normalized(spec: ConvSpec, *, keep_zero_sums: bool = False) -> ConvSpec:
    """Divide each filter by its sum. A filter that adds up to 0 is refused, or kept as it is."""
    sums, is_zero = _filter_sums(spec)
    if is_zero.any() and not keep_zero_sums:
        raise zero_sum_error("a filter's weights")
    if is_zero.all():
        return spec
    import numpy as np  # It is loaded already, since there are weights.

    assert spec.weights is not None
    written = spec.weights.astype("float64")
    # A filter that is kept must keep the kernel's scale. In the others, that scale cancels.
    weights = np.divide(written, sums, out=written * spec.scale, where=~is_zero)
    return replace(spec, weights=weights, scale=1.0, given=spec.given - {"scale"})


def can_be_normalized(spec: ConvSpec) -> bool:
    """Tell whether there are weights, and at least one filter that does not add up to 0."""
    if spec.weights is None:
        return False
    _, is_zero = _filter_sums(spec)
    return not is_zero.all()


def zero_sum_error(which_weights: str) -> UsageError:
    """Make the error for weights that cannot be divided by their sum."""
    return UsageError(
        f"{spell_as_place('normalize')}: {which_weights} add up to 0, as an edge kernel's do",
        f"Leave it out, or use a factor such as {spell('scale', 0.25)}.",
    )


def _filter_sums(spec: ConvSpec) -> "tuple[Array, Array]":
    """Return each filter's sum and whether it is 0, in shapes that broadcast over the weights."""
    build_conv(spec)  # This reports weights that do not suit their layout.
    assert spec.weights is not None
    summed_letters = "hw" if spec.per_channel else "hwci"
    summed = tuple(axis for axis, letter in enumerate(_axes(spec)) if letter in summed_letters)
    weights = spec.weights.astype("float64")
    sums = weights.sum(summed, keepdims=True)
    return sums, abs(sums) <= ZERO_SUM_TOLERANCE * abs(weights).sum(summed, keepdims=True)


def _count_filters(spec: ConvSpec) -> int:
    return build_conv(replace(spec, per_channel=False, bias=None)).filters


def _axes(spec: ConvSpec) -> str:
    """Return a letter for each axis of the written weights, such as "oihw"."""
    assert spec.weights is not None
    return spec.layout or DEFAULT_AXES[spec.weights.ndim]
