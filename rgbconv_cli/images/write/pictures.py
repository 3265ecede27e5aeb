"""Writing pictures in each format, from bands of rows."""

import io
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.write.canvas import Canvas
from rgbconv_cli.images.write.jpeg_bands import JpegWriter
from rgbconv_cli.images.write.metadata import exif_tags
from rgbconv_cli.images.write.png_bands import PngWriter
from rgbconv_cli.images.write.tiff_bands import TiffWriter


def writes_in_bands(format: str) -> bool:
    """The other writers keep each open picture whole."""
    return format not in _WHOLE


class PictureWriter:
    """`pack` may run on any thread; its outcomes go to `add` from top to bottom.

    Each band but the last must have a multiple of `rows_together` rows.
    """

    def __init__(self, file: IO[bytes], canvas: Canvas) -> None:
        self.encoder: Any
        # PNG has a palette of its own.
        self.palette = None if canvas.format == "png" else canvas.palette
        described = canvas.profile, canvas.metadata
        if canvas.format == "png":
            self.encoder = PngWriter(
                file, canvas.shape, int(canvas.depth), canvas.palette, *described
            )
        elif canvas.format == "jpg":
            self.encoder = JpegWriter(file, canvas.shape, canvas.quality or 95, *described)
        elif canvas.format == "tiff":
            self.encoder = TiffWriter(file, canvas)
        else:
            self.encoder = _WholeWriter(file, canvas)
        self.rows_together: int = self.encoder.rows_together

    def pack(self, pixels: Array) -> Any:
        coloured = pixels if self.palette is None else self.palette.take(pixels[..., 0], axis=0)
        return self.encoder.pack(coloured)

    def add(self, packed: Any) -> None:
        self.encoder.add(packed)

    def finish(self) -> None:
        self.encoder.finish()


class _WholeWriter:
    """For the libraries that take only whole pictures."""

    rows_together = 1

    def __init__(self, file: IO[bytes], canvas: Canvas) -> None:
        self.file, self.canvas = file, canvas
        self.pixels: Array | None = None
        self.rows_added = 0

    def pack(self, pixels: Array) -> Array:
        return pixels

    def add(self, band: Array) -> None:
        if self.pixels is None:
            self.pixels = np.empty((self.canvas.shape[0], *band.shape[1:]), band.dtype)
        self.pixels[self.rows_added : self.rows_added + len(band)] = band
        self.rows_added += len(band)

    def finish(self) -> None:
        assert self.pixels is not None
        pixels, self.pixels = self.pixels, None
        _WHOLE[self.canvas.format](self.file, pixels, self.canvas)


def _save_webp(file: IO[bytes], pixels: Array, canvas: Canvas) -> None:
    exif, xmp, dpi = canvas.metadata
    # `exact` keeps hidden colour.
    settings: dict[str, Any] = {"lossless": True, "exact": True, "method": 0, "quality": 0}
    _as_image(pixels).save(
        file,
        "WEBP",
        icc_profile=canvas.profile if pixels.shape[2] > 2 else None,  # WebP has no grey.
        exif=exif_tags(canvas.metadata) if exif or dpi else b"",
        xmp=xmp or b"",
        **({"quality": canvas.quality} if canvas.quality else settings),
    )


def _save_gif(file: IO[bytes], pixels: Array, _: Canvas) -> None:
    """It has 256 colours at most, and a pixel is either seen or not."""
    from PIL import Image

    has_alpha = pixels.shape[2] in (2, 4)
    image, settings = _as_image(pixels[..., :-1] if has_alpha else pixels), {}
    if has_alpha or image.mode == "RGB":
        image = image.convert("RGB")
        colours = image.quantize(255 if has_alpha else 256, Image.Quantize.MEDIANCUT)
        is_exact = image.getcolors(255 if has_alpha else 256)
        image = colours if is_exact else image.quantize(palette=colours)
    if has_alpha:
        image.paste(255, mask=Image.fromarray(pixels[..., -1] < 128))
        settings = {"transparency": 255}
    encoded = io.BytesIO()
    # Pillow cannot play a film in which only some frames have the whole palette of greys.
    image.save(encoded, "GIF", optimize=image.mode != "L", **settings)
    file.write(b"GIF89a" + encoded.getvalue()[6:])  # The version that has comments, for the stamp.


def _as_image(pixels: Array) -> Any:
    from PIL import Image

    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


_WHOLE: dict[str, Callable[[IO[bytes], Array, Canvas], None]] = {
    "webp": _save_webp,
    "gif": _save_gif,
}
