"""A layer's maps in the type that the user asks for, each value rounded once."""

import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple, TypeVar

import numpy as np

from rgbconv_cli.engine.maps import (
    MAPS_AT_ONCE,
    ROUNDING,
    Array,
    Derived,
    Maps,
    Piece,
    Selected,
    as_slice,
    split,
)
from rgbconv_cli.engine.pooling import rows_under
from rgbconv_cli.engine.rounding import fit, integer_type, round_floats
from rgbconv_cli.errors import InputError
from rgbconv_cli.exact.inputs import WholeRange, possible_range
from rgbconv_cli.exact.job import OneConvolution, PlacedPool, as_one_convolution
from rgbconv_cli.exact.planes import FloatPlane, FractionPlane, PoolPart
from rgbconv_cli.exact.sums import float64_sums, whole_sums, worst_sums
from rgbconv_cli.options.output import Output
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.layers import Activation
from rgbconv_cli.spelling import spell

AnyPlane = TypeVar("AnyPlane", FractionPlane, FloatPlane)

# A strip of this many values stays in the cache, together with what is made from it.
_STRIP_VALUES = 1 << 18
# The rounding error of a float64 sum, as a share of the sum of its terms' absolute values.
_FLOAT64_ROUNDING = 1e-14
# No value is moved further than these, however large the terms of other sums are.
_LARGEST_CORRECTION = 1e-6
_LARGEST_FLOAT32_CORRECTION = 1e-3


def typed_maps(
    run: Run, layer_name: str, floats: Maps, numbers: Sequence[int], output: Output
) -> "TypedMaps":
    """Compute some maps of a layer in the best way that there is for the output's type.

    `floats` are the same maps as they are usually computed, and `numbers` tell which they are.
    """
    job = None if output.dtype == "float32" else as_one_convolution(run, layer_name)
    if not job:
        return Float32Maps(floats, output)
    if not output.is_integer:
        return Float64Maps(job, numbers, floats, output, why_not_exact="")
    inputs = job.whole_inputs()
    if isinstance(inputs, str):
        return Float64Maps(job, numbers, floats, output, why_not_exact=inputs)
    return ExactMaps(job, numbers, floats, output, inputs)


@dataclass
class Tally:
    """What has been seen of one map so far."""

    low: float = np.inf
    high: float = -np.inf
    is_finite: bool = True
    overflowed: int = 0
    rows: int = 0


class TypedMaps(Derived):
    """Maps in the output's type. They are tallied the first time that they are read."""

    computed_in: str
    why_not_exact = ""

    def __init__(self, floats: Maps, output: Output) -> None:
        super().__init__(floats)
        self.output = output
        self.dtype = np.dtype(output.dtype)
        self.tallies = [Tally() for _ in range(self.shape[0])]
        self.sums_in_a_row = self.shape[2]  # The values behind one row of one map.
        self._lock = threading.Lock()

    @abstractmethod
    def planes(self, piece: Piece) -> Iterator[Array]:
        """Yield each map of a piece. For an integer type it is rounded, but may not fit yet."""

    def fill(self, piece: Piece, out: Array) -> None:
        """Work in strips, because each step on the way makes an array of its own."""
        for batch in split(range(len(piece.maps)), MAPS_AT_ONCE):
            rows_that_fit = _STRIP_VALUES // (len(batch) * self.sums_in_a_row)
            for strip in split(range(len(piece.rows)), max(rows_that_fit, self.least_rows)):
                part = Piece(piece.maps[as_slice(batch)], piece.rows[as_slice(strip)])
                self._fill_strip(part, out[as_slice(batch), as_slice(strip)])

    def _fill_strip(self, piece: Piece, out: Array) -> None:
        for position, values, plane in zip(piece.maps, self.planes(piece), out, strict=True):
            overflowed = 0
            if self.output.is_integer:
                _check_finite(values)
                values, overflowed = fit(values, self.output.dtype, self.output.overflow)
            plane[...] = values
            self._count(self.tallies[position], plane, overflowed)

    @property
    def is_tallied(self) -> bool:
        return all(tally.rows == self.shape[1] for tally in self.tallies)

    def _count(self, tally: Tally, plane: Array, overflowed: int) -> None:
        if tally.rows == self.shape[1]:  # The map is being read for a second time.
            return
        finite = plane if self.output.is_integer else plane[np.isfinite(plane)]
        ends = [finite.min().item(), finite.max().item()] if finite.size else []
        with self._lock:
            tally.low = min([tally.low, *ends])
            tally.high = max([tally.high, *ends])
            tally.is_finite &= finite.size == plane.size
            tally.overflowed += overflowed
            tally.rows += len(plane)


class Float32Maps(TypedMaps):
    """The usual float32 values, converted. Any network can give these."""

    computed_in = "float32"
    why_not_exact = "there is more to it than one convolution with activations and pools"

    def planes(self, piece: Piece) -> Iterator[Array]:
        for plane in self.source.read(piece):
            if not self.output.is_integer:
                yield plane
                continue
            # White that has become 254.99998 must not be rounded down.
            nearest = np.rint(plane)
            tolerance = np.minimum(ROUNDING * np.abs(nearest), _LARGEST_FLOAT32_CORRECTION)
            corrected = np.where(np.abs(plane - nearest) <= tolerance, nearest, plane)
            yield round_floats(corrected, self.output.round)


