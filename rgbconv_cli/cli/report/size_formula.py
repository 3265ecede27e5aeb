"""The formula for a layer's output size, with the numbers filled in."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from rich.console import Console

from rgbconv_cli.cli.report.equations import print_equations
from rgbconv_cli.planning.geometry import Axis
from rgbconv_cli.planning.plan import Plan, Step
from rgbconv_cli.records.worksheet import Equation

_GENERAL_FORM = "size = floor((input + padding - dilation × (kernel - 1) - 1) / stride) + 1"
_USUAL_FORM = "size = (n + 2p - k) / s + 1, for input n, padding p, kernel k and stride s"
_ROUNDING_UP = "A pool with ceil_mode has ceil in place of floor."
_DROPPED_WINDOW = "The last - 1 drops a window that would start past the input."


class _Side(NamedTuple):
    """The height or the width of a layer, under the label that it is printed with."""

    label: str
    axis: Axis


def print_kernel_formulas(console: Console, plans: Sequence[Plan]) -> None:
    """Fill in the general formula for each different window, and then the usual one."""
    steps = [step for plan in plans for step in plan.steps]
    sides = [side for step in _different_steps(steps) for side in _kernel_sides(step, steps)]
    _print_form(console, _GENERAL_FORM, sides, general_formula)
    _print_form(console, _USUAL_FORM, filter(_has_usual_form, sides), usual_formula)


def print_network_formulas(console: Console, plan: Plan) -> None:
    """Fill in one formula for each different window: the usual one, wherever it applies."""
    steps = [step for step in plan.steps if not step.is_hidden]
    sides = [side for step in _different_steps(steps) for side in _network_sides(step, steps)]
    _print_form(console, _USUAL_FORM, filter(_has_usual_form, sides), usual_formula)
    other_sides = [side for side in sides if not _has_usual_form(side)]
    _print_form(console, _GENERAL_FORM, other_sides, general_formula)


def _different_steps(steps: Sequence[Step]) -> list[Step]:
    """Keep the first of the steps that have the same window on the same size of input."""
    first_steps: dict[object, Step] = {}
    for step in steps:
        if step.sweep:
            first_steps.setdefault(step.sweep, step)
    return list(first_steps.values())


def _kernel_sides(step: Step, steps: Sequence[Step]) -> list[_Side]:
    assert step.sweep
    rows, columns = step.sweep
    if step.type == steps[0].type:
        return [_Side("Height", rows), _Side("Width", columns)]
    return [_Side("Pool height", rows), _Side("Pool width", columns)]


def _network_sides(step: Step, steps: Sequence[Step]) -> list[_Side]:
    """Label a step's sides. A square window on a square input needs only one formula."""
    assert step.sweep
    rows, columns = step.sweep
    label = step.name
    if others := sum(other.sweep == step.sweep for other in steps) - 1:
        label += f" and {others} more"
    if rows == columns:
        return [_Side(label, rows)]
    return [_Side(f"{label}, height", rows), _Side(f"{label}, width", columns)]


def _print_form(
    console: Console, form: str, sides: Iterable[_Side], fill_in: Callable[[Axis], str]
) -> None:
    """Print a formula in letters, and below it in numbers for each side."""
    equations = [Equation(label, fill_in(axis)) for label, axis in sides]
    if not equations:
        return
    console.print(f"\n{form}", style="dim")
    print_equations(console, equations)
    if any("ceil" in formula for _, formula in equations):
        console.print(_ROUNDING_UP, style="dim")
    if any("+ 1 - 1 =" in formula for _, formula in equations):
        console.print(_DROPPED_WINDOW, style="dim")


def _has_usual_form(side: _Side) -> bool:
    """True without dilation, and with the same padding at both ends."""
    axis = side.axis
    return axis.span == axis.kernel and axis.before == axis.after


def general_formula(axis: Axis) -> str:
    """Fill in the formula that holds for any padding and dilation."""
    travel = (
        f"{axis.length} + {axis.before} + {axis.after} - {axis.dilation} × ({axis.kernel} - 1) - 1"
    )
    return _finished(f"{_rounding(axis)}(({travel}) / {axis.stride})", axis)


def usual_formula(axis: Axis) -> str:
    """Fill in (n + 2p - k) / s + 1. A division that leaves a remainder is rounded.

    >>> usual_formula(Axis(227, 11, stride=4, dilation=1, before=0, after=0, outputs=55))
    '(227 + 2×0 - 11) / 4 + 1 = 55'
    >>> usual_formula(Axis(224, 7, stride=2, dilation=1, before=3, after=3, outputs=112))
    'floor((224 + 2×3 - 7) / 2) + 1 = 112'
    """
    quotient = f"({axis.length} + 2×{axis.before} - {axis.kernel}) / {axis.stride}"
    if _travel(axis) % axis.stride:
        quotient = f"{_rounding(axis)}({quotient})"
    return _finished(quotient, axis)


def _travel(axis: Axis) -> int:
    """Count the pixels by which the window can move."""
    return axis.padded_length - axis.span


def _outputs_by_floor(axis: Axis) -> int:
    return _travel(axis) // axis.stride + 1


def _rounding(axis: Axis) -> str:
    """Name the rounding that gives the size. A pool's `ceil_mode` may add a last window."""
    return "ceil" if axis.outputs > _outputs_by_floor(axis) else "floor"


def _finished(quotient: str, axis: Axis) -> str:
    """Add the first window. With `ceil_mode`, a last one that lies in the padding is dropped."""
    dropped = " - 1" if axis.outputs < _outputs_by_floor(axis) else ""
    return f"{quotient} + 1{dropped} = {axis.outputs}"
