"""The former name of `spool.open_spool`."""

from rgbconv_cli.images.write.spool import open_spool as new_reel

__all__ = ["new_reel"]
