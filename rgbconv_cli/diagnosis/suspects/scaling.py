"""The ways in which a port may scale its values: the well-known ones, and any other in words."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect, tidy_numbers
from rgbconv_cli.options.flags import numbers_text
from rgbconv_cli.options.image import Preparation


class Scaling(NamedTuple):
    """How pixels become a tensor's values: (pixel in the range `values` - mean) / std."""

    values: str
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)

    @classmethod
    def of(cls, preparation: Preparation) -> "Scaling":
        return cls(preparation.values, preparation.mean or (0,), preparation.std or (1,))

    @property
    def is_shared(self) -> bool:
        """True if all channels have the same mean and the same std."""
        return len(set(self.mean)) == len(set(self.std)) == 1


class _KnownScaling(NamedTuple):
    scaling: Scaling
    finding: str
    cost: float


_PUBLISHED = {
    "ImageNet's": Scaling("unit", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "CLIP's": Scaling(
        "unit", (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
    ),
}
_CAFFE_MEAN = (103.939, 116.779, 123.68)  # Blue first.
_COMMON = [
    _KnownScaling(Scaling("unit"), "it takes plain values in 0..1", 0.8),
    _KnownScaling(Scaling("byte"), "it takes values in 0..255", 0.8),
    _KnownScaling(Scaling("unit", (0.5,), (0.5,)), "it scales values to -1..1", 1),
    _KnownScaling(Scaling("byte", (127.5,), (128,)), "it takes (pixel - 127.5) / 128", 1.1),
    _KnownScaling(Scaling("byte", (128,), (128,)), "it takes (pixel - 128) / 128", 1.1),
    _KnownScaling(Scaling("unit", std=(255,)), "it divides by 255 twice", 1.1),
    _KnownScaling(Scaling("byte", _CAFFE_MEAN), "it takes 0..255 less Caffe's mean", 1),
    _KnownScaling(
        Scaling("byte", _CAFFE_MEAN[::-1]),
        "it takes 0..255 less Caffe's mean, listed red first",
        1.1,
    ),
]
_RANGE_NAMES = {"unit": "0..1", "byte": "0..255", "raw": "the stored numbers"}
# A std below the first was surely meant for 0..1, and one above the second for 0..255.
_LARGEST_UNIT_STD = 1
_SMALLEST_BYTE_STD = 10


def scaling_suspects(baseline: Baseline) -> list[Suspect]:
    """List the well-known scalings, and the usual mistakes with them."""
    picture, given = baseline.picture, baseline.preparation({})
    intended = Scaling.of(given)
    known = list(_COMMON)
    if picture.white not in (None, 1, 255):
        known.append(_KnownScaling(Scaling("raw"), "it takes the stored numbers unscaled", 1))
    for owner, scaling in _PUBLISHED.items():
        known += _with_usual_mistakes(scaling, owner)
    if given.mean or given.std:
        known += _with_usual_mistakes(intended, "the right")
    suspects = {intended: AS_GIVEN}
    for scaling, finding, cost in known:
        if scaling not in suspects:
            suspect = scaling_suspect(scaling, given, finding, cost)
            rough_finding = f"{finding}; or it scales the values in a similar way"
            suspects[scaling] = replace(suspect, rough_finding=rough_finding)
    return list(suspects.values())


def _with_usual_mistakes(right: Scaling, owner: str) -> Iterator[_KnownScaling]:
    values, mean, std = right
    uses = f"it normalises with {owner} mean and std"
    yield _KnownScaling(right, uses, 1)
    yield _KnownScaling(Scaling(values, mean[::-1], std[::-1]), f"{uses}, listed in reverse", 1.1)
    finding = f"it subtracts {owner} mean, but does not divide by the std"
    yield _KnownScaling(Scaling(values, mean), finding, 1.2)
    finding = f"it divides by {owner} std, but does not subtract the mean"
    yield _KnownScaling(Scaling(values, std=std), finding, 1.2)
    if min(mean) > 0:
        yield _KnownScaling(Scaling(values, std, mean), f"{uses}, but has the two swapped", 1.2)
    if values == "unit":
        finding = f"{uses}, but on 0..255: the division by 255 is missing"
        yield _KnownScaling(Scaling("byte", mean, std), finding, 1.1)
        divided_twice = Scaling("unit", _times_255(mean), _times_255(std))
        yield _KnownScaling(divided_twice, f"{uses}, but divides by 255 twice", 1.2)
    else:
        yield _KnownScaling(Scaling("unit", mean, std), f"{uses}, but divides by 255 first", 1.1)


def _times_255(numbers: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(255 * number for number in numbers)


def scaling_suspect(scaling: Scaling, given: Preparation, finding: str, cost: float) -> Suspect:
    """Make the suspect that changes the baseline's scaling to this one."""
    changes: dict[str, Any] = {}
    if scaling.values != given.values:
        changes["values"] = scaling.values
    for name, numbers, given_numbers, neutral in [
        ("mean", scaling.mean, given.mean, 0),
        ("std", scaling.std, given.std, 1),
    ]:
        if set(numbers) == {neutral}:
            if given_numbers:
                changes[name] = None
        elif numbers != given_numbers:
            changes[name] = tidy_numbers(numbers)
    if given.states_values:
        fix = f"Done right, {describe_scaling(Scaling.of(given))}."
    else:
        fix = "That is right only if the weights expect it."
    stated_by = ("values", "mean", "std")
    return Suspect(changes=changes, finding=finding, fix=fix, cost=cost, stated_by=stated_by)


def describe_scaling(scaling: Scaling) -> str:
    """Put any scaling into words.

    >>> describe_scaling(Scaling("unit", (0.5,), (0.25,)))
    'it takes 0..1, subtracts a mean of 0.5 and divides by a std of 0.25'
    """
    values, mean, std = scaling
    steps = [f"takes {_RANGE_NAMES[values]}"]
    if any(mean):
        steps.append(f"subtracts a mean of {numbers_text(tidy_numbers(mean))}")
    if set(std) != {1}:
        steps.append(f"divides by a std of {numbers_text(tidy_numbers(std))}")
    *first_steps, last_step = steps
    words = f"it {', '.join(first_steps)} and {last_step}" if first_steps else f"it {last_step}"
    if values == "byte" and max(std) < _LARGEST_UNIT_STD:
        return f"{words}, as if a division by 255 were missing"
    if values == "unit" and min(std) > _SMALLEST_BYTE_STD:
        return f"{words}, as if it divided by 255 twice"
    return words
