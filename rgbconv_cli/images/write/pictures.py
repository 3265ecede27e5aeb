"""Writing a picture in any format, from bands of rows."""

from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol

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


class FormatWriter(Protocol):
    """The writer of one format. `PictureWriter` says what its methods do."""

    rows_together: int

    def pack(self, pixels: Array) -> Any: ...

    def add(self, packed: Any, /) -> None: ...

    def finish(self) -> None: ...


def writes_in_bands(format: str) -> bool:
    """Tell whether bands go straight to the file. Otherwise the whole picture waits in memory."""
    return format not in ("webp", "gif")


class PictureWriter:
    """Writes one picture. Each band but the last must have a multiple of `rows_together` rows."""

    def __init__(self, file: IO[bytes], canvas: Canvas) -> None:
        self._writer = _writer_for(file, canvas)
        # A PNG stores the palette itself. The other formats get the colours.
        self._palette = None if canvas.format == "png" else canvas.palette
        self.rows_together = self._writer.rows_together

    def pack(self, pixels: Array) -> Any:
        """Encode a band of rows × width × samples. This may run on any thread."""
        if self._palette is not None:
            pixels = self._palette.take(pixels[..., 0], axis=0)
        return self._writer.pack(pixels)

    def add(self, packed: Any) -> None:
        """Write what `pack` gave for the next band from the top."""
        self._writer.add(packed)

    def finish(self) -> None:
        """Write the end of the file."""
        self._writer.finish()


def _writer_for(file: IO[bytes], canvas: Canvas) -> FormatWriter:
    """Start a file. Only this format's writer is loaded."""
    if canvas.format == "png":
        from rgbconv_cli.images.write.png_bands import PngWriter

        return PngWriter(file, canvas)
    if canvas.format == "jpg":
        from rgbconv_cli.images.write.jpeg_bands import JpegWriter

        return JpegWriter(file, canvas)
    if canvas.format == "tiff":
        from rgbconv_cli.images.write.tiff_bands import TiffWriter

        return TiffWriter(file, canvas)
    from rgbconv_cli.images.write.webp_and_gif import WholePictureWriter

    return WholePictureWriter(file, canvas)
