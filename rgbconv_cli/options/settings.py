"""How an option is declared: as one field of a frozen, typed group of settings.

The field's name is the Python argument and the key in a file; with dashes, it is the flag.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, Self, TypeVar

from rgbconv_cli.errors import UsageError
from rgbconv_cli.options.kinds import SWITCH, Kind
from rgbconv_cli.spelling import spell

Value = TypeVar("Value")
Group = TypeVar("Group", bound="Settings")

# What a flag given twice means: the last one holds, each counts, or it is a mistake.
Repeats = Literal["last", "each", "never"]


class Option(NamedTuple):
    kind: Kind[Any]
    help: str
    metavar: str = ""
    short: str = ""
    repeats: Repeats = "last"


Options = dict[str, Option]
Parsed = Mapping[str, Any]  # Values by name, on their way from text to a group of settings.


def option(
    kind: Kind[Value],
    default: Value,
    help: str,
    metavar: str = "",
    *,
    short: str = "",
    repeats: Repeats = "last",
) -> Value:
    declared = Option(kind, help, metavar, short, repeats)
    return field(default=default, metadata={"option": declared})


def switch(help: str, *, short: str = "") -> bool:
    return option(SWITCH, False, help, short=short)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Settings:
    given: frozenset[str] = frozenset()  # The fields that were stated, and not left at a default.

    @classmethod
    def options(cls, *names: str) -> Options:
        """The named options, or all."""
        declared = {item.name: item.metadata["option"] for item in fields(cls) if item.metadata}
        return {name: declared[name] for name in names or declared}

    @classmethod
    def from_values(cls, parsed: Parsed) -> Self:
        """This group's share of the values."""
        own = {name: value for name, value in parsed.items() if name in cls.__dataclass_fields__}
        return cls(given=frozenset(own), **own)

    def overriding(self, base: Group) -> Group:
        """`base`, with whatever was stated here in place of its own."""
        stated = {name: getattr(self, name) for name in self.given}
        return replace(base, given=base.given | self.given, **stated)

    def changes(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {
            name: value
            for name in self.options()
            if not _is_same(value := getattr(self, name), getattr(type(self), name))
        }

    def refuse(self, why: str, *names: str, fix: str = "Leave it out.") -> None:
        """An option that would have no effect is an error, never ignored. No names means any."""
        if stated := [name for name in names or sorted(self.given) if name in self.given]:
            flags = " and ".join(map(spell, stated))
            raise UsageError(f"{flags} cannot be used {why}", fix)


def _is_same(value: object, default: object) -> bool:
    return value is None if default is None else value == default  # An array has no plain ==.
