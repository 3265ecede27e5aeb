"""What became of one input under one kernel or network."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from rgbconv_cli.core.prediction import Guess
from rgbconv_cli.core.records import Record, detail, optional
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.engine.prepare import has_white
from rgbconv_cli.engine.tensor import range_of
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.read.sources import Source, read_picture
from rgbconv_cli.model.geometry import Shape
from rgbconv_cli.model.plan import Plan
from rgbconv_cli.render.scales import Drawing, Scale, quantize
from rgbconv_cli.settings.image import Reading

if TYPE_CHECKING:
    from rgbconv_cli.render.tiles import Tile

_SHOWN_FILES = 8


class MapSummary(Record):
    index: int
    min: float
    max: float
    constant: bool
    dead: bool
    # The values at the ends of the drawn range, and the share of values beyond them.
    black: float | None
    white: float | None
    clipped: float | None
    remark: str = detail("")


def summarize(drawing: Drawing, numbers: Sequence[int]) -> list[MapSummary]:
    scales = [*drawing.scales, *[None] * (len(drawing.extents) - len(drawing.scales))]
    return [
        MapSummary(
            index=number,
            min=extent.low,
            max=extent.high,
            constant=extent.constant,
            dead=extent.dead,
            black=scale and scale.low,
            white=scale and scale.high,
            clipped=scale and extent.clipped,
            remark=extent.remark,
        )
        for number, extent, scale in zip(numbers, drawing.extents, scales, strict=True)
    ]


class Details(NamedTuple):
    """For a report that is read closely."""

    image_shape: Shape
    depth: str
    is_as_stored: bool  # Whether the values entered unscaled.
    plan: Plan
    numbers: Floats | None  # All of a tiny result.


class Result(Record):
    input: str
    kernel: str
    status: Literal["ok", "skipped", "error"]
    outputs: tuple[str, ...] = ()
    error: str | None = None
    output_shape: Shape | None = None
    total_params: int | None = None
    untrained: bool = False
    maps: Sequence[MapSummary] | None = optional()
    values: list[float] | None = optional()  # With `top`, in place of `maps` for a vector.
    top: Sequence[Guess] | None = optional()
    notes: tuple[str, ...] = ()
    swap_note: str = detail("")
    exit_status: int = detail(0)
    details: Details | None = detail()
    preview: "Sequence[Tile]" = detail(())

    def _pictures(self) -> list[Any]:
        pictures = []
        for path in self.outputs[:_SHOWN_FILES]:
            if os.path.isfile(path) and not path.endswith(".npy"):
                with suppress(InputError):  # It has been changed since.
                    pictures.append(_as_shown(read_picture(Source(path), Reading())))
        return pictures


def _as_shown(picture: Picture) -> Array:
    values = picture.pixels.astype(np.float32)
    low, high = (0, picture.white or 1) if has_white(picture) else range_of(values)[:2]
    scale = Scale(low, high if high > low else low + 1)
    planes = [quantize(plane, scale) for plane in np.moveaxis(values, 2, 0)]
    return np.dstack(planes) if len(planes) > 1 else planes[0]
