"""Colour maps as tables of 256 colours."""

from functools import cache
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.options.output import COLORMAPS


class Colormap(NamedTuple):
    colours: Array  # 256 × 3, uint8.
    diverging: bool


@cache
def colormap(name: str) -> Colormap:
    if name.endswith("_r"):
        forwards = colormap(name.removesuffix("_r"))
        return forwards._replace(colours=forwards.colours[::-1].copy())
    if name == "gray":
        return Colormap(np.arange(256, dtype=np.uint8).repeat(3).reshape(256, 3), False)
    import cmap

    found = cmap.Colormap(f"{COLORMAPS[name]}:{name}", interpolation="linear")
    colours = np.rint(found.lut(256)[:256, :3] * 255).astype(np.uint8)
    return Colormap(colours, found.category == "diverging")


def palette(name: str) -> Array | None:
    """None for plain grey, which needs no table."""
    return None if name == "gray" else colormap(name).colours
