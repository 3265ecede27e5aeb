"""The kernels that the page can run, and what a command calls each of them."""

import filecmp
import json
import os
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from rgbconv_cli.commands.kernels.listing import ListedKernel, list_entries
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError, located, suggest
from rgbconv_cli.kernels import library
from rgbconv_cli.kernels.generators import generate, is_generated
from rgbconv_cli.kernels.kernel_file import format_kernel
from rgbconv_cli.kernels.sources import STDIN, name_after, parse_typed_weights, read_kernel
from rgbconv_cli.options.kernel import LAYOUTS, TYPED_TITLE, ConvOptions, ConvSpec, KernelSpec
from rgbconv_cli.web.encoding import Json, as_texts, exact_text, nested_lists_text, shortest_text
from rgbconv_cli.web.photos import sample_path
from rgbconv_cli.web.state import MOST_EDITED_WEIGHTS, OptionValues

# The page can choose these two besides the built-in and the generated kernels.
EXAMPLE = "example"
PASTED = "pasted"  # It has nothing but the weights that the page sends.

_LONGEST_QUOTED_NAME = 80


class NamedKernel(NamedTuple):
    """A kernel that has been read, with the argument that stood for it."""

    spec: KernelSpec
    argument: str = ""  # Edited weights have none.
    file_versions: tuple[object, ...] = ()  # They tell whether its file has changed since.

    def as_argument(self, *, for_any_folder: bool) -> str:
        """Write an argument that gives this very kernel now, whatever files have come or gone."""
        if not self.argument:
            return _weights_argument(self.spec.conv)
        was_piped = self.argument == STDIN or len(self.file_versions) < len(self.spec.files)
        if was_piped or _file_versions(self.spec) != self.file_versions:
            return self._as_document()
        if not self.spec.files:
            return self.argument
        path = self.spec.files[0]
        is_found_anywhere = self.argument in library.built_in() and library.is_built_in(path)
        if _leads_to(self.argument, path) and (is_found_anywhere or not for_any_folder):
            return self.argument
        return os.path.abspath(path)

    def _as_document(self) -> str:
        """Write the text of a kernel file on one line, unless that is too long for a command."""
        assert self.spec.conv.weights is not None
        if self.spec.conv.weights.size > MOST_EDITED_WEIGHTS:
            return self.argument
        document = json.loads(format_kernel(self.spec, as_yaml=False))
        return json.dumps(document, separators=(",", ":"))


def read_named_kernel(argument: str) -> NamedKernel:
    """Read a kernel that the command line names."""
    spec = read_kernel(argument)
    return NamedKernel(spec, argument, _file_versions(spec))


@cache
def offered_kernels() -> list[ListedKernel]:
    """List the built-in kernels and the generators, without the kernels of the current folder."""
    return [
        entry
        for entry in list_entries()
        if entry.kind != "network" and (not entry.path or library.is_built_in(entry.path))
    ]


def read_offered_kernel(name: str) -> NamedKernel:
    """Read a kernel that the page has chosen. Its name is never taken as a path."""
    if name == EXAMPLE:
        return read_named_kernel(sample_path("example.json"))
    built_in_names = [entry.name for entry in offered_kernels() if entry.path]
    if name in built_in_names:
        return read_named_kernel(library.built_in()[name])._replace(argument=name)
    if is_generated(name):
        plainest_name, _, _ = generate(name)
        return read_named_kernel(plainest_name)
    raise UsageError(
        f"{name[:_LONGEST_QUOTED_NAME]}: there is no such built-in kernel",
        suggest(name, built_in_names),
    )


def edited_kernel(weights: Array, factor: float) -> NamedKernel:
    """Make the kernel that these weights would give if they were typed on the command line."""
    spec = KernelSpec(
        name=name_after(weights, factor),
        title=TYPED_TITLE,
        label="the kernel",
        conv=ConvSpec(weights=weights, scale=factor),
    )
    return NamedKernel(spec)


def options_in_file(kernel: KernelSpec) -> OptionValues:
    """Return what a kernel's file states besides its weights. Typed weights need it as options."""
    conv_options = ConvOptions.options()
    stated = {name: value for name, value in kernel.conv.changes().items() if name in conv_options}
    return stated | kernel.preparation.changes()


def with_channels_first(conv: ConvSpec) -> ConvSpec:
    """Put the weights into PyTorch's layout, which is the one that the editor shows."""
    if conv.weights is None or not conv.layout:
        return conv
    return replace(conv, weights=conv.weights.transpose(LAYOUTS[conv.layout]), layout=None)


def read_pasted_matrix(text: str) -> Json:
    """Read any matrix that the command line takes as text, for the editor's cells."""
    with located("the pasted matrix"):
        numbers = parse_typed_weights(text)
    return {
        "weights": as_texts(numbers.values, shortest_text),
        "factor": shortest_text(float(numbers.factor)),
        "multiplied": as_texts(numbers.multiplied(), shortest_text),  # For one weight or slice.
    }


def _weights_argument(conv: ConvSpec) -> str:
    """Write the weights and their factor with every digit that they have.

    >>> import numpy as np
    >>> _weights_argument(ConvSpec(weights=np.array([[1, -0.5], [0, 2]]), scale=1 / 9))
    '[[1,-0.5],[0,2]]*1/9'
    """
    assert conv.weights is not None
    matrix = nested_lists_text(conv.weights)
    if conv.scale == 1:
        return matrix
    if conv.scale.is_integer():  # In Python, [[1,2,1]]*3 would repeat the row.
        return f"np.array({matrix})*{exact_text(conv.scale)}"
    return f"{matrix}*{exact_text(conv.scale)}"


def _leads_to(argument: str, path: str) -> bool:
    """Tell whether an argument finds this file or a copy of it. Another file may hide it."""
    with suppress(UsageError, OSError):
        found = library.look_up(argument)
        return found is not None and filecmp.cmp(found, path, shallow=False)
    return False


def _file_versions(kernel: KernelSpec) -> tuple[object, ...]:
    """Return the size and the time of change of a kernel's files. A pipe has no such version."""
    statuses = [os.stat(path) for path in kernel.files if os.path.isfile(path)]
    return tuple((status.st_size, status.st_mtime_ns) for status in statuses)
