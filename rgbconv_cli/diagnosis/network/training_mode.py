"""A forgotten `model.eval()`: each batch norm then uses the statistics of the batch itself."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from rgbconv_cli.diagnosis.convolution.least_squares import fit_lines
from rgbconv_cli.diagnosis.suspects.suspect import Suspect
from rgbconv_cli.engine.maps import Array, Maps
from rgbconv_cli.layers.normalization import BatchNorm
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning.plan import Step

_CALL_EVAL = "Call model.eval() in PyTorch, or pass training=False in Keras."
TRAINING_MODE = Suspect(
    finding="its batch norm uses the batch's statistics, as in training", fix=_CALL_EVAL
)
# An export that has merged the batch norm into the conv no longer has its weights and bias.
LIKE_TRAINING_MODE = Suspect(
    finding="it scales and shifts each map, as a batch norm does that uses the batch's statistics "
    "or is left out",
    fix=f"{_CALL_EVAL} To be sure, give a model whose batch norms are not folded into its convs.",
)
_MOST_SCALE_BY_EPS = 1.1  # Another eps changes only the few maps with a tiny variance by more.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _TrainingBatchNorm(BatchNorm):
    """A batch norm in training mode, on a batch of one image."""

    is_local = False

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        values = inputs[0].compute(1)
        return self._scaled(self._normalized(values, (1, 2)), (len(values), 1, 1))


def with_batch_statistics(network: Network) -> Network:
    """Return the network with all its batch norms in training mode."""
    norms = [layer for layer in network.layers if layer.type == "batchnorm"]
    changed = [
        _TrainingBatchNorm(**{item.name: getattr(norm, item.name) for item in fields(norm)})
        for norm in norms
        if isinstance(norm, BatchNorm)
    ]
    return replace(network.with_layers(changed), runner=network.runner.with_batch_statistics(norms))


def has_other_statistics(ours: Array, theirs: Array) -> bool:
    """Tell whether most maps are scaled by more than another eps could explain."""
    if ours.shape != theirs.shape:
        return False
    before, after = (maps.reshape(len(maps), -1).astype(float) for maps in (ours, theirs))
    with np.errstate(all="ignore"):
        scales, _ = fit_lines(before, after, np.isfinite(before) & (after != 0))
    changes = np.abs(np.log(scales[scales > 0]))
    return bool(changes.size and np.median(changes) > np.log(_MOST_SCALE_BY_EPS))
