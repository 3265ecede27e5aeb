"""The report of `apply` for one image."""

from collections.abc import Sequence
from math import ceil

from rich.console import Console
from rich.table import Table

from rgbconv_cli.cli.report.console import facts, filled_table, heading, path_line
from rgbconv_cli.cli.report.drawn import drawn_range
from rgbconv_cli.cli.report.plans import (
    input_facts,
    kernel_facts,
    lone_conv,
    print_layers,
    sum_facts,
)
from rgbconv_cli.commands.apply.result import MapSummary, Result
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.prediction import Prediction
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.layers import Content
from rgbconv_cli.words import counted, format_number, format_shape, printable

_LISTED_FILES = 8
_TABLED_MAPS = 16
_WIDEST_MATRIX = 6


def print_result(console: Console, recipe: Recipe, result: Result, request: Request) -> None:
    details = result.details
    assert details
    heading(console, f"{result.input} → {recipe.name}", recipe.network.description)
    rows = input_facts(
        recipe,
        details.plan,
        as_stored=details.is_as_stored,
        is_turned=not request.reading.ignore_orientation,
    )
    if details.image_shape != details.plan.input_shape or details.depth != "8":
        depth = details.depth if details.depth == "float" else f"{details.depth}-bit"
        rows.insert(0, ("Image", f"{format_shape(details.image_shape)}, {depth}"))
    if result.frames:
        rows.insert(0, ("Frames", f"{result.frames:,}, all on one range"))
    elif result.frame is not None:
        rows.insert(0, ("Frame", str(result.frame)))
    conv = lone_conv(recipe)
    console.print(
        facts(
            rows + (kernel_facts(recipe, conv, details.plan) if conv else sum_facts(recipe.layers))
        )
    )
    console.print()
    if not conv:
        print_layers(console, details.plan)
        console.print()
    if result.values is not None:
        print_predictions(console, result.top or (), len(result.values), untrained=result.untrained)
    else:
        _print_ranges(console, result.maps or (), details.plan.steps[-1].content)
    if recipe.preparation_doubt:
        console.print(f"\n{printable(recipe.preparation_doubt)}", style="yellow")
    if details.numbers is not None and details.numbers.shape[2] <= _WIDEST_MATRIX:
        for one, plane in zip(result.maps or (), details.numbers, strict=True):
            console.print(f"\nMap {one.index}", style="cyan")
            console.print(_matrix(plane.tolist()))
    console.print()
    is_grey, kind = request.output.colormap == "gray", details.plan.steps[-1].content.kind
    if drawn := drawn_range(result.maps or (), is_grey=is_grey, is_picture=kind == "picture"):
        rows = [("Drawn".ljust(10), drawn)]
        is_of_edges = kind == "picture" and details.plan.steps[-1].content.finds_edges
        if is_of_edges and "range" not in request.output.given:
            rows.append(("", "if it looks flat, --range 2% gives more contrast"))
        console.print(facts(rows))
    print_files(console, result.outputs)


def _print_ranges(console: Console, maps: Sequence[MapSummary], content: Content) -> None:
    labels = [content.label(one.index) for one in maps]
    columns = {
        "Map": [str(one.index) for one in maps],
        "Label": list(map(printable, labels)),
        "Min": [format_number(one.min) for one in maps],
        "Max": [format_number(one.max) for one in maps],
        "": [one.remark for one in maps],
    }
    if len(labels) <= _TABLED_MAPS:
        console.print(filled_table(columns, text=("Label", "")))
        return
    # Many maps go side by side as plain lines, which rich also prints far faster than cells.
    padded = []
    for header, cells in columns.items():
        align = str.ljust if header in ("Label", "") else str.rjust
        width = max(map(len, (header, *cells)))
        if any(cells):
            padded.append([align(cell, width) for cell in (header, *cells)])
    head, *rows = map(" ".join, zip(*padded, strict=True))
    across = max((console.width + 3) // (len(head) + 3), 1)
    down = ceil(len(rows) / across)
    console.print("   ".join([head] * len(rows[::down])).rstrip(), style="bold")
    lines = ("   ".join(rows[row::down]).rstrip() for row in range(down))
    console.print("\n".join(lines), soft_wrap=True)


def _matrix(rows: list[list[float]]) -> Table:
    grid = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    for _ in rows[0]:
        grid.add_column(justify="right")
    for row in rows:
        grid.add_row(*map(format_number, row))
    return grid


def print_predictions(
    console: Console, guesses: Sequence[Prediction], length: int, *, untrained: bool
) -> None:
    if untrained:
        console.print(
            "Untrained layers ran on random weights: this is no prediction.", style="yellow"
        )
    if length == 1:
        (guess,) = guesses
        name = "Value" if guess.probability is None else "Probability"
        label = f" ({guess.label})" if guess.label else ""
        console.print(facts([(name, format_number(guess.value) + label)]))
        return
    columns = {
        "Class": [str(guess.index) for guess in guesses],
        "Label": [printable(guess.label) for guess in guesses],
        "Value": [
            "" if guess.value == guess.probability else format_number(guess.value)
            for guess in guesses
        ],
    }
    probabilities = [guess.probability for guess in guesses if guess.probability is not None]
    if all(0 <= probability <= 1 for probability in probabilities):
        columns["Probability"] = [f"{probability:.4f}" for probability in probabilities]
        columns[""] = ["█" * round(16 * probability) for probability in probabilities]
    console.print(filled_table(columns, text=("Label", "")))


def print_files(console: Console, paths: Sequence[str]) -> None:
    if not paths:
        console.print("Nothing written: add --format npy to save the vector.", style="dim")
    shown = list(paths)
    if len(paths) > _LISTED_FILES:
        shown = [paths[0], f"… {counted(len(paths) - 2, 'more file')} …", paths[-1]]
    for index, path in enumerate(shown):
        path_line(console, "" if index else "Wrote", "stdout" if path == "-" else path)
