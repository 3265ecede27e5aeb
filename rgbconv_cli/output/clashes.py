"""Making sure, before any work, that no result lands on another result, an input or a stranger."""

import os
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.output.atomic import is_stream, remove_abandoned_parts
from rgbconv_cli.output.destination import Destination
from rgbconv_cli.output.protection import check_replaceable
from rgbconv_cli.spelling import spell


class ResultIndex:
    """All the result paths of a run. There may be millions, so only their hashes are held."""

    def __init__(
        self,
        sources: Sequence[Source],
        paths_of: Callable[[Source], list[str]],
        destination: Destination,
    ) -> None:
        self.sources, self.paths_of, self.destination = sources, paths_of, destination
        self._real_folder = cache(os.path.realpath)
        self._ignores_case = cache(destination.ignores_case)
        self.folders: dict[str, bool] = {}  # The results' folders, and whether each exists yet.
        # The results that are links: the file that each leads to, and its input.
        self._links: list[tuple[str, Source]] = []
        self._has_existing_files = False
        entries = np.fromiter(self._survey(), [("hash", np.int64), ("source", np.int32)])
        order = entries["hash"].argsort(kind="stable")
        self._hashes, self._source_numbers = entries["hash"][order], entries["source"][order]

    def check(self, other_inputs: Sequence[str]) -> None:
        """Refuse the run if it would lose a file. `other_inputs` are its kernels and lists."""
        self._check_results_apart()
        self._check_inputs_stay([source.path for source in self.sources if source.path])
        self._check_inputs_stay(other_inputs)
        if self._has_existing_files:
            for source in self.sources:
                for path in self.paths_of(source):
                    check_replaceable(path, self.destination.output)

    def inputs_of(self, path: str) -> list[Source]:
        """Find the inputs that have a result at this path."""
        real = self.real(path)
        key = _hash(real)
        first, last = self._hashes.searchsorted(key), self._hashes.searchsorted(key, "right")
        numbers = dict.fromkeys(self._source_numbers[first:last].tolist())
        return [
            self.sources[number]
            for number in numbers
            for result in self.paths_of(self.sources[number])
            if self._is_same_path(self.real(result), real)
        ]

    def real(self, path: str) -> str:
        """Return the path with the links among its folders followed."""
        folder, name = os.path.split(path)
        return os.path.join(self._real_folder(folder), name)

    def remove_unfinished(self) -> None:
        """Remove the unfinished files that a killed run left in place of these results."""
        targets = [target for target, _ in self._links]

        def final_paths() -> Iterator[str]:
            yield from targets
            for source in self.sources:
                yield from map(self.real, self.paths_of(source))

        remove_abandoned_parts({*self.folders, *map(os.path.dirname, targets)}, final_paths())

    def _survey(self) -> Iterator[tuple[int, int]]:
        """Yield the hash of each result's path with its input's number, and note what exists."""
        for number, source in enumerate(self.sources):
            for path in map(self.real, self.paths_of(source)):
                folder = os.path.dirname(path)
                if folder not in self.folders:
                    self.folders[folder] = os.path.isdir(folder)
                if self.folders[folder] and os.path.lexists(path):
                    self._has_existing_files = True
                    if os.path.islink(path) and not is_stream(path):
                        self._links.append((os.path.realpath(path), source))
                yield _hash(path), number

    def _check_results_apart(self) -> None:
        for position in np.flatnonzero(self._hashes[1:] == self._hashes[:-1]).tolist():
            for path in self.paths_of(self.sources[self._source_numbers[position]]):
                if _hash(self.real(path)) == self._hashes[position]:
                    first, *others = self.inputs_of(path)
                    if others:
                        raise self._clash(first, others[0], path)
        linked: dict[str, Source] = {}
        for target, source in self._links:
            others = [linked[target]] if target in linked else self.inputs_of(target)
            if others:
                raise self._clash(others[0], source, target)
            linked[target] = source

    def _check_inputs_stay(self, paths: Sequence[str]) -> None:
        linked = dict(self._links)
        for path in paths:
            real = os.path.realpath(path) if os.path.islink(path) else self.real(path)
            culprits = self.inputs_of(real) if os.path.dirname(real) in self.folders else []
            if culprit := culprits[0] if culprits else linked.get(real):
                raise UsageError(
                    f"the result of {culprit.name} would overwrite the input {path}",
                    f"Choose another folder with {spell('output')}, or move that file.",
                )

    def _clash(self, first: Source, second: Source, path: str) -> UsageError:
        of_one_input = first is second
        whose = (
            f"two results of {first.name}" if of_one_input else f"{first.name} and {second.name}"
        )
        advice = self.destination.advice_on_clash(of_one_input=of_one_input)
        return UsageError(f"{whose} would write to the same file, {path}", advice)

    def _is_same_path(self, first: str, second: str) -> bool:
        return first == second or (_folded(first) == _folded(second) and self._ignores_case())


def _hash(path: str) -> int:
    return hash(_folded(path))


def _folded(path: str) -> str:
    """Give the same text for any two paths that a disk on macOS or Windows might take for one."""
    return unicodedata.normalize("NFC", path).casefold()
