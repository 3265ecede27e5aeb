"""The catalogue of faults: the one place where a new kind of fault is added.

A kind is one line of `KINDS`, with a function that lists its suspects. One that changes pixels
needs nothing else, not even a flag: give its suspects an `Edit`. It is then sought in input
tensors, in a kernel's maps and in the layers of a network.
"""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.suspects import (
    buffers,
    colours,
    image,
    kernel,
    layers,
    noise,
    scaling,
    yuv,
)
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect


class Stage(Enum):
    """The part of a port in which a fault lies."""

    PIXELS = auto()  # Anything that turns the picture into another, before or after the resize.
    TENSOR = auto()  # The resampling, channel order, scaling and axes.
    WEIGHTS = auto()  # How a single kernel is read.
    SUMS = auto()  # What happens at that kernel's border, and to its sums.
    NETWORK = auto()  # What holds for all the layers of a network.


class Turn(Enum):
    """When the search comes to a fault in the pixels."""

    FIRST = auto()  # It is common, so it is tried in combination with every start.
    SECOND = auto()  # It may hide the photo, and it is tried if the usual starts fail.
    THIRD = auto()  # The same, but it is rare or has many suspects.
    LAST = auto()  # It leaves the photo recognisable, so it waits until the geometry is known.


class FaultKind(NamedTuple):
    """Suspects of which at most one can be true."""

    name: str
    stage: Stage
    list_suspects: Callable[[Baseline], list[Suspect]]  # Likeliest first.
    turn: Turn = Turn.SECOND
    needs: tuple[str, ...] = ()  # Without one of these kinds, this one only repeats another.


ORDER_KINDS = ("colour", "later order")  # These move values from one channel to another.
COLOUR_KINDS = (*ORDER_KINDS, "yuv")  # One matrix that is solved for can stand for them all.
_BUFFER_KINDS = ("photo's buffer", "turned buffer", "resized buffer")

# In the order in which a port takes the steps. Only the framing, the stride and the padding are
# not here, because their suspects follow from the size of the dump.
KINDS = [
    FaultKind("exif", Stage.PIXELS, image.exif_suspects, Turn.FIRST),
    FaultKind("background", Stage.PIXELS, image.background_suspects, Turn.FIRST),
    FaultKind("noise", Stage.PIXELS, noise.noise_suspects, Turn.LAST),
    FaultKind("yuv", Stage.PIXELS, yuv.yuv_suspects, Turn.LAST),
    FaultKind("colour", Stage.PIXELS, colours.colour_suspects, Turn.LAST),
    FaultKind("later noise", Stage.PIXELS, noise.later_noise_suspects, Turn.LAST, COLOUR_KINDS),
    FaultKind("photo's buffer", Stage.PIXELS, buffers.photo_buffer_suspects, Turn.THIRD),
    FaultKind("orientation", Stage.PIXELS, image.orientation_suspects),
    FaultKind(
        "turned buffer", Stage.PIXELS, buffers.turned_buffer_suspects, Turn.THIRD, ("orientation",)
    ),
    FaultKind("square", Stage.PIXELS, image.square_suspects, Turn.LAST),
    FaultKind("resized buffer", Stage.PIXELS, buffers.resized_buffer_suspects, Turn.THIRD),
    FaultKind("later order", Stage.PIXELS, colours.later_order_suspects, Turn.LAST, _BUFFER_KINDS),
    FaultKind("sign", Stage.PIXELS, buffers.sign_suspects),
    FaultKind("resampler", Stage.TENSOR, image.resampler_suspects),
    FaultKind("order", Stage.TENSOR, image.order_suspects),
    FaultKind("scaling", Stage.TENSOR, scaling.scaling_suspects),
    FaultKind("axes", Stage.TENSOR, image.axis_suspects),
    FaultKind("window", Stage.WEIGHTS, kernel.window_suspects),
    FaultKind("layout", Stage.WEIGHTS, kernel.layout_suspects),
    FaultKind("flip", Stage.WEIGHTS, kernel.flip_suspects),
    FaultKind("transposition", Stage.WEIGHTS, kernel.transposition_suspects),
    FaultKind("shift", Stage.WEIGHTS, kernel.shift_suspects),
    FaultKind("border", Stage.SUMS, kernel.border_suspects),
    FaultKind("bias", Stage.SUMS, kernel.bias_suspects),
    FaultKind("activation", Stage.SUMS, kernel.activation_suspects),
    FaultKind("same padding", Stage.NETWORK, layers.same_padding_suspects),
    FaultKind("eps", Stage.NETWORK, layers.eps_suspects),
]

Combination = tuple[Suspect, ...]  # One suspect for each kind of a table, in its order.


class SuspectTable(dict[str, list[Suspect]]):
    """The suspects of some kinds, by name. The first of each does what the baseline does."""

    @classmethod
    def of(cls, baseline: Baseline, *stages: Stage) -> "SuspectTable":
        """List the suspects of these stages that are possible with this image and subject."""
        table = cls()
        for kind in KINDS:
            if kind.stage in stages:
                suspects = kind.list_suspects(baseline)
                # A suspect that changes nothing puts the baseline's own way into words.
                names_the_baseline = bool(suspects) and not suspects[0].changes
                table[kind.name] = suspects if names_the_baseline else [AS_GIVEN, *suspects]
        return table

    @property
    def as_given(self) -> Combination:
        return tuple(suspects[0] for suspects in self.values())

    def by_kind(self, combination: Combination) -> dict[str, Suspect]:
        return dict(zip(self, combination, strict=True))

    def replaced(self, combination: Combination, kind: str, suspect: Suspect) -> Combination:
        return tuple((self.by_kind(combination) | {kind: suspect}).values())

    def alternatives(self, combination: Combination, kind: str) -> list[Combination]:
        """List the combination with each suspect of one kind. The baseline's comes first."""
        return [self.replaced(combination, kind, suspect) for suspect in self[kind]]

    def nearby(self, combination: Combination, kinds: Iterable[str]) -> Iterator[Combination]:
        """Yield the combination with each close variant of its suspects of these kinds."""
        suspects = self.by_kind(combination)
        for kind in kinds:
            for variant in suspects[kind].list_nearby():
                yield self.replaced(combination, kind, variant)

    def neighbours(self, combination: Combination, kinds: Iterable[str]) -> Iterator[Combination]:
        """Yield each single change in these kinds. The likeliest of every kind come first."""
        present = {kind for kind, suspect in self.by_kind(combination).items() if suspect.finding}
        useless = {kind.name for kind in KINDS if kind.needs and present.isdisjoint(kind.needs)}
        by_kind = [self.alternatives(combination, kind) for kind in kinds if kind not in useless]
        for place in range(max(map(len, by_kind), default=0)):
            for others in by_kind:
                if place < len(others) and others[place] != combination:
                    yield others[place]


def pixel_kinds(*turns: Turn) -> list[str]:
    """Name the kinds of fault in the pixels that are tried in these turns."""
    return [kind.name for kind in KINDS if kind.stage is Stage.PIXELS and kind.turn in turns]
