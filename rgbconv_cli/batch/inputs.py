"""From the inputs as given to the list of image files."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.formats import IMAGE_EXTENSIONS
from rgbconv_cli.images.read.sources import STDIN, Source, holds_image
from rgbconv_cli.options.request import Batching


class Inputs:
    """The images to read, each once, in the order given and by name within a folder."""

    def __init__(self, given: Sequence[Source], how: Batching, output_folder: str | None) -> None:
        self.given, self.recursive = [source.name for source in given], how.recursive
        self.output_folder = output_folder and os.path.realpath(output_folder)
        self._sources: dict[str, Source] = {}  # By absolute path.
        self._named: set[str] = set()
        self.passed_over: set[str] = set()
        self.unreadable: list[tuple[str, str]] = []  # Names, with the cause.
        self.has_subfolders = False
        self.is_batch = len(given) != 1 or bool(how.files_from)

        for source in given:
            if source.path:
                self._add(source.path, may_be_glob=True)
            else:
                self._sources[source.name] = source
                self._named.add(source.name)
        if not how.files_from:
            how.refuse("without --files-from", "null")
        else:
            for name in _read_list(how.files_from, how.null):
                self._add(
                    os.path.join(os.curdir, name) if name == STDIN else name, may_be_glob=False
                )

    @property
    def sources(self) -> list[Source]:
        return list(self._sources.values())

    @property
    def found(self) -> list[str]:
        """The absolute paths of the files that came from a folder or a pattern."""
        return [path for path in self._sources if path not in self._named]

    def pass_over(self, paths: Iterable[str]) -> None:
        for path in paths:
            del self._sources[path]
            self.passed_over.add(path)

    def give_up(self, source: Source, cause: str) -> None:
        del self._sources[absolute(source.name) if source.path else source.name]
        self.unreadable.append((source.name, cause))

    def _add(self, name: str, *, may_be_glob: bool) -> None:
        if os.path.isdir(name):
            self.is_batch = True
            self._add_found(self._walk(name, self.recursive))
        elif may_be_glob and set(name) & set("*?[") and not os.path.lexists(name):
            self.is_batch = True
            if not self._add_found(self._glob(name)):
                self.unreadable.append((name, "no image has this name or matches this pattern"))
        else:
            self._sources.setdefault(absolute(name), Source(name))
            self._named.add(absolute(name))

    def _add_found(self, files: Iterable[str]) -> bool:
        any_image = False
        for path in files:
            if _looks_like_image(path):
                self._sources.setdefault(absolute(path), Source(path))
                any_image = True
            else:
                self.passed_over.add(absolute(path))
        return any_image

    def _walk(self, root: str, recursive: bool) -> Iterator[str]:
        # Linked folders wait until the real ones are done, so that files keep their own names.
        pending = [root]
        linked: list[str] = []
        seen: set[str] = set()
        while pending or linked:
            folder = pending.pop() if pending else linked.pop(0)
            real = os.path.realpath(folder)
            if real in seen or (folder != root and self._is_output(real, root)):
                continue
            seen.add(real)
            try:
                entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            except OSError as error:
                self.unreadable.append((folder, f"cannot list it: {error.strerror}"))
                continue
            below: list[str] = []
            for entry in entries:
                if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):
                    yield entry.path
                elif not entry.name.startswith("."):
                    self.has_subfolders = True
                    if recursive:
                        (linked if entry.is_symlink() else below).append(entry.path)
            pending += reversed(below)

    def _glob(self, pattern: str) -> Iterator[str]:
        """As the shell would, except that `**` stops at a link loop and at the output folder."""
        from glob import glob

        pattern = os.path.expanduser(pattern).replace(os.sep, "/")
        fixed = os.path.dirname(re.split(r"[*?[]", pattern)[0])
        head, *below = re.split(r"(?:^|(?<=/))(?=\*\*(?:/|$))", pattern, maxsplit=1)
        if below:
            from wcmatch.glob import DOTGLOB, GLOBSTAR, compile

            # A folder that the pattern names stands for its images.
            tail = below[0].rstrip("/")
            matcher = compile(
                [tail, f"{tail}/**" if self.recursive else f"{tail}/*"], flags=GLOBSTAR | DOTGLOB
            )
        for found in sorted(glob(head)) if head else [""]:
            if self._is_output(os.path.realpath(found), fixed):
                continue
            if not below:
                yield from self._walk(found, self.recursive) if os.path.isdir(found) else [found]
                continue
            root = found or os.curdir + os.sep
            paths = (path[len(root) :] for path in self._walk(root, recursive=True))
            yield from (found + path for path in paths if matcher.match(path))

    def _is_output(self, real: str, searched: str) -> bool:
        """Whether a path is in the output folder, unless the user asked to look there."""
        folder = self.output_folder
        return bool(
            folder and is_within(real, folder) and not is_within(os.path.realpath(searched), folder)
        )


def current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise UsageError("the current folder no longer exists", "Change to another.") from None


def absolute(path: str) -> str:
    # Only the file system knows where `link/..` leads.
    folder, name = os.path.split(path)
    if os.pardir in folder.split(os.sep):
        return os.path.join(os.path.realpath(folder), name)
    return os.path.abspath(path)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def _looks_like_image(path: str) -> bool:
    name = os.path.basename(path)
    extension = os.path.splitext(name)[1].lower()
    if name.startswith("."):
        return False
    if not extension:
        return os.path.isfile(path) and holds_image(path)
    # A pipe would block for ever; a broken link is an image that went missing.
    return extension in IMAGE_EXTENSIONS and (os.path.isfile(path) or not os.path.exists(path))


def _read_list(path: str, null: bool) -> list[str]:
    try:
        with open(
            sys.stdin.fileno() if path == STDIN else path, "rb", closefd=path != STDIN
        ) as file:
            data = file.read()
    except OSError as error:
        raise UsageError(f"--files-from {path}: cannot read it: {error.strerror}") from None
    if not null and b"\0" in data:
        raise UsageError(
            f"--files-from {path}: the list holds NUL bytes", "Add --null, or save it as UTF-8."
        )
    names = data.split(b"\0") if null else data.removeprefix(b"\xef\xbb\xbf").splitlines()
    return [os.fsdecode(name) for name in names if name]
