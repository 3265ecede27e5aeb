"""What `apply` says while it runs, and when it ends."""

import os
import sys

from rgbconv_cli.batch.apply import Batch
from rgbconv_cli.cli.report import lines
from rgbconv_cli.cli.report.batch import LISTED_INPUTS, BatchReport
from rgbconv_cli.cli.report.drawn import drawn_briefly
from rgbconv_cli.commands.apply.result import Result
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.words import counted, format_number, format_shape, printable


class ApplyReport(BatchReport[Result]):
    def __init__(self, batch: Batch, request: Request) -> None:
        stream = sys.stderr if batch.destination.file == "-" else sys.stdout
        super().__init__(batch.workload, batch.recipes, request, stream)
        self.output = batch.destination.output
        self.tells_ranges = self.is_for_scripts or (not self.quiet and self.inputs <= LISTED_INPUTS)
        self.swap_notes: dict[str, str] = {}

    def tell(self, recipe: Recipe, outcome: Result) -> None:
        if recipe.swaps_channels and outcome.status == "ok":
            measured = f"on {outcome.input}, {outcome.swap_note}" if outcome.swap_note else ""
            self.swap_notes[recipe.name] = self.swap_notes.get(recipe.name) or measured
        if self.is_for_scripts:
            for line in outcome.lines():
                lines.print_json(line.as_dict(), self.stream)
        elif not self.quiet and outcome.status != "error":
            for line in outcome.lines():
                self._describe(recipe, line)
        if outcome.preview:
            from rgbconv_cli.cli.report.console import make_console
            from rgbconv_cli.cli.report.preview import print_preview

            stream = sys.stderr if self.is_for_scripts else self.stream
            print_preview(make_console(stream), outcome.preview)

    def may_print(self, outcome: Result) -> bool:
        has_line = self.is_for_scripts or outcome.top or self.inputs <= LISTED_INPUTS
        return bool(outcome.preview or (has_line and sys.stdout.isatty()))

    def close(self) -> None:
        for recipe in self.recipes:
            if recipe.name in self.swap_notes:
                lines.note(
                    ": ".join(filter(None, [recipe.swap_warning, self.swap_notes[recipe.name]]))
                )
        if len(self.recipes) > 1 and not (self.quiet or self.is_for_scripts):
            print("The kernels ran side by side. To chain them, use --then.", file=self.stream)
        *others, last = self.workload.inputs.given or [""]
        is_missing = self.statuses["error"] and not os.path.lexists(last)
        if len(others) == 1 and is_missing and not self.output.output:
            lines.note(f"if {last} was meant as the result's name, write -o {last}")
        super().close()

    def interrupted(self, advice: str = "; add --skip-existing to resume") -> None:
        super().interrupted(advice)

    def _describe(self, recipe: Recipe, result: Result) -> None:
        if result.details and not self.workload.inputs.is_batch:
            from rgbconv_cli.cli.report.console import make_console
            from rgbconv_cli.cli.report.results import print_result

            console = make_console(self.stream)
            if self.statuses.total() > 1:
                console.print()
            print_result(console, recipe, result, self.request._replace(output=self.output))
            return
        outcome = (
            f"{format_shape(result.output_shape or ())}, {counted(len(result.outputs), 'file')}"
        )
        if result.frames:
            outcome = f"{result.frames:,} frames of {outcome}"
        if result.top:
            best = result.top[0]
            name = best.label or ("" if result.output_shape == (1,) else f"class {best.index}")
            value = best.value if best.probability is None else best.probability
            outcome = f"{name} {format_number(value)}".strip()
        elif self.inputs > LISTED_INPUTS and not result.preview:
            return
        elif result.status == "skipped":
            outcome = "skipped, up to date"
        elif drawn := drawn_briefly(result.maps or ()):
            outcome += f"; {drawn}"
        if result.untrained:
            outcome += " (untrained)"
        subject = result.input if result.frame is None else f"{result.input}, frame {result.frame}"
        print(printable(f"{subject} → {recipe.name}: {outcome}"), file=self.stream, flush=True)
