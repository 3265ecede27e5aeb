"""WebP and GIF, which Pillow encodes from a whole picture."""

import io
from typing import IO, Any

import numpy as np
from PIL import Image

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images import gif_blocks as gif
from rgbconv_cli.images.write.metadata import exif_with_resolution, rgb_profile
from rgbconv_cli.images.write.pictures import Canvas

# The least effort, which is the fastest. `exact` keeps the colour under transparent pixels.
_LOSSLESS_WEBP = {"lossless": True, "exact": True, "method": 0, "quality": 0}
_GIF_COLOURS = 256
_TRANSPARENT_INDEX = 255
_HALF_OPAQUE = 128


class WholePictureWriter:
    """Collects the bands of a picture, and encodes them all at the end."""

    rows_together = 1

    def __init__(self, file: IO[bytes], canvas: Canvas) -> None:
        self._file = file
        self._canvas = canvas
        self._pixels: Array = np.empty(0)
        self._rows_added = 0

    def pack(self, pixels: Array) -> Array:
        return pixels

    def add(self, band: Array) -> None:
        if self._rows_added == 0:
            self._pixels = np.empty((self._canvas.shape[0], *band.shape[1:]), band.dtype)
        self._pixels[self._rows_added : self._rows_added + len(band)] = band
        self._rows_added += len(band)

    def finish(self) -> None:
        save = _save_webp if self._canvas.format == "webp" else _save_gif
        save(self._file, self._pixels, self._canvas)
        self._pixels = np.empty(0)  # The writer may live on while other files are written.


def _save_webp(file: IO[bytes], pixels: Array, canvas: Canvas) -> None:
    settings: dict[str, Any] = {"quality": canvas.quality} if canvas.quality else _LOSSLESS_WEBP
    _as_image(pixels).save(
        file,
        "WEBP",
        icc_profile=rgb_profile(canvas),
        exif=exif_with_resolution(canvas.metadata) or b"",
        xmp=canvas.metadata.xmp or b"",
        **settings,
    )


def _save_gif(file: IO[bytes], pixels: Array, canvas: Canvas) -> None:
    """Write a GIF, in which a pixel is either opaque or fully transparent."""
    has_alpha = pixels.shape[2] in (2, 4)
    settings = {}
    if has_alpha:
        image = _with_palette(_as_image(pixels[..., :-1]), _GIF_COLOURS - 1)
        image.paste(_TRANSPARENT_INDEX, mask=Image.fromarray(pixels[..., -1] < _HALF_OPAQUE))
        settings["transparency"] = _TRANSPARENT_INDEX
    elif pixels.shape[2] == 3:
        image = _with_palette(_as_image(pixels), _GIF_COLOURS)
    else:
        image = _as_image(pixels)
    encoded = io.BytesIO()
    # Pillow cannot play an animation in which only some frames have the whole palette of greys.
    image.save(encoded, "GIF", optimize=image.mode != "L", **settings)

    # Pillow writes no profile, so its frame is put into a new file.
    (frame,) = gif.read_gif_blocks(encoded.getvalue()).frames
    file.write(gif.file_header(frame.width, frame.height, frame.palette))
    if profile := rgb_profile(canvas):
        file.write(gif.application_block(gif.PROFILE_APPLICATION, profile))
    if frame.control.transparent_index is not None:
        file.write(frame.control.as_bytes())
    file.write(frame._replace(palette=b"").as_bytes() + gif.END)


def _with_palette(image: Image.Image, colours: int) -> Image.Image:
    """Reduce an image to so many colours. It is dithered only if it has more."""
    image = image.convert("RGB")
    reduced = image.quantize(colours, Image.Quantize.MEDIANCUT)
    is_exact = image.getcolors(colours) is not None
    return reduced if is_exact else image.quantize(palette=reduced)


def _as_image(pixels: Array) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
