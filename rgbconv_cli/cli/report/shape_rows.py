"""The cells of the tables of `shapes`, for the terminal and for every other format."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from rgbconv_cli.planning.plan import Plan, Step
from rgbconv_cli.words import format_shape, printable

if TYPE_CHECKING:
    from rgbconv_cli.commands.shapes import Shapes

_BYTE_UNITS = ("kB", "MB", "GB", "TB", "PB", "EB")

TableCell = str | int


class Bytes(int):
    """An amount of memory. People read it with a unit, and programs as a plain number."""


class ShapeTable(NamedTuple):
    """A table before it is laid out. A header may have a second line."""

    headers: tuple[str, ...]
    rows: list[tuple[TableCell, ...]]
    total: tuple[TableCell, ...] | None = None
    text_columns: tuple[int, ...] = (0,)
    legend: str = ""


def cell_text(cell: TableCell) -> str:
    """Write a cell for people.

    >>> cell_text(1792), cell_text(Bytes(40)), cell_text(Bytes(3_211_264))
    ('1,792', '40 B', '3.2 MB')
    """
    if isinstance(cell, str):
        return cell
    if not isinstance(cell, Bytes):
        return f"{cell:,}"
    amount, unit = float(cell), ""
    for larger_unit in _BYTE_UNITS:
        if round(amount, 1) < 1000:
            break
        amount /= 1000
        unit = larger_unit
    return f"{amount:.1f} {unit}" if unit else f"{int(cell)} B"


def layer_table(plan: Plan) -> ShapeTable:
    """List each layer's output shape, parameters, memory and receptive field."""
    headers = ("Layer", "Type", "Output\nC×H×W", "Params", "Mult-adds", "Memory", "Field\nH×W")
    steps = [step for step in plan.steps if not step.is_hidden]
    memory = Bytes(sum(step.bytes for step in steps))
    total = ("Total", "", "", _known(plan.known_params), _known(plan.known_mult_adds), memory, "")
    legend = (
        "Memory is that of the output in float32. "
        "Field is the receptive field in input pixels, padding included."
    )
    if any(step.untrained for step in plan.steps):
        legend += " * is untrained."
    if any(step.is_folded for step in plan.steps):
        legend += " +bn has a batch norm folded into its weights."
    return ShapeTable(headers, [_layer_row(step) for step in steps], total, (0, 1), legend)


def _known(count: int | None) -> TableCell:
    return "" if count is None else count


def _layer_row(step: Step) -> tuple[TableCell, ...]:
    layer_type = step.type.replace("global_", "global ")
    if step.untrained:
        layer_type += "*"
    elif step.is_folded:
        layer_type += "+bn"
    return (
        printable(step.name),
        layer_type,
        format_shape(step.output_shape),
        step.known_params or "",
        step.known_mult_adds or "",
        Bytes(step.bytes),
        format_shape(step.receptive_field or ()),
    )


def kernel_table(records: "Sequence[Shapes]") -> ShapeTable:
    """List several kernels, each with its output and its cost."""
    counts = ("Weights", "Biases", "Params", "Mult-adds")
    headers = ("Kernel\nF×C×H×W", "Output\nC×H×W", *counts, "Field\nH×W")
    return ShapeTable(headers, [_kernel_row(record) for record in records])


def _kernel_row(record: "Shapes") -> tuple[TableCell, ...]:
    conv, last = record.plan.steps[0], record.plan.steps[-1]
    name = "" if conv.untrained else f"{printable(record.kernel)} "
    return (
        name + format_shape(conv.weight_shape),
        format_shape(last.output_shape),
        conv.weights,
        conv.biases,
        record.plan.total_params,
        record.plan.total_mult_adds,
        format_shape(last.receptive_field or ()),
    )
