"""What the commands return: frozen records whose fields are the keys of `--json`."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, cast

Value = TypeVar("Value")


def detail(default: Value | None = None) -> Value:
    """A field for reports and pictures only, which is no key."""
    return cast(Value, field(default=default, metadata={"key": "never"}))


def optional() -> Any:
    """A field that is a key only where it applies."""
    return field(default=None, metadata={"key": "unless None"})


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Record:
    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {key: _plain(value) for key, value in self._items().items()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.as_dict() == other.as_dict()

    def __repr__(self) -> str:
        import reprlib

        short = reprlib.Repr()
        short.maxstring = short.maxother = 200
        listed = ", ".join(f"{key}={short.repr(value)}" for key, value in self._items().items())
        return f"{type(self).__name__}({listed})"

    def _repr_html_(self) -> str:
        from rgbconv_cli.records.notebook import as_html

        return as_html(self.as_dict(), self._pictures())

    def _pictures(self) -> list[Any]:
        """For a notebook: arrays of 8-bit pixels."""
        return []

    def _items(self) -> dict[str, Any]:
        items = {}
        for item in fields(self):
            value, key = getattr(self, item.name), item.metadata.get("key")
            if not key or (key == "unless None" and value is not None):
                items[item.name] = value
        return items


def _plain(value: Any) -> Any:
    if isinstance(value, Record):
        return value.as_dict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(value) if value and isinstance(value[0], float) else list(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value
