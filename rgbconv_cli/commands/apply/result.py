"""What `apply` says about one input under one kernel or network."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from rgbconv_cli.drawing.scales import Scale, quantize
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.tensor import range_of
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.prepare import has_white
from rgbconv_cli.images.read.frames import read_picture
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.image import Reading
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.plan import Plan
from rgbconv_cli.records.record import Record, detail, optional
from rgbconv_cli.results.layer_result import MapSummary

if TYPE_CHECKING:
    from rgbconv_cli.drawing.tiles import Tile
    from rgbconv_cli.pipeline.prediction import Prediction
    from rgbconv_cli.results.printed import PrintedLayer
    from rgbconv_cli.results.typed import IntegerReport

_MOST_FILES_IN_A_NOTEBOOK = 8


class Details(NamedTuple):
    """What only the full report on a single image shows."""

    image_shape: Shape
    depth: str
    is_matrix: bool
    is_as_stored: bool  # True if the values entered without being scaled.
    plan: Plan
    numbers: Floats | None  # All the values of a tiny result.
    effect_of_swap: str  # What it does to the result that red and blue are swapped, if they are.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Record):
    """The outcome of one input under one kernel or network."""

    input: str
    kernel: str
    status: Literal["ok", "skipped", "error"]
    outputs: tuple[str, ...] = ()
    error: str | None = None
    output_shape: Shape | None = None
    total_params: int | None = None
    untrained: bool = False
    configs: tuple[str, ...] | None = optional()
    maps: Sequence[MapSummary] | None = optional()
    # A vector has these two in place of `maps`: all of its values, and the largest ones.
    # A matrix's result that is printed has `values` too, as maps × height × width.
    values: list[Any] | None = optional()
    top: "Sequence[Prediction] | None" = optional()
    integers: "IntegerReport | None" = optional()
    # An input with several frames has one of these: the frame that is meant, or their number.
    frame: int | None = optional()
    frames: int | None = optional()
    notes: tuple[str, ...] = ()
    of_each_frame: "Sequence[Result]" = detail(())  # Vectors are reported frame by frame.
    exit_status: int = detail(0)
    printed: "Sequence[PrintedLayer]" = detail(())
    details: Details | None = detail()
    preview: "Sequence[Tile]" = detail(())

    def lines(self) -> "Sequence[Result]":
        """Return the records that are reported for this input."""
        return self.of_each_frame or [self]

    def _pictures(self) -> list[Any]:
        pictures = []
        for path in self.outputs[:_MOST_FILES_IN_A_NOTEBOOK]:
            if os.path.isfile(path) and not path.endswith(".npy"):
                with suppress(InputError):  # The file has been changed since.
                    pictures.append(_in_8_bits(read_picture(Source(path), Reading())))
        return pictures


def _in_8_bits(picture: Picture) -> Array:
    values = picture.pixels.astype(np.float32)
    scale = Scale(0, picture.white or 1)
    if not has_white(picture):
        low, high, _ = range_of(values)
        scale = Scale(low, high if high > low else low + 1)
    planes = [quantize(plane, scale) for plane in np.moveaxis(values, 2, 0)]
    return np.dstack(planes) if len(planes) > 1 else planes[0]
