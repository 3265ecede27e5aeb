"""The sizes on which a module is tried, the likeliest first. A module does not declare its own."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from math import prod

from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.images.read.frames import read_picture
from rgbconv_cli.images.read.sources import STDIN, Source
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.request import Request
from rgbconv_cli.planning.geometry import Shape

_USUAL_SIDES = (224, 256, 32, 28)  # ImageNet's, CIFAR's and MNIST's.
_MOST_PIXELS_TRIED_FIRST = 512 * 512  # A trial on a larger photo is slow, so it comes last.
_MOST_FILES_TRIED = 16  # In a folder, which may also hold files that are no images.


def trial_sizes(request: Request, preparation: Preparation) -> Iterator[Shape]:
    """Yield channels × height × width, for images that are prepared in this way."""
    asked_shapes = _asked_shapes(request, preparation)
    yield from (shape for shape in asked_shapes if prod(shape[1:]) <= _MOST_PIXELS_TRIED_FIRST)
    yield from ((3, side, side) for side in _USUAL_SIDES)
    yield from asked_shapes


def _asked_shapes(request: Request, preparation: Preparation) -> list[Shape]:
    """List the shapes that the request's own input may have, once it is prepared."""
    first_input = request.network.first_input
    if "input" in request.question.given:
        first_input = request.question.input
        if not os.path.exists(first_input):
            return _typed_shapes(first_input, request.question.channels, request.preparation)
    has_fixed_size = preparation.crop or preparation.letterbox or type(preparation.resize) is tuple
    if has_fixed_size:
        return [(3, *preparation.framed((1, 1)))]
    for source in islice(_sources(first_input), _MOST_FILES_TRIED):
        with suppress(RgbconvError):  # The command itself will report the fault.
            channels, height, width = read_picture(source, request.reading).shape
            return [(1 if preparation.gray else channels, *preparation.framed((height, width)))]
    return []


def _typed_shapes(text: str, channels: int | None, preparation: Preparation) -> list[Shape]:
    """List the readings of a typed size. The command decides later which one is meant."""
    numbers = [int(number) for number in re.findall(r"\d{1,9}", text) if int(number)][-3:]
    if len(numbers) == 3:
        first, middle, last = numbers
        shapes = [(first, middle, last), (last, first, middle)]
        shapes.sort(key=lambda shape: (shape[1] != shape[2], shape[0]))
    else:
        shapes = [(channels or 3, *size) for size in islice(pairwise(numbers * 2), 1)]
    return [(count, *preparation.framed((height, width))) for count, height, width in shapes]


def _sources(first_input: object) -> Iterator[Source]:
    """Yield the input itself, or the files of a folder. A pipe can be read only once."""
    source = Source(first_input) if isinstance(first_input, str) else first_input
    if not isinstance(source, Source) or source.name == STDIN:
        return
    if not source.path or os.path.isfile(source.path):
        yield source
        return
    for folder, _, names in os.walk(source.path):
        paths = (os.path.join(folder, name) for name in sorted(names))
        yield from (Source(path) for path in paths if os.path.isfile(path))