class _Steps(NamedTuple):
    """What a piece of the result is made from."""

    rows_of_sums: range
    steps: list[Activation | PoolPart]


class _ConvolutionMaps(TypedMaps):
    """Maps that start again from the sums of products, and not from the float32 values."""

    def __init__(
        self, job: OneConvolution, numbers: Sequence[int], sums: Maps, floats: Maps, output: Output
    ) -> None:
        super().__init__(floats, output)
        self.job, self.numbers = job, numbers
        self.sums = sums if numbers == range(sums.shape[0]) else Selected(sums, numbers)
        self.sums_in_a_row = prod(sums.shape[1:]) // self.shape[1]
        self.least_rows = max(sums.least_rows * self.shape[1] // sums.shape[1], floats.least_rows)
        self.least_maps = self.sums.least_maps

    def _sums_and_steps(self, piece: Piece) -> Iterator[tuple[int, Array, _Steps]]:
        """Yield each map's position, its sums and their path, for a piece."""
        path = self._path_to(piece.rows)
        sums = self.sums.read(Piece(piece.maps, path.rows_of_sums))
        for position, plane in zip(piece.maps, sums, strict=True):
            yield position, plane, path

    def _path_to(self, rows: range) -> _Steps:
        """Go backwards through the pools. Rows that a pool skips are read too, to measure them."""
        steps: list[Activation | PoolPart] = []
        for step in reversed(self.job.steps):
            if not isinstance(step, PlacedPool):
                steps.insert(0, step)
                continue
            down = step.sweep.rows
            needed = rows_under(down, rows)
            next_start = down.length
            if rows.stop < down.outputs:
                next_start = down.taps(rows.stop).start
            steps.insert(0, PoolPart(step.pool, step.sweep, rows, needed.start))
            rows = range(needed.start, max(needed.stop, next_start))
        return _Steps(rows, steps)

    def _finished(self, sums: AnyPlane, position: int, path: _Steps) -> AnyPlane:
        """Compute factor × sum + bias, and then the activations and the pools."""
        filters, number = self.job.filters, self.numbers[position]
        values = sums.scaled(filters.factors[number], filters.biases[number])
        for step in path.steps:
            values = values.pooled(step) if isinstance(step, PoolPart) else values.activated(step)
        return values


class ExactMaps(_ConvolutionMaps):
    """One convolution of whole numbers, with no error at all before the rounding."""

    computed_in = "integers"

    def __init__(
        self,
        job: OneConvolution,
        numbers: Sequence[int],
        floats: Maps,
        output: Output,
        inputs: WholeRange,
    ) -> None:
        padding = WholeRange(int(job.pad_value), int(job.pad_value))
        super().__init__(job, numbers, whole_sums(job, inputs.including(padding)), floats, output)
        self.possible_inputs = possible_range(job.x, inputs)
        self.worst_sums = worst_sums(job, numbers, self.possible_inputs.including(padding))
        self.found_sums: WholeRange | None = None

    def planes(self, piece: Piece) -> Iterator[Array]:
        for position, sums, path in self._sums_and_steps(piece):
            found = WholeRange(int(sums.min()), int(sums.max()))
            with self._lock:
                self.found_sums = found.including(self.found_sums or found)
            plane = FractionPlane(sums.astype(integer_type(found.largest)), 1, found.largest)
            yield self._finished(plane, position, path).rounded(self.output.round)


class Float64Maps(_ConvolutionMaps):
    """One convolution of any numbers, computed in float64 from the pixels on."""

    computed_in = "float64"

    def __init__(
        self,
        job: OneConvolution,
        numbers: Sequence[int],
        floats: Maps,
        output: Output,
        *,
        why_not_exact: str,
    ) -> None:
        super().__init__(job, numbers, float64_sums(job), floats, output)
        self.why_not_exact = why_not_exact
        filters = job.filters
        largest_input = max(job.x.peak, abs(float(job.pad_value)))
        largest_sums = np.abs(filters.weights).sum((1, 2, 3)) * largest_input
        largest_values = largest_sums * np.abs(np.array(filters.factors, np.float64))
        largest_values += np.abs(np.array(filters.biases, np.float64))
        self.errors = np.minimum(_FLOAT64_ROUNDING * largest_values, _LARGEST_CORRECTION)

    def planes(self, piece: Piece) -> Iterator[Array]:
        for position, sums, path in self._sums_and_steps(piece):
            error = self.errors[self.numbers[position]]
            plane = self._finished(FloatPlane(sums, error), position, path)
            yield plane.rounded(self.output.round) if self.output.is_integer else plane.values


def _check_finite(values: Array) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise InputError(
            "the result has NaN or infinity, which no integer can hold",
            f"Use {spell('dtype', 'float32')}, or fill the input's missing values.",
        )
