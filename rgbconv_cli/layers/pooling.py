"""Pools. The class `Pool` is in planning/layers.py."""

from dataclasses import dataclass
from typing import Literal

from rgbconv_cli.layers.arguments import Calls
from rgbconv_cli.layers.keys import LayerType
from rgbconv_cli.options import kinds
from rgbconv_cli.options.kernel import Geometry
from rgbconv_cli.options.settings import option, switch
from rgbconv_cli.planning.geometry import Pair, Window
from rgbconv_cli.planning.layers import Layer, Pool


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PoolKeys(Geometry):
    """The keys of a max pool or an average pool."""

    size: Pair = option(kinds.PAIR, (2, 2), "N or [H, W]; 2 by default.")
    stride: Pair = option(kinds.PAIR, (2, 2), "N or [H, W]; the size by default.")
    ceil_mode: bool = switch("Keep a last window that hangs over the edge.")
    count_include_pad: bool = option(kinds.SWITCH, True, "Average over padding too.")

    def build(self, kind: Literal["max", "avg"]) -> Layer:
        """Make the layer. Its stride is its size, unless the file gives one."""
        stride = self.stride if "stride" in self.given else self.size
        window = Window(self.size, stride, self.dilation, self.padding, self.ceil_mode)
        return Pool(kind=kind, window=window, count_include_pad=self.count_include_pad)


_POOL_KEYS = PoolKeys.options("size", "stride", "padding", "dilation", "ceil_mode")
TYPES = {
    "maxpool": LayerType(lambda keys: PoolKeys.from_values(keys).build("max"), _POOL_KEYS),
    "avgpool": LayerType(
        lambda keys: PoolKeys.from_values(keys).build("avg"),
        _POOL_KEYS | PoolKeys.options("count_include_pad"),
    ),
    "global_maxpool": LayerType(lambda _: Pool(kind="max", window=None)),
    "global_avgpool": LayerType(lambda _: Pool(kind="avg", window=None)),
}

PYTORCH: Calls = {}
KERAS: Calls = {}
