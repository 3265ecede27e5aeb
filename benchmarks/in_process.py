"""`conv2d` against other libraries in one process: interleaved uint8 in, float32 out."""

import cv2
import numpy as np
import onnxruntime
import torch

from rgbconv_cli import conv2d

from harness import (
    RACE_COLUMNS,
    conv_model,
    header,
    milliseconds,
    race_row,
    random_weights,
    require,
)
from peers.with_opencv import one_map


def race_conv(bench, job, pixels, weights, *, stride=1, dilation=1, groups=1, more=None):
    """`pixels` are height × width × channels in any memory order, or a batch of those."""
    padding = dilation * (weights.shape[-1] // 2)
    x, batch = np.moveaxis(pixels, -1, -3), pixels.reshape(-1, *pixels.shape[-3:])
    geometry = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    out = conv2d(x, weights, **geometry)
    contenders = {
        "rgbconv": lambda: conv2d(x, weights, **geometry, out=out),
        "plain": lambda: conv2d(x, weights, **geometry),
        **(more or {}),
    }
    if weights.shape[-1] < 15:  # Beyond that these two take seconds.
        interleaved = pixels.dtype == np.uint8
        session = onnxruntime.InferenceSession(
            conv_model(weights, stride, dilation, groups, interleaved=interleaved)
        )
        bank = torch.from_numpy(weights).contiguous(memory_format=torch.channels_last)

        def with_onnxruntime():
            planar = batch.transpose(0, 3, 1, 2)
            feed = batch if interleaved else planar.astype("f4", order="C", copy=False)
            return session.run(None, {"pixels": feed})[0].reshape(out.shape)

        contenders["ONNX Runtime"] = with_onnxruntime
        contenders["PyTorch"] = lambda: torch.conv2d(
            torch.from_numpy(batch).permute(0, 3, 1, 2).float(), bank, **geometry
        )[0 if x.ndim == 3 else slice(None)]
    if (
        groups == dilation == 1
        and x.ndim == 3
        and len(x) <= 4
        and (len(weights) <= 8 or weights.shape[-1] >= 15)
    ):

        def with_opencv():
            planes = cv2.split(pixels)
            return [one_map(planes, kernel, stride) for kernel in weights]

        contenders["OpenCV"] = with_opencv
    expected = out.copy()
    for name, contender in contenders.items():
        theirs = contender()
        for index in (0, -1):
            gap = np.abs(np.asarray(theirs[index]) - expected[index]).max()
            require(gap <= 1e-4 * np.abs(expected[index]).max(), f"{name} is off by {gap} in {job}")
    del expected, theirs
    is_brief = out.size < 10_000_000
    times = bench.race(contenders, bench.rounds * (3 if is_brief else 1))
    plain = times.pop("plain")
    race_row(job, times, milliseconds(plain))


def convolutions(bench):
    header(*RACE_COLUMNS, "without `out=`")
    for size, filters, side, stride in [
        (12, 1, 3, 1),
        (12, 8, 3, 1),
        (2, 16, 5, 1),
        (2, 64, 3, 1),
        (2, 64, 7, 2),
        (12, 1, 31, 1),
    ]:
        job = f"{size} MP, {filters} × {side}×{side}" + (", stride 2" if stride > 1 else "")
        race_conv(bench, job, bench.pixels(size), random_weights(filters, 3, side), stride=stride)
    small, tiny = bench.pixels((224, 224)), bench.pixels((1024 * 2, 512))
    race_conv(bench, "224×224, 64 × 3×3", small, random_weights(64, 3, 3))
    race_conv(bench, "32 of those", np.stack([small] * 32), random_weights(64, 3, 3))
    race_conv(
        bench, "1,024 of 32×32, 8 × 3×3", tiny.reshape(-1, 32, 32, 3), random_weights(8, 3, 3)
    )

    pixels, zeros = bench.pixels(12), {"borderType": cv2.BORDER_CONSTANT}
    bell = cv2.getGaussianKernel(31, 5, cv2.CV_32F)
    small, large = random_weights(1, 1, 3)[0, 0], random_weights(1, 1, 31)[0, 0]
    for name, kernel, with_opencv in [
        ("3×3", small, lambda: cv2.filter2D(pixels, cv2.CV_32F, small, **zeros)),
        (
            "31×31 Gaussian",
            bell @ bell.T,
            lambda: cv2.sepFilter2D(pixels, cv2.CV_32F, bell, bell, **zeros),
        ),
        ("31×31 dense", large, lambda: cv2.filter2D(pixels, cv2.CV_32F, large, **zeros)),
    ]:
        more = {"OpenCV": lambda run=with_opencv: run().transpose(2, 0, 1)}
        race_conv(
            bench,
            f"12 MP, per channel, {name}",
            pixels,
            np.tile(kernel, (3, 1, 1, 1)),
            groups=3,
            more=more,
        )


def sweep_convolutions(bench):
    header(*RACE_COLUMNS, "without `out=`")
    for size, filters, side, geometry in [
        ((32, 32), 8, 3, {}),
        ((1001, 777), 3, 5, {}),
        ((1, 1_000_000), 4, 3, {}),
        ((1_000_000, 1), 4, 3, {}),
        (2, 1, 1, {}),
        (2, 256, 3, {}),
        (8, 1, 5, {}),
        (8, 1, 7, {}),
        (8, 1, 11, {}),
        (8, 1, 15, {}),
        (8, 2, 21, {}),
        (2, 8, 31, {}),
        (8, 8, 3, {"stride": 2}),
        (8, 8, 3, {"stride": 5}),
        (8, 8, 3, {"dilation": 2}),
        (8, 1, 3, {"dilation": 50}),
        (8, 6, 5, {"groups": 3}),
        (100, 1, 3, {}),
    ]:
        name = f"{size} MP" if isinstance(size, int) else f"{size[0]:,}×{size[1]:,}"
        job = ", ".join(
            [name, f"{filters} × {side}×{side}", *(f"{k} {v}" for k, v in geometry.items())]
        )
        weights = random_weights(filters, 3 // geometry.get("groups", 1), side)
        race_conv(bench, job, bench.pixels(size), weights, **geometry)
    race_conv(
        bench, "8 MP 16-bit, 8 × 3×3", bench.pixels(8) * np.uint16(257), random_weights(8, 3, 3)
    )
    for side, channels, groups in [(56, 64, 1), (14, 256, 1), (112, 32, 32)]:
        maps = (
            np.random.default_rng(0).random((channels, side, side), np.float32).transpose(1, 2, 0)
        )
        job = f"{side}×{side}×{channels} to {channels}, 3×3" + ", depthwise" * (groups > 1)
        race_conv(bench, job, maps, random_weights(channels, channels // groups, 3), groups=groups)


def small_convolutions(bench):
    """A call on a small matrix is so brief that a thousand are timed together."""
    header(*RACE_COLUMNS)
    weights = random_weights(8, 3, 3)

    def with_numpy(x):
        windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), axis=(1, 2))
        columns = windows.transpose(0, 3, 4, 1, 2).reshape(27, -1)
        return (weights.reshape(8, 27) @ columns).reshape(8, *windows.shape[1:3])

    for side in (6, 32, 64):
        x = np.random.default_rng(0).random((3, side, side), np.float32)
        require(np.allclose(conv2d(x, weights), with_numpy(x), atol=1e-5), f"{side}×{side}")
        contenders = {
            "rgbconv": lambda x=x: [conv2d(x, weights).shape for _ in range(1000)],
            "NumPy": lambda x=x: [with_numpy(x).shape for _ in range(1000)],
        }
        race_row(f"1,000 calls on {side}×{side}, 8 × 3×3", bench.race(contenders))
