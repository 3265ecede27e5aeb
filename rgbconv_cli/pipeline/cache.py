"""Values that are worked out once and then kept."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


class Cache:
    """Keeps up to `size` values, and starts afresh when it is full. Threads may share it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._values: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Return the value for this key. Call `make` only if there is none yet."""
        value: Value | None = self._values.get(key)
        if value is None:
            if len(self._values) >= self._size:
                self._values.clear()
            value = self._values[key] = make()
        return value

    def __reduce__(self) -> tuple[type["Cache"], tuple[int]]:
        """Send an empty cache to another process, because its values may be large."""
        return Cache, (self._size,)
