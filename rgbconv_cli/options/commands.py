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

# The options that say how an array holds its values.
TYPE = ("dtype", "round", "overflow", "output_layout")
# The commands that show or search single sums know only padding with zeros.
_KERNEL_WITH_ZEROS = without(KERNEL, "pad_value")

APPLY = (*KERNEL, *IMAGE, *without(OUTPUT, "csv"), *NETWORK, *BATCHES)
STATS = ("json", "csv", *KERNEL, *IMAGE, *NETWORK, *without(BATCHES, "skip_existing", "base"))
SHAPES = (
    *("input", "channels", "json"),
    *without(_KERNEL_WITH_ZEROS, "seed"),
    *without(NETWORK, "labels"),
    *without(
        IMAGE, "channel_order", "values", "mean", "std", "resample", "alpha", "linear", "offset"
    ),
)
EXPLAIN = (
    *("at", "filter", "output", "format", "json"),
    *_KERNEL_WITH_ZEROS,
    *IMAGE,
    *without(NETWORK, "labels"),
)
VIEW = ("port", "no_browser", *_KERNEL_WITH_ZEROS, *IMAGE, *NETWORK)
COMPARE = (
    "against",
    *KERNEL,
    *without(IMAGE, "channel_order"),
    *("output", "format", "colormap", "range", "overwrite", "json", "quiet"),
    *NETWORK,
)
DIAGNOSE = (
    *(
        "observed",
        "dtype",
        "round",
        "overflow",
        "tolerance",
        "check",
        "output",
        "overwrite",
        "json",
    ),
    *without(_KERNEL_WITH_ZEROS, "pool", "seed", "then"),
    *IMAGE,
    *without(NETWORK, "labels"),
)
