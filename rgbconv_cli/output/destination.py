"""Where results go (a folder, one file or a stream), and what each of them is called."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.formats import IMAGE_EXTENSIONS
from rgbconv_cli.images.read.sources import STDIN, Source
from rgbconv_cli.options.output import FORMAT, FORMATS, Output
from rgbconv_cli.output.atomic import LONGEST_NAME, STDOUT, is_stream, shortened
from rgbconv_cli.spelling import spell

DEFAULT_FOLDER = "rgbconv-out"

_MOST_LINKS = 8  # A longer chain of links is not searched for stdout.
_LONGEST_LABEL = 48  # Bytes.
_MOST_BYTES_IN_A_LETTER = 4


class FileName(NamedTuple):
    """The part of a result's name that tells it from the other results of the same input."""

    kernel: str  # The layer's name follows it, if the user named a layer.
    format: str
    number: str = ""  # Only one map among several has a number and a label.
    label: str = ""

    def __str__(self) -> str:
        return f"{self.kernel}.{self.number}-{self.label}" if self.number else self.kernel


class Destination:
    """What `-o` names. In a folder, a result is called `<input's path>.<file name>.<format>`."""

    # True if each frame of an animation gets a file of its own.
    separates_frames = False

    def __init__(self, output: Output, base: str = os.curdir) -> None:
        """Inputs are named by their path from the folder `base`."""
        path = output.output or DEFAULT_FOLDER
        extension = os.path.splitext(path)[1].lower()
        path = with_stdout_named(path)
        self.is_stream = path == STDOUT or is_stream(path)
        self.discards = self.is_stream and _real(path) == _real(os.devnull)
        if path == STDOUT and sys.stdout.isatty() and not output.is_text:
            raise UsageError(
                f"{spell('output', STDOUT)} would print binary data",
                f"Pipe it on, or use {spell('show', True)} or {spell('format', 'txt')}.",
            )
        names_a_format = extension in IMAGE_EXTENSIONS or (
            extension[1:] in FORMATS and not os.path.isdir(path)
        )
        if names_a_format or (extension and not self.is_stream and not os.path.isdir(path)):
            output = replace(output, format=_format_of(path, extension, output))
        if output.overlay and "colormap" not in output.given:
            output = replace(output, colormap="turbo")

        self.output = output
        self.file = path if self.is_stream or names_a_format else None
        self.folder = None if self.file else path
        self.current_folder = current_folder()  # A cluster's workers start somewhere else.
        self._bases = _spellings_of_base(base)
        self._folders_from_base: dict[str, str] = {}

    def path(self, source: Source, name: FileName, frame: int = 0) -> str:
        """Return the path of one of an input's results."""
        return self.file or joined_within_limit(self.stem(source), f".{name}.{name.format}")

    def stem(self, source: Source) -> str:
        """Return the start that the default paths of an input's results share."""
        return os.path.join(self.folder or "", *self.folder_and_name(source))

    def output_for(self, source: Source) -> Output:
        """Return the output options for one input. Only a template can make them differ."""
        return self.output

    def folder_and_name(self, source: Source) -> tuple[str, str]:
        """Return an input's folder, counted from the base, and its name."""
        if not source.path:
            return "", "stdin" if source.name == STDIN else os.path.basename(source.name)
        folder, name = os.path.split(source.path)
        if folder not in self._folders_from_base:
            self._folders_from_base[folder] = self._from_base(folder)
        return self._folders_from_base[folder], name

    def advice_on_clash(self, *, of_one_input: bool) -> str:
        """Say what to do when two results would have the same path."""
        return f"Rename one, give {spell('base')} a folder that holds both, or run them apart."

    def check_writable(self) -> None:
        if self.file and os.path.isdir(self.file):
            raise UsageError(
                f"{spell('output', self.file)} is a folder",
                f"Add a slash: {spell('output', self.file + os.sep)}",
            )
        if not self.is_stream:
            with self._trial_file():
                pass

    def ignores_case(self) -> bool:
        """Find out whether the output disk takes `a.png` and `A.png` for one file."""
        with self._trial_file() as (folder, name):
            return os.path.exists(os.path.join(folder, name.upper()))

    def _from_base(self, folder: str) -> str:
        path = absolute_path_of_folder(os.path.join(self.current_folder, folder))
        for base in self._bases:
            if is_within(path, base):
                return path[len(base) :].lstrip(os.sep)
        drive, rest = os.path.splitdrive(path)
        return os.path.join(drive.strip(":\\/"), rest.lstrip(os.sep))

    @contextmanager
    def _trial_file(self) -> Iterator[tuple[str, str]]:
        """Make an empty file for a moment. Permissions mislead for root and on network drives."""
        folder = os.path.dirname(os.path.realpath(self.file)) if self.file else self.folder or ""
        while folder and not os.path.lexists(folder) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        name = f".rgbconv.{os.urandom(4).hex()}.part"
        try:
            open(os.path.join(folder, name), "xb").close()
        except OSError as error:
            raise UsageError(
                f"cannot write to {self.file or self.folder}: {error.strerror}",
                f"Choose another place with {spell('output')}.",
            ) from None
        try:
            yield folder, name
        finally:
            os.unlink(os.path.join(folder, name))


