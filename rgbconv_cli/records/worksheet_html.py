"""A worked solution as HTML, for Jupyter. All of its text is escaped."""

from html import escape

from rgbconv_cli.records.equation import formula_lines
from rgbconv_cli.records.worksheet import (
    Equations,
    Grid,
    Grids,
    Heading,
    Paragraph,
    Shares,
    TooLarge,
    Worksheet,
    WorksheetPart,
)
from rgbconv_cli.words import printable

# These colours are translucent, so that they suit a light theme and a dark one.
_CHANNEL_TINTS = {"red": "#ff000020", "green": "#00c00020", "blue": "#0060ff20"}
_PLAIN_TINT = "#80808014"
_CELL_STYLE = "border: 1px solid #80808060; padding: 3px 8px; text-align: right"


def worksheet_html(worksheet: Worksheet) -> str:
    """Write a worked solution, with each matrix as a table."""
    parts = [Heading(worksheet.title), Paragraph(worksheet.introduction), *worksheet.parts]
    return f"<div>{''.join(map(_part_html, parts))}</div>"


def _part_html(part: WorksheetPart) -> str:
    match part:
        case Heading():
            return f"<p><b>{_text(part.text)}</b></p>"
        case Paragraph() | TooLarge():
            return f"<p>{_text(part.text)}</p>"
        case Grids():
            tint = _CHANNEL_TINTS.get(part.channel, _PLAIN_TINT)
            grids = "".join(_grid_html(grid, tint) for grid in part.titled())
            style = "display: flex; flex-wrap: wrap; gap: 8px 24px; margin: 8px 0"
            return f'<div style="{style}">{grids}</div>'
        case Equations():
            rows = "".join(
                f"<b>{_text(label)}</b><div>{_formula_html(formula)}</div>"
                for label, formula in part.equations
            )
            style = "display: grid; grid-template-columns: max-content auto; gap: 4px 16px"
            return f'<div style="{style}; margin: 12px 0">{rows}</div>'
        case Shares():
            return ""


def _grid_html(grid: Grid, tint: str) -> str:
    rows = "".join(f"<tr>{''.join(map(_cell_html, row))}</tr>" for row in grid.cells)
    style = f"border-collapse: collapse; margin: 2px 0; background: {tint}"
    return f'<div>{_text(grid.title)}<table style="{style}">{rows}</table></div>'


def _cell_html(cell: str) -> str:
    fading = "; opacity: 0.5" if cell.startswith("(") else ""
    return f'<td style="{_CELL_STYLE}{fading}">{escape(cell)}</td>'


def _formula_html(formula: str) -> str:
    """Let the browser break a formula only between its terms."""
    terms = formula_lines(formula, width=0)
    return " ".join(f'<span style="white-space: nowrap">{escape(term)}</span>' for term in terms)


def _text(text: str) -> str:
    # Jupyter would take the text between two dollar signs for a formula, unless a tag parts them.
    return escape(printable(text)).replace("$", "<span>$</span>")
