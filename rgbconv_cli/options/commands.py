"""Which options each command takes, in the order of its help. The Python API takes the same."""

from collections.abc import Iterable

from rgbconv_cli.options.image import Preparation, Reading
from rgbconv_cli.options.kernel import ConvOptions, Geometry, KernelChoice
from rgbconv_cli.options.output import Output
from rgbconv_cli.options.request import Batching, NetworkChoice, Reporting


def without(names: Iterable[str], *dropped: str) -> tuple[str, ...]:
    return tuple(name for name in names if name not in dropped)


GEOMETRY = (*Geometry.options(), "conv_transpose", "output_padding")
KERNEL = (*KernelChoice.options(), *without(ConvOptions.options(), *GEOMETRY), *GEOMETRY)
IMAGE = (*Preparation.options(), *Reading.options())
OUTPUT = (*Output.options(), *Reporting.options())
NETWORK = tuple(NetworkChoice.options())
BATCHES = tuple(Batching.options())

APPLY = (*KERNEL, *IMAGE, *without(OUTPUT, "csv"), *NETWORK, *BATCHES)
STATS = ("json", "csv", *KERNEL, *IMAGE, *NETWORK, *without(BATCHES, "skip_existing", "base"))
SHAPES = (
    *("input", "channels", "json"),
    *without(KERNEL, "seed"),
    *without(NETWORK, "labels"),
    *without(
        IMAGE, "channel_order", "values", "mean", "std", "resample", "alpha", "linear", "offset"
    ),
)
EXPLAIN = (
    *("at", "filter", "output", "format", "json"),
    *KERNEL,
    *IMAGE,
    *without(NETWORK, "labels"),
)
VIEW = ("port", "no_browser", *KERNEL, *IMAGE, *NETWORK)
COMPARE = (
    *KERNEL,
    *without(IMAGE, "channel_order"),
    *("output", "format", "colormap", "range", "overwrite", "json", "quiet"),
    *NETWORK,
)
DIAGNOSE = (
    *("observed", "tolerance", "json"),
    *without(KERNEL, "pool", "seed", "kernel_size", "then"),
    *IMAGE,
    *without(NETWORK, "labels"),
)
