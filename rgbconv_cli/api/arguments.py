"""From what Python callers pass to sources and a request."""

import io
import os
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rgbconv_cli.api.kernel import Kernel, as_spec
from rgbconv_cli.errors import InputError, UsageError, suggest
from rgbconv_cli.images.read.sources import Source, is_pillow_image, snapshot
from rgbconv_cli.options import kinds
from rgbconv_cli.options.commands import without
from rgbconv_cli.options.request import Request, read_request
from rgbconv_cli.pipeline.network import Network

if TYPE_CHECKING:
    from PIL import Image

Path: TypeAlias = str | os.PathLike[str]
ImageLike: TypeAlias = "Path | bytes | IO[bytes] | Image.Image | ArrayLike"
KernelLike: TypeAlias = "Path | Kernel | ArrayLike"

_FOR_THE_TERMINAL = ("show", "json", "csv", "quiet", "files_from", "null")
_IMAGES = "an image: a path, bytes, an open file, a Pillow image or an array"


def read_arguments(
    given: Mapping[str, object], allowed: Collection[str]
) -> tuple[Request, Network | None]:
    """The request, and its network if that came loaded."""
    known = without(allowed, *_FOR_THE_TERMINAL)
    for name in given:
        if name not in known:
            raise UsageError(f"unknown option {name}", suggest(name, known))
    given = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in given.items()
    }
    for name in ("kernel", "then"):
        if (kernel := given.get(name)) is not None:
            is_several = _is_several(kernel) or (name == "then" and _nesting(kernel) > 2)
            several = kernel if is_several and isinstance(kernel, Iterable) else [kernel]
            given[name] = [one if is_path(one) else as_spec(one) for one in several]
    loaded = given.get("network")
    if not isinstance(loaded, Network):
        return read_request(given), None
    return read_request(given | {"network": loaded.label}), loaded


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def as_source(image: Any, argument: str, name: str = "image") -> Source:
    """`name` is what an image without a path is called, in reports and in file names."""
    if is_path(image):
        return Source(kinds.PATH.read(image, argument))
    if isinstance(image, io.TextIOBase):
        raise UsageError(f"{argument}: the file is open as text", "Open it with 'rb'.")
    if hasattr(image, "read"):
        try:
            file, image = image, image.read()
            if not image and getattr(file, "seekable", bool)():  # It has just been saved into.
                file.seek(0)
                image = file.read()
        except (OSError, ValueError) as error:
            raise InputError(f"{argument}: cannot read the file: {error}") from None
    if isinstance(image, bytes | bytearray) or (isinstance(image, memoryview) and image.ndim == 1):
        return Source(name, bytes(image))
    if not (is_pillow_image(image) or _is_array(image)):
        raise UsageError(f"{argument}: found {type(image).__name__}, expected {_IMAGES}")
    return Source(name, image)


def as_sources(images: Any, argument: str) -> list[Source]:
    is_one = is_path(images) or hasattr(images, "read") or _is_array(images)
    if (
        is_one
        or isinstance(images, bytes | bytearray | Mapping)
        or not isinstance(images, Iterable)
    ):
        return [as_source(images, argument)]
    sources: list[Source] = []
    seen: set[int] = set()
    for index, image in enumerate(images):
        source = as_source(image, f"{argument}[{index}]", f"image{index}")
        # An iterator may refill one object, and threads cannot load one Pillow image together.
        is_shared = not isinstance(images, list | tuple) or (
            is_pillow_image(image) and id(image) in seen
        )
        seen.add(id(image))
        sources.append(snapshot(source) if is_shared else source)
    return sources


def _is_array(value: Any) -> bool:
    """Nested lists of numbers are one; a list of 2-D arrays is several."""
    while type(value) in (list, tuple) and value:
        value = value[0]
        if isinstance(value, Real) or getattr(value, "ndim", None) in (0, 1):
            return True
        if type(value) not in (list, tuple):
            return False
    protocols = ("__array__", "__array_interface__", "__array_struct__")
    return isinstance(value, memoryview) or (
        any(hasattr(value, name) for name in protocols) and not isinstance(value, np.generic)
    )


def _is_several(kernel: object) -> bool:
    return type(kernel) in (list, tuple) and not _is_array(kernel)


def _nesting(value: Any) -> int:
    return 1 + _nesting(value[0]) if type(value) in (list, tuple) and value else 0
