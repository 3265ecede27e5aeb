"""`kernels convert` to raw values, hexadecimal or C: the weights for another program."""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rgbconv_cli.commands.kernels.conversion import convert_kernel
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.rounding import fit
from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.exact.filters import as_fraction, is_whole, split_off_factors
from rgbconv_cli.exact.planes import FloatPlane, FractionPlane
from rgbconv_cli.kernels.building import DEFAULT_AXES, build_scaled_conv
from rgbconv_cli.options.kernel import LAYOUTS, KernelSpec
from rgbconv_cli.options.kinds import FIRST_INEXACT_WHOLE
from rgbconv_cli.options.output import Output
from rgbconv_cli.options.request import Request
from rgbconv_cli.output import c_source
from rgbconv_cli.output.atomic import STDOUT, writing
from rgbconv_cli.output.destination import Destination
from rgbconv_cli.output.hex import hex_lines
from rgbconv_cli.output.protection import protect
from rgbconv_cli.planning.layers import Conv, WrittenWeights
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted

# Multiplying a weight by its factor in float64 errs by less than this.
_PRODUCT_ERROR = 1e-9


class ExportedWeights(NamedTuple):
    """The weights as they were written, and what a program must still do with them."""

    kernel: KernelSpec
    values: Array
    factors: list[Fraction]  # What each filter's sum must be multiplied by.
    overflowed: int


def export_weights(name: str, request: Request) -> ExportedWeights:
    """Write a kernel's weights in the format, the type and the layout that are asked for."""
    output = _checked_output(request.output)
    path = request.output.output or STDOUT
    # The factors are left out of the conversion, so that whole weights stay whole.
    kernel = convert_kernel(name, request.with_values({"normalize": False, "scale": (1.0,)}))
    protect(path, kernel.files)
    with located(kernel.label):
        conv = build_scaled_conv(
            kernel.conv, request.kernels.scale, normalize=request.kernels.normalize
        )
        assert conv.weights is not None
        bank, factors = split_off_factors(conv.written or WrittenWeights(conv.weights))
        overflowed = 0
        if output.is_integer or output.format == "h":
            bank, factors = _whole_weights(bank, factors, output)
            bank, overflowed = _in_integer_type(bank, output)
        else:
            planes = map(_times, bank, factors)
            bank = np.array([plane.values for plane in planes], output.dtype)
            factors = [Fraction(1)] * len(bank)
        exported = ExportedWeights(kernel, _in_its_layout(bank, kernel), factors, overflowed)
        contents = _contents(exported, conv, output.format)
    with writing(path) as file:
        file.write(contents)
    return exported


def _checked_output(asked: Output) -> Output:
    """Find the format, and refuse the options that do not go with it."""
    destination = Destination(replace(asked, output=asked.output or STDOUT))
    output = destination.output
    if destination.folder:
        raise UsageError(
            f"{spell('output', destination.folder)} names no file",
            f"Give one, such as {spell('output', 'weights.hex')}.",
        )
    if output.format != "h":
        output.check_rounding()
    elif "dtype" in output.given and not output.is_integer:
        raise UsageError("a C header holds integers", f"Use {spell('dtype', 'int32')}.")
    elif not output.is_integer:
        output.refuse(f"without {spell('dtype')}", "overflow")
    return output


def _times(taps: Array, factor: Fraction) -> FloatPlane:
    return FloatPlane(taps, _PRODUCT_ERROR).scaled(factor, Fraction(0))


def _whole_weights(
    bank: Array, factors: list[Fraction], output: Output
) -> tuple[Array, list[Fraction]]:
    """Return whole weights, and the factors that remain. A weight is rounded only on request."""
    is_rounded = "round" in output.given
    ones = [Fraction(1)] * len(bank)
    if np.abs(bank).max() >= FIRST_INEXACT_WHOLE:
        raise UsageError("a weight is 2^53 or more, so it may not have been read exactly")
    if is_whole(bank):
        whole = bank.astype(np.int64)
        products = [
            FractionPlane(taps, 1, FIRST_INEXACT_WHOLE).scaled(factor, Fraction(0))
            for taps, factor in zip(whole, factors, strict=True)
        ]
        # A header has a place for the factor. Elsewhere it is multiplied in, if that loses nothing.
        is_lossless = not any(
            (plane.numerators.astype(object) % plane.denominator).any() for plane in products
        )
        if not is_rounded and (output.format == "h" or not is_lossless):
            return whole, factors
        return np.array([plane.rounded(output.round) for plane in products]), ones
    planes = list(map(_times, bank, factors))
    rounded = np.array([plane.rounded(output.round) for plane in planes])
    if not is_rounded and not np.array_equal(rounded, [plane.values for plane in planes]):
        raise UsageError(
            "its weights are not whole numbers times a factor",
            f"To quantise them, add for example {spell('scale', 128)} {spell('round', 'even')}.",
        )
    return rounded, ones


def _in_integer_type(bank: Array, output: Output) -> tuple[Array, int]:
    """Fit whole weights into the type, and count those that overflow. That must be asked for."""
    dtype = output.dtype
    if not output.is_integer:
        dtype = c_source.signed_type(int(bank.min()), int(bank.max()))
    values, overflowed = fit(bank, dtype, output.overflow)
    if overflowed and "overflow" not in output.given:
        raise UsageError(
            f"{dtype} cannot hold {counted(overflowed, 'weight')}: "
            f"they reach from {int(bank.min())} to {int(bank.max())}",
            f"Use a wider {spell('dtype')}, or add {spell('overflow', 'saturate')}.",
        )
    return values, overflowed


def _in_its_layout(bank: Array, kernel: KernelSpec) -> Array:
    """Give filters × channels × height × width the axes that the converted kernel has."""
    assert kernel.conv.weights is not None
    weights = bank.reshape(bank.shape[-kernel.conv.weights.ndim :])
    layout = kernel.conv.layout
    return weights.transpose(np.argsort(LAYOUTS[layout])) if layout else weights


def _contents(exported: ExportedWeights, conv: Conv, format: str) -> bytes:
    values = exported.values
    if format == "bin":
        return values.astype(values.dtype.newbyteorder("<")).tobytes()
    if format == "hex":
        return hex_lines(values)
    kernel = exported.kernel
    height, width = conv.window.size
    assert conv.weights is not None
    sizes = {
        "filters": conv.filters,
        "kernel_channels": conv.weights.shape[1],
        "kernel_height": height,
        "kernel_width": width,
    }
    axes = kernel.conv.layout or DEFAULT_AXES[values.ndim]
    biases = list(map(as_fraction, conv.bias or (0,)))
    title = c_source.comment_text(kernel.title or kernel.name)
    order = kernel.preparation.channel_order.upper()
    parts = [
        c_source.header_start("RGBCONV_WEIGHTS_H", [f"The weights of {title}, for {order}."]),
        c_source.macros(sizes),
        c_source.factors(exported.factors),
        c_source.array("weights", values, f"in the order {axes}"),
        c_source.biases(biases * conv.filters if len(biases) == 1 else biases),
        c_source.HEADER_END,
    ]
    return "".join(parts).encode()
