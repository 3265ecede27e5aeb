"""The filters that a port may end up with, and the number of channels that they meet."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.suspects.catalogue import Stage, SuspectTable
from rgbconv_cli.diagnosis.suspects.image import grey_suspects
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect, changes_of, cost_of
from rgbconv_cli.engine.forward import applied_weights
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.planning.layers import Conv


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KernelVariant:
    """The kernel as a port may have read it."""

    arrangement: tuple[Suspect, ...]  # Its window, layout, flip, transposition and shift.
    grey: Suspect  # Whether the image is made grey for it.
    conv: Conv
    channels: int  # Of the tensor that it reads.
    filters: Array  # Maps × channels in a group × height × width.
    bias: Array


def kernel_variants(baseline: Baseline, *, reads_image: bool) -> list[KernelVariant]:
    """List the variants whose filters differ. So a symmetric kernel is not suspected of a flip."""
    greys = [AS_GIVEN, *grey_suspects(baseline)] if reads_image else [AS_GIVEN]
    arrangements = product(*SuspectTable.of(baseline, Stage.WEIGHTS).values())
    convs = {}
    for arrangement in sorted(arrangements, key=cost_of):
        with suppress(RgbconvError):  # The bias or the labels rule this arrangement out.
            convs[arrangement] = baseline.conv(changes_of(arrangement))
    distinct: dict[object, KernelVariant] = {}
    for grey in greys:
        for arrangement, conv in convs.items():
            with suppress(RgbconvError):  # The image has other channels than it needs.
                for variant in _for_each_channel_count(baseline, conv, arrangement, grey):
                    key = grey, variant.filters.shape, variant.filters.tobytes()
                    distinct.setdefault(key, variant)
    return list(distinct.values())


def _for_each_channel_count(
    baseline: Baseline, conv: Conv, arrangement: tuple[Suspect, ...], grey: Suspect
) -> list[KernelVariant]:
    """List two variants, since a grey image may enter as one channel or as three."""
    preparation = baseline.preparation(grey.changes)
    variants = []
    for wanted_channels in (conv.in_channels, conv.in_channels or 3):
        channels, _, _ = preparation.tensor_shape(baseline.picture.shape, wanted_channels)
        filters, bias = applied_weights(conv, conv.maps_from(channels))
        variants.append(
            KernelVariant(
                arrangement=arrangement,
                grey=grey,
                conv=conv,
                channels=channels,
                filters=filters,
                bias=np.zeros(len(filters)) if bias is None else bias,
            )
        )
    return variants
