"""Where results go: a folder, one file or a stream."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.formats import IMAGE_EXTENSIONS
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.output import FORMAT, FORMATS, Output
from rgbconv_cli.output.atomic import STDOUT, is_stream

DEFAULT_FOLDER = "rgbconv-out"
_MOST_LINKS = 8


class Destination:
    def __init__(self, output: Output, *, is_previewed: bool = False) -> None:
        path = output.output or DEFAULT_FOLDER
        extension = os.path.splitext(path)[1].lower()
        path = with_stdout_named(path)
        self.is_stream = path == STDOUT or is_stream(path)
        self.discards = self.is_stream and _real(path) == _real(os.devnull)
        self.file = path if self.is_stream or extension in IMAGE_EXTENSIONS else None
        self.folder = None if self.file else path
        if path == STDOUT and sys.stdout.isatty():
            raise UsageError("-o - would print binary data", "Pipe it on, or use --show.")
        if extension in IMAGE_EXTENSIONS:
            output = replace(output, format=_format_of(path, extension, output))
        if output.overlay and "colormap" not in output.given:
            output = replace(output, colormap="turbo")
        if not output.name:  # Which otherwise decides the format.
            output.check(is_previewed=is_previewed)
        self.output = output

    def check_writable(self) -> None:
        if self.file and os.path.isdir(self.file):
            raise UsageError(f"-o {self.file} is a folder", f"Add a slash: -o {self.file}{os.sep}")
        if not self.is_stream:
            with self._probe():
                pass

    def ignores_case(self) -> bool:
        with self._probe() as (folder, name):
            return os.path.exists(os.path.join(folder, name.upper()))

    @contextmanager
    def _probe(self) -> Iterator[tuple[str, str]]:
        """Only trying tells the truth, for root and on network drives."""
        folder = os.path.dirname(os.path.realpath(self.file)) if self.file else self.folder or ""
        while folder and not os.path.lexists(folder) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        name = f".rgbconv.{os.urandom(4).hex()}.part"
        try:
            open(os.path.join(folder, name), "xb").close()
        except OSError as error:
            raise UsageError(
                f"cannot write to {self.file or self.folder}: {error.strerror}",
                "Choose another place with -o.",
            ) from None
        try:
            yield folder, name
        finally:
            os.unlink(os.path.join(folder, name))


def _real(path: str) -> str:
    return os.path.normcase(os.path.realpath(path))


def with_stdout_named(path: str) -> str:
    """STDOUT in place of any other way to it, so that no report gets mixed into the result."""
    step = path
    for _ in range(_MOST_LINKS):
        if step in ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"):
            return STDOUT
        if step in ("/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"):
            raise UsageError(f"-o {path}: stderr is for messages", "Use -o - or a file.")
        if os.path.islink(step):
            step = os.path.join(os.path.dirname(step), os.readlink(step))
    return path


def _format_of(path: str, extension: str, asked: Output) -> str:
    try:
        format: str = FORMAT.parse(extension[1:])
    except ValueError:
        raise UsageError(
            f"-o {path}: rgbconv does not write {extension} files here",
            f"Use .{', .'.join(FORMATS)}; or add a slash to make it a folder.",
        ) from None
    if "format" in asked.given and asked.format != format:
        raise UsageError(f"-o {path} and --format {asked.format} disagree", "Leave out --format.")
    return format


def protect(output: str, inputs: Iterable[Source | str]) -> None:
    """Refuse to write one file over any of `inputs`."""
    if output == STDOUT or not os.path.isfile(output):
        return
    for source in (Source(one) if isinstance(one, str) else one for one in inputs):
        if source.data is not None or (source.path and not os.path.exists(source.path)):
            continue
        if os.path.samestat(os.stat(source.path or 0), os.stat(output)):
            problem = f"-o {output} would overwrite the input {source.path or ''}"
            raise UsageError(problem.rstrip(), "Choose another name.")
