"""What became of one input under one kernel or network."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from rgbconv_cli.core.prediction import Guess
from rgbconv_cli.core.records import Record, detail, optional
from rgbconv_cli.engine.maps import Floats
from rgbconv_cli.model.geometry import Shape
from rgbconv_cli.model.plan import Plan
from rgbconv_cli.render.scales import Drawing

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
        return [path for path in self.outputs[:_SHOWN_FILES] if not path.endswith(".npy")]
