"""What `explain` returns: the explanation of one value, or the worked solution of all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rgbconv_cli.commands.explain.filter import FilterSum
from rgbconv_cli.commands.explain.steps import LaterStep
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.records.record import Record, detail, optional
from rgbconv_cli.records.worksheet import Worksheet


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WorkedRecord(Record):
    """A record that has a worksheet, which the terminal and a notebook show."""

    worksheet: Worksheet | None = detail()
    text: str | None = detail()  # The worksheet as Markdown or LaTeX, if that was asked for.
    recipe: Recipe = detail()

    def _repr_html_(self) -> str:
        from rgbconv_cli.records.worksheet_html import worksheet_html  # Only a notebook needs it.

        assert self.worksheet
        return worksheet_html(self.worksheet)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Explanation(WorkedRecord):
    """How one value comes about. Without a kernel, the keys of the convolution are left out."""

    kernel: str
    input: str
    filter: int
    at: Pair  # The position in the final result.
    conv_at: Pair | None = optional()  # The position in the filter's own map.
    channels: tuple[str, ...] | None = optional()
    channel_sums: list[float] | None = optional()
    bias: float | None = optional()
    total: float | None = optional()
    value: float  # After the activation, and after the steps in `then`.
    then: Sequence[LaterStep] = ()
    outputs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    patch: Array | None = optional()
    weights: Array | None = optional()
    is_padding: Array | None = optional()
    reached_by: dict[str, list[int]] | None = optional()  # Only for a transposed convolution.
    subject: str = detail()  # Such as "sobel: map 1 (y)".
    filter_sum: FilterSum | None = detail()

    def _repr_html_(self) -> str:
        """Show the worksheet, and below it the keys, folded away."""
        keys = Record._repr_html_(self)
        if not self.worksheet:
            return keys
        return f"{super()._repr_html_()}<details><summary>All keys</summary>{keys}</details>"


def reached_by(filter_sum: FilterSum) -> dict[str, list[int]]:
    """List the rows and columns that the patch and its weights are taken from."""
    return {
        "input_rows": list(filter_sum.rows),
        "input_columns": list(filter_sum.columns),
        "kernel_rows": list(filter_sum.kernel_rows),
        "kernel_columns": list(filter_sum.kernel_columns),
    }


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WorkedSolution(WorkedRecord):
    """How every value comes about. It lists explanations, map by map and row by row."""

    values: Array  # The explained maps × height × width.
    explanations: Sequence[Explanation]
    outputs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.explanations)

    def __getitem__(self, index: int) -> Explanation:
        return self.explanations[index]

    def __iter__(self) -> Iterator[Explanation]:
        return iter(self.explanations)
