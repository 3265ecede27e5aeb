"""The conventions that programs disagree on: each as flags for `apply`, and in plain words."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple, get_args

from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.errors import InputError
from rgbconv_cli.model.geometry import Border, Pair, Shape, Sides, Window
from rgbconv_cli.model.layers import Conv
from rgbconv_cli.settings.image import Preparation
from rgbconv_cli.settings.kernel import LAYOUTS, ConvSpec

Flags = dict[str, str | bool]


class Suspect(NamedTuple):
    flags: Flags
    words: str
    oddness: int = 0  # Ranks the rarer ones last among equally short explanations.


AS_GIVEN = Suspect({}, "")

_IMAGENET = ("0.485,0.456,0.406", "0.229,0.224,0.225")
_CAFFE = "103.939,116.779,123.68"
_BORDERS = {
    "zeros": "it pads with zeros",
    "replicate": "it pads by repeating the edge pixel (OpenCV's REPLICATE, SciPy's nearest)",
    "reflect": "it pads by mirroring about the edge pixel (OpenCV's default, SciPy's mirror)",
    "symmetric": "it pads by mirroring with the edge pixel (OpenCV's REFLECT, SciPy's reflect)",
    "circular": "it pads by wrapping around",
}
_ENDINGS = {
    "none": "it applies no activation",
    "relu": "it applies ReLU",
    "abs": "it takes the absolute value",
    "clip": "it clips the result to 0..255",
    "uint8": "it rounds and clips the result to uint8",
    "uint8_floor": "it clips the result to uint8, dropping fractions",
}


def flags_of(suspects: Iterable[Suspect]) -> Flags:
    return {name: value for suspect in suspects for name, value in suspect.flags.items()}


def orientations(picture: Picture) -> list[Suspect]:
    ignored = Suspect({"ignore_orientation": True}, "it does not turn the photo upright")
    return [AS_GIVEN] if picture.orientation == 1 else [AS_GIVEN, ignored]


def backgrounds(picture: Picture, how: Preparation) -> list[Suspect]:
    words = {
        "drop": "it drops the alpha channel",
        "black": "it puts black behind transparency",
        "white": "it puts white behind transparency",
    }
    others = [name for name in words if picture.has_alpha and name != (how.alpha or "white")]
    return [AS_GIVEN, *(Suspect({"alpha": name}, words[name]) for name in others)]


def orders(picture: Picture, how: Preparation) -> list[Suspect]:
    if picture.shape[0] != 3 or how.gray:
        return [AS_GIVEN]
    if how.channel_order == "bgr":
        return [AS_GIVEN, Suspect({"channel_order": "rgb"}, "it loads the image as RGB")]
    words = "it loads the image as BGR, as cv2.imread does"
    return [AS_GIVEN, Suspect({"channel_order": "bgr"}, words)]


def scalings(picture: Picture, how: Preparation) -> list[Suspect]:
    def scaling(
        words: str, values: str, mean: str = "", std: str = "", oddness: int = 0
    ) -> Suspect:
        flags: Flags = {} if values == how.values else {"values": values}
        for name, wanted, present in (("mean", mean, how.mean), ("std", std, how.std)):
            if wanted or present:
                flags[name] = wanted or "none"
        return Suspect(flags, words, oddness)

    def backwards(numbers: str) -> str:
        return ",".join(reversed(numbers.split(",")))

    mean, std = _IMAGENET
    imagenet = "it normalises with ImageNet's mean and deviation"
    caffe = "it takes 0..255 less Caffe's mean"
    suspects = [
        scaling("it takes plain values in 0..1", "unit"),
        scaling("it takes values in 0..255", "byte"),
        scaling("it scales values to -1..1", "unit", "0.5", "0.5"),
        scaling(imagenet, "unit", *_IMAGENET),
        scaling(f"{imagenet}, listed blue first", "unit", backwards(mean), backwards(std), 1),
        scaling(f"{imagenet}, but on 0..255", "byte", *_IMAGENET, oddness=1),
        scaling(
            "it subtracts ImageNet's mean but does not divide", "unit", _IMAGENET[0], oddness=1
        ),
        scaling(caffe, "byte", _CAFFE),
        scaling(f"{caffe}, listed red first", "byte", backwards(_CAFFE), oddness=1),
    ]
    if picture.white not in (None, 1, 255):
        suspects.append(scaling("it takes the stored numbers unscaled", "raw"))
    if how.mean or how.std:
        other = "byte" if how.values == "unit" else "unit"
        suspects.append(Suspect({"values": other}, f"it normalises {other} values instead", 1))
    return [AS_GIVEN, *(suspect for suspect in suspects if suspect.flags)]


def arrangements(spec: ConvSpec) -> list[tuple[Suspect, Suspect]]:
    """The weights' layout, and whether they are flipped."""
    assert spec.weights is not None
    layouts = [name for name, axes in LAYOUTS.items() if len(axes) == spec.weights.ndim]
    others = [name for name in layouts if name != (spec.layout or layouts[0])]
    reread = [Suspect({"layout": name}, f"it reads the weights' axes as {name}") for name in others]
    flipped = Suspect({"flip": True}, "it flips the kernel (true convolution, as SciPy's convolve)")
    return list(product([AS_GIVEN, *reread], [AS_GIVEN] if spec.flip else [AS_GIVEN, flipped]))


