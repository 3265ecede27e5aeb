"""Which candidates there are: those to start from, and those that lie next to another."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import islice, product
from math import prod
from typing import NamedTuple

from rgbconv_cli.diagnosis.convolution.candidate import Candidate, swaps_sides
from rgbconv_cli.diagnosis.convolution.colour_fitting import with_fitted_colours
from rgbconv_cli.diagnosis.convolution.kernel_variants import KernelVariant
from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.convolution.traces import (
    could_give,
    is_mostly_cut_off,
    looks_absolute,
    looks_wrapped,
)
from rgbconv_cli.diagnosis.ending import ABSOLUTE
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps
from rgbconv_cli.diagnosis.suspects.catalogue import COLOUR_KINDS, Combination, Turn, pixel_kinds
from rgbconv_cli.diagnosis.suspects.framing import (
    Framing,
    commonest_framings,
    nearby_framings,
    rounded_otherwise,
    usual_framings,
    zoomed_framings,
)
from rgbconv_cli.diagnosis.suspects.image import is_refinement
from rgbconv_cli.diagnosis.suspects.stride_and_padding import (
    SHIFTED_WINDOW_COST,
    ConvGeometry,
    geometries_for_any_size,
    geometries_for_size,
)
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect, imitates_noise
from rgbconv_cli.planning.geometry import Pair, Window

_SMALLEST_RESIZED_RESULT = 6  # A result with a shorter side says too little about a resize.
_MOST_RESIZED_PIXELS = 4_200_000  # No model's input is larger than about 2048×2048.
_GEOMETRIES_WITH_PIXEL_FAULT = 2  # A third fault, in the padding, is too unlikely for more.
_CONVERSIONS_WITH_ANOTHER_ORDER = 2  # These swap U and V. The others are small steps.
_NEAREST_NEIGHBOURS = ["opencv-nearest", "nearest"]
_USUAL_STRIDES = [(2, 2), (1, 1), (4, 4)]
# These scramble the pixels alike, and differ only in which mean and std each value gets.
_SIMILAR_RESHAPES = ("reshaped", "reshaped-first")
_NOISE_KINDS = ["noise", "later noise"]


class _Start(NamedTuple):
    """The choices that are made before the geometry."""

    observed: ObservedMaps
    kernel: KernelVariant
    pixel_faults: Combination
    activation: Suspect
    is_swapped_as_given: bool

    def with_geometry(self, geometry: ConvGeometry) -> Candidate:
        return Candidate(
            self.observed,
            self.kernel,
            geometry,
            self.pixel_faults,
            activation=self.activation,
            is_swapped_as_given=self.is_swapped_as_given,
        )


class Moves:
    """Proposes candidates. It rates none of them."""

    def __init__(self, scorer: Scorer, layouts: list[ObservedMaps]) -> None:
        self.layouts = layouts  # The search narrows these down as it goes.
        self._scorer = scorer
        self._baseline = scorer.baseline
        self._expected_values = prod(scorer.baseline.expected_shape() or [0])
        self._axes = scorer.other_faults["axes"]
        self._resamplers = scorer.other_faults["resampler"]
        first_kinds = pixel_kinds(Turn.FIRST)
        self._common_pixel_faults = list(
            product(
                *(
                    suspects if kind in first_kinds else suspects[:1]
                    for kind, suspects in scorer.pixel_faults.items()
                )
            )
        )
        self._with_fitted_colours = cache(partial(with_fitted_colours, scorer))
        self._activations_to_start_with = cache(self._list_activations_to_start_with)
        self._geometries_for_size = cache(self._list_geometries_for_size)
        self._geometries_for_any_size = cache(self._list_geometries_for_any_size)

    def groups_of_starts(self) -> Iterator[Iterable[Candidate]]:
        """Yield the candidates to start from, in groups from the likeliest to the rarest."""
        as_framed = self._starts_as_framed()
        yield [start for start in as_framed if not self._is_unlikely(start)]
        yield self._starts_with_picked_pixels()
        yield self._starts_with_mixed_up_axes()
        yield self._starts_resized()
        yield self._starts_with_pixel_fault([*pixel_kinds(Turn.SECOND, Turn.THIRD), "square"])
        # Filters that compare the channels give other maps altogether for other colours.
        yield self._starts_with_pixel_fault(COLOUR_KINDS)
        yield [start for start in as_framed if self._is_unlikely(start)]
        yield self._starts_with_two_pixel_faults([*pixel_kinds(Turn.SECOND), "square"])
        yield self._starts_resized_with_pixel_fault(Turn.SECOND)
        yield self._starts_with_rare_faults()
        yield self._starts_zoomed()
        yield self._starts_resized_with_pixel_fault(Turn.THIRD)
        for kind in [*COLOUR_KINDS, *pixel_kinds(Turn.THIRD)]:
            yield self._starts_with_two_pixel_faults([kind])

    def _starts_as_framed(self, axes: Suspect = AS_GIVEN) -> list[Candidate]:
        """List the candidates that keep the baseline's resize and crop, simplest first."""
        candidates: list[Candidate] = []
        for start in self._starts(with_every_arrangement=axes is AS_GIVEN):
            candidates += self._as_framed(start, axes)
        return sorted(candidates, key=lambda candidate: candidate.cost)

    def _starts_with_picked_pixels(self) -> Iterator[Candidate]:
        """Yield the baseline's framing with each nearest neighbour. No draft resembles those."""
        for start in self._starts_with([self._scorer.pixel_faults.as_given]):
            for candidate in filter(self._scorer.resizes, self._simplest_as_framed(start)):
                yield from self.with_resamplers(candidate, _NEAREST_NEIGHBOURS)

    def _starts_with_mixed_up_axes(self) -> Iterator[Candidate]:
        for axes in self._axes:
            if axes is not AS_GIVEN:
                for start in self._starts(with_every_arrangement=False):
                    yield from self._simplest_as_framed(start, axes)

    def _starts_with_pixel_fault(self, kinds: Sequence[str]) -> Iterator[Candidate]:
        """Yield each fault of these kinds, with the baseline's framing."""
        table = self._scorer.pixel_faults
        for start in self._starts_with(table.neighbours(table.as_given, kinds)):
            yield from self._simplest_as_framed(start)

    def _starts_resized_with_pixel_fault(self, turn: Turn) -> Iterator[Candidate]:
        """Yield each fault of this turn with other framings."""
        table = self._scorer.pixel_faults
        starts = self._starts_with(table.neighbours(table.as_given, pixel_kinds(turn)))
        framings = usual_framings if turn is Turn.SECOND else commonest_framings
        for start in starts:
            window = start.kernel.conv.window
            geometries = self._geometries_for_any_size(window, window.stride, start.observed.size)
            for candidate in map(start.with_geometry, geometries[:1]):
                photo_size = self._scorer.photo_size(candidate)
                yield from self._reframed(candidate, framings(photo_size, candidate.framed_size))

    def _starts_with_two_pixel_faults(self, further_kinds: list[str]) -> Iterator[Candidate]:
        """Yield a fault that hides the photo with a further one, so that neither helps alone."""
        table = self._scorer.pixel_faults
        for first in table.neighbours(table.as_given, pixel_kinds(Turn.SECOND)):
            for start in self._starts_with(table.neighbours(first, further_kinds)):
                yield from self._simplest_as_framed(start)

    def _starts_resized(self) -> Iterator[Candidate]:
        """Yield the usual framings, for the likeliest sizes of the tensor."""
        for candidate in self._starts_of_any_size(geometries=4):
            yield from self.other_framings(candidate)

    def _starts_with_rare_faults(self) -> Iterator[Candidate]:
        """Yield the usual framings with mixed-up axes, another stride, or rearranged weights."""
        for axes in self._axes:
            if axes is not AS_GIVEN:
                yield from self._starts_as_framed(axes)
                for candidate in self._starts_of_any_size(geometries=2):
                    yield from self.other_framings(candidate._replace(axes=axes))
        for candidate in self._starts_of_any_size(geometries=2, strides=_USUAL_STRIDES):
            # A stride that undoes an enlargement would let any small filter pass for none.
            if prod(candidate.framed_size) < prod(self._scorer.photo_size(candidate)):
                yield from self.other_framings(candidate)
        for candidate in self._starts_of_any_size(geometries=1, with_every_arrangement=True):
            yield from self.other_framings(candidate)

    def _starts_zoomed(self) -> Iterator[Candidate]:
        """Yield centre crops at every zoom; then the same with the height and width swapped."""
        for candidate in self._starts_of_any_size(geometries=2):
            yield from self.other_zooms(candidate)
        for candidate in self._starts_of_any_size(geometries=1):
            for axes in filter(swaps_sides, self._axes):
                yield from self.other_zooms(candidate._replace(axes=axes))

    # The moves. Each lists the candidates that differ from the given one in one respect.

    def other_loadings(self, candidate: Candidate) -> Iterator[Candidate]:
        return self.other_pixel_faults(candidate, pixel_kinds(Turn.FIRST, Turn.SECOND))

    def other_buffers(self, candidate: Candidate) -> Iterator[Candidate]:
        """Vary a fault in a buffer. Beside a second fault, the wrong one may have fitted best."""
        faults = self._scorer.pixel_faults.by_kind(candidate.pixel_faults)
        kinds = [kind for kind in pixel_kinds(Turn.THIRD) if faults[kind] is not AS_GIVEN]
        return self.other_pixel_faults(candidate, kinds)

    def has_buffer_fault(self, candidate: Candidate) -> bool:
        return any(self.other_buffers(candidate))

    def other_pixel_faults(self, candidate: Candidate, kinds: Sequence[str]) -> Iterator[Candidate]:
        scorer = self._scorer
        for faults in scorer.pixel_faults.neighbours(candidate.pixel_faults, kinds):
            other = candidate._replace(pixel_faults=faults)
            if scorer.photo_size(other) == scorer.photo_size(candidate):
                yield other
            elif scorer.resizes(candidate):
                # A photo that has been cropped or padded may need no further crop or letterbox.
                for framed in [other, *self._reframed(other, [Framing("squash")])]:
                    if scorer.resizes(framed):
                        yield framed
                        yield self.with_given_resampler(framed)

    def nearby_pixel_faults(self, candidate: Candidate) -> Iterator[Candidate]:
        table = self._scorer.pixel_faults
        for faults in table.nearby(candidate.pixel_faults, table):
            yield candidate._replace(pixel_faults=faults)

    def similar_pixel_faults(self, candidate: Candidate) -> Iterator[Candidate]:
        """Vary the candidate's fault in a buffer or a fill.

        The variants may differ only in the values, such as RGBA and BGRA, or fills of 127 and 128.
        Noise can also hide whether the bytes became signed before the resize or after it.
        """
        faults = self._scorer.pixel_faults.by_kind(candidate.pixel_faults)
        kinds = [*pixel_kinds(Turn.THIRD), "square", "sign"]
        return self.other_pixel_faults(candidate, [kind for kind in kinds if faults[kind].finding])

    def other_noises(self, candidate: Candidate) -> Iterator[Candidate]:
        """Yield each noise in place of the candidate's own, wherever in the port that lies."""
        quiet = candidate
        for kind in _NOISE_KINDS:
            quiet = self._scorer.with_pixel_fault(quiet, kind, AS_GIVEN)
        yield quiet
        yield from self.other_pixel_faults(quiet, _NOISE_KINDS)

    def other_yuv_noises(self, candidate: Candidate) -> Iterator[Candidate]:
        table = self._scorer.pixel_faults
        faults = candidate.pixel_faults
        for other in [*table.neighbours(faults, ["yuv"]), *table.nearby(faults, ["yuv"])]:
            if not table.by_kind(other)["yuv"].finding:
                yield candidate._replace(pixel_faults=other)

    def other_colour_faults(self, candidate: Candidate) -> Iterator[Candidate]:
        return self.other_pixel_faults(candidate, COLOUR_KINDS)

    def two_colour_faults(self, candidate: Candidate) -> Iterator[Candidate]:
        """Yield the likeliest faults in the YUV with each order. Together they resemble a third."""
        conversions = self.other_pixel_faults(candidate, ["yuv"])
        faulty = filter(self._scorer.has_colour_fault, conversions)
        for converted in islice(faulty, _CONVERSIONS_WITH_ANOTHER_ORDER):
            yield from self.other_pixel_faults(converted, ["colour"])

    def in_colour(self, candidate: Candidate) -> Candidate:
        """Undo a conversion to grey, which may have stood in for a colour fault."""
        others = (
            other
            for other in self.other_kernels(candidate)
            if other.kernel.grey is AS_GIVEN
            and other.kernel.arrangement == candidate.kernel.arrangement
        )
        return next(others, candidate)

    def without_colour_faults(self, candidate: Candidate) -> Candidate:
        faults = self._scorer.pixel_faults.by_kind(candidate.pixel_faults)
        for kind in COLOUR_KINDS:
            if faults[kind].finding:
                candidate = self._scorer.with_pixel_fault(candidate, kind, AS_GIVEN)
        return candidate

    def with_fitted_colours(self, candidate: Candidate) -> list[Candidate]:
        return self._with_fitted_colours(self.without_colour_faults(candidate))

    def nearby_matrices(self, candidate: Candidate) -> list[Candidate]:
        """Mix the colours after the resize. That differs where they clip, and in a fill."""
        if not self._scorer.resizes(candidate) or candidate.kernel.grey is not AS_GIVEN:
            return []
        nearby = self._scorer.pixel_faults.nearby(candidate.pixel_faults, ["colour"])
        return [candidate._replace(pixel_faults=faults) for faults in nearby]

    def other_reshapes(self, candidate: Candidate) -> list[Candidate]:
        similar = [axes for axes in self._axes if axes.changes.get("axes") in _SIMILAR_RESHAPES]
        if candidate.axes not in similar:
            return []
        return [candidate._replace(axes=axes) for axes in similar]

    def with_plain_layout(self, candidate: Candidate) -> list[Candidate]:
        """List the candidate. If its reshape may undo a wrong layout, the right one comes first."""
        if not self._scorer.may_undo_layout(candidate):
            return [candidate]
        maps, size = len(candidate.observed.values), candidate.observed.size
        values = candidate.observed.values.reshape(*size, maps).transpose(2, 0, 1)
        observed = ObservedMaps(values, candidate.observed.batch_index, is_channels_last=True)
        return [candidate._replace(observed=observed, axes=AS_GIVEN), candidate]

    def other_kernels(self, candidate: Candidate) -> Iterator[Candidate]:
        for kernel in self._scorer.kernel_variants:
            if kernel.filters.shape == candidate.kernel.filters.shape:
                yield candidate._replace(kernel=kernel)

    def other_arrangements(self, candidate: Candidate) -> Iterator[Candidate]:
        for other in self.other_kernels(candidate):
            if other.kernel.grey is candidate.kernel.grey:
                yield other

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

    def as_stated(self, candidate: Candidate) -> list[Candidate]:
        """List the candidate with the baseline's own resize and crop."""
        start = _Start(
            candidate.observed,
            candidate.kernel,
            candidate.pixel_faults,
            candidate.activation,
            candidate.is_swapped_as_given,
        )
        return self._simplest_as_framed(start, candidate.axes)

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
        """List the baseline's resampler, and then Pillow's and OpenCV's."""
        given, *others = self._resamplers
        on_bytes = [other for other in others if not is_refinement(self.resample_method(other))]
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
        ending_of = self._scorer.ending
        # Another rounding is found later, so one of the activations that give bytes is enough.
        rounding = ending_of(AS_GIVEN).rounding
        return [
            suspect
            for suspect in self._scorer.other_faults["activation"]
            if suspect is AS_GIVEN
            or (
                could_give(ending_of(suspect), observed)
                and (not ending_of(suspect).dtype or ending_of(suspect).rounding == rounding)
            )
        ]

    def is_worth_solving(self, candidate: Candidate) -> bool:
        """Solving for values takes long, so a fold is suspected only where the dump shows one."""
        ending = self._scorer.ending(candidate.activation)
        shown = map(self._scorer.ending, self._activations_to_start_with(candidate.observed))
        return not ending.folds or any(
            (other.activation, other.wraps) == (ending.activation, ending.wraps) for other in shown
        )

    def _starts(self, *, with_every_arrangement: bool) -> Iterator[_Start]:
        is_swapped = self._scorer.given.axes == "swapped"
        for observed in self.layouts:
            activations = self._activations_to_start_with(observed)
            seen_shapes = set()
            for kernel in self._scorer.kernel_variants:
                is_new_shape = kernel.filters.shape not in seen_shapes
                is_wanted = is_new_shape or (with_every_arrangement and kernel.grey is AS_GIVEN)
                if is_wanted and len(kernel.filters) == len(observed.values):
                    seen_shapes.add(kernel.filters.shape)
                    for faults, activation in product(self._common_pixel_faults, activations):
                        yield _Start(observed, kernel, faults, activation, is_swapped)

    def _list_activations_to_start_with(self, observed: ObservedMaps) -> list[Suspect]:
        """Leave out those that only cut values off, since the scorer allows for that."""
        if is_mostly_cut_off(observed):  # Then the scorer has too few other values.
            return self.plausible_activations(observed)
        may_be_absolute = looks_absolute(observed)
        by_effect: dict[object, Suspect] = {}
        for suspect in self.plausible_activations(observed):
            ending = self._scorer.ending(suspect)
            is_likely = ending.activation is None or (
                ending.activation == ABSOLUTE and may_be_absolute
            )
            if ending.wraps:
                is_likely = is_likely and looks_wrapped(observed)
            if is_likely or suspect is AS_GIVEN:
                by_effect.setdefault((ending.activation, ending.wraps), suspect)
        return list(by_effect.values())

    def _starts_with(self, combinations: Iterable[Combination]) -> list[_Start]:
        as_given = self._scorer.pixel_faults.as_given
        starts = self._starts(with_every_arrangement=False)
        plain = [start for start in starts if start.pixel_faults == as_given]
        return [
            start._replace(pixel_faults=faults)
            for faults in combinations
            if not imitates_noise(faults)  # Noise hides no photo.
            for start in plain
        ]

    def _simplest_as_framed(self, start: _Start, axes: Suspect = AS_GIVEN) -> list[Candidate]:
        """Leave out unequal strides. With those, a fault in the pixels fits any size of result."""
        candidates = [
            candidate
            for candidate in self._as_framed(start, axes)
            if not self._is_unlikely(candidate)
            and (
                candidate.geometry.stride_suspect is AS_GIVEN
                or len(set(candidate.geometry.stride)) == 1
            )
        ]
        candidates.sort(key=lambda candidate: candidate.cost)
        return candidates[:_GEOMETRIES_WITH_PIXEL_FAULT]

    def _is_unlikely(self, candidate: Candidate) -> bool:
        """A wrong stride or a shifted window seldom gives just the expected number of values."""
        geometry = candidate.geometry
        is_shifted = geometry.padding_suspect.cost >= SHIFTED_WINDOW_COST
        has_expected_size = candidate.observed.values.size == self._expected_values
        return has_expected_size and (is_shifted or geometry.stride_suspect is not AS_GIVEN)

    def _as_framed(self, start: _Start, axes: Suspect) -> Iterator[Candidate]:
        size = self._scorer.given.framed(self._scorer.size_of_photo(start.pixel_faults))
        if start.is_swapped_as_given or swaps_sides(axes):
            size = size[::-1]
        elif axes is not AS_GIVEN and prod(size) > _MOST_RESIZED_PIXELS:
            return
        window = start.kernel.conv.window
        for geometry in self._geometries_for_size(window, size, start.observed.size):
            yield self.with_given_resampler(start.with_geometry(geometry)._replace(axes=axes))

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
