"""The description of a picture file that is about to be written."""

from typing import TYPE_CHECKING, NamedTuple

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.metadata import Metadata

if TYPE_CHECKING:
    from rgbconv_cli.images.georeference import Georeference
    from rgbconv_cli.images.stack import Stack


class Canvas(NamedTuple):
    """Everything that a writer must know before it gets the first row of pixels."""

    format: str
    shape: tuple[int, ...]  # Height × width × samples, of the pixels that the writer is given.
    depth: str = "8"
    palette: Array | None = None  # If there is one, each pixel is an index into it.
    profile: bytes | None = None
    metadata: Metadata = Metadata()
    quality: int | None = None

    # Only a TIFF holds the rest.
    bands: int = 0  # How many samples, after grey or RGB, are neither colour nor alpha.
    # What stands for a missing cell: NaN among floats. Among integers, it is written wherever alpha
    # is 0, and the alpha sample itself is left out.
    no_data: float | None = None
    georeference: "Georeference | None" = None
    stack: "Stack | None" = None

    @property
    def has_alpha(self) -> bool:
        return self.shape[2] - self.bands in (2, 4)
