"""Writing a finished drawing, such as a sheet, a slide or a picture of a kernel."""

from collections.abc import Iterable
from typing import IO

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.images.write.pictures import PictureWriter
from rgbconv_cli.options.output import Output
from rgbconv_cli.output.canvases import drawing_canvas
from rgbconv_cli.output.destination import Destination, FileName, safe_name
from rgbconv_cli.output.protection import check_replaceable, protect
from rgbconv_cli.output.stamps import OutputFile, Stamp

_STAMP_OF_A_DRAWING = Stamp(0, 0)  # It marks the file as rgbconv's. A drawing is never resumed.


def drawing_path(
    destination: Destination, source: Source, kernel: str, subject: str, inputs: Iterable[str]
) -> str:
    """Return the path for a drawing of an input, such as `cat.jpg.red.compare.png`.

    It is refused if it cannot be written, or if it would replace the input, one of the other
    `inputs`, or a file that is not rgbconv's.
    """
    output = destination.output
    output.check()
    path = destination.path(source, FileName(f"{safe_name(kernel)}.{subject}", output.format))
    protect(path, [source, *inputs])
    if destination.folder:
        check_replaceable(path, output)
    destination.check_writable()
    return path


def save_drawing(pixels: Array, path: str, output: Output, photo: Picture | None = None) -> None:
    """Write 8-bit pixels to a file. `photo` is the input, if the drawing shows it."""
    with OutputFile(path, output.format, _STAMP_OF_A_DRAWING).open() as file:
        encode_drawing(pixels, file, output, photo)


def encode_drawing(
    pixels: Array, file: IO[bytes], output: Output, photo: Picture | None = None
) -> None:
    """Encode 8-bit pixels, height × width × samples, into an open file."""
    writer = PictureWriter(file, drawing_canvas(pixels.shape, output, photo))
    writer.add(writer.pack(pixels))
    writer.finish()
