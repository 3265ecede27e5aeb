"""Finding the layers of two models that compute the same thing, such as a model and its export.

Layers are matched by their names, and else by their order. An exporter may have merged a batch
norm into the layer before, and a quantiser a ReLU too. So a match also has its alternatives.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import product
from math import prod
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
    **dict.fromkeys(["clip", "relu6"], "relu"),
    **dict.fromkeys(["qlinearadd"], "add"),
    **dict.fromkeys(["qlinearglobalaveragepool"], "global_avgpool"),
    **dict.fromkeys(["convtranspose"], "conv_transpose"),
    **dict.fromkeys(["resize"], "upsample"),
}


class LayerPair(NamedTuple):
    """The names of a layer in each model."""

    first: str
    second: str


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


def _can_merge(step: Step) -> bool:
    """True for a batch norm or a ReLU, and for a scale or a bias that is a layer of its own."""
    return step.type in _MERGEABLE or step.type in ("add", "mul")


def _kind(step: Step) -> str:
    return _SAME_TYPES.get(step.type, step.type)


def candidate_pairs(first: PlannedModel, second: PlannedModel) -> list[list[LayerPair]]:
    """List the matches between two models, each as the pairs that it may stand for."""
    matches = list(_by_name(first, second))
    matches += _by_order(first, second, matches)
    results = LayerPair(first.network.result, second.network.result)
    candidates = [_alternatives(first, second, match) for match in matches]
    return [[results], *candidates] if _fit(first, second, results) else candidates


def choose_pairs(
    candidates: list[list[LayerPair]], error_of: Callable[[LayerPair], float]
) -> list[LayerPair]:
    """Take the pair of each match whose values are nearest. No layer is used twice."""
    chosen: dict[str, LayerPair] = {}
    used_in_second = set()
    for alternatives in candidates:
        pair = min(alternatives, key=error_of)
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


def _by_order(first: PlannedModel, second: PlannedModel, named: list[LayerPair]) -> list[LayerPair]:
    """Match the layers that no name has matched, by the order of their types and sizes."""
    first_names = _unmatched(first, {pair.first for pair in named})
    second_names = _unmatched(second, {pair.second for pair in named})
    first_keys = [(_kind(first.steps[name]), first.size(name)) for name in first_names]
    second_keys = [(_kind(second.steps[name]), second.size(name)) for name in second_names]
    blocks = SequenceMatcher(None, first_keys, second_keys, autojunk=False).get_matching_blocks()
    return [
        LayerPair(first_names[block.a + offset], second_names[block.b + offset])
        for block in blocks
        for offset in range(block.size)
    ]


def _unmatched(model: PlannedModel, matched: set[str]) -> list[str]:
    return [name for name in model.listed if name not in matched]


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
