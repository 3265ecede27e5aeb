"""One way in which a port may differ."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

# New values for some options, by name. Each is of its option's own type, or it is UNSTATED.
Changes = Mapping[str, Any]
# This takes back what the user has stated for an option, so the kernel's or network's own holds.
# None is different: it turns the option off, as the word `none` does.
UNSTATED = object()

# The digits that a float32 needs. Numbers that were solved for are cut to these.
_SIGNIFICANT_DIGITS = 9


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Suspect:
    """A change of settings that would imitate the port, and what to tell the user about it."""

    changes: Changes = field(default_factory=dict)
    finding: str = ""  # Without these words, the suspect is not reported.
    fix: str = ""
    # How unlikely it is: see `search.penalized`. A usual fault costs 1, and a rarer one a little
    # more, so that the usual one is named if both fit.
    cost: float = 1.0


# The port does what the baseline does. Each list of suspects starts with this.
AS_GIVEN = Suspect(cost=0)


def changes_of(suspects: Iterable[Suspect]) -> dict[str, Any]:
    return {name: value for suspect in suspects for name, value in suspect.changes.items()}


def cost_of(suspects: Iterable[Suspect]) -> float:
    return sum(suspect.cost for suspect in suspects)


def tidy_numbers(numbers: Iterable[float]) -> tuple[float, ...]:
    """Shorten numbers to be a setting that a user can read. If all are equal, one is enough.

    >>> tidy_numbers([0.5, 0.5, 0.5]), tidy_numbers([1 / 3, -0.0])
    ((0.5,), (0.333333333, 0.0))
    """
    numbers = list(numbers)
    if len(set(numbers)) == 1:
        numbers = numbers[:1]
    # Adding 0.0 turns -0.0 into 0.0.
    return tuple(float(f"{number + 0.0:.{_SIGNIFICANT_DIGITS}g}") for number in numbers)
