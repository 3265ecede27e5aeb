"""Making sure, before any work, that no result lands on an input or on another result."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np

from rgbconv_cli.batch.files import ResultFiles
from rgbconv_cli.batch.inputs import Inputs
from rgbconv_cli.batch.products import Product
from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.images.read.common import SAVE_AGAIN
from rgbconv_cli.images.read.frames import read_picture
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.image import Reading
from rgbconv_cli.output.atomic import (
    LONGEST_IN_PART,
    fitted,
    is_stream,
    remove_if_abandoned,
    unfinished,
)
from rgbconv_cli.output.stamps import has_stamp


class ResultIndex:
    """All the result paths of a batch. There may be millions, so only their hashes are held."""

    def __init__(self, sources: Sequence[Source], files: ResultFiles) -> None:
        self.sources, self.files = sources, files
        self._real_folder = cache(os.path.realpath)
        self._ignores_case = cache(files.names.destination.ignores_case)
        self.folders: dict[str, bool] = {}  # Whether each exists yet.
        self.linked: list[tuple[str, Source]] = []  # The files that results are links to.
        entries = np.fromiter(self._survey(), [("hash", np.int64), ("source", np.int32)])
        order = entries["hash"].argsort(kind="stable")
        self._hashes, self._sources = entries["hash"][order], entries["source"][order]

    def makers(self, path: str) -> list[Source]:
        """The inputs that have a result of this name."""
        real = self.real(path)
        key = hash(_folded(real))
        first, last = self._hashes.searchsorted(key), self._hashes.searchsorted(key, "right")
        sources = (self.sources[at] for at in dict.fromkeys(self._sources[first:last].tolist()))
        return [
            source
            for source in sources
            for result in self.files.all_paths(source)
            if self._is_same(self.real(result), real)
        ]

    def check(self, other_inputs: Sequence[str]) -> None:
        for position in np.flatnonzero(self._hashes[1:] == self._hashes[:-1]).tolist():
            for path in self.files.all_paths(self.sources[self._sources[position]]):
                if hash(_folded(self.real(path))) == self._hashes[position]:
                    first, *others = self.makers(path)
                    if others:
                        raise self._clash(first, others[0], path)
        targets: dict[str, Source] = {}
        for target, source in self.linked:
            for other in (*self.makers(target), targets.get(target)):
                if other:
                    raise self._clash(other, source, target)
            targets[target] = source
        for path in (*filter(None, (source.path for source in self.sources)), *other_inputs):
            real = os.path.realpath(path) if os.path.islink(path) else self.real(path)
            if os.path.dirname(real) in self.folders or targets:
                makers = self.makers(real)
                if maker := makers[0] if makers else targets.get(real):
                    raise UsageError(
                        f"the result of {maker.name} would overwrite the input {path}",
                        "Choose another folder with -o, or move that file.",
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

    def _results(self) -> Iterator[tuple[str, int]]:
        for index, source in enumerate(self.sources):
            for path in self.files.all_paths(source):
                yield self.real(path), index

    def _survey(self) -> Iterator[tuple[int, int]]:
        for path, index in self._results():
            folder = os.path.dirname(path)
            if folder not in self.folders:
                self.folders[folder] = os.path.isdir(folder)
            if self.folders[folder] and os.path.islink(path) and not is_stream(path):
                self.linked.append((os.path.realpath(path), self.sources[index]))
            yield hash(_folded(path)), index

    def _clash(self, first: Source, second: Source, path: str) -> UsageError:
        whose = (
            f"two results of {first.name}" if first is second else f"{first.name} and {second.name}"
        )
        fix = "Rename one, give --base a folder that holds both, or run them apart."
        if template := self.files.names.template:
            telling = ("kernel", "index") if first is second else ("stem", "name", "dir")
            unused = [name for name in telling if name not in template.fields] or telling
            fix = f"Tell them apart with {' or '.join(f'{{{name}}}' for name in unused)} in --name."
        return UsageError(f"{whose} would write to the same file, {path}", fix)

    def _is_same(self, first: str, second: str) -> bool:
        return first == second or (_folded(first) == _folded(second) and self._ignores_case())


def check_titles(products: Iterable[Product]) -> None:
    seen: set[str] = set()
    for title in (title for product in products for title in product.titles.values()):
        if str(title).casefold() in seen:
            raise UsageError(
                f"two results would both be called IMAGE.{title}",
                "Give each kernel or layer its own `name`.",
            )
        seen.add(str(title).casefold())


def index_results(inputs: Inputs, files: ResultFiles) -> ResultIndex:
    """Earlier results that were found beside their inputs are taken out of the inputs first."""
    index = ResultIndex(inputs.sources, files)
    found = [path for path in inputs.found if os.path.dirname(index.real(path)) in index.folders]
    if not found:
        return index
    stems = {index.real(files.names.stem(source)) for source in inputs.sources}

    def is_result(path: str) -> bool:
        """One that is stamped, or the ruins of one of this run. A sound photo is never a result."""
        real = index.real(path)
        if files.names.template:  # It may make any name, so the stamp must be the very one.
            makers = (one for one in index.makers(path) if one.path)
            return any(real in map(index.real, files.up_to_date(one)) for one in makers)
        starts = (real[:at] for at, letter in enumerate(real) if letter == ".")
        if stems.isdisjoint(starts) and not index.makers(path):
            return False
        return has_stamp(path) or bool(index.makers(path) and _is_damaged(path))

    if earlier := list(filter(is_result, found)):
        inputs.pass_over(earlier)
        return ResultIndex(inputs.sources, files)
    return index


def _is_damaged(path: str) -> bool:
    try:
        read_picture(Source(path), Reading())
    except InputError as error:
        return error.fix == SAVE_AGAIN
    return False


def _folded(path: str) -> str:
    """The same for any two paths that a disk on macOS or Windows might take for one."""
    return unicodedata.normalize("NFC", path).casefold()
