"""The table of `shapes` as Markdown, LaTeX or CSV."""

import csv
import io
from collections.abc import Sequence

from rgbconv_cli.cli.report.plans import lone_conv
from rgbconv_cli.cli.report.shape_rows import (
    ShapeTable,
    TableCell,
    cell_text,
    kernel_table,
    layer_table,
)
from rgbconv_cli.commands.shapes import Shapes
from rgbconv_cli.markup import latex_text, markdown_text, spreadsheet_text

_ROWS_ON_A_LATEX_PAGE = 44  # LaTeX cannot break a table across pages without a package.
_LETTERS_ACROSS_A_LATEX_PAGE = 48  # In the article class, beside the space between the columns.
_SMALLER_FOR_A_WIDE_TABLE = r"\scriptsize\setlength{\tabcolsep}{2pt}"


def shapes_text(records: Sequence[Shapes], format: str) -> str:
    """Write a table of the layers, or of the kernels if there are several single ones."""
    if len(records) > 1 and all(lone_conv(record.recipe) for record in records):
        table = kernel_table(records)
    elif len(records) > 1:
        table = _joined_layer_tables(records)
    else:
        table = layer_table(records[0].plan)
    writers = {"md": _markdown, "tex": _latex, "csv": _csv}
    return writers[format](table)


def _joined_layer_tables(records: Sequence[Shapes]) -> ShapeTable:
    """Make one table of several chains' layers, with the chain's name in a first column."""
    tables = [layer_table(record.plan) for record in records]
    return ShapeTable(
        headers=("Kernel", *tables[0].headers),
        rows=[
            (record.kernel, *row)
            for record, table in zip(records, tables, strict=True)
            for row in table.rows
        ],
        total=None,
        text_columns=(0, *(column + 1 for column in tables[0].text_columns)),
        legend=max((table.legend for table in tables), key=len),
    )


def _headers(table: ShapeTable) -> list[str]:
    """Write each header on one line."""
    return [header.replace("\n", " ") for header in table.headers]


def _is_text(table: ShapeTable) -> list[bool]:
    """Tell for each column whether it holds text, which is aligned left."""
    return [column in table.text_columns for column in range(len(table.headers))]


def _markdown(table: ShapeTable) -> str:
    rows = [_headers(table), *table.rows, *filter(None, [table.total])]
    lines = [f"| {' | '.join(markdown_text(cell_text(cell)) for cell in row)} |" for row in rows]
    rule = "|".join(":--" if is_text else "--:" for is_text in _is_text(table))
    lines.insert(1, f"|{rule}|")
    if table.legend:
        lines += ["", markdown_text(table.legend)]
    return "\n".join(lines) + "\n"


def _latex(table: ShapeTable) -> str:
    """Write a table that needs no package. A long one is split into parts that fit on a page."""
    alignment = "".join("l" if is_text else "r" for is_text in _is_text(table))
    header = " & ".join(map(_latex_header, table.headers))
    parts = []
    for start in range(0, len(table.rows), _ROWS_ON_A_LATEX_PAGE):
        stop = start + _ROWS_ON_A_LATEX_PAGE
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", rf"{header} \\", r"\hline"]
        lines += map(_latex_row, table.rows[start:stop])
        if table.total and stop >= len(table.rows):
            lines += [r"\hline", _latex_row(table.total)]
        parts.append("\n".join([*lines, r"\hline", r"\end{tabular}"]))
    if table.legend:
        parts.append(rf"\smallskip {latex_text(table.legend)}")
    columns = zip(*table.rows, strict=True)
    letters = sum(max(len(cell_text(cell)) for cell in column) for column in columns)
    size = r"\small" if letters <= _LETTERS_ACROSS_A_LATEX_PAGE else _SMALLER_FOR_A_WIDE_TABLE
    return "\n\n".join([rf"\begingroup\raggedright{size}", *parts, r"\endgroup"]) + "\n"


def _latex_header(header: str) -> str:
    lines = r"\\".join(map(latex_text, header.splitlines()))
    return rf"\shortstack{{\strut {lines}}}"


def _latex_row(row: Sequence[TableCell]) -> str:
    return " & ".join(latex_text(cell_text(cell)) for cell in row) + r" \\"


def _csv(table: ShapeTable) -> str:
    """Write counts as plain numbers. The totals are left out, so that a column can be summed."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_headers(table))
    for row in table.rows:
        writer.writerow(
            spreadsheet_text(cell) if isinstance(cell, str) else int(cell) for cell in row
        )
    return text.getvalue()
