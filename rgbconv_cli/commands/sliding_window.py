"""The scene of `explain`'s slide and animation. Of a large image, it shows a neighbourhood."""

import os
from collections.abc import Sequence
from itertools import product

import numpy as np

from rgbconv_cli.commands.explain import Explanation, Filter, padding_mask
from rgbconv_cli.drawing.overlay import photo_pixels
from rgbconv_cli.drawing.slide import Box, Scene, Stop
from rgbconv_cli.engine.padding import gather
from rgbconv_cli.errors import UsageError
from rgbconv_cli.planning.geometry import Axis
from rgbconv_cli.words import format_shape

_CHANNELS = 3
# Inputs along each axis: as many as can be read, as can be read at a pinch, and as can be drawn.
_READABLE, _CRAMPED, _CELLS = 7, 9, 160
_FEWEST_OUTPUTS = 2


def scene_around(chosen: Filter, explanation: Explanation) -> Scene:
    sweep, conv = chosen.sweep, chosen.conv
    down, across = map(_nearby, sweep, explanation.at)
    rows, columns = map(_shown, sweep, (down, across))
    shown = [term.channel for term in explanation.terms(_CHANNELS) if term.channel is not None]
    inputs = gather(chosen.x, np.array(rows), np.array(columns), conv.border)[chosen.channels]
    stops = [
        Stop(
            at=e.at,
            taps=(np.array(e.rows) - rows.start, np.array(e.columns) - columns.start),
            on_photo=_on_photo(chosen, e),
            covers=_covered(e) if chosen.x is chosen.run.tensor else "its receptive field",
            products=e.products[shown],
            terms=_terms(e, shown),
            total=e.total,
            value=e.activated,
        )
        for e in map(chosen.explain, product(down, across))
    ]
    return Scene(
        title=f"{os.path.basename(explanation.input)} through {explanation.subject}",
        geometry=_geometry(chosen),
        photo=photo_pixels(chosen.run, (400, 400)),
        channels=[explanation.channels[index] for index in shown],
        inputs=inputs[shown],
        weights=explanation.weights[shown],
        is_padding=padding_mask(sweep, rows, columns),
        activation=str(conv.activation or ""),
        output_size=(len(down), len(across)),
        stops=stops,
    )


def _terms(e: Explanation, shown: Sequence[int]) -> list[tuple[str, float]]:
    """The same channels at every stop, whichever contribute most there."""
    terms = [(e.channels[index], e.channel_sums[index]) for index in shown]
    if others := np.delete(e.channel_sums, shown).tolist():
        terms.append((f"{len(others)} more", sum(others)))
    return [*terms, ("bias", e.bias)] if e.bias else terms


def _covered(e: Explanation) -> str:
    return f"rows {e.rows[0]} to {e.rows[-1]}, columns {e.columns[0]} to {e.columns[-1]}"


def _on_photo(chosen: Filter, e: Explanation) -> Box:
    run = chosen.run
    step = run.plan.step(chosen.conv.name)
    rows, columns = run.placement(step)
    middles = np.array([rows.middle(e.at[0]), columns.middle(e.at[1])])
    half = np.array(step.receptive_field or (1, 1)) / 2
    (top, left), (bottom, right) = np.array([middles - half, middles + half]) / run.tensor.shape[1:]
    return left, top, right, bottom


def _geometry(chosen: Filter) -> str:
    sweep, conv = chosen.sweep, chosen.conv
    sides = sweep.sides[:1] if len(set(sweep.sides)) == 1 else sweep.sides
    facts = [
        f"input {format_shape(chosen.x.shape)}",
        f"kernel {format_shape(chosen.weights.shape)}" + (" (flipped)" if conv.flip else ""),
        f"padding {','.join(map(str, sides))}" + (f" ({conv.border})" if any(sides) else ""),
        f"stride {format_shape(dict.fromkeys(conv.window.stride))}",
        f"dilation {format_shape(dict.fromkeys(conv.window.dilation))}",
    ]
    if chosen.run.recipe.preparation.linear:
        facts.append("linear light")
    if chosen.run.recipe.untrained:
        facts.append("untrained")
    if conv.groups > 1:
        facts.append(f"{conv.groups} groups")
    return f"{', '.join(facts)} → output {format_shape(sweep.output_size)}"


def _nearby(axis: Axis, output: int) -> range:
    if axis.span > _CELLS:
        raise UsageError(f"a window {axis.span} pixels wide is too large to draw")
    if axis.before + axis.length + axis.after <= _CRAMPED:
        return range(axis.outputs)
    readable, drawable = ((cells - axis.span) // axis.stride + 1 for cells in (_READABLE, _CELLS))
    return nearby(axis.outputs, output, min(max(readable, _FEWEST_OUTPUTS), drawable))


def nearby(outputs: int, output: int, most: int) -> range:
    """
    >>> nearby(10, 5, 4), nearby(10, 9, 4), nearby(2, 0, 4)
    (range(3, 7), range(6, 10), range(0, 2))
    """
    first = max(min(output - most // 2, outputs - most), 0)
    return range(first, min(first + most, outputs))


def _shown(axis: Axis, outputs: range) -> range:
    """The input under these outputs; at the far edge, also what the stride leaves unvisited."""
    reach = axis.reach(outputs)
    end = min(axis.length + axis.after, reach.start + _CELLS)
    return range(reach.start, end) if outputs.stop == axis.outputs else reach
