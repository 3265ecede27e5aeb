"""Records as HTML, for Jupyter. All of their text is escaped."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from rgbconv_cli.words import format_number, format_shape

# A notebook stores its outputs, so long lists are cut short and pictures are reduced.
_MOST_ROWS = 200
_MOST_ITEMS = 16
_LARGEST_PICTURE = (960, 960)


def as_html(keys: Mapping[str, Any], pictures: Sequence[Any] = ()) -> str:
    """Show a record's keys as a table, with its pictures below."""
    return _value_html(keys) + "".join(map(_picture_html, pictures))


def as_png(pixels: Any) -> bytes:
    """Encode 8-bit pixels as a PNG that is small enough for a notebook."""
    from PIL import Image

    small = Image.fromarray(pixels)
    small.thumbnail(_LARGEST_PICTURE)
    encoded = io.BytesIO()
    small.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()


def _picture_html(pixels: Any) -> str:
    data = base64.b64encode(as_png(pixels)).decode()
    return f'<img src="data:image/png;base64,{data}" style="max-width: 100%; margin: 4px">'


def _value_html(value: Any, key: str = "") -> str:
    if value is None:
        return ""
    if isinstance(value, Mapping):
        return _table(
            f"<th>{escape(name)}</th>{_cell(item, name)}"
            for name, item in value.items()
            if item not in (None, [], {})
        )
    if isinstance(value, list):
        return format_shape(value) if key.endswith(("shape", "field")) else _list_html(value)
    if isinstance(value, float):
        return format_number(value)
    if type(value) is int:  # True and False are of a subclass.
        return f"{value:,}"
    return escape(str(value))


def _list_html(items: list[Any]) -> str:
    """Show records as a table, lists of lists as matrices, and other items between commas."""
    if not items:
        return ""
    first = items[0]
    if isinstance(first, Mapping):
        header = "".join(f"<th>{escape(name)}</th>" for name in first)
        rows = [
            "".join(_cell(value, name) for name, value in record.items())
            for record in items[:_MOST_ROWS]
        ]
        return _table([header, *rows]) + _count_of_rest(items, _MOST_ROWS)

    shown = items[:_MOST_ITEMS]
    if not isinstance(first, list):
        html = ", ".join(map(_value_html, shown))
    elif first and isinstance(first[0], list):  # Matrices go side by side.
        html = _table(["".join(map(_cell, shown))])
    else:
        html = _table("".join(map(_cell, row[:_MOST_ITEMS])) for row in shown)
    return html + _count_of_rest(items, _MOST_ITEMS)


def _cell(value: Any, key: str = "") -> str:
    return f"<td>{_value_html(value, key)}</td>"


def _table(rows: Iterable[str]) -> str:
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _count_of_rest(items: list[Any], shown: int) -> str:
    return f" … {len(items) - shown:,} more" if len(items) > shown else ""
