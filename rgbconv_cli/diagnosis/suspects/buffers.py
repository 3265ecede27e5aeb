"""The ways in which a port may misread the bytes of a picture in memory."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.suspects.suspect import Edit, Suspect
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.words import counted

_OPAQUE = 255
_FOUR_BYTE_ORDERS = ("RGBA", "BGRA", "ARGB")
# Cameras and graphics libraries align their rows to a power of two.
_ALIGNMENTS = (4, 8, 16, 32, 64, 128, 256)
_EXTRA_PIXELS = (1, 2, 4, 8, 16, 32, 64)
_BUFFER_FAULT_COST = 1.3


class _RowPadding(NamedTuple):
    """A rule for the length of a row in memory: the *row stride*."""

    multiple: int = 1
    unit: str = "byte"  # What the multiple counts: a byte or a pixel.
    extra_pixels: int = 0

    def stride(self, width: int, channels: int) -> int:
        multiple = self.multiple * channels if self.unit == "pixel" else self.multiple
        length = (width + self.extra_pixels) * channels
        return length + -length % multiple

    def __str__(self) -> str:
        if self.extra_pixels:
            return f"padded by {counted(self.extra_pixels, 'pixel')}"
        return f"padded to a multiple of {self.multiple} {self.unit}s"


_UNPADDED = _RowPadding()
_ROW_PADDINGS = [
    *(_RowPadding(multiple, unit) for multiple in _ALIGNMENTS for unit in ("byte", "pixel")),
    *(_RowPadding(extra_pixels=count) for count in _EXTRA_PIXELS),
]


def photo_buffer_suspects(baseline: Baseline) -> list[Suspect]:
    """Suspect the buffer that holds the whole photo."""
    _, _, width = baseline.picture.shape
    return list(_buffer_suspects(baseline, "photo's buffer", [width]))


def turned_buffer_suspects(baseline: Baseline) -> list[Suspect]:
    """Suspect the buffer that holds the whole photo after it has been turned or mirrored."""
    _, height, width = baseline.picture.shape
    return list(_buffer_suspects(baseline, "turned buffer", [width, height]))


def resized_buffer_suspects(baseline: Baseline) -> list[Suspect]:
    """Suspect the buffer that holds the resized picture."""
    return list(_buffer_suspects(baseline, "resized buffer", []))


def sign_suspects(baseline: Baseline) -> list[Suspect]:
    if not baseline.has_plain_bytes:
        return []
    signed = Suspect(
        changes={"sign": Edit(_read_as_signed, is_after_resize=True)},
        finding="it reads the bytes as signed, so that 128..255 become -128..-1",
        fix="Read them as uint8_t; in Java and Kotlin, take each byte & 0xFF.",
    )
    # An interpolation between 127 and -128 gives other values than one between 127 and 128.
    early = replace(signed, changes={"sign": Edit(_read_as_signed)}, cost=_BUFFER_FAULT_COST)
    return [signed, early]


def _buffer_suspects(baseline: Baseline, kind: str, widths: list[int]) -> Iterator[Suspect]:
    """Yield four-byte pixels, and then wrong strides.

    `widths` are those that the picture may have. After the resize they are not known.
    """
    if not baseline.has_plain_bytes:
        return
    channels = baseline.picture.shape[0]

    def suspect(misread: partial[Array], finding: str, fix: str) -> Suspect:
        changes = {kind: Edit(misread, is_after_resize=not widths)}
        return Suspect(changes=changes, finding=finding, fix=fix, cost=_BUFFER_FAULT_COST)

    for order in _FOUR_BYTE_ORDERS if channels == 3 else ():
        for finds_rows in (False, True):
            misread = suspect(
                partial(_read_four_bytes_as_three, order, finds_rows),
                f"it reads four-byte pixels ({order}) as if they had three bytes",
                "Step by 4 bytes from pixel to pixel, and leave out the alpha byte.",
            )
            yield replace(misread, rough_finding=misread.finding.replace(f" ({order})", ""))

    paddings = _distinct_paddings(widths, channels) if widths else _ROW_PADDINGS
    fix = "Start each row at row × the stride that the buffer reports."
    for padding in paddings:
        finding = f"it has a wrong row stride: it ignores that the rows are {padding}"
        yield suspect(partial(_read_with_stride, padding, _UNPADDED), finding, fix)
    for padding in paddings:
        finding = f"it has a wrong row stride: it reads the rows as if they were {padding}"
        yield suspect(partial(_read_with_stride, _UNPADDED, padding), finding, fix)


def _distinct_paddings(widths: list[int], channels: int) -> list[_RowPadding]:
    """Keep the first padding that gives each stride."""
    by_strides: dict[tuple[int, ...], _RowPadding] = {}
    for padding in [_UNPADDED, *_ROW_PADDINGS]:
        by_strides.setdefault(tuple(padding.stride(width, channels) for width in widths), padding)
    return [padding for padding in by_strides.values() if padding is not _UNPADDED]


def _read_with_stride(written: _RowPadding, assumed: _RowPadding, pixels: Array) -> Array:
    """Write the rows with one stride and read them with another. All other memory holds 0."""
    height, width, channels = pixels.shape
    written_stride = written.stride(width, channels)
    assumed_stride = assumed.stride(width, channels)
    memory = np.zeros(height * max(written_stride, assumed_stride), pixels.dtype)

    def rows(stride: int) -> Array:
        return memory[: height * stride].reshape(height, stride)[:, : width * channels]

    rows(written_stride)[...] = pixels.reshape(height, -1)
    return np.ascontiguousarray(rows(assumed_stride)).reshape(pixels.shape)


def _read_four_bytes_as_three(order: str, finds_rows: bool, pixels: Array) -> Array:
    """With `finds_rows`, each row still starts at the right place."""
    height, width, channels = pixels.shape
    if channels != 3:  # It has been made grey.
        return pixels
    memory = np.full((height, width, 4), _OPAQUE, pixels.dtype)
    for channel, letter in enumerate("RGB"):
        memory[..., order.index(letter)] = pixels[..., channel]
    if finds_rows:
        return memory.reshape(height, -1)[:, : 3 * width].reshape(pixels.shape)
    return memory.ravel()[: prod(pixels.shape)].reshape(pixels.shape)


def _read_as_signed(pixels: Array) -> Array:
    if pixels.dtype != np.uint8:  # It has been resized in floats.
        pixels = np.rint(pixels).astype(np.int16)
    return pixels.astype(np.int8).astype(np.float32)
