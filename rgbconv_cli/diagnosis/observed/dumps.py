"""Reading a dump: an array, raw floats, text, or several arrays by name."""

import os
from collections.abc import Mapping

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.images.read import npy
from rgbconv_cli.images.read.formats import NPY_SIGNATURE
from rgbconv_cli.images.read.sources import Source, opened
from rgbconv_cli.networks.weights import TensorFile
from rgbconv_cli.planning import limits

_HOW_TO_SAVE = "Save it as .npy, as raw float32 in a .bin file, or as numbers in a text file."
_RAW_TYPE = np.dtype("<f4")


def read_dumps(source: Source) -> dict[str, Array]:
    """Read the arrays of a dump, by their names. An array that is saved alone has the name ""."""
    if isinstance(source.data, Mapping):
        return {str(name): npy.as_array(array) for name, array in source.data.items()}
    if source.data is not None and not isinstance(source.data, bytes):
        return {"": npy.as_array(source.data)}
    file_name = source.name.lower()
    if source.path and file_name.endswith((".npz", ".safetensors")):
        return _read_named_arrays(source.path)
    if file_name.endswith((".pt", ".pth", ".pkl")):
        raise InputError("it is a pickle, which rgbconv never opens", _HOW_TO_SAVE)
    with opened(source) as file:
        is_npy = file.read(len(NPY_SIGNATURE)) == NPY_SIGNATURE
        length = file.seek(0, os.SEEK_END)
        file.seek(0)
        if is_npy:
            return {"": npy.read_array(file)}
        if file_name.endswith((".bin", ".raw")):
            limits.check("values in it", length // _RAW_TYPE.itemsize, limits.HELD_VALUES)
            return {"": _read_raw(file.read())}
        limits.check("bytes of text", length, limits.DUMP_TEXT_BYTES, _HOW_TO_SAVE)
        return {"": _read_text(file.read())}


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
        raise InputError(error.problem.removeprefix(f"{path}: "), _HOW_TO_SAVE) from None
    return arrays


def _read_raw(data: bytes) -> Array:
    if not data or len(data) % _RAW_TYPE.itemsize:
        problem = f"its {len(data):,} bytes are no whole number of float32 values"
        raise InputError(problem, _HOW_TO_SAVE)
    return np.frombuffer(data, _RAW_TYPE)


def _read_text(data: bytes) -> Array:
    """Read the numbers into a flat array, since programs break their lines anywhere."""
    # Most dumps are not text, and this package takes a while to import.
    from rgbconv_cli.typed_numbers import decode_text, parse_flat_numbers

    try:
        text = decode_text(data)
    except UsageError:
        raise InputError("it is neither a .npy file nor text in UTF-8", _HOW_TO_SAVE) from None
    try:
        return parse_flat_numbers(text)
    except UsageError as error:  # Its fix is meant for the numbers of a kernel.
        raise InputError(error.problem, _HOW_TO_SAVE) from None
