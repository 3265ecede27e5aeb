"""The ways in which a port may bring a photo to the size of its tensor."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple, get_args

from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, UNSTATED, Suspect, tidy_numbers
from rgbconv_cli.options.flags import numbers_text
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kinds import Letterbox
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.words import format_shape

# Where a crop or a letterboxed image lies. The first three are the centre: as torchvision rounds
# it, rounded down, and rounded up.
Anchor = Literal["centre", "floor", "ceiling", "corner"]

FRAMING_OPTIONS = ("resize", "crop", "letterbox")
# The shares of the shorter side that published models crop, likeliest first.
_USUAL_CROP_SHARES = (0.875, 1.0, 0.95, 0.9, 224 / 232)
_ZOOM_STEP = 1.02  # So small that one of the steps resembles the true zoom.
_MOST_ZOOM = 3
_MOST_SQUASHED_ZOOM = 1.5  # A port that squashes before it crops cuts off only a margin.
_MOST_EXTRA_PIXELS = 4  # How far from a good size its neighbours are sought.
_MOST_EXTRA_PIXELS_WITH_ROUNDINGS = 2
# What each unusual detail adds to the cost: while a framing is sought, and once it is a suspect.
_ODDITY_COST_IN_SEARCH = 0.25
_ODDITY_COST = 0.3


class Framing(NamedTuple):
    """A way to resize and then crop or pad, which can be applied to any size of tensor."""

    kind: Literal["given", "squash", "crop", "letterbox"] = "given"
    resized: Pair | None = None  # The size before a crop.
    anchor: Anchor = "centre"
    truncates: bool = False  # Whether a letterbox rounds the image's size down.

    @property
    def cost(self) -> float:
        if self.kind == "given":
            return 0
        oddities = [self.anchor != "centre", self.truncates]
        return 1 + _ODDITY_COST_IN_SEARCH * sum(oddities)

    def preparation(self, photo_size: Pair, size: Pair, given: Preparation) -> Preparation | None:
        """Return the settings that bring the photo to this size, or None if there are none."""
        if self.kind == "given":
            return given if given.framed(photo_size) == size else None
        if self.kind == "squash":
            return Preparation(resize=_resize_setting(photo_size, size))
        if self.kind == "letterbox":
            return self._anchored(self._letterboxed(photo_size, size), photo_size)
        assert self.resized
        if size[0] > self.resized[0] or size[1] > self.resized[1]:
            return None
        cropped = Preparation(resize=_resize_setting(photo_size, self.resized), crop=size)
        return self._anchored(cropped, photo_size)

    def _letterboxed(self, photo_size: Pair, size: Pair) -> Preparation:
        preparation = Preparation(letterbox=Letterbox(size))
        photo_height, photo_width = photo_size
        ratio = min(size[0] / photo_height, size[1] / photo_width)
        truncated = max(int(photo_height * ratio), 1), max(int(photo_width * ratio), 1)
        if self.truncates and truncated != preparation.resized(photo_size):
            return replace(preparation, resize=truncated)
        return preparation

    def _anchored(self, centred: Preparation, photo_size: Pair) -> Preparation | None:
        """Move a crop or a letterbox to the anchor. None if it neither crops nor pads."""
        resized_height, resized_width = centred.resized(photo_size)
        height, width = centred.framed(photo_size)
        spare_rows, spare_columns = abs(resized_height - height), abs(resized_width - width)
        if not spare_rows and not spare_columns:
            return None
        if self.anchor == "centre":
            return centred
        moved = replace(centred, offset=(self._offset(spare_rows), self._offset(spare_columns)))
        return centred if moved.corner(photo_size) == centred.corner(photo_size) else moved

    def _offset(self, spare_pixels: int) -> int:
        if self.anchor == "floor":
            return spare_pixels // 2
        if self.anchor == "ceiling":
            return spare_pixels - spare_pixels // 2
        return 0


class FrameGeometry(NamedTuple):
    """Which pixels a preparation shows, however its settings say so."""

    resized: Pair
    framed: Pair
    corner: Pair

    @classmethod
    def of(cls, preparation: Preparation, photo_size: Pair) -> "FrameGeometry":
        return cls(
            preparation.resized(photo_size),
            preparation.framed(photo_size),
            preparation.corner(photo_size),
        )


def usual_framings(photo_size: Pair, size: Pair) -> list[Framing]:
    """List the framings that published models and their ports use, likeliest first."""
    shorter_sides = [int(min(size) / share) for share in _USUAL_CROP_SHARES]
    return [
        Framing(),
        Framing("squash"),
        *(_crop_after_shorter_side(photo_size, side) for side in shorter_sides),
        Framing("letterbox"),
        Framing("crop", (shorter_sides[0], shorter_sides[0])),
        Framing("letterbox", anchor="corner"),
        Framing("crop", photo_size),
    ]


def commonest_framings(photo_size: Pair, size: Pair) -> list[Framing]:
    """List the few framings that are worth trying together with a rare fault."""
    shorter_sides = [int(min(size) / _USUAL_CROP_SHARES[0]), min(size)]
    crops = [_crop_after_shorter_side(photo_size, side) for side in shorter_sides]
    return [Framing("squash"), *crops, Framing("letterbox")]


def zoomed_framings(photo_size: Pair, size: Pair) -> Iterator[Framing]:
    """List centre crops at every zoom, in small steps."""
    height, width = size
    shortest = min(size)
    side = float(shortest)
    while side < _MOST_ZOOM * shortest:
        yield _crop_after_shorter_side(photo_size, round(side))
        if side < _MOST_SQUASHED_ZOOM * shortest:
            yield Framing("crop", (round(side * height / shortest), round(side * width / shortest)))
        side *= _ZOOM_STEP


def rounded_otherwise(framing: Framing, photo_size: Pair) -> list[Framing]:
    """List the same framing as scripts would make it that round its size and place differently."""
    if framing.kind == "letterbox":
        sized = [Framing("letterbox"), Framing("letterbox", truncates=True)]
    elif not framing.resized:
        return []
    elif _keeps_aspect(framing.resized, photo_size) and photo_size[0] != photo_size[1]:
        height, width = Preparation(resize=min(framing.resized)).resized(photo_size)
        is_tall = photo_size[0] > photo_size[1]
        rounded_up = (height + 1, width) if is_tall else (height, width + 1)
        sized = [Framing("crop", (height, width)), Framing("crop", rounded_up)]
    else:
        sized = [framing]
    return [other._replace(anchor=anchor) for anchor in get_args(Anchor) for other in sized]


def nearby_framings(framing: Framing, photo_size: Pair) -> Iterator[Framing]:
    """List the crops from an image that is a few pixels larger or smaller, nearest first."""
    if not framing.resized:
        return
    height, width = framing.resized
    for distance in range(1, _MOST_EXTRA_PIXELS + 1):
        for extra in (distance, -distance):
            if _keeps_aspect(framing.resized, photo_size):
                nearby = _crop_after_shorter_side(photo_size, max(min(height, width) + extra, 1))
            else:
                nearby = Framing("crop", (height + extra, width + extra))
            if distance > _MOST_EXTRA_PIXELS_WITH_ROUNDINGS:
                yield nearby
                continue
            # One more pixel moves the centre by half a pixel, so the rounding matters here.
            for rounded in rounded_otherwise(nearby, photo_size):
                if rounded.anchor in ("centre", "floor"):
                    yield rounded


def _crop_after_shorter_side(photo_size: Pair, shorter_side: int) -> Framing:
    return Framing("crop", Preparation(resize=shorter_side).resized(photo_size))


def _resize_setting(photo_size: Pair, resized: Pair) -> Pair | int | None:
    """Return the shortest setting that gives this size: none, the shorter side, or both sides."""
    if resized == photo_size:
        return None
    is_square = photo_size[0] == photo_size[1]
    if not is_square and Preparation(resize=min(resized)).resized(photo_size) == resized:
        return min(resized)
    return resized


def _keeps_aspect(resized: Pair, photo_size: Pair) -> bool:
    """Tell whether a resize keeps the photo's aspect ratio, to within a pixel."""
    height, width = resized
    photo_height, photo_width = photo_size
    return abs(height * photo_width - width * photo_height) <= max(photo_size)


