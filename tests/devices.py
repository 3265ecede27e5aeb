"""Ports as programmers of cameras and small devices write them, with none of rgbconv's code.

Each comes with what was intended, and with a pattern for the finding of each of its faults.
"""

import io
import re
from dataclasses import dataclass, field

import cv2
import numpy as np
from PIL import Image

IMAGENET = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def _pillow(kind):
    return lambda rgb, h, w: np.array(Image.fromarray(rgb).resize((w, h), kind))


def _opencv(kind):
    return lambda rgb, h, w: cv2.resize(rgb, (w, h), interpolation=kind)


RESIZERS = {
    "opencv-linear": _opencv(cv2.INTER_LINEAR),
    "opencv-area": _opencv(cv2.INTER_AREA),
    "bilinear": _pillow(Image.BILINEAR),
    "bicubic": _pillow(Image.BICUBIC),
}
NORMALISATIONS = [
    ({"values": "unit"}, lambda x: x / 255),
    ({"values": "byte"}, lambda x: x),
    ({"mean": 0.5, "std": 0.5}, lambda x: x / 127.5 - 1),
    ({"mean": IMAGENET[0], "std": IMAGENET[1]}, lambda x: (x / 255 - IMAGENET[0]) / IMAGENET[1]),
]


_CROPS = r"crops a square|shorter side to (\d+) and crops \1×\1 from the centre"


@dataclass
class Device:
    observed: np.ndarray = None
    kernel: np.ndarray = None
    intent: dict = field(default_factory=dict)
    faults: list = field(default_factory=list)  # A pattern for each.
    story: list = field(default_factory=list)  # What else it does, for a failed test's message.


# Faults in the pixels. Each returns the new pixels and the pattern of its finding.


def turned(rgb, random):
    return [
        (cv2.flip(rgb, 1), "mirrored"),
        (cv2.flip(rgb, 0), "upside down"),
        (cv2.rotate(rgb, cv2.ROTATE_90_CLOCKWISE), "by 90° clockwise"),
        (cv2.rotate(rgb, cv2.ROTATE_180), "by 180°"),
        (cv2.rotate(rgb, cv2.ROTATE_90_COUNTERCLOCKWISE), "by 270°"),
    ][random.integers(5)]


def squared(rgb, random):
    """Doing this after the resize gives nearly the same pixels, so either wording is true."""
    h, w, _ = rgb.shape
    if random.random() < 0.5:
        side = min(h, w)
        top, left = (h - side) // 2, (w - side) // 2
        return rgb[top : top + side, left : left + side].copy(), _CROPS
    side, fill = max(h, w), int(random.choice([0, 0, 114, 255]))
    top, left = (side - h) // 2, (side - w) // 2
    margins = top, side - h - top, left, side - w - left
    padded = cv2.copyMakeBorder(rgb, *margins, cv2.BORDER_CONSTANT, value=(fill,) * 3)
    return padded, f"(pads the photo to a square|letterboxes to .*), filled with {fill}(,|$)"


