"""The ways in which a port may load an image, resample it and arrange its axes."""

from dataclasses import replace
from functools import partial

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.suspects.framing import FRAMING_OPTIONS
from rgbconv_cli.diagnosis.suspects.suspect import Edit, Suspect
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.picture import ORIENT_CODES, turn
from rgbconv_cli.images.resampling import keeps_fractions

_ORIENTATION_FINDINGS = {
    "mirror": "its image is mirrored, left to right",
    "upside-down": "its image is upside down: the rows are in reverse order",
    "90": "its image is rotated by 90° clockwise",
    "180": "its image is rotated by 180°",
    "270": "its image is rotated by 270° clockwise, which is 90° anticlockwise",
    None: "it neither mirrors nor rotates the image",
}
_ORIENTATION_COST = 1.1  # A photo that is not turned upright is the likelier cause.
# These pick pixels from the top left, so it matters whether a port turns before or after them.
_LOPSIDED_RESAMPLERS = ("opencv-nearest", "torch-nearest", "asymmetric")
USUAL_FILLS = (0, 114, 128, 127, 255)
_BACKGROUND_FINDINGS = {
    "drop": "it drops the alpha channel",
    "black": "it puts black behind transparency",
    "white": "it puts white behind transparency",
}
_GREY_FINDINGS = {
    "luma": "it makes the image grey, by its luma",
    "mean": "it makes the image grey, by the mean of its channels",
}
# Likeliest first.
_RESAMPLERS = {
    "opencv-linear": "bilinear and no antialiasing, as cv2.resize does by default",
    "bilinear": "Pillow's bilinear filter, as torchvision does",
    "bicubic": "Pillow's bicubic filter, its default",
    "opencv-area": "OpenCV's INTER_AREA",
    "opencv-cubic": "OpenCV's INTER_CUBIC",
    "opencv-nearest": "OpenCV's INTER_NEAREST",
    "nearest": "Pillow's nearest neighbour",
    "lanczos": "Pillow's Lanczos filter",
    "box": "Pillow's box filter",
    "hamming": "Pillow's Hamming filter",
    "opencv-lanczos": "OpenCV's INTER_LANCZOS4",
    "torch-bilinear": "antialiased bilinear on bytes, as torchvision does on uint8 tensors",
    "torch-bicubic": "antialiased bicubic on bytes, as torchvision does on uint8 tensors",
    "opencv-linear-float": "bilinear and no antialiasing, on floats (torch, TensorFlow, OpenCV)",
    "bilinear-float": "antialiased bilinear on floats, as torchvision does on tensors",
    "bicubic-float": "antialiased bicubic on floats, as torchvision does on tensors",
    "opencv-cubic-float": "bicubic and no antialiasing, on floats (torch, OpenCV)",
    "opencv-area-float": "OpenCV's INTER_AREA on floats",
    "align-corners": "bilinear and align_corners=True",
    "asymmetric": "bilinear and no half-pixel centres, as TensorFlow 1 does",
    "torch-nearest": "the nearest neighbour, as torch's interpolate does by default",
}
_REFINEMENT_COST = 2  # Resizing tensors is rarer than resizing pictures, and it differs little.
# Likeliest first. The costs differ only to settle a tie.
_AXIS_FAULTS = [
    Suspect(
        changes={"axes": "swapped"},
        finding="it swaps height and width",
        fix="Go from H×W×C to C×H×W with transpose(2, 0, 1), not with .T or swapaxes(0, 2).",
    ),
    Suspect(
        changes={"axes": "reshaped"},
        finding="it reshapes H×W×C to C×H×W, which scrambles the pixels",
        fix="Use transpose(2, 0, 1) or permute, not reshape or view.",
        cost=1.01,
    ),
    Suspect(
        changes={"axes": "reshaped-first"},
        finding="it reshapes H×W×C to C×H×W before it normalises, which scrambles the pixels",
        fix="Use transpose(2, 0, 1) or permute, not reshape or view.",
        cost=1.02,
    ),
    Suspect(
        changes={"axes": "reshaped-back"},
        finding="it reshapes C×H×W to H×W×C, which scrambles the pixels",
        fix="Use transpose(1, 2, 0) or permute, not reshape or view.",
        cost=1.03,
    ),
]


def exif_suspects(baseline: Baseline) -> list[Suspect]:
    if baseline.picture.orientation == ORIENT_CODES[baseline.request({}).reading.orient]:
        return []
    ignored = Suspect(
        changes={"ignore_orientation": True},
        finding="it does not turn the photo upright",
        fix="Apply the EXIF orientation first, as with ImageOps.exif_transpose.",
    )
    return [ignored]


def orientation_suspects(baseline: Baseline) -> list[Suspect]:
    intended = baseline.request({}).reading.orient
    fix = "Check the camera's rotation and mirroring, and whether its rows start at the top."
    suspects = [
        Suspect(changes={"orient": orient}, finding=finding, fix=fix, cost=_ORIENTATION_COST)
        for orient, finding in _ORIENTATION_FINDINGS.items()
        if orient != intended
    ]
    given = baseline.preparation({})
    if intended or given.resample not in _LOPSIDED_RESAMPLERS:
        return suspects
    for suspect in suspects.copy():
        edit = Edit(partial(_turned, suspect.changes["orient"]), is_after_resize=True)
        suspects.append(replace(suspect, changes={"turn": edit}))
    return suspects


