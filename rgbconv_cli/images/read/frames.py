"""From an input to its upright pictures, one frame at a time. A photo has one frame."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, TYPE_CHECKING, Self

import numpy as np
from xxhash import xxh3_64

from rgbconv_cli.errors import InputError, LimitError
from rgbconv_cli.images.picture import ORIENT_CODES, Gaps, Picture, combined_orientation, turn
from rgbconv_cli.images.read import head_start
from rgbconv_cli.images.read.formats import Check, FrameReader, open_reader, starts_like_numbers
from rgbconv_cli.images.read.sources import (
    STDIN,
    Source,
    checksum_of,
    decoding,
    is_pillow_image,
    open_source,
)
from rgbconv_cli.options.image import Reading
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted

if TYPE_CHECKING:
    from rgbconv_cli.images.stack import Stack


class Frames:
    """The frames of one open input. Only the one that was read last stays in memory."""

    def __init__(self, reader: FrameReader, reading: Reading, file: IO[bytes] | None) -> None:
        self._reader = reader
        self._reading = reading
        self._file = file
        self._checksum: int | None = None
        self._last_read: dict[int, Picture] = {}
        self._some_frame_has_nan: bool | None = None  # Not known until all have been read.
        self.length = reader.length
        self.plays = reader.plays
        self.has_cover = reader.has_cover
        self.numbers = _chosen_frames(reading.frame, reader.length)
        # The stack that each frame read so far belongs to, if the file declares its axes.
        self.stacks: dict[int, Stack] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def picture(self, number: int, check: Check | None = None) -> Picture:
        """Read one frame. `check` sees its shape before any pixel is decoded."""
        if number in self._last_read:
            return self._last_read[number]
        self._last_read.clear()
        picture = self._with_nan_as_gaps(self._decode(number, check))
        orientation = 1 if self._reading.ignore_orientation else picture.orientation
        if self._reading.orient:
            orientation = combined_orientation(orientation, ORIENT_CODES[self._reading.orient])
        if orientation != 1 or picture.orientation != 1:
            upright = turn(picture.pixels, orientation)
            picture = picture._replace(pixels=upright, orientation=orientation)
        self._last_read[number] = picture
        if picture.stack:
            self.stacks[number] = picture.stack
        return picture

    def each(self, check: Check | None = None) -> Iterator[Picture]:
        """Read the frames that were asked for, in order."""
        if len(self.numbers) > 1 and self._some_frame_has_nan is None:
            self._some_frame_has_nan = self._find_nan(check)
            if self._some_frame_has_nan:
                self._last_read.clear()
        for number in self.numbers:
            picture = self.picture(number, check)
            limits.check_image(picture.shape, len(self.numbers))
            yield picture

    def first(self, check: Check | None = None) -> Picture:
        """Read the first frame that was asked for, with a note if the input has others."""
        picture = self.picture(self.numbers[0], check)
        if self.length == 1:
            return picture
        note = f"this is frame {self.numbers[0]} of its {self.length:,}, counted from 0"
        if len(self.numbers) > 1:
            note += f"; {spell('frame', 1)} takes the next"
        return picture._replace(notes=(*picture.notes, note))

    def checksum(self) -> int:
        """Return a checksum of what is being read, even if its path has another file by now."""
        if self._checksum is None:
            self._checksum = self._compute_checksum()
        return self._checksum

    def _compute_checksum(self) -> int:
        if self._file:
            position = self._file.tell()
            checksum = checksum_of(self._file)
            self._file.seek(position)
            return checksum
        pixels, *meaning = self.picture(0)
        digest = xxh3_64(repr((pixels.shape, pixels.dtype, meaning)).encode())
        digest.update(np.ascontiguousarray(pixels).data)
        return digest.intdigest()

    def _find_nan(self, check: Check | None) -> bool:
        """Look for NaN in a stack of floats. If one frame needs transparency, all must have it."""
        for number in self.numbers:
            picture = self.picture(number, check)
            limits.check_image(picture.shape, len(self.numbers))
            if not picture.is_stored_as_floats:
                return False
            if picture.gaps:
                return True
        return False

    def _with_nan_as_gaps(self, picture: Picture) -> Picture:
        """Treat NaN as a missing cell, even where no tag says so."""
        pixels = picture.pixels
        if picture.gaps or pixels.dtype.kind != "f":
            return picture
        # One NaN makes the minimum NaN.
        if self._some_frame_has_nan or np.isnan(pixels.min()):
            return picture._replace(gaps=Gaps(pixels.dtype.name))
        return picture

    def _decode(self, number: int, check: Check | None) -> Picture:
        """Decode a frame. A file that is past a limit fails alone, but a request ends the run."""
        request_is_too_large = False

        def check_header(shape: Shape) -> None:
            nonlocal request_is_too_large
            limits.check_image(shape, number + 1)
            try:
                if check:
                    check(shape)
            except LimitError:
                request_is_too_large = True
                raise

        try:
            with decoding():
                return self._reader.read_frame(number, check_header)
        except LimitError as error:
            if request_is_too_large:
                raise
            raise InputError(error.problem, error.fix) from None


def open_frames(source: Source, reading: Reading) -> Frames:
    """Open an input and find its frames, for a `with` block. No pixel is decoded yet."""
    if source.is_object:
        return Frames(_reader_of_object(source, reading), reading, None)
    with ExitStack() as on_error:
        try:
            with decoding():
                file, reader = head_start.take(source.path) or (open_source(source), None)
                on_error.enter_context(file)
                reader = reader or _reader_of_file(file, source, reading)
            limits.check("frames", reader.length, limits.FRAMES, "Split the file.")
        except LimitError as error:
            raise InputError(error.problem, error.fix) from None
        frames = Frames(reader, reading, file)
        on_error.pop_all()
    return frames


def read_picture(source: Source, reading: Reading, check: Check | None = None) -> Picture:
    """Read a single frame of an input."""
    with open_frames(source, reading) as frames:
        return frames.first(check)


def _reader_of_file(file: IO[bytes], source: Source, reading: Reading) -> FrameReader:
    if source.is_matrix or (source.name == STDIN and starts_like_numbers(file)):
        from rgbconv_cli.images.read.matrix import read_matrix

        return read_matrix(file, source, reading.input_layout)
    return open_reader(file, reading.input_layout)


def _reader_of_object(source: Source, reading: Reading) -> FrameReader:
    value = source.data
    if is_pillow_image(value):
        from rgbconv_cli.images.read.pillow import from_any_pillow

        return FrameReader(lambda _, check: from_any_pillow(value, check))
    from rgbconv_cli.images.read.npy import as_array, object_picture

    if source.is_matrix:
        from rgbconv_cli.images.read.matrix import matrix_picture

        layout = reading.input_layout
        return FrameReader(lambda _, check: matrix_picture(as_array(value), check, layout))
    return FrameReader(lambda _, check: object_picture(value, check, reading.input_layout))


def _chosen_frames(frame: int | None, length: int) -> range:
    if frame is None:
        return range(length)
    if frame >= length:
        raise InputError(
            f"{spell('frame', frame)}: it has only {counted(length, 'frame')}",
            "They are counted from 0.",
        )
    return range(frame, frame + 1)
