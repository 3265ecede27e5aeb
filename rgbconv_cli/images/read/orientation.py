"""Turning pixels by an EXIF orientation code."""

from rgbconv_cli.images.picture import as_stored, turn_back

__all__ = ["as_stored", "turn_back"]
