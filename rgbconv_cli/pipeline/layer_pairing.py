"""Finding the layers of two models that compute the same thing, such as a model and its export.

Layers are matched by their names, and by their order. An exporter may have merged a batch
norm into the layer before, and a quantiser a ReLU too. So a match also has its alternatives.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product, takewhile
from math import inf, prod
from typing import NamedTuple

from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning.plan import Plan, Step

# These can be merged into the layer before.
_MERGEABLE = {"batchnorm", "relu", "relu6", "clip", "batchnormact2d"}
# These give the values of their source once more, perhaps as integers.
_PASSING_ON = {
    *("identity", "dropout", "cast"),
    *("quantizelinear", "dequantizelinear", "quantize_per_tensor", "dequantize"),
}
_SAME_TYPES = {
    "clip": "relu",
    "convtranspose": "conv_transpose",
    "qlinearadd": "add",
    "qlinearglobalaveragepool": "global_avgpool",
    "relu6": "relu",
    "resize": "upsample",
}
# Float32 sums in another order differ by about a millionth, and a deep model adds many such errors.
LARGEST_ROUNDING_ERROR = 1e-4
# Two layers whose error is this many times that of any certain pair do not compute the same thing.
_MOST_ERROR_GROWTH = 4


class LayerPair(NamedTuple):
    """The names of a layer in each model."""

    first: str
    second: str


class Match(NamedTuple):
    """Two layers that belong together, and the later ones that may take their place."""

    pairs: list[LayerPair]
    # False for plain arithmetic. Exporters split that up in different ways, so a name or a place
    # in the order does not prove that two such layers are the same.
    is_certain: bool


class PlannedModel:
    """A model whose layers have their shapes."""

    def __init__(self, network: Network, plan: Plan) -> None:
        self.network = network
        self.steps = {step.name: step for step in plan.steps}
        self.positions = {name: position for position, name in enumerate(self.steps)}
        self._sources = {layer.name: layer.sources for layer in network.layers}
        self._readers: defaultdict[str, list[str]] = defaultdict(list)
        for name in self.steps:
            for source in self._sources[name]:
                self._readers[source].append(name)

    @property
    def listed(self) -> list[str]:
        """List the layers that a user would miss in a comparison."""
        return [
            name
            for name, step in self.steps.items()
            if not step.is_hidden and step.type not in _PASSING_ON
        ]

    def find(self, name: str) -> str | None:
        """Return the layer that has this name, or that ends the module of this name."""
        if name not in self.steps:
            name = (self.network.aliases or {}).get(name, "")
        return name if name in self.steps else None

    def size(self, name: str) -> int:
        return prod(self.steps[name].output_shape)

    def followers(self, name: str) -> list[Step]:
        """List the layers right after this one that could have been merged into it."""
        followers = []
        while len(self._readers[name]) == 1:
            (name,) = self._readers[name]
            step = self.steps[name]
            if len(self._sources[name]) > 1 or not (step.type in _PASSING_ON or _can_merge(step)):
                break
            followers.append(step)
        return followers

    def copies(self, name: str) -> list[str]:
        """List the layers right after this one that only pass its values on."""
        copies = takewhile(lambda step: step.type in _PASSING_ON, self.followers(name))
        return [step.name for step in copies]


def _can_merge(step: Step) -> bool:
    """True for a batch norm or a ReLU, and for a scale or a bias that is a layer of its own."""
    return step.type in _MERGEABLE or step.type in ("add", "mul")


def _kind(step: Step) -> str:
    return _SAME_TYPES.get(step.type, step.type)


def find_matches(first: PlannedModel, second: PlannedModel) -> list[Match]:
    """List the layers that may compute the same thing. The two results come first."""
    matches = []
    results = LayerPair(first.network.result, second.network.result)
    if _fit(first, second, results):
        matches.append(Match([results], is_certain=True))
    for pair in dict.fromkeys([*_by_name(first, second), *_by_order(first, second)]):
        steps = (first.steps[pair.first], second.steps[pair.second])
        is_certain = any(step.weight_shape or step.sweep or _kind(step) == "relu" for step in steps)
        matches.append(Match(_alternatives(first, second, pair), is_certain))
    return matches


def choose_pairs(matches: list[Match], error_of: Callable[[LayerPair], float]) -> list[LayerPair]:
    """Take the pair of each match whose values are nearest. No layer is used twice."""
    best_pairs = [min(match.pairs, key=error_of) for match in matches]
    certain = [pair for pair, match in zip(best_pairs, matches, strict=True) if match.is_certain]
    largest_error = max(map(error_of, certain), default=inf)
    likely_error = max(_MOST_ERROR_GROWTH * largest_error, LARGEST_ROUNDING_ERROR)
    likely = [pair for pair in best_pairs if error_of(pair) <= likely_error]
    chosen: dict[str, LayerPair] = {}
    used_in_second = set()
    for pair in [*certain[:1], *sorted(likely, key=error_of)]:
        if pair.first not in chosen and pair.second not in used_in_second:
            chosen[pair.first] = pair
            used_in_second.add(pair.second)
    return list(chosen.values())


def _fit(first: PlannedModel, second: PlannedModel, pair: LayerPair) -> bool:
    return first.size(pair.first) == second.size(pair.second)


def _by_name(first: PlannedModel, second: PlannedModel) -> Iterator[LayerPair]:
    pairs = [LayerPair(name, other) for name in first.listed if (other := second.find(name))]
    pairs += [LayerPair(other, name) for name in second.listed if (other := first.find(name))]
    for pair in dict.fromkeys(pairs):
        first_step, second_step = first.steps[pair.first], second.steps[pair.second]
        # Fusing modules leaves an Identity under the old name.
        is_placeholder = "identity" in (first_step.type, second_step.type)
        if _fit(first, second, pair) and not is_placeholder:
            yield pair


def _by_order(first: PlannedModel, second: PlannedModel) -> Iterator[LayerPair]:
    """Match layers of one type and size in their order, if both models have as many of them."""
    second_groups = _groups_of_alike(second)
    for key, first_names in _groups_of_alike(first).items():
        if len(first_names) == len(second_groups[key]):
            yield from map(LayerPair, first_names, second_groups[key])


def _groups_of_alike(model: PlannedModel) -> defaultdict[tuple[str, int, int], list[str]]:
    groups = defaultdict(list)
    for name in model.listed:
        step = model.steps[name]
        groups[_kind(step), model.size(name), prod(step.weight_shape)].append(name)
    return groups


def _alternatives(first: PlannedModel, second: PlannedModel, match: LayerPair) -> list[LayerPair]:
    """List a match itself, and the later layers that only one of the two models has there."""
    first_followers = first.followers(match.first)
    second_followers = second.followers(match.second)
    first_names = [match.first, *_not_in(first_followers, second_followers)]
    second_names = [match.second, *_not_in(second_followers, first_followers)]
    pairs = (LayerPair(*names) for names in product(first_names, second_names))
    return [pair for pair in pairs if _fit(first, second, pair)]


def _not_in(followers: list[Step], others: list[Step]) -> Iterator[str]:
    """Yield the first followers, up to one of a kind that the other model has too."""
    other_kinds = {_kind(step) for step in others if _can_merge(step)}
    for step in followers:
        if _kind(step) in other_kinds:
            return
        if _can_merge(step):
            yield step.name
