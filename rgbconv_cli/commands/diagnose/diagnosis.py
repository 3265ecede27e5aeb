"""`diagnose`: which conventions make this kernel give another program's numbers."""

from collections.abc import Sequence
from math import prod

import numpy as np

from rgbconv_cli.commands.diagnose.search import (
    Candidate,
    Search,
    interior,
    misses,
    ranked,
    tolerance,
)
from rgbconv_cli.core.records import Record, detail
from rgbconv_cli.core.run import Run
from rgbconv_cli.engine.maps import Array, Floats, Piece, part
from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.errors import InputError
from rgbconv_cli.model.geometry import Shape
from rgbconv_cli.model.words import dims
from rgbconv_cli.settings.request import Request, as_arguments

_MOST_FULL_CHECKS = 10
_MOST_MATCHES = 4


class Fit(Record):
    """A candidate, measured on the whole image."""

    flags: list[str]  # What to add to `apply IMAGE --kernel K`.
    findings: tuple[str, ...]
    max_abs_diff: float
    worst: tuple[int, int, int] = detail()  # Map, row and column.
    wrong_share: float = detail()
    wrong_maps: tuple[int, ...] = detail()
    only_at_edges: bool = detail()


class Diagnosis(Record):
    input: str
    kernel: str
    match: bool
    flags: list[str]  # These three are those of the simplest match.
    findings: tuple[str, ...]
    max_abs_diff: float | None
    alternatives: Sequence[Fit]
    nearest: Fit | None
    notes: tuple[str, ...] = ()
    observed_shape: Shape = detail()
    expected_shape: Shape = detail()  # If nothing gives the observed one.


def one_image(observed: Array) -> Array:
    if observed.ndim < 2 or prod(observed.shape[:-3]) != 1:
        raise InputError(f"the array is {dims(observed.shape)}", "Save the maps of one image.")
    return observed


def diagnose(
    picture: Picture, request: Request, observed: Array, name: str, threads: int
) -> Diagnosis:
    search = Search(request, picture, _readings(observed))
    with np.errstate(all="ignore"):
        candidates = search.candidates()
        expected = () if candidates else search.base.plan(picture.shape).steps[-1].output_shape
        matches, nearest = _confirm(search, candidates, threads)
    best = matches[0] if matches else None
    return Diagnosis(
        input=name,
        kernel=search.base.name,
        match=best is not None,
        flags=best.flags if best else [],
        findings=best.findings if best else (),
        max_abs_diff=best.max_abs_diff if best else None,
        alternatives=matches[1:],
        nearest=nearest,
        observed_shape=observed.shape,
        expected_shape=expected,
    )


def _readings(observed: Array) -> list[Array]:
    """The array as maps × height × width, whether it has its channels first or last."""
    first = observed.reshape((1, *observed.shape)[-3:])
    return [first, first.transpose(2, 0, 1)] if observed.ndim > 2 else [first]


def _confirm(
    search: Search, candidates: list[Candidate], threads: int
) -> tuple[list[Fit], Fit | None]:
    matches: list[Fit] = []
    failures: list[Fit] = []
    tried = []
    for _ in range(_MOST_FULL_CHECKS):
        if not candidates or len(matches) == _MOST_MATCHES:
            break
        candidate = candidates.pop(0)
        if not candidate.fits and (matches or failures):
            break
        if matches and len(candidate.suspects) > len(matches[0].findings):
            break
        fit = _measure(search, candidate, threads)
        tried.append(candidate.flags)
        if not fit.wrong_share:
            if all(fit.flags != other.flags for other in matches):
                matches.append(fit)
            continue
        failures.append(fit)
        # Where this one went wrong, its look-alikes probably do too.
        search.witnesses.append(fit.worst[1:])
        setups = {id(other.setup): other.setup for other in candidates if other.fits}
        retried = [
            again for setup in setups.values() for again in search.try_out(setup, edges=True)
        ]
        candidates = ranked([again for again in retried if again.flags not in tried])
    nearest = None if matches else min(failures, key=lambda fit: fit.wrong_share, default=None)
    return matches, nearest


def _arguments(request: Request, candidate: Candidate) -> list[str]:
    """The user's own options, then the candidate's."""
    dropped = {"kernel", "observed", "json"} | ({"bias"} if "no_bias" in candidate.flags else set())
    kept = {name: value for name, value in request.typed.items() if name not in dropped}
    return as_arguments(kept | candidate.flags)


def _measure(search: Search, candidate: Candidate, threads: int) -> Fit:
    """Runs the very flags that would be reported, as `apply` does, up to the activation."""
    setup, ending = candidate.setup, search.conv(candidate.flags).activation
    recipe = search.recipe(candidate.flags | {"activation": "none"})
    sums = Run(recipe, search.picture_for(candidate.flags), threads).result()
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

    sums.visit(check, sums.pieces(), threads, add)
    _, largest, position = max(worst)
    return Fit(
        flags=_arguments(search.request, candidate),
        findings=tuple(suspect.words for suspect in candidate.suspects),
        max_abs_diff=largest,
        worst=position,
        wrong_share=int(wrong_by_map.sum()) / prod(sums.shape),
        wrong_maps=tuple(np.flatnonzero(wrong_by_map).tolist()),
        only_at_edges=bool(rows and columns) and not any(wrong_inside),
    )
