"""Making sure, before any work, that no result lands on an input or on another result."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

from rgbconv_cli.batch.inputs import STDIN, Inputs
from rgbconv_cli.batch.names import Destination, shortened
from rgbconv_cli.errors import UsageError
from rgbconv_cli.export.atomic import LONGEST_IN_PART, fitted, sweep
from rgbconv_cli.settings.output import FORMATS


class ResultNames:
    """All the result names of a batch, held as stems and suffixes rather than their product."""

    def __init__(self, inputs: Inputs, destination: Destination, suffixes: Sequence[str]) -> None:
        self.inputs, self.suffixes = inputs, frozenset(suffixes)
        self._real_folder = lru_cache(maxsize=None)(os.path.realpath)
        self.stems: dict[str, str] = {}  # The input behind each stem.
        self.long_names: dict[str, str] = {}  # Those that may be cut short, at least while open.
        room = LONGEST_IN_PART - max((len(os.fsencode(suffix)) for suffix in suffixes), default=0)
        for source in inputs.paths.values():
            stem = self._real(destination.stem(source))
            other = self.stems.setdefault(stem, source)
            if other != source and suffixes:
                raise _clash(other, source)
            if len(os.fsencode(os.path.basename(stem))) > room:
                self.long_names |= {shortened(stem, suffix): source for suffix in suffixes}

    def drop_earlier_results(self) -> None:
        """Pass over found files that an earlier run wrote beside its inputs, with any kernel."""
        for path in [path for path in self.inputs.paths if path not in self.inputs.named]:
            real = self._real(path)
            if real in self.long_names or any(
                rest.count(".") > 1 and rest.rpartition(".")[2] in FORMATS
                for _, rest in self._readings(real)
            ):
                del self.inputs.paths[path]
                self.inputs.passed_over.add(path)

    def check(self, other_inputs: Sequence[str]) -> None:
        sources = set(self.inputs.paths.values())
        for path in (*self.inputs.paths.values(), *other_inputs):
            if path == STDIN:
                continue
            maker = self._maker(self._real(path))
            if not maker and os.path.islink(path):
                maker = self._maker(os.path.realpath(path))
            if maker in sources:
                raise UsageError(
                    f"the result of {maker} would overwrite the input {path}",
                    "Choose another folder with -o, or leave that input out.",
                )
        for stem, source in self.stems.items():
            for other, rest in self._readings(stem):
                clashes = any(rest + suffix in self.suffixes for suffix in self.suffixes)
                if clashes and {source, other} <= sources:
                    raise _clash(other, source)

    def sweep(self) -> None:
        """Remove the unfinished files that a killed process left in place of these results."""
        cut = {
            (folder, fitted(name, LONGEST_IN_PART))
            for folder, name in map(os.path.split, self.long_names)
        }

        def is_ours(folder: str, name: str) -> bool:
            return (folder, name) in cut or bool(self._maker(os.path.join(folder, name)))

        for folder in {os.path.dirname(stem) for stem in self.stems}:
            sweep(folder, partial(is_ours, folder))

    def _maker(self, path: str) -> str | None:
        for source, rest in self._readings(path):
            if rest in self.suffixes:
                return source
        return self.long_names.get(path)

    def _readings(self, path: str) -> Iterator[tuple[str, str]]:
        """Each way to read a path as an input's stem with more after it."""
        dot = path.find(".", path.rfind(os.sep) + 2)
        while dot > 0:
            if path[:dot] in self.stems:
                yield self.stems[path[:dot]], path[dot:]
            dot = path.find(".", dot + 1)

    def _real(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.join(self._real_folder(folder), name)


def _clash(first: str, second: str) -> UsageError:
    return UsageError(
        f"{first} and {second} would write to the same file",
        "Give --base a folder that holds both, or run them apart.",
    )
