"""Reading a dump: an array, several arrays by name, a picture, raw values or text."""

import os
import re
from collections.abc import Mapping
from typing import IO

import numpy as np

from rgbconv_cli.diagnosis.observed.dump import HOW_TO_SAVE, Dump, Expectation
from rgbconv_cli.diagnosis.observed.raw_values import read_raw_values
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.images.read import npy
from rgbconv_cli.images.read.formats import (
    IMAGE_EXTENSIONS,
    MATRIX_EXTENSIONS,
    NPY_SIGNATURE,
    is_readable_kind,
)
from rgbconv_cli.images.read.frames import read_picture
from rgbconv_cli.images.read.sources import Source, is_pillow_image, opened, readable_twice
from rgbconv_cli.networks.weights import TensorFile
from rgbconv_cli.options.image import Reading
from rgbconv_cli.planning import limits
from rgbconv_cli.spelling import spell

_RAW_EXTENSIONS = (".bin", ".raw")
_BYTES_THAT_SHOW_TEXT = 4096
_MOST_BYTES_IN_A_LETTER = 4
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
# A .bin file may hold Verilog's binary text. Raw values never keep to these few bytes.
_BINARY_TEXT = re.compile(rb"(?://[ -~]*+\s++|@\w++\s++)*+(?:[01]{4,}+\s++){2}")


def read_dump(source: Source, expectation: Expectation) -> list[Dump]:
    """List the ways to read a dump, likeliest first. Only raw values and text can have several."""
    if dump := _read_self_describing(source):
        return [_checked_against_type(dump, expectation.dtype)]
    source = readable_twice(source)
    file_name = source.name.lower()
    with opened(source) as file:
        start = file.read(_BYTES_THAT_SHOW_TEXT)
        file.seek(0)
        if not start:
            raise InputError("it is empty, and holds no numbers", HOW_TO_SAVE)
        if start.startswith(NPY_SIGNATURE):
            values = npy.read_array(file)
            dump = Dump.of(values, values.dtype.name)
        elif _is_picture(file, file_name):
            dump = _read_picture(source, expectation)
        elif source.is_typed or _is_text(start, file_name):
            return _read_text(file, file_name, expectation)
        else:
            return _read_raw(file, expectation)
    return [_checked_against_type(dump, expectation.dtype)]


def _read_self_describing(source: Source) -> Dump | None:
    """Read what is in memory, or a file of named arrays."""
    file_name = source.name.lower()
    if isinstance(source.data, Mapping):
        arrays = {str(name): npy.as_array(array) for name, array in source.data.items()}
    elif is_pillow_image(source.data):
        return _read_picture(source, Expectation())
    elif source.is_object:
        arrays = {"": npy.as_array(source.data)}
    elif source.path and file_name.endswith((".npz", ".safetensors")):
        arrays = _read_named_arrays(source.path)
    elif file_name.endswith((".pt", ".pth", ".pkl")):
        raise InputError("it is a pickle, which rgbconv never opens", HOW_TO_SAVE)
    else:
        return None
    return Dump(arrays, " and ".join(sorted({array.dtype.name for array in arrays.values()})))


def _read_named_arrays(path: str) -> dict[str, Array]:
    arrays = {}
    try:
        tensors = TensorFile(path)
        for name in tensors.shapes:
            stored = tensors.stored(name)
            if stored.dtype.name == "bfloat16":
                stored = stored.astype(np.float32)
            arrays[name] = npy.as_array(stored)
    except UsageError as error:  # Its fix is meant for a file of weights.
        raise InputError(error.problem.removeprefix(f"{path}: "), HOW_TO_SAVE) from None
    return arrays


def _checked_against_type(dump: Dump, dtype: str | None) -> Dump:
    if dtype and any(array.dtype.name != dtype for array in dump.arrays.values()):
        raise UsageError(
            f"it says itself that it is {dump.form}", f"Leave out {spell('dtype', dtype)}."
        )
    return dump


def _is_picture(file: IO[bytes], file_name: str) -> bool:
    if file_name.endswith(_RAW_EXTENSIONS):  # Raw values may start as a picture does, by chance.
        return False
    starts_as_picture = is_readable_kind(file)
    file.seek(0)
    return starts_as_picture or os.path.splitext(file_name)[1] in IMAGE_EXTENSIONS


def _read_picture(source: Source, expectation: Expectation) -> Dump:
    """Read a picture's stored values, without its transparency."""
    picture = read_picture(source, Reading())
    channels = picture.shape[0]
    pixels = picture.pixels[..., :channels]
    is_one_map_expected = bool(expectation.shape and expectation.shape[0] == 1)
    if channels == 1 or (is_one_map_expected and (pixels == pixels[..., :1]).all()):
        pixels = pixels[..., 0]
    return Dump({"": pixels}, f"a picture of {pixels.dtype.name}", is_picture=True)


def _is_text(start: bytes, file_name: str) -> bool:
    if file_name.endswith(_RAW_EXTENSIONS):
        return bool(_BINARY_TEXT.match(start))
    if file_name.endswith(MATRIX_EXTENSIONS):
        return True
    if start.startswith(_UTF16_MARKS):
        start = start.decode("utf-16", errors="ignore").encode()
    letters = start.decode(errors="ignore")
    # The last letter may have been cut in two.
    is_utf8 = len(letters.encode()) > len(start) - _MOST_BYTES_IN_A_LETTER
    return is_utf8 and not _CONTROL_CHARACTER.search(start)


def _read_text(file: IO[bytes], file_name: str, expectation: Expectation) -> list[Dump]:
    # Most dumps are not text, and these take a while to import.
    from rgbconv_cli.diagnosis.observed.text_dumps import read_text_dump
    from rgbconv_cli.typed_numbers import decode_text

    limits.check("bytes of text", _length_of(file), limits.DUMP_TEXT_BYTES, HOW_TO_SAVE)
    try:
        text = decode_text(file.read())
    except UsageError:
        raise InputError("it is not text in UTF-8", HOW_TO_SAVE) from None
    return read_text_dump(text, file_name, expectation)


def _read_raw(file: IO[bytes], expectation: Expectation) -> list[Dump]:
    limits.check("bytes", _length_of(file), limits.HELD_VALUES * np.dtype(np.float32).itemsize)
    readings = read_raw_values(file.read(), expectation)
    return [Dump.of(values, f"raw {name}") for values, name in readings]


def _length_of(file: IO[bytes]) -> int:
    length = file.seek(0, os.SEEK_END)
    file.seek(0)
    return length
