"""How an image becomes the tensor that the first layer reads."""

from dataclasses import dataclass, replace
from math import ceil, gcd
from typing import Literal

from rgbconv_cli.errors import UsageError
from rgbconv_cli.options import kinds
from rgbconv_cli.options.settings import Group, Settings, option, switch
from rgbconv_cli.planning.geometry import Pair, Shape
from rgbconv_cli.planning.placement import GridAxis, Placement
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted, format_shape

ChannelOrder = Literal["rgb", "bgr"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Reading(Settings):
    """The options that decide which picture is read from a file or an array."""

    frame: int | None = option(
        kinds.INDEX, None, "Use only this frame or page, counted from 0.", "N"
    )
    ignore_orientation: bool = switch("Do not turn the photo upright as its EXIF tag says.")
    orient: str | None = option(
        kinds.ORIENT.or_none(),
        None,
        "Flip or turn the image: mirror, upside-down, or 90, 180 or 270 degrees clockwise.",
        "HOW",
    )
    input_layout: Literal["chw", "hwc"] | None = option(
        kinds.choice("chw", "hwc"),
        None,
        "The order of axes of an array or a volume: chw (channels first) or hwc (channels last).",
        "AXES",
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Preparation(Settings):
    """The preprocessing that turns a picture into a tensor.

    Its steps run in this order: linear light, alpha, gray, resize, crop or letterbox, values,
    channel order, mean and std.
    """

    channel_order: ChannelOrder = option(
        kinds.CHANNEL_ORDER,
        "rgb",
        "Load the image as rgb or as bgr. Default: the order that the kernel is written for.",
        "ORDER",
    )
    values: Literal["unit", "byte", "raw"] = option(
        kinds.VALUES,
        "unit",
        "The scale of the pixel values: unit (0..1, default), byte (0..255) or raw (as stored).",
        "SCALE",
    )
    mean: tuple[float, ...] | None = option(
        kinds.NUMBERS.or_none(), None, "Subtract these numbers from the channels.", "A,B,C"
    )
    std: tuple[float, ...] | None = option(
        kinds.DIVISORS.or_none(),
        None,
        "Divide the channels by these numbers, after the mean is subtracted.",
        "A,B,C",
    )
    linear: bool = switch("Undo the gamma of sRGB first, and filter in linear light.")
    gray: Literal["mean", "luma"] | None = option(
        kinds.GRAY.or_none(),
        None,
        "Turn the image grey first: mean or luma. Luma weights the colours as the eye does.",
        "HOW",
    )
    resize: Pair | int | None = option(
        kinds.RESIZE.or_none(),
        None,
        "Resize the image to HxW. A single number sets the shorter side.",
        "HxW",
    )
    resample: str = option(
        kinds.RESAMPLE,
        "bicubic",
        "The method of resizing, such as bicubic (default), bilinear, nearest or opencv-linear.",
        "HOW",
    )
    crop: Pair | None = option(
        kinds.PAIR.or_none(), None, "Cut this size out of the centre, after resizing.", "HxW"
    )
    letterbox: kinds.Letterbox | None = option(
        kinds.LETTERBOX.or_none(),
        None,
        "Fit the image into HxW without stretching it. FILL (0..255) is the colour around it.",
        "HxW[:FILL]",
    )
    offset: Pair | None = option(
        kinds.POSITION,
        None,
        "Where the crop starts, or where the image lies in the letterbox. Default: the centre.",
        "TOP,LEFT",
    )
    axes: str | None = option(
        kinds.AXES,
        None,
        "Mix up the axes as a faulty program does: swapped, reshaped, reshaped-first or "
        "reshaped-back.",
        "FAULT",
    )
    # None is white, unless the transparency can be kept.
    alpha: Literal["white", "black", "drop"] | None = option(
        kinds.choice("white", "black", "drop"),
        None,
        "Put white (default) or black behind transparent pixels, or drop the alpha channel.",
        "BEHIND",
    )
    # Where a crop cannot be exactly in the centre, Transformers rounds down. Its configs set this.
    crop_rounds_down: bool = False

    @property
    def is_for_rgb(self) -> bool:
        """Whether these steps only make sense for red, green and blue."""
        return bool(self.gray) or 3 in (len(self.mean or ()), len(self.std or ()))

    @property
    def states_values(self) -> bool:
        """Whether a flag, a file or a model has said how the values are scaled."""
        return bool(self.given & {"values", "mean", "std"})

    def overriding(self, base: Group) -> Group:
        """Lay these options over a file's. A letterbox replaces its resizing and cropping."""
        if self.letterbox and isinstance(base, Preparation):
            return super().overriding(replace(base, resize=None, crop=None))
        return super().overriding(base)

    def check(self, flags: "Preparation") -> None:
        """Refuse those of `flags` that have no effect here."""
        if self.letterbox and self.crop:
            flags.refuse(f"with {spell('letterbox')}", "crop")
        if not (self.resize or self.letterbox):
            flags.refuse(f"without {spell('resize')}", "resample")
        if not (self.crop or self.letterbox):
            flags.refuse(f"without {spell('crop')} or {spell('letterbox')}", "offset")

    @property
    def keeps_size(self) -> bool:
        """Tell whether an image is neither resized, nor cropped, nor put in a letterbox."""
        return not (self.resize or self.crop or self.letterbox)

    def resized(self, size: Pair) -> Pair:
        """Find the height and width to which an image of this size is resized.

        >>> Preparation(resize=256).resized((300, 451))
        (256, 384)
        """
        height, width = size
        if self.letterbox and not self.resize:
            box_height, box_width = self.letterbox.size
            ratio = min(box_height / height, box_width / width)
            return max(round(height * ratio), 1), max(round(width * ratio), 1)
        if not isinstance(self.resize, int):
            return self.resize or size
        longer_side = self.resize * max(size) // min(size)  # torchvision also rounds it down.
        if height <= width:
            return self.resize, longer_side
        return longer_side, self.resize

    def framed(self, size: Pair) -> Pair:
        """Find the height and width after resizing, and then cropping or letterboxing."""
        if self.letterbox:
            return self.letterbox.size
        return self.crop or self.resized(size)

    def corner(self, size: Pair) -> Pair:
        """Find where the crop or letterbox starts on the resized image.

        That is negative where it is larger than the image.

        >>> Preparation(crop=(4, 4)).corner((7, 1))
        (2, -1)
        """
        if self.offset:
            top, left = self.offset
            # In a letterbox, the offset is that of the image.
            return (-top, -left) if self.letterbox else (top, left)
        height, width = self.resized(size)
        framed_height, framed_width = self.framed(size)
        return self._half(height - framed_height), self._half(width - framed_width)

    def _half(self, spare_pixels: int) -> int:
        """Halve as torchvision does: a crop rounds to even, and padding puts less in front."""
        if spare_pixels <= 0:
            return ceil(spare_pixels / 2)
        if self.crop_rounds_down:
            return spare_pixels // 2
        return round(spare_pixels / 2)

    def placement(self, size: Pair) -> Placement:
        """Find where the prepared image lies on an image of this size."""
        resized, corner, framed = self.resized(size), self.corner(size), self.framed(size)
        axes = []
        for axis in (0, 1):
            grid = _resampled_grid(size[axis], resized[axis], self.resample)
            axes.append(grid.cut_to(range(corner[axis], corner[axis] + framed[axis])))
        return Placement(*axes)

    def tensor_shape(self, image_shape: Shape, wanted_channels: int | None) -> Shape:
        """Find the channels × height × width of an image once it is prepared."""
        image_channels, height, width = image_shape
        channels = self._channels(image_channels, wanted_channels)
        self._check_offset((height, width))
        height, width = self.framed((height, width))
        if self.axes == "swapped":
            return channels, width, height
        return channels, height, width

    def _channels(self, channels: int, wanted_channels: int | None) -> int:
        """Count the tensor's channels. Grey is repeated where three channels are needed."""
        lists = {"mean": self.mean or (0,), "std": self.std or (1,)}
        if self.letterbox:
            lists["the letterbox's fill"] = self.letterbox.fill
        if self.gray:
            if channels not in (1, 3):
                raise UsageError(f"gray needs 1 or 3 channels, but the input has {channels}")
            channels = 1
        elif wanted_channels is None:
            wanted_channels = max(map(len, lists.values()))
        if channels == 1 and wanted_channels == 3:
            channels = 3
        for name, numbers in lists.items():
            if len(numbers) not in (1, channels):
                raise UsageError(
                    f"{name} has {len(numbers)} numbers for {counted(channels, 'channel')}",
                    "Give one number, or one per channel.",
                )
        return channels

    def _check_offset(self, size: Pair) -> None:
        if not self.offset:
            return
        top, left = self.offset
        height, width = self.letterbox.size if self.letterbox else self.resized(size)
        if top >= height or left >= width:
            what = "letterbox" if self.letterbox else "image"
            raise UsageError(
                f"{spell('offset')} lies outside the {format_shape((height, width))} {what}",
                "It counts from 0.",
            )


def _resampled_grid(length: int, new_length: int, method: str) -> GridAxis:
    """Find where the pixels along one side lie after resizing. Libraries differ in this."""
    step = length / new_length
    if method == "align-corners":  # The first and the last pixel keep their centres.
        if new_length > 1 and length > 1:
            step = (length - 1) / (new_length - 1)
        first_centre = 0.5 if length > 1 else step / 2
    elif method == "asymmetric":  # The first pixel keeps its centre.
        first_centre = 0.5
    elif method in ("torch-nearest", "opencv-nearest"):
        # Pixel i copies pixel floor(i × step). What is rounded away repeats with this period, and
        # on average it is (period - 1) / (2 × period).
        period = new_length // gcd(length, new_length)
        first_centre = 0.5 - (period - 1) / (2 * period)
    else:  # The outer edges of the image stay where they are.
        first_centre = step / 2
    return GridAxis(first_centre - step / 2, step, new_length)
