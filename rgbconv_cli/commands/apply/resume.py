"""`--skip-existing`: keeping the results that the same input and settings have made."""

import os
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import IO

from rgbconv_cli.commands.apply.job import ApplyJob
from rgbconv_cli.commands.apply.result import Result
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.read.frames import Frames
from rgbconv_cli.images.read.sources import Source, checksum_of, opened
from rgbconv_cli.job import Task
from rgbconv_cli.output.stamps import OutputFile, read_stamps
from rgbconv_cli.results.files import ImageFiles


class ResumingJob(ApplyJob):
    """Skips an input whose files are all up to date, and otherwise writes only the others."""

    def known_outcomes(self, task: Task) -> dict[int, Result]:
        """A file is known by its checksum, so it need not be decoded."""
        path = self.located(task.source).path
        outcomes = {}
        if path and os.path.isfile(path):
            with suppress(InputError):
                with opened(Source(path)) as file:
                    checksum = checksum_of(file)
                for index in range(len(self.recipes)):
                    if skipped := self._skipped(task.source, index, lambda: checksum, None):
                        outcomes[index] = skipped
        return outcomes

    def work(self, task: Task, index: int, frames: Frames) -> Result:
        """Look again, for stdin and arrays, and for an image whose channels change the names."""
        plan = self.plan(index, task.source)
        picture = frames.picture(frames.numbers[0], plan.check_size)
        channels = plan.start_run(picture, task.threads).plan.input_shape[0]
        skipped = self._skipped(task.source, index, frames.checksum, channels)
        return skipped or super().work(task, index, frames)

    def prepared(self, files: ImageFiles) -> ImageFiles:
        files.redirect = _keep_if_up_to_date
        return files

    def _skipped(
        self, source: Source, index: int, checksum: Callable[[], int], channels: int | None
    ) -> Result | None:
        """Return the record of a skipped input, unless one of its files has to be written."""
        plan, outputs = self.plan(index, source), []
        for frame in self.frames_with_files(source):
            files = plan.files_for(source, checksum, frame)
            for layer, names in plan.names(channels).items():
                candidates = [files.file(layer, channels, number) for number in names]
                kept = [file.path for file in candidates if _is_up_to_date(file)]
                if len(kept) < plan.file_count(names):
                    return None
                outputs += kept
        if not outputs:
            return None
        return Result(
            input=source.name,
            kernel=plan.recipe.name,
            status="skipped",
            outputs=tuple(outputs),
            maps=[],
        )


class _KeptFile(OutputFile):
    """A file that is up to date. It stays as it is, and what is written for it is dropped."""

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return tempfile.TemporaryFile()


def _keep_if_up_to_date(file: OutputFile) -> OutputFile:
    return _KeptFile(file.path, file.format, file.stamp) if _is_up_to_date(file) else file


def _is_up_to_date(file: OutputFile) -> bool:
    return file.stamp in read_stamps(file.full_path)
