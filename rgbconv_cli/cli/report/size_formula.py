"""The formula for a layer's output size, with the numbers filled in."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from rgbconv_cli.cli.report.console import Console
from rgbconv_cli.cli.report.equations import print_equations
from rgbconv_cli.planning.geometry import Axis
from rgbconv_cli.planning.plan import Plan, Step
from rgbconv_cli.records.equation import Equation

if TYPE_CHECKING:
    from rgbconv_cli.planning.spread import SpreadAxis

_TRANSPOSED_FORM = (
    "size = (input - 1) × stride - padding + dilation × (kernel - 1) + 1\n"
    "       + output padding, for a transposed convolution"
)
_GENERAL_FORM = "size = floor((input + padding - dilation × (kernel - 1) - 1) / stride) + 1"
_USUAL_FORM = "size = (n + 2p - k) / s + 1, for input n, padding p, kernel k and stride s"
_ROUNDING_UP = "A pool with ceil_mode has ceil in place of floor."
_DROPPED_WINDOW = "The last - 1 drops a window that would start past the input."


class _FilledFormulas(NamedTuple):
    """The formulas for the height or the width of a layer. Those that do not apply are empty."""

    label: str
    general: str = ""
    usual: str = ""
    transposed: str = ""


def print_kernel_formulas(console: Console, plans: Sequence[Plan]) -> None:
    """Fill in the general formula for each different window, and then the usual one."""
    sides: list[_FilledFormulas] = []
    for step, *_ in _steps_by_window(step for plan in plans for step in plan.steps):
        labels = ("Pool height", "Pool width") if "pool" in step.type else ("Height", "Width")
        sides += map(_filled_formulas, labels, step.motion or ())
    _print_forms(console, sides)


def print_network_formulas(console: Console, plan: Plan) -> None:
    """Fill in one formula for each different window: the usual one, wherever it applies."""
    sides = []
    for step, *others in _steps_by_window(step for step in plan.steps if not step.is_hidden):
        assert step.motion
        rows, columns = step.motion
        label = f"{step.name} and {len(others)} more" if others else step.name
        if rows == columns:
            sides.append(_filled_formulas(label, rows))
        else:
            sides.append(_filled_formulas(f"{label}, height", rows))
            sides.append(_filled_formulas(f"{label}, width", columns))
    _print_forms(console, [side._replace(general="") if side.usual else side for side in sides])


def _steps_by_window(steps: Iterable[Step]) -> list[list[Step]]:
    """Group the steps that move the same window over the same size of input."""
    groups: dict[object, list[Step]] = {}
    for step in steps:
        if step.motion:
            groups.setdefault((step.sweep, step.spread), []).append(step)
    return list(groups.values())


def _filled_formulas(label: str, axis: "Axis | SpreadAxis") -> _FilledFormulas:
    if not isinstance(axis, Axis):
        return _FilledFormulas(label, transposed=transposed_formula(axis))
    has_usual_form = axis.span == axis.kernel and axis.before == axis.after
    return _FilledFormulas(
        label, general_formula(axis), usual_formula(axis) if has_usual_form else ""
    )


def _print_forms(console: Console, sides: Sequence[_FilledFormulas]) -> None:
    """Print each formula in letters, and below it in numbers for the sides that it applies to."""
    forms = {
        _TRANSPOSED_FORM: [Equation(side.label, side.transposed) for side in sides],
        _GENERAL_FORM: [Equation(side.label, side.general) for side in sides],
        _USUAL_FORM: [Equation(side.label, side.usual) for side in sides],
    }
    for form, equations in forms.items():
        if filled := [equation for equation in equations if equation.formula]:
            console.print(f"\n{form}", style="dim")
            print_equations(console, filled)
    formulas = " ".join(side.general + side.usual for side in sides)
    if "ceil" in formulas:
        console.print(_ROUNDING_UP, style="dim")
    if "+ 1 - 1 =" in formulas:
        console.print(_DROPPED_WINDOW, style="dim")


def transposed_formula(axis: "SpreadAxis") -> str:
    """Fill in the formula of a transposed convolution, whose padding is cut off the output."""
    return (
        f"({axis.length} - 1) × {axis.stride} - {axis.before} - {axis.after} "
        f"+ {axis.dilation} × ({axis.kernel} - 1) + 1 + {axis.output_padding} = {axis.outputs}"
    )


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