def borders(conv: Conv) -> list[Suspect]:
    others = [border for border in get_args(Border) if border != conv.border]
    return [AS_GIVEN, *(Suspect({"border": border}, _BORDERS[border]) for border in others)]


def biases(conv: Conv) -> list[Suspect]:
    left_out = Suspect({"no_bias": True}, "it leaves out the bias")
    return [AS_GIVEN, left_out] if any(conv.bias or ()) else [AS_GIVEN]


def endings(conv: Conv) -> list[Suspect]:
    others = [name for name in _ENDINGS if name != str(conv.activation or "none")]
    return [
        AS_GIVEN,
        *(
            Suspect({"activation": name}, _ENDINGS[name], 1 if name == "clip" else 0)
            for name in others
        ),
    ]


def geometries(
    window: Window, size: Shape, wanted: Shape
) -> Iterator[tuple[Window, Suspect, Suspect]]:
    """Each stride and padding that turns an input of `size` into an output of size `wanted`."""
    strides = [
        [s for s in {*range(1, 17), window.stride[axis]} if _befores(window, axis, s, size, wanted)]
        for axis in (0, 1)
    ]
    pairs = sorted(product(*strides))
    # Tiny images fit many strides; unequal ones are tried only where they are few.
    usual = [pair for pair in pairs if pair[0] == pair[1] or pair == window.stride]
    for down, across in pairs if len(pairs) <= 4 or not usual else usual:
        strided = window._replace(stride=(down, across))
        text = _pair_text((down, across))
        stride = (
            AS_GIVEN if strided == window else Suspect({"stride": text}, f"its stride is {text}")
        )
        rows, columns = (
            _befores(window, axis, strided.stride[axis], size, wanted) for axis in (0, 1)
        )
        for (top, bottom), (left, right) in product(rows, columns):
            sides = Sides(top, left, bottom, right)
            yield strided._replace(padding=sides), stride, _padding(strided, size, wanted, sides)


def _befores(window: Window, axis: int, stride: int, size: Shape, wanted: Shape) -> list[Pair]:
    """Plausible padding before and after, along one axis: none, half, full, or a pixel off."""
    span = window.dilation[axis] * (window.size[axis] - 1) + 1
    needed = (wanted[axis] - 1) * stride + span - size[axis]
    half = needed // 2
    befores = {0, half - 1, half, half + 1, needed, (span - 1) // 2, span // 2, span - 1}
    if isinstance(window.padding, Sides):
        befores.add(window.padding[axis])
    pairs = []
    for before in sorted(befores):
        # Padding that no window reaches makes no difference, so even padding is preferred.
        after = before if 0 <= 2 * before - needed < stride else max(needed - before, 0)
        if before >= 0 and 0 <= before + after - needed < stride and before + after <= 2 * span + 4:
            pairs.append((before, after))
    return pairs


def _padding(window: Window, size: Shape, wanted: Shape, sides: Sides) -> Suspect:
    for padding in (window.padding, "valid", "same", "full"):
        try:
            sweep = window._replace(padding=padding).place(size)
        except InputError:
            continue
        if sweep.output_size == wanted and sweep.sides[:2] == sides[:2]:
            if padding is window.padding:
                return AS_GIVEN
            words = "it does not pad" if padding == "valid" else f"its padding is '{padding}'"
            return Suspect({"padding": str(padding)}, words)
    if sides[:2] == sides[2:]:
        text = _pair_text((sides.top, sides.left))
        return Suspect({"padding": text}, f"it pads by {text} on each side", 1)
    listed = ", ".join(f"{name} {amount}" for name, amount in sides._asdict().items())
    return Suspect(
        {"padding": ",".join(map(str, sides))}, f"its window is shifted: it pads {listed}", 2
    )


def _pair_text(pair: Pair) -> str:
    return str(pair[0]) if pair[0] == pair[1] else f"{pair[0]},{pair[1]}"
