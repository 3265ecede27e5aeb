"""The ways in which a port may bring a photo to the size of its tensor."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from rgbconv_cli.diagnosis.suspects import AS_GIVEN, Suspect
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kinds import Letterbox
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.words import format_shape

# The shares of the shorter side that published models crop.
_USUAL_SHARES = (0.875, 1.0, 0.95, 0.9, 224 / 232)
_ZOOM_STEP, _MOST_ZOOM = 1.02, 3
_ANCHORS = ("centre", "floor", "ceiling", "corner")


class Framing(NamedTuple):
    kind: Literal["given", "squash", "crop", "box"] = "given"
    resized: Pair = (0, 0)  # Before a crop.
    anchor: str = "centre"
    truncates: bool = False  # Whether a letterbox rounds the image's size down.

    @property
    def cost(self) -> float:
        oddities = [self.anchor != "centre", self.truncates]
        return 0 if self.kind == "given" else 1 + oddities.count(True) / 4

    def preparation(self, photo: Pair, size: Pair, given: Preparation) -> Preparation | None:
        """None if it cannot give that size."""
        if self.kind == "given":
            return given if given.framed(photo) == size else None
        if self.kind == "squash":
            return Preparation(resize=None if size == photo else _shortly(photo, size))
        if self.kind == "box":
            how = Preparation(letterbox=Letterbox(size))
            ratio = min(size[0] / photo[0], size[1] / photo[1])
            smaller = max(int(photo[0] * ratio), 1), max(int(photo[1] * ratio), 1)
            if self.truncates and smaller != how.resized(photo):
                how = replace(how, resize=smaller)
        elif size[0] <= self.resized[0] and size[1] <= self.resized[1]:
            resize = None if self.resized == photo else _shortly(photo, self.resized)
            how = Preparation(resize=resize, crop=size)
        else:
            return None
        spare = [abs(a - b) for a, b in zip(how.resized(photo), size, strict=True)]
        if not any(spare):
            return None
        top, left = ({"floor": n // 2, "ceiling": n - n // 2}.get(self.anchor, 0) for n in spare)
        moved = replace(how, offset=(top, left))
        return how if self.anchor == "centre" or moved.corner(photo) == how.corner(photo) else moved


def _shortly(photo: Pair, resized: Pair) -> Pair | int:
    is_shorter_side = Preparation(resize=min(resized)).resized(photo) == resized
    return min(resized) if is_shorter_side and photo[0] != photo[1] else resized


def _cropping(photo: Pair, shorter: int) -> Framing:
    return Framing("crop", Preparation(resize=shorter).resized(photo))


def usual(photo: Pair, size: Pair) -> list[Framing]:
    """Likeliest first."""
    shorter = [int(min(size) / share) for share in _USUAL_SHARES]
    return [
        Framing(),
        Framing("squash"),
        *(_cropping(photo, side) for side in shorter),
        Framing("box"),
        Framing("crop", (shorter[0], shorter[0])),
        Framing("box", anchor="corner"),
        Framing("crop", photo),
    ]


def zooms(photo: Pair, size: Pair) -> Iterator[Framing]:
    """Crops of any size, in steps so small that one of them resembles the true one."""
    side = float(min(size))
    while side < _MOST_ZOOM * min(size):
        yield _cropping(photo, round(side))
        if side < 1.5 * min(size):
            yield Framing(
                "crop", (round(side * size[0] / min(size)), round(side * size[1] / min(size)))
            )
        side *= _ZOOM_STEP


def roundings(framing: Framing, photo: Pair) -> list[Framing]:
    """The same framing, by a script that rounds in another way."""
    sizes = []
    if framing.kind == "box":
        sizes = [Framing("box"), Framing("box", truncates=True)]
    elif framing.kind == "crop":
        sizes = [framing]
        if _keeps_shape(framing.resized, photo) and photo[0] != photo[1]:
            height, width = _cropping(photo, min(framing.resized)).resized
            longer = (height + 1, width) if photo[0] > photo[1] else (height, width + 1)
            sizes = [Framing("crop", (height, width)), Framing("crop", longer)]
    return [one._replace(anchor=anchor) for anchor in _ANCHORS for one in sizes]


def _keeps_shape(resized: Pair, photo: Pair) -> bool:
    return abs(resized[0] * photo[1] - resized[1] * photo[0]) <= max(photo)


def neighbours(framing: Framing, photo: Pair) -> Iterator[Framing]:
    """A pixel more moves the centre by half of one, so the roundings are tried with it."""
    if framing.kind != "crop":
        return
    height, width = framing.resized
    for more in (1, -1, 2, -2, 3, -3, 4, -4):
        near = _cropping(photo, max(min(height, width) + more, 1))
        if not _keeps_shape(framing.resized, photo):
            near = Framing("crop", (height + more, width + more))
        yield from (
            [one for one in roundings(near, photo) if one.anchor in ("centre", "floor")]
            if abs(more) < 3
            else [near]
        )


def geometry(how: Preparation, photo: Pair) -> tuple[Pair, Pair, Pair]:
    return how.resized(photo), how.framed(photo), how.corner(photo)


def as_suspect(how: Preparation, photo: Pair, given: Preparation, own: Preparation) -> Suspect:
    """`given` is what the user asked for, and `own` what the kernel or network does unasked."""
    if geometry(how, photo) == geometry(given, photo) and how.letterbox == given.letterbox:
        return AS_GIVEN
    flags: dict[str, str | None] = {}
    for name, value in (("resize", how.resize), ("crop", how.crop)):
        if value:
            text = None if value == getattr(own, name) and not how.letterbox else _size_text(value)
        else:
            is_idle = how.letterbox or (name == "crop" and own.crop == how.framed(photo))
            text = "none" if getattr(own, name) and not is_idle else None
        flags[name] = text
    box = how.letterbox
    flags["letterbox"] = box and f"{_size_text(box.size)}:{fill_text(box.fill)}"
    flags["offset"] = how.offset and ",".join(map(str, how.offset))
    if not (how.resize or box):
        flags["resample"] = None
    fix = "That is right only if the model was trained so."
    if any(getattr(given, name) for name in given.given & {"resize", "crop", "letterbox"}):
        fix = f"Done right, {_words(given, photo)}."
    oddities = [how.offset, isinstance(how.resize, tuple) and (how.crop or box)]
    cost = 1 + sum(0.3 for oddity in oddities if oddity)
    return Suspect(flags=flags, words=_words(how, photo), fix=fix, cost=cost)


def fill_text(fill: tuple[float, ...]) -> str:
    return ",".join(f"{one:.9g}" for one in fill)


def _size_text(size: Pair | int) -> str:
    return str(size) if isinstance(size, int) else f"{size[0]}x{size[1]}"


def _words(how: Preparation, photo: Pair) -> str:
    resized, size, _ = geometry(how, photo)
    place = how.offset and f"row {how.offset[0]}, column {how.offset[1]}"
    if how.letterbox:
        placed = f", with the image at {place}" if place else ""
        fill = fill_text(how.letterbox.fill)
        return f"it letterboxes to {format_shape(size)}, filled with {fill}{placed}"
    steps = []
    if isinstance(how.resize, int):
        steps.append(f"resizes the shorter side to {how.resize}")
    elif how.resize:
        verb = "resizes" if _keeps_shape(resized, photo) else "squashes"
        steps.append(f"{verb} the image to {format_shape(resized)}")
    if how.crop:
        steps.append(f"crops {format_shape(size)} from {place or 'the centre'}")
    return f"it {' and '.join(steps) or 'neither resizes nor crops'}"
