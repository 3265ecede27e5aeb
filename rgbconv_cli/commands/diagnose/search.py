"""Trying every combination of suspects on a few patches of the image."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np

from rgbconv_cli.commands.diagnose import suspects
from rgbconv_cli.commands.diagnose.suspects import Flags, Suspect, flags_of
from rgbconv_cli.core.recipe import Recipe
from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.forward import applied_weights
from rgbconv_cli.engine.maps import Array, Floats, Maps
from rgbconv_cli.engine.padding import gather
from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.engine.pointwise import activate
from rgbconv_cli.engine.prepare import frame, to_tensor
from rgbconv_cli.engine.ranges import DEAD_SHARE
from rgbconv_cli.engine.tensor import StoredRange, Tensor
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.images.read.orientation import as_stored
from rgbconv_cli.loaders.resolve import load_kernel_spec, only_recipe
from rgbconv_cli.model.geometry import Axis, Border, Pair, Sweep, Window
from rgbconv_cli.model.layers import Activation, Conv
from rgbconv_cli.settings.image import Preparation
from rgbconv_cli.settings.request import Request, read_request

_SAMPLES = 4  # Along each axis.
_MOST_SURVIVORS = 150
_NEAR_MISSES = 8
# Another library's float32 may stray a few times as far as ours.
_LENIENCY = 4


class Setup(NamedTuple):
    """One way to compute the sums. Bias and activation are tried on top of each."""

    suspects: tuple[Suspect, ...]
    observed: Array  # Maps × height × width.
    x: Tensor
    weights: Floats
    bias: Floats | None
    sweep: Sweep
    border: Border


class Candidate(NamedTuple):
    suspects: tuple[Suspect, ...]
    setup: Setup
    fits: bool
    error: float

    @property
    def complexity(self) -> Pair:
        return len(self.suspects), sum(suspect.oddness for suspect in self.suspects)

    @property
    def flags(self) -> Flags:
        return flags_of(self.suspects)


def tolerance(sums: Maps) -> Floats:
    noise = sums.noise()
    noise[sums.strengths() < DEAD_SHARE] = noise.max()
    return (_LENIENCY * noise).astype(np.float32)[:, None, None]


def misses(
    sums: Floats, observed: Array, slack: Array, ending: Activation | None
) -> tuple[Array, Array]:
    """How far off each value is, and whether rounding cannot account for that."""
    gaps = np.abs(activate(sums.copy(), ending) - observed)
    if observed.dtype == np.float16:
        slack = slack + 1e-3 * np.abs(observed, dtype=np.float32) + 1e-7
    wrong = ~(gaps <= slack)
    if wrong.any():
        both_undefined = (np.isnan(sums) & np.isnan(observed)) | (
            np.isinf(sums) & (sums == observed)
        )
        gaps[both_undefined], wrong[both_undefined] = 0, False
        if ending and ending.name.startswith("uint8"):
            # A hair's breadth can tip a value over a step.
            wrong &= (observed != activate(sums - slack, ending)) & (
                observed != activate(sums + slack, ending)
            )
    return gaps, wrong


class Search:
    def __init__(self, request: Request, picture: Picture, observed: Sequence[Array]) -> None:
        """The request's kernel must be loaded already."""
        self.request, self.picture, self.observed = request, picture, observed
        self.base, self.given = self.recipe({}), self.conv({})
        self.endings = [
            (ending, self.conv(ending.flags).activation) for ending in suspects.endings(self.given)
        ]
        self.borders = [
            (border, self.conv(border.flags).border) for border in suspects.borders(self.given)
        ]
        self.witnesses: list[Pair] = []  # Positions at which a promising candidate went wrong.

    def recipe(self, flags: Flags) -> Recipe:
        typed = {**self.request.typed, **flags, "kernel": self.request.kernels.kernel}
        if "no_bias" in flags:
            typed.pop("bias", None)
        return only_recipe(read_request(typed))

    def conv(self, flags: Flags) -> Conv:
        (conv,) = self.recipe(flags).layers
        assert isinstance(conv, Conv)
        return conv

    def picture_for(self, flags: Flags) -> Picture:
        return as_stored(self.picture) if "ignore_orientation" in flags else self.picture

    def candidates(self) -> list[Candidate]:
        """The best candidates on sampled positions: those that fit first, simplest first."""
        # Away from the edges the border does not matter, so it is varied only for the survivors.
        # In a tiny image every window meets the border, and every setup goes on.
        setups, inner = [], []
        for setup in self._setups():
            if all(map(interior, setup.sweep)):
                inner.append(min(self.try_out(setup, edges=False), key=_rank))
            else:
                setups.append(setup)
        inner = ranked(inner)
        kept = [found for found in inner if found.fits][:_MOST_SURVIVORS] or inner[:_NEAR_MISSES]
        setups += [found.setup for found in kept]
        return ranked([found for setup in setups for found in self._with_borders(setup)])

    def try_out(self, setup: Setup, *, edges: bool) -> Iterator[Candidate]:
        rows, columns = (
            _sample(axis, [witness[index] for witness in self.witnesses], edges)
            for index, axis in enumerate(setup.sweep)
        )
        # The patches side by side make a small image, on which the stride is the kernel's size.
        taps = (
            np.concatenate([axis.taps(at) for at in some])
            for axis, some in zip(setup.sweep, (rows, columns), strict=True)
        )
        mosaic = Tensor(gather(setup.x, next(taps), next(taps), setup.border))
        mosaic.known_range = StoredRange(0, setup.x.peak)
        size = (setup.weights.shape[2], setup.weights.shape[3])
        sweep = Window(size, stride=size).place(mosaic.shape[1:])
        plain = Convolution(mosaic, setup.weights, None, sweep, "zeros").compute(1)
        slack = tolerance(Convolution(mosaic, setup.weights, setup.bias, sweep, "zeros"))
        observed = setup.observed[:, np.array(rows)[:, None], columns]
        for bias in suspects.biases(self.given):
            sums = plain if bias.flags or setup.bias is None else plain + setup.bias[:, None, None]
            for ending, activation in self.endings:
                gaps, wrong = misses(sums, observed, slack, activation)
                blamed = tuple(
                    suspect for suspect in (*setup.suspects, bias, ending) if suspect.flags
                )
                error = float(np.fmin(gaps, 1e30).mean())
                yield Candidate(blamed, setup, not wrong.any(), error)

    def _with_borders(self, setup: Setup) -> Iterator[Candidate]:
        for border, kind in self.borders if any(setup.sweep.sides) else self.borders[:1]:
            varied = setup._replace(suspects=(*setup.suspects, border), border=kind)
            yield from self.try_out(varied, edges=True)

    def _setups(self) -> Iterator[Setup]:
        arrangements = self._arrangements()
        for loading, picture, how, stored_range in self._loadings():
            for arranging, conv in arrangements:
                try:
                    channels = how.tensor_shape(picture.shape, conv.in_channels)[0]
                    weights, bias = applied_weights(conv, conv.maps_from(channels))
                    x = to_tensor(picture, how, channels)
                except RgbconvError:
                    continue  # These weights do not suit this image.
                x.known_range = stored_range
                size = x.shape[1:]
                for observed in (view for view in self.observed if len(view) == len(weights)):
                    for window, *moving in suspects.geometries(
                        conv.window, size, observed.shape[1:]
                    ):
                        blamed = (*loading, *arranging, *moving)
                        yield Setup(
                            blamed, observed, x, weights, bias, window.place(size), conv.border
                        )

    def _loadings(
        self,
    ) -> Iterator[tuple[tuple[Suspect, ...], Picture, Preparation, StoredRange]]:
        """Each way to load the image, with the range of its pixels, which is slow to find."""
        picture, given = self.picture, self.base.preparation
        for framing in product(
            suspects.orientations(picture), suspects.backgrounds(picture, given)
        ):
            framed = frame(
                self.picture_for(flags_of(framing)), self.recipe(flags_of(framing)).preparation
            )
            stored_range = Tensor(framed.pixels.transpose(2, 0, 1)).stored_range
            for valuing in product(
                suspects.orders(picture, given), suspects.scalings(picture, given)
            ):
                how = self.recipe(flags_of((*framing, *valuing))).preparation
                yield (*framing, *valuing), framed, how, stored_range

    def _arrangements(self) -> list[tuple[tuple[Suspect, ...], Conv]]:
        """Each different way to read the weights: a symmetric kernel is not suspected of a flip."""
        found: dict[object, tuple[tuple[Suspect, ...], Conv]] = {}
        kernel = load_kernel_spec(self.request.kernels.kernel[0])
        for arranging in suspects.arrangements(self.request.conv.over(kernel.conv)):
            with suppress(RgbconvError):  # The bias or the labels rule that layout out.
                conv = self.conv(flags_of(arranging))
                weights, _ = applied_weights(conv, conv.maps_from(conv.in_channels or 1))
                found.setdefault((weights.shape, weights.tobytes()), (arranging, conv))
        return list(found.values())


def ranked(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=_rank)


def _rank(candidate: Candidate) -> tuple[bool, float, Pair]:
    """Errors that agree to three digits count as equal, so that the simpler one wins."""
    error = 0 if candidate.fits else float(f"{candidate.error:.3g}")
    return not candidate.fits, error, candidate.complexity


def interior(axis: Axis) -> range:
    """The outputs whose windows hold no padding."""
    last = (axis.length + axis.before - axis.span) // axis.stride
    return range(-(-axis.before // axis.stride), min(last + 1, axis.outputs))


def _sample(axis: Axis, witnesses: list[int], edges: bool) -> list[int]:
    span = interior(axis) or range(axis.outputs)
    positions = {span[len(span) * (2 * index + 1) // (2 * _SAMPLES)] for index in range(_SAMPLES)}
    if edges:
        positions |= {0, axis.outputs - 1, *(at for at in witnesses if at < axis.outputs)}
    return sorted(positions)
