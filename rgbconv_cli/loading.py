"""Decide what a request runs, and load it.

A request names a network, or kernels, or a chain of steps, or only an activation or a pool.
Each of these becomes a `Network`. With the preparation of the image, that makes a `Recipe`.

The modules that read files are imported where they are needed, because they load NumPy,
and `shapes` can often do without it.
"""

from dataclasses import replace

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.kernels.building import (
    build_conv,
    build_scaled_conv,
    first_filters,
    spec_as_written,
)
from rgbconv_cli.options.kernel import ConvOptions, ConvSpec, KernelSpec
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.network import Network, connect
from rgbconv_cli.pipeline.recipe import Recipe, make_recipe
from rgbconv_cli.planning.geometry import Sides
from rgbconv_cli.planning.layers import ALL_LAYERS, Conv, Identity, Layer, Pointwise, Pool
from rgbconv_cli.spelling import spell

# Without a kernel, these options describe the window of the pool.
_POOL_OPTIONS = ("padding", "stride", "dilation")


# What a request runs


def load_recipes(request: Request, loaded: Network | None = None) -> list[Recipe]:
    """Make a recipe for each thing that the request runs.

    `loaded` is the network that the request names, if the caller has read it already.
    """
    return recipes_of(load_networks(request, loaded), request)


def only_recipe(request: Request, loaded: Network | None = None) -> Recipe:
    """Make the recipe for a command that runs exactly one thing."""
    first, *others = load_recipes(request, loaded)
    if others:
        raise UsageError(
            "this takes one kernel at a time",
            f"Give only one value for {spell('kernel')} and for {spell('filters')}.",
        )
    return first


def load_recipes_or_image(request: Request, loaded: Network | None = None) -> list[Recipe]:
    """Make the recipes for `stats`, which measures the image itself if nothing is named."""
    if names_layers(request):
        return load_recipes(request, loaded)
    for options in (request.kernels, request.conv, request.network):
        options.refuse("without a kernel or a network")
    image = Network(name="image", label="the image", layers=connect([Identity()]))
    return recipes_of([image], request)


def load_recipes_or_one_filter(request: Request, loaded: Network | None = None) -> list[Recipe]:
    """Make the recipes for `shapes`, which plans one random filter if nothing is named.

    A kernel size also asks for that filter, even next to a pool or further steps.
    """
    asks_for_a_filter = "kernel_size" in request.conv.given or not names_layers(request)
    if asks_for_a_filter and not (_names_a_conv(request) or request.network.network):
        request = request._replace(kernels=replace(request.kernels, filters=(1,)))
    return load_recipes(request, loaded)


def names_layers(request: Request) -> bool:
    """Tell whether the request names anything to run on the image."""
    has_steps = request.kernels.then or request.kernels.pool or request.conv.activation
    return bool(request.network.network or _names_a_conv(request) or has_steps)


def _names_a_conv(request: Request) -> bool:
    return bool(request.kernels.kernel or request.kernels.filters)


def load_networks(request: Request, loaded: Network | None = None) -> list[Network]:
    """Load what the request runs. Several kernels give several networks, side by side."""
    if request.conv.no_bias:
        request.conv.refuse(f"with {spell('no_bias', True)}", "bias")
    if request.network.network:
        return [_load_network(request.network.network, request, loaded)]
    without_network = f"without {spell('network')}"
    request.network.refuse(without_network, "weights", "labels", "same_padding", "eps")
    if request.kernels.then:
        return _load_chains(request)
    request.network.refuse(f"{without_network} or {spell('then')}")
    if _names_a_conv(request):
        return [_network_of_kernel(kernel, request) for kernel in _chosen_kernels(request)]
    if names_layers(request):
        return [_activation_and_pool(request)]
    raise UsageError(
        "there is nothing to convolve with",
        f"Add a kernel, such as {spell('kernel', 'sharpen')}. "
        "`rgbconv kernels list` shows the built-in ones. "
        f"You can also use {spell('filters', 8)}, {spell('pool', 'max:2')} "
        f"or {spell('network', 'model.onnx')}.",
    )


def recipes_of(networks: list[Network], request: Request) -> list[Recipe]:
    """Combine each network with the request's preparation, layers and class names."""
    classes: tuple[str, ...] = ()
    if labels_path := request.network.labels:
        from rgbconv_cli.networks.labels import read_labels

        classes = read_labels(labels_path)
        networks = [replace(network, files=(*network.files, labels_path)) for network in networks]
    recipes = []
    for network in networks:
        recipe = make_recipe(
            network, request.preparation, request.network.layer, request.kernels.seed, classes
        )
        recipe.preparation.check(request.preparation)
        if request.output.is_integer:
            recipe = _with_raw_values(recipe)
        if "pad_value" in request.conv.given:
            _check_pad_value(recipe, request)
        if not any(layer.untrained for layer in network.layers):
            request.kernels.refuse("when no weights are random", "seed")
        recipes.append(recipe)
    return recipes


