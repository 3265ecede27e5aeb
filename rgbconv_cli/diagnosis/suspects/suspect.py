"""One way in which a port may differ."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rgbconv_cli.engine.maps import Array

# New values for some options, by name. Each is of its option's own type, or it is UNSTATED.
# A fault that no option gives has an `Edit` or a `WeightEdit`, under the name of its kind.
Changes = Mapping[str, Any]
# This takes back what the user has stated for an option, so the kernel's or network's own holds.
# None is different: it turns the option off, as the word `none` does.
UNSTATED = object()

# The digits that a float32 needs. Numbers that were solved for are cut to these.
_SIGNIFICANT_DIGITS = 9


class Edit(NamedTuple):
    """A function that gives the pixels of a faulty port, as height × width × channels."""

    apply: Callable[[Array], Array]
    is_after_resize: bool = False  # Then it also comes after the crop or the letterbox.
    work: float = 2  # For each value, where copying it takes 1.


class WeightEdit(NamedTuple):
    """A function that gives the weights of a faulty port, in the layout oihw."""

    apply: Callable[[Array], Array]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Suspect:
    """A change of settings that would imitate the port, and what to tell the user about it."""

    changes: Changes = field(default_factory=dict)
    finding: str = ""  # Without these words, the suspect is not reported.
    rough_finding: str = ""  # What is said instead if the dump cannot confirm the details.
    fix: str = ""
    # How unlikely it is: see `search.penalized`. A usual fault costs 1, and a rarer one a little
    # more, so that the usual one is named if both fit.
    cost: float = 1.0
    # The options with which a user says what is intended here. Without any, it is always a fault.
    stated_by: tuple[str, ...] = ()
    is_harmless: bool = False  # True if it only rounds or quantises what is intended.
    noise_source: str = ""  # If it imitates noise: what makes that noise.
    fault_alone: "Suspect | None" = None  # If it imitates a fault as well: that fault alone.
    is_solved: bool = False  # True if its numbers were solved for, and are not well known.
    # Variants that differ in a detail. They are tried only if this suspect fits well.
    list_nearby: "Callable[[], Iterable[Suspect]]" = tuple

    def without_noise(self) -> "Suspect":
        return (self.fault_alone or AS_GIVEN) if self.noise_source else self

    def without_details(self) -> "Suspect":
        return replace(self, finding=self.rough_finding) if self.rough_finding else self


# The port does what the baseline does. Each list of suspects starts with this.
AS_GIVEN = Suspect(cost=0)


def changes_of(suspects: Iterable[Suspect]) -> dict[str, Any]:
    return {name: value for suspect in suspects for name, value in suspect.changes.items()}


def edits_of(changes: Changes) -> list[Edit]:
    return [value for value in changes.values() if isinstance(value, Edit)]


def is_option_value(value: object) -> bool:
    """Tell whether a change can be written as a flag."""
    return not isinstance(value, Edit | WeightEdit)


def cost_of(suspects: Iterable[Suspect]) -> float:
    return sum(suspect.cost for suspect in suspects)


def imitates_noise(suspects: Iterable[Suspect]) -> bool:
    return any(suspect.noise_source for suspect in suspects)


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
