"""The report of `stats`."""

import csv
import io
import os
import sys
from collections.abc import Sequence
from math import isnan

from rgbconv_cli.cli.report import lines
from rgbconv_cli.cli.report.console import Console, heading
from rgbconv_cli.cli.report.outcomes import LISTED_INPUTS, OutcomeReport
from rgbconv_cli.commands.stats import MapStats, Stats, StatsCommand
from rgbconv_cli.loading import names_layers
from rgbconv_cli.markup import FORMULA_STARTS, spreadsheet_text
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.recipe import UNTRAINED_NOTE, Recipe
from rgbconv_cli.words import counted, format_number, printable

_FIGURES = ("min", "max", "mean", "std", "zero_share")
_MOST_MAPS_IN_A_TABLE = 64


class StatsReport(OutcomeReport[Stats]):
    def __init__(self, command: StatsCommand, request: Request) -> None:
        super().__init__(command.workload, command.recipes, request, sys.stdout)
        self.totals = command.totals
        self.listed: list[Stats] = []  # The inputs that get a row of their own.
        if names_layers(request):
            lines.notes(recipe.swap_warning for recipe in self.recipes if recipe.swaps_channels)
        if any(recipe.untrained for recipe in self.recipes):
            lines.note(UNTRAINED_NOTE)
        if request.reporting.csv:
            _print_csv_row(["input", "kernel", "index", "label", *_FIGURES, "dead", "top_input"])

    def print_outcome(self, recipe: Recipe, outcome: Stats) -> None:
        if self.request.reporting.json:
            lines.print_json(outcome.as_dict())
        elif self.request.reporting.csv:
            _print_csv_rows(outcome)
        elif 1 < self.inputs <= LISTED_INPUTS and len(outcome.maps) == 1:
            self.listed.append(outcome)

    def may_print(self, outcome: Stats) -> bool:
        return self.is_for_scripts and sys.stdout.isatty()

    def close(self) -> None:
        for recipe, total in zip(self.recipes, self.totals, strict=True):
            if self.is_for_scripts:
                self.print_outcome(recipe, total.record())
            elif total.inputs:
                self._print_tables(recipe, total.record(), total.inputs)
        super().close()

    def _print_tables(self, recipe: Recipe, total: Stats, inputs: int) -> None:
        from rgbconv_cli.cli.report.tables import filled_table

        console = Console()
        are_matrices = all(source.is_matrix for source in self.workload.sources)
        title = counted(inputs, "matrix", "matrices") if are_matrices else counted(inputs, "image")
        if total.kernel:
            title += f" → {total.kernel}"
        heading(console, f"{title}: all {'values' if are_matrices else 'pixels'} together")
        _print_maps(console, total, names_inputs=inputs > 1 and bool(total.kernel))

        listed = [record for record in self.listed if record.kernel == total.kernel]
        if listed and len(total.maps) == 1:
            listed.sort(key=lambda record: -record.maps[0].std)
            columns = {"Input": [printable(record.input or "") for record in listed]}
            columns |= _columns_of_figures([record.maps[0] for record in listed])
            console.print()
            console.print(filled_table(columns, ("Input",)))

        is_raw_image = not (total.kernel or recipe.preparation.mean or recipe.preparation.std)
        if is_raw_image and not are_matrices and all(stats.std > 0 for stats in total.maps):
            mean = ",".join(format_number(stats.mean) for stats in total.maps)
            std = ",".join(format_number(stats.std) for stats in total.maps)
            console.print(f"\nTo normalise these: --mean {mean} --std {std}", soft_wrap=True)
        console.print()


def _print_maps(console: Console, total: Stats, *, names_inputs: bool) -> None:
    from rgbconv_cli.cli.report.tables import filled_table

    shown = total.maps[:_MOST_MAPS_IN_A_TABLE]
    columns = {
        "Map": [str(stats.index) for stats in shown],
        "Label": [printable(stats.label) for stats in shown],
        **_columns_of_figures(shown),
    }
    if names_inputs:
        columns["Largest in"] = [printable(_top_input(stats)) for stats in shown]
    columns[""] = ["dead" if stats.dead else "" for stats in shown]
    console.print(filled_table(columns, text=("Label", "Largest in", "")))
    if len(shown) < len(total.maps):
        dead = sum(bool(stats.dead) for stats in total.maps)
        more = f"The first {len(shown)} of {len(total.maps):,}, of which {dead:,} are dead"
        console.print(f"{more}; --json and --csv have all.", style="dim")


def _columns_of_figures(maps: Sequence[MapStats]) -> dict[str, list[str]]:
    return {
        "Min": [format_number(stats.min) for stats in maps],
        "Max": [format_number(stats.max) for stats in maps],
        "Mean": [format_number(stats.mean) for stats in maps],
        "Std": [format_number(stats.std) for stats in maps],
        "Zeros": [f"{stats.zero_share:.1%}" for stats in maps],
    }


def _top_input(stats: MapStats) -> str:
    return stats.top_inputs[0] if stats.top_inputs else ""


def _print_csv_rows(record: Stats) -> None:
    path, kernel = _path_cell(record.input or ""), spreadsheet_text(record.kernel or "")
    for stats in record.maps:
        figures = [getattr(stats, name) for name in _FIGURES]
        cells = ["" if isnan(figure) else figure for figure in figures]
        top_input = _path_cell(_top_input(stats))
        _print_csv_row(
            [
                path,
                kernel,
                stats.index,
                spreadsheet_text(stats.label),
                *cells,
                stats.dead,
                top_input,
            ]
        )
    sys.stdout.flush()


def _print_csv_row(cells: Sequence[object]) -> None:
    # The csv module quotes a carriage return only if its own line end has one.
    line = io.StringIO()
    csv.writer(line, lineterminator="\r\n").writerow(cells)
    print(line.getvalue().removesuffix("\r\n"))


def _path_cell(path: str) -> str:
    """Keep a spreadsheet from running a path as a formula, in a way that leaves it a path."""
    is_formula = path != "-" and path.startswith(FORMULA_STARTS)
    return os.path.join(os.curdir, path) if is_formula else path
