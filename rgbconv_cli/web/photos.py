"""The photos that the page can reach: the command line's, the samples and its own uploads."""

import os
import secrets
from dataclasses import replace
from typing import NamedTuple

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.frames import open_frames
from rgbconv_cli.images.read.reader import Check
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.kernels.library import shipped
from rgbconv_cli.options.image import Reading
from rgbconv_cli.words import printable

_KEPT_UPLOADS = 4


class Photo(NamedTuple):
    key: str
    source: Source
    picture: Picture
    flags: dict[str, object]  # With which `apply` reads just this picture.

    @property
    def name(self) -> str:
        return printable(os.path.basename(self.source.name))


def sample(name: str) -> str:
    path = os.path.join(shipped("samples"), name)
    return path.removeprefix(os.path.join(os.getcwd(), ""))


class Photos:
    def __init__(self, given: Source | None, reading: Reading, check: Check) -> None:
        self._held: dict[str, Photo] = {}
        self._uploads: list[str] = []
        # A frame's number and an array's layout are true of the given file only.
        self._reading = replace(reading, frame=None, input_layout=None)
        if given:
            self._add("given", given, reading, check)
        else:
            reading.refuse("without an image", "frame", "input_layout")
        self._add("sample", Source(sample("photo.jpg")), self._reading, None)
        self._add("example", Source(sample("example.png")), self._reading, None)

    def __getitem__(self, key: str) -> Photo:
        if key not in self._held:
            raise UsageError("that photo is no longer open", "Drop it in again.")
        return self._held[key]

    def names(self) -> list[tuple[str, str]]:
        return [(key, photo.name) for key, photo in self._held.items()]

    def upload(self, name: str, data: bytes, check: Check) -> str:
        """Returns its key. The name is only ever shown."""
        name = printable(name.replace("\\", "/").rpartition("/")[2][:255]) or "upload"
        key = secrets.token_hex(8)
        # In the command, a leading dash would make a flag of it.
        source = Source(f"./{name}" if name.startswith("-") else name, data)
        self._add(key, source, self._reading, check)
        self._uploads.append(key)
        if len(self._uploads) > _KEPT_UPLOADS:
            del self._held[self._uploads.pop(0)]
        return key

    def _add(self, key: str, source: Source, reading: Reading, check: Check | None) -> None:
        with located(source.name), open_frames(source, reading) as frames:
            picture, flags = frames.one(check), reading.changes()
            if frames.length > 1:
                flags["frame"] = frames.numbers[0]
        self._held[key] = Photo(key, source, picture, flags)
