"""A plan as a table of layers."""

from rich.cells import cell_len
from rich.segment import Segment, Segments

from rgbconv_cli.cli.report.console import Console
from rgbconv_cli.cli.report.shape_rows import cell_text, layer_table
from rgbconv_cli.cli.report.tables import table
from rgbconv_cli.planning.plan import Plan

_COLUMN_GAP = 2


def print_layers(console: Console, plan: Plan) -> None:
    """Print a table with each layer's output shape, parameters and receptive field."""
    cells = layer_table(plan)
    rows = [tuple(map(cell_text, row)) for row in cells.rows]
    total = tuple(map(cell_text, cells.total or ()))
    titles = [header.splitlines()[0] for header in cells.headers]
    widths = [max(map(len, column)) for column in zip(titles, *rows, total, strict=True)]
    room_for_names = console.rich.width - sum(width + _COLUMN_GAP for width in widths[1:])

    # A name is for copying, so it is never folded. One that does not fit gets an empty row above
    # its numbers, and is printed in place of that row.
    layers = table(*cells.headers, text_columns=cells.text_columns)
    long_names = []
    for name, *figures in rows:
        if cell_len(name) > room_for_names:
            long_names.append(name)
            layers.add_row()
            layers.add_row("", *figures)
        else:
            layers.add_row(name, *figures)
    layers.add_row(*total, style="bold")
    for line in console.rich.render_lines(layers, pad=False):
        is_empty = not any(segment.text.strip() for segment in line)
        if is_empty and long_names:
            console.print(long_names.pop(0), soft_wrap=True)
        else:
            console.print(Segments([*line, Segment.line()]))

    console.print(cells.legend, style="dim")
