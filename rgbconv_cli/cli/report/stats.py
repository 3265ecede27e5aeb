"""The report of `stats`."""

import csv
import io
import os
import sys
from collections.abc import Sequence
from math import isnan

from rgbconv_cli.batch.stats import Survey
from rgbconv_cli.cli.report import lines
from rgbconv_cli.cli.report.batch import LISTED_INPUTS, BatchReport
from rgbconv_cli.commands.stats import MapStats, Stats
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.words import counted, format_number, printable

_NUMBERS = ("min", "max", "mean", "std", "zero_share")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # What a spreadsheet would run.
_TABLED_MAPS = 64


class StatsReport(BatchReport[Stats]):
    def __init__(self, survey: Survey, request: Request) -> None:
        super().__init__(survey.workload, survey.recipes, request, sys.stdout)
        self.survey = survey
        self.listed: list[Stats] = []
        if request.names_weights:
            lines.notes(one.swap_warning for one in self.recipes if one.swaps_channels)
        if any(recipe.untrained for recipe in self.recipes):
            lines.note("untrained layers run on random weights")
        if request.reporting.csv:
            _write_row(["input", "kernel", "index", "label", *_NUMBERS, "dead", "top_input"])

    def tell(self, recipe: Recipe, outcome: Stats) -> None:
        if self.request.reporting.json:
            lines.print_json(outcome.as_dict())
        elif self.request.reporting.csv:
            self._write_rows(outcome)
        elif 1 < self.inputs <= LISTED_INPUTS and len(outcome.maps) == 1:
            self.listed.append(outcome)

    def may_print(self, outcome: Stats) -> bool:
        return self.is_for_scripts and sys.stdout.isatty()

    def close(self) -> None:
        for recipe, total in zip(self.recipes, self.survey.totals, strict=True):
            if self.is_for_scripts:
                self.tell(recipe, total.record())
            elif total.inputs:
                self._print_total(recipe, total.record(), total.inputs)
        super().close()

    def _write_rows(self, record: Stats) -> None:
        path = _as_path(record.input or "")
        for one in record.maps:
            numbers = ("" if isnan(value := getattr(one, key)) else value for key in _NUMBERS)
            names = [path, _as_text(record.kernel or ""), one.index, _as_text(one.label)]
            _write_row([*names, *numbers, one.dead, _as_path((one.top_inputs or [""])[0])])
        sys.stdout.flush()

    def _print_total(self, recipe: Recipe, total: Stats, inputs: int) -> None:
        from rgbconv_cli.cli.report.console import filled_table, heading, make_console

        console, shown = make_console(), total.maps[:_TABLED_MAPS]
        title = counted(inputs, "image") + (f" → {total.kernel}" if total.kernel else "")
        heading(console, f"{title}: all pixels together")
        columns = {
            "Map": [str(one.index) for one in shown],
            "Label": [printable(one.label) for one in shown],
        }
        columns |= _figures(shown)
        if inputs > 1 and total.kernel:
            tops = ((one.top_inputs or [""])[0] for one in shown)
            columns["Largest in"] = [printable(name) for name in tops]
        columns[""] = ["dead" if one.dead else "" for one in shown]
        console.print(filled_table(columns, text=("Label", "Largest in", "")))
        if len(shown) < len(total.maps):
            dead = sum(bool(one.dead) for one in total.maps)
            more = f"The first {len(shown)} of {len(total.maps):,}, of which {dead:,} are dead"
            console.print(f"{more}; --json and --csv have all.", style="dim")
        listed = [one for one in self.listed if one.kernel == total.kernel]
        if listed and len(total.maps) == 1:
            listed.sort(key=lambda one: -one.maps[0].std)
            names = {"Input": [printable(one.input or "") for one in listed]}
            console.print()
            console.print(
                filled_table(names | _figures([one.maps[0] for one in listed]), ("Input",))
            )
        how = recipe.preparation
        if not (total.kernel or how.mean or how.std) and all(one.std > 0 for one in total.maps):
            mean, std = (
                ",".join(format_number(getattr(m, key)) for m in total.maps)
                for key in ("mean", "std")
            )
            console.print(f"\nTo normalise these: --mean {mean} --std {std}", soft_wrap=True)
        console.print()


def _write_row(cells: Sequence[object]) -> None:
    # The csv module quotes a carriage return only if its own line end has one.
    csv.writer(line := io.StringIO(), lineterminator="\r\n").writerow(cells)
    print(line.getvalue().removesuffix("\r\n"))


def _figures(maps: Sequence[MapStats]) -> dict[str, list[str]]:
    columns = {
        key.title(): [format_number(getattr(one, key)) for one in maps] for key in _NUMBERS[:-1]
    }
    return columns | {"Zeros": [f"{one.zero_share:.1%}" for one in maps]}


def _as_path(path: str) -> str:
    is_formula = path != "-" and path.startswith(_FORMULA_STARTS)
    return os.path.join(os.curdir, path) if is_formula else path


def _as_text(text: str) -> str:
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
