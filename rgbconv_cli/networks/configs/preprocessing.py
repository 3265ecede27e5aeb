"""The preprocessing that a config describes, as far as rgbconv can follow it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

Keys = dict[str, Any]


class CannotFollowError(Exception):
    """A config asks for a step that rgbconv does not know. The message names that step."""


class Preprocessing(NamedTuple):
    """Options of `Preparation`, in two parts. A part that cannot be followed is None."""

    size: Keys | None  # How the image is resized and cropped.
    values: Keys | None  # How its values are scaled and ordered.
    obstacle: str = ""  # What in the config rgbconv cannot follow.
    crop_rounds_down: bool = False


def normalisation(means: Sequence[float], stds: Sequence[float]) -> Keys:
    """Return the options that subtract these means from 0..1 and divide by these stds."""
    if not any(means) and set(stds) == {1}:
        return {"mean": "none", "std": "none"}
    return {"mean": list(means), "std": list(stds)}
