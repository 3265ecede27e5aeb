"""All that a user asked for, parsed once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rgbconv_cli.options import kinds
from rgbconv_cli.options.image import Preparation, Reading
from rgbconv_cli.options.kernel import ConvOptions, KernelChoice
from rgbconv_cli.options.kinds import PATH
from rgbconv_cli.options.output import Output
from rgbconv_cli.options.settings import Options, Settings, option, switch
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.spelling import spell_as_place


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NetworkChoice(Settings):
    """Which network runs, with which weights, and which of its layers are wanted."""

    network: str | None = option(
        PATH,
        None,
        "A model: an .onnx or network file, a name such as lenet5, FILE.py:NAME, "
        "hf://OWNER/REPO, or layers such as 'Conv2d(3,8,3), ReLU()'.",
        "FILE",
        repeats="never",
    )
    weights: str | None = option(
        PATH,
        None,
        "The trained weights: a .safetensors or .npz file, a folder, or hf://OWNER/REPO. A "
        "PyTorch model also takes .pt.",
        "FILE",
        repeats="never",
    )
    layer: tuple[str, ...] = option(
        kinds.NAMES, (), "The layer to look at, or all. Default: the last.", "NAME", repeats="each"
    )
    same_padding: bool = switch(
        "In each layer that has padding, use TensorFlow's 'same' padding instead."
    )
    eps: float | None = option(
        kinds.POSITIVE,
        None,
        "The epsilon that every batch normalisation adds to its variance.",
        "X",
    )
    labels: str | None = option(
        PATH,
        None,
        "The names of the classes: a file with one name on each line, or imagenet.",
        "FILE",
        repeats="never",
    )
    # The fronts set these three, which no user can state.
    may_run_code: bool = False  # Only what is typed as a command may name Python code.
    model: object = None  # A PyTorch module or a loaded network, which `network` only labels.
    first_input: object = None  # A path or a source. It shows what size of image a module takes.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Batching(Settings):
    """How many inputs are found and worked through."""

    recursive: bool = switch("Also look for images in subfolders.", short="-r")
    files_from: str | None = option(
        PATH,
        None,
        "Read the inputs' paths from this file, or from stdin with -.",
        "FILE",
        repeats="never",
    )
    null: bool = switch(
        "The paths in --files-from are separated by NUL, as find -print0 writes them.", short="-0"
    )
    skip_existing: bool = switch("Skip images that already have an up-to-date result.")
    base: str = option(PATH, ".", "Name each result by its input's path from this folder.", "DIR")
    jobs: int | None = option(
        kinds.COUNT, None, "The number of CPU cores to use. Default: all.", "N", short="-j"
    )
    scheduler: str | None = option(
        kinds.TEXT, None, "Run on the Dask cluster at this address.", "ADDRESS"
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Reporting(Settings):
    """What is printed."""

    show: bool = switch("Preview the result in the terminal.")
    json: bool = switch("Print JSON lines instead of tables.")
    csv: bool = switch("Print CSV instead of tables.")
    quiet: bool = switch("Print no report.", short="-q")


def _port(value: object) -> int:
    if (port := kinds.INDEX.parse(value)) > 65_535:
        raise ValueError
    return port


_PORT = kinds.Kind(_port, "a whole number up to 65535", {})


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Question(Settings):
    """The options that only one command takes."""

    input: str = option(
        PATH,
        "224x224",
        "The size of the input, such as 32x32 or 32x32x3, or an image. Default: 224x224.",
        "HxW",
    )
    channels: int | None = option(
        kinds.COUNT, None, "The number of channels of the input. Default: 3.", "N"
    )
    at: Pair | Literal["all"] = option(
        kinds.POSITION_OR_ALL,
        (0, 0),
        "The output position to explain, counted from 0, or all. Default: 0,0.",
        "ROW,COL",
    )
    filter: int = option(
        kinds.INDEX,
        0,
        "The feature map to explain, counted from 0. Default: 0, or every map with --at all.",
        "I",
    )
    observed: str | None = option(
        PATH,
        None,
        "The other program's numbers: .npy, .npz, raw values, hex or other text, or a picture.",
        "FILE",
        repeats="never",
    )
    against: str | None = option(
        PATH,
        None,
        "A second model, which is compared with the one in --network.",
        "FILE",
        repeats="never",
    )
    tolerance: float | None = option(
        kinds.POSITIVE, None, "Count two values as equal if they differ by no more than this.", "X"
    )
    check: bool = switch("Exit with 1 if it differs from what is intended.")
    port: int = option(_PORT, 0, "The port of the page. Default: any free port.", "N")
    no_browser: bool = switch("Print the page's address, and do not open a browser.")


class Request(NamedTuple):
    """All the options of one call, in their groups."""

    kernels: KernelChoice
    conv: ConvOptions
    network: NetworkChoice
    preparation: Preparation
    reading: Reading
    output: Output
    reporting: Reporting
    batching: Batching
    question: Question
    typed: Mapping[str, object]  # As given, for a command that repeats it in its answer.

    def with_values(self, values: Mapping[str, object]) -> "Request":
        """Return a copy in which these options are stated. The values are already of their type."""
        groups = [type(group).from_values(values).overriding(group) for group in self._groups()]
        return Request._make([*groups, self.typed])

    def _groups(self) -> list[Settings]:
        return [group for group in self if isinstance(group, Settings)]

    @property
    def names_weights(self) -> bool:
        return bool(self.kernels.kernel or self.kernels.filters or self.network.network)


_GROUPS = [group for name, group in Request.__annotations__.items() if name != "typed"]
OPTIONS: Options = {
    name: declared for group in _GROUPS for name, declared in group.options().items()
}


def read_request(given: Mapping[str, object]) -> Request:
    """Read options that are given as text or as Python values. None and False state nothing."""
    typed = {
        name: value for name, value in given.items() if value is not None and value is not False
    }
    parsed = {
        name: OPTIONS[name].kind.read(value, spell_as_place(name)) for name, value in typed.items()
    }
    return Request._make([*(group.from_values(parsed) for group in _GROUPS), typed])
