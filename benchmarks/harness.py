"""Timing contenders side by side, and the material that they work on."""

import json
import random
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import onnx
import psutil
from onnx import TensorProto, helper, numpy_helper

HERE = Path(__file__).resolve().parent
RGBCONV = str(Path(sys.executable).with_name("rgbconv"))
MEGAPIXELS = {
    2: (1224, 1632),
    8: (2448, 3264),
    12: (3000, 4000),
    48: (6000, 8000),
    100: (8660, 11548),
}
UNCOMPRESSED = [cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_NONE]


class Bench:
    def __init__(self, photo, folder, rounds):
        self.folder, self.rounds = Path(folder), rounds
        self.photo = cv2.imread(str(photo), cv2.IMREAD_COLOR_RGB) if photo else _mosaic()

    def pixels(self, size):
        """The photo at a size: reduced if it is larger, mirrored outwards if it is smaller."""
        height, width = MEGAPIXELS.get(size, size)
        if height <= self.photo.shape[0] and width <= self.photo.shape[1]:
            return cv2.resize(self.photo, (width, height), interpolation=cv2.INTER_AREA)
        more = [
            (0, max(wanted - has, 0))
            for wanted, has in zip((height, width, 3), self.photo.shape, strict=True)
        ]
        return np.ascontiguousarray(np.pad(self.photo, more, "symmetric")[:height, :width])

    def jpeg(self, size):
        path = self.folder / f"{'x'.join(map(str, MEGAPIXELS.get(size, size)))}.jpg"
        if not path.exists():
            cv2.imwrite(str(path), self.pixels(size)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])
        return str(path)

    def saved(self, name, pixels):
        """A PNG as libpng saves it by default, or an uncompressed TIFF."""
        settings = [cv2.IMWRITE_PNG_COMPRESSION, 6] if name.endswith("png") else UNCOMPRESSED
        is_grey = pixels.shape[2] == 1
        blue_first = pixels if is_grey else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
        cv2.imwrite(str(self.folder / name), blue_first, settings)
        return str(self.folder / name)

    def copies(self, path, count):
        folder = self.folder / f"copies{count}"
        folder.mkdir(exist_ok=True)
        for index in range(count):
            shutil.copy(path, folder / f"{index:02}{Path(path).suffix}")
        return str(folder)

    def album(self, count, size=(480, 640), kind="jpg"):
        """Different crops of the photo."""
        folder = self.folder / f"album{count}x{size[0]}{kind}"
        if not folder.exists():
            folder.mkdir()
            source, places = self.pixels(2)[..., ::-1], np.random.default_rng(0)
            for index in range(count):
                top, left = (places.integers(source.shape[axis] - size[axis]) for axis in (0, 1))
                crop = source[top : top + size[0], left : left + size[1]]
                if kind == "jpg":
                    cv2.imwrite(f"{folder}/{index:05}.jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 90])
                else:
                    self.saved(f"{folder.name}/{index:05}.png", crop[..., ::-1])
        return str(folder)

    def bank(self, filters, side, stride=1):
        """Dense random weights, saved as .npy, .json and .onnx. Returns the path of the first."""
        weights = random_weights(filters, 3, side)
        path = self.folder / f"bank{filters}x{side}.npy"
        np.save(path, weights)
        path.with_suffix(".json").write_text(json.dumps(weights.tolist()))
        path.with_suffix(".onnx").write_bytes(conv_model(weights, stride))
        return str(path)

    def race(self, contenders, rounds=None, before=None):
        """Median seconds by name, over rounds in changing order and after one to warm up."""
        times = {name: [] for name in contenders}
        shuffled = random.Random(0).sample  # Whoever follows a large process meets colder memory.
        for _ in range((rounds or self.rounds) + 1):
            for name, contender in shuffled(list(contenders.items()), len(contenders)):
                if before:
                    before(name)
                time.sleep(0.05)  # Lets the last contender's spinning threads fall asleep.
                start = time.perf_counter()
                result = contender()
                times[name].append(time.perf_counter() - start)
                del result
        return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def _mosaic():
    """8 MP with a real photo's detail at every pixel, which enlarging would not give."""
    tile = cv2.imread(str(HERE.parent / "samples/coffee.jpg"), cv2.IMREAD_COLOR_RGB)
    height, width = MEGAPIXELS[8]
    return np.pad(
        tile, [(0, height - tile.shape[0]), (0, width - tile.shape[1]), (0, 0)], "symmetric"
    )


def random_weights(filters, channels, side):
    return np.random.default_rng(1).standard_normal((filters, channels, side, side), np.float32)


def conv_model(weights, stride=1, dilation=1, groups=1, *, interleaved=True):
    """An ONNX conv, padded by half the kernel, on interleaved uint8 or on planar float32."""
    pads = [dilation * (weights.shape[-1] // 2)] * 4
    nodes = [
        helper.make_node("Transpose", ["pixels"], ["planar"], perm=[0, 3, 1, 2]),
        helper.make_node("Cast", ["planar"], ["x"], to=TensorProto.FLOAT),
    ] * interleaved
    source = "x" if interleaved else "pixels"
    nodes.append(
        helper.make_node(
            "Conv",
            [source, "w"],
            ["y"],
            pads=pads,
            strides=[stride] * 2,
            dilations=[dilation] * 2,
            group=groups,
        )
    )
    channels = weights.shape[1] * groups
    kind, shape = (
        (TensorProto.UINT8, ["n", "h", "w", channels])
        if interleaved
        else (TensorProto.FLOAT, ["n", channels, "h", "w"])
    )
    graph = helper.make_graph(
        nodes,
        "conv",
        [helper.make_tensor_value_info("pixels", kind, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weights, "w")],
    )
    model = helper.make_model(
        graph, ir_version=9, opset_imports=[onnx.OperatorSetIdProto(version=19)]
    )
    return model.SerializeToString()


def command(*arguments):
    def run():
        done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{arguments[:3]} failed: {done.stderr}")
        return done.stdout

    run.arguments = arguments
    return run


def peer(script, *arguments):
    return command(sys.executable, HERE / "peers" / script, *arguments)


def peak_megabytes(contender):
    """Resident memory of a command and its children, sampled in a run that is not timed."""
    process = psutil.Popen(
        list(map(str, contender.arguments)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(
                peak, sum(member.memory_info().rss for member in (process, *process.children()))
            )
        time.sleep(0.002)
    return peak / 1e6


def require(condition, what):
    if not condition:
        raise SystemExit(f"The results disagree: {what}")


def header(*columns):
    print(f"\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def milliseconds(seconds):
    if seconds >= 0.02:
        return f"{seconds * 1e3:,.0f} ms"
    return f"{seconds * 1e3:.2g} ms" if seconds < 0.01 else f"{seconds * 1e3:.1f} ms"


RACE_COLUMNS = ("job", "rgbconv", "fastest peer", "ratio", "other peers")


def race_row(job, times, *more):
    ours = times["rgbconv"]
    (best, name), *others = sorted(
        (seconds, name) for name, seconds in times.items() if name != "rgbconv"
    )
    rest = ", ".join(f"{other} {milliseconds(seconds)}" for seconds, other in others)
    ratio = f"**{best / ours:.2f}×**"
    row(job, milliseconds(ours), f"{name} {milliseconds(best)}", ratio, rest, *more)
