"""The progress bar of a batch, for terminals."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.control import Control
from rich.segment import ControlType

from rgbconv_cli.cli.report.console import Console

_SECONDS_BETWEEN_DRAWS = 0.1
_BAR_WIDTH = 20  # A full line would wrap when the terminal echoes ^C.
_WHOLE_LINE = 2  # The argument of the control code that erases.


class ProgressBar:
    def __init__(self, total: int) -> None:
        self.bar = progress.Progress(
            progress.BarColumn(_BAR_WIDTH),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.fields[rate]:.1f} images/s,"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=Console(sys.stderr).rich,
            auto_refresh=False,  # A thread here would make it unsafe to fork workers.
            transient=True,
            # rich would break JSON lines at the terminal's edge, so `step` clears the line itself.
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self.task = self.bar.add_task("", total=total, rate=0)
        self.done = 0
        self.start_time, self.last_draw_time = time.monotonic(), 0.0

    @contextmanager
    def step(self, *, prints: bool) -> Iterator[None]:
        """Count one input. If the block `prints`, the bar makes way and is then drawn again."""
        if prints:
            erase = Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, _WHOLE_LINE))
            self.bar.console.control(erase)
        yield
        self.done += 1
        now = time.monotonic()
        if prints or now - self.last_draw_time > _SECONDS_BETWEEN_DRAWS:
            rate = self.done / (now - self.start_time)
            self.bar.update(self.task, completed=self.done, rate=rate, refresh=True)
            self.last_draw_time = now
