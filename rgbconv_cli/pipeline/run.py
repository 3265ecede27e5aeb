"""One recipe on one picture: the way into the engine that every command shares."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from rgbconv_cli.engine.forward import with_weights
from rgbconv_cli.engine.maps import Maps
from rgbconv_cli.engine.ranges import Bounds
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.prepare import frame, shades, to_tensor
from rgbconv_cli.options.image import ChannelOrder
from rgbconv_cli.pipeline.recipe import Recipe, checked_plan
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import INPUT, Conv, Layer, Linear
from rgbconv_cli.planning.placement import GridAxis, Placement
from rgbconv_cli.planning.plan import Plan, Step


class Run:
    """Nothing is computed until its results are read."""

    def __init__(
        self, recipe: Recipe, picture: Picture, threads: int, *, may_keep_alpha: bool = False
    ) -> None:
        """With `may_keep_alpha`, filtered pictures come with their opacity."""
        picture = recipe.bands_for(picture)
        self.recipe, self.threads, self.original = recipe, threads, picture
        how = recipe.preparation
        self.plan = checked_plan(recipe, picture.shape)
        self.layers = _with_weights(recipe, self.plan)
        self._transparent: tuple[str, ...] = ()
        if may_keep_alpha and picture.has_alpha and not (how.alpha or how.axes):
            self._transparent = _pictures_with_opacity(recipe, self.plan)
        keeps_alpha = self._transparent == recipe.shown
        self.picture = frame(picture, how, keep_alpha=keeps_alpha)
        self.tensor = to_tensor(self.picture, how, self.plan.input_shape[0], keep_alpha=keeps_alpha)

    @property
    def shades(self) -> list[Bounds] | None:
        return shades(self.original, self.recipe.preparation, self.plan.input_shape[0])

    def results(self) -> Iterator[tuple[Step, Maps]]:
        """The wanted layers, in order."""
        shown, apart = self.recipe.shown, self._transparent
        if not apart or self.tensor.opacity:
            return self._forward(shown)
        # Feature maps need the picture flattened, which must not cost the others their opacity.
        others = [name for name in shown if name not in apart]
        flat = self._forward(others)
        recipe = self.recipe.showing(apart)
        transparent = Run(recipe, self.original, self.threads, may_keep_alpha=True).results()
        return (next(transparent if name in apart else flat) for name in shown)

    def result(self, name: str | None = None) -> Maps:
        """One layer's result; by default, the last."""
        wanted = [name or self.recipe.shown[-1]]
        return next(self._forward(wanted))[1]

    def _forward(self, wanted: Sequence[str]) -> Iterator[tuple[Step, Maps]]:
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
        return step.placement.on(preparation.placement(self.original.shape[1:]))

    def as_seen(self, order: ChannelOrder = "rgb") -> Tensor:
        """The framed picture, to be looked at: in 0..1, if it has a white."""
        how = replace(
            self.recipe.preparation,
            values="unit" if self.picture.white else "raw",
            linear=False,
            mean=None,
            std=None,
            channel_order=order,
        )
        return to_tensor(self.picture, how, 1 if how.gray else self.picture.shape[0])


def _pictures_with_opacity(recipe: Recipe, plan: Plan) -> tuple[str, ...]:
    names = {INPUT}
    for layer, step in zip(recipe.layers, plan.steps, strict=True):
        carries = step.content.kind == "picture" and (layer.is_local or isinstance(layer, Conv))
        if carries and names.issuperset(layer.sources):
            names.add(layer.name)
    return tuple(name for name in recipe.shown if name in names)


# Drawing them takes longer than a small image does. Each entry holds their seed and shape too.
_random_weights: WeakKeyDictionary[Layer, tuple[int, Shape, Layer]] = WeakKeyDictionary()


def _with_weights(recipe: Recipe, plan: Plan) -> tuple[Layer, ...]:
    total = sum(step.weights for step in plan.steps if step.untrained)
    limits.check("untrained weights", total, limits.HELD_VALUES, "Use smaller layers.")
    layers = []
    for layer, step in zip(recipe.layers, plan.steps, strict=True):
        if isinstance(layer, Conv | Linear) and layer.untrained:
            drawn = _random_weights.get(layer)
            if not drawn or drawn[:2] != (recipe.seed, step.weight_shape):
                drawn = recipe.seed, step.weight_shape, with_weights(layer, step, recipe.seed)
                _random_weights[layer] = drawn
            layer = drawn[2]
        layers.append(layer)
    return tuple(layers)
