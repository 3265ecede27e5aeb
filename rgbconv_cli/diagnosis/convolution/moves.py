"""Which candidates there are: those to start from, and those that lie next to another."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product
from math import prod
from typing import NamedTuple

from rgbconv_cli.diagnosis.convolution.candidate import Candidate, swaps_sides
from rgbconv_cli.diagnosis.convolution.kernel_variants import KernelVariant
from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps
from rgbconv_cli.diagnosis.suspects.framing import (
    Framing,
    nearby_framings,
    rounded_otherwise,
    usual_framings,
    zoomed_framings,
)
from rgbconv_cli.diagnosis.suspects.image import axis_suspects, loading_suspects, resampler_suspects
from rgbconv_cli.diagnosis.suspects.kernel import ABSOLUTE, activation_suspects
from rgbconv_cli.diagnosis.suspects.stride_and_padding import (
    SHIFTED_WINDOW_COST,
    ConvGeometry,
    geometries_for_any_size,
    geometries_for_size,
)
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect, changes_of
from rgbconv_cli.images.resampling import keeps_fractions
from rgbconv_cli.planning.geometry import Pair, Window
from rgbconv_cli.planning.layers import Activation

_SMALLEST_RESIZED_RESULT = 6  # A result with a shorter side says too little about a resize.
_MOST_RESIZED_PIXELS = 4_200_000  # No model's input is larger than about 2048×2048.
_USUAL_STRIDES = [(2, 2), (1, 1), (4, 4)]
# More zeros than this share come from a ReLU, and not from an absolute value. Whole numbers are
# zero more often by chance.
_MOST_ZEROS_AFTER_ABS = 0.05
_MOST_WHOLE_ZEROS_AFTER_ABS = 0.3
# These scramble the pixels alike, and differ only in which mean and std each value gets.
_SIMILAR_RESHAPES = ("reshaped", "reshaped-first")


class _Start(NamedTuple):
    """The choices that are made before the geometry."""

    observed: ObservedMaps
    kernel: KernelVariant
    loading: tuple[Suspect, ...]
    activation: Suspect

    def with_geometry(self, geometry: ConvGeometry) -> Candidate:
        return Candidate(
            self.observed, self.kernel, geometry, self.loading, activation=self.activation
        )


class Moves:
    """Proposes candidates. It rates none of them."""

    def __init__(self, scorer: Scorer, layouts: list[ObservedMaps]) -> None:
        self.layouts = layouts  # The search narrows these down as it goes.
        self._scorer = scorer
        self._baseline = scorer.baseline
        self._loadings = list(loading_suspects(self._baseline.picture, scorer.given).values())
        self._axes = axis_suspects(scorer.given) if scorer.reads_image else [AS_GIVEN]
        self._resamplers = resampler_suspects(scorer.given)
        self._activations = [AS_GIVEN]
        if not self._baseline.is_input_only:
            self._activations = activation_suspects(scorer.conv)
        self._geometries_for_size = cache(self._list_geometries_for_size)
        self._geometries_for_any_size = cache(self._list_geometries_for_any_size)

    # The candidates to start from, in four groups from the likeliest to the rarest.

    def starts_as_framed(self, axes: Suspect = AS_GIVEN) -> list[Candidate]:
        """List the candidates that keep the baseline's resize and crop, simplest first."""
        candidates = []
        for start in self._starts(with_every_arrangement=axes is AS_GIVEN):
            size = self._scorer.given.framed(self._baseline.photo_size(changes_of(start.loading)))
            if swaps_sides(axes):
                size = size[::-1]
            elif axes is not AS_GIVEN and prod(size) > _MOST_RESIZED_PIXELS:
                continue
            window = start.kernel.conv.window
            for geometry in self._geometries_for_size(window, size, start.observed.size):
                candidate = start.with_geometry(geometry)
                candidates.append(self.with_given_resampler(candidate._replace(axes=axes)))
        return sorted(candidates, key=lambda candidate: candidate.cost)

    def starts_resized(self) -> Iterator[Candidate]:
        """Yield the usual framings, for the likeliest sizes of the tensor."""
        for candidate in self._starts_of_any_size(geometries=4):
            yield from self.other_framings(candidate)

    def starts_with_rare_faults(self) -> Iterator[Candidate]:
        """Yield the usual framings with mixed-up axes, another stride, or rearranged weights."""
        for axes in self._axes:
            if axes is not AS_GIVEN:
                yield from self.starts_as_framed(axes)
                for candidate in self._starts_of_any_size(geometries=2):
                    yield from self.other_framings(candidate._replace(axes=axes))
        for candidate in self._starts_of_any_size(geometries=2, strides=_USUAL_STRIDES):
            # A stride that undoes an enlargement would let any small filter pass for none.
            if prod(candidate.framed_size) < prod(self._scorer.photo_size(candidate)):
                yield from self.other_framings(candidate)
        for candidate in self._starts_of_any_size(geometries=1, with_every_arrangement=True):
            yield from self.other_framings(candidate)

    def starts_zoomed(self) -> Iterator[Candidate]:
        """Yield centre crops at every zoom; then the same with the height and width swapped."""
        for candidate in self._starts_of_any_size(geometries=2):
            yield from self.other_zooms(candidate)
        for candidate in self._starts_of_any_size(geometries=1):
            for axes in filter(swaps_sides, self._axes):
                yield from self.other_zooms(candidate._replace(axes=axes))

    # The moves. Each lists the candidates that differ from the given one in one respect.

    def other_loadings(self, candidate: Candidate) -> Iterator[Candidate]:
        for step in reversed(range(len(self._loadings))):
            for suspect in self._loadings[step]:
                yield candidate.with_loading(step, suspect)

    def other_reshapes(self, candidate: Candidate) -> list[Candidate]:
        similar = [axes for axes in self._axes if axes.changes.get("axes") in _SIMILAR_RESHAPES]
        if candidate.axes not in similar:
            return []
        return [candidate._replace(axes=axes) for axes in similar]

    def other_kernels(self, candidate: Candidate) -> Iterator[Candidate]:
        for kernel in self._scorer.kernel_variants:
            if kernel.filters.shape == candidate.kernel.filters.shape:
                yield candidate._replace(kernel=kernel)

    def other_paddings(self, candidate: Candidate) -> Iterator[Candidate]:
        current = candidate.geometry
        window = candidate.kernel.conv.window
        for other in self._geometries_for_size(window, current.input_size, candidate.observed.size):
            if other.stride != current.stride or other.window_positions == current.window_positions:
                continue
            is_shifted = other.padding_suspect.cost >= SHIFTED_WINDOW_COST
            # A shifted window would imitate a shifted crop.
            if not (is_shifted and candidate.framing.kind == "crop"):
                yield candidate._replace(geometry=other)

    def other_sizes(self, candidate: Candidate) -> Iterator[Candidate]:
        current = candidate.geometry
        window = candidate.kernel.conv.window
        for other in self._geometries_for_any_size(window, current.stride, candidate.observed.size):
            if other.input_size != current.input_size:
                yield candidate._replace(geometry=other)

    def other_framings(self, candidate: Candidate) -> list[Candidate]:
        photo_size = self._scorer.photo_size(candidate)
        return self._reframed(candidate, usual_framings(photo_size, candidate.framed_size))

    def other_zooms(self, candidate: Candidate) -> list[Candidate]:
        photo_size = self._scorer.photo_size(candidate)
        return self._reframed(candidate, zoomed_framings(photo_size, candidate.framed_size))

    def nearby_zooms(self, candidate: Candidate) -> list[Candidate]:
        photo_size = self._scorer.photo_size(candidate)
        return self._reframed(candidate, nearby_framings(candidate.framing, photo_size))

    def other_roundings(self, candidate: Candidate) -> list[Candidate]:
        photo_size = self._scorer.photo_size(candidate)
        return self._reframed(candidate, rounded_otherwise(candidate.framing, photo_size))

    def usual_resamplers(self, candidate: Candidate) -> list[Candidate]:
        """List the baseline's resampler, and then all that work on bytes."""
        given, *others = self._resamplers
        on_bytes = [other for other in others if not keeps_fractions(self.resample_method(other))]
        return [candidate._replace(resampler=resampler) for resampler in [given, *on_bytes]]

    def with_resamplers(self, candidate: Candidate, methods: list[str]) -> list[Candidate]:
        return [
            candidate._replace(resampler=resampler)
            for resampler in self._resamplers
            if self.resample_method(resampler) in methods
        ]

    def with_given_resampler(self, candidate: Candidate) -> Candidate:
        return candidate._replace(resampler=self._resamplers[0])

    def resample_method(self, resampler: Suspect) -> str:
        return str(resampler.changes.get("resample", self._scorer.given.resample))

    def plausible_activations(self, observed: ObservedMaps) -> list[Suspect]:
        """List the baseline's activation, and the others that could give the observed values."""
        return [
            suspect
            for suspect in self._activations
            if suspect is AS_GIVEN or _could_give(self._scorer.activation(suspect), observed)
        ]

    def _starts(self, *, with_every_arrangement: bool) -> Iterator[_Start]:
        for observed in self.layouts:
            activations = self._activations_to_start_with(observed)
            seen_shapes = set()
            for kernel in self._scorer.kernel_variants:
                is_new_shape = kernel.filters.shape not in seen_shapes
                is_wanted = is_new_shape or (with_every_arrangement and kernel.grey is AS_GIVEN)
                if is_wanted and len(kernel.filters) == len(observed.values):
                    seen_shapes.add(kernel.filters.shape)
                    for loading, activation in product(product(*self._loadings), activations):
                        yield _Start(observed, kernel, loading, activation)

    def _activations_to_start_with(self, observed: ObservedMaps) -> list[Suspect]:
        """Leave out those that only cut values off, since the scorer allows for that."""
        wanted: list[Activation | None] = [None]
        most_zeros = _MOST_WHOLE_ZEROS_AFTER_ABS if observed.is_whole else _MOST_ZEROS_AFTER_ABS
        if (observed.typical_values == 0).mean() < most_zeros:
            wanted.append(ABSOLUTE)
        return [
            suspect
            for suspect in self.plausible_activations(observed)
            if suspect is AS_GIVEN or suspect.changes["activation"] in wanted
        ]

    def _starts_of_any_size(
        self, geometries: int, strides: Iterable[Pair] = (), *, with_every_arrangement: bool = False
    ) -> Iterator[Candidate]:
        """Give each start and stride this number of the likeliest input sizes and paddings."""
        for start in self._starts(with_every_arrangement=with_every_arrangement):
            window = start.kernel.conv.window
            for stride in strides or [window.stride]:
                possible = self._geometries_for_any_size(window, stride, start.observed.size)
                yield from map(start.with_geometry, possible[:geometries])

    def _reframed(self, candidate: Candidate, framings: Iterable[Framing]) -> list[Candidate]:
        is_too_small = min(candidate.observed.size) < _SMALLEST_RESIZED_RESULT
        is_too_large = prod(candidate.framed_size) > _MOST_RESIZED_PIXELS
        if is_too_small or is_too_large or not self._scorer.reads_image:
            return []
        return [candidate._replace(framing=framing) for framing in framings]

    def _list_geometries_for_size(
        self, window: Window, input_size: Pair, output_size: Pair
    ) -> list[ConvGeometry]:
        return self._distinct(geometries_for_size(window, input_size, output_size))

    def _list_geometries_for_any_size(
        self, window: Window, stride: Pair, output_size: Pair
    ) -> list[ConvGeometry]:
        return self._distinct(geometries_for_any_size(window, stride, output_size))

    def _distinct(self, geometries: Iterable[ConvGeometry]) -> list[ConvGeometry]:
        """Drop repeats. For an input tensor, also drop every stride and padding."""
        distinct: dict[object, ConvGeometry] = {}
        for geometry in geometries:
            if not self._baseline.is_input_only or geometry.suspects == (AS_GIVEN, AS_GIVEN):
                distinct.setdefault(geometry.window_positions, geometry)
        return list(distinct.values())


def _could_give(activation: Activation | None, observed: ObservedMaps) -> bool:
    low, high = observed.typical_values.min(), observed.typical_values.max()
    match activation:
        case Activation("uint8" | "uint8_floor"):
            return bool(observed.is_whole and low >= 0 and high <= 255)
        case Activation("relu"):
            return bool(low == 0)
        case Activation("abs"):
            return bool(low >= 0)
        case Activation("clip", (_, upper_bound)):
            return bool(high == upper_bound)
    return True
