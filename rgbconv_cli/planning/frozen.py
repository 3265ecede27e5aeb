"""The base of every settings group, layer and record."""

from dataclasses import FrozenInstanceError, dataclass
from typing import dataclass_transform


@dataclass_transform(kw_only_default=True, frozen_default=True, eq_default=False)
class Frozen:
    """Its subclasses are frozen dataclasses, built from keywords.

    They share these methods. The decorator would compile its own for each, a tenth of start-up.
    """

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # Or the decorator works out a signature for it.
        dataclass(cls, init=False, repr=False, eq=False, kw_only=True)

    def __init__(self, **values: object) -> None:
        self.__dict__.update(values)

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"cannot delete field {name!r}")
