"""What became of one input under one kernel or network."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import isclose
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from rgbconv_cli.drawing.scales import Drawing, Scale, quantize
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.tensor import range_of
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.prepare import has_white
from rgbconv_cli.images.read.frames import read_picture
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.image import Reading
from rgbconv_cli.pipeline.prediction import Prediction
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.plan import Plan
from rgbconv_cli.records.record import Record, detail, optional

if TYPE_CHECKING:
    from rgbconv_cli.drawing.tiles import Tile

_SHOWN_FILES = 8


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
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


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Record):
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
    values: list[float] | None = optional()  # With `top`, in place of `maps` for a vector.
    top: Sequence[Prediction] | None = optional()
    frame: int | None = optional()  # Of an input with several: which one this is about,
    frames: int | None = optional()  # or how many there are.
    notes: tuple[str, ...] = ()
    of_each_frame: "Sequence[Result]" = detail(())  # For a vector.
    swap_note: str = detail("")
    exit_status: int = detail(0)
    details: Details | None = detail()
    preview: "Sequence[Tile]" = detail(())

    def lines(self) -> "Sequence[Result]":
        return self.of_each_frame or [self]

    def _pictures(self) -> list[Any]:
        pictures = []
        for path in self.outputs[:_SHOWN_FILES]:
            if os.path.isfile(path) and not path.endswith(".npy"):
                with suppress(InputError):  # It has been changed since.
                    pictures.append(_as_shown(read_picture(Source(path), Reading())))
        return pictures


def of_all_frames(results: list[Result]) -> Result:
    first = results[0]
    whole = replace(
        first,
        outputs=tuple(dict.fromkeys(path for one in results for path in one.outputs)),
        notes=tuple(dict.fromkeys(note for one in results for note in one.notes)),
        details=first.details and first.details._replace(numbers=None),
        frame=None,
        frames=len(results),
    )
    if first.maps is None:
        return replace(whole, of_each_frame=[replace(one, details=None) for one in results])
    by_index: dict[int, list[MapSummary]] = {}
    for summary in (summary for one in results for summary in one.maps or ()):
        by_index.setdefault(summary.index, []).append(summary)
    return replace(whole, maps=list(map(_over_frames, by_index.values())))


def _over_frames(summaries: list[MapSummary]) -> MapSummary:
    first, remarks = summaries[0], {one.remark for one in summaries}
    constant = all(one.constant and isclose(one.min, first.min, abs_tol=1e-6) for one in summaries)
    if not constant:
        remarks -= {"constant", "dead"}
    clipped = float(np.mean([one.clipped or 0 for one in summaries]))
    return replace(
        first,
        min=min(one.min for one in summaries),
        max=max(one.max for one in summaries),
        constant=constant,
        dead=all(one.dead for one in summaries),
        clipped=None if first.clipped is None else clipped,
        remark=max(remarks, default=""),
    )


def _as_shown(picture: Picture) -> Array:
    values = picture.pixels.astype(np.float32)
    low, high = (0, picture.white or 1) if has_white(picture) else range_of(values)[:2]
    scale = Scale(low, high if high > low else low + 1)
    planes = [quantize(plane, scale) for plane in np.moveaxis(values, 2, 0)]
    return np.dstack(planes) if len(planes) > 1 else planes[0]
