"""From whatever the user named to networks, and from a request to its recipes."""

from contextlib import ExitStack
from dataclasses import replace

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.options.kernel import ConvSpec, KernelSpec
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.network import Network, connect
from rgbconv_cli.pipeline.recipe import Recipe, make_recipe
from rgbconv_cli.planning.layers import ALL_LAYERS


def load_recipes(request: Request, loaded: Network | None = None) -> list[Recipe]:
    """`loaded` stands in for the network that the request names."""
    return recipes_of(load_networks(request, loaded), request)


def recipes_of(networks: list[Network], request: Request) -> list[Recipe]:
    classes: tuple[str, ...] = ()
    if path := request.network.labels:
        from rgbconv_cli.networks.labels import read_labels

        classes = read_labels(path)
        networks = [replace(network, files=(*network.files, path)) for network in networks]
    recipes = []
    for network in networks:
        recipe = make_recipe(
            network, request.preparation, request.network.layer, request.kernels.seed, classes
        )
        recipe.preparation.check(request.preparation)
        if not any(layer.untrained for layer in network.layers):
            request.kernels.refuse("when all the weights are given", "seed")
        recipes.append(recipe)
    return recipes


def only_recipe(request: Request, loaded: Network | None = None) -> Recipe:
    first, *others = load_recipes(request, loaded)
    if others:
        raise UsageError("this takes one kernel at a time", "Give one --kernel and one --filters.")
    return first


def load_networks(request: Request, loaded: Network | None = None) -> list[Network]:
    """The file readers are imported late: `shapes --filters` needs neither them nor NumPy."""
    chosen = request.kernels
    if request.conv.no_bias:
        request.conv.refuse("with --no-bias", "bias")
    if request.network.network:
        why = "with --network, whose layers have their own settings"
        chosen.refuse(why, "kernel", "filters", "pool", "then", "normalize")
        request.conv.refuse(why, "kernel_size", "per_channel", "layout")
        if loaded:
            request.network.refuse("with a network that is loaded already", "weights")
        else:
            from rgbconv_cli.networks.models import read_network

            loaded = read_network(request.network.network, request.network.weights)
        if request.network.same_padding or request.network.eps:
            from rgbconv_cli.networks.conventions import with_conventions

            loaded = with_conventions(loaded, request.network.same_padding, request.network.eps)
        changes_a_layer = request.conv.given or "scale" in chosen.given
        return [_with_layer_changed(loaded, request) if changes_a_layer else loaded]
    request.network.refuse("without --network", "weights", "labels", "same_padding", "eps")
    if not chosen.then:
        request.network.refuse("without --network or --then")
        return _kernel_networks(request)
    from rgbconv_cli.kernels.chains import chain, load_steps

    if chosen.pool or request.conv.activation:
        flag = "--pool" if chosen.pool else "--activation"
        raise UsageError(
            f"{flag} has no place among the steps of --then",
            "Make it a step too, as in --then relu --then max:2.",
        )
    networks, steps = _kernel_networks(request), load_steps(chosen.then)
    return [chain(network, steps, request.conv) for network in networks]


def _with_layer_changed(network: Network, request: Request) -> Network:
    """The flags of a kernel also change the one conv layer that is looked at."""
    name, *others = request.network.layer or (ALL_LAYERS,)
    conv = None if others or name == ALL_LAYERS else network.conv(name)
    if not conv or conv.untrained:
        why = "with --network, unless --layer names one conv layer with weights"
        request.conv.refuse(why)
        request.kernels.refuse(why, "scale")
    assert conv
    spec = request.conv.overriding(ConvSpec.of_layer(conv))
    with located(f"layer {conv.name}"):
        built = spec.rescaled(False, request.kernels.scale).build()
    network = replace(network, notes=network.notes + _border_notes(spec, request))
    return network.with_layers([replace(built, name=conv.name, sources=conv.sources)])


def _kernel_networks(request: Request) -> list[Network]:
    chosen = request.kernels
    if chosen.kernel:
        request.conv.refuse("with --kernel, whose weights set the size", "kernel_size")
        return [
            _network_of(kernel, request, count)
            for kernel in map(load_kernel_spec, dict.fromkeys(chosen.kernel))
            for count in chosen.filters or [None]
        ]
    if not chosen.filters:
        raise UsageError(
            "there is nothing to convolve with",
            "Add a kernel, such as --kernel sharpen (see `rgbconv kernels list`); "
            "or --filters N, or --network FILE.",
        )
    chosen.refuse("without --kernel", "normalize", "scale")
    networks = []
    for count in chosen.filters:
        label = f"--filters {count}" if "filters" in chosen.given else "the filter"
        random = KernelSpec(name="random", conv=ConvSpec(filters=count), label=label)
        networks.append(_network_of(random, request))
    return networks


def load_kernel_spec(kernel: str | KernelSpec) -> KernelSpec:
    from rgbconv_cli.kernels.sources import read_kernel

    return read_kernel(kernel) if isinstance(kernel, str) else kernel


def _network_of(kernel: KernelSpec, request: Request, filters: int | None = None) -> Network:
    spec, label = request.conv.overriding(kernel.conv), kernel.label or kernel.name
    with ExitStack() as explained:
        if spec.weights is not None:
            from rgbconv_cli.kernels.sources import showing_an_example

            explained.enter_context(showing_an_example())
        explained.enter_context(located(label))
        spec = spec.first_filters(filters) if filters else spec
        conv = spec.rescaled(request.kernels.normalize, request.kernels.scale).build()
    pool = [request.kernels.pool] if request.kernels.pool else []
    return Network(
        name=kernel.name,
        layers=connect([replace(conv, name="conv"), *pool]),
        label=label,
        description=kernel.description,
        preparation=kernel.preparation,
        files=kernel.files,
        notes=_border_notes(spec, request),
    )


def _border_notes(spec: ConvSpec, request: Request) -> tuple[str, ...]:
    may_pad = request.kernels.then or spec.padding not in ("valid", (0, 0, 0, 0))
    if "border" in request.conv.given and not may_pad:
        return ("--border has nothing to fill without padding; add --padding same",)
    return ()
