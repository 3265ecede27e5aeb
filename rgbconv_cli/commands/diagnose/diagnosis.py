"""`diagnose`: which conventions make this kernel give another program's numbers."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from rgbconv_cli.commands.diagnose.search import (
    Candidate,
    Search,
    interior,
    misses,
    ranked,
    tolerance,
)
from rgbconv_cli.core.recipe import only_recipe
from rgbconv_cli.core.run import Run, load
from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.cores import usable_cores
from rgbconv_cli.engine.maps import Array, Floats, Piece, part
from rgbconv_cli.errors import InputError, UsageError, located
from rgbconv_cli.images import npy
from rgbconv_cli.images.read.formats import opened
from rgbconv_cli.loaders.kernel_file import read_kernel
from rgbconv_cli.model.geometry import Shape
from rgbconv_cli.model.words import dims
from rgbconv_cli.settings.options import Options, as_arguments, read_options

_MOST_FULL_CHECKS = 10
_MOST_MATCHES = 4


class Fit(NamedTuple):
    """A candidate, measured on the whole image."""

    findings: tuple[str, ...]
    flags: dict[str, str | bool]
    largest_error: float
    worst: tuple[int, int, int]  # Map, row and column.
    wrong_share: float
    wrong_maps: tuple[int, ...]
    only_at_edges: bool


class Diagnosis(NamedTuple):
    input: str
    kernel: str
    given: Options  # As typed.
    observed_shape: Shape
    expected_shape: Shape | None
    matches: Sequence[Fit] = ()  # The simplest first.
    nearest: Fit | None = None

    def arguments(self, fit: Fit) -> list[str]:
        """What to add to `apply IMAGE --kernel K`: the user's own options, then the fit's."""
        replaced = ("kernel", "observed", "json", *["bias"] * ("no_bias" in fit.flags))
        kept = {name: value for name, value in self.given.items() if name not in replaced}
        return as_arguments(kept | fit.flags)


def diagnose(source: str, given: Options) -> Diagnosis:
    """`given` are the options as typed, since the answer repeats them."""
    options = read_options(given)
    if "observed" not in options or "kernel" not in options:
        raise UsageError(
            "diagnose needs --kernel and --observed",
            "Save the other program's output with numpy.save, and pass it to --observed.",
        )
    recipe = only_recipe(options)
    observed = _read_observed(options["observed"])
    picture = load(source, recipe)
    search = Search(read_kernel(options["kernel"][0]), options, picture, _readings(observed))
    with np.errstate(all="ignore"), located(source):
        candidates = search.candidates()
        matches, nearest = _confirm(search, candidates)
        expected = None if candidates else Run(recipe, picture, 1).plan.steps[-1].output_shape
    return Diagnosis(source, recipe.name, given, observed.shape, expected, matches, nearest)


def _read_observed(path: str) -> Array:
    with located(f"--observed {path}"), opened(path) as file:
        if file.read(len(npy.MAGIC)) != npy.MAGIC:
            raise InputError("it is not a .npy file", "Save the array with numpy.save.")
        file.seek(0)
        array = npy.read_array(file)
        if array.ndim < 2 or prod(array.shape[:-3]) != 1:
            raise InputError(f"the array is {dims(array.shape)}", "Save the maps of one image.")
    return array


def _readings(observed: Array) -> list[Array]:
    """The array as maps × height × width, whether it has its channels first or last."""
    first = observed.reshape((1, *observed.shape)[-3:])
    return [first, first.transpose(2, 0, 1)] if observed.ndim > 2 else [first]


def _confirm(search: Search, candidates: list[Candidate]) -> tuple[list[Fit], Fit | None]:
    matches: list[Fit] = []
    failures: list[Fit] = []
    for _ in range(_MOST_FULL_CHECKS):
        if not candidates or len(matches) == _MOST_MATCHES:
            break
        candidate = candidates.pop(0)
        if not candidate.fits and (matches or failures):
            break
        if matches and len(candidate.suspects) > len(matches[0].findings):
            break
        fit = _measure(search, candidate)
        if not fit.wrong_share:
            matches += [fit] * all(fit.flags != other.flags for other in matches)
            continue
        failures.append(fit)
        # Where this one went wrong, its look-alikes probably do too.
        search.witnesses.append(fit.worst[1:])
        setups = {id(other.setup): other.setup for other in candidates if other.fits}
        retried = [
            again for setup in setups.values() for again in search.try_out(setup, edges=True)
        ]
        tried = [earlier.flags for earlier in (*matches, *failures)]
        candidates = ranked([again for again in retried if again.flags not in tried])
    return matches, None if matches else min(
        failures, key=lambda fit: fit.wrong_share, default=None
    )


def _measure(search: Search, candidate: Candidate) -> Fit:
    setup = candidate.setup
    bias = None if "no_bias" in candidate.flags else setup.bias
    ending = read_options(candidate.flags).get("activation", search.base.conv.activation)
    sums = Convolution(setup.x, setup.weights, bias, setup.sweep, setup.border)
    slack = tolerance(sums)
    rows, columns = map(interior, setup.sweep)
    wrong_by_map = np.zeros(sums.shape[0], np.int64)
    worst: list[tuple[bool, float, tuple[int, int, int]]] = []
    wrong_inside: list[bool] = []

    def check(piece: Piece, values: Floats) -> Array:
        theirs = setup.observed[part(piece.maps), part(piece.rows)]
        gaps, wrong = misses(values, theirs, slack[part(piece.maps)], ending)
        any_wrong = bool(wrong.any())
        index, row, column = np.unravel_index(
            (np.where(wrong, gaps, -1) if any_wrong else gaps).argmax(), gaps.shape
        )
        gap = float(np.nan_to_num(gaps[index, row, column], nan=np.inf, posinf=np.inf))
        worst.append((any_wrong, gap, (piece.maps[index], piece.rows[row], int(column))))
        if not any_wrong:
            return np.zeros(len(wrong), np.int64)
        within = slice(max(rows.start - piece.rows.start, 0), max(rows.stop - piece.rows.start, 0))
        wrong_inside.append(bool(wrong[:, within, part(columns)].any()))
        return np.array([np.count_nonzero(plane) for plane in wrong])

    def add(piece: Piece, counts: Array) -> None:
        wrong_by_map[part(piece.maps)] += counts

    sums.visit(check, sums.pieces(), usable_cores(), add)
    _, largest, position = max(worst)
    return Fit(
        tuple(suspect.words for suspect in candidate.suspects),
        candidate.flags,
        largest,
        position,
        int(wrong_by_map.sum()) / prod(sums.shape),
        tuple(np.flatnonzero(wrong_by_map).tolist()),
        bool(rows and columns) and not any(wrong_inside),
    )
