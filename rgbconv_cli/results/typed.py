"""An array result in another type, layout or format than float32 maps in a .npy file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO

from rgbconv_cli.engine.maps import Array, Maps
from rgbconv_cli.engine.rounding import signed_bits
from rgbconv_cli.errors import UsageError
from rgbconv_cli.exact.channels_last import in_layout
from rgbconv_cli.exact.typed_maps import ExactMaps, TypedMaps, typed_maps
from rgbconv_cli.images.write.npy import write_array_header
from rgbconv_cli.markup import MATRIX_LAYOUTS
from rgbconv_cli.output.encoders import ArrayEncoder, Encoder
from rgbconv_cli.output.hex import HexEncoder
from rgbconv_cli.output.text import TextEncoder
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.records.record import Record
from rgbconv_cli.results.kinds import vector_values
from rgbconv_cli.results.layer_result import FileFor, LayerResult, MapSummary, write_pieces
from rgbconv_cli.spelling import spell


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Accumulator(Record):
    """The range of the sums of products, before the factor and the bias."""

    min: int
    max: int
    bits: int  # In two's complement, so the sign is included.

    @classmethod
    def between(cls, low: int, high: int) -> "Accumulator":
        return cls(min=low, max=high, bits=signed_bits(low, high))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class IntegerReport(Record):
    """How a result became integers."""

    dtype: str
    round: str
    overflow: str
    overflowed: int  # The number of values that did not fit the type.
    exact: bool
    computed_in: str  # Integers, float64 or float32.
    why_not_exact: str | None
    # Only an exact convolution has these: for this input, and for any input in `input_range`.
    accumulator: Accumulator | None = None
    worst_accumulator: Accumulator | None = None
    input_range: tuple[int, int] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class TypedResult(LayerResult):
    """A layer's result as the options for its type, its layout and its format ask for it."""

    maps: TypedMaps

    @classmethod
    def of(cls, usual: LayerResult) -> "TypedResult":
        """Take the same maps as the usual result has, but compute them for the type."""
        run, step, output = usual.run, usual.step, usual.output
        if step.content.kind == "array":
            raise UsageError(
                f"{step.name} is neither maps nor a vector, so it keeps the model's type",
                f"Use {spell('format', 'npy')}, with no {spell('dtype')}.",
            )
        maps = typed_maps(run, step.name, usual.maps, usual.numbers, output)
        return cls(run, step, maps, output, usual.numbers)

    @property
    def array_shape(self) -> Shape:
        return self.maps.shape if self.step.content.is_drawn else self.step.output_shape

    @property
    def layout(self) -> str:
        """A vector has only one order."""
        return self.output.output_layout if self.step.content.is_drawn else "chw"

    def as_stored_array(self) -> Array:
        values = in_layout(self.maps, self.layout).compute(self.run.threads)
        return values.reshape(self._stored_shape)

    def vector(self) -> Array | None:
        return None if self.step.content.is_drawn else vector_values(self)

    def write(self, file_for: FileFor, *, must_measure: bool) -> list[MapSummary]:
        if self.output.format == "h":
            from rgbconv_cli.results.c_header import as_test_case, write_header

            test_case = as_test_case(self.maps)
            with file_for(0).open() as file:
                write_header(file, test_case, self._headings_in_layout())
        else:
            ordered = in_layout(self.maps, self.layout)
            with file_for(0).open() as file:
                write_pieces(ordered, self._encoder(file, ordered), None, self.run.threads)
        return self.measure()

    def measure(self) -> list[MapSummary]:
        if not self.maps.is_tallied:
            self.maps.visit(lambda piece, values: None, self.maps.pieces(), self.run.threads)
        summaries = []
        for number, tally in zip(self.numbers, self.maps.tallies, strict=True):
            low, high = (tally.low, tally.high) if tally.low <= tally.high else (0, 0)
            is_constant = tally.is_finite and low == high
            remark = "constant" if is_constant else ""
            summary = MapSummary(
                index=number,
                min=low,
                max=high,
                constant=is_constant,
                dead=False,
                black=None,
                white=None,
                clipped=None,
                remark=remark if tally.is_finite else "has NaN or inf",
            )
            summaries.append(summary)
        return summaries

    def notes(self) -> tuple[str, ...]:
        if self.output.dtype == "float64" and self.maps.computed_in == "float32":
            return ("only one convolution is computed in float64; these are float32's digits",)
        return ()

    def integer_report(self) -> IntegerReport | None:
        if not self.output.is_integer:
            return None
        self.measure()
        maps = self.maps
        report = IntegerReport(
            dtype=self.output.dtype,
            round=self.output.round,
            overflow=self.output.overflow,
            overflowed=sum(tally.overflowed for tally in maps.tallies),
            exact=isinstance(maps, ExactMaps),
            computed_in=maps.computed_in,
            why_not_exact=maps.why_not_exact or None,
        )
        if not (isinstance(maps, ExactMaps) and maps.job.conv_step and maps.found_sums):
            return report
        return replace(
            report,
            accumulator=Accumulator.between(*maps.found_sums),
            worst_accumulator=Accumulator.between(*maps.worst_sums),
            input_range=(maps.possible_inputs.low, maps.possible_inputs.high),
        )

    @property
    def _stored_shape(self) -> Shape:
        count, height, width = self.maps.shape
        return (height, width, count) if self.layout == "hwc" else self.array_shape

    def _headings_in_layout(self) -> list[str]:
        return [] if self.layout == "hwc" else self.headings()

    def _encoder(self, file: IO[bytes], ordered: Maps) -> Encoder:
        format = self.output.format
        if format == "hex":
            return HexEncoder(file, ordered.shape)
        if format in MATRIX_LAYOUTS:
            shape = ordered.shape if self.step.content.is_drawn else self.array_shape
            return TextEncoder(file, MATRIX_LAYOUTS[format], shape, self._headings_in_layout())
        if format == "npy":
            write_array_header(file, self._stored_shape, ordered.dtype)
        return ArrayEncoder(file, ordered.shape, ordered.dtype)


def report_on_all(reports: Sequence[IntegerReport]) -> IntegerReport:
    """Make one report of those of several frames. It is exact only if all of them are."""
    overflowed = sum(report.overflowed for report in reports)
    for report in reports:
        if not report.accumulator:
            return replace(report, overflowed=overflowed)
    input_ends = [end for report in reports for end in report.input_range or ()]
    return replace(
        reports[0],
        overflowed=overflowed,
        accumulator=_covering([report.accumulator for report in reports]),
        worst_accumulator=_covering([report.worst_accumulator for report in reports]),
        input_range=(min(input_ends), max(input_ends)),
    )


def _covering(accumulators: Sequence[Accumulator | None]) -> Accumulator:
    known = [accumulator for accumulator in accumulators if accumulator]
    return Accumulator.between(min(part.min for part in known), max(part.max for part in known))
