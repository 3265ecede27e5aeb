"""What every command on a batch says: faults, notes, progress and a summary."""

import sys
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Generic, TextIO, TypeVar

from rgbconv_cli.batch.workload import Workload
from rgbconv_cli.cli.report import lines
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.words import counted, printable

if TYPE_CHECKING:
    from rgbconv_cli.commands.apply.result import Result
    from rgbconv_cli.commands.stats import Stats

LISTED_INPUTS = 20

Outcome = TypeVar("Outcome", "Result", "Stats")


class BatchReport(ABC, Generic[Outcome]):
    def __init__(
        self, workload: Workload, recipes: Sequence[Recipe], request: Request, stream: TextIO
    ) -> None:
        self.workload, self.recipes, self.request, self.stream = workload, recipes, request, stream
        how = request.reporting
        self.is_for_scripts, self.quiet = how.json or how.csv, how.quiet
        self.statuses: Counter[str] = Counter()
        self.exit_statuses: set[int] = set()
        self.started = time.monotonic()
        self.inputs = len(workload)
        lines.notes(note for recipe in recipes for note in recipe.notes)
        if workload.inputs.is_batch and not self.quiet:
            configs = (path for recipe in recipes for path in recipe.network.configs)
            lines.notes(f"the preprocessing and the labels follow {path}" for path in configs)

    @abstractmethod
    def tell(self, recipe: Recipe, outcome: Outcome) -> None: ...

    @abstractmethod
    def may_print(self, outcome: Outcome) -> bool:
        """Whether telling of it may write to the terminal."""

    @property
    def exit_status(self) -> int:
        """2 if the kernel or the options suited no input at all."""
        return 2 if self.exit_statuses == {2} else min(max(self.exit_statuses, default=0), 1)

    def take(self, outcomes: list[Outcome]) -> None:
        for error in dict.fromkeys(one.error for one in outcomes if one.error):
            lines.failure(f"{outcomes[0].input}: {error}")
        if not self.quiet:
            lines.notes(f"{one.input}: {note}" for one in outcomes for note in one.notes)
        for recipe, outcome in zip(self.recipes, outcomes, strict=True):
            self.statuses[outcome.status] += 1
            self.exit_statuses.add(outcome.exit_status)
            self.tell(recipe, outcome)

    def close(self) -> None:
        if self.workload.inputs.is_batch and not self.quiet:
            print(
                printable(self._summary()), file=sys.stderr if self.is_for_scripts else self.stream
            )

    def interrupted(self, advice: str = "") -> None:
        if self.workload.inputs.is_batch and not self.quiet:
            done = self.statuses.total() // len(self.recipes)
            lines.note(f"stopped after {done:,} of {counted(self.inputs, 'image')}{advice}")

    def _summary(self) -> str:
        seconds, kernels = time.monotonic() - self.started, len(self.recipes)
        summary = counted(self.inputs, "image") + (f" × {kernels} kernels" if kernels > 1 else "")
        summary += f" in {seconds:.1f} s: {self.statuses['ok']:,} done, "
        summary += f"{self.statuses['skipped']:,} skipped, {self.statuses['error']:,} failed"
        if passed_over := len(self.workload.inputs.passed_over):
            summary += f"; {counted(passed_over, 'other file')} passed over"
        return summary

    @contextmanager
    def progress(self) -> Iterator[Callable[[list[Outcome]], None]]:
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

        def take(results: list[Outcome]) -> None:
            nonlocal done, drawn
            if speaks := any(one.error or one.notes or self.may_print(one) for one in results):
                bar.console.control(clear)
            self.take(results)
            done, now = done + 1, time.monotonic()
            if speaks or now - drawn > 0.1:
                bar.update(task, completed=done, rate=done / (now - self.started), refresh=True)
                drawn = now

        with bar:
            yield take
