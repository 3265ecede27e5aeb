"""The ways in which a port may differ, each with its flags, its words and its fix."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import get_args

from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.resampling import keeps_fractions
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kernel import LAYOUTS, ConvSpec
from rgbconv_cli.planning.geometry import Border
from rgbconv_cli.planning.layers import Conv

Flags = Mapping[str, str | bool | None]  # None takes back a flag of the user's.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Suspect:
    flags: Flags
    words: str = ""  # Without any, it is no finding.
    fix: str = ""
    # Each unit must cut the error by a clear share. The rarer of two faults costs a little more.
    cost: float = 1.0


AS_GIVEN = Suspect(flags={}, cost=0)

_BORDERS = {
    "zeros": "it pads with zeros",
    "replicate": "it pads by repeating the edge pixel (OpenCV's REPLICATE, SciPy's nearest)",
    "reflect": "it pads by mirroring about the edge pixel (OpenCV's default, SciPy's mirror)",
    "symmetric": "it pads by mirroring with the edge pixel (OpenCV's REFLECT, SciPy's reflect)",
    "circular": "it pads by wrapping around",
}
ENDINGS = {
    "none": "it applies no activation",
    "relu": "it applies ReLU, or in another way cuts values off at 0",
    "abs": "it takes the absolute value",
    "uint8": "it rounds and clips the result to uint8",
    "uint8_floor": "it clips the result to uint8, dropping fractions",
    "clip": "it clips the result to 0..255",
    "clip:0:1": "it clips the result to 0..1",
    "clip:0:6": "it applies ReLU6",
}
# These are tried only where the values point to them, so most are likelier than a ReLU.
_ENDING_COSTS = {"uint8": 0.8, "uint8_floor": 1.5, "clip": 0.9, "clip:0:1": 0.9, "clip:0:6": 0.9}
_BACKGROUNDS = {
    "drop": "it drops the alpha channel",
    "black": "it puts black behind transparency",
    "white": "it puts white behind transparency",
}
_AXES = {
    "swapped": (
        "it swaps height and width",
        "Go from H×W×C to C×H×W with transpose(2, 0, 1), not with .T or swapaxes(0, 2).",
    ),
    "reshaped": (
        "it reshapes H×W×C to C×H×W, which scrambles the pixels",
        "Use transpose(2, 0, 1) or permute, not reshape or view.",
    ),
    "reshaped-first": (
        "it reshapes H×W×C to C×H×W before it normalises, which scrambles the pixels",
        "Use transpose(2, 0, 1) or permute, not reshape or view.",
    ),
    "reshaped-back": (
        "it reshapes C×H×W to H×W×C, which scrambles the pixels",
        "Use transpose(1, 2, 0) or permute, not reshape or view.",
    ),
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


def flags_of(suspects: Iterable[Suspect]) -> dict[str, str | bool | None]:
    return {name: value for suspect in suspects for name, value in suspect.flags.items()}


def cost_of(suspects: Iterable[Suspect]) -> float:
    return sum(suspect.cost for suspect in suspects)


def orientations(picture: Picture) -> list[Suspect]:
    ignored = Suspect(
        flags={"ignore_orientation": True},
        words="it does not turn the photo upright",
        fix="Apply the EXIF orientation first, as with ImageOps.exif_transpose.",
    )
    return [AS_GIVEN] if picture.orientation == 1 else [AS_GIVEN, ignored]


def backgrounds(picture: Picture, how: Preparation) -> list[Suspect]:
    right = how.alpha or "white"
    fix = "Drop the alpha channel." if right == "drop" else f"Lay the image over {right}."
    others = (
        Suspect(flags={"alpha": name}, words=words, fix=fix)
        for name, words in _BACKGROUNDS.items()
        if picture.has_alpha and name != right
    )
    return [AS_GIVEN, *others]


def greys(picture: Picture, how: Preparation) -> list[Suspect]:
    fix = f"Make it grey by its {how.gray}." if how.gray else "Load it in colour."
    others = (
        Suspect(flags={"gray": name}, words=f"it makes the image grey, by {words}", fix=fix)
        for name, words in (("luma", "its luma"), ("mean", "the mean of its channels"))
        if picture.shape[0] == 3 and name != how.gray
    )
    return [AS_GIVEN, *others]


def other_order(how: Preparation) -> Suspect:
    fix = "Swap red and blue after loading, as cv2.cvtColor(image, cv2.COLOR_BGR2RGB) does."
    if how.channel_order == "bgr":
        return Suspect(flags={"channel_order": "rgb"}, words="it loads the image as RGB", fix=fix)
    words = "it loads the image as BGR, as cv2.imread does"
    return Suspect(flags={"channel_order": "bgr"}, words=words, fix=fix)


def resamplers(how: Preparation) -> list[Suspect]:
    """The first is the one that needs no flag."""
    resizes = bool(how.resize or how.letterbox)
    fix = f"Resize with {_RESAMPLERS[how.resample]}."
    if "resample" not in how.given:
        fix = "That is right only if the model was trained with this library and filter."
    found = {
        name: Suspect(
            flags={"resample": name},
            words=f"it resizes with {words}",
            fix=fix,
            cost=2 if keeps_fractions(name) else 1,
        )
        for name, words in _RESAMPLERS.items()
    }
    own = found.pop(how.resample)
    return [AS_GIVEN if resizes else Suspect(flags={}, words=own.words, fix=fix), *found.values()]


def axes(how: Preparation) -> list[Suspect]:
    others = (
        Suspect(flags={"axes": name}, words=words, fix=fix, cost=1 + index / 100)
        for index, (name, (words, fix)) in enumerate(_AXES.items())
        if not how.axes
    )
    return [AS_GIVEN, *others]


def arrangements(spec: ConvSpec) -> list[tuple[Suspect, ...]]:
    """The weights' layout, and whether they are flipped or transposed; simplest first."""
    assert spec.weights is not None
    layouts = [name for name, axes in LAYOUTS.items() if len(axes) == spec.weights.ndim]
    own = spec.layout or (layouts[0] if layouts else "")
    reread = [
        Suspect(
            flags={"layout": name},
            words=f"it reads the weights' axes as {name}",
            fix=f"They are saved as {own}: transpose them to {name} first.",
        )
        for name in layouts
        if name != own
    ]
    flipped = Suspect(
        flags={"flip": True},
        words="it flips the kernel (true convolution, as SciPy's convolve)",
        fix="Use correlate, as a CNN does, or flip both axes of the weights.",
    )
    transposed = Suspect(
        flags={"transpose": True},
        words="it swaps the kernel's rows and columns",
        fix="Check the weights' transposition: PyTorch to Keras is (2, 3, 1, 0), not .T.",
        cost=1.1,
    )
    choices = (reread, [] if spec.flip else [flipped], [] if spec.transpose else [transposed])
    return sorted(product(*([AS_GIVEN, *others] for others in choices)), key=cost_of)


def borders(conv: Conv) -> list[Suspect]:
    fix = f"Done right, {_BORDERS[conv.border]}."
    others = (
        Suspect(flags={"border": border}, words=_BORDERS[border], fix=fix)
        for border in get_args(Border)
        if border != conv.border
    )
    return [AS_GIVEN, *others]


def biases(conv: Conv) -> list[Suspect]:
    left_out = Suspect(
        flags={"no_bias": True, "bias": None},
        words="it leaves out the bias",
        fix="Add each filter's bias to its map.",
    )
    return [AS_GIVEN, left_out] if any(conv.bias or ()) else [AS_GIVEN]


def endings(conv: Conv) -> list[Suspect]:
    own = conv.activation
    fix = f"Apply {own} instead." if own else "Keep the sums as floats, and save them before that."
    others = (
        Suspect(flags={"activation": name}, words=words, fix=fix, cost=_ENDING_COSTS.get(name, 1))
        for name, words in ENDINGS.items()
        if name != str(own or "none").removesuffix(":0:255")
    )
    return [AS_GIVEN, *others]
