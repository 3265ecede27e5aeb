"""rgbconv replaces only what it made, and never an input."""

import os
from collections.abc import Iterable

from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.images.read.formats import SAVE_AGAIN
from rgbconv_cli.images.read.frames import read_picture
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.image import Reading
from rgbconv_cli.options.output import Output
from rgbconv_cli.output.atomic import STDOUT, is_stream
from rgbconv_cli.output.stamps import has_trace_of_stamp, has_unsealed_stamp, read_stamps
from rgbconv_cli.spelling import spell

_STDIN_DESCRIPTOR = 0


def protect(path: str, inputs: Iterable[Source | str]) -> None:
    """Refuse to write the file at `path` if it is one of the inputs."""
    if path == STDOUT or not os.path.isfile(path):
        return
    for given in inputs:
        source = Source(given) if isinstance(given, str) else given
        if source.data is not None or (source.path and not os.path.exists(source.path)):
            continue
        if os.path.samestat(os.stat(source.path or _STDIN_DESCRIPTOR), os.stat(path)):
            problem = f"{spell('output', path)} would overwrite the input {source.path or ''}"
            raise UsageError(problem.rstrip(), "Choose another name.")


def check_replaceable(path: str, output: Output) -> None:
    """Refuse to put a result in place of a file that rgbconv did not make."""
    if output.overwrite or not os.path.isfile(path) or is_stream(path):
        return
    if not is_own_file(path, has_default_name=not output.name):
        raise UsageError(
            f"{path} exists, and rgbconv did not make it or it has been changed since",
            f"Move it away, choose another folder with {spell('output')}, "
            f"or add {spell('overwrite', True)}.",
        )


def is_own_file(path: str, *, has_default_name: bool) -> bool:
    """Tell whether rgbconv wrote the file at a result's path, and nobody has edited it since.

    A crash or a broken copy can leave a result empty or damaged. A damaged file counts as a
    result only if it shows a stamp, or if it has a name such as `cat.jpg.green.png`. Under any
    other name it may be someone's only copy of a photo.
    """
    try:
        if read_stamps(path) or has_unsealed_stamp(path) or _is_blank(path):
            return True
        return (has_default_name or has_trace_of_stamp(path)) and _is_damaged(path)
    except OSError:  # What cannot be read cannot be recognised.
        return False


def _is_blank(path: str) -> bool:
    with open(path, "rb") as file:
        while block := file.read(1 << 16):
            if block.strip(b"\0"):
                return False
    return True


def _is_damaged(path: str) -> bool:
    try:
        read_picture(Source(path), Reading())
    except InputError as error:
        return error.fix == SAVE_AGAIN
    return False
