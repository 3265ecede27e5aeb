"""The former place of two names from reader.py."""

from rgbconv_cli.images.read.reader import SAVE_AGAIN, Check

__all__ = ["SAVE_AGAIN", "Check"]
