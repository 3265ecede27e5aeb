"""The work on one input, in a form that threads, processes and a cluster can all run."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from rgbconv_cli.errors import InputError, RgbconvError
from rgbconv_cli.images.read.frames import Frames, open_frames
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.image import Reading
from rgbconv_cli.output.destination import current_folder
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.spelling import current_spelling, spell, spelled_as

Outcome = TypeVar("Outcome")


class Task(NamedTuple):
    """One input, and how to work on it."""

    source: Source
    threads: int = 1
    is_small: bool = False  # Small inputs are sent to a worker several at a time.
    is_first: bool = False  # The report on the first input has more details.


class Job(ABC, Generic[Outcome]):
    """Opens an input once, and gives an outcome for each recipe."""

    def __init__(self, recipes: Sequence[Recipe], reading: Reading) -> None:
        self.recipes, self.reading = recipes, reading
        # Workers start in other folders, and do not know which front the user came through.
        self.folder, self.spelling = current_folder(), current_spelling()

    @abstractmethod
    def work(self, task: Task, index: int, frames: Frames) -> Outcome:
        """Run the recipe at `index` on an open input."""

    @abstractmethod
    def failure(self, name: str, index: int, error: RgbconvError) -> Outcome:
        """Make the outcome of an input on which the recipe at `index` has failed."""

    def known_outcomes(self, task: Task) -> dict[int, Outcome]:
        """Return the outcomes that are known without decoding the input, by the recipe's index."""
        return {}

    def __call__(self, task: Task) -> list[Outcome]:
        """Work on one input. Its faults become outcomes, so that they never end a long run."""
        with spelled_as(self.spelling):
            outcomes = self.known_outcomes(task)
            waiting = [index for index in range(len(self.recipes)) if index not in outcomes]
            if waiting:
                outcomes |= self._open_and_work(task, waiting)
        return [outcomes[index] for index in range(len(self.recipes))]

    def failures(self, name: str, error: Exception) -> list[Outcome]:
        """Make the outcomes of an input on which every recipe has failed."""
        return [self.failure(name, index, _explained(error)) for index in range(len(self.recipes))]

    def located(self, source: Source) -> Source:
        """Give an input a path that holds in any worker's folder."""
        return Source(os.path.join(self.folder, source.path)) if source.path else source

    def _open_and_work(self, task: Task, indices: list[int]) -> dict[int, Outcome]:
        try:
            with open_frames(self.located(task.source), self.reading) as frames:
                return {index: self._try_work(task, index, frames) for index in indices}
        except BrokenPipeError:
            raise
        except Exception as error:
            failures = self.failures(task.source.name, error)
            return {index: failures[index] for index in indices}

    def _try_work(self, task: Task, index: int, frames: Frames) -> Outcome:
        try:
            return self.work(task, index, frames)
        except BrokenPipeError:  # The reader of the results has left, so the whole run ends.
            raise
        except Exception as error:
            return self.failure(task.source.name, index, _explained(error))


def _explained(error: Exception) -> RgbconvError:
    if isinstance(error, RgbconvError):
        return error
    if isinstance(error, MemoryError):
        return InputError("out of memory", f"Use fewer {spell('jobs')}, or {spell('resize')}.")
    return InputError(f"unexpected {type(error).__name__}: {error}")
