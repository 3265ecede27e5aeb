"""Finding the best candidate: likely ones first, and from the best of them one change at a time."""

from collections.abc import Iterator
from itertools import chain, islice
from math import inf

from rgbconv_cli.diagnosis.convolution.candidate import DRAFT_RESAMPLER, Candidate, swaps_sides
from rgbconv_cli.diagnosis.convolution.moves import Moves
from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.search import CLEAR_FACTOR, Move, Search
from rgbconv_cli.diagnosis.suspects.catalogue import COLOUR_KINDS, ORDER_KINDS, Turn, pixel_kinds
from rgbconv_cli.diagnosis.suspects.framing import FrameGeometry, Framing
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, imitates_noise
from rgbconv_cli.images.resampling import ON_A_GRID

# A candidate that has nothing to do with the dump has an error of about 1. One is worth a further
# step if its error is below the step's limit, and below so many times the best error so far.
_WORTH_DENOISING = 0.95
_WORTH_VARYING = 0.85
_WORTH_VARYING_BESIDE_BEST = 5
_WORTH_RESAMPLING = 0.7
_WORTH_RESAMPLING_BESIDE_BEST = 4
_GOOD_ENOUGH = 0.015  # Only noise is left, so the search ends.
_ONLY_ROUNDING = 0.002  # No fault in the pixels and no source of noise explains less than this.
# A suspect that is added last must divide the error by so much. Noise is no finding, so it may help
# less.
_LEAST_GAIN_OF_FAULT = 1.3
_LEAST_GAIN_OF_NOISE = 1.1
_ZOOM_IS_WRONG = 0.25  # No resampling filter explains so large an error.
_PIXEL_GRID_IS_WRONG = 0.02  # Resizing floats and not bytes explains less than this.

_MOST_STARTS_PER_LAYOUT = 700  # A tiny result fits thousands of paddings and strides.
_STARTS_VARIED = 2  # Of each group. The best start does not always lead to the best candidate.
_MOST_SIMILAR_FAULTS = 2
_LAYOUTS_KEPT = 4  # Once something fits, the other images of a batch are dropped.
_PLAINEST_LAYOUTS = 2  # The expected shape, with the channels first and with them last.
# Simplicity only breaks ties here. It counts in full once the values are known.
_COST_DIVISOR = 10
# A rival stays if the values and the edges, which its error ignores, could still make it win.
_RIVAL_MARGIN = CLEAR_FACTOR**2


