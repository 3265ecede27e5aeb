"""Making sure, before any work, that no result lands on an input or on another result."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from rgbconv_cli.batch.inputs import Inputs
from rgbconv_cli.batch.names import Names
from rgbconv_cli.errors import UsageError
from rgbconv_cli.export.atomic import (
    LONGEST_IN_PART,
    fitted,
    is_stream,
    remove_if_abandoned,
    unfinished,
)
from rgbconv_cli.export.stamps import has_stamp
from rgbconv_cli.images.read.sources import Source


class ResultIndex:
    """All the result paths of a batch. There may be millions, so only their hashes are held."""

    def __init__(self, sources: Sequence[Source], names: Names, suffixes: Sequence[str]) -> None:
        self.sources, self.names, self.suffixes = sources, names, suffixes
        self._real_folder = cache(os.path.realpath)
        self._ignores_case = cache(names.destination.ignores_case)
        self.folders: dict[str, bool] = {}  # Whether each exists yet.
        self.linked: list[tuple[str, Source]] = []  # The files that results are links to.
        hashes = np.fromiter(self._survey(), np.int64, len(sources) * len(suffixes))
        self._order = hashes.argsort(kind="stable")
        self._hashes = hashes[self._order]

    def makers(self, path: str) -> list[Source]:
        """The inputs that have a result of this name."""
        real = self.real(path)
        key = hash(_folded(real))
        first, last = self._hashes.searchsorted(key), self._hashes.searchsorted(key, "right")
        found = map(self._result, self._order[first:last].tolist())
        return [source for result, source in found if self._is_same(result, real)]

    def check(self, other_inputs: Sequence[str]) -> None:
        for position in np.flatnonzero(self._hashes[1:] == self._hashes[:-1]).tolist():
            makers = self.makers(self._result(self._order[position])[0])
            for first, second in combinations(makers, 2):
                raise _clash(first, second)
        targets: dict[str, Source] = {}
        for target, source in self.linked:
            for other in (*self.makers(target), targets.get(target)):
                if other:
                    raise _clash(other, source)
            targets[target] = source
        for path in (*filter(None, (source.path for source in self.sources)), *other_inputs):
            real = os.path.realpath(path) if os.path.islink(path) else self.real(path)
            if os.path.dirname(real) in self.folders or targets:
                for maker in filter(None, (*self.makers(real), targets.get(real))):
                    raise UsageError(
                        f"the result of {maker.name} would overwrite the input {path}",
                        "Choose another folder with -o, or leave that input out.",
                    )

    def sweep(self) -> None:
        """Remove the unfinished files that a killed process left in place of these results."""
        targets = [target for target, _ in self.linked]
        left: dict[tuple[str, str], list[str]] = {}
        for folder in {*self.folders, *map(os.path.dirname, targets)}:
            for part, name in unfinished(folder):
                left.setdefault((folder, name), []).append(part)
        if left:
            for path in (*(path for path, _ in self._results()), *targets):
                folder, name = os.path.split(path)
                for part in left.pop((folder, fitted(name, LONGEST_IN_PART)), ()):
                    remove_if_abandoned(part)

    def real(self, path: str) -> str:
        """With the links among its folders followed."""
        folder, name = os.path.split(path)
        return os.path.join(self._real_folder(folder), name)

    def _results(self) -> Iterator[tuple[str, Source]]:
        for source in self.sources:
            for path in self.names.paths(source, self.suffixes):
                yield self.real(path), source

    def _result(self, position: int) -> tuple[str, Source]:
        index, suffix = divmod(position, len(self.suffixes))
        source = self.sources[index]
        return self.real(self.names.paths(source, [self.suffixes[suffix]])[0]), source

    def _survey(self) -> Iterator[int]:
        for path, source in self._results():
            folder = os.path.dirname(path)
            if folder not in self.folders:
                self.folders[folder] = os.path.isdir(folder)
            if self.folders[folder] and os.path.islink(path) and not is_stream(path):
                self.linked.append((os.path.realpath(path), source))
            yield hash(_folded(path))

    def _is_same(self, first: str, second: str) -> bool:
        return first == second or (_folded(first) == _folded(second) and self._ignores_case())


def index_results(inputs: Inputs, names: Names, suffixes: Sequence[str]) -> ResultIndex:
    """Earlier results that were found beside their inputs are taken out of the inputs first."""
    index = ResultIndex(inputs.sources, names, suffixes)
    found = [path for path in inputs.found if os.path.dirname(index.real(path)) in index.folders]
    if not found:
        return index
    stems = {index.real(names.stem(source)) for source in inputs.sources}

    def is_result(path: str) -> bool:
        """One of this run, whatever is left of it; or one that another kernel stamped."""
        real = index.real(path)
        starts = (real[:at] for at, letter in enumerate(real) if letter == ".")
        return bool(index.makers(path)) or (not stems.isdisjoint(starts) and has_stamp(path))

    if earlier := list(filter(is_result, found)):
        inputs.pass_over(earlier)
        return ResultIndex(inputs.sources, names, suffixes)
    return index


def _folded(path: str) -> str:
    """The same for any two paths that a disk on macOS or Windows might take for one."""
    return unicodedata.normalize("NFC", path).casefold()


def _clash(first: Source, second: Source) -> UsageError:
    return UsageError(
        f"{first.name} and {second.name} would write to the same file",
        "Rename one, give --base a folder that holds both, or run them apart.",
    )
