"""The ways in which a port may load an image, resample it and arrange its axes."""

from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.resampling import keeps_fractions
from rgbconv_cli.options.image import Preparation

_UPRIGHT = 1  # The EXIF orientation of a photo that needs no turning.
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
    "opencv-linear-float": "bilinear and no antialiasing, on floats (torch, TensorFlow, OpenCV)",
    "bilinear-float": "antialiased bilinear on floats, as torchvision does on tensors",
    "bicubic-float": "antialiased bicubic on floats, as torchvision does on tensors",
    "opencv-cubic-float": "bicubic and no antialiasing, on floats (torch, OpenCV)",
    "opencv-area-float": "OpenCV's INTER_AREA on floats",
    "align-corners": "bilinear and align_corners=True",
    "asymmetric": "bilinear and no half-pixel centres, as TensorFlow 1 does",
    "torch-nearest": "the nearest neighbour, as torch's interpolate does by default",
}
_FLOAT_RESAMPLER_COST = 2  # Resizing floats is rare, and it differs little from resizing bytes.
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


def loading_suspects(picture: Picture, given: Preparation) -> dict[str, list[Suspect]]:
    """List the suspects for each step that comes before any resizing, in the order of the steps.

    A kind of fault that is added here is tried on input tensors, kernels and networks alike.
    """
    return {
        "orientation": _orientations(picture),
        "background": _backgrounds(picture, given),
    }


def _orientations(picture: Picture) -> list[Suspect]:
    if picture.orientation == _UPRIGHT:
        return [AS_GIVEN]
    ignored = Suspect(
        changes={"ignore_orientation": True},
        finding="it does not turn the photo upright",
        fix="Apply the EXIF orientation first, as with ImageOps.exif_transpose.",
    )
    return [AS_GIVEN, ignored]


def _backgrounds(picture: Picture, given: Preparation) -> list[Suspect]:
    if not picture.has_alpha:
        return [AS_GIVEN]
    intended = given.alpha or "white"
    fix = "Drop the alpha channel." if intended == "drop" else f"Lay the image over {intended}."
    others = [
        Suspect(changes={"alpha": background}, finding=finding, fix=fix)
        for background, finding in _BACKGROUND_FINDINGS.items()
        if background != intended
    ]
    return [AS_GIVEN, *others]


def grey_suspects(picture: Picture, given: Preparation) -> list[Suspect]:
    if picture.shape[0] != 3:
        return [AS_GIVEN]
    fix = f"Make it grey by its {given.gray}." if given.gray else "Load it in colour."
    others = [
        Suspect(changes={"gray": method}, finding=finding, fix=fix)
        for method, finding in _GREY_FINDINGS.items()
        if method != given.gray
    ]
    return [AS_GIVEN, *others]


def other_channel_order(given: Preparation) -> Suspect:
    """Suspect BGR where RGB is intended, and the reverse."""
    fix = "Swap red and blue after loading, as cv2.cvtColor(image, cv2.COLOR_BGR2RGB) does."
    if given.channel_order == "bgr":
        finding = "it loads the image as RGB"
        return Suspect(changes={"channel_order": "rgb"}, finding=finding, fix=fix)
    finding = "it loads the image as BGR, as cv2.imread does"
    return Suspect(changes={"channel_order": "bgr"}, finding=finding, fix=fix)


def resampler_suspects(given: Preparation) -> list[Suspect]:
    """List the resampling filters. The first is the baseline's, which needs no flag."""
    if "resample" in given.given:
        fix = f"Resize with {_RESAMPLERS[given.resample]}."
    else:
        fix = "That is right only if the model was trained with this library and filter."
    others = [
        Suspect(
            changes={"resample": method},
            finding=f"it resizes with {description}",
            fix=fix,
            cost=_FLOAT_RESAMPLER_COST if keeps_fractions(method) else 1,
        )
        for method, description in _RESAMPLERS.items()
        if method != given.resample
    ]
    if given.resize or given.letterbox:
        return [AS_GIVEN, *others]
    # If the baseline does not resize, even its default filter is news to the user.
    return [Suspect(finding=f"it resizes with {_RESAMPLERS[given.resample]}", fix=fix), *others]


def axis_suspects(given: Preparation) -> list[Suspect]:
    return [AS_GIVEN] if given.axes else [AS_GIVEN, *_AXIS_FAULTS]