def with_wrong_stride(rgb, random):
    h, w, _ = rgb.shape
    aligned = [-(-3 * w // n) * n for n in (4, 16, 32, 64, 128)]
    aligned += [-(-w // n) * n * 3 for n in (16, 32)] + [3 * (w + 8)]
    stride = random.choice([length for length in aligned if length != 3 * w])
    buffer = np.zeros((h, stride), np.uint8)
    buffer[:, : 3 * w] = rgb.reshape(h, -1)
    return buffer.ravel()[: rgb.size].reshape(rgb.shape), "row stride"


def with_four_bytes(rgb, random):
    code = random.choice([cv2.COLOR_RGB2RGBA, cv2.COLOR_RGB2BGRA])
    return cv2.cvtColor(rgb, code).ravel()[: rgb.size].reshape(rgb.shape), "four-byte"


def _to_bytes(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _encode(rgb, red=0.299, blue=0.114, is_limited=False):
    r, g, b = np.float64(rgb).transpose(2, 0, 1)
    y = red * r + (1 - red - blue) * g + blue * b
    u, v = (b - y) / (2 - 2 * blue), (r - y) / (2 - 2 * red)
    if is_limited:
        y, u, v = 16 + y * 219 / 255, u * 224 / 255, v * 224 / 255
    return np.float64(_to_bytes([y, u + 128, v + 128]))


def _decode_601(y, u, v):
    u, v = u - 128, v - 128
    return _to_bytes(np.dstack([y + 1.402 * v, y - 0.344 * u - 0.714 * v, y + 1.772 * u]))


def _decode_601_limited(y, u, v):
    y, u, v = 1.164 * (y - 16), u - 128, v - 128
    return _to_bytes(np.dstack([y + 1.596 * v, y - 0.392 * u - 0.813 * v, y + 2.017 * u]))


def _decode_709(y, u, v):
    u, v = u - 128, v - 128
    return _to_bytes(np.dstack([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u]))


def _nv21_for_nv12(rgb):
    h, w, _ = rgb.shape
    even = cv2.copyMakeBorder(rgb, 0, h % 2, 0, w % 2, cv2.BORDER_REPLICATE)
    return cv2.cvtColor(cv2.cvtColor(even, cv2.COLOR_RGB2YUV_I420), cv2.COLOR_YUV2RGB_YV12)[:h, :w]


def through_bt709(rgb):
    return _decode_709(*_encode(rgb, 0.2126, 0.0722))


def bt601_as_bt709_in_420(rgb):
    y, *chroma = _encode(rgb, is_limited=True)
    h, w = y.shape
    padded = np.pad(chroma, [(0, 0), (0, h % 2), (0, w % 2)], "edge")
    means = np.rint(padded.reshape(2, -1, 2, (w + 1) // 2, 2).mean((2, 4)))
    u, v = means.repeat(2, 1).repeat(2, 2)[:, :h, :w]
    return _decode_709((y - 16) * 255 / 219, *(128 + (c - 128) * 255 / 224 for c in (u, v)))


def limited_as_full(rgb):
    return _decode_601(*_encode(rgb, is_limited=True))


def full_as_limited(rgb):
    return _decode_601_limited(*_encode(rgb))


def discoloured(rgb, random):
    mixing = 0.75 * np.eye(3) + random.uniform(0, 0.125, (3, 3))
    faults = {
        "order GBR": lambda: rgb[..., [1, 2, 0]],
        "order GRB": lambda: rgb[..., [1, 0, 2]],
        "swaps U and V": lambda: _decode_601(*_encode(rgb)[[0, 2, 1]]),
        "U and V": lambda: _nv21_for_nv12(rgb),
        "reads limited-range YUV as full": lambda: limited_as_full(rgb),
        "reads full-range YUV as limited": lambda: full_as_limited(rgb),
        "reads BT.601 colours as BT.709$": lambda: _decode_709(*_encode(rgb)),
        "reads BT.709 colours as BT.601$": lambda: _decode_601(*_encode(rgb, 0.2126, 0.0722)),
        "mixes the colours": lambda: _to_bytes(rgb @ mixing.T),
    }
    pattern = random.choice(list(faults))
    return np.ascontiguousarray(faults[pattern]()), pattern


def through_jpeg(rgb, quality=75):
    _, data = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
    return cv2.imdecode(data, cv2.IMREAD_COLOR)[..., ::-1].copy()


def through_rgb565(rgb):
    return cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR565), cv2.COLOR_BGR5652RGB)


def through_yuv(rgb):
    y, u, v = _encode(rgb, is_limited=True)
    u, v = (cv2.resize(plane[::2, ::2], y.shape[::-1], interpolation=0) for plane in (u, v))
    return _decode_601_limited(y, u, v)


def decoded_small(rgb, factor=4):
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=98)
    image = Image.open(file)
    image.draft("RGB", (image.width // factor, image.height // factor))
    return np.array(image)


def _degraded(rgb, random, device, is_resized):
    noises = {
        "JPEG": lambda: through_jpeg(rgb, int(random.choice([75, 75, 85, 92]))),
        "RGB565": lambda: through_rgb565(rgb),
        "YUV": lambda: through_yuv(rgb),
    }
    if is_resized:
        noises["small decoding"] = lambda: decoded_small(rgb, int(random.choice([2, 4])))
    name = random.choice(list(noises))
    device.story.append(name)
    return noises[name]()


def _correlate(planes, weights, stride=1):
    """Convolve channels × height × width with filters × channels × rows × columns."""
    windows = np.lib.stride_tricks.sliding_window_view(planes, weights.shape[2:], (1, 2))
    return np.einsum("chwij,fcij->fhw", windows[:, ::stride, ::stride], weights, optimize=True)


def _quantised(x, random, device):
    low, high = min(x.min(), 0), x.max()
    scale = np.float32((high - low) / 255)
    dtype, least = [(np.int8, -128), (np.uint8, 0)][random.integers(2)]
    zero_point = int(least - round(low / scale))
    device.story.append(f"quantised by {scale}, {zero_point}")
    return (np.rint(x / scale) + zero_point).clip(least, least + 255).astype(dtype)


def _camera(rgb, random, fault_count):
    """A model's input tensor, or its first layer."""
    device = Device()
    kinds = ["turn", "square", "stride", "four bytes", "colour", "colour", "bgr", "signed"]
    faults = set(random.choice(kinds, fault_count, replace=False))
    if "colour" in faults:  # With BGR on top, it would simply be another matrix.
        faults.discard("bgr")
    framing = "squash" if "square" in faults else random.choice(["squash"] * 2 + ["crop", "none"])
    side = int(random.choice([96, 100, 128, 160, 224]))
    resizer = str(random.choice(list(RESIZERS)))

    def commit(kind, fault):
        nonlocal rgb
        if kind in faults:
            rgb, pattern = fault(rgb, random)
            device.faults.append(pattern)

    if random.random() < 0.25:
        rgb = _degraded(rgb, random, device, framing != "none")
    commit("turn", turned)
    commit("colour", discoloured)
    buffer_fault = ("stride", with_wrong_stride)
    if "four bytes" in faults:
        buffer_fault = ("four bytes", with_four_bytes)
    is_early = random.random() < 0.5
    if is_early:
        commit(*buffer_fault)
    commit("square", squared)
    if framing == "squash":
        rgb = RESIZERS[resizer](rgb, side, side)
        device.intent = {"resize": (side, side), "resample": resizer}
    elif framing == "crop":
        shorter = side * 8 // 7
        h, w = (length * shorter // min(rgb.shape[:2]) for length in rgb.shape[:2])
        top, left = round((h - side) / 2), round((w - side) / 2)
        rgb = RESIZERS[resizer](rgb, h, w)[top : top + side, left : left + side].copy()
        device.intent = {"resize": shorter, "crop": side, "resample": resizer}
    if not is_early:
        commit(*buffer_fault)
    commit("bgr", lambda rgb, _: (rgb[..., ::-1], "as BGR"))
    commit("signed", lambda rgb, _: (rgb.astype(np.int8), "as signed"))

    options, normalise = NORMALISATIONS[random.integers(len(NORMALISATIONS))]
    device.intent |= options
    x = np.float32(normalise(np.float32(rgb))).transpose(2, 0, 1)
    if random.random() < 0.35:
        filters, size, stride = [(16, 3, 2), (8, 3, 1), (12, 5, 2)][random.integers(3)]
        device.kernel = np.float32(random.standard_normal((filters, 3, size, size)) / size)
        device.intent |= {"stride": stride, "padding": size // 2}
        margins = [(0, 0)] + [(size // 2, size // 2)] * 2
        x = _correlate(np.pad(x, margins), device.kernel, stride)
    if random.random() < 0.2 and options.get("values") != "byte":
        x = _quantised(x, random, device)
    device.observed = x.transpose(1, 2, 0) if random.random() < 0.5 else x
    return device


FILTERS = [  # Whole weights, and the bits by which the sum is shifted.
    ([[1, 2, 1], [2, 4, 2], [1, 2, 1]], 4),
    (np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]), 8),
    ([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], 3),
    ([[-3, -10, -3], [0, 0, 0], [3, 10, 3]], 2),
    ([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], 0),
    ([[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]], 0),
    ([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], 0),
]


def _integer_filter(rgb, random, fault_count):
    """A filter in integers, as on a microcontroller or an FPGA."""
    weights, bits = FILTERS[random.integers(len(FILTERS))]
    weights, divisor = np.array(weights), 1 << bits
    device = Device(kernel=np.float32(weights / divisor))
    device.intent = {"values": "byte", "per_channel": True}
    if fault_count == 2:
        rgb, pattern = turned(rgb, random) if random.random() < 0.5 else (rgb[..., ::-1], "as BGR")
        device.faults.append(pattern)
    planes = np.int32(rgb).transpose(2, 0, 1)
    acc = np.concatenate([_correlate(plane[None], weights[None, None]) for plane in planes])
    result = np.rint(acc / divisor).astype(np.int32)
    if random.random() < 0.5 and result.min() >= 0:
        device.intent["activation"] = "uint8"

    faults = {}
    if bits:
        faults["rounds down"] = acc >> bits
        if "activation" in device.intent:
            faults["halves up"] = (acc + divisor // 2) >> bits
        if result.min() < 0:
            faults["towards zero"] = np.trunc(acc / divisor).astype(np.int32)
    if result.min() < 0:
        faults["absolute value"] = np.minimum(abs(result), 255).astype(np.uint8)
        faults["overflows uint8"] = result.astype(np.uint8)
    if np.count_nonzero(abs(result) > 128) > 20 and "activation" not in device.intent:
        faults["saturates the result to int8"] = result.clip(-128, 127).astype(np.int8)
        faults["overflows int8"] = result.astype(np.int8)
    if fault_count:
        pattern = random.choice(list(faults))
        result = faults[pattern]
        device.faults.append(pattern)
    device.observed = result.transpose(1, 2, 0)
    return device


def random_device(path, seed):
    random = np.random.default_rng(seed)
    rgb = np.array(Image.open(path).convert("RGB"))
    fault_count = random.choice([0, 1, 2], p=[0.2, 0.55, 0.25])
    return (_integer_filter if random.random() < 0.3 else _camera)(rgb, random, fault_count)


def assert_findings(diagnosis, *patterns):
    findings = diagnosis.best.findings
    assert len(findings) == len(patterns), findings
    assert all(map(re.search, patterns, findings)), findings
