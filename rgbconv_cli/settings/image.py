"""How an image becomes the tensor that the first layer reads."""

from typing import Literal, NamedTuple

from rgbconv_cli.errors import UsageError
from rgbconv_cli.model.geometry import Pair, Shape
from rgbconv_cli.model.words import count

ChannelOrder = Literal["rgb", "bgr"]


class Preparation(NamedTuple):
    """The steps, in the order in which they happen."""

    ignore_orientation: bool = False
    alpha: Literal["white", "black", "drop"] | None = None  # None: white, unless it can be kept.
    gray: Literal["mean", "luma"] | None = None
    resize: Pair | int | None = None
    resample: str = "bicubic"
    crop: Pair | None = None
    values: Literal["unit", "byte", "raw"] = "unit"
    channel_order: ChannelOrder = "rgb"
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None

    def changes(self) -> dict[str, object]:
        """The steps that differ from the defaults."""
        pairs = zip(self._fields, self, Preparation(), strict=True)
        return {name: value for name, value, default in pairs if value != default}

    def resized(self, size: Pair) -> Pair:
        """
        >>> Preparation(resize=256).resized((300, 451))
        (256, 384)
        """
        if not isinstance(self.resize, int):
            return self.resize or size
        # Truncated, as torchvision does.
        longer = self.resize * max(size) // min(size)
        return (self.resize, longer) if size[0] <= size[1] else (longer, self.resize)

    def tensor_shape(self, image_shape: Shape, wanted_channels: int | None) -> Shape:
        """Channels × height × width of an upright image once it is prepared."""
        channels, height, width = image_shape
        statistics = {"mean": self.mean or (0,), "std": self.std or (1,)}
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
                    f"{name} has {len(values)} numbers for {count(channels, 'channel')}",
                    "Give one number, or one per channel.",
                )
        return channels, *(self.crop or self.resized((height, width)))