def framing_suspect(
    wanted: Preparation, photo_size: Pair, given: Preparation, subjects_own: Preparation
) -> Suspect:
    """Make the suspect that frames the photo as `wanted` does.

    `given` is the baseline's preparation. `subjects_own` is that of the kernel or network alone,
    without the user's options.
    """
    is_same_frame = FrameGeometry.of(wanted, photo_size) == FrameGeometry.of(given, photo_size)
    if is_same_frame and wanted.letterbox == given.letterbox:
        return AS_GIVEN
    if any(getattr(given, name) for name in given.given.intersection(FRAMING_OPTIONS)):
        fix = f"Done right, {_describe_framing(given, photo_size)}."
    else:
        fix = "That is right only if the model was trained so."
    has_odd_resize = isinstance(wanted.resize, tuple) and bool(wanted.crop or wanted.letterbox)
    oddities = [wanted.offset is not None, has_odd_resize]
    return Suspect(
        changes=_framing_changes(wanted, photo_size, subjects_own),
        finding=_describe_framing(wanted, photo_size),
        fix=fix,
        cost=1 + _ODDITY_COST * sum(oddities),
        stated_by=FRAMING_OPTIONS,
    )


def _framing_changes(
    wanted: Preparation, photo_size: Pair, subjects_own: Preparation
) -> dict[str, Any]:
    """Take back the user's framing, and state only what the subject does not do by itself."""
    changes: dict[str, Any] = dict.fromkeys(["resize", "crop", "letterbox", "offset"], UNSTATED)
    if wanted.letterbox:  # It takes the place of the subject's own resize and crop.
        changes["letterbox"] = wanted.letterbox._replace(fill=tidy_numbers(wanted.letterbox.fill))
        changes["resize"] = wanted.resize or UNSTATED
        changes["crop"] = wanted.crop or UNSTATED
    else:
        if wanted.resize != subjects_own.resize:
            changes["resize"] = wanted.resize
        own_crop_cuts_nothing = subjects_own.crop == wanted.framed(photo_size)
        if wanted.crop != subjects_own.crop and not own_crop_cuts_nothing:
            changes["crop"] = wanted.crop
    if wanted.offset:
        changes["offset"] = wanted.offset
    if not (wanted.resize or wanted.letterbox):
        changes["resample"] = UNSTATED
    return changes


def _describe_framing(preparation: Preparation, photo_size: Pair) -> str:
    resized, framed, _ = FrameGeometry.of(preparation, photo_size)
    place = ""
    if preparation.offset:
        top, left = preparation.offset
        place = f"row {top}, column {left}"
    if preparation.letterbox:
        fill = numbers_text(tidy_numbers(preparation.letterbox.fill))
        words = f"it letterboxes to {format_shape(framed)}, filled with {fill}"
        return f"{words}, with the image at {place}" if place else words
    steps = []
    if isinstance(preparation.resize, int):
        steps.append(f"resizes the shorter side to {preparation.resize}")
    elif preparation.resize:
        verb = "resizes" if _keeps_aspect(resized, photo_size) else "squashes"
        steps.append(f"{verb} the image to {format_shape(resized)}")
    if preparation.crop:
        steps.append(f"crops {format_shape(framed)} from {place or 'the centre'}")
    return f"it {' and '.join(steps) or 'neither resizes nor crops'}"
