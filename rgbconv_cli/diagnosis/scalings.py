"""The ways in which a port may scale its values: the well-known ones, and any other in words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rgbconv_cli.diagnosis.suspects import AS_GIVEN, Suspect
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.options.image import Preparation

Numbers = Sequence[float]


class Scaling(NamedTuple):
    values: str
    mean: Numbers = (0,)
    std: Numbers = (1,)


_KNOWN = {
    "ImageNet's": Scaling("unit", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "CLIP's": Scaling(
        "unit", (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
    ),
}
_CAFFE = (103.939, 116.779, 123.68)
_MISSING = "on 0..255: the division by 255 is missing"


def well_known(picture: Picture, how: Preparation) -> list[Suspect]:
    given = Scaling(how.values, how.mean or (0,), how.std or (1,))
    found = [
        (Scaling("unit"), "it takes plain values in 0..1", 0.8),
        (Scaling("byte"), "it takes values in 0..255", 0.8),
        (Scaling("unit", (0.5,), (0.5,)), "it scales values to -1..1", 1),
        (Scaling("unit", std=(255,)), "it divides by 255 twice", 1.1),
        (Scaling("byte", _CAFFE), "it takes 0..255 less Caffe's mean", 1),
        (Scaling("byte", _CAFFE[::-1]), "it takes 0..255 less Caffe's mean, listed red first", 1.1),
    ]
    if picture.white not in (None, 1, 255):
        found.append((Scaling("raw"), "it takes the stored numbers unscaled", 1))
    for name, known in _KNOWN.items():
        found += _slips(known, f"{name} mean and std")
    if how.mean or how.std:
        found += _slips(given, "the right mean and std")
    suspects = {given: AS_GIVEN}
    for scaling, words, cost in found:
        suspects.setdefault(scaling, as_suspect(scaling, how, words, cost))
    return list(suspects.values())


def _slips(right: Scaling, name: str) -> Iterator[tuple[Scaling, str, float]]:
    values, mean, std = right
    uses = f"it normalises with {name}"
    yield right, uses, 1
    yield Scaling(values, mean[::-1], std[::-1]), f"{uses}, listed in reverse", 1.1
    yield Scaling(values, mean), f"it subtracts the mean of {name}, but does not divide", 1.2
    if min(mean) > 0:
        yield Scaling(values, std, mean), f"{uses}, but has the two swapped", 1.2
    if values == "unit":
        yield Scaling("byte", mean, std), f"{uses}, but {_MISSING}", 1.1
        yield _in_bytes(right)._replace(values="unit"), f"{uses}, but divides by 255 twice", 1.2
    else:
        yield Scaling("unit", mean, std), f"{uses}, but divides by 255 first", 1.1


def _in_bytes(unit: Scaling) -> Scaling:
    return Scaling("byte", *(tuple(255 * one for one in some) for some in unit[1:]))


def as_suspect(scaling: Scaling, given: Preparation, words: str, cost: float) -> Suspect:
    flags = {} if scaling.values == given.values else {"values": scaling.values}
    for name, idle in (("mean", 0), ("std", 1)):
        numbers, present = getattr(scaling, name), getattr(given, name)
        if set(numbers) == {idle}:
            flags |= {name: "none"} if present else {}
        elif tuple(numbers) != present:
            flags[name] = text(numbers)
    fix = "That is right only if the weights expect it."
    if given.states_values:
        right = Scaling(given.values, given.mean or (0,), given.std or (1,))
        fix = f"Done right, {described(right)}."
    return Suspect(flags=flags, words=words, fix=fix, cost=cost)


def described(scaling: Scaling) -> str:
    values, mean, std = scaling
    steps = ["takes " + {"unit": "0..1", "byte": "0..255", "raw": "the stored numbers"}[values]]
    if any(mean):
        steps.append(f"subtracts a mean of {text(mean)}")
    if set(std) != {1}:
        steps.append(f"divides by a std of {text(std)}")
    words = f"it {', '.join(steps[:-1])} and {steps[-1]}" if steps[1:] else f"it {steps[0]}"
    if values == "byte" and max(std) < 1:
        return f"{words}, as if a division by 255 were missing"
    if values == "unit" and min(std) > 10:
        return f"{words}, as if it divided by 255 twice"
    return words


def text(numbers: Numbers) -> str:
    """
    >>> text([0.5, 0.5, 0.5]), text([1, -0.0, 2.25])
    ('0.5', '1,0,2.25')
    """
    return ",".join(
        f"{one + 0.0:.9g}" for one in (numbers[:1] if len(set(numbers)) == 1 else numbers)
    )
