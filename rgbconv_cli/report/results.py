"""The report of `apply` for one image."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from rgbconv_cli.jobs.one_image import Result
from rgbconv_cli.jobs.prediction import Guess
from rgbconv_cli.jobs.recipe import Recipe
from rgbconv_cli.model.words import count, dims, figure, printable
from rgbconv_cli.report.console import facts, heading, path_line, table
from rgbconv_cli.report.plans import input_facts, kernel_facts, print_layers

_LISTED_FILES = 8
_TABLED_MAPS = 16


def print_result(console: Console, recipe: Recipe, result: Result) -> None:
    details = result.details
    assert details
    heading(console, f"{result.input} → {recipe.name}", recipe.network.description)
    rows = input_facts(recipe, details.plan, plain_numbers=details.is_plain_numbers)
    if details.image_shape != details.plan.input_shape or details.depth != "8":
        depth = details.depth if details.depth == "float" else f"{details.depth}-bit"
        rows.insert(0, ("Image", f"{dims(details.image_shape)}, {depth}"))
    console.print(facts(rows + (kernel_facts(recipe, details.plan) if recipe.is_kernel else [])))
    console.print()
    if not recipe.is_kernel:
        print_layers(console, details.plan)
        console.print()
    if result.values is not None:
        print_guesses(console, result.guesses, len(result.values), untrained=result.untrained)
    else:
        labels = recipe.labels(recipe.shown[-1], len(result.ranges))
        _print_ranges(console, result, labels)
        for index, plane in enumerate([] if details.numbers is None else details.numbers):
            console.print(f"\nMap {index}", style="cyan")
            console.print(_matrix(plane.tolist()))
    console.print()
    print_files(console, result.outputs)


def _print_ranges(console: Console, result: Result, labels: Sequence[str]) -> None:
    rows = [
        (str(index), printable(label), figure(extent.low), figure(extent.high), extent.remark)
        for index, (label, extent) in enumerate(zip(labels, result.ranges, strict=True))
    ]
    headers = ("Map", "Label", "Min", "Max", "")
    used = [column for column in range(5) if any(row[column] for row in rows)]
    if len(rows) <= _TABLED_MAPS:
        ranges = table(
            *(headers[c] for c in used), text_columns=[used.index(c) for c in (1, 4) if c in used]
        )
        for row in rows:
            ranges.add_row(*(row[column] for column in used))
        console.print(ranges)
        return
    # Many maps go side by side as plain lines, which rich also prints far faster than cells.
    widths = [max(len(row[column]) for row in (headers, *rows)) for column in range(5)]
    cells = [
        " ".join(row[c].ljust(widths[c]) if c in (1, 4) else row[c].rjust(widths[c]) for c in used)
        for row in (headers, *rows)
    ]
    across = max((console.width + 3) // (len(cells[0]) + 3), 1)
    down = -(-len(rows) // across)
    console.print("   ".join([cells[0]] * -(-len(rows) // down)).rstrip(), style="bold")
    lines = ("   ".join(cells[1 + row :: down]).rstrip() for row in range(down))
    console.print("\n".join(lines), soft_wrap=True)


def _matrix(rows: list[list[float]]) -> Table:
    grid = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    for _ in rows[0]:
        grid.add_column(justify="right")
    for row in rows:
        grid.add_row(*map(figure, row))
    return grid


def print_guesses(
    console: Console, guesses: Sequence[Guess], length: int, *, untrained: bool
) -> None:
    if untrained:
        console.print(
            "Untrained layers ran on random weights: this is no prediction.", style="yellow"
        )
    if length == 1:
        (guess,) = guesses
        name = "Value" if guess.probability is None else "Probability"
        label = f" ({guess.label})" if guess.label else ""
        console.print(facts([(name, figure(guess.value) + label)]))
        return
    scored = guesses[0].probability != guesses[0].value
    top = table(
        "Class",
        "Label",
        "Value" * scored,
        "Probability" * (guesses[0].probability is not None),
        "",
        text_columns=(1, 4),
    )
    for guess in guesses:
        probability = guess.probability if guess.probability == guess.probability else None
        top.add_row(
            str(guess.position),
            printable(guess.label),
            figure(guess.value) * scored,
            "" if probability is None else f"{probability:.4f}",
            Text("█" * round(16 * (probability or 0)), "blue"),
        )
    top.columns = [column for column in top.columns if any(map(str, column.cells))]
    console.print(top)


def print_files(console: Console, paths: Sequence[str]) -> None:
    if not paths:
        console.print("Nothing written: add --format npy to save the vector.", style="dim")
    shown = list(paths)
    if len(paths) > _LISTED_FILES:
        shown = [paths[0], f"… {count(len(paths) - 2, 'more file')} …", paths[-1]]
    for index, path in enumerate(shown):
        path_line(console, "" if index else "Wrote", "stdout" if path == "-" else path)
