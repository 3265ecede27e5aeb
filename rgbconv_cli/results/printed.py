"""A matrix's result that is printed, in place of being written to a file."""

import io
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from math import prod
from typing import IO, Any, NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.output.stamps import OutputFile, Stamp
from rgbconv_cli.output.text import shortest_decimals
from rgbconv_cli.planning import limits
from rgbconv_cli.results.files import FileNames, ImageFiles, OutputPlan
from rgbconv_cli.results.layer_result import LayerResult, MapSummary
from rgbconv_cli.spelling import spell

# Beyond this, a float is a whole number only because it has no digits left for a fraction.
_LARGEST_LISTED_INTEGER = 2**53


class PrintedLayer(NamedTuple):
    """The values of one layer, for the report."""

    name: str
    values: Array  # Maps × height × width, or a vector.
    headings: Sequence[str]  # One for each map, if there are several.
    text: str = ""  # The values in the format that the user asked for, if any.


class PrintingPlan(OutputPlan):
    """A plan with no files."""

    is_printed = True

    def names(self, channels: int | None = None) -> FileNames:
        return {}

    def files_for(self, source: Source, checksum: Callable[[], int], frame: int) -> ImageFiles:
        return PrintedValues(self, source, checksum, frame)


class PrintedValues(ImageFiles):
    """Keeps each layer's values in memory, where other inputs would write files."""

    layers: tuple[PrintedLayer, ...] = ()

    def write(self, result: LayerResult, *, must_measure: bool) -> list[MapSummary]:
        if not result.numbers:  # It has none of the chosen maps.
            return []
        count = prod(result.array_shape) + sum(layer.values.size for layer in self.layers)
        fix = f"Write them to a file, as with {spell('output', 'result.csv')}."
        limits.check("values to print", count, limits.DOCUMENT_VALUES, fix)
        layer = PrintedLayer(result.step.name, result.as_array(), result.headings())
        if "format" in result.output.given:
            file = _FileInMemory("", result.output.format, Stamp(0, 0))
            result.write(lambda _: file, must_measure=False)
            layer = layer._replace(text=file.contents.getvalue().decode())
        self.layers += (layer,)
        return []


@dataclass(frozen=True)
class _FileInMemory(OutputFile):
    contents: io.BytesIO = field(default_factory=io.BytesIO)

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return nullcontext(self.contents)


def as_lists(values: Array) -> list[Any]:
    """Turn values into nested lists in which whole numbers are integers.

    >>> as_lists(np.float32([[19, 0.1]]))
    [[19, 0.1]]
    """
    if values.dtype == np.float32:
        values = shortest_decimals(values)
    numbers = values.astype(object)
    if values.dtype.kind == "f":
        is_whole = (values == np.rint(values)) & (np.abs(values) <= _LARGEST_LISTED_INTEGER)
        numbers[is_whole] = values[is_whole].astype(np.int64)
    return list(numbers.tolist())
