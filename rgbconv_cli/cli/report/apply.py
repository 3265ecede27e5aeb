"""What `apply` says while it runs, and when it ends."""

import os
import sys

from rgbconv_cli.cli.report import lines
from rgbconv_cli.cli.report.console import Console
from rgbconv_cli.cli.report.drawn import describe_scales_briefly
from rgbconv_cli.cli.report.outcomes import LISTED_INPUTS, OutcomeReport
from rgbconv_cli.cli.report.results import print_integer_facts, print_result
from rgbconv_cli.commands.apply.command import ApplyCommand
from rgbconv_cli.commands.apply.result import Result
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.atomic import STDOUT
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.words import counted, format_number, format_shape, printable


class ApplyReport(OutcomeReport[Result]):
    advice_on_stop = "; add --skip-existing to resume"

    def __init__(self, command: ApplyCommand, request: Request) -> None:
        stream = sys.stderr if command.destination.file == STDOUT else sys.stdout
        super().__init__(command.workload, command.recipes, request, stream)
        self.output = command.destination.output
        self.compares_kernels = command.job.compares_kernels
        self.lists_inputs = self.inputs <= LISTED_INPUTS
        # One input gets tables. In a batch, each gets at most one line.
        self.is_in_full = not (self.workload.is_batch or self.is_for_scripts or self.quiet)
        # Printed numbers speak for themselves, and may be on their way into a file.
        self.prints_only_values = bool(self.workload.sources) and all(
            source.is_matrix and command.job.plan(0, source).is_printed
            for source in self.workload.sources
        )
        self.has_summary = self.has_summary and not self.prints_only_values
        self.swap_warnings: dict[str, str] = {}  # By the recipe's name.

    def print_outcome(self, recipe: Recipe, outcome: Result) -> None:
        if recipe.swaps_channels and outcome.status == "ok":
            self.swap_warnings.setdefault(recipe.name, recipe.swap_warning)
            if outcome.details:
                effect = f"on {outcome.input}, {outcome.details.effect_of_swap}"
                self.swap_warnings[recipe.name] = f"{recipe.swap_warning}: {effect}"
        for result in outcome.lines():
            if self.is_for_scripts:
                lines.print_json(result.as_dict(), self.stream)
            elif result.printed:
                self._print_values(recipe, result)
            elif self.quiet or result.status == "error":
                continue
            elif self.compares_kernels:
                self._print_part_of_sheet(recipe, result)
            elif result.details and self.is_in_full:
                self._print_in_full(recipe, result)
            elif self.lists_inputs or result.top or result.preview:
                print(printable(_one_line(recipe, result)), file=self.stream, flush=True)
        if outcome.preview:
            from rgbconv_cli.cli.report.preview import print_preview

            stream = sys.stderr if self.is_for_scripts else self.stream
            print_preview(Console(stream), outcome.preview)

    def may_print(self, outcome: Result) -> bool:
        has_line = self.is_for_scripts or self.lists_inputs or outcome.top or outcome.printed
        return bool(outcome.preview or (has_line and sys.stdout.isatty()))

    def close(self) -> None:
        lines.notes(self.swap_warnings.values())
        is_explained = self.quiet or self.is_for_scripts or self.compares_kernels
        if len(self.recipes) > 1 and not is_explained and not self.prints_only_values:
            print("The kernels ran side by side. To chain them, use --then.", file=self.stream)
        given = self.workload.given
        may_lack_flag = len(given) == 2 and self.statuses["error"] and not self.output.output
        is_typed = any(source.is_typed for source in self.workload.sources[1:])
        if may_lack_flag and not is_typed and not os.path.lexists(given[1]):
            lines.note(f"if {given[1]} was meant as the result's name, write -o {given[1]}")
        super().close()

    def _print_values(self, recipe: Recipe, result: Result) -> None:
        """Print a matrix's result. A format's text stands alone, so that it can go into a file."""
        from rgbconv_cli.cli.report.matrix import print_matrix_facts, print_values
        from rgbconv_cli.markup import MATRIX_LAYOUTS

        console = Console(self.stream)
        is_one_of_several = self.inputs > 1 or len(self.recipes) > 1
        if self.statuses["ok"] > 1:
            console.print()
        if is_one_of_several:
            title = f"{result.input} → {recipe.name}"
            if "format" in self.output.given and self.output.format in MATRIX_LAYOUTS:
                print(MATRIX_LAYOUTS[self.output.format].heading(title), end="", file=self.stream)
            else:
                console.print(printable(title), style="bold", soft_wrap=True)
        print_values(console, result.printed)
        if self.quiet or "format" in self.output.given:
            return
        if result.details and not self.workload.is_batch:
            console.print()
            print_matrix_facts(console, recipe, result)
            print_integer_facts(console, result)

    def _print_part_of_sheet(self, recipe: Recipe, result: Result) -> None:
        line = _one_line(recipe, result, counts_files=False)
        print(printable(line), file=self.stream)
        if result.status == "ok":
            for path in result.outputs:
                print(printable(f"Wrote {'stdout' if path == STDOUT else path}"), file=self.stream)

    def _print_in_full(self, recipe: Recipe, result: Result) -> None:
        console = Console(self.stream)
        if self.statuses.total() > 1:
            console.print()
        print_result(console, recipe, result, self.request._replace(output=self.output))


def _one_line(recipe: Recipe, result: Result, *, counts_files: bool = True) -> str:
    subject = result.input if result.frame is None else f"{result.input}, frame {result.frame}"
    untrained = " (untrained)" if result.untrained else ""
    return f"{subject} → {recipe.name}: {_outcome_in_brief(result, counts_files)}{untrained}"


def _outcome_in_brief(result: Result, counts_files: bool) -> str:
    if result.status == "skipped":
        return "skipped, up to date"
    if result.top:
        best = result.top[0]
        value = format_number(best.value if best.probability is None else best.probability)
        if best.label:
            return f"{best.label} {value}"
        return value if result.output_shape == (1,) else f"class {best.index} {value}"
    words = format_shape(result.output_shape or ())
    if counts_files:
        words += f", {counted(len(result.outputs), 'file')}"
    if result.frames:
        words = f"{result.frames:,} frames of {words}"
    if scales := describe_scales_briefly(result.maps or ()):
        words += f"; {scales}"
    if result.integers:
        from rgbconv_cli.cli.report.integers import integers_in_brief

        words += f"; {integers_in_brief(result.integers)}"
    return words
