"""What `apply` says while it runs, and when it ends."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rgbconv_cli.batch.batch import Batch
from rgbconv_cli.batch.result import Result
from rgbconv_cli.cli.report import lines
from rgbconv_cli.cli.report.drawn import drawn_briefly
from rgbconv_cli.core.recipe import Recipe
from rgbconv_cli.model.words import count, dims, figure, printable
from rgbconv_cli.settings.request import Request

_LISTED_INPUTS = 20


class BatchReport:
    def __init__(self, batch: Batch, request: Request) -> None:
        self.batch = batch
        self.as_json, self.quiet = request.reporting.json, request.reporting.quiet
        self.stream = sys.stderr if batch.destination.file == "-" else sys.stdout
        self.request = request
        self.statuses: Counter[str] = Counter()
        self.exit_statuses: set[int] = set()
        self.swap_notes: dict[str, str] = {}
        self.started = time.monotonic()
        self.inputs = len(batch.sources) + len(batch.inputs.unreadable)

    @property
    def exit_status(self) -> int:
        """2 if the kernel or the options suited no input at all."""
        return 2 if self.exit_statuses == {2} else min(max(self.exit_statuses, default=0), 1)

    def take(self, results: list[Result]) -> None:
        for error in dict.fromkeys(result.error for result in results if result.error):
            lines.failure(f"{results[0].input}: {error}")
        if not self.quiet:
            lines.notes(f"{result.input}: {note}" for result in results for note in result.notes)
        for recipe, result in zip(self.batch.job.recipes, results, strict=True):
            self.statuses[result.status] += 1
            self.exit_statuses.add(result.exit_status)
            if recipe.swaps_channels and result.status == "ok":
                measured = f"on {result.input}, {result.swap_note}" if result.swap_note else ""
                self.swap_notes[recipe.name] = self.swap_notes.get(recipe.name) or measured
            if self.as_json:
                lines.print_json(result.as_dict(), self.stream)
            elif not self.quiet and result.status != "error":
                self._describe(recipe, result)
            if result.preview:
                from rgbconv_cli.cli.report.console import make_console
                from rgbconv_cli.cli.report.preview import print_preview

                print_preview(
                    make_console(sys.stderr if self.as_json else self.stream), result.preview
                )

    def close(self) -> None:
        for recipe in self.batch.job.recipes:
            if recipe.name in self.swap_notes:
                lines.note(
                    ": ".join(filter(None, [recipe.swap_warning, self.swap_notes[recipe.name]]))
                )
        if self.batch.inputs.is_batch and not self.quiet:
            print(printable(self._summary()), file=sys.stderr if self.as_json else self.stream)

    def interrupted(self) -> None:
        if self.batch.inputs.is_batch and not self.quiet:
            done = self.statuses.total() // len(self.batch.job.recipes)
            lines.note(
                f"stopped after {done:,} of {count(self.inputs, 'image')}; "
                "add --skip-existing to resume"
            )

    def _describe(self, recipe: Recipe, result: Result) -> None:
        if result.details and not self.batch.inputs.is_batch:
            from rgbconv_cli.cli.report.console import make_console
            from rgbconv_cli.cli.report.results import print_result

            console = make_console(self.stream)
            if self.statuses.total() > 1:
                console.print()
            print_result(console, recipe, result, self.request)
            return
        outcome = f"{dims(result.output_shape or ())}, {count(len(result.outputs), 'file')}"
        if result.top:
            best = result.top[0]
            name = best.label or ("" if result.output_shape == (1,) else f"class {best.index}")
            value = best.value if best.probability is None else best.probability
            outcome = f"{name} {figure(value)}".strip()
        elif self.inputs > _LISTED_INPUTS and not result.preview:
            return
        elif result.status == "skipped":
            outcome = "skipped, up to date"
        elif drawn := drawn_briefly(result.maps or ()):
            outcome += f"; {drawn}"
        if result.untrained:
            outcome += " (untrained)"
        print(printable(f"{result.input} → {recipe.name}: {outcome}"), file=self.stream, flush=True)

    def _summary(self) -> str:
        seconds = time.monotonic() - self.started
        kernels = len(self.batch.job.recipes)
        summary = count(self.inputs, "image") + (f" × {kernels} kernels" if kernels > 1 else "")
        summary += f" in {seconds:.1f} s: {self.statuses['ok']:,} done, "
        summary += f"{self.statuses['skipped']:,} skipped, {self.statuses['error']:,} failed"
        if passed_over := len(self.batch.inputs.passed_over):
            summary += f"; {count(passed_over, 'other file')} passed over"
        return summary

    def _speaks_of(self, result: Result) -> bool:
        """Whether taking this result may print to the terminal."""
        has_line = self.as_json or result.top or self.inputs <= _LISTED_INPUTS
        return bool(
            result.error or result.notes or result.preview or (has_line and sys.stdout.isatty())
        )

    @contextmanager
    def progress(self) -> Iterator[Callable[[list[Result]], None]]:
        """Yields what takes each input's results. The bar is for terminals only."""
        if self.quiet or self.inputs < 2 or not sys.stderr.isatty():
            yield self.take
            return
        from rich import progress
        from rich.control import Control
        from rich.segment import ControlType

        from rgbconv_cli.cli.report.console import make_console

        bar = progress.Progress(
            progress.BarColumn(20),  # A full line would wrap when the terminal echoes ^C.
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.fields[rate]:.1f} images/s,"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=make_console(sys.stderr),
            auto_refresh=False,  # A thread here would make it unsafe to fork workers.
            transient=True,
            # rich would break JSON lines at the terminal's edge, so we clear the line ourselves.
            redirect_stdout=False,
            redirect_stderr=False,
        )
        clear = Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2))
        task, done, drawn = bar.add_task("", total=self.inputs, rate=0), 0, 0.0

        def take(results: list[Result]) -> None:
            nonlocal done, drawn
            if speaks := any(map(self._speaks_of, results)):
                bar.console.control(clear)
            self.take(results)
            done, now = done + 1, time.monotonic()
            if speaks or now - drawn > 0.1:
                bar.update(task, completed=done, rate=done / (now - self.started), refresh=True)
                drawn = now

        with bar:
            yield take