def _turned(orient: str, pixels: Array) -> Array:
    """A turn that would change the picture's size is left out, since the framing fixes that."""
    turned = turn(pixels, ORIENT_CODES[orient])
    return turned if turned.shape == pixels.shape else pixels


def background_suspects(baseline: Baseline) -> list[Suspect]:
    if not baseline.picture.has_alpha:
        return []
    intended = baseline.preparation({}).alpha or "white"
    fix = "Drop the alpha channel." if intended == "drop" else f"Lay the image over {intended}."
    return [
        Suspect(changes={"alpha": background}, finding=finding, fix=fix, stated_by=("alpha",))
        for background, finding in _BACKGROUND_FINDINGS.items()
        if background != intended
    ]


def square_suspects(baseline: Baseline) -> list[Suspect]:
    """Suspect that the photo is made square first. A crop or a letterbox comes after the resize."""
    _, height, width = baseline.picture.shape
    if height == width or not baseline.has_plain_bytes:
        return []
    cropped = "it crops a square from the centre before it resizes"
    # If the margins cannot be equal, either may be the wider one.
    edits = [(cropped, partial(_cropped_to_square, extra)) for extra in {0, (height - width) % 2}]
    for fill in USUAL_FILLS:
        finding = f"it pads the photo to a square, filled with {fill}, before it resizes"
        edits.append((finding, partial(_padded_to_square, fill, is_centred=True)))
        in_corner = partial(_padded_to_square, fill, is_centred=False)
        edits.append((f"{finding}; the photo is in the corner", in_corner))
    fix = "That is right only if the model was trained so."
    return [
        Suspect(changes={"square": Edit(edit)}, finding=finding, fix=fix, stated_by=FRAMING_OPTIONS)
        for finding, edit in edits
    ]


def _cropped_to_square(extra: int, pixels: Array) -> Array:
    height, width, _ = pixels.shape
    side = min(height, width)
    top, left = (height - side + extra) // 2, (width - side + extra) // 2
    return np.ascontiguousarray(pixels[top : top + side, left : left + side])


def _padded_to_square(fill: int, pixels: Array, *, is_centred: bool) -> Array:
    height, width, channels = pixels.shape
    side = max(height, width)
    top, left = ((side - height) // 2, (side - width) // 2) if is_centred else (0, 0)
    square = np.full((side, side, channels), fill, pixels.dtype)
    square[top : top + height, left : left + width] = pixels
    return square


def grey_suspects(baseline: Baseline) -> list[Suspect]:
    if baseline.picture.shape[0] != 3:
        return []
    intended = baseline.preparation({}).gray
    fix = f"Make it grey by its {intended}." if intended else "Load it in colour."
    return [
        Suspect(changes={"gray": method}, finding=finding, fix=fix, stated_by=("gray",))
        for method, finding in _GREY_FINDINGS.items()
        if method != intended
    ]


def order_suspects(baseline: Baseline) -> list[Suspect]:
    """Suspect BGR where RGB is intended, and the reverse."""
    given = baseline.preparation({})
    if baseline.picture.shape[0] != 3 or given.gray:
        return []
    order, finding = "bgr", "it loads the image as BGR, as cv2.imread does"
    if given.channel_order == "bgr":
        order, finding = "rgb", "it loads the image as RGB"
    other_order = Suspect(
        changes={"channel_order": order},
        finding=finding,
        fix="Swap red and blue after loading, as cv2.cvtColor(image, cv2.COLOR_BGR2RGB) does.",
        stated_by=("channel_order",),
    )
    return [other_order]


def resampler_suspects(baseline: Baseline) -> list[Suspect]:
    given = baseline.preparation({})
    if "resample" in given.given:
        fix = f"Resize with {_RESAMPLERS[given.resample]}."
    else:
        fix = "That is right only if the model was trained with this library and filter."

    def suspect(method: str) -> Suspect:
        return Suspect(
            changes={} if method == given.resample else {"resample": method},
            finding=f"it resizes with {_RESAMPLERS[method]}",
            fix=fix,
            cost=_REFINEMENT_COST if is_refinement(method) else 1,
            stated_by=("resample",),
        )

    others = [suspect(method) for method in _RESAMPLERS if method != given.resample]
    if given.resize or given.letterbox:
        return others
    # If the baseline does not resize, even its default filter is news to the user.
    return [suspect(given.resample), *others]


def is_refinement(method: str) -> bool:
    """Tell whether a resampler is a rarer relative of one of Pillow's or OpenCV's on bytes."""
    return keeps_fractions(method) or method.startswith("torch-")


def axis_suspects(baseline: Baseline) -> list[Suspect]:
    return [] if baseline.preparation({}).axes else _AXIS_FAULTS
