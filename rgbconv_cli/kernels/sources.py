"""Whatever can stand for a kernel: a file, a built-in name, a formula, stdin or the numbers."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError, UsageError, located
from rgbconv_cli.kernels import library
from rgbconv_cli.kernels.documents import parse_document, read_bounded
from rgbconv_cli.kernels.fields import read_array
from rgbconv_cli.kernels.kernel_file import Title, kernel_keys, preparation_of
from rgbconv_cli.options.kernel import ConvSpec, KernelSpec
from rgbconv_cli.options.settings import Parsed
from rgbconv_cli.planning import limits

STDIN = "-"
EXAMPLE = "A valid kernel is '[[0,-1,0],[-1,5,-1],[0,-1,0]]', or a name such as gaussian:2."
# A key, or one of YAML's block lists.
_DOCUMENT = r"""(?m)^[ \t]*+(?:-\s+[-\[&]|---|\{?[ \t]*["']?[A-Za-z$_]+["']?[ \t]*:)"""


class Found(NamedTuple):
    keys: Parsed  # As in a kernel file.
    name: str  # Unless the keys have one.
    label: str
    files: tuple[str, ...] = ()


def read_kernel(text: str) -> KernelSpec:
    with showing_an_example():
        return _as_spec(_from_stdin()) if text == STDIN else resolve_kernel(text)


def resolve_kernel(text: str, *, beside: str = "") -> KernelSpec:
    """Return the kernel that a file name, a built-in name, a formula or typed numbers stand for."""
    return _as_spec(find_kernel(text, beside=beside))


def _as_spec(found: Found) -> KernelSpec:
    title = Title.from_values(found.keys)
    return KernelSpec(
        name=title.name or found.name,
        conv=ConvSpec.from_values(found.keys),
        description=title.description,
        preparation=preparation_of(found.keys),
        label=found.label,
        files=found.files,
    )


@contextmanager
def showing_an_example() -> Iterator[None]:
    try:
        yield
    except RgbconvError as error:
        if "For example" in error.fix or "\n" in error.fix:  # It has a better one.
            raise
        kind = type(error) if isinstance(error, UsageError) else UsageError
        raise kind(error.problem, f"{error.fix}\n{EXAMPLE}".strip()) from None


def find_kernel(text: str, *, beside: str = "") -> Found:
    if text.lower().endswith(library.MODEL_EXTENSIONS):
        raise UsageError(
            f"{text} is a model, not a kernel file",
            "Use --network or --weights, or extract a layer with `rgbconv kernels import`.",
        )
    if path := library.look_up(text, beside=beside):
        label = library.label(text, path)
        with located(label):
            return Found(_read_file(path), library.stem(path), label, (path,))
    from rgbconv_cli.kernels.generators import generate, is_generated
    from rgbconv_cli.typed_numbers.kernel_text import is_typed

    if is_generated(text):
        with located(text):
            name, weights, description = generate(text)
        keys = {"description": description, "padding": "same", "border": "replicate"}
        return Found({**keys, "weights": weights}, name, name)
    if not is_typed(text) or is_generated(text.partition("(")[0]):
        raise library.not_found(text, "kernel")
    with located("the typed kernel"):
        return _nameless(_parse(text.encode(errors="replace"), ""), "the typed kernel")


def name_after(weights: Array, scale: float = 1) -> str:
    """Different weights get different names, and so different result files."""
    with np.errstate(over="ignore"):
        plain = np.ascontiguousarray(weights * np.float64(scale) + 0.0, np.float32)
    return f"kernel-{xxh3_64(repr(plain.shape).encode() + plain.tobytes()).hexdigest()[:8]}"


def _nameless(keys: Parsed, label: str) -> Found:
    spec = ConvSpec.from_values(keys)
    assert spec.weights is not None
    return Found(keys, name_after(spec.weights, spec.scale), label)


def _from_stdin() -> Found:
    with located("the kernel on stdin"):
        data = sys.stdin.buffer.read(limits.DOCUMENT_BYTES + 1)
        limits.check("bytes", len(data), limits.DOCUMENT_BYTES)
        return _nameless(_parse(data, ""), "the kernel on stdin")


def _read_file(path: str) -> Parsed:
    return _parse(read_bounded(path), path)


def _parse(data: bytes, path: str) -> Parsed:
    if data.startswith(b"\x93NUMPY"):
        from rgbconv_cli.images.read import sources
        from rgbconv_cli.kernels.fields import as_weights

        return {"weights": as_weights(sources.read_array(sources.Source(path, data)), "the array")}
    if not path.lower().endswith(library.EXTENSIONS):
        text = _decoded(data)
        if re.search(_DOCUMENT, text) or not text.strip():
            return kernel_keys(parse_document(data, path))
        return _parse_text(text, is_table=path.lower().endswith((".csv", ".tsv")))
    try:
        return kernel_keys(parse_document(data, path))
    except UsageError as error:
        # What was pasted into a .json or .yaml file may be neither.
        try:
            if type(error) is UsageError and not re.search(_DOCUMENT, text := _decoded(data)):
                return _parse_text(text)
        except UsageError:
            pass
        raise error from None


def _decoded(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))  # Excel and PowerShell save UTF-16.
    except UnicodeError:
        raise UsageError("it is not UTF-8 text", "Save it as UTF-8.") from None


def _parse_text(text: str, *, is_table: bool = False) -> Parsed:
    from rgbconv_cli.typed_numbers.kernel_text import parse_kernel_text

    rows, scale = parse_kernel_text(text, is_table=is_table)
    return {"weights": read_array(rows), **({"scale": scale} if scale != 1 else {})}
