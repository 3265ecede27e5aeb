"""Numbers that another program has saved: an array, raw floats, text, or several by name."""

import re
from collections.abc import Mapping

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.images.read import npy
from rgbconv_cli.images.read.sources import Source, opened
from rgbconv_cli.networks.weights import TensorFile
from rgbconv_cli.planning import limits

_FORMS = "Save it as .npy, as raw float32 in a .bin file, or as numbers in a text file."
# What NumPy, PyTorch and TensorFlow print around the numbers; and comments.
_WRAPPING = re.compile(
    r"(?:tf\.)?(?:tensor|array)\(|shape=\([^()]*\)|(?:dtype|device|grad_fn|requires_grad)=\S+|#.*",
    re.IGNORECASE,
)
_SEPARATORS = str.maketrans("[](){},;", " " * 8)


def read_dumps(source: Source) -> dict[str, Array]:
    """By the names of their layers. A lone array's name is empty."""
    if isinstance(source.data, Mapping):
        return {str(name): npy.as_array(array) for name, array in source.data.items()}
    if source.data is not None and not isinstance(source.data, bytes):
        return {"": npy.as_array(source.data)}
    name = source.name.lower()
    if source.path and name.endswith((".npz", ".safetensors")):
        try:
            tensors = TensorFile(source.path)
            return {one: _numbers(tensors.stored(one)) for one in tensors.shapes}
        except UsageError as error:  # Its words are for a file of weights.
            raise InputError(error.problem.removeprefix(f"{source.path}: "), _FORMS) from None
    if name.endswith((".pt", ".pth", ".pkl")):
        raise InputError("it is a pickle, which rgbconv never opens", _FORMS)
    with opened(source) as file:
        is_npy = file.read(len(npy.MAGIC)) == npy.MAGIC
        length = file.seek(0, 2)
        file.seek(0)
        if is_npy:
            return {"": npy.read_array(file)}
        if name.endswith((".bin", ".raw")):
            limits.check("values in it", length // 4, limits.HELD_VALUES)
            return {"": _from_raw(file.read())}
        limits.check("bytes of text", length, limits.DUMP_TEXT_BYTES, _FORMS)
        return {"": _from_text(file.read())}


def _numbers(stored: Array) -> Array:
    return npy.as_array(stored.astype(np.float32) if stored.dtype.name == "bfloat16" else stored)


def _from_raw(data: bytes) -> Array:
    if not data or len(data) % 4:
        raise InputError(f"its {len(data):,} bytes are no whole number of float32 values", _FORMS)
    return np.frombuffer(data, "<f4")


def _from_text(data: bytes) -> Array:
    """Flat, since programs break their lines anywhere."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("it is neither a .npy file nor text in UTF-8", _FORMS) from None
    if "..." in text:
        raise InputError("the printout leaves values out (...)", _FORMS)
    try:
        numbers = np.array(_WRAPPING.sub(" ", text).translate(_SEPARATORS).split(), float)
    except ValueError as error:
        found = str(error).rpartition(": ")[2][:40]
        raise InputError(f"found {found}, expected only numbers", _FORMS) from None
    if not numbers.size:
        raise InputError("it holds no numbers", _FORMS)
    return numbers
