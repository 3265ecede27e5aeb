"""The template of `--name`."""

import os
import re

from rgbconv_cli.batch.products import Title
from rgbconv_cli.errors import UsageError, suggest
from rgbconv_cli.planning import limits

FIELDS = ("dir", "name", "stem", "kernel", "index", "label", "frame", "ext")
_EXAMPLE = "For example: '{dir}/{stem}-{kernel}.{ext}'"


class Template:
    """
    >>> Template("{dir}/{stem}_{index:03}.{ext}").fill("", "cat.jpg", Title("edges", "7"), "png")
    'cat_007.png'
    """

    def __init__(self, text: str) -> None:
        self.text = text
        if text.startswith(("/", os.sep)) or os.path.splitdrive(text)[0]:
            raise self._outside(text)
        if os.name == "nt" and re.search(r'[<>:"|?*]', re.sub(r"\{[^{}]*\}", "", text)):
            raise UsageError(f'--name {text}: Windows allows none of <>:"|?* in a name', _EXAMPLE)
        # Text and fields take turns; a field has a name, and perhaps a number of digits.
        self.parts = re.split(r"\{([^{}]*)\}", text)
        if any(set(part) & set("{}") for part in self.parts[::2]):
            raise UsageError(f"--name {text}: a brace has no partner", _EXAMPLE)
        self.fields = {field.partition(":")[0] for field in self.parts[1::2]}
        for field in self.parts[1::2]:
            name = field.partition(":")[0]
            if name not in FIELDS:
                raise UsageError(f"--name: there is no field {{{name}}}", suggest(name, FIELDS))
            if not re.fullmatch(r"\w+|(index|frame):0?\dd?", field):
                raise UsageError(
                    f"--name: cannot read {{{field}}}", "Only numbers take a width: {index:03}."
                )

    def fill(self, folder: str, name: str, title: Title, extension: str, frame: int = 0) -> str:
        """A path below the output folder. `folder` is the input's, from the base."""
        values = {
            "dir": folder,
            "name": name,
            "stem": os.path.splitext(name)[0],
            "kernel": title.kernel,
            "index": title.number or "0",
            "label": title.label or "map",
            "frame": str(frame),
            "ext": extension,
        }
        pieces = list(self.parts)
        for at in range(1, len(pieces), 2):
            field, _, width = pieces[at].partition(":")
            pieces[at] = (
                f"{int(values[field]):0{int(width.rstrip('d'))}}" if width else values[field]
            )
        steps = "".join(pieces).replace(os.sep, "/").split("/")
        limits.check("--name: folders", len(steps), limits.NAME_DEPTH)
        if os.pardir in steps:
            raise self._outside("".join(pieces))
        return os.sep.join(_unreserved(step) for step in steps if step not in ("", os.curdir))

    @staticmethod
    def _outside(path: str) -> UsageError:
        return UsageError(
            f"--name: {path} would lie outside the output folder", "Choose the folder with -o."
        )


def _unreserved(name: str) -> str:
    """On Windows, a map that is labelled aux would go to a device."""
    is_device = re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", name)
    return f"_{name}" if is_device and os.name == "nt" else name
