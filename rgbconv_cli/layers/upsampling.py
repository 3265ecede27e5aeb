"""Layers that enlarge their maps without weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor
from typing import Annotated, NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece, as_slice
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import UsageError
from rgbconv_cli.layers.arguments import (
    Calls,
    Count,
    DataFormat,
    DefaultOnly,
    Entry,
    OptionalSize,
    Size,
)
from rgbconv_cli.layers.keys import LayerType
from rgbconv_cli.options import kinds
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.settings import Option, Parsed
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Pair, Shape
from rgbconv_cli.planning.layers import Content, Effect, Layer
from rgbconv_cli.planning.movement import Interpolation
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.words import counted, format_shape

_MODES = ("nearest", "nearest-exact", "bilinear", "bicubic")
_CUBIC_A = -0.75  # PyTorch's choice for the cubic convolution of Keys.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Upsample(Layer):
    """Resizing by a factor or to a size, as PyTorch's `interpolate` does."""

    scale: tuple[float, float] = (2, 2)
    size: Pair | None = None  # This stands in place of the scale.
    mode: str = "nearest"
    align_corners: bool = False

    def effect(self, *inputs: Shape) -> Effect:
        (shape,) = inputs
        self._need_maps(shape)
        channels, height, width = shape
        size = self.size or (floor(height * self.scale[0]), floor(width * self.scale[1]))
        if min(size) < 1:
            raise UsageError(
                f"its scale gives an empty output for {format_shape(shape)}", "Use a larger one."
            )
        limits.check("pixels on a side", max(size), limits.MAP_PIXELS, "Use a smaller scale.")
        interpolation = self._interpolation()
        links = (interpolation.links(0, height, size[0]), interpolation.links(1, width, size[1]))
        return Effect((channels, *size), links=links)

    def _interpolation(self) -> Interpolation:
        scales = None if self.size else self.scale
        if self.mode == "nearest":
            return Interpolation(scales=scales)
        if self.mode == "nearest-exact":
            return Interpolation("nearest", "half_pixel", "round_prefer_ceil", scales)
        return Interpolation(
            "linear" if self.mode == "bilinear" else "cubic",
            "align_corners" if self.align_corners else "half_pixel",
            scales=scales,
        )

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        values = inputs[0].compute(1)
        _, height, width = step.output_shape
        return _Resized(
            values, self._taps(0, values.shape[1], height), self._taps(1, values.shape[2], width)
        )

    def _taps(self, axis: int, inputs: int, outputs: int) -> "_Taps":
        """Find the inputs of each output along one axis. Positions are float32, as in PyTorch."""
        output = np.arange(outputs, dtype=np.float32)
        step = np.float32(inputs / outputs if self.size else 1 / self.scale[axis])
        if self.mode.startswith("nearest"):
            position = (output + 0.5 if self.mode == "nearest-exact" else output) * step
            return _Taps(
                position.astype(int).clip(0, inputs - 1)[None], np.ones((1, outputs), np.float32)
            )
        if self.align_corners:
            position = output * np.float32((inputs - 1) / max(outputs - 1, 1))
        elif inputs == outputs and self.mode == "bilinear":
            position = output
        else:
            position = (output + 0.5) * step - 0.5
        offsets = (0, 1) if self.mode == "bilinear" else (-1, 0, 1, 2)
        neighbours = np.floor(position) + np.array(offsets)[:, None]
        distance = np.abs(neighbours - position)
        weights = 1 - distance if self.mode == "bilinear" else _cubic(distance)
        return _Taps(neighbours.astype(int).clip(0, inputs - 1), weights.astype(np.float32))


def _cubic(distance: Array) -> Array:
    near = (_CUBIC_A + 2) * distance**3 - (_CUBIC_A + 3) * distance**2 + 1
    far = _CUBIC_A * (distance**3 - 5 * distance**2 + 8 * distance - 4)
    return np.asarray(np.where(distance <= 1, near, far))


class _Taps(NamedTuple):
    """The inputs that each output mixes, and their weights. Both are taps × outputs."""

    inputs: Array
    weights: Array


