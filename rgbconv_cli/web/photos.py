"""The photos that the page can reach: the command line's, the samples and its own uploads."""

import os
import secrets
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from rgbconv_cli.errors import InputError, UsageError, located
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.formats import NPY_SIGNATURE, Check
from rgbconv_cli.images.read.frames import open_frames
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.kernels.library import shipped
from rgbconv_cli.options.image import Reading
from rgbconv_cli.web.matrix import EXAMPLE_MATRIX, typed_source
from rgbconv_cli.web.state import OptionValues, PageState
from rgbconv_cli.words import printable

_TYPED = "typed"  # The key of the matrix whose numbers the page sends.
_KEPT_UPLOADS = 4  # Each one stays in memory, both as a file and decoded.
_LONGEST_NAME = 255  # No common file system allows more.


class Photo(NamedTuple):
    """An image that has been read."""

    source: Source
    picture: Picture
    reading_options: OptionValues  # With these, `apply` reads exactly this picture.
    is_upload: bool = False  # A browser does not tell which folder an upload came from.

    @property
    def name(self) -> str:
        """Return the name of its file, without the folder."""
        return printable(os.path.basename(self.source.name))


def sample_path(name: str) -> str:
    """Find a file among the samples. The path is relative if it lies in the current folder."""
    path = os.path.join(shipped("samples"), name)
    return path.removeprefix(os.path.join(os.getcwd(), ""))


class Photos:
    """The open photos. The page refers to each one by a key, and never by a path."""

    def __init__(self, given: Source | None, reading: Reading, check_size: Check) -> None:
        self._check_size = check_size
        self._by_key: dict[str, Photo] = {}
        self._upload_keys: list[str] = []  # The one that was used last comes last.
        # A frame's number and an array's layout hold only for the command line's file.
        self._reading = replace(reading, frame=None, input_layout=None)
        if given:
            self._by_key["given"] = _read_photo(given, reading, check_size)
        else:
            reading.refuse("without an image", "frame", "input_layout")
        for key, name in (("sample", "photo.jpg"), ("example", "example.png")):
            self._by_key[key] = _read_photo(Source(sample_path(name)), self._reading, None)

    def chosen_in(self, state: PageState) -> Photo:
        """Return the photo or the typed matrix that a state asks for."""
        key = state.photo
        if key == _TYPED:
            values = EXAMPLE_MATRIX if state.matrix is None else state.matrix
            return _read_photo(typed_source(values), Reading(), None)
        if key not in self._by_key:
            raise UsageError("that photo is no longer open", "Drop it in again.")
        if key in self._upload_keys:
            self._upload_keys.remove(key)
            self._upload_keys.append(key)
        return self._by_key[key]

    @property
    def first_key(self) -> str:
        """Return the key of the photo that the page opens on."""
        return next(iter(self._by_key))

    def names(self) -> list[tuple[str, str]]:
        """List the key and the name of each photo."""
        files = [(key, photo.name) for key, photo in self._by_key.items()]
        return [*files, (_TYPED, "a typed matrix")]

    def upload(self, name: str, data: bytes) -> str:
        """Read a file that the page has sent, and return its key. Its name is only shown."""
        _, _, base_name = name.replace("\\", "/").rpartition("/")
        name = printable(base_name[:_LONGEST_NAME]) or "upload"
        if name.startswith("-"):  # A command would take it for a flag.
            name = f"./{name}"
        key = secrets.token_hex(8)
        self._by_key[key] = self._read_upload(name, data)._replace(is_upload=True)
        self._upload_keys.append(key)
        if len(self._upload_keys) > _KEPT_UPLOADS:
            del self._by_key[self._upload_keys.pop(0)]
        return key

    def _read_upload(self, name: str, data: bytes) -> Photo:
        """Read an upload. The page has no control for an array's layout, so both are tried."""
        source = Source(name, data)
        try:
            return _read_photo(source, self._reading, self._check_size)
        except InputError:
            if data.startswith(NPY_SIGNATURE):
                with suppress(InputError):
                    return self._read_with_channels_last(source)
            raise

    def _read_with_channels_last(self, source: Source) -> Photo:
        photo = _read_photo(source, replace(self._reading, input_layout="hwc"), self._check_size)
        notes = (*photo.picture.notes, "the array is read as height × width × channels")
        return photo._replace(picture=photo.picture._replace(notes=notes))


def _read_photo(source: Source, reading: Reading, check_size: Check | None) -> Photo:
    """Read an image, or one frame of an animation."""
    reading_options = reading.changes()
    with located(source.name), open_frames(source, reading) as frames:
        picture = frames.first(check_size)
        if frames.length > 1:
            reading_options["frame"] = frames.numbers[0]
    return Photo(source, picture, reading_options)
