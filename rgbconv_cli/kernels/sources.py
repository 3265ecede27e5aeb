"""Find the kernel that the user means: a file, a built-in name, a formula, stdin or the numbers."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from xxhash import xxh3_64

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError, LimitError, UsageError, located
from rgbconv_cli.kernels import library
from rgbconv_cli.kernels.documents import is_document, parse_document, read_bounded
from rgbconv_cli.kernels.fields import as_written_weights
from rgbconv_cli.kernels.kernel_file import kernel_keys, preparation_of
from rgbconv_cli.options.kernel import TYPED_TITLE, ConvSpec, KernelSpec
from rgbconv_cli.options.kinds import FLOAT32_MAX, written_number
from rgbconv_cli.options.settings import Parsed
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.spelling import spell

# A built-in kernel needs neither the generators nor the reader of typed numbers. So the functions
# that use those import them.
if TYPE_CHECKING:
    from rgbconv_cli.typed_numbers import TypedNumbers

STDIN = "-"
_EXAMPLE = "A valid kernel is '[[0,-1,0],[-1,5,-1],[0,-1,0]]', or a name such as box:5."


def read_kernel_of_size(kernel: str | KernelSpec, size: Pair) -> KernelSpec:
    """Make a generated kernel on a window of this size. Any other kernel is refused."""
    from rgbconv_cli.kernels.generators import is_generated

    if isinstance(kernel, str) and is_generated(kernel) and not library.look_up(kernel):
        return _generated_kernel(kernel, size)
    raise UsageError(
        f"{spell('kernel_size')} cannot be used with a kernel whose weights set the size",
        f"Leave it out, or use a formula such as {spell('kernel', 'gaussian:1')}.",
    )


def read_kernel(text: str) -> KernelSpec:
    """Return the kernel that an argument stands for, where `-` means stdin."""
    if text != STDIN:
        return resolve_kernel(text)
    label = "the kernel on stdin"
    with _reading(label):
        data = sys.stdin.buffer.read(limits.DOCUMENT_BYTES + 1)
        limits.check("bytes", len(data), limits.DOCUMENT_BYTES)
        return _kernel_from_keys(_parse_keys(data), label=label)


def resolve_kernel(text: str, *, beside: str = "") -> KernelSpec:
    """Return the kernel that a file name, a built-in name, a formula or typed numbers stand for.

    A relative path starts from the folder `beside`.
    """
    if text.lower().endswith(library.MODEL_EXTENSIONS):
        raise UsageError(
            f"{text} is a model, not a kernel file",
            f"Use {spell('network', text)}, or give it as {spell('weights')} of a network file. "
            "`rgbconv kernels import` extracts one layer.",
        )
    if path := library.look_up(text, beside=beside):
        label = library.label(text, path)
        with _reading(label):
            keys = _parse_keys(read_bounded(path), path)
        return _kernel_from_keys(keys, label=label, name=library.stem(path), files=(path,))

    from rgbconv_cli.kernels.generators import is_generated

    if is_generated(text):
        return _generated_kernel(text)

    from rgbconv_cli.typed_numbers import looks_like_numbers

    _refuse_whole_number(text.strip())
    is_misspelled_formula = is_generated(text.partition("(")[0])  # As in gaussian(2).
    if is_misspelled_formula or not looks_like_numbers(text):
        with _showing_an_example():
            raise library.not_found(text, "kernel")
    label = "the typed kernel"
    with _reading(label):
        return _kernel_from_keys(_parse_keys(text.encode(errors="replace")), label=label)


def parse_typed_weights(text: str, file_name: str = "") -> "TypedNumbers":
    """Read typed numbers as weights: at least two axes, and nothing that float32 cannot hold."""
    from rgbconv_cli.typed_numbers import as_matrix, parse_numbers

    weights = as_matrix(parse_numbers(text, file_name))
    is_too_large = ~(np.abs(weights.values) <= FLOAT32_MAX)  # This is also true of NaN.
    if is_too_large.any():
        index = np.unravel_index(is_too_large.argmax(), is_too_large.shape)
        place = "weights" + "".join(f"[{position}]" for position in index)
        raise UsageError(f"{place}: found {weights.values[index]:g}, expected a finite number")
    if abs(weights.factor) > FLOAT32_MAX:
        raise UsageError("the factor is too large for float32")
    return weights


def name_after(weights: Array, scale: float = 1) -> str:
    """Name a kernel after a checksum, so that different weights give different result files."""
    with np.errstate(over="ignore"):
        # Adding 0.0 turns -0.0 into 0.0, whose bytes differ.
        scaled = np.ascontiguousarray(weights * np.float64(scale) + 0.0, np.float32)
    checksum = xxh3_64(repr(scaled.shape).encode() + scaled.tobytes()).hexdigest()
    return f"kernel-{checksum[:8]}"


@contextmanager
def _reading(label: str) -> Iterator[None]:
    """Name the kernel in any error. A kernel that cannot be read is wrong usage, not an input."""
    try:
        with located(label):
            yield
    except InputError as error:
        raise UsageError(error.problem, error.fix) from None


@contextmanager
def _showing_an_example() -> Iterator[None]:
    """Add a valid kernel to an error about how a kernel is written."""
    try:
        yield
    except UsageError as error:
        from rgbconv_cli.typed_numbers import AmbiguousNumbersError

        # The first already offers kernels to copy, and the second is only about the size.
        if isinstance(error, AmbiguousNumbersError | LimitError):
            raise
        raise UsageError(error.problem, f"{error.fix}\n{_EXAMPLE}".strip()) from None


def _generated_kernel(text: str, size: Pair | None = None) -> KernelSpec:
    from rgbconv_cli.kernels.generators import generate

    with located(text):
        name, weights, description = generate(text, size)
    keys = {"description": description, "padding": "same", "border": "replicate"}
    return _kernel_from_keys({**keys, "weights": weights}, label=name, name=name)


def _refuse_whole_number(text: str) -> None:
    """Refuse a kernel such as `5`. Other tools take that as a size, or as a number of filters."""
    if re.fullmatch(r"\+?[0-9]+", text) and float(text) > 1:
        number = text.lstrip("+")[:20]
        raise UsageError(
            f"the kernel {number} is ambiguous: it may be a size or a weight",
            f"Write '[[{number}]]' for the weight, or box:{number} for a blur of that size. "
            f"For random filters, use {spell('kernel_size', int(number))} "
            f"or {spell('filters', int(number))}.",
        )


def _parse_keys(data: bytes, path: str = "") -> Parsed:
    """Read an array, a picture, a document or typed numbers, as a kernel file's keys."""
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        from rgbconv_cli.images.read.sources import Source, read_array

        return {"weights": as_written_weights(read_array(Source(path, data)), "the array")}
    if _is_picture(data, path):
        from rgbconv_cli.kernels.pictures import picture_weights

        return {"weights": picture_weights(data)}
    if is_document(data, path):
        with _showing_an_example():
            document = parse_document(data, path)
        return kernel_keys(document)

    from rgbconv_cli.typed_numbers import decode_text

    with _showing_an_example():
        weights = parse_typed_weights(decode_text(data), path)
    if weights.factor == 1:
        return {"weights": weights.values}
    return {"weights": weights.values, "scale": written_number(weights.factor)}


def _is_picture(data: bytes, path: str) -> bool:
    """Go by the first bytes, unless the name says that the file is text."""
    if path.lower().endswith(library.EXTENSIONS):
        return False
    from rgbconv_cli.images.read.formats import MATRIX_EXTENSIONS, is_readable_kind

    return not path.lower().endswith(MATRIX_EXTENSIONS) and is_readable_kind(io.BytesIO(data))


def _kernel_from_keys(
    keys: Parsed, *, label: str, name: str = "", files: tuple[str, ...] = ()
) -> KernelSpec:
    """Make the kernel. Its name is the one in its keys, or else `name`, or else a checksum."""
    conv = ConvSpec.from_values(keys)
    name = keys.get("name") or name
    return KernelSpec(
        name=name or name_after(keys["weights"], conv.scale),
        title="" if name else TYPED_TITLE,
        conv=conv,
        description=keys.get("description", ""),
        preparation=preparation_of(keys),
        label=label,
        files=files,
    )
