"""The look that all of rich's tables share."""

from collections.abc import Container, Iterable

from rich import box
from rich.console import Console
from rich.table import Table


class RichConsole(Console):
    """Raises when its reader has gone, where rich would end the program by itself."""

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def table(*headers: str, text_columns: Iterable[int] = (0,)) -> Table:
    """Make an empty table. Text is aligned left and may wrap. Numbers go right and may not."""
    new_table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        if index in text_columns:
            new_table.add_column(header, overflow="fold")
        else:
            new_table.add_column(header, justify="right", no_wrap=True)
    return new_table


def filled_table(columns: dict[str, list[str]], text: Container[str]) -> Table:
    """Make a table from its columns, without those that are empty. `text` names those of text."""
    used = {header: cells for header, cells in columns.items() if any(cells)}
    text_columns = [index for index, header in enumerate(used) if header in text]
    new_table = table(*used, text_columns=text_columns)
    for row in zip(*used.values(), strict=True):
        new_table.add_row(*row)
    return new_table