def _with_raw_values(recipe: Recipe) -> Recipe:
    """Let an integer result start from the stored pixels, unless their scale has been stated."""
    if "values" in recipe.preparation.given or recipe.network.preparation.states_values:
        return recipe
    return replace(recipe, preparation=replace(recipe.preparation, values="raw"))


def _check_pad_value(recipe: Recipe, request: Request) -> None:
    """Refuse a pad value that no convolution would see."""
    convs = [layer for layer in recipe.layers if isinstance(layer, Conv)]
    if any(conv.is_transposed for conv in convs):
        request.conv.refuse("with a transposed convolution, which adds no padding", "pad_value")
    padded = [conv for conv in convs if conv.window.padding not in ("valid", Sides(0, 0, 0, 0))]
    if not padded:
        request.conv.refuse("without padding", "pad_value", fix=f"Add {spell('padding', 'same')}.")
    if all(conv.border != "zeros" for conv in padded):
        why = f"when the border is {padded[0].border}"
        request.conv.refuse(why, "pad_value", fix=f"Add {spell('border', 'zeros')}.")


# Kernels


def load_kernel_spec(kernel: str | KernelSpec) -> KernelSpec:
    """Read a kernel, unless it has been read already."""
    from rgbconv_cli.kernels.sources import read_kernel

    return read_kernel(kernel) if isinstance(kernel, str) else kernel


def _chosen_kernels(request: Request) -> list[KernelSpec]:
    """List the kernels that run side by side, with the request's options in place of their own."""
    if not request.kernels.kernel:
        return [_random_filters(count, request) for count in request.kernels.filters]
    kernels = []
    for name in dict.fromkeys(request.kernels.kernel):
        if "kernel_size" in request.conv.given:
            kernel = _kernel_of_asked_size(name, request.conv)
        else:
            kernel = load_kernel_spec(name)
        kernel = replace(kernel, conv=request.conv.overriding(kernel.conv))
        if not request.kernels.filters:
            kernels.append(kernel)
        for count in request.kernels.filters:
            with located(kernel.label or kernel.name):
                kernels.append(replace(kernel, conv=first_filters(kernel.conv, count)))
    return kernels


def _kernel_of_asked_size(kernel: str | KernelSpec, options: ConvOptions) -> KernelSpec:
    from rgbconv_cli.kernels.sources import read_kernel_of_size

    height, width = options.kernel_size
    return read_kernel_of_size(kernel, (width, height) if options.transpose else (height, width))


def _random_filters(count: int, request: Request) -> KernelSpec:
    why = f"without {spell('kernel')}"
    request.conv.refuse(why, "layout", "transpose", "per_channel")
    request.kernels.refuse(why, "scale")
    if not request.kernels.then:
        request.kernels.refuse(why, "normalize")
    label = spell("filters", count) if "filters" in request.kernels.given else "the filter"
    conv = request.conv.overriding(ConvSpec(filters=count))
    return KernelSpec(name="random", conv=conv, label=label)


def _network_of_kernel(kernel: KernelSpec, request: Request) -> Network:
    """Make a network of one conv layer, and of the pool after it if there is one."""
    layers: list[Layer] = [replace(_conv_of_kernel(kernel, request), name="conv")]
    if request.kernels.pool:
        layers.append(request.kernels.pool)
    return Network(
        name=kernel.name,
        title=kernel.title,
        label=kernel.label or kernel.name,
        layers=connect(layers),
        description=kernel.description,
        preparation=kernel.preparation,
        files=kernel.files,
        notes=_border_notes(kernel.conv, request),
    )


def _conv_of_kernel(kernel: KernelSpec, request: Request) -> Conv:
    spec, label = kernel.conv, kernel.label or kernel.name
    chosen = request.kernels
    with located(label):
        if spec.weights is None:
            return build_conv(spec)
        return build_scaled_conv(
            spec, chosen.scale, normalize=chosen.normalize, keep_zero_sums=bool(chosen.then)
        )


def _border_notes(spec: ConvSpec, request: Request) -> tuple[str, ...]:
    may_pad = request.kernels.then or spec.padding not in ("valid", Sides(0, 0, 0, 0))
    if "border" not in request.conv.given or may_pad:
        return ()
    return (
        f"{spell('border')} has nothing to fill without padding; add {spell('padding', 'same')}",
    )


# Chains


