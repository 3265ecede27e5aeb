"""From the inputs as the user gave them to the list of images."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.formats import IMAGE_EXTENSIONS
from rgbconv_cli.images.read.sources import STDIN, Source, holds_image
from rgbconv_cli.options.request import Batching
from rgbconv_cli.output.destination import (
    DEFAULT_FOLDER,
    absolute,
    absolute_path_of_folder,
    is_within,
)
from rgbconv_cli.spelling import spell

_WILDCARD = r"[*?[]"
# The place in a pattern just before its first `**`.
_BEFORE_TWO_STARS = r"(?:^|(?<=/))(?=\*\*(?:/|$))"


class Inputs:
    """The images to read, each once, in the order given and by name within a folder."""

    def __init__(
        self, given: Sequence[Source], batching: Batching, output_folder: str | None
    ) -> None:
        self.given = [source.name for source in given]
        self.recursive = batching.recursive
        self.output_folder = os.path.realpath(output_folder) if output_folder else None
        self.passed_over: set[str] = set()  # The files in folders that are no inputs.
        self.unreadable: list[tuple[str, str]] = []  # Names, each with the cause.
        self.has_subfolders = False
        self.is_batch = len(given) != 1 or bool(batching.files_from)
        self._sources: dict[str, Source] = {}  # By absolute path.
        self._named: set[str] = set()

        for source in given:
            if source.path:
                self._add(source.path, may_be_pattern=True)
            else:
                self._sources[source.name] = source
                self._named.add(source.name)
        if not batching.files_from:
            batching.refuse(f"without {spell('files_from')}", "null")
            return
        for name in _read_list(batching.files_from, is_null_separated=batching.null):
            path = os.path.join(os.curdir, name) if name == STDIN else name
            self._add(path, may_be_pattern=False)

    @property
    def sources(self) -> list[Source]:
        return list(self._sources.values())

    @property
    def found(self) -> list[str]:
        """The absolute paths of the files that came from a folder or a pattern."""
        return [path for path in self._sources if path not in self._named]

    def pass_over(self, paths: Iterable[str]) -> None:
        """Drop found files that have turned out not to be inputs."""
        for path in paths:
            del self._sources[path]
            self.passed_over.add(path)

    def set_aside(self, source: Source, cause: str) -> None:
        """Count an input as failed before any work is done on it."""
        del self._sources[absolute(source.name) if source.path else source.name]
        self.unreadable.append((source.name, cause))

    def _add(self, name: str, *, may_be_pattern: bool) -> None:
        if os.path.isdir(name):
            self.is_batch = True
            self._add_found(self._walk(name, self.recursive, name))
        elif may_be_pattern and re.search(_WILDCARD, name) and not os.path.lexists(name):
            self.is_batch = True
            if not self._add_found(self._glob(name)):
                self.unreadable.append((name, "no image has this name or matches this pattern"))
        else:
            self._sources.setdefault(absolute(name), Source(name))
            self._named.add(absolute(name))

    def _add_found(self, paths: Iterable[str]) -> bool:
        """Add the images among these files, and tell whether there was any."""
        has_image = False
        absolute_folder = cache(absolute_path_of_folder)
        for path in paths:
            folder, name = os.path.split(path)
            absolute_path = os.path.join(absolute_folder(folder), name)
            if _looks_like_image(path, name):
                self._sources.setdefault(absolute_path, Source(path))
                has_image = True
            else:
                self.passed_over.add(absolute_path)
        return has_image

    def _walk(self, root: str, recursive: bool, given: str) -> Iterator[str]:
        """Yield the files in a folder. `given` is the folder or the pattern that the user wrote."""
        # Linked folders wait until the real ones are done, so that files keep their own names.
        pending = [root]
        linked: list[str] = []
        seen: set[str] = set()
        while pending or linked:
            folder = pending.pop() if pending else linked.pop(0)
            real = os.path.realpath(folder)
            if real in seen or (folder != root and self._holds_results(folder, root, given)):
                continue
            seen.add(real)
            try:
                entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            except OSError as error:
                self.unreadable.append((folder, f"cannot list it: {error.strerror}"))
                continue
            subfolders: list[str] = []
            for entry in entries:
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
                if not is_folder:
                    yield entry.path
                elif not entry.name.startswith("."):
                    self.has_subfolders |= entry.name != DEFAULT_FOLDER
                    if recursive and entry.is_symlink():
                        linked.append(entry.path)
                    elif recursive:
                        subfolders.append(entry.path)
            pending += reversed(subfolders)

    def _glob(self, pattern: str) -> Iterator[str]:
        """Yield what the shell would match, but stop at link loops and at folders of results."""
        from glob import glob

        pattern = os.path.expanduser(pattern).replace(os.sep, "/")
        fixed_folder = os.path.dirname(re.split(_WILDCARD, pattern)[0])
        head, *tail = re.split(_BEFORE_TWO_STARS, pattern, maxsplit=1)
        for match in sorted(glob(head)) if head else [""]:
            if self._holds_results(match, fixed_folder, pattern):
                continue
            if tail:
                yield from self._match_below(match, tail[0].rstrip("/"), pattern)
            elif os.path.isdir(match):
                yield from self._walk(match, self.recursive, pattern)
            else:
                yield match

    def _match_below(self, folder: str, tail: str, pattern: str) -> Iterator[str]:
        """Yield the files below a folder that match the part of a pattern from `**` on."""
        from wcmatch.glob import DOTGLOB, GLOBSTAR, compile

        # A folder that the pattern matches stands for its images.
        inside = f"{tail}/**" if self.recursive else f"{tail}/*"
        matcher = compile([tail, inside], flags=GLOBSTAR | DOTGLOB)
        root = folder or os.curdir + os.sep
        for path in self._walk(root, True, pattern):
            if matcher.match(path[len(root) :]):
                yield folder + path[len(root) :]

    def _holds_results(self, path: str, searched: str, given: str) -> bool:
        """Tell whether a path lies in a folder of results that the user did not ask to search.

        That is this run's output folder, and any folder with the default name.
        """
        if _parts(path).count(DEFAULT_FOLDER) > _parts(given).count(DEFAULT_FOLDER):
            return True
        if not self.output_folder or is_within(os.path.realpath(searched), self.output_folder):
            return False
        return is_within(os.path.realpath(path), self.output_folder)


def _parts(path: str) -> list[str]:
    return path.replace(os.sep, "/").split("/")


def _looks_like_image(path: str, name: str) -> bool:
    extension = os.path.splitext(name)[1].lower()
    if name.startswith("."):
        return False
    if not extension:
        return os.path.isfile(path) and holds_image(path)
    # Reading a pipe would block for ever. A broken link counts, as an image that has gone missing.
    return extension in IMAGE_EXTENSIONS and (os.path.isfile(path) or not os.path.exists(path))


def _read_list(path: str, *, is_null_separated: bool) -> list[str]:
    place = spell("files_from", path)
    try:
        is_stdin = path == STDIN
        with open(sys.stdin.fileno() if is_stdin else path, "rb", closefd=not is_stdin) as file:
            data = file.read()
    except OSError as error:
        raise UsageError(f"{place}: cannot read it: {error.strerror}") from None
    if is_null_separated:
        names = data.split(b"\0")
    elif b"\0" in data:
        fix = f"Add {spell('null', True)}, or save it as UTF-8."
        raise UsageError(f"{place}: the list holds NUL bytes", fix)
    else:
        names = data.removeprefix("\N{BYTE ORDER MARK}".encode()).splitlines()
    return [os.fsdecode(name) for name in names if name]
