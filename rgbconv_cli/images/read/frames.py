"""From a source to its upright pictures, one frame at a time."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import prod
from typing import IO

import numpy as np
from xxhash import xxh3_128

from rgbconv_cli.errors import InputError, LimitError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read import npy
from rgbconv_cli.images.read.common import Check, Film
from rgbconv_cli.images.read.formats import open_film
from rgbconv_cli.images.read.orientation import turn
from rgbconv_cli.images.read.sources import (
    Source,
    checksum_of,
    decoding,
    is_pillow_image,
    open_source,
)
from rgbconv_cli.options.image import Reading
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.words import counted


class Frames:
    def __init__(self, film: Film, how: Reading, file: IO[bytes] | None) -> None:
        self._film, self._how, self._file = film, how, file
        self._last: tuple[int, Picture] | None = None
        _, self.length, self.plays, self.has_cover = film
        if how.frame is not None and how.frame >= film.length:
            raise InputError(
                f"--frame {how.frame}: it has only {counted(film.length, 'frame')}",
                "They are counted from 0.",
            )
        # Those that were asked for.
        self.numbers = range(film.length) if how.frame is None else range(how.frame, how.frame + 1)

    def picture(self, number: int, check: Check | None = None) -> Picture:
        if self._last and self._last[0] == number:
            return self._last[1]
        self._last, refusals = None, []

        def check_header(shape: Shape) -> None:
            _check_size(shape, number + 1)
            try:
                if check:
                    check(shape)
            except LimitError as refusal:
                refusals.append(refusal)
                raise

        try:
            with decoding():
                picture = self._film.frame(number, check_header)
        except LimitError as error:  # A file past a limit is that input's fault alone.
            raise error if refusals else InputError(error.problem, error.fix) from None
        if self._how.ignore_orientation:
            picture = picture._replace(orientation=1)
        self._last = number, picture._replace(pixels=turn(picture.pixels, picture.orientation))
        return self._last[1]

    def each(self, check: Check | None = None) -> Iterator[Picture]:
        for number in self.numbers:
            picture = self.picture(number, check)
            _check_size(picture.shape, len(self.numbers))
            yield picture

    def one(self, check: Check | None = None) -> Picture:
        """For work that takes a single frame."""
        picture = self.picture(self.numbers[0], check)
        if self.length == 1:
            return picture
        note = f"this is frame {self.numbers[0]} of its {self.length:,}, counted from 0"
        note += "; --frame N takes another" if len(self.numbers) > 1 else ""
        return picture._replace(notes=(*picture.notes, note))

    def checksum(self) -> bytes:
        """Of the very contents that are being read."""
        if self._file:
            position = self._file.tell()
            checksum = checksum_of(self._file)
            self._file.seek(position, os.SEEK_SET)
            return checksum
        picture = self.picture(0)
        digest = xxh3_128(repr((picture.pixels.shape, picture.pixels.dtype, picture[1:])).encode())
        digest.update(np.ascontiguousarray(picture.pixels).data)
        return digest.digest()


@contextmanager
def open_frames(source: Source, how: Reading) -> Iterator[Frames]:
    with ExitStack() as stack:
        file, data = None, source.data
        if data is None or isinstance(data, bytes):
            try:
                with decoding():
                    file = stack.enter_context(open_source(source))
                    film = open_film(file, how.input_layout)
                limits.check("frames", film.length, limits.FRAMES, "Split the file.")
            except LimitError as error:
                raise InputError(error.problem, error.fix) from None
        elif is_pillow_image(data):
            from rgbconv_cli.images.read.pillow import from_any_pillow

            film = Film(lambda _, check: from_any_pillow(data, check))
        else:
            film = Film(
                lambda _, check: npy.array_picture(npy.as_array(data), check, how.input_layout)
            )
        yield Frames(film, how, file)


def read_picture(source: Source, how: Reading, check: Check | None = None) -> Picture:
    with open_frames(source, how) as frames:
        return frames.one(check)


def _check_size(shape: Shape, frames: int) -> None:
    if min(shape) < 1:
        raise InputError("the image has no pixels")
    if prod(shape[1:]) > limits.IMAGE_PIXELS:
        raise InputError(
            f"the image is {shape[1]:,}×{shape[2]:,}, "
            f"which is over the limit of {limits.IMAGE_PIXELS:,} pixels",
            "Reduce it or cut it into tiles first.",
        )
    if frames * prod(shape[1:]) > limits.FILM_PIXELS:
        raise InputError(
            f"{frames:,} frames of {shape[1]:,}×{shape[2]:,} are "
            f"over the limit of {limits.FILM_PIXELS:,} pixels",
            "Split the file, or take an early one with --frame N.",
        )
