"""`compare --against`: two models on the same input, layer by layer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import inf

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.tensor import PlainArray, RearrangedMaps
from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.loading import load_model, only_recipe
from rgbconv_cli.networks.code_references import is_module, names_code
from rgbconv_cli.options.request import NetworkChoice, Request
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.pipeline.layer_difference import Difference, measure_difference
from rgbconv_cli.pipeline.layer_pairing import (
    LARGEST_ROUNDING_ERROR,
    LayerPair,
    PlannedModel,
    choose_pairs,
    find_matches,
)
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.prediction import Prediction, top_predictions
from rgbconv_cli.pipeline.recipe import Recipe, checked_plan, make_recipe
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.layers import ALL_LAYERS
from rgbconv_cli.reading import read_for
from rgbconv_cli.records.record import Record, detail
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted, format_shape


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PairedLayer(Record):
    """How far a layer of one model is from the layer that computes the same in the other."""

    name: str
    against: str
    agrees: bool  # True if they differ by no more than rounding.
    max_abs_diff: float | None
    cosine: float | None
    sqnr_db: float | None
    error: float | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelComparison(Record):
    """How two models differ on one image."""

    input: str
    kernel: str
    against: str
    match: bool
    max_abs_diff: float | None  # Of the last of the layers.
    layers: Sequence[PairedLayer]
    # These two have an entry for "network" and one for "against".
    unpaired: dict[str, list[str]]
    top: dict[str, list[Prediction]]
    notes: tuple[str, ...] = ()
    recipe: Recipe = detail()
    against_recipe: Recipe = detail()
    summary: str = detail()


def compare_models(
    source: Source, request: Request, loaded: Network | None = None, against_model: object = None
) -> ModelComparison:
    """Run two models on one image. `against_model` stands in for the one that the request names."""
    if not request.network.network:
        raise UsageError(
            f"{spell('against')} compares two models",
            f"Name the first, as in {spell('network', 'model.onnx')}.",
        )
    request.output.refuse(f"with {spell('against')}, which draws no picture")
    why = f"with {spell('against')}, which compares the models as they are"
    request.conv.refuse(why)
    request.kernels.refuse(why, "scale")
    first, second = _recipes(request, loaded, against_model)
    picture = read_for(source, request.reading, first)
    with located(source.name):
        return _compare(picture, first, second, source.name, request.network.layer)


def _recipes(
    request: Request, loaded: Network | None, against_model: object
) -> tuple[Recipe, Recipe]:
    """Make a recipe for the result of each model, both with the same preprocessing."""
    first_choice = replace(request.network, layer=())
    second_choice = NetworkChoice(
        model=against_model,
        may_run_code=first_choice.may_run_code,
        first_input=first_choice.first_input,
    )
    against = request.question.against or ""
    # A PyTorch module does not declare its size of image, so the other model is loaded before it.
    if is_module(against_model) or names_code(against):
        first = only_recipe(request._replace(network=first_choice), loaded)
        second_request = request._replace(network=second_choice, preparation=first.preparation)
        second = load_model(against, second_request)
    else:
        second = load_model(against, request._replace(network=second_choice))
        if isinstance(size := second.preparation.resize, tuple):
            first_choice = replace(
                first_choice, first_input=Source("size", np.zeros(size, np.uint8))
            )
        first = only_recipe(request._replace(network=first_choice), loaded)

    # What the first model does not say about its input, the second may.
    preparation = first.preparation.overriding(second.preparation)
    if first.preparation.resize and not second.preparation.given & {"resize", "crop"}:
        preparation = replace(preparation, resize=first.preparation.resize)
    classes = first.classes or second.classes
    recipes = []
    for network in (first.network, second):
        recipe = make_recipe(network, preparation, seed=first.seed)
        fits = network.content(network.result).length == len(classes)
        recipes.append(
            replace(recipe, preparation=preparation, classes=classes if fits else recipe.classes)
        )
    return recipes[0], recipes[1]


def _compare(
    picture: Picture, first: Recipe, second: Recipe, input_name: str, asked: tuple[str, ...]
) -> ModelComparison:
    first_model, second_model = (_planned(recipe, picture) for recipe in (first, second))
    matches = find_matches(first_model, second_model)
    candidates = [pair for match in matches for pair in match.pairs]
    first_values = _values(first, picture, (pair.first for pair in candidates))
    second_values = _values(second, picture, (pair.second for pair in candidates))

    @cache
    def difference(pair: LayerPair) -> Difference:
        return _difference(first_values[pair.first], second_values[pair.second])

    def error_of(pair: LayerPair) -> float:
        error = difference(pair).error
        return inf if error is None else error

    pairs = choose_pairs(matches, error_of)
    pairs.sort(key=lambda pair: first_model.positions[pair.first])
    unpaired = {
        "network": _left_out(first_model, {pair.first for pair in pairs}),
        "against": _left_out(second_model, {pair.second for pair in pairs}),
    }
    are_results_paired = any(pair.first == first.network.result for pair in pairs)
    if asked and ALL_LAYERS not in asked:
        pairs = _only(asked, pairs, first.network)
        are_results_paired = True
    layers = [
        PairedLayer(
            name=pair.first,
            against=pair.second,
            agrees=error_of(pair) <= LARGEST_ROUNDING_ERROR,
            **difference(pair)._asdict(),
        )
        for pair in pairs
    ]
    summary = _summary(layers)
    if not are_results_paired:
        shapes = [
            model.steps[model.network.result].output_shape for model in (first_model, second_model)
        ]
        summary += f" The results differ in size: {' against '.join(map(format_shape, shapes))}."
    return ModelComparison(
        input=input_name,
        kernel=first.name,
        against=second.name,
        match=are_results_paired and all(layer.agrees for layer in layers),
        max_abs_diff=layers[-1].max_abs_diff if layers else None,
        layers=layers,
        unpaired=unpaired,
        top=_predictions(first, first_values, "network")
        | _predictions(second, second_values, "against"),
        notes=(*first.notes, *second.notes, *picture.notes),
        recipe=first,
        against_recipe=second,
        summary=summary,
    )


def _planned(recipe: Recipe, picture: Picture) -> PlannedModel:
    """Plan all the layers that lead to any of a model's outputs."""
    network = recipe.network
    whole = recipe.showing(network.outputs or (network.result,))
    return PlannedModel(network, checked_plan(whole, picture.shape))


