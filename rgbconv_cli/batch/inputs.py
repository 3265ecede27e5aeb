"""From the inputs as given to the list of image files."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence

from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.formats import is_readable_kind
from rgbconv_cli.settings.options import Options, refuse

STDIN = "-"
IMAGE_EXTENSIONS = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .gif .bmp .dib .tif .tiff .pnm .pbm .pgm .ppm "
    ".pfm .avif .heic .heif .hif .qoi .npy".split()
)


class Inputs:
    """The files to read, each once, in the order given and by name within a folder."""

    def __init__(self, given: Sequence[str], options: Options, output_folder: str | None) -> None:
        self.recursive = "recursive" in options
        self.output_folder = output_folder and os.path.realpath(output_folder)
        self.paths: dict[str, str] = {}  # By absolute path.
        self.named: set[str] = set()  # Those that the user named, rather than we found.
        self.passed_over: set[str] = set()
        self.unreadable: list[tuple[str, str]] = []  # Folders, with the cause.
        self.has_subfolders = False
        self.is_batch = len(given) != 1 or "files_from" in options

        for name in given:
            self._add(name, may_be_glob=True)
        if "files_from" not in options:
            refuse(options, ("null",), "without --files-from")
        elif STDIN in given and options["files_from"] == STDIN:
            raise UsageError("stdin cannot hold both an image and the list of files")
        else:
            for name in _read_list(options["files_from"], "null" in options):
                self._add(
                    os.path.join(os.curdir, name) if name == STDIN else name, may_be_glob=False
                )

    def _add(self, name: str, *, may_be_glob: bool) -> None:
        if name != STDIN and os.path.isdir(name):
            self.is_batch = True
            self._add_found(self._walk(name, self.recursive))
        elif may_be_glob and set(name) & set("*?[") and not os.path.lexists(name):
            self.is_batch = True
            if not self._add_found(self._glob(name)):
                self.unreadable.append((name, "no image has this name or matches this pattern"))
        else:
            self.paths.setdefault(absolute(name), name)
            self.named.add(absolute(name))

    def _add_found(self, files: Iterable[str]) -> bool:
        any_image = False
        for path in files:
            if _looks_like_image(path):
                self.paths.setdefault(absolute(path), path)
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

        pattern = os.path.expanduser(pattern).replace("/", os.sep)
        fixed = os.path.dirname(pattern[: min(f"{pattern}*?[".index(magic) for magic in "*?[")])
        parts = pattern.split(os.sep)
        cut = parts.index("**") if "**" in parts else len(parts)
        wanted = [part for part in parts[cut:] if part]
        head = os.sep.join([*parts[:cut], ""]) if wanted else pattern
        for found in sorted(glob(head)) if head else [""]:
            if self._is_output(os.path.realpath(found), fixed):
                continue
            if not wanted:
                yield from self._walk(found, self.recursive) if os.path.isdir(found) else [found]
                continue
            root = found or os.curdir + os.sep
            for path in self._walk(root, recursive=True):
                below = path[len(root) :]
                if _matches(below.split(os.sep), wanted, self.recursive):
                    yield found + below

    def _is_output(self, real: str, searched: str) -> bool:
        """Whether a path is in the output folder, unless the user asked to look there."""
        folder = self.output_folder
        return bool(
            folder and is_within(real, folder) and not is_within(os.path.realpath(searched), folder)
        )


def absolute(path: str) -> str:
    if path == STDIN:
        return path
    # Only the file system knows where `link/..` leads.
    folder, name = os.path.split(path)
    if os.pardir in folder.split(os.sep):
        return os.path.join(os.path.realpath(folder), name)
    return os.path.abspath(path)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def _matches(names: Sequence[str], pattern: Sequence[str], recursive: bool) -> bool:
    """Whether the pattern names this file, or a folder whose images include it."""
    from fnmatch import fnmatch

    if not pattern:
        return recursive or len(names) <= 1
    if pattern[0] == "**":
        return any(_matches(names[skip:], pattern[1:], recursive) for skip in range(len(names)))
    if not names or not fnmatch(names[0], pattern[0]):
        return False
    return _matches(names[1:], pattern[1:], recursive)


def _looks_like_image(path: str) -> bool:
    name = os.path.basename(path)
    extension = os.path.splitext(name)[1].lower()
    if name.startswith("."):
        return False
    if not extension:
        return os.path.isfile(path) and is_readable_kind(path)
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
