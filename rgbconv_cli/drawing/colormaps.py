"""Colour maps as tables of 256 colours."""

from functools import cache
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.options.output import COLORMAPS


class Colormap(NamedTuple):
    """The colour of each of 256 levels."""

    colours: Array  # 256 × 3, uint8.
    diverging: bool  # Whether its middle is neutral, and so should stand for 0.


@cache
def colormap(name: str) -> Colormap:
    """Look up a colour map by matplotlib's name for it. A name that ends in _r is reversed."""
    if name.endswith("_r"):
        forwards = colormap(name.removesuffix("_r"))
        return forwards._replace(colours=forwards.colours[::-1].copy())
    if name in ("gray", "rgb"):  # Each channel of a colour picture goes from dark to bright.
        levels = np.arange(256, dtype=np.uint8)
        return Colormap(np.stack([levels] * 3, axis=1), diverging=False)
    import cmap  # It is slow to load, and most pictures are grey.

    found = cmap.Colormap(f"{COLORMAPS[name]}:{name}", interpolation="linear")
    colours = np.rint(found.lut(256)[:256, :3] * 255).astype(np.uint8)
    return Colormap(colours, diverging=found.category == "diverging")


def palette(name: str) -> Array | None:
    """Return a colour map's table, or None for plain grey, which needs none."""
    return None if name == "gray" else colormap(name).colours
