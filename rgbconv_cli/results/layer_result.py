"""What all kinds of result share, above all the one loop that measures, scales and writes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from rgbconv_cli.drawing.scales import Scale
from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece
from rgbconv_cli.engine.ranges import ComputedOnce, RangeMeter, ValueRange, measure_ranges
from rgbconv_cli.engine.scratch import scratch
from rgbconv_cli.engine.tensor import ModelMaps
from rgbconv_cli.images.write.npy import write_array_header
from rgbconv_cli.options.output import Output
from rgbconv_cli.output.destination import FileName
from rgbconv_cli.output.encoders import ArrayEncoder, Encoder
from rgbconv_cli.output.stamps import OutputFile
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import Content
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.records.record import Record, detail

if TYPE_CHECKING:
    from rgbconv_cli.results.typed import IntegerReport

# A map that is stretched must be measured before it is drawn. Up to this many values are kept
# in memory in between, which is enough for one map of a phone's photo. More are computed twice.
KEPT_FOR_DRAWING = 12_600_000
# A value that takes more multiply-adds than this is slow to compute twice, so more are kept.
_EXPENSIVE_FROM = 64
_KEPT_IF_EXPENSIVE = 3  # Times as many.

# Gives the file for a map's number. A result that has a single file asks for number 0.
FileFor = Callable[[int], OutputFile]
# Starts the files of a group of maps, given the scales. `open_file` keeps a file open meanwhile.
StartEncoder = Callable[[range, Sequence[Scale], Callable[[OutputFile], IO[bytes]]], Encoder]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MapSummary(Record):
    """What the report says about one map."""

    index: int
    min: float
    max: float
    constant: bool
    dead: bool
    # The values at the ends of the scale, and the share of the values that lie beyond them.
    black: float | None
    white: float | None
    clipped: float | None
    remark: str = detail("")


class Preset(NamedTuple):
    """Choices that were made beforehand, so that many images or frames are drawn alike."""

    scales: Mapping[int, Scale]  # By the map's number.
    strongest_maps: Sequence[int] = ()


@dataclass(frozen=True, eq=False, repr=False)
class LayerResult:
    """One layer's result for one image. This base class can write it as an array.

    The subclasses in `kinds.py` add how each kind of result is named, scaled and drawn.
    """

    run: Run
    step: Step
    maps: Maps
    output: Output
    numbers: Sequence[int]  # What the layer calls each of `maps`, which may be a selection.
    # The scale of each map, if it is known before the map is measured.
    fixed_scales: Sequence[Scale] = ()
    unit: float = 1  # The report multiplies the maps' values and scales by this.

    @classmethod
    def whole(cls, run: Run, step: Step, maps: Maps, output: Output) -> Self:
        """Wrap all of a layer's maps, with the values that would be written."""
        return cls(run, step, maps, output, range(maps.shape[0]))

    @classmethod
    def picture_names(cls, content: Content, name: FileName, output: Output) -> dict[int, FileName]:
        """Name the files that this kind gives when pictures are asked for, by map number."""
        return {}

    def as_asked(self, preset: Preset | None = None) -> Self:
        """Choose the maps and the scales that the output options ask for."""
        return self

    def scales_for(self, ranges: Sequence[ValueRange]) -> list[Scale]:
        """Return the scales of the first maps, given their ranges."""
        return []

    def vector(self) -> Floats | None:
        """Return the values that the report lists in place of ranges, if this is a vector."""
        return None

    @property
    def array_shape(self) -> Shape:
        return self.maps.shape

    def as_array(self) -> Floats:
        if isinstance(self.maps, ModelMaps):
            return np.ascontiguousarray(self.maps.stored).reshape(self.array_shape)
        return self.maps.compute(self.run.threads).reshape(self.array_shape)

    def as_stored_array(self) -> Array:
        """Return the values with their axes in the order that a file would have."""
        return self.as_array()

    def notes(self) -> tuple[str, ...]:
        """List what the user should know about how the values were computed."""
        return ()

    def integer_report(self) -> "IntegerReport | None":
        """Say how the values became integers, if they did."""
        return None

    def write(self, file_for: FileFor, *, must_measure: bool) -> list[MapSummary]:
        """Write the result. It may return no summaries, unless it `must_measure`."""

        def start(_: range, __: Sequence[Scale], open_file: Callable[..., IO[bytes]]) -> Encoder:
            return self._encoder_of_values(open_file(file_for(0)))

        all_maps = range(len(self.numbers))
        return self.measure_scale_and_write([all_maps], start, "float", must_measure=must_measure)

    def _encoder_of_values(self, file: IO[bytes]) -> Encoder:
        if not self.output.is_text:
            write_array_header(file, self.array_shape, self.maps.dtype)
            return ArrayEncoder(file, self.array_shape, self.maps.dtype)
        from rgbconv_cli.markup import MATRIX_LAYOUTS
        from rgbconv_cli.output.text import TextEncoder

        layout = MATRIX_LAYOUTS[self.output.format]
        return TextEncoder(file, layout, self.array_shape, self.headings())

    def headings(self) -> list[str]:
        """Give each map a title, such as "map 1: green". A single map or a vector needs none."""
        if len(self.numbers) == 1 or not self.step.content.is_drawn:
            return []
        label = self.step.content.label
        return [f"map {number}: {label(number)}".removesuffix(": ") for number in self.numbers]

    def measure_scale_and_write(
        self, groups: Sequence[range], start: StartEncoder, depth: str, *, must_measure: bool
    ) -> list[MapSummary]:
        """Write each group of maps. The values are computed here, when they are first read.

        That is in `_measured` if the scales depend on the values, and else in `write_pieces`.
        """
        is_scaled = depth != "float"  # Floats are written as they are.
        scales = self.fixed_scales if is_scaled else [Scale(0, 1)] * len(self.numbers)
        must_measure_first = not scales
        ranges: list[ValueRange] = []
        for group in groups:
            maps, meter = self.maps, None
            if must_measure_first:
                maps, ranges_of_group = self._measured(group)
                ranges += ranges_of_group
                scales = self.scales_for(ranges)
            elif must_measure:
                meter = RangeMeter(maps, self.run.threads, self.limits if is_scaled else None)
            with ExitStack() as files:
                encoder = start(group, scales, lambda file: files.enter_context(file.open()))
                write_pieces(maps, encoder, meter, self.run.threads)
            if meter:
                ranges += meter.value_ranges(group)
        return self.summaries(ranges, scales if is_scaled else ())

    @property
    def limits(self) -> list[tuple[float, float]]:
        """List for each map the values beyond which it is clipped, if its scale is fixed."""
        return [scale.clipping_limits for scale in self.fixed_scales]

    @property
    def most_kept_values(self) -> int:
        is_expensive = self.maps.mult_adds_per_value > _EXPENSIVE_FROM
        return KEPT_FOR_DRAWING * (_KEPT_IF_EXPENSIVE if is_expensive else 1)

    def measure(self) -> list[MapSummary]:
        """Summarise a result that is not drawn."""
        return self.summaries(measure_ranges(self.maps, self.run.threads), ())

    def summaries(self, ranges: Sequence[ValueRange], scales: Sequence[Scale]) -> list[MapSummary]:
        """Describe each measured map. Maps that were written as floats have no scales."""
        return [
            MapSummary(
                index=self.numbers[position],
                min=value_range.low * self.unit,
                max=value_range.high * self.unit,
                constant=value_range.constant,
                dead=value_range.dead,
                black=scales[position].low * self.unit if scales else None,
                white=scales[position].high * self.unit if scales else None,
                clipped=value_range.clipped if scales else None,
                remark=value_range.remark,
            )
            for position, value_range in enumerate(ranges)
        ]

    def _measured(self, group: range) -> tuple[Maps, list[ValueRange]]:
        """Find the ranges of some maps. Their values are kept for drawing if they fit."""
        _, height, width = self.maps.shape
        if len(group) * height * width > self.most_kept_values:
            return self.maps, measure_ranges(self.maps, self.run.threads, group)
        memory = scratch("held", (len(group), height, width))
        held = ComputedOnce(self.maps, group, memory, self.run.threads)
        return held, held.value_ranges


def write_pieces(maps: Maps, encoder: Encoder, meter: RangeMeter | None, threads: int) -> None:
    """Read and encode the pieces on all threads, and write them in order."""

    def encode(piece: Piece, values: Floats) -> tuple[Any, Any]:
        piece_ranges = meter.measure(piece, values) if meter else None
        return encoder.encode(piece, values), piece_ranges

    def append(piece: Piece, outcome: tuple[Any, Any]) -> None:
        encoded, piece_ranges = outcome
        encoder.append(piece, encoded)
        if meter:
            meter.add(piece, piece_ranges)

    maps.visit(encode, encoder.pieces(maps), threads, append)
    encoder.finish(threads)
