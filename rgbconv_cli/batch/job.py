"""What is done with one input, start to finish. Threads, processes and clusters all run a job."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from xxhash import xxh3_128

from rgbconv_cli.batch.inputs import current_folder
from rgbconv_cli.core.recipe import Recipe, check_limits
from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.errors import InputError, RgbconvError
from rgbconv_cli.images.read.sources import Source, read_picture
from rgbconv_cli.settings.image import Reading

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
    def work(self, task: Task, index: int, picture: Picture, checksum: bytes) -> Outcome:
        """For the recipe at `index`. The checksum is of the input's contents."""

    @abstractmethod
    def failure(self, name: str, index: int, error: RgbconvError) -> Outcome: ...

    def known(self, task: Task) -> dict[int, Outcome]:
        """The outcomes that need no decoding."""
        return {}

    def __call__(self, task: Task) -> list[Outcome]:
        outcomes, read = self.known(task), None
        for index, recipe in enumerate(self.recipes):
            if index in outcomes:
                continue
            try:
                read = read or self._read(task.source, recipe)
                outcomes[index] = self.work(task, index, *read)
            except BrokenPipeError:
                raise
            except Exception as error:  # One file's fault must not end a night's run.
                failures = dict(enumerate(self.failed(task.source.name, error)))
                is_unreadable = not read and isinstance(error, InputError)
                outcomes = (failures if is_unreadable else {index: failures[index]}) | outcomes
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

    def _read(self, source: Source, recipe: Recipe) -> tuple[Picture, bytes]:
        # Stdin can be read only once, so one kernel's limit must not stop the reading for all.
        check = partial(check_limits, recipe) if source.path or len(self.recipes) == 1 else None
        digest = xxh3_128()
        return read_picture(self.located(source), self.reading, check, digest), digest.digest()
