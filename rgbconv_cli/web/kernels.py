"""Kernels between the editor and the command line."""

from dataclasses import replace
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import numpy as np

from rgbconv_cli.commands.kernels import Entry, list_entries
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError, located, suggest
from rgbconv_cli.kernels import library
from rgbconv_cli.kernels.generators import generate, is_generated
from rgbconv_cli.kernels.sources import parse_typed_weights
from rgbconv_cli.options.kernel import LAYOUTS, ConvOptions, ConvSpec, KernelSpec
from rgbconv_cli.planning.layers import Activation
from rgbconv_cli.web.photos import sample

EXAMPLE = "example"


@cache
def choices() -> list[Entry]:
    """The built-in kernels and the generators, without those of the current folder."""
    return [
        entry
        for entry in list_entries()
        if entry.kind != "network" and (not entry.path or library.is_built_in(entry.path))
    ]


def chosen_kernel(name: str) -> str:
    """What --kernel calls a kernel that the page has chosen. Nothing else may pass as a path."""
    if name == EXAMPLE:
        return sample("example.json")
    known = [entry.name for entry in choices() if entry.path]
    if name not in known and is_generated(name):
        return generate(name)[0]
    if name not in known:
        raise UsageError(f"{name[:80]}: there is no such built-in kernel", suggest(name, known))
    path = library.look_up(name)
    # A file of that name in the current folder would stand in for it.
    return name if path and library.is_built_in(path) else library.built_in()[name]


def typed_kernel(weights: Array, factor: float) -> str:
    """
    >>> typed_kernel(np.array([[1, -0.5], [0, 2]]), 1 / 9)
    '[[1,-0.5],[0,2]]*1/9'
    """
    matrix = str(spelled_weights(weights)).replace("'", "").replace(" ", "")
    if factor == 1:
        return matrix
    if factor == weights.shape[-1] and len(weights) == 1:  # [[1,2,1]]*3 repeats the row in Python.
        return f"{spelled(factor)}*{matrix}"
    return f"{matrix}*{spelled(factor)}"


def flags_of(kernel: KernelSpec) -> dict[str, object]:
    """What a kernel's file says besides its weights, since typed weights cannot say it."""
    conv = {name: it for name, it in kernel.conv.changes().items() if name in ConvOptions.options()}
    if isinstance(activation := conv.get("activation"), Activation):
        conv["activation"] = activation.spelled_out()
    return conv | kernel.preparation.changes()


def channels_first(conv: ConvSpec) -> ConvSpec:
    if conv.weights is None or not conv.layout:
        return conv
    return replace(conv, weights=conv.weights.transpose(LAYOUTS[conv.layout]), layout=None)


def pasted_weights(text: str) -> Any:
    """Any matrix that --kernel takes as text. One slice needs its factor multiplied in."""
    with located("the pasted matrix"):
        typed = parse_typed_weights(text)
    return {
        "weights": spelled_weights(typed.values),
        "factor": spelled(float(typed.factor)),
        "multiplied": spelled_weights(typed.multiplied()),
    }


def spelled_weights(weights: Array) -> Any:
    """As nested lists of texts."""
    return np.reshape(list(map(spelled, weights.ravel().tolist())), weights.shape).tolist()


@lru_cache(20_000)
def spelled(value: float) -> str:
    """The shortest text for the same float32.

    >>> [spelled(value) for value in (2.0, -0.0625, 1 / 9, 0.314159265)]
    ['2', '-0.0625', '1/9', '0.31415927']
    """
    single = np.float32(value + 0.0)
    decimal = str(single).removesuffix(".0")
    if len(decimal) > 7 and abs(value) < 1000:
        fraction = Fraction(value).limit_denominator(256)
        if np.float32(fraction) == single:
            return str(fraction)
    return decimal
