"""From what Python callers pass to sources and a request."""

import io
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import IO, TYPE_CHECKING, Any, Protocol, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from rgbconv_cli.api.kernel import Kernel, as_spec
from rgbconv_cli.errors import InputError, UsageError, suggest
from rgbconv_cli.images.read.sources import Source, is_pillow_image, snapshot, source_named
from rgbconv_cli.networks.code_references import is_module
from rgbconv_cli.options import kinds
from rgbconv_cli.options.commands import without
from rgbconv_cli.options.request import Request, read_request
from rgbconv_cli.pipeline.network import Network

if TYPE_CHECKING:
    from PIL import Image

Path: TypeAlias = str | os.PathLike[str]
ImageLike: TypeAlias = "Path | bytes | IO[bytes] | Image.Image | ArrayLike"
KernelLike: TypeAlias = "Path | Kernel | ArrayLike | ModuleLike"


class ModuleLike(Protocol):
    """A `torch.nn.Module`. PyTorch need not be installed, so its own class is not named."""

    def named_modules(self) -> Iterable[Any]: ...


_ONLY_FOR_THE_TERMINAL = ("show", "json", "csv", "quiet", "files_from", "null", "check")
_KINDS_OF_IMAGE = "an image: a path, bytes, an open file, a Pillow image, an array or a matrix"
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")


def read_arguments(
    given: Mapping[str, object], allowed: Collection[str], image: Source | None = None
) -> tuple[Request, Network | None]:
    """Make a request of keyword arguments. A network that came loaded is returned beside it.

    `image` is the first input, whose size a PyTorch module is tried on.
    """
    known = without(allowed, *_ONLY_FOR_THE_TERMINAL)
    for name in given:
        if name not in known:
            raise UsageError(f"unknown option {name}", suggest(name, known))
    values = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in given.items()
    }
    if isinstance(values.get("dtype"), type | np.dtype):  # Such as np.int16.
        values["dtype"] = np.dtype(cast(type, values["dtype"])).name
    for name in ("kernel", "then"):
        if values.get(name) is not None:
            values[name] = _as_kernels(values[name], are_steps=name == "then")
    network = values.get("network")
    if not is_model(network):
        request = read_request(values)
        return request._replace(network=replace(request.network, first_input=image)), None
    request = read_request(values | {"network": label_of(network)})
    choice = replace(request.network, model=network, first_input=image)
    return request._replace(network=choice), network if isinstance(network, Network) else None


def is_model(value: object) -> bool:
    """Tell whether a value is a loaded network or a PyTorch module."""
    return isinstance(value, Network) or is_module(value)


def label_of(model: object) -> str:
    """Return what messages call a loaded network or a PyTorch module."""
    return model.label if isinstance(model, Network) else type(model).__name__


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def as_source(image: Any, argument: str, name: str = "image") -> Source:
    """Wrap one image. `name` is what it is called in reports and file names, if it has no path."""
    if isinstance(image, str):
        return source_named(kinds.PATH.read(image, argument), name.replace("image", "matrix"))
    if is_path(image):
        return Source(kinds.PATH.read(image, argument))
    if hasattr(image, "read"):
        image = _contents_of(image, argument)
    if isinstance(image, bytes | bytearray) or (isinstance(image, memoryview) and image.ndim == 1):
        return Source(name, bytes(image))
    if not (is_pillow_image(image) or _is_array(image)):
        raise UsageError(f"{argument}: found {type(image).__name__}, expected {_KINDS_OF_IMAGE}")
    return Source(name, image)


def as_sources(images: Any, argument: str) -> list[Source]:
    """Wrap one image, or each of several."""
    is_one_image = is_path(images) or hasattr(images, "read") or _is_array(images)
    is_collection = isinstance(images, Iterable) and not isinstance(
        images, bytes | bytearray | Mapping
    )
    if is_one_image or not is_collection:
        return [as_source(images, argument)]
    sources: list[Source] = []
    seen: set[int] = set()
    for index, image in enumerate(images):
        source = as_source(image, f"{argument}[{index}]", f"image{index}")
        # An iterator may refill one object, and threads cannot load one Pillow image together.
        may_be_refilled = not isinstance(images, list | tuple)
        is_loaded_twice = is_pillow_image(image) and id(image) in seen
        seen.add(id(image))
        sources.append(snapshot(source) if may_be_refilled or is_loaded_twice else source)
    return sources


def _contents_of(file: Any, argument: str) -> Any:
    if isinstance(file, io.TextIOBase):
        raise UsageError(f"{argument}: the file is open as text", "Open it with 'rb'.")
    try:
        contents = file.read()
        if not contents and hasattr(file, "seekable") and file.seekable():
            file.seek(0)  # An image has just been saved into it.
            contents = file.read()
    except (OSError, ValueError) as error:
        raise InputError(f"{argument}: cannot read the file: {error}") from None
    return contents


def _as_kernels(value: Any, *, are_steps: bool) -> list[Any]:
    """List one kernel or several. Among steps, three levels of lists are several matrices."""
    is_several = _is_list(value) and (not _is_array(value) or (are_steps and _nesting(value) > 2))
    return [item if is_path(item) else as_spec(item) for item in (value if is_several else [value])]


def _is_array(value: Any) -> bool:
    """Tell whether a value is one array. Nested lists of numbers are, a list of matrices is not."""
    while _is_list(value) and value:
        value = value[0]
        if isinstance(value, Real) or getattr(value, "ndim", None) in (0, 1):
            return True
        if not _is_list(value):
            return False
    if isinstance(value, np.generic):
        return False
    return isinstance(value, memoryview) or any(hasattr(value, name) for name in _ARRAY_PROTOCOLS)


def _is_list(value: object) -> bool:
    """Tell whether a value is a plain list or tuple. A Kernel is a named tuple, and is not."""
    return type(value) in (list, tuple)


def _nesting(value: Any) -> int:
    return 1 + _nesting(value[0]) if _is_list(value) and value else 0
