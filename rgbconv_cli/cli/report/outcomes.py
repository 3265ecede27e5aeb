"""What `apply` and `stats` both say as they work through their inputs: faults, notes, a summary."""

import sys
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Generic, TextIO, TypeVar

from rgbconv_cli.cli.report import lines
from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.job import Workload
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.words import counted, printable

if TYPE_CHECKING:
    from rgbconv_cli.commands.apply.result import Result
    from rgbconv_cli.commands.stats import Stats

LISTED_INPUTS = 20  # A longer batch gets no line for each input.

Outcome = TypeVar("Outcome", "Result", "Stats")


class OutcomeReport(ABC, Generic[Outcome]):
    advice_on_stop = ""

    def __init__(
        self, workload: Workload, recipes: Sequence[Recipe], request: Request, stream: TextIO
    ) -> None:
        self.workload, self.recipes, self.request, self.stream = workload, recipes, request, stream
        self.is_for_scripts = request.reporting.json or request.reporting.csv
        self.quiet = request.reporting.quiet
        self.inputs = len(workload)
        self.has_summary = workload.is_batch and not self.quiet
        self.statuses: Counter[str] = Counter()
        self.exit_statuses: set[int] = set()
        self.start_time = time.monotonic()
        lines.notes(note for recipe in recipes for note in recipe.notes)
        if self.has_summary:
            configs = (path for recipe in recipes for path in recipe.network.configs)
            lines.notes(f"the preprocessing and the labels follow {path}" for path in configs)

    @abstractmethod
    def print_outcome(self, recipe: Recipe, outcome: Outcome) -> None:
        """Report on one input under one recipe."""

    @abstractmethod
    def may_print(self, outcome: Outcome) -> bool:
        """Tell whether `print_outcome` may write to the terminal for this outcome."""

    def follow(self, outcomes: Generator[list[Outcome], None, None]) -> int:
        """Report on each input as it finishes, and return the command's exit status."""
        try:
            with _without_dask_log(self.request), closing(outcomes):
                if self.inputs > 1 and not self.quiet and sys.stderr.isatty():
                    self._follow_with_bar(outcomes)
                else:
                    for of_input in outcomes:
                        self._report_on_input(of_input)
        except KeyboardInterrupt:
            if self.has_summary:
                done, images = self.statuses.total() // len(self.recipes), self.inputs
                lines.note(
                    f"stopped after {done:,} of {counted(images, 'image')}{self.advice_on_stop}"
                )
            raise
        self.close()
        if self.exit_statuses == {UsageError.exit_status}:  # The options suited no input at all.
            return UsageError.exit_status
        return InputError.exit_status if any(self.exit_statuses) else 0

    def close(self) -> None:
        """Print what follows the last input."""
        if self.has_summary:
            stream = sys.stderr if self.is_for_scripts else self.stream
            print(printable(self._summary()), file=stream)

    def _follow_with_bar(self, outcomes: Iterable[list[Outcome]]) -> None:
        from rgbconv_cli.cli.report.progress import ProgressBar

        progress = ProgressBar(self.inputs)
        with progress.bar:
            for of_input in outcomes:
                prints = any(
                    outcome.error or outcome.notes or self.may_print(outcome)
                    for outcome in of_input
                )
                with progress.step(prints=prints):
                    self._report_on_input(of_input)

    def _report_on_input(self, outcomes: list[Outcome]) -> None:
        name = outcomes[0].input
        for error in dict.fromkeys(outcome.error for outcome in outcomes if outcome.error):
            # Each failure stays on one line, even if its fix has several.
            lines.failure(f"{name}: " + " ".join(map(str.strip, error.split("\n"))))
        if not self.quiet:
            lines.notes(f"{name}: {note}" for outcome in outcomes for note in outcome.notes)
        for recipe, outcome in zip(self.recipes, outcomes, strict=True):
            self.statuses[outcome.status] += 1
            self.exit_statuses.add(outcome.exit_status)
            self.print_outcome(recipe, outcome)

    def _summary(self) -> str:
        seconds = time.monotonic() - self.start_time
        summary = counted(self.inputs, "image")
        if len(self.recipes) > 1:
            summary += f" × {len(self.recipes)} kernels"
        summary += f" in {seconds:.1f} s: {self.statuses['ok']:,} done, "
        summary += f"{self.statuses['skipped']:,} skipped, {self.statuses['error']:,} failed"
        if passed_over := self.workload.passed_over:
            summary += f"; {counted(passed_over, 'other file')} passed over"
        return summary


@contextmanager
def _without_dask_log(request: Request) -> Iterator[None]:
    """Silence Dask's log, which would report every fault a second time and at length."""
    if not request.batching.scheduler:
        yield
        return
    import logging

    logging.disable()
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