def safe_name(text: str) -> str:
    """Turn a name or a label into a part of a file name that works on any system.

    >>> safe_name("../edge: 45°")
    'edge_45'
    """
    plain = re.sub(r"[^\w+.-]+|\.{2,}", "_", text).strip("._")
    return shortened(plain or "_", _LONGEST_LABEL)


def joined_within_limit(stem: str, suffix: str) -> str:
    """Return `stem + suffix`. If the name would be too long, a checksum replaces part of it."""
    if (len(stem) + len(suffix)) * _MOST_BYTES_IN_A_LETTER < LONGEST_NAME:
        return stem + suffix
    folder, name = os.path.split(stem)
    room = LONGEST_NAME - len(os.fsencode(suffix))
    return os.path.join(folder, shortened(name, room) + suffix)


def with_stdout_named(path: str) -> str:
    """Replace any other name of stdout by STDOUT, so that no report gets mixed into the result."""
    link = path
    for _ in range(_MOST_LINKS):
        if link in ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"):
            return STDOUT
        if link in ("/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"):
            raise UsageError(
                f"{spell('output', path)}: stderr is for messages",
                f"Use {spell('output', STDOUT)} or a file.",
            )
        if not os.path.islink(link):
            break
        link = os.path.join(os.path.dirname(link), os.readlink(link))
    return path


def current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise UsageError("the current folder no longer exists", "Change to another.") from None


def absolute(path: str) -> str:
    """Make a path absolute. Only the file system knows where `link/..` leads."""
    folder, name = os.path.split(path)
    if os.pardir in folder.split(os.sep):
        return os.path.join(os.path.realpath(folder), name)
    return os.path.abspath(path)


def absolute_path_of_folder(folder: str) -> str:
    """Make a folder's path absolute, as `absolute` does for the files in it."""
    return os.path.dirname(absolute(os.path.join(folder, "file")))


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def _real(path: str) -> str:
    return os.path.normcase(os.path.realpath(path))


def _spellings_of_base(base: str) -> list[str]:
    """List the base's absolute paths. A shell's $PWD keeps the links that led to a folder."""
    if not os.path.isdir(base):
        raise UsageError(f"{spell('base', base)}: no such folder")
    real = os.path.realpath(base)
    candidates = (base, real, os.path.join(os.environ.get("PWD", ""), base))
    return [
        path
        for path in dict.fromkeys(map(os.path.abspath, candidates))
        if path == real or os.path.realpath(path) == real
    ]


def _format_of(path: str, extension: str, asked: Output) -> str:
    try:
        format: str = FORMAT.parse(extension[1:])
    except ValueError:
        raise UsageError(
            f"{spell('output', path)}: rgbconv does not write {extension} files here",
            f"Use .{', .'.join(FORMATS)}; or add a slash to make it a folder.",
        ) from None
    if "format" in asked.given and asked.format != format:
        raise UsageError(
            f"{spell('output', path)} and {spell('format', asked.format)} disagree",
            f"Leave out {spell('format')}.",
        )
    return format
