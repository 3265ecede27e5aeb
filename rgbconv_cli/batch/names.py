"""What results are called."""

import os
from collections.abc import Iterable
from dataclasses import replace

from rgbconv_cli.batch.inputs import absolute, current_folder, is_within
from rgbconv_cli.batch.products import Title
from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.sources import STDIN, Source
from rgbconv_cli.options.output import FORMAT, FORMATS, Output
from rgbconv_cli.output.atomic import LONGEST_NAME, fitted
from rgbconv_cli.output.destination import Destination


class UnwritableError(UsageError):
    """A template has made a name of a format that is not written."""


class Names:
    """The paths of results. By default: the output folder, the input's path, and a title."""

    def __init__(self, destination: Destination, base: str = os.curdir) -> None:
        self.destination, self.current_folder = destination, current_folder()
        self.template = None
        if destination.output.name:
            from rgbconv_cli.batch.template import Template

            self.template = Template(destination.output.name)
        self.tells_frames_apart = bool(self.template and "frame" in self.template.fields)
        if not os.path.isdir(base):
            raise UsageError(f"--base {base}: no such folder")
        # A shell's $PWD keeps the links that led to the current folder.
        real = os.path.realpath(base)
        spellings = (base, real, os.path.join(os.environ.get("PWD", ""), base))
        self._bases = [
            path
            for path in dict.fromkeys(map(os.path.abspath, spellings))
            if path == real or os.path.realpath(path) == real
        ]
        self._folders: dict[str, str] = {}
        self._outputs: dict[str, Output] = {}

    def paths(self, source: Source, titles: Iterable[Title], frame: int = 0) -> list[str]:
        output_folder, format = self.destination.folder, self.destination.output.format
        if output_folder is None:
            return [self.destination.file or "" for _ in titles]
        if not self.template:
            stem = self.stem(source)
            return [_shortened(stem, f".{title}.{title.format or format}") for title in titles]
        folder, name = self._place(source)
        filled = []
        for title in titles:
            path = self.template.fill(folder, name, title, format, frame)
            filled.append(f"{os.path.splitext(path)[0]}.{title.format}" if title.format else path)
        return [_shortened(*os.path.splitext(os.path.join(output_folder, one))) for one in filled]

    def stem(self, source: Source) -> str:
        """The start of the default paths of an input's results."""
        return os.path.join(self.destination.folder or "", *self._place(source))

    def output_for(self, source: Source) -> Output:
        """Under a template, the format is that of the name which it makes."""
        output = self.destination.output
        if not self.template:
            return output
        (path,) = self.paths(source, [Title("KERNEL")])
        extension = os.path.splitext(path)[1].lower()
        if extension not in self._outputs:
            if source.path and not os.path.lexists(os.path.join(self.current_folder, source.path)):
                return output  # That fault is reported when it is read.
            self._outputs[extension] = _in_format_of(path, extension, output)
        return self._outputs[extension]

    def _place(self, source: Source) -> tuple[str, str]:
        """An input's folder, from the base, and its name."""
        if not source.path:
            return "", "stdin" if source.name == STDIN else os.path.basename(source.name)
        folder, name = os.path.split(source.path)
        if folder not in self._folders:
            self._folders[folder] = self._from_base(folder)
        return self._folders[folder], name

    def _from_base(self, folder: str) -> str:
        path = os.path.dirname(absolute(os.path.join(self.current_folder, folder, "file")))
        for base in self._bases:
            if is_within(path, base):
                return path[len(base) :].lstrip(os.sep)
        drive, rest = os.path.splitdrive(path)
        return os.path.join(drive.strip(":\\/"), rest.lstrip(os.sep))


def _in_format_of(path: str, extension: str, output: Output) -> Output:
    fix = "End the template in '.{ext}'."
    try:
        format = FORMAT.parse(extension[1:])
    except ValueError:
        problem = f"--name makes {path}, but rgbconv writes only .{', .'.join(FORMATS)}"
        raise UnwritableError(problem, fix) from None
    if "format" in output.given and format != output.format:
        raise UsageError(f"--name makes {path}, but the format is {output.format}", fix)
    output = replace(output, format=format)
    output.check()
    return output


def _shortened(stem: str, suffix: str) -> str:
    """`stem + suffix`; but where the name would be too long, a checksum replaces part of it."""
    if len(stem) + len(suffix) < LONGEST_NAME // 4:  # A letter takes four bytes at most.
        return stem + suffix
    folder, name = os.path.split(stem)
    return os.path.join(folder, fitted(name, LONGEST_NAME - len(os.fsencode(suffix))) + suffix)
