"""Saying where the differing values lie. A fault often keeps to a place, and noise does not."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.words import counted

_MOST_LISTED = 6
_WIDEST_BORDER_SHARE = 0.25  # Of the shorter side.
# A place is worth naming if values with no pattern would keep to it with at most this chance.
_MOST_CHANCE = 0.01
_LARGEST_PLACE_SHARE = 0.98
_LEAST_DENSITY = 0.5  # Some places are named only if this share of their values differ.
# The limits at which programs cut a result off, or at which it overflows.
_USUAL_RANGES = [(0, inf), (0, 255), (-128, 127), (0, 65535), (-32768, 32767), (0, 1), (0, 6)]
_ORDINALS = {2: "second", 3: "third", 4: "fourth"}


class Place(NamedTuple):
    """A part of a result that holds all the differing values."""

    words: str  # Such as "from row 12 on".
    share: float  # Of all values.
    is_border: bool = False


def find_places(differs: Array, expected: Array, map_names: Sequence[str] = ()) -> list[Place]:
    """Describe where `differs` is true. Both arrays are maps × height × width.

    >>> differs = np.zeros((1, 20, 20), bool)
    >>> differs[:, 12:] = True
    >>> [place.words for place in find_places(differs, np.ones(differs.shape))]
    ['from row 12 on']
    """
    count = int(np.count_nonzero(differs))
    if count < 2:  # The position of a single value says all.
        return []

    def telling(places: Iterator[Place]) -> list[Place]:
        return [
            place
            for place in places
            if place.share <= _LARGEST_PLACE_SHARE and place.share**count <= _MOST_CHANCE
        ]

    # Where the values themselves are the cause, their rows and columns are a coincidence.
    if by_value := telling(_by_expected_value(differs, expected)):
        return [min(by_value, key=lambda place: place.share)]
    if in_tail := telling(_from_some_value_on(differs)):
        return in_tail
    in_any_map = np.asarray(differs.any(axis=0))
    within_maps = telling(_at_the_border(in_any_map)) or telling(_in_rows_and_columns(in_any_map))
    return [*telling(_in_some_maps(differs, map_names)), *within_maps]


def _by_expected_value(differs: Array, expected: Array) -> Iterator[Place]:
    if np.count_nonzero(differs) > _LARGEST_PLACE_SHARE * differs.size:  # No place holds them.
        return
    affected = expected[differs]
    for low, high in _USUAL_RANGES:
        if not ((affected >= low) & (affected <= high)).any():
            share = float(((expected < low) | (expected > high)).mean())
            # In a small part of a photo, all values may well be alike.
            if np.count_nonzero(differs) >= _LEAST_DENSITY * share * differs.size:
                side = "is below 0" if high == inf else f"leaves {low}..{high}"
                yield Place(f"where the expected value {side}", share)
        elif high < inf and np.isin(affected, (low, high)).all():
            is_at_limit = np.isin(expected, (low, high))
            is_clipped = expected.min() >= low and expected.max() <= high
            if is_clipped and len(affected) >= _LEAST_DENSITY * np.count_nonzero(is_at_limit):
                words = f"where the expected value is clipped to {low}..{high}"
                yield Place(words, float(is_at_limit.mean()))


def _from_some_value_on(differs: Array) -> Iterator[Place]:
    """Find a buffer that is right up to the middle of one of its maps."""
    first = int(differs.argmax())
    map_index, row, _ = np.unravel_index(first, differs.shape)
    tail = differs.ravel()[first:]
    is_in_later_maps = map_index < len(differs) - 1 and differs[-1, 0].any()
    if row and is_in_later_maps and tail.mean() >= _LEAST_DENSITY:
        yield Place(f"from row {row} of map {map_index} on", tail.size / differs.size)


def _in_some_maps(differs: Array, map_names: Sequence[str]) -> Iterator[Place]:
    indices = np.flatnonzero(differs.any(axis=(1, 2))).tolist()
    if map_names:
        noun = "channel" if len(indices) == 1 else "channels"
        words = f"in the {' and '.join(map_names[index] for index in indices)} {noun}"
    elif len(indices) == 1:
        words = f"in map {indices[0]}"
    elif len(indices) <= _MOST_LISTED:
        words = f"in maps {', '.join(map(str, indices))}"
    elif indices[-1] - indices[0] == len(indices) - 1:
        words = f"in maps {indices[0]} to {indices[-1]}"
    else:
        words = f"in {len(indices)} of the {len(differs)} maps"
    yield Place(words, len(indices) / len(differs))


def _at_the_border(differs: Array) -> Iterator[Place]:
    height, width = differs.shape
    for depth in range(1, max(int(_WIDEST_BORDER_SHARE * min(height, width)), 1) + 1):
        inside = differs[depth:-depth, depth:-depth]
        if inside.size and not inside.any():
            sides = {
                "top": differs[:depth, depth:-depth],
                "bottom": differs[-depth:, depth:-depth],
                "left": differs[depth:-depth, :depth],
                "right": differs[depth:-depth, -depth:],
            }
            named = [side for side, strip in sides.items() if strip.any()]
            if len(named) < 2 and depth > 1:  # Its rows or its columns say more.
                return
            which = f"{' and '.join(named)} " if 0 < len(named) < len(sides) else ""
            words = f"at the {which}border, {counted(depth, 'value')} deep"
            yield Place(words, 1 - inside.size / differs.size, is_border=True)
            return


def _in_rows_and_columns(differs: Array) -> Iterator[Place]:
    if len(differs) == 1:
        yield _along_axis(differs[0], "index")
    else:
        yield _along_axis(np.asarray(differs.any(axis=1)), "row")
        yield _along_axis(np.asarray(differs.any(axis=0)), "column")


def _along_axis(differs: Array, noun: str) -> Place:
    indices = np.flatnonzero(differs)
    first, last = int(indices[0]), int(indices[-1])
    share = (last - first + 1) / len(differs)
    if first == last:
        return Place(f"{'at' if noun == 'index' else 'in'} {noun} {first}", share)
    if len(indices) <= _MOST_LISTED and len(indices) < _LEAST_DENSITY * (last - first):
        nouns = "at indices" if noun == "index" else f"in {noun}s"
        return Place(f"{nouns} {', '.join(map(str, indices))}", share)
    step = int(np.gcd.reduce(np.diff(indices)))
    if step > 1 and len(indices) > 2:
        which = f"every {_ORDINALS[step]} {noun}" if step in _ORDINALS else f"one {noun} in {step}"
        return Place(f"in {which}, from {noun} {first}", share / step)
    if last == len(differs) - 1:
        return Place(f"from {noun} {first} on", share)
    return Place(f"from {noun} {first} to {noun} {last}", share)
