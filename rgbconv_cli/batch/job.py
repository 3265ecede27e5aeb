"""What is done with one input, start to finish. Threads, processes and clusters all run a job."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, NamedTuple, TypeVar

from rgbconv_cli.batch.inputs import current_folder
from rgbconv_cli.errors import InputError, RgbconvError
from rgbconv_cli.images.read.frames import Frames, open_frames
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.image import Reading
from rgbconv_cli.pipeline.recipe import Recipe

Outcome = TypeVar("Outcome")


class Task(NamedTuple):
    source: Source
    threads: int = 1
    is_small: bool = False
    detailed: bool = False  # Whether its report will be read closely enough to cost extra work.


class Job(ABC, Generic[Outcome]):
    """Reads an input once, and gives an outcome for each recipe."""

    def __init__(self, recipes: Sequence[Recipe], reading: Reading) -> None:
        self.recipes, self.reading = recipes, reading
        self.folder = current_folder()  # A cluster's workers start somewhere else.

    @abstractmethod
    def work(self, task: Task, index: int, frames: Frames) -> Outcome:
        """For the recipe at `index`."""

    @abstractmethod
    def failure(self, name: str, index: int, error: RgbconvError) -> Outcome: ...

    def known(self, task: Task) -> dict[int, Outcome]:
        """The outcomes that need no decoding."""
        return {}

    def __call__(self, task: Task) -> list[Outcome]:
        outcomes = self.known(task)
        waiting = [index for index in range(len(self.recipes)) if index not in outcomes]

        @contextmanager
        def failing(*indices: int) -> Iterator[None]:
            try:
                yield
            except BrokenPipeError:
                raise
            except Exception as error:  # One file's fault must not end a night's run.
                failures = self.failed(task.source.name, error)
                outcomes.update({index: failures[index] for index in indices})

        if waiting:
            with failing(*waiting), open_frames(self.located(task.source), self.reading) as frames:
                for index in waiting:
                    with failing(index):
                        outcomes[index] = self.work(task, index, frames)
        return [outcomes[index] for index in range(len(self.recipes))]

    def failed(self, name: str, error: Exception) -> list[Outcome]:
        if isinstance(error, MemoryError):
            error = InputError("out of memory", "Use fewer --jobs, or --resize.")
        elif not isinstance(error, RgbconvError):
            error = InputError(f"unexpected {type(error).__name__}: {error}")
        assert isinstance(error, RgbconvError)
        return [self.failure(name, index, error) for index in range(len(self.recipes))]

    def located(self, source: Source) -> Source:
        return Source(os.path.join(self.folder, source.path)) if source.path else source
