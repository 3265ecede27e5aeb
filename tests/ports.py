"""Other people's pipelines, right and wrong, with none of rgbconv's code.

Each step comes with a pattern for the finding that would describe it truly.
"""

import io
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from reference import onnx_conv

IMAGENET = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
CLIP = [0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]


def _pillow(kind):
    return lambda rgb, h, w: np.array(Image.fromarray(rgb).resize((w, h), kind))


def _opencv(kind, dtype=np.uint8):
    return lambda rgb, h, w: cv2.resize(rgb.astype(dtype), (w, h), interpolation=kind)


RESIZERS = {
    "as cv2.resize does by default": _opencv(cv2.INTER_LINEAR),
    "Pillow's bilinear": _pillow(Image.BILINEAR),
    "Pillow's bicubic": _pillow(Image.BICUBIC),
    "Pillow's Lanczos": _pillow(Image.LANCZOS),
    "Pillow's nearest": _pillow(Image.NEAREST),
    "INTER_AREA": _opencv(cv2.INTER_AREA),
    "INTER_CUBIC": _opencv(cv2.INTER_CUBIC),
    "bilinear and no antialiasing": _opencv(cv2.INTER_LINEAR, np.float32),
}


def squashed(rgb, side, resize, random):
    return resize(rgb, side, side), f"squashes the image to {side}×{side}"


def cropped(rgb, side, resize, random):
    shorter = int(random.choice([side / 0.875, side, side * random.uniform(1.02, 1.8)]))
    rounded = random.choice([int, round])
    h, w = (rounded(length * shorter / min(rgb.shape[:2])) for length in rgb.shape[:2])
    top, left = (h - side) // 2, (w - side) // 2
    pattern = f"(shorter side to {shorter}|resizes the image to {h}×{w}) and crops {side}×{side}"
    return resize(rgb, h, w)[top : top + side, left : left + side], pattern


def letterboxed(rgb, side, resize, random):
    fill, ratio = random.choice([0, 114, 128, 255]), side / max(rgb.shape[:2])
    small = resize(rgb, *(round(length * ratio) for length in rgb.shape[:2]))
    canvas = np.full((side, side, 3), fill, small.dtype)
    top, left = ((side - n) // 2 * (random.random() < 0.75) for n in small.shape[:2])
    canvas[top : top + small.shape[0], left : left + small.shape[1]] = small
    return canvas, f"letterboxes to {side}×{side}, filled with {fill}(, with|$)"


VALUES = {
    None: lambda x: x / 255,
    "takes values in 0..255": lambda x: x,
    "values to -1..1": lambda x: x / 127.5 - 1,
    "ImageNet's mean and std$": lambda x: (x / 255 - IMAGENET[0]) / IMAGENET[1],
    "CLIP's mean and std$": lambda x: (x / 255 - CLIP[0]) / CLIP[1],
    "Caffe's mean$": lambda x: x - [103.939, 116.779, 123.68],
    "ImageNet's .* swapped": lambda x: (x / 255 - IMAGENET[1]) / IMAGENET[0],
    "ImageNet's .* 255 is missing": lambda x: (x - IMAGENET[0]) / IMAGENET[1],
    "ImageNet's .* 255 twice": lambda x: (x / 255 / 255 - IMAGENET[0]) / IMAGENET[1],
    r"mean of 0\.3\d*,0\.5\d*,0\.4\d* .* std of 0\.3\d*,0\.1\d*,0\.2\d*$|of its own": lambda x: (
        (x / 255 - [0.37, 0.52, 0.44]) / [0.33, 0.18, 0.27]
    ),
}
AXES = {
    "swaps height and width": lambda x: x.T,
    "reshapes H×W×C to C×H×W": lambda x: x.reshape(3, *x.shape[:2]),
}


class Port(NamedTuple):
    observed: np.ndarray
    truths: list  # A pattern for each fault.
    kernel: dict | None  # As the model has it.
    is_noisy: bool


def random_port(path, seed, side=None):
    random = np.random.default_rng(seed)
    truths = []

    def pick(choices):
        name = list(choices)[random.integers(len(choices))]
        truths.extend([name] if name else [])
        return choices[name]

    def happens(share, truth=None):
        is_so = random.random() < share
        truths.extend([truth] if truth and is_so else [])
        return is_so

    rgb = np.array(Image.open(path).convert("RGB"))
    noise = random.choice(["", "float16", "int8", "jpeg"], p=[0.76, 0.08, 0.08, 0.08])
    if noise == "jpeg":
        file = io.BytesIO()
        Image.fromarray(rgb).save(file, "JPEG", quality=99, subsampling=0)
        rgb = np.array(Image.open(file))
    if side or happens(0.85):
        framing = [squashed, cropped, letterboxed][random.integers(3)]
        side = side or int(random.choice([64, 96, 128, 224]))
        rgb, truth = framing(rgb, side, pick(RESIZERS), random)
        truths.append(truth)
    if happens(0.4, "as BGR"):
        rgb = rgb[..., ::-1]
    x = np.float32(pick(VALUES)(np.float32(rgb)))
    x = pick(AXES)(x) if happens(0.15) else x.transpose(2, 0, 1)
    if noise == "int8":
        step = np.ptp(x) / 255
        x = np.float32(np.rint(x / step) * step)
    kernel = None
    if happens(0.6):
        x, kernel = _first_layer(x, random, happens, noise)
    elif happens(0.3):
        x = x.transpose(1, 2, 0)
    return Port(x.astype(np.float16) if noise == "float16" else x, truths, kernel, bool(noise))


def _first_layer(x, random, happens, noise):
    filters, size, stride = [(16, 3, 2), (32, 7, 2), (8, 3, 1), (12, 5, 1)][random.integers(4)]
    weights = np.float32(random.standard_normal((filters, 3, size, size)) / size / 2)
    bias = np.float32(random.standard_normal(filters) / 4)
    kernel = {"weights": weights, "bias": bias, "stride": stride, "padding": size // 2}
    padding = [size // 2] * 4
    if stride == 2 and x.shape[1] % 2 == x.shape[2] % 2 == 0 and happens(0.3, "is 'same'"):
        padding = [size // 2 - 1] * 2 + [size // 2] * 2
    if happens(0.1, "flips the kernel"):
        weights = weights[..., ::-1, ::-1]
    elif happens(0.1, "swaps the kernel's rows and columns"):
        weights = weights.swapaxes(2, 3)
    if noise == "float16":
        x, weights = np.float16(x), np.float16(weights)
    y = onnx_conv(x, weights, bias, (stride, stride), padding)
    if happens(0.15, "scales and shifts each map"):
        y = y * random.uniform(0.3, 2, (filters, 1, 1)) + random.normal(0, 0.5, (filters, 1, 1))
    return np.float32(y.clip(0) if happens(0.3, "applies ReLU") else y), kernel
