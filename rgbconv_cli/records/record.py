"""What the commands return: frozen records whose fields are the keys of `--json`."""

import reprlib
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, cast

Value = TypeVar("Value")

_LONGEST_REPR = 200  # Letters, for each field.


def detail(default: Value | None = None) -> Value:
    """Declare a field that serves only reports and pictures, and is no key of the JSON."""
    return cast(Value, field(default=default, metadata={"is_detail": True}))


def optional() -> Any:
    """Declare a field that is a key of the JSON unless it is None."""
    return field(default=None, metadata={"is_optional": True})


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Record:
    """The base of every result. It prints as JSON, in Python and in a notebook."""

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {key: _as_json_value(value) for key, value in self._items().items()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.as_dict() == other.as_dict()

    def __repr__(self) -> str:
        short = reprlib.Repr()
        short.maxstring = short.maxother = _LONGEST_REPR
        listed = ", ".join(f"{key}={short.repr(value)}" for key, value in self._items().items())
        return f"{type(self).__name__}({listed})"

    def _repr_html_(self) -> str:
        from rgbconv_cli.records.notebook import as_html  # Only a notebook needs it.

        return as_html(self.as_dict(), self._pictures())

    def _pictures(self) -> list[Any]:
        """Return the pictures that a notebook shows, as arrays of 8-bit pixels."""
        return []

    def _items(self) -> dict[str, Any]:
        """Return the fields that are keys of the JSON."""
        items = {}
        for declared in fields(self):
            value = getattr(self, declared.name)
            is_absent = value is None and "is_optional" in declared.metadata
            if not is_absent and "is_detail" not in declared.metadata:
                items[declared.name] = value
        return items


def _as_json_value(value: Any) -> Any:
    """Turn records into dicts, and tuples and arrays into lists."""
    if isinstance(value, Record):
        return value.as_dict()
    if isinstance(value, dict):
        return {key: _as_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        if value and isinstance(value[0], float):  # A vector may have millions of them.
            return list(value)
        return [_as_json_value(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
