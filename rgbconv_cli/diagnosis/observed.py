"""The other program's numbers: how they may be laid out, how they were rounded, how far off."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from math import isqrt, prod
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.pointwise import activate
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import Activation
from rgbconv_cli.words import counted

_BLOCK = 8  # Noise averages out over this many pixels each way; a fault does not.
_MOST_AVERAGED = 500_000


class Rounding(NamedTuple):
    name: str = ""
    absolute: float = 0
    relative: float = 0

    def of(self, values: Array) -> Array:
        """The most that it can have moved each value."""
        return np.asarray(self.absolute + self.relative * np.nan_to_num(np.abs(values), posinf=0))


class Observed:
    """One reading of a dump, as maps × height × width."""

    def __init__(self, values: Array, index: int | None, is_channels_last: bool) -> None:
        self.values, self.index, self.is_channels_last = values, index, is_channels_last
        self.size: tuple[int, int] = values.shape[1:]

    @cached_property
    def some(self) -> Array:
        """Finite values from all over it, and its extremes."""
        places = np.random.default_rng(0).integers(0, self.values.size, 4000)
        some = self.values[np.unravel_index(places, self.values.shape)]
        some = np.append(some, [self.values.min(), self.values.max()]).astype(np.float64)
        return np.append(some[np.isfinite(some)], [] if np.isfinite(some).any() else [0])

    @cached_property
    def is_whole(self) -> bool:
        return bool((self.some == self.some.round()).all())

    @cached_property
    def rounding(self) -> Rounding:
        """The coarsest that its values allow."""
        some = self.some
        if self.is_whole:
            return Rounding() if 0 <= some.min() <= some.max() <= 255 else Rounding("integers", 0.5)
        if not (some.astype(np.float32).view(np.uint32) & 0xFFFF).any():
            return Rounding("bfloat16", 0, 2**-8)
        if (some.astype(np.float16) == some).all():
            return Rounding("float16", 2**-25, 2**-11)
        some = some[some != 0]
        powers = np.floor(np.log10(np.abs(some)))
        decimals, digits = _decimals(some, 6), _decimals(some / 10**powers, 5)
        # Of the two ways to print, the one with the longer steps says more.
        if digits is not None and (decimals is None or powers.mean() - digits > -decimals):
            return Rounding(counted(digits + 1, "significant digit"), 0, 0.5 * 10.0**-digits)
        return (
            Rounding(counted(decimals, "decimal"), 0.5 * 10.0**-decimals)
            if decimals
            else Rounding()
        )


def _decimals(values: Array, most: int) -> int | None:
    return next((n for n in range(most + 1) if np.allclose(values.round(n), values, 1e-7, 0)), None)


def readings(dump: Array, counts: Collection[int], expected: Sequence[Shape]) -> list[Observed]:
    """As any of `counts` maps, with the channels first or last, of each image of a batch."""
    batches = list(_as_shaped(dump, counts))
    if dump.squeeze().ndim < 2 or (dump.squeeze().ndim == 2 and not (batches and len(counts) == 1)):
        for shape in dict.fromkeys([*expected, *_shapes_of_flat(dump.ravel(), counts)]):
            batches += _as_flat(dump, shape)
    return _each_image(batches)


def readings_as(dump: Array, shape: Shape) -> list[Observed]:
    """Those of just this shape."""
    shaped = [one for one in _as_shaped(dump, shape[:1]) if one[0].shape[1:] == shape]
    is_flat = dump.squeeze().ndim < 3 or shape[0] == 1
    return _each_image(shaped or (_as_flat(dump, shape) if is_flat else []))


def _each_image(batches: list[tuple[Array, bool]]) -> list[Observed]:
    return [
        Observed(image, index if len(batch) > 1 else None, is_last)
        for batch, is_last in batches
        for index, image in enumerate(batch)
    ]


def _as_shaped(dump: Array, counts: Collection[int]) -> Iterator[tuple[Array, bool]]:
    if dump.ndim < 2:
        return
    batch = dump.reshape(-1, *(1, *dump.shape)[-3:])
    if batch.shape[1] in counts:
        yield batch, False
    if dump.ndim > 2 and batch.shape[3] in counts:
        yield batch.transpose(0, 3, 1, 2), True
    elif dump.ndim == 3 and 1 in counts and len(dump) not in counts:
        yield dump[:, None], False


def _as_flat(dump: Array, shape: Shape) -> list[tuple[Array, bool]]:
    if dump.size % prod(shape):
        return []
    first, last = dump.reshape(-1, *shape), dump.reshape(-1, *shape[1:], shape[0])
    is_plain = 1 in (shape[0], prod(shape[1:]))
    return [(first, False)] if is_plain else [(first, False), (last.transpose(0, 3, 1, 2), True)]


def _shapes_of_flat(flat: Array, counts: Collection[int]) -> Iterator[Shape]:
    """A picture's rows resemble each other, which gives their length away."""
    for maps in (one for one in counts if flat.size % one == 0):
        pixels = flat.size // maps
        widths = [n for n in range(8, 4 * isqrt(pixels)) if pixels % n == 0]
        if not widths:
            continue
        places = np.random.default_rng(0).integers(0, max(flat.size // 2, 1), 2000)
        for step in {1, maps}:
            apart = np.array(widths)[:, None] * step
            changes = np.abs(flat[places].astype(float) - flat.take(places + apart, mode="wrap"))
            width = widths[np.nan_to_num(changes).mean(1).argmin()]
            yield maps, pixels // width, width
            yield maps, width, width


class Gap(NamedTuple):
    """How far a result is from the observed one."""

    largest: float
    worst: tuple[int, int, int]  # Map, row and column.
    wrong_share: float  # Of the values, by more than rounding accounts for.
    wrong_maps: tuple[int, ...]
    only_at_edges: bool
    needs_rounding: bool
    # Root mean squares away from the padding, as shares of the observed values' deviation.
    noise: float
    drift: float  # Of the averages of blocks.


def measure(
    sums: Floats,
    observed: Observed,
    slack: Array,
    ending: Activation | None = None,
    inside: tuple[slice, slice] = (slice(None), slice(None)),
) -> Gap:
    """`slack` is for each map. `inside` is where no window meets the padding."""
    worst, counts, squares = [], [], np.zeros(3)
    is_wrong_inside = needs_rounding = False
    if not sums[0][inside].size:
        inside = slice(None), slice(None)
    for index, (ours, stored) in enumerate(zip(sums, observed.values, strict=True)):
        theirs = stored.astype(np.float32, copy=False)
        differences = activate(ours.copy(), ending)
        differences -= theirs
        if not np.isfinite(differences).all():
            differences[
                (np.isnan(ours) & np.isnan(theirs)) | (np.isinf(ours) & (ours == theirs))
            ] = 0
            differences[np.isnan(differences)] = np.inf
        squares += _squares(differences[inside], theirs[inside])
        gaps = np.abs(differences, out=differences)
        wrong = gaps > slack[index]
        if wrong.any():
            needs_rounding = True
            wrong &= gaps > slack[index] + observed.rounding.of(theirs)
            if ending and ending.name.startswith("uint8"):  # A hair can tip a value over a step.
                for shift in (-slack[index], slack[index]):
                    wrong &= theirs != activate(ours + np.float32(shift), ending)
        ranked = np.where(wrong, gaps, 0) if wrong.any() else gaps
        row, column = map(int, np.unravel_index(ranked.argmax(), gaps.shape))
        worst.append((bool(wrong.any()), float(gaps[row, column]), (index, row, column)))
        counts.append(np.count_nonzero(wrong))
        is_wrong_inside |= bool(wrong[inside].any())
    _, largest, position = max(worst)
    spread = np.sqrt(squares[2]) or np.nan
    noise, drift = np.nan_to_num(np.sqrt(squares[:2]) / spread, nan=np.inf, posinf=np.inf)
    return Gap(
        largest=largest,
        worst=position,
        wrong_share=int(sum(counts)) / sums.size,
        wrong_maps=tuple(np.flatnonzero(counts).tolist()),
        only_at_edges=any(counts) and not is_wrong_inside,
        needs_rounding=needs_rounding,
        noise=float(noise) if squares[0] or any(counts) else 0.0,
        drift=float(drift),
    )


def _squares(differences: Array, theirs: Array) -> list[float]:
    """The mean squares of the differences and of their blocks' averages, and the variance."""
    # Some rows of blocks say enough about a large map.
    if (every := differences.size // _MOST_AVERAGED) > 1 and len(differences) > _BLOCK:
        rows = np.flatnonzero(np.arange(len(differences)) // _BLOCK % every == 0)
        differences, theirs = differences[rows], theirs[rows]
    is_finite = np.isfinite(differences)
    if not is_finite.any():
        return [0, 0, 0]
    clean = np.where(is_finite, differences, 0).astype(np.float64)
    (high, down), (wide, across) = ((n // min(n, _BLOCK), min(n, _BLOCK)) for n in clean.shape)
    blocks = clean[: high * down, : wide * across].reshape(high, down, wide, across)
    variance = theirs[is_finite].var(dtype=np.float64)
    return [np.square(clean).mean(), np.square(blocks.mean((1, 3))).mean(), variance]
