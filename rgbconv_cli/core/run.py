"""One recipe on one picture: the way into the engine that every command shares."""

from collections.abc import Iterator

from rgbconv_cli.core.recipe import Recipe
from rgbconv_cli.engine.forward import forward, result_of, with_weights
from rgbconv_cli.engine.maps import Maps
from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.engine.prepare import frame, to_tensor, value_scale
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.images.read.formats import read_picture
from rgbconv_cli.model import limits
from rgbconv_cli.model.layers import Layer
from rgbconv_cli.model.plan import Plan, Step


def load(path: str, recipe: Recipe, *, within_limits: bool = True) -> Picture:
    with located(path):
        return read_picture(
            path, recipe.input_layout, recipe.check_limits if within_limits else None
        )


class Run:
    """Nothing is computed until its results are read."""

    def __init__(
        self, recipe: Recipe, picture: Picture, threads: int, *, keep_alpha: bool = False
    ) -> None:
        self.recipe, self.threads = recipe, threads
        how = recipe.preparation
        channels, *size = picture.shape
        on_its_side = picture.orientation > 4 and not how.ignore_orientation
        self.image_shape = (channels, *(size[::-1] if on_its_side else size))
        self.plan = recipe.plan_within_limits(self.image_shape)
        self._check_classes()
        self.layers = _with_weights(recipe, self.plan)
        self.keeps_alpha = keep_alpha and picture.has_alpha
        self.picture = frame(picture, how, keep_alpha=self.keeps_alpha)
        self.how = how._replace(alpha="drop") if self.keeps_alpha else how
        self.tensor = to_tensor(self.picture, self.how, self.plan.input_shape[0])

    @property
    def white(self) -> float | None:
        """The tensor's value for full brightness, if black is 0."""
        if self.how.mean or self.how.std:
            return None
        if self.picture.white is None:
            low, high, _ = self.tensor.stored_range
            return 1 if low >= 0 and high <= 1 else None
        return self.picture.white * value_scale(self.picture, self.how)

    def results(self) -> Iterator[tuple[Step, Maps]]:
        """The wanted layers, in order."""
        for step, maps in forward(self.layers, self.plan, self.tensor, self.threads):
            if step.name in self.recipe.shown:
                yield step, maps

    def result(self) -> Maps:
        """The last wanted layer."""
        return result_of(self.layers, self.plan, self.tensor, self.recipe.shown[-1], self.threads)

    def as_seen(self, order: str = "rgb") -> Tensor:
        """The framed picture in 0..1, to be looked at."""
        how = self.recipe.preparation._replace(
            values="unit" if self.picture.white else "raw", mean=None, std=None
        )
        how = how._replace(channel_order="bgr" if order == "bgr" else "rgb")
        return to_tensor(self.picture, how, 1 if how.gray else self.picture.shape[0])

    def _check_classes(self) -> None:
        classes, shape = self.recipe.classes, self.plan.steps[-1].output_shape
        if classes and len(classes) != shape[0]:
            raise UsageError(
                f"there are {len(classes):,} labels for {shape[0]:,} values",
                "Give one label per class, in order.",
            )


def _with_weights(recipe: Recipe, plan: Plan) -> tuple[Layer, ...]:
    if not recipe.untrained:
        return recipe.layers
    shapes = [step.weight_shape for step in plan.steps]
    weighted = recipe.weighted
    if weighted is None or weighted[0] != shapes:
        total = sum(step.weights for step in plan.steps if step.untrained)
        limits.check("untrained weights", total, limits.HELD_VALUES, "Use smaller layers.")
        pairs = zip(recipe.layers, plan.steps, strict=True)
        weighted = shapes, tuple(with_weights(layer, step, recipe.seed) for layer, step in pairs)
        recipe.weighted = weighted
    return weighted[1]
