"""The ways in which a port may read a kernel, and bring it together with the image's channels."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from rgbconv_cli.diagnosis import suspects
from rgbconv_cli.diagnosis.case import Case
from rgbconv_cli.diagnosis.suspects import AS_GIVEN, Suspect, flags_of
from rgbconv_cli.engine.forward import applied_weights
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.options.kernel import KernelSpec
from rgbconv_cli.options.request import read_request
from rgbconv_cli.planning.layers import Conv


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Weights:
    suspects: tuple[Suspect, ...]
    grey: Suspect
    conv: Conv
    channels: int
    filters: Array
    bias: Array


def conv_of(case: Case, changes: tuple[Suspect, ...] = ()) -> Conv:
    (conv,) = case.recipe(flags_of(changes)).layers
    assert isinstance(conv, Conv)
    return conv


def readings_of_weights(case: Case, *, reads_image: bool) -> list[Weights]:
    """Each that differs: a symmetric kernel is not suspected of a flip."""
    assert isinstance(case.subject, KernelSpec)
    spec = read_request(case.options({})).conv.overriding(case.subject.conv)
    greys = suspects.greys(case.picture, case.preparation({})) if reads_image else [AS_GIVEN]
    found: dict[object, Weights] = {}
    for grey in greys:
        for arrangement in suspects.arrangements(spec):
            with suppress(RgbconvError):  # The image, the bias or the labels rule it out.
                for one in _on_channels(case, arrangement, grey):
                    found.setdefault((grey, one.filters.shape, one.filters.tobytes()), one)
    return list(found.values())


def _on_channels(case: Case, arrangement: tuple[Suspect, ...], grey: Suspect) -> list[Weights]:
    """A kernel for any number of channels may meet a grey image as one channel, or as three."""
    conv, how = conv_of(case, arrangement), case.preparation(grey.flags)
    found = []
    for wanted in (conv.in_channels, conv.in_channels or 3):
        channels = how.tensor_shape(case.picture.shape, wanted)[0]
        filters, bias = applied_weights(conv, conv.maps_from(channels))
        found.append(
            Weights(
                suspects=arrangement,
                grey=grey,
                conv=conv,
                channels=channels,
                filters=filters,
                bias=np.zeros(len(filters)) if bias is None else bias,
            )
        )
    return found