class _Resized(Maps):
    """Maps that are resized piece by piece: first the height, and then the width."""

    def __init__(self, values: Floats, rows: _Taps, columns: _Taps) -> None:
        self.values = values
        self.rows = rows
        self.columns = columns
        self.shape = (len(values), rows.inputs.shape[1], columns.inputs.shape[1])

    def fill(self, piece: Piece, out: Floats) -> None:
        values = self.values[as_slice(piece.maps)]
        wanted = as_slice(piece.rows)
        strip = np.zeros((len(values), len(piece.rows), values.shape[2]), np.float32)
        for inputs, weights in zip(*self.rows, strict=True):
            strip += values[:, inputs[wanted]] * weights[wanted, None]
        out[...] = 0
        for inputs, weights in zip(*self.columns, strict=True):
            out += strip[:, :, inputs] * weights


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PixelShuffle(Layer):
    """Each group of scale² maps becomes one map, whose sides are `scale` times as long."""

    scale: int

    @property
    def type(self) -> str:
        return "pixel_shuffle"

    def content(self, *inputs: Content) -> Content:
        return Content("maps", inputs[0].maps // self.scale**2)

    def effect(self, *inputs: Shape) -> Effect:
        (shape,) = inputs
        self._need_maps(shape)
        channels, height, width = shape
        if channels % self.scale**2:
            raise UsageError(
                f"it gets {counted(channels, 'channel')}",
                f"The number of channels must be a multiple of {self.scale}² = {self.scale**2}.",
            )
        # Each input pixel becomes a block of outputs, as if it were enlarged by repeating it.
        rows = Interpolation().links(0, height, height * self.scale)
        columns = Interpolation().links(1, width, width * self.scale)
        return Effect(
            (channels // self.scale**2, rows.outputs, columns.outputs), links=(rows, columns)
        )

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        _, height, width = inputs[0].shape
        blocks = inputs[0].compute(1).reshape(-1, self.scale, self.scale, height, width)
        return Tensor(blocks.transpose(0, 3, 1, 4, 2).reshape(step.output_shape))


def _scales(value: object) -> tuple[float, float]:
    scales = kinds.DIVISORS.parse(value)
    vertical, horizontal = scales * 2 if len(scales) == 1 else scales
    return vertical, horizontal


_SCALES = Kind(_scales, "one number above 0, or one for each of H and W", kinds.NUMBERS.schema)
_UPSAMPLE_KEYS = {
    "scale": Option(_SCALES, "The factor: N or [H, W]; 2 by default."),
    "size": Option(kinds.PAIR, "The size of the output, in place of a factor."),
    "mode": Option(kinds.choice(*_MODES), "How values are interpolated; nearest by default."),
    "align_corners": Option(kinds.SWITCH, "Put the corner pixels on those of the input."),
}


def _upsample(keys: Parsed) -> Layer:
    layer = Upsample(**{name: keys[name] for name in _UPSAMPLE_KEYS if name in keys})
    if "size" in keys and "scale" in keys:
        raise UsageError("it has both a size and a scale", "Give one of them.")
    if layer.align_corners and layer.mode.startswith("nearest"):
        raise UsageError("align_corners needs the mode bilinear or bicubic")
    return layer


TYPES = {
    "upsample": LayerType(_upsample, _UPSAMPLE_KEYS),
    "pixel_shuffle": LayerType(
        lambda keys: PixelShuffle(scale=keys.get("scale", 2)),
        {"scale": Option(kinds.COUNT, "2 by default.")},
    ),
}

_ScaleFactor = Annotated[tuple[float, float] | None, _SCALES]


def _torch_upsample(
    size: OptionalSize = None,
    scale_factor: _ScaleFactor = None,
    mode: Annotated[str, kinds.choice(*_MODES)] = "nearest",
    align_corners: Annotated[bool | None, kinds.SWITCH] = None,
    recompute_scale_factor: DefaultOnly = None,
) -> list[Entry]:
    if not size and not scale_factor:
        raise UsageError("it needs a size or a scale_factor", "Add scale_factor=2.")
    upsample = {"type": "upsample", "size": size, "scale": scale_factor}
    return [upsample | {"mode": mode, "align_corners": align_corners}]


def _torch_nearest(
    size: OptionalSize = None, scale_factor: _ScaleFactor = None, *, mode: DefaultOnly = "nearest"
) -> list[Entry]:
    return _torch_upsample(size, scale_factor)


def _torch_bilinear(
    size: OptionalSize = None, scale_factor: _ScaleFactor = None, *, mode: DefaultOnly = "bilinear"
) -> list[Entry]:
    return _torch_upsample(size, scale_factor, "bilinear", align_corners=True)


def _torch_pixel_shuffle(upscale_factor: Count) -> list[Entry]:
    return [{"type": "pixel_shuffle", "scale": upscale_factor}]


PYTORCH: Calls = {
    "Upsample": _torch_upsample,
    "UpsamplingNearest2d": _torch_nearest,
    "UpsamplingBilinear2d": _torch_bilinear,
    "PixelShuffle": _torch_pixel_shuffle,
}


def _keras_upsampling(
    size: Size = (2, 2),
    data_format: DataFormat = None,
    interpolation: Annotated[str, kinds.choice("nearest", "bilinear")] = "nearest",
) -> list[Entry]:
    """Keras's bicubic is another curve than PyTorch's, and is not followed."""
    mode = "nearest-exact" if interpolation == "nearest" else interpolation
    return [{"type": "upsample", "scale": size, "mode": mode}]


KERAS: Calls = {"UpSampling2D": _keras_upsampling}
