"""One recipe on one picture: the way into the engine that every command shares."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from rgbconv_cli.engine.forward import with_weights
from rgbconv_cli.engine.maps import Maps
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.prepare import resize_and_crop, shades, to_tensor
from rgbconv_cli.options.image import ChannelOrder
from rgbconv_cli.pipeline.cache import Cache
from rgbconv_cli.pipeline.recipe import Recipe, checked_plan
from rgbconv_cli.planning.layers import INPUT, Conv, Layer, Weighted
from rgbconv_cli.planning.placement import GridAxis, Placement
from rgbconv_cli.planning.plan import Plan, Step
from rgbconv_cli.spelling import spell


class Run:
    """A recipe and a picture. Nothing is computed until the results are read."""

    def __init__(
        self, recipe: Recipe, picture: Picture, threads: int, *, may_keep_alpha: bool = False
    ) -> None:
        """Prepare the picture. With `may_keep_alpha`, filtered pictures keep their opacity."""
        preparation = recipe.preparation
        self.recipe = recipe
        self.threads = threads
        self.original = recipe.bands_for(picture)
        self.plan = _plan_for(recipe, self.original)
        self.layers = _with_random_weights(recipe, self.plan)

        self._layers_with_opacity: tuple[str, ...] = ()
        drops_opacity = preparation.alpha or preparation.axes
        if may_keep_alpha and self.original.has_alpha and not drops_opacity:
            self._layers_with_opacity = _layers_that_keep_opacity(recipe, self.plan)
        keep_alpha = self._layers_with_opacity == recipe.shown

        channels = self.plan.input_shape[0]
        self.picture = resize_and_crop(
            self.original, preparation, keep_alpha=keep_alpha, threads=threads
        )
        self.tensor = to_tensor(self.picture, preparation, channels, keep_alpha=keep_alpha)

    @property
    def shades(self) -> list[tuple[float, float]] | None:
        """Return what black and white become in each channel, if the picture has them."""
        return shades(self.original, self.recipe.preparation, self.plan.input_shape[0])

    @property
    def notes(self) -> tuple[str, ...]:
        """List what the user should know about how this picture was read."""
        if self.picture.white is None and self.recipe.preparation.values == "byte":
            unscaled = (
                f"these numbers have no white, so {spell('values', 'byte')} does not scale them"
            )
            return (*self.original.notes, unscaled)
        return self.original.notes

    def results(self) -> Iterator[tuple[Step, Maps]]:
        """Yield the wanted layers, in order."""
        shown = self.recipe.shown
        with_opacity = self._layers_with_opacity
        if not with_opacity or self.tensor.opacity:
            return self.results_of(shown)
        # Feature maps need the picture on a background, and filtered pictures need its opacity.
        # So each kind gets a run of its own.
        opaque = self.results_of([name for name in shown if name not in with_opacity])
        recipe = self.recipe.showing(with_opacity)
        transparent = Run(recipe, self.original, self.threads, may_keep_alpha=True).results()
        return (next(transparent if name in with_opacity else opaque) for name in shown)

    def result(self, name: str | None = None) -> Maps:
        """Return one layer's result; by default, that of the last wanted layer."""
        _, maps = next(self.results_of([name or self.recipe.shown[-1]]))
        return maps

    def results_of(self, wanted: Sequence[str]) -> Iterator[tuple[Step, Maps]]:
        """Yield the results of these layers from one pass, in the order of the network."""
        runner = self.recipe.network.runner
        return runner.results(self.layers, self.plan, self.tensor, wanted, self.threads)

    def conv(self, name: str) -> Conv | None:
        """Return a layer with the weights that it runs on, if it is a convolution."""
        layer = next(layer for layer in self.layers if layer.name == name)
        return self.recipe.network.runner.conv(layer)

    def placement(self, step: Step) -> Placement:
        """Find where a layer's maps lie on the prepared input.

        Where the plan cannot know that, they are spread evenly over the input.
        """
        if step.placement:
            return step.placement
        sides = zip(self.plan.input_shape[1:], step.output_shape[1:], strict=True)
        return Placement(*(GridAxis(0, length / cells, cells) for length, cells in sides))

    def placement_on_image(self, step: Step) -> Placement | None:
        """Find where a layer's maps lie on the image as it was read, if that is known."""
        preparation = self.recipe.preparation
        if preparation.axes or not step.placement:
            return None
        if preparation.keeps_size:
            return step.placement
        return step.placement.on(preparation.placement(self.original.shape[1:]))

    def as_seen(self, order: ChannelOrder = "rgb") -> Tensor:
        """Return the resized and cropped picture for showing: in 0..1, if it has a white."""
        preparation = replace(
            self.recipe.preparation,
            values="unit" if self.picture.white else "raw",
            linear=False,
            mean=None,
            std=None,
            channel_order=order,
        )
        channels = 1 if preparation.gray else self.picture.shape[0]
        return to_tensor(self.picture, preparation, channels)


def _plan_for(recipe: Recipe, picture: Picture) -> Plan:
    """Plan the run. If a matrix does not fit, a note on how it was read may tell why."""
    try:
        return checked_plan(recipe, picture.shape)
    except RgbconvError as error:
        if picture.is_matrix and picture.notes:
            raise type(error)(error.problem, f"Note that {picture.notes[0]}.") from None
        raise


def _layers_that_keep_opacity(recipe: Recipe, plan: Plan) -> tuple[str, ...]:
    """Find the wanted layers that give a picture, and that only pictures lead to."""
    names = {INPUT}
    for layer, step in zip(recipe.layers, plan.steps, strict=True):
        can_keep = step.content.kind == "picture" and (layer.is_local or isinstance(layer, Conv))
        if can_keep and names.issuperset(layer.sources):
            names.add(layer.name)
    return tuple(name for name in recipe.shown if name in names)


def _with_random_weights(recipe: Recipe, plan: Plan) -> tuple[Layer, ...]:
    """Give random weights to the layers that have none.

    Drawing them takes longer than a small image does, so the network keeps the latest ones.
    """
    if not recipe.untrained:
        return recipe.layers
    layers = []
    for layer, step in zip(recipe.layers, plan.steps, strict=True):
        if isinstance(layer, Weighted) and layer.draws_weights and layer.untrained:
            latest = recipe.network.random_weights.setdefault(layer.name, Cache(size=1))
            draw = partial(with_weights, layer, step, recipe.seed)
            layer = latest.get((layer, recipe.seed, step.weight_shape), draw)
        layers.append(layer)
    return tuple(layers)
