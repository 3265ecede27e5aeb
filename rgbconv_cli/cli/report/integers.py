"""What the report says about an integer result."""

from rgbconv_cli.results.typed import Accumulator, IntegerReport
from rgbconv_cli.words import counted

_ROUNDINGS = {
    "even": "to the nearest, and a half to the even number",
    "half-up": "to the nearest, and a half up",
    "half-away": "to the nearest, and a half away from 0",
    "floor": "down, as >> does",
    "trunc": "towards 0, as C's / does",
}
_OVERFLOWS = {"saturate": "saturated", "wrap": "wrapped around"}


def integer_facts(report: IntegerReport) -> list[tuple[str, str]]:
    """List the type, the rounding, the overflow and the size of the accumulator."""
    arithmetic = "exact"
    if not report.exact:
        arithmetic = f"rounded from {report.computed_in}, since {report.why_not_exact}"
    overflow = "none"
    if report.overflowed:
        overflow = f"{counted(report.overflowed, 'value')} {_OVERFLOWS[report.overflow]}"
    rows = [
        ("Type", f"{report.dtype}, {arithmetic}"),
        ("Rounding", f"{report.round}: {_ROUNDINGS[report.round]}"),
        ("Overflow", overflow),
    ]
    if report.accumulator and report.worst_accumulator and report.input_range:
        low, high = report.input_range
        rows.append(("Accumulator", f"{_size(report.accumulator)} for this input"))
        rows.append(("", f"{_size(report.worst_accumulator)} at worst, for values {low}..{high}"))
    return rows


def integers_in_brief(report: IntegerReport) -> str:
    """Say the same in a few words, for a line of a batch."""
    words = [report.dtype, f"rounded {report.round}", f"{report.overflowed:,} overflowed"]
    if report.accumulator and report.worst_accumulator:
        words.append(f"{report.accumulator.bits} bits ({report.worst_accumulator.bits} at worst)")
    if not report.exact:
        words.append(f"from {report.computed_in}")
    return ", ".join(words)


def _size(accumulator: Accumulator) -> str:
    return f"{accumulator.bits} signed bits (sums {accumulator.min}..{accumulator.max})"