def _values(recipe: Recipe, picture: Picture, names: Iterable[str]) -> dict[str, list[Array]]:
    """Compute these layers and the result. Quantised integers become what they stand for."""
    network = recipe.network
    wanted = {*names, network.result}
    layers = {layer.name: layer for layer in network.layers if layer.name in wanted}
    run = Run(recipe.showing(tuple(layers)), picture, usable_cores())
    values = {}
    for step, maps in run.results():
        array = maps.compute(run.threads)
        own_shape = maps.array if isinstance(maps, PlainArray | RearrangedMaps) else None
        arrangements = [array] if own_shape is None else [own_shape, array]
        if quantisation := network.runner.quantisation(layers[step.name]):
            arrangements = [
                (integers.astype(np.float32) - quantisation.zero_point) * quantisation.scale
                for integers in arrangements
            ]
        values[step.name] = arrangements
    return values


def _difference(first: Sequence[Array], second: Sequence[Array]) -> Difference:
    """Compare two results, in the first arrangement of their values that both have."""
    for ours in first:
        for theirs in second:
            if ours.squeeze().shape == theirs.squeeze().shape:
                return measure_difference(ours, theirs)
    if first[0].size == second[0].size:
        return measure_difference(first[0], second[0])
    return Difference(None, None, None, None)  # Such as a detector's boxes, whose number varies.


def _left_out(model: PlannedModel, paired: set[str]) -> list[str]:
    """List the layers without a partner. One that is only dequantised before its pair has one."""
    return [name for name in model.listed if paired.isdisjoint([name, *model.copies(name)])]


def _only(asked: tuple[str, ...], pairs: list[LayerPair], network: Network) -> list[LayerPair]:
    """Keep the pairs of the layers that the user has named."""
    paired = [pair.first for pair in pairs]
    wanted = [network.layer(name).name for name in asked]
    for name in wanted:
        if name not in paired:
            raise UsageError(
                f"no layer of the other model computes what {name} does",
                f"Leave out {spell('layer')} to see the layers that can be paired.",
            )
    return [pair for pair in pairs if pair.first in wanted]


def _predictions(
    recipe: Recipe, values: dict[str, list[Array]], role: str
) -> dict[str, list[Prediction]]:
    result = recipe.network.result
    if recipe.network.content(result).kind != "vector":
        return {}
    return {role: top_predictions(recipe, result, values[result][0])}


def _summary(layers: Sequence[PairedLayer]) -> str:
    if not layers:
        return "No layer of one model could be paired with a layer of the other."
    differing = [layer for layer in layers if not layer.agrees]
    if not differing:
        return f"No difference beyond rounding, in {counted(len(layers), 'paired layer')}."
    summary = (
        f"The models differ in {len(differing)} of {counted(len(layers), 'paired layer')}, "
        f"first in {differing[0].name}."
    )
    with_noise = {layer.name: layer.sqnr_db for layer in differing if layer.sqnr_db is not None}
    if len(with_noise) > 1:
        worst = min(with_noise, key=lambda name: with_noise[name])
        summary += f" The noise is largest in {worst}, with an SQNR of {with_noise[worst]:.1f} dB."
    return summary
