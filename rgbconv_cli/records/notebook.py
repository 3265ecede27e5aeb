"""Records as HTML, for Jupyter. All of their text is escaped."""

import base64
import io
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from rgbconv_cli.words import format_number, format_shape

_MOST_ROWS = 200
_MOST_ITEMS = 16
_LARGEST_PICTURE = (960, 960)


def as_html(keys: Mapping[str, Any], pictures: Sequence[Any] = ()) -> str:
    return _value("", keys) + "".join(map(_image, pictures))


def as_png(pixels: Any) -> bytes:
    """Of 8-bit pixels."""
    from PIL import Image

    small = Image.fromarray(pixels)
    small.thumbnail(_LARGEST_PICTURE)
    encoded = io.BytesIO()
    small.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()


def _image(pixels: Any) -> str:
    data = base64.b64encode(as_png(pixels)).decode()
    return f'<img src="data:image/png;base64,{data}" style="max-width: 100%; margin: 4px">'


def _value(key: str, value: Any) -> str:
    if isinstance(value, Mapping):
        stated = {name: item for name, item in value.items() if item not in (None, [], {})}
        return _table([f"<th>{escape(k)}</th><td>{_value(k, v)}</td>" for k, v in stated.items()])
    if isinstance(value, list):
        return _list(key, value)
    if isinstance(value, float):
        return format_number(value)
    return "" if value is None else f"{value:,}" if type(value) is int else escape(str(value))


def _list(key: str, items: list[Any]) -> str:
    if key.endswith(("shape", "field")):
        return format_shape(items)
    if items and isinstance(items[0], Mapping):
        head = "".join(f"<th>{escape(name)}</th>" for name in items[0])
        rows = [_cells(item.items()) for item in items[:_MOST_ROWS]]
        return _table([head, *rows]) + _rest(items, _MOST_ROWS)
    shown, rest = items[:_MOST_ITEMS], _rest(items, _MOST_ITEMS)
    if not items or not isinstance(items[0], list):
        return ", ".join(_value("", item) for item in shown) + rest
    if items[0] and isinstance(items[0][0], list):  # Matrices go side by side.
        return _table([_cells(("", item) for item in shown)]) + rest
    return _table([_cells(("", cell) for cell in row[:_MOST_ITEMS]) for row in shown]) + rest


def _cells(pairs: Any) -> str:
    return "".join(f"<td>{_value(key, value)}</td>" for key, value in pairs)


def _table(rows: list[str]) -> str:
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _rest(items: list[Any], shown: int) -> str:
    return f" … {len(items) - shown:,} more" if len(items) > shown else ""
