"""One recipe on one picture: the way into the engine that every command shares."""

from collections.abc import Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

from rgbconv_cli.core.recipe import Recipe, checked_plan
from rgbconv_cli.engine.forward import forward, with_weights
from rgbconv_cli.engine.maps import Maps
from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.engine.prepare import frame, tensor_white, to_tensor
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.model import limits
from rgbconv_cli.model.geometry import Shape
from rgbconv_cli.model.layers import Conv, Layer, Linear
from rgbconv_cli.model.plan import Plan, Step
from rgbconv_cli.settings.image import ChannelOrder


class Run:
    """Nothing is computed until its results are read."""

    def __init__(
        self, recipe: Recipe, picture: Picture, threads: int, *, may_keep_alpha: bool = False
    ) -> None:
        """With `may_keep_alpha`, filtered pictures come with their opacity."""
        self.recipe, self.threads, self.original = recipe, threads, picture
        how = recipe.preparation
        self.plan = checked_plan(recipe, picture.shape)
        self.layers = _with_weights(recipe, self.plan)
        keeps_alpha = (
            may_keep_alpha
            and picture.has_alpha
            and not how.alpha
            and all(map(_carries_opacity, self.layers, self.plan.steps))
        )
        self.picture = frame(picture, how, keep_alpha=keeps_alpha)
        self.tensor = to_tensor(self.picture, how, self.plan.input_shape[0], keep_alpha=keeps_alpha)

    @property
    def white(self) -> float | None:
        """The tensor's value for full brightness, if it has one and black is 0."""
        return tensor_white(self.original, self.recipe.preparation)

    def results(self) -> Iterator[tuple[Step, Maps]]:
        """The wanted layers, in order."""
        return forward(self.layers, self.plan, self.tensor, self.recipe.shown, self.threads)

    def result(self, name: str | None = None) -> Maps:
        """One layer's result; by default, the last."""
        wanted = [name or self.recipe.shown[-1]]
        return next(forward(self.layers, self.plan, self.tensor, wanted, self.threads))[1]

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


def _carries_opacity(layer: Layer, step: Step) -> bool:
    return step.content.kind == "picture" and (layer.is_local or isinstance(layer, Conv))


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
