"""What a picture file is to hold."""

from typing import NamedTuple

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.metadata import Metadata


class Canvas(NamedTuple):
    format: str
    shape: tuple[int, ...]  # Height × width × samples.
    depth: str = "8"
    palette: Array | None = None
    profile: bytes | None = None
    metadata: Metadata = Metadata()
    quality: int | None = None
    bands: int = 0  # How many samples, after grey or RGB, are neither colour nor alpha.
    no_data: float | None = None

    @property
    def has_alpha(self) -> bool:
        return self.shape[2] - self.bands in (2, 4)
