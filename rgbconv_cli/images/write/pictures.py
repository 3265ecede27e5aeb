"""Writing pictures in each format, from bands of rows."""

import io
from typing import IO, Any, NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.write import png_bands


class Canvas(NamedTuple):
    """What a picture file is to hold."""

    format: str
    shape: tuple[int, int, int]  # Height × width × samples.
    depth: str = "8"
    palette: Array | None = None
    profile: bytes | None = None


class PictureWriter:
    """`pack` may run on any thread; its outcomes go to `add` from top to bottom."""

    def __init__(self, file: IO[bytes], canvas: Canvas) -> None:
        self.file, self.canvas = file, canvas
        self.pixels: Array | None = None
        self.rows_added = 0
        self.png = None
        if canvas.format == "png":
            bits = int(canvas.depth)
            self.png = png_bands.PngWriter(file, canvas.shape, bits, canvas.palette, canvas.profile)

    def pack(self, pixels: Array) -> Any:
        if self.png:
            return png_bands.compress_band(pixels)
        palette = self.canvas.palette
        return pixels if palette is None else palette.take(pixels[..., 0], axis=0)

    def add(self, packed: Any) -> None:
        if self.png:
            self.png.add(packed)
            return
        if self.pixels is None:
            self.pixels = np.empty((self.canvas.shape[0], *packed.shape[1:]), packed.dtype)
        self.pixels[self.rows_added : self.rows_added + len(packed)] = packed
        self.rows_added += len(packed)

    def finish(self) -> None:
        if self.png:
            self.png.finish()
            return
        assert self.pixels is not None
        pixels, self.pixels = self.pixels, None
        (self._save_tiff if self.canvas.format == "tiff" else self._save_with_pillow)(pixels)

    def _save_tiff(self, pixels: Array) -> None:
        import tifffile

        samples = pixels.shape[2]
        tifffile.imwrite(
            tifffile.FileHandle(self.file, mode="wb", name="image.tif"),
            pixels[..., 0] if samples == 1 else pixels,
            photometric="rgb" if samples > 2 else "minisblack",
            planarconfig="contig" if samples > 1 else None,
            extrasamples=["unassalpha"] if samples in (2, 4) else None,
            iccprofile=self.canvas.profile,
            metadata=None,
            software=False,
        )

    def _save_with_pillow(self, pixels: Array) -> None:
        from PIL import Image

        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        profile = self.canvas.profile
        if self.canvas.format == "jpg":
            # Given a real file, Pillow writes past Python's buffer and can miss a short write.
            encoded = io.BytesIO()
            image.save(encoded, "JPEG", quality=95, subsampling=0, icc_profile=profile)
            self.file.write(encoded.getbuffer())
        else:
            # WebP has no grey, so a grey profile would not fit. `exact` keeps hidden colour.
            profile = profile if pixels.shape[2] > 2 else None
            settings = {"lossless": True, "exact": True, "method": 0, "quality": 0}
            image.save(self.file, "WEBP", icc_profile=profile, **settings)