def _load_chains(request: Request) -> list[Network]:
    """Make a chain after each kernel; or one that starts at the image, if there is no kernel."""
    from rgbconv_cli.kernels.chains import CHAIN_OPTIONS, chain, check_normalizable, load_steps

    for name, value in (("pool", request.kernels.pool), ("activation", request.conv.activation)):
        if value:
            raise UsageError(
                f"{spell(name)} has no place among the steps of {spell('then')}",
                f"Make it a step too, as in {spell('then', ['relu', 'max:2'])}.",
            )
    first_kernels = _chosen_kernels(request)
    steps = load_steps(request.kernels.then)
    later_kernels = [step for step in steps if isinstance(step, KernelSpec)]
    normalize = request.kernels.normalize
    if not later_kernels and not request.kernels.kernel:
        request.kernels.refuse(f"without {spell('kernel')}", "normalize")
    if not first_kernels:
        if not later_kernels and any(isinstance(step, Pool) for step in steps):
            fix = f"It holds for a pool that stands alone, as in {spell('pool', 'max:2')}."
            request.conv.refuse(f"for a pool in {spell('then')}", *_POOL_OPTIONS, fix=fix)
        _refuse_kernel_options(request, *(CHAIN_OPTIONS if later_kernels else ()))
        if normalize:
            check_normalizable(later_kernels)
        return [chain(None, steps, request.conv, normalize=normalize)]
    chains = []
    for kernel in first_kernels:
        if normalize:
            check_normalizable([kernel, *later_kernels])
        start = _network_of_kernel(kernel, request)
        chains.append(chain(start, steps, request.conv, normalize=normalize))
    return chains


# An activation or a pool without a kernel


def _activation_and_pool(request: Request) -> Network:
    """Make a network that runs the activation and then the pool on the image itself."""
    from rgbconv_cli.kernels.chains import chain

    activation, pool = request.conv.activation, request.kernels.pool
    _refuse_kernel_options(request, *(_POOL_OPTIONS if pool else ()))
    request.kernels.refuse(f"without {spell('kernel')}", "normalize")
    steps: list[Layer] = []
    if activation:
        steps.append(Pointwise(activation=activation))
    if pool:
        steps.append(_with_window_options(pool, request))
    return replace(chain(None, steps, request.conv), label="the pool" if pool else "the activation")


def _with_window_options(pool: Pool, request: Request) -> Pool:
    """Give a pool the request's padding, stride and dilation."""
    assert pool.window
    window, options = pool.window, request.conv
    if "stride" in options.given:
        # In max:3:3 the stride is stated, although it is what max:3 gives too.
        is_stated = window.stride != window.size or str(request.typed.get("pool")).count(":") == 2
        if is_stated and window.stride != options.stride:
            raise UsageError(
                f"{spell('pool')} and {spell('stride')} give the pool two different strides",
                f"State it once, as in {spell('pool', 'max:3:2')}.",
            )
        window = window._replace(stride=options.stride)
    return replace(pool, window=window._replace(padding=options.padding, dilation=options.dilation))


def _refuse_kernel_options(request: Request, *allowed: str) -> None:
    """Refuse the options that describe a first kernel, since the request has none."""
    why = f"without {spell('kernel')}"
    refused = [name for name in ConvOptions.options() if name not in (*allowed, "activation")]
    fix = f"Leave it out, or add a kernel such as {spell('kernel', 'sharpen')}."
    request.conv.refuse(why, *refused, fix=fix)
    request.kernels.refuse(why, "scale", fix=fix)


# Networks


def _load_network(name: str, request: Request, loaded: Network | None) -> Network:
    why = f"with {spell('network')}, whose layers have their own settings"
    request.kernels.refuse(why, "kernel", "filters", "pool", "then", "normalize")
    request.conv.refuse(why, "kernel_size", "per_channel", "layout")
    if loaded:
        request.network.refuse("with a network that is loaded already", "weights")
        network = loaded
    else:
        network = load_model(name, request)
    if request.network.same_padding or request.network.eps:
        from rgbconv_cli.networks.conventions import with_conventions

        network = with_conventions(network, request.network.same_padding, request.network.eps)
    if request.conv.given or "scale" in request.kernels.given:
        network = _with_layer_changed(network, request)
    return network


def load_model(name: str, request: Request) -> Network:
    """Load a network as it is: from an object that the caller holds, from code, or from files."""
    model = request.network.model
    if model is not None:
        request.network.refuse("with a network that is loaded already", "weights")
        if isinstance(model, Network):
            return model
        from rgbconv_cli.networks.pytorch.network import read_module

        return read_module(model, request)
    from rgbconv_cli.networks.code_references import names_code, read_named_code

    if names_code(name):
        return read_named_code(name, request)
    from rgbconv_cli.networks.models import read_network

    return read_network(name, request.network.weights)


def _with_layer_changed(network: Network, request: Request) -> Network:
    """Apply the options of a kernel to the one conv layer that the request looks at."""
    name, *others = request.network.layer or (ALL_LAYERS,)
    conv = None if others or name == ALL_LAYERS else network.conv(name)
    if not conv or conv.untrained:
        why = f"with {spell('network')}, unless {spell('layer')} names one conv layer with weights"
        request.conv.refuse(why)
        request.kernels.refuse(why, "scale")
    assert conv
    spec = request.conv.overriding(spec_as_written(conv))
    with located(f"layer {conv.name}"):
        changed = build_scaled_conv(spec, request.kernels.scale)
    network = replace(network, notes=network.notes + _border_notes(spec, request))
    return network.with_layers([replace(changed, name=conv.name, sources=conv.sources)])
