"""A whole test case as a C header: the input, the weights, the geometry and the result."""

from math import prod
from typing import IO

import numpy as np

from rgbconv_cli.engine.maps import Array, Maps, Piece, as_slice
from rgbconv_cli.engine.rounding import signed_bits
from rgbconv_cli.errors import UsageError
from rgbconv_cli.exact.channels_last import in_layout
from rgbconv_cli.exact.filters import as_fraction, is_written_with_a_factor
from rgbconv_cli.exact.inputs import scaled_block
from rgbconv_cli.exact.job import PlacedPool
from rgbconv_cli.exact.typed_maps import ExactMaps, TypedMaps
from rgbconv_cli.output import c_source
from rgbconv_cli.output.text import TextEncoder
from rgbconv_cli.planning.geometry import Sweep
from rgbconv_cli.planning.layers import Activation
from rgbconv_cli.planning.spread import Spread
from rgbconv_cli.results.layer_result import write_pieces
from rgbconv_cli.spelling import spell

_ARGUMENT_NAMES = {"leaky_relu": ("slope",), "clip": ("clip_min", "clip_max")}


def as_test_case(maps: TypedMaps) -> ExactMaps:
    """Return the maps if a C program could compute them from the header, and refuse others."""
    if not isinstance(maps, ExactMaps):
        raise UsageError(
            f"a C header holds an exact test case, but {maps.why_not_exact}",
            f"Use {spell('format', 'hex')} or {spell('format', 'bin')} for the rounded values.",
        )
    job = maps.job
    if not is_written_with_a_factor(job.conv):
        raise UsageError(
            "a C header holds whole weights, but these are not whole numbers",
            "Write them with a factor, as in '[25 50 25]/100'.",
        )
    pools = sum(isinstance(step, PlacedPool) for step in job.steps)
    is_pooled_early = any(isinstance(step, PlacedPool) for step in job.steps[:-1])
    if not job.conv_step or is_pooled_early or len(job.steps) - pools > 1:
        raise UsageError(
            "a C header holds one convolution, then at most one activation and one pool",
            f"Use {spell('format', 'hex')} or {spell('format', 'bin')} for the values alone.",
        )
    return maps


def write_header(file: IO[bytes], maps: ExactMaps, headings: list[str]) -> None:
    """Write the header. The input and the result are written a piece at a time."""
    job, layout = maps.job, maps.output.output_layout
    definitions = [
        c_source.header_start("RGBCONV_TEST_CASE_H", _description(maps)),
        *map(c_source.macros, _macro_groups(maps)),
        c_source.factors(job.filters.factors),
        _weights(maps),
        c_source.biases(job.filters.biases),
    ]
    file.write("".join(definitions).encode())
    for name, values, titles in (("input", _WholeInput(maps), []), ("expected", maps, headings)):
        axes = "[height][width][channel]" if layout == "hwc" else "[channel][height][width]"
        file.write(c_source.array_start(name, values.dtype, prod(values.shape), axes).encode())
        ordered = in_layout(values, layout)
        encoder = TextEncoder(file, c_source.ArrayLayout(), ordered.shape, titles)
        write_pieces(ordered, encoder, None, job.run.threads)
        file.write(c_source.ARRAY_END.encode())
    file.write(c_source.HEADER_END.encode())


class _WholeInput(Maps):
    """The input as the convolution sees it, in the narrowest type that suits its kind."""

    def __init__(self, maps: ExactMaps) -> None:
        self.x = maps.job.x
        self.shape = self.x.shape
        low, high = maps.possible_inputs
        unsigned = [name for name in ("uint8", "uint16") if low >= 0 and high <= np.iinfo(name).max]
        self.dtype = np.dtype(unsigned[0] if unsigned else c_source.signed_type(low, high))

    def fill(self, piece: Piece, out: Array) -> None:
        out[...] = scaled_block(self.x, piece.rows)[as_slice(piece.maps)]


def _description(maps: ExactMaps) -> list[str]:
    """Say in words how the expected values come about."""
    job, output = maps.job, maps.output
    steps = [step.pool.type if isinstance(step, PlacedPool) else str(step) for step in job.steps]
    lines = [
        f"A test case from rgbconv, for {c_source.comment_text(job.run.recipe.title)}.",
        "Each value is factor * sum + bias, where the sum is that of input * weight.",
        "The weights meet the input in the order in which they stand here.",
    ]
    if steps:
        lines.append(f"Then follows {' and then '.join(steps)}.")
    lines.append(f"It is rounded once ({output.round}) to {output.dtype} ({output.overflow}).")
    return lines


def _macro_groups(maps: ExactMaps) -> list[dict[str, int]]:
    job, output = maps.job, maps.output
    assert job.conv_step and job.conv_step.motion
    sides = ("channels", "height", "width")
    groups = [
        {f"input_{side}": size for side, size in zip(sides, job.x.shape, strict=True)},
        {f"output_{side}": size for side, size in zip(sides, maps.shape, strict=True)},
        {
            **_window_macros(job.conv_step.motion),
            "pad_value": int(job.pad_value),
            f"border_{job.conv.border}": 1,
            "groups": job.x.shape[0] // job.filters.weights.shape[1],
        },
        {
            f"layout_{output.output_layout}": 1,
            f"round_{output.round.replace('-', '_')}": 1,
            f"overflow_{output.overflow}": 1,
            "accumulator_bits": signed_bits(*maps.worst_sums),
        },
    ]
    for step in job.steps:
        groups.append(_pool_macros(step) if isinstance(step, PlacedPool) else _activation(step))
    return groups


def _window_macros(motion: Sweep | Spread) -> dict[str, int]:
    rows, columns = motion
    macros = {
        "kernel_height": rows.kernel,
        "kernel_width": columns.kernel,
        "stride_height": rows.stride,
        "stride_width": columns.stride,
        "dilation_height": rows.dilation,
        "dilation_width": columns.dilation,
        **{f"pad_{side}": amount for side, amount in motion.sides._asdict().items()},
    }
    return macros if isinstance(motion, Sweep) else {"transposed": 1, **macros}


def _pool_macros(step: PlacedPool) -> dict[str, int]:
    macros = {step.pool.kind: 1, **_window_macros(step.sweep)}
    if step.pool.kind == "avg":
        macros["counts_padding"] = int(step.pool.count_include_pad)
    return {
        "conv_height": step.sweep.rows.length,
        "conv_width": step.sweep.columns.length,
        **{f"pool_{name}": value for name, value in macros.items()},
    }


def _activation(activation: Activation) -> dict[str, int]:
    macros = {f"activation_{activation.name}": 1}
    names = _ARGUMENT_NAMES.get(activation.name, ())
    for name, argument in zip(names, activation.arguments, strict=True):
        macros |= c_source.fraction_macros(name, as_fraction(argument))
    return macros


def _weights(maps: ExactMaps) -> str:
    weights = c_source.integers(maps.job.filters.weights.astype(np.int64))
    if maps.output.output_layout == "hwc":
        axes = "[filter][height][width][channel in the group]"
        return c_source.array("weights", weights.transpose(0, 2, 3, 1), axes)
    return c_source.array("weights", weights, "[filter][channel in the group][height][width]")
