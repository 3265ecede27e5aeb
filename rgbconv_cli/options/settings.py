"""How an option is declared: as one field of a frozen, typed group of settings.

The field's name is the Python argument and the key in a file. With dashes, it is the flag.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, Self, TypeVar

from rgbconv_cli.errors import UsageError
from rgbconv_cli.options.kinds import SWITCH, Kind
from rgbconv_cli.spelling import spell

Value = TypeVar("Value")
Group = TypeVar("Group", bound="Settings")

# What it means if a flag is given twice: the last one holds, each one counts, or it is a mistake.
Repeats = Literal["last", "each", "never"]


class Option(NamedTuple):
    """How an option is read, and what the help says about it."""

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
    """Declare a field of a group as an option."""
    declared = Option(kind, help, metavar, short, repeats)
    return field(default=default, metadata={"option": declared})


def switch(help: str, *, short: str = "") -> bool:
    """Declare an option that is off unless it is given."""
    return option(SWITCH, False, help, short=short)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Settings:
    """A group of options. It remembers which of them were stated."""

    given: frozenset[str] = frozenset()

    @classmethod
    def options(cls, *names: str) -> Options:
        """Return the declarations of the named options, or of all."""
        declared = {item.name: item.metadata["option"] for item in fields(cls) if item.metadata}
        return {name: declared[name] for name in names or declared}

    @classmethod
    def from_values(cls, parsed: Parsed) -> Self:
        """Make a group of those values that belong to it, and count them as stated."""
        values = {name: value for name, value in parsed.items() if name in cls.__dataclass_fields__}
        return cls(given=frozenset(values), **values)

    def overriding(self, base: Group) -> Group:
        """Return a copy of `base` in which the values that were stated here replace its own."""
        stated = {name: getattr(self, name) for name in self.given}
        return replace(base, given=base.given | self.given, **stated)

    def changes(self) -> dict[str, Any]:
        """Return the options that differ from their defaults."""
        return {
            name: getattr(self, name)
            for name in self.options()
            if not _is_default(getattr(self, name), getattr(type(self), name))
        }

    def refuse(self, why: str, *names: str, fix: str = "Leave it out.") -> None:
        """Raise an error if any of the named options was stated, or any at all if none is named.

        An option that would have no effect is refused. It is never ignored.
        """
        if stated := [name for name in names or sorted(self.given) if name in self.given]:
            raise UsageError(f"{' and '.join(map(spell, stated))} cannot be used {why}", fix)


def _is_default(value: object, default: object) -> bool:
    return value is None if default is None else value == default  # An array has no plain ==.
