"""How an image becomes the tensor that the first layer reads."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Literal

from rgbconv_cli.errors import UsageError
from rgbconv_cli.options import kinds
from rgbconv_cli.options.settings import Group, Settings, option, switch
from rgbconv_cli.planning.geometry import Pair, Shape
from rgbconv_cli.planning.placement import GridAxis, Placement
from rgbconv_cli.words import counted, format_shape

ChannelOrder = Literal["rgb", "bgr"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Reading(Settings):
    """From a file or an array to a picture."""

    frame: int | None = option(kinds.INDEX, None, "Only this frame or page, from 0.", "N")
    ignore_orientation: bool = switch("Use the pixels as stored, not turned upright.")
    input_layout: Literal["chw", "hwc"] | None = option(
        kinds.choice("chw", "hwc"), None, "Of a .npy input: chw or hwc.", "AXES"
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Preparation(Settings):
    """From a picture to a tensor: light, alpha, gray, resize, crop, values, order, mean, std."""

    channel_order: ChannelOrder = option(
        kinds.CHANNEL_ORDER,
        "rgb",
        "rgb or bgr, as the image enters. Default: the kernel's.",
        "ORDER",
    )
    values: Literal["unit", "byte", "raw"] = option(
        kinds.VALUES, "unit", "unit (0..1, default), byte (0..255) or raw.", "SCALE"
    )
    mean: tuple[float, ...] | None = option(
        kinds.NUMBERS.or_none(), None, "Subtract this, channel by channel.", "A,B,C"
    )
    std: tuple[float, ...] | None = option(
        kinds.DIVISORS.or_none(), None, "Then divide by this.", "A,B,C"
    )
    linear: bool = switch("Filter in linear light, not on sRGB's values.")
    gray: Literal["mean", "luma"] | None = option(
        kinds.GRAY.or_none(), None, "Make one channel first: mean or luma.", "HOW"
    )
    resize: Pair | int | None = option(
        kinds.RESIZE.or_none(), None, "HxW, or N for the shorter side.", "HxW"
    )
    resample: str = option(
        kinds.RESAMPLE, "bicubic", "bicubic (default), bilinear, opencv-linear and more.", "HOW"
    )
    crop: Pair | None = option(kinds.PAIR.or_none(), None, "Centre crop, after resizing.", "HxW")
    letterbox: kinds.Letterbox | None = option(
        kinds.LETTERBOX.or_none(), None, "Fit into HxW and fill the rest (0..255).", "HxW[:FILL]"
    )
    offset: Pair | None = option(
        kinds.POSITION, None, "Crop, or place in the letterbox, off centre.", "TOP,LEFT"
    )
    axes: str | None = option(
        kinds.AXES, None, "Mix the axes up as a faulty port does: swapped, reshaped.", "FAULT"
    )
    # None is white, unless the transparency can be kept.
    alpha: Literal["white", "black", "drop"] | None = option(
        kinds.choice("white", "black", "drop"),
        None,
        "Behind transparency: white (default), black or drop.",
        "BEHIND",
    )

    @property
    def is_for_rgb(self) -> bool:
        return bool(self.gray) or 3 in (len(self.mean or ()), len(self.std or ()))

    @property
    def states_values(self) -> bool:
        """Whether a flag, a file or a model has said how the values are scaled."""
        return bool(self.given & {"values", "mean", "std"})

    def overriding(self, base: Group) -> Group:
        """A letterbox takes the place of a file's own resizing and cropping."""
        if self.letterbox and isinstance(base, Preparation):
            return super().overriding(replace(base, resize=None, crop=None))
        return super().overriding(base)

    def check(self, flags: "Preparation") -> None:
        """Refuse those of `flags` that have no effect here."""
        if self.letterbox and self.crop:
            flags.refuse("with --letterbox", "crop")
        if not (self.resize or self.letterbox):
            flags.refuse("without --resize", "resample")
        if not (self.crop or self.letterbox):
            flags.refuse("without --crop or --letterbox", "offset")

    def resized(self, size: Pair) -> Pair:
        """
        >>> Preparation(resize=256).resized((300, 451))
        (256, 384)
        """
        if self.letterbox and not self.resize:
            box = self.letterbox.size
            ratio = min(box[0] / size[0], box[1] / size[1])
            return max(round(size[0] * ratio), 1), max(round(size[1] * ratio), 1)
        if not isinstance(self.resize, int):
            return self.resize or size
        # Truncated, as torchvision does.
        longer = self.resize * max(size) // min(size)
        return (self.resize, longer) if size[0] <= size[1] else (longer, self.resize)

    def framed(self, size: Pair) -> Pair:
        return self.letterbox.size if self.letterbox else self.crop or self.resized(size)

    def corner(self, size: Pair) -> Pair:
        """Where the frame starts on the resized image. It is negative where the frame is larger.

        >>> Preparation(crop=(4, 4)).corner((7, 1))
        (2, -1)
        """
        if self.offset:
            return (-self.offset[0], -self.offset[1]) if self.letterbox else self.offset
        spare = [a - b for a, b in zip(self.resized(size), self.framed(size), strict=True)]
        # As in torchvision: a crop rounds halves to even, and padding rounds down.
        top, left = (round(one / 2) if one > 0 else ceil(one / 2) for one in spare)
        return top, left

    def placement(self, size: Pair) -> Placement:
        """Find where the prepared image lies on an image of this size."""
        axes = []
        for axis in (0, 1):
            step = size[axis] / self.resized(size)[axis]
            axes.append(GridAxis(self.corner(size)[axis] * step, step, self.framed(size)[axis]))
        return Placement(*axes)

    def tensor_shape(self, image_shape: Shape, wanted_channels: int | None) -> Shape:
        """Channels × height × width of an image once it is prepared."""
        channels, height, width = image_shape
        statistics = {"mean": self.mean or (0,), "std": self.std or (1,)}
        if self.letterbox:
            statistics["the letterbox's fill"] = self.letterbox.fill
        if self.gray:
            if channels not in (1, 3):
                raise UsageError(f"gray needs 1 or 3 channels, but the input has {channels}")
            channels = 1
        elif wanted_channels is None:
            wanted_channels = max(map(len, statistics.values()))
        if channels == 1 and wanted_channels == 3:
            channels = 3
        for name, values in statistics.items():
            if len(values) not in (1, channels):
                raise UsageError(
                    f"{name} has {len(values)} numbers for {counted(channels, 'channel')}",
                    "Give one number, or one per channel.",
                )
        size = self.framed((height, width))
        room = size if self.letterbox else self.resized((height, width))
        if self.offset and (self.offset[0] >= room[0] or self.offset[1] >= room[1]):
            what = "letterbox" if self.letterbox else "image"
            raise UsageError(
                f"--offset lies outside the {format_shape(room)} {what}", "It counts from 0."
            )
        return channels, *(size[::-1] if self.axes == "swapped" else size)
