"""Naming results by the template of `--name`."""

import os
import re
from dataclasses import replace

from rgbconv_cli.errors import UsageError, suggest
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.output import FORMAT, FORMATS, Output
from rgbconv_cli.output.destination import Destination, FileName, joined_within_limit
from rgbconv_cli.planning import limits
from rgbconv_cli.spelling import spell, spell_as_place

FIELDS = ("dir", "name", "stem", "kernel", "index", "label", "frame", "ext")

_FIELD = re.compile(r"\{([^{}]*)\}")
_EXAMPLE = "For example: '{dir}/{stem}-{kernel}.{ext}'"
_USE_EXT = "End the template in '.{ext}'."


class UnwritableError(UsageError):
    """The template has made a name of a format that rgbconv does not write."""


class TemplateDestination(Destination):
    """A folder in which a template makes the paths. A path's extension decides its format."""

    def __init__(self, output: Output, base: str = os.curdir) -> None:
        super().__init__(output, base)
        assert output.name
        self.template = output.name
        self.fields = _checked_fields(self.template)
        self.separates_frames = "frame" in self.fields
        self._outputs_by_extension: dict[str, Output] = {}

    def path(self, source: Source, name: FileName, frame: int = 0) -> str:
        stem, extension = os.path.splitext(self._filled(source, name, frame))
        if name.format == "npy":  # An array that cannot be drawn is saved so under any template.
            extension = extension if extension.lower() == ".npy" else ".npy"
        return joined_within_limit(stem, extension)

    def output_for(self, source: Source) -> Output:
        path = self._filled(source, FileName("KERNEL", self.output.format), 0)
        extension = os.path.splitext(path)[1].lower()
        if extension not in self._outputs_by_extension:
            if source.path and not os.path.lexists(os.path.join(self.current_folder, source.path)):
                return self.output  # A missing input is reported when it is read.
            self._outputs_by_extension[extension] = self._output_with(path, extension)
        return self._outputs_by_extension[extension]

    def advice_on_clash(self, *, of_one_input: bool) -> str:
        helpful = ("kernel", "index") if of_one_input else ("stem", "name", "dir")
        unused = [field for field in helpful if field not in self.fields] or helpful
        written = " or ".join("{" + field + "}" for field in unused)
        return f"Tell them apart with {written} in {spell('name')}."

    def _filled(self, source: Source, name: FileName, frame: int) -> str:
        """Fill in the template, and return a path in the output folder."""
        folder, input_name = self.folder_and_name(source)
        values = {
            "dir": folder,
            "name": input_name,
            "stem": os.path.splitext(input_name)[0],
            "kernel": name.kernel,
            "index": name.number or "0",
            "label": name.label or "map",
            "frame": str(frame),
            "ext": self.output.format,
        }

        def value_of(field: re.Match[str]) -> str:
            key, _, digits = field[1].partition(":")
            return str(int(values[key])).zfill(int(digits.rstrip("d"))) if digits else values[key]

        filled = _FIELD.sub(value_of, self.template)
        parts = filled.replace(os.sep, "/").split("/")
        limits.check(f"{spell_as_place('name')}: folders", len(parts), limits.NAME_DEPTH)
        if os.pardir in parts:
            raise _outside_the_folder(filled)
        names = [_not_a_device(part) for part in parts if part not in ("", os.curdir)]
        return os.path.join(self.folder or "", os.sep.join(names))

    def _output_with(self, path: str, extension: str) -> Output:
        makes = f"{spell('name')} makes {path}"
        try:
            format = FORMAT.parse(extension[1:])
        except ValueError:
            problem = f"{makes}, but rgbconv writes only .{', .'.join(FORMATS)}"
            raise UnwritableError(problem, _USE_EXT) from None
        if "format" in self.output.given and format != self.output.format:
            raise UsageError(f"{makes}, but the format is {self.output.format}", _USE_EXT)
        return replace(self.output, format=format)


def _checked_fields(template: str) -> set[str]:
    """Refuse a template that cannot be filled in, and return the names of its fields."""
    if template.startswith(("/", os.sep)) or os.path.splitdrive(template)[0]:
        raise _outside_the_folder(template)
    plain_text, given = _FIELD.sub("", template), spell("name", template)
    if os.name == "nt" and re.search(r'[<>:"|?*]', plain_text):
        raise UsageError(f'{given}: Windows allows none of <>:"|?* in a name', _EXAMPLE)
    if "{" in plain_text or "}" in plain_text:
        raise UsageError(f"{given}: a brace has no partner", _EXAMPLE)
    names, place = set(), spell_as_place("name")
    for field in _FIELD.findall(template):
        name = field.partition(":")[0]
        if name not in FIELDS:
            raise UsageError(f"{place}: there is no field {{{name}}}", suggest(name, FIELDS))
        if not re.fullmatch(r"\w+|(index|frame):0?\dd?", field):
            raise UsageError(
                f"{place}: cannot read {{{field}}}", "Only numbers take a width: {index:03}."
            )
        names.add(name)
    return names


def _outside_the_folder(path: str) -> UsageError:
    return UsageError(
        f"{spell_as_place('name')}: {path} would lie outside the output folder",
        f"Choose the folder with {spell('output')}.",
    )


def _not_a_device(name: str) -> str:
    """Change a name that Windows reserves. A map that is labelled aux would go to a device."""
    is_device = re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", name)
    return f"_{name}" if is_device and os.name == "nt" else name
