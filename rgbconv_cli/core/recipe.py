"""From options to recipes: a network, how the image enters it, and which layers are wanted."""

from typing import TYPE_CHECKING, Any

from rgbconv_cli.core.network import Network, connect
from rgbconv_cli.errors import LimitError, RgbconvError, UsageError, located
from rgbconv_cli.model import limits
from rgbconv_cli.model.geometry import Shape
from rgbconv_cli.model.layers import ALL_LAYERS, Conv, Layer, Unsupported
from rgbconv_cli.model.plan import Plan, make_plan
from rgbconv_cli.model.words import channel_names
from rgbconv_cli.settings.image import Preparation
from rgbconv_cli.settings.kernel import first_filters, make_conv
from rgbconv_cli.settings.options import SECTIONS, Options, pick, refuse

if TYPE_CHECKING:
    from rgbconv_cli.loaders.kernel_file import KernelFile

_CONV_OPTIONS = (
    *SECTIONS["Geometry"],
    *("layout", "bias", "flip", "per_channel", "activation", "kernel_size"),
)


class Recipe:
    def __init__(self, network: Network, options: Options, label: str) -> None:
        self.network = network
        self.label = label  # What errors call it.
        self.is_kernel = "network" not in options
        self.preparation = network.preparation._replace(**pick(options, Preparation._fields))
        self.input_layout: str | None = options.get("input_layout")
        self.seed: int = options.get("seed", 0)
        self.layer_option: str | None = options.get("layer")
        unsupported = [layer for layer in network.layers if isinstance(layer, Unsupported)]
        if self.layer_option == ALL_LAYERS:
            end = network.layers.index(unsupported[0]) if unsupported else None
            self.shown = tuple(layer.name for layer in network.layers[: end or None])
        else:
            self.shown = (network.layer(self.layer_option or network.layers[-1].name).name,)
        self.layers = network.leading_to(self.shown)
        # A file's labels are for its last layer; those of --labels, for the one looked at.
        is_labelled = "labels" in options or self.shown[-1] == network.layers[-1].name
        self.classes = network.classes if is_labelled else ()
        self.untrained = tuple(layer.name for layer in self.layers if layer.untrained)
        self.plans: dict[Shape, Plan] = {}
        self.weighted: tuple[list[Shape], tuple[Layer, ...]] | None = None
        if not self.preparation.resize:
            refuse(options, ("resample",), "without --resize")
        if not any(layer.untrained for layer in network.layers):
            refuse(options, ("seed",), "when all the weights are given")
        self.notes: list[str] = []
        if self.is_kernel and "border" in options and self.conv.window.padding == "valid":
            self.notes.append("--border has nothing to fill without padding; add --padding same")
        if self.layer_option == ALL_LAYERS and unsupported:
            layer = unsupported[0]
            self.notes.append(f"stopping before {layer.name}: rgbconv cannot run {layer.reason}")

    @property
    def name(self) -> str:
        return self.network.name

    @property
    def swaps_channels(self) -> bool:
        """Whether the image enters in another order than the weights were written for."""
        return self.preparation.channel_order != self.network.preparation.channel_order

    @property
    def swap_warning(self) -> str:
        return (
            f"the image enters as {self.preparation.channel_order.upper()}, but {self.name} is "
            f"written for {self.network.preparation.channel_order.upper()}, "
            "so its red weights meet the blue channel"
        )

    @property
    def conv(self) -> Conv:
        """A kernel's one conv layer."""
        assert isinstance(self.layers[0], Conv)
        return self.layers[0]

    def plan(self, image_shape: Shape) -> Plan:
        """For an upright image of channels × height × width."""
        with located(self.label):
            shape = self.preparation.tensor_shape(image_shape, self.network.channels)
            return make_plan(self.layers, shape)

    def plan_within_limits(self, image_shape: Shape) -> Plan:
        plan = self.plans.get(image_shape)
        if plan is None:
            plan = self.plan(image_shape)
            resized = self.preparation.resized((image_shape[1], image_shape[2]))
            limits.check_framing(resized, plan.input_shape)
            limits.check_plan(self.layers, plan)
            self.plans = {image_shape: plan}  # A folder's photos mostly share a size.
        return plan

    def check_limits(self, stored_shape: Shape) -> None:
        """Other faults wait for the decoded image, which may yet be turned on its side."""
        try:
            self.plan_within_limits(stored_shape)
        except RgbconvError as error:
            if isinstance(error, LimitError):
                raise

    def labels(self, layer: str, maps: int) -> tuple[str, ...]:
        origin = self.network.yields(layer)
        if origin == "picture":
            return channel_names(maps, self.preparation.channel_order)
        return origin.labels if isinstance(origin, Conv) and origin.labels else ("",) * maps


def make_recipes(options: Options) -> list[Recipe]:
    if "network" in options:
        return [_network_recipe(options)]
    refuse(options, SECTIONS["Network"], "without --network")
    if "kernel" in options:
        from rgbconv_cli.loaders.kernel_file import read_kernel

        refuse(options, ("kernel_size",), "with --kernel, whose weights set the size")
        kernels = [read_kernel(name) for name in dict.fromkeys(options["kernel"])]
        counts = options.get("filters", [None])
        return [kernel_recipe(kernel, options, count) for kernel in kernels for count in counts]
    if "filters" not in options:
        raise UsageError(
            "there is nothing to convolve with",
            "Add --kernel NAME (see `rgbconv kernels list`), --filters N or --network FILE.",
        )
    return [
        _recipe({"name": "random", "filters": count}, options, f"--filters {count}", ())
        for count in options["filters"]
    ]


def only_recipe(options: Options) -> Recipe:
    first, *others = make_recipes(options)
    if others:
        raise UsageError("this takes one kernel at a time", "Give one --kernel and one --filters.")
    return first


def kernel_recipe(kernel: "KernelFile", options: Options, filters: int | None = None) -> Recipe:
    return _recipe(dict(kernel.keys), options, kernel.label, (kernel.path,), filters)


def _recipe(
    written: dict[str, Any],
    options: Options,
    label: str,
    files: tuple[str, ...],
    filters: int | None = None,
) -> Recipe:
    if "no_bias" in options:
        refuse(options, ("bias",), "with --no-bias")
        options = {**options, "bias": None}
    keys = {**written, **pick(options, _CONV_OPTIONS)}
    with located(label):
        conv = make_conv(first_filters(keys, filters) if filters else keys)
    conv.name = "conv"
    network = Network(
        name=keys["name"],
        layers=connect([conv, *pick(options, ("pool",)).values()]),
        description=keys.get("description", ""),
        preparation=Preparation(
            channel_order=keys.get("channel_order", "rgb"), **keys.get("input", {})
        ),
        files=files,
    )
    return Recipe(network, options, label)


def _network_recipe(options: Options) -> Recipe:
    from rgbconv_cli.loaders.network_file import read_labels, read_network

    beside = (*_CONV_OPTIONS, "kernel", "filters", "no_bias", "pool")
    refuse(options, beside, "with --network, whose layers have their own settings")
    network = read_network(options["network"], options.get("weights"))
    if path := options.get("labels"):
        network = network._replace(classes=read_labels(path), files=(*network.files, path))
    recipe = Recipe(network, options, options["network"])
    if network.yields(recipe.shown[-1]) != "vector":
        refuse(options, ("labels",), "when the result is maps, not a vector")
    return recipe
