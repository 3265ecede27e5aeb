"""The full report of `apply`, for a single image."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from rich.cells import cell_len

from rgbconv_cli.cli.report.console import Console, heading, path_line, print_facts
from rgbconv_cli.cli.report.drawn import describe_scales
from rgbconv_cli.cli.report.plans import (
    input_facts,
    kernel_facts,
    lone_conv,
    parameters_fact,
    sum_facts,
)
from rgbconv_cli.commands.apply.result import Details, Result
from rgbconv_cli.engine.maps import Floats
from rgbconv_cli.options.output import Output
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.atomic import STDOUT
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.layers import Content
from rgbconv_cli.results.layer_result import MapSummary
from rgbconv_cli.words import counted, format_number, format_shape, printable

_MOST_LISTED_FILES = 8
_MOST_MAPS_IN_ONE_BLOCK = 16
_MOST_LAYERS_UNDER_AN_ANSWER = 12  # A longer table would push a prediction off the screen.
_TEXT_COLUMNS = ("Label", "")
_GAP = "   "


def print_result(console: Console, recipe: Recipe, result: Result, request: Request) -> None:
    """Print what went in, what was run, what came out, and where it was written."""
    details = result.details
    assert details
    if details.is_matrix:
        _print_matrix_result(console, recipe, result, details)
    else:
        _print_image_result(console, recipe, result, details, request)
    console.print()
    _print_scales(console, result.maps or (), details.plan.steps[-1].content, request.output)
    print_files(console, result.outputs)


def _print_image_result(
    console: Console, recipe: Recipe, result: Result, details: Details, request: Request
) -> None:
    heading(console, f"{result.input} → {recipe.name}", recipe.network.description)
    if result.values is not None:  # A classifier's answer comes first.
        from rgbconv_cli.cli.report.predictions import print_predictions

        print_predictions(console, result.top or (), len(result.values), untrained=result.untrained)
        console.print()
    _print_image_facts(console, recipe, result, details, request)
    if result.values is None:
        console.print()
        _print_ranges(console, result.maps or (), details.plan.steps[-1].content)
    print_integer_facts(console, result)
    if recipe.preparation_doubt:
        console.print(f"\n{printable(recipe.preparation_doubt)}", style="yellow")
    if details.numbers is not None and result.outputs != (STDOUT,):
        _print_numbers(console, result.maps or (), details.numbers)


def _print_matrix_result(
    console: Console, recipe: Recipe, result: Result, details: Details
) -> None:
    """Report on a matrix whose result went to a file. A small one is printed first, as well."""
    from rgbconv_cli.cli.report.matrix import print_matrix_facts, print_values
    from rgbconv_cli.results.printed import PrintedLayer

    if details.numbers is not None and result.outputs != (STDOUT,):
        headings = [f"map {summary.index}" for summary in result.maps or ()]
        layer = PrintedLayer("", details.numbers, headings if len(headings) > 1 else ())
        result = replace(result, printed=[layer])
        print_values(console, result.printed)
        console.print()
    print_matrix_facts(console, recipe, result)
    print_integer_facts(console, result)


def print_integer_facts(console: Console, result: Result) -> None:
    """Say how the values became integers, if they did."""
    if result.integers:
        from rgbconv_cli.cli.report.integers import integer_facts

        console.print()
        print_facts(console, integer_facts(result.integers))


def _print_image_facts(
    console: Console, recipe: Recipe, result: Result, details: Details, request: Request
) -> None:
    rows = _image_facts(result, details)
    plan, conv = details.plan, lone_conv(recipe)
    rows += input_facts(recipe, plan, as_stored=details.is_as_stored, reading=request.reading)
    rows += kernel_facts(recipe, conv, plan) if conv else sum_facts(recipe.layers)
    layer_count = sum(not step.is_hidden for step in plan.steps)
    is_summarised = result.values is not None and layer_count > _MOST_LAYERS_UNDER_AN_ANSWER
    if is_summarised:
        rows.append(("Layers", f"{layer_count:,}; `rgbconv shapes` lists them"))
        if plan.known_params is not None:
            rows.append(parameters_fact(plan))
    print_facts(console, rows)
    if not conv and not is_summarised:
        from rgbconv_cli.cli.report.plan_table import print_layers

        console.print()
        print_layers(console, plan)


def _print_numbers(console: Console, maps: Sequence[MapSummary], numbers: Floats) -> None:
    """Print all the values of a tiny result."""
    from rgbconv_cli.cli.report.matrix import lines_of_matrix

    for summary, plane in zip(maps, numbers, strict=True):
        console.print(f"\nMap {summary.index}", style="cyan")
        rows = [[f" {format_number(value)}" for value in row] for row in plane.tolist()]
        console.print("\n".join(lines_of_matrix(rows, console.width)), soft_wrap=True)


def print_files(console: Console, paths: Sequence[str]) -> None:
    if not paths:
        console.print("Nothing written: add --format npy to save the vector.", style="dim")
    shown = list(paths)
    if len(paths) > _MOST_LISTED_FILES:
        shown = [paths[0], f"… {counted(len(paths) - 2, 'more file')} …", paths[-1]]
    for index, path in enumerate(shown):
        path_line(console, "" if index else "Wrote", "stdout" if path == STDOUT else path)


def _image_facts(result: Result, details: Details) -> list[tuple[str, str]]:
    """Describe the image as it was read, where that differs from the usual."""
    rows = []
    if result.frames:
        rows.append(("Frames", f"{result.frames:,}, all on one range"))
    elif result.frame is not None:
        rows.append(("Frame", str(result.frame)))
    if details.image_shape != details.plan.input_shape or details.depth != "8":
        depth = details.depth if details.depth == "float" else f"{details.depth}-bit"
        rows.append(("Image", f"{format_shape(details.image_shape)}, {depth}"))
    return rows


def _print_ranges(console: Console, maps: Sequence[MapSummary], content: Content) -> None:
    if not maps:
        return
    columns = {
        "Map": [str(summary.index) for summary in maps],
        "Label": [printable(content.label(summary.index)) for summary in maps],
        "Min": [format_number(summary.min) for summary in maps],
        "Max": [format_number(summary.max) for summary in maps],
        "": [summary.remark for summary in maps],
    }
    header, *rows = _aligned_lines(columns)
    blocks = 1
    if len(rows) > _MOST_MAPS_IN_ONE_BLOCK:  # A long table stands in blocks across the page.
        blocks = max((console.width + len(_GAP)) // (len(header) + len(_GAP)), 1)
    height = ceil(len(rows) / blocks)
    blocks = ceil(len(rows) / height)
    console.print(_GAP.join([header] * blocks).rstrip(), style="bold", soft_wrap=True)
    console.print(_GAP.join(["─" * min(len(header), console.width)] * blocks), soft_wrap=True)
    lines = [_GAP.join(rows[row::height]).rstrip() for row in range(height)]
    console.print("\n".join(lines), soft_wrap=True)


def _aligned_lines(columns: dict[str, list[str]]) -> list[str]:
    """Lay out a header and rows, without the empty columns. Text goes left, and numbers right."""
    padded_columns = []
    for header, cells in columns.items():
        if any(cells):
            width = max(map(cell_len, (header, *cells)))
            padded_columns.append([_padded(cell, width, header) for cell in (header, *cells)])
    return ["  ".join(row) for row in zip(*padded_columns, strict=True)]


def _padded(cell: str, width: int, header: str) -> str:
    spaces = " " * (width - cell_len(cell))
    return cell + spaces if header in _TEXT_COLUMNS else spaces + cell


def _print_scales(
    console: Console, maps: Sequence[MapSummary], content: Content, output: Output
) -> None:
    is_picture = content.kind == "picture" or output.colormap == "rgb"
    is_grey = output.colormap in ("gray", "rgb")
    if words := describe_scales(maps, is_grey=is_grey, is_picture=is_picture):
        rows = [("Drawn".ljust(10), words)]
        if (
            output.colormap != "rgb"
            and is_picture
            and content.finds_edges
            and "range" not in output.given
        ):
            rows.append(("", "if it looks flat, --range 2% gives more contrast"))
        print_facts(console, rows)