class GeometrySearch:
    """Says which candidates the `Search` tries, and in what order."""

    def __init__(self, scorer: Scorer, moves: Moves) -> None:
        self._scorer = scorer
        self._moves = moves
        self._search: Search[Candidate] = Search(
            scorer.error,
            is_exact=lambda candidate, error: error <= scorer.rounding_error(candidate.observed),
            cost=lambda candidate: candidate.cost / _COST_DIVISOR,
            budget=scorer.budget,
        )
        self.error = self._search.error

    def best_candidates(self) -> list[Candidate]:
        """Improve the best starts of each group until one is good. Return those, best first."""
        search, moves = self._search, self._moves
        improved: list[Candidate] = []
        errors_of_varied: set[float] = set()
        plainest_layouts = moves.layouts[:_PLAINEST_LAYOUTS]
        for group in moves.groups_of_starts():
            if not self._scorer.budget.seconds_left and search.errors:
                break
            starts = search.ranked(islice(group, _MOST_STARTS_PER_LAYOUT * len(moves.layouts)))
            if starts and self.error(starts[0]) < _WORTH_RESAMPLING:
                best_layouts = dict.fromkeys(start.observed for start in starts)
                kept = list(best_layouts)[:_LAYOUTS_KEPT]
                # The fit may be chance, so the plainest readings of the dump stay.
                moves.layouts = list(dict.fromkeys([*kept, *plainest_layouts]))
            for start in starts[:_STARTS_VARIED]:
                if self.error(start) in errors_of_varied:  # Its further fault changes no pixel.
                    continue
                errors_of_varied.add(self.error(start))
                best_error = min(map(self.error, improved), default=inf)
                if candidate := self._improved(start, best_error):
                    if search.is_exact(candidate):
                        return [candidate, *improved]
                    improved = sorted(dict.fromkeys([*improved, candidate]), key=search.rank)
                if improved and self._is_good_enough(improved[0]):
                    return improved
        return improved

    def rivals(self, best: Candidate) -> list[Candidate]:
        """List the candidates that fit about as well, `best` among them. The simplest is first."""
        limit = _RIVAL_MARGIN * self.error(best)
        similar: list[Candidate] = []
        for candidate in dict.fromkeys([best, self.simplified(best)]):
            similar += self._with_other_edges(candidate)
            similar += self._with_other_kernels(candidate, limit)
            similar += self._with_one_turn(candidate)
            similar += self._with_hidden_faults(candidate)
            if not self._search.is_exact(candidate):
                similar += self.with_similar_faults(candidate)
        distinct: dict[object, Candidate] = {}
        for candidate in similar:
            settings = self._scorer.framing_settings(candidate)
            if settings and self.error(candidate) <= limit:
                # Two framings may show the very same pixels.
                frame = FrameGeometry.of(settings, self._scorer.photo_size(candidate))
                is_letterbox = candidate.framing.kind == "letterbox"
                key = frame, is_letterbox, candidate._replace(framing=Framing())
                distinct.setdefault(key, candidate)
        return sorted(distinct.values(), key=self._search.rank)

    def with_similar_faults(self, candidate: Candidate) -> list[Candidate]:
        """List the candidate, and the next best variants of its fault in a buffer or a fill."""
        similar = sorted(self._moves.similar_pixel_faults(candidate), key=self.error)
        return [candidate, *similar[:_MOST_SIMILAR_FAULTS]]

    def is_sure_of_resampler(self, candidate: Candidate) -> bool:
        """Tell whether every other resampling filter is clearly worse."""
        settings = self._scorer.framing_settings(candidate)
        if not settings or not self._scorer.resizes(candidate):
            return True
        photo_size = self._scorer.photo_size(candidate)
        # Only at a whole ratio can two filters give the very same pixels.
        is_whole_ratio = photo_size[0] % settings.resized(photo_size)[0] == 0
        if self._search.is_exact(candidate) and not is_whole_ratio:
            return True
        method = self._method(candidate)
        # Under noise, resizing floats cannot be told from resizing bytes.
        if self.error(candidate) <= _GOOD_ENOUGH:
            method = _relative_on_pictures(method)
        return all(
            self.error(other) > CLEAR_FACTOR * self.error(candidate)
            for other in self._moves.usual_resamplers(candidate)
            if self._method(other) != method
        )

    def rules_out_given_resampler(self, candidate: Candidate) -> bool:
        """Tell whether the baseline's resampling filter is far worse than the candidate's."""
        as_given = self._moves.with_given_resampler(candidate)
        return self.error(as_given) > _RIVAL_MARGIN * self.error(candidate)

    def has_needless_grey(self, candidate: Candidate) -> bool:
        """Tell whether a colour fault fits as well as the candidate's conversion to grey.

        In a photo with little colour, the two look alike.
        """
        return candidate.kernel.grey is not AS_GIVEN and any(
            self.error(other) < CLEAR_FACTOR * self.error(candidate)
            for other in self._moves.other_colour_faults(self._moves.in_colour(candidate))
            if other.kernel.grey is AS_GIVEN
        )

    def with_twin_resampler(self, candidate: Candidate) -> list[Candidate]:
        """Swap Pillow's resampler and torch's on bytes. They differ too rarely for a sample."""
        if not self._scorer.resizes(candidate):
            return []
        method = self._method(candidate)
        twin = method.removeprefix("torch-") if method.startswith("torch-") else f"torch-{method}"
        if method in ON_A_GRID or twin in ON_A_GRID:
            return []
        return self._moves.with_resamplers(candidate, [twin])

    def _is_good_enough(self, candidate: Candidate) -> bool:
        error = self.error(candidate)
        return error <= _GOOD_ENOUGH or self._scorer.leaves_only_quantising(candidate, error)

    def _improved(self, start: Candidate, best_error: float) -> Candidate | None:
        """Vary a start and then find its resampler. None if it is not worth the time."""
        start = self._with_strong_noise(start)
        if self.error(start) >= min(_WORTH_VARYING, _WORTH_VARYING_BESIDE_BEST * best_error):
            return None
        varied = self._varied(start)
        if CLEAR_FACTOR * self.error(start) < self.error(varied):
            # A draft blurs a fine pattern that the start's own resampler gets right.
            varied = self._search.climb(start, [self._real_resamplers])
        if self.error(varied) >= min(_WORTH_RESAMPLING, _WORTH_RESAMPLING_BESIDE_BEST * best_error):
            return None
        resampled = self._resampled(varied)
        rivals = [*self._with_stated_framing(resampled), *self._with_another_shape(resampled)]
        if self._moves.has_buffer_fault(start) and not self._search.is_exact(resampled):
            # A draft gets the stripes of a misread buffer wrong, so varying it may have misled.
            steps = [self._moves.other_arrangements, self._moves.other_buffers]
            rivals.append(self._search.climb(start, steps))
        return self._search.best_of(map(self._finished, [*rivals, resampled]))

    def _with_strong_noise(self, start: Candidate) -> Candidate:
        """In a flat photo, noise alone can make a correct port's result hard to recognise."""
        is_faint = _WORTH_RESAMPLING <= self.error(start) < _WORTH_DENOISING
        if start.cost or not is_faint:
            return start
        noisy = self._search.best_of(
            self._with_clear_fault(start, kind) for kind in ("noise", "yuv")
        )
        return noisy if CLEAR_FACTOR * self.error(noisy) < self.error(start) else start

    def _with_stated_framing(self, candidate: Candidate) -> list[Candidate]:
        """On a draft, a slightly larger zoom can imitate a resampler that shifts the pixels."""
        if candidate.framing.kind == "given" or self.error(candidate) <= _GOOD_ENOUGH:
            return []
        stated = filter(self._scorer.resizes, self._moves.as_stated(candidate))
        others = [self._search.climb(other, [self._real_resamplers]) for other in stated]
        return [other for other in others if self.error(other) <= self.error(candidate)]

    def _with_another_shape(self, candidate: Candidate) -> list[Candidate]:
        """Crop or pad the photo before the resize. A crop or a letterbox after it is similar."""
        if self.error(candidate) <= _ONLY_ROUNDING or self._search.is_exact(candidate):
            return []
        others = self._search.ranked(self._moves.other_pixel_faults(candidate, ["square"]))
        return [
            other
            for other in others[:1]
            if self.error(other) <= _RIVAL_MARGIN * self.error(candidate)
        ]

    def _finished(self, candidate: Candidate) -> Candidate:
        """Add faults and noise that leave the photo recognisable, while they clearly help.

        The best one is added first, since JPEG resembles YUV 4:2:0 and would take its place.
        """
        while not self._search.is_exact(candidate) and self.error(candidate) > _ONLY_ROUNDING:
            others = (self._with_clear_fault(candidate, kind) for kind in pixel_kinds(Turn.LAST))
            best = self._search.best_of(chain([candidate], others))
            if best == candidate:
                break
            candidate = best
        return candidate

    def _with_clear_fault(self, candidate: Candidate, kind: str) -> Candidate:
        """Take the best suspect of one kind, if it clearly helps."""
        search, moves = self._search, self._moves
        start = moves.in_colour(candidate) if kind in COLOUR_KINDS else candidate
        others = list(moves.other_pixel_faults(start, [kind]))
        if candidate.framing.kind != "given" and not self._scorer.budget.has_lead:
            # The framing is probably wrong, and imitating noise takes long.
            others = [other for other in others if not imitates_noise(other.pixel_faults)]
        if kind == "colour":
            others += moves.with_fitted_colours(start)
        best = search.best_of([candidate, *others])
        if best == candidate:
            return candidate
        # Without it, the search may have settled on the wrong resampler or place.
        steps: list[Move[Candidate]] = [
            moves.nearby_pixel_faults,
            moves.similar_pixel_faults,
            moves.other_arrangements,
            self._real_resamplers,
            moves.other_roundings,
        ]
        best = search.climb(best, steps)
        is_fault = self._scorer.pixel_faults.by_kind(best.pixel_faults)[kind].finding
        least_gain = _LEAST_GAIN_OF_FAULT if is_fault else _LEAST_GAIN_OF_NOISE
        return best if least_gain * self.error(best) <= self.error(candidate) else candidate

    def _real_resamplers(self, candidate: Candidate) -> list[Candidate]:
        if not self._scorer.resizes(candidate):
            return []
        return self._moves.usual_resamplers(candidate) + self._refined_resamplers(candidate)

    def _varied(self, start: Candidate) -> Candidate:
        """Improve everything but the resampler, on a draft of the resized photo."""
        search, moves = self._search, self._moves
        if search.is_exact(start):
            return start
        quick_moves: list[Move[Candidate]] = [
            moves.other_loadings,
            moves.other_kernels,
            moves.other_buffers,
            moves.other_paddings,
            moves.other_sizes,
            moves.other_framings,
            moves.other_roundings,
            moves.other_reshapes,
        ]
        draft = start.as_draft()
        best = search.climb(draft, quick_moves)
        if self.error(best) > _ZOOM_IS_WRONG:
            # Zoom the start too: with the wrong zoom, the other moves have only followed noise.
            best = search.best_of([best, *moves.other_zooms(draft), *moves.other_zooms(best)])
            best = search.climb(best, [moves.nearby_zooms, *quick_moves])
        return search.climb(best, [moves.nearby_zooms])

    def _resampled(self, draft: Candidate) -> Candidate:
        """Find the best real resampler. Those take far longer than the draft on a large photo."""
        search, moves = self._search, self._moves
        if draft.resampler is not DRAFT_RESAMPLER:
            return draft
        if not self._scorer.resizes(draft):
            return moves.with_given_resampler(draft)
        best = search.best_of(moves.usual_resamplers(draft))
        if self.error(best) > _GOOD_ENOUGH:  # The draft may have settled on the wrong zoom.
            zoomed = search.climb(draft, [moves.other_zooms, moves.nearby_zooms])
            best = search.best_of([best, zoomed._replace(resampler=best.resampler)])
            best = search.climb(best, [moves.other_roundings, moves.usual_resamplers])
        last_moves = [moves.other_reshapes, self._refined_resamplers, moves.other_loadings]
        return search.climb(best, last_moves)

    def _refined_resamplers(self, candidate: Candidate) -> list[Candidate]:
        """List the resamplers of tensors that resemble the candidate's. All would be too slow."""
        method = self._method(candidate)
        methods = [f"{method}-float", f"torch-{method}"]
        # The grids are variants of these two. On a smooth photo they differ very little.
        has_variants = method.removesuffix("-float") in ("opencv-nearest", "opencv-linear")
        if self.error(candidate) > _PIXEL_GRID_IS_WRONG or has_variants:
            methods += ON_A_GRID
        return self._moves.with_resamplers(candidate, methods)

    def simplified(self, candidate: Candidate) -> Candidate:
        """Drop each suspect that does not clearly help."""
        search = self._search
        limit = CLEAR_FACTOR * self.error(candidate)
        with_given, *others = self._moves.usual_resamplers(candidate)
        method = _relative_on_pictures(self._method(candidate))
        same_on_bytes = [other for other in others if self._method(other) == method]
        candidate = search.first_within(limit, [with_given, *same_on_bytes], candidate)

        for kind in reversed(self._scorer.pixel_faults):
            simpler = self._scorer.with_pixel_fault(candidate, kind, AS_GIVEN)
            candidate = search.first_within(limit, [simpler], candidate)
        candidate = search.first_within(limit, [candidate._replace(axes=AS_GIVEN)], candidate)
        if search.is_exact(candidate):
            return candidate

        draft_limit = CLEAR_FACTOR * self.error(candidate.as_draft())
        usual = (
            other
            for other in self._moves.other_framings(candidate)
            if self.error(other.as_draft()) <= draft_limit
        )
        return search.first_within(limit, usual, candidate)

    def _with_other_edges(self, candidate: Candidate) -> Iterator[Candidate]:
        """Yield the candidates that may show the same pixels, apart from those at the edges."""
        similar = [candidate, *self._moves.other_paddings(candidate)]
        if candidate.framing.kind == "crop":
            similar += self._moves.other_sizes(candidate)
        for other in similar:
            yield other
            yield other._replace(framing=Framing())
            yield from self._with_earlier_crop(other)
            for rounded in self._moves.other_roundings(other):
                if rounded.framing.resized == other.framing.resized:
                    yield rounded

    def _with_earlier_crop(self, candidate: Candidate) -> Iterator[Candidate]:
        """If only the longer side is cropped, do that before the resize and not after it."""
        resized = candidate.framing.resized
        if resized and min(resized) == min(candidate.framed_size):
            shorter_side = min(self._scorer.photo_size(candidate))
            for other in self._moves.other_pixel_faults(candidate, ["square"]):
                if max(self._scorer.photo_size(other)) == shorter_side:
                    yield other

    def _with_hidden_faults(self, candidate: Candidate) -> Iterator[Candidate]:
        """Yield the variants that may have the same error as the candidate.

        The sample may miss the few pixels that they change, and the error ignores RGB or BGR.
        """
        if candidate.framing.kind != "given":
            yield from self._moves.as_stated(candidate)
        yield from self._moves.other_pixel_faults(candidate, ["sign"])
        if self._scorer.mixes_channels(candidate):
            yield from self._moves.other_pixel_faults(candidate, ORDER_KINDS)

    def _with_one_turn(self, candidate: Candidate) -> Iterator[Candidate]:
        """Try one rotation in place of two faults: mirroring, and swapped height and width."""
        orientation = self._scorer.pixel_faults.by_kind(candidate.pixel_faults)["orientation"]
        if swaps_sides(candidate.axes) and orientation is not AS_GIVEN:
            for turn in self._scorer.pixel_faults["orientation"]:
                other = self._scorer.with_pixel_fault(candidate, "orientation", turn)
                yield other._replace(axes=AS_GIVEN)

    def _with_other_kernels(self, candidate: Candidate, limit: float) -> Iterator[Candidate]:
        for other in self._moves.other_kernels(candidate):
            # The drafts are compared first, since making a large photo grey takes long.
            draft_limit = _RIVAL_MARGIN * self.error(candidate.as_draft())
            if self.error(other.as_draft()) <= draft_limit and self.error(other) <= limit:
                yield other
                yield from self._moves.other_paddings(other)

    def _method(self, candidate: Candidate) -> str:
        return self._moves.resample_method(candidate.resampler)


def _relative_on_pictures(method: str) -> str:
    """Name the resampler of Pillow or OpenCV on bytes that has the same filter."""
    return method if method in ON_A_GRID else method.removesuffix("-float").removeprefix("torch-")
