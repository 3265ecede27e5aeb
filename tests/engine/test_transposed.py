"""The transposed convolution equals its definition, and costs what its multiply-adds cost."""

import random
import tracemalloc
from unittest import mock

import numpy as np
import pytest

from rgbconv_cli import conv2d
from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.maps import Piece
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.engine.transposed import TransposedSums
from rgbconv_cli.errors import UsageError
from rgbconv_cli.planning.geometry import Window
from rgbconv_cli.planning.spread import SpreadAxis, place_transposed

from graphs import normal
from reference import assert_close, scatter
from support import noise


def random_case(seed, height, width):
    chance = random.Random(seed)

    def pair(low, high):
        return chance.randint(low, high), chance.randint(low, high)

    groups = chance.choice([1, 1, 2, 3])
    depth = chance.randint(1, 2)
    stride, dilation = pair(1, 5), pair(1, chance.choice([1, 4]))
    options = {
        "stride": stride,
        "dilation": dilation,
        "groups": groups,
        "padding": pair(0, 3) + pair(0, 3),
        "output_padding": tuple(map(chance.randrange, map(max, stride, dilation))),
    }
    values = np.random.default_rng(seed)
    x = values.normal(size=(groups * depth, chance.randint(*height), chance.randint(*width)))
    weights = values.normal(size=(groups * chance.randint(1, 3), depth, *pair(1, 6)))
    return x, weights, values.normal(size=len(weights)), options


def lazy(x, weights, **window):
    spread = place_transposed(Window(weights.shape[2:], **window), (0, 0), x.shape[1:])
    return TransposedSums(Tensor(x), np.float32(weights), None, spread)


@pytest.mark.parametrize("seed", range(150))
def test_a_small_input_equals_the_definition(seed):
    x, weights, bias, options = random_case(seed, (1, 8), (1, 8))
    expected = scatter(x, weights, bias, **options)
    if expected.size:
        assert_close(conv2d(x, weights, bias, conv_transpose=True, **options), expected)
    else:
        with pytest.raises(UsageError, match="leaves nothing"):
            conv2d(x, weights, bias, conv_transpose=True, **options)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("height", "width"), [((150, 200), (150, 200)), ((3000, 4000), (7, 9))])
def test_a_large_input_equals_the_definition(seed, height, width):
    x, weights, bias, options = random_case(seed, height, width)
    result = conv2d(x, weights, bias, conv_transpose=True, **options)
    assert_close(result, scatter(x, weights, bias, **options))


@pytest.mark.parametrize("is_separable", [True, False])
def test_a_large_kernel_equals_the_definition(is_separable):
    x = noise(1, 90, 100)
    weights = np.outer(normal(33), normal(33))[None, None] if is_separable else normal(2, 1, 33, 33)
    options = {"stride": (2, 2), "padding": (20, 3, 1, 25)}
    assert_close(conv2d(x, weights, conv_transpose=True, **options), scatter(x, weights, **options))


def test_a_batch_and_a_plain_matrix():
    x, weights = normal(9, 2, 4, 5), normal(3, 2, 3, 3)
    result = conv2d(x, weights, stride=2, conv_transpose=True)
    assert_close(result, np.array([scatter(image, weights, stride=(2, 2)) for image in x]))
    matrix = [[0, 1], [2, 3]]
    assert conv2d(matrix, matrix, conv_transpose=True).tolist() == [
        [0, 0, 1],
        [0, 4, 6],
        [4, 12, 9],
    ]


def test_any_piece_is_that_part_of_the_whole():
    x, weights = noise(2, 200, 210), normal(4, 2, 5, 4)
    maps = lazy(x, weights, stride=(3, 2), dilation=(2, 1))
    expected = scatter(x, weights, stride=(3, 2), dilation=(2, 1))
    for rows in (range(1), range(1, 2), range(100, 107), range(590, 606)):
        assert_close(maps.read(Piece(range(1, 3), rows)), expected[1:3, rows])


def test_a_nan_reaches_only_its_own_window():
    x = np.ones((1, 5, 5))
    x[0, 2, 3] = np.nan
    result = conv2d(x, np.ones((1, 1, 3, 3)), stride=2, conv_transpose=True)
    assert np.argwhere(np.isnan(result[0])).tolist() == [
        [r, c] for r in (4, 5, 6) for c in (6, 7, 8)
    ]


@pytest.mark.parametrize(("kernel", "stride"), [(3, 2), (4, 2), (2, 5), (5, 1), (1, 3)])
def test_same_padding_gives_size_times_stride(kernel, stride):
    x, weights = normal(1, 4, 5), normal(1, 1, kernel, kernel)
    result = conv2d(x, weights, stride=stride, padding="same", conv_transpose=True)
    # As in TensorFlow, an odd pixel is cut off the end.
    start = max(kernel - stride, 0) // 2
    uncut = scatter(x, weights, stride=(stride, stride), output_padding=(stride, stride))
    assert_close(result, uncut[:, start : start + 4 * stride, start : start + 5 * stride])


@pytest.mark.parametrize("padding", ["valid", "same", "full", 1])
def test_it_is_the_transpose_of_the_convolution(padding):
    """With the convolution as a matrix A, that means y·(A x) = (Aᵀ y)·x."""
    x, weights = normal(2, 12, 12), normal(3, 2, 4, 4)
    forwards = conv2d(x, weights, stride=2, padding=padding)
    y = np.random.default_rng(1).normal(size=forwards.shape)
    back = conv2d(y, weights.swapaxes(0, 1), stride=2, padding=padding, conv_transpose=True)
    assert (back * x).sum() == pytest.approx((forwards * y).sum(), rel=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output_padding": 1, "conv_transpose": False}, "only for a transposed"),
        ({"output_padding": 2, "stride": 2}, "must be smaller than"),
        ({"output_padding": (0, 1), "stride": (2, 1)}, "must be smaller than"),
        ({"output_padding": -1}, "from 0 up"),
        ({"output_padding": 1, "stride": 2, "padding": "same"}, "takes no output padding"),
        ({"border": "reflect"}, "border='reflect' cannot be used"),
        ({"stride": 100_000}, "over the limit"),
    ],
)
def test_conv2d_refuses(options, message):
    with pytest.raises(UsageError, match=message):
        conv2d(normal(1, 4, 4), normal(1, 1, 3, 3), **{"conv_transpose": True, **options})


def test_weights_in_the_order_of_pytorch_get_a_hint():
    with pytest.raises(UsageError, match=r"weights.swapaxes\(0, 1\)"):
        conv2d(normal(3, 4, 4), normal(3, 8, 2, 2), conv_transpose=True)


@pytest.mark.parametrize("seed", range(40))
def test_the_inputs_that_reach_an_output(seed):
    chance = random.Random(seed)
    length, kernel, stride, dilation = (chance.randint(1, 6) for _ in range(4))
    before = chance.randint(0, 2)
    axis = SpreadAxis(length, kernel, stride, dilation, before, after=0, output_padding=3)
    for output in range(axis.outputs):
        expected = [
            (position, tap)
            for position, tap in np.ndindex(length, kernel)
            if position * stride + tap * dilation - before == output
        ]
        assert list(zip(*axis.meetings(output), strict=True)) == expected
        assert {position for position, _ in expected} <= set(
            axis.inputs_near(range(output, output + 1))
        )


@pytest.mark.parametrize(
    ("side", "kernel", "stride", "dilation"),
    [
        (200, 4, 2, 1),
        (60, 3, 32, 1),
        (40, 64, 32, 1),
        (8, 256, 256, 1),
        (1, 300, 1, 1),
        (3, 200, 1, 1),
        (20, 3, 1, 500),
        (50, 5, 6, 4),
    ],
)
def test_the_work_follows_the_real_multiply_adds(side, kernel, stride, dilation):
    """With zeros between the inputs, the work would be stride² times as much, or more."""
    x, weights = noise(2, side, side), normal(1, 2, kernel, kernel)
    maps = lazy(x, weights, stride=(stride, stride), dilation=(dilation, dilation))
    work = []

    def read(self, piece, read=Convolution.read):
        values = read(self, piece)
        work.append(values.size * self.mult_adds_per_value)
        return values

    with mock.patch.object(Convolution, "read", read):
        for piece in maps.pieces():
            maps.read(piece)
    real_mult_adds = side * side * weights.size
    # A phase also meets the zeros around the input, which matters only if the input is tiny.
    allowance = 4 if side < kernel else 1.25
    assert real_mult_adds <= sum(work) <= allowance * real_mult_adds
    assert len(work) <= 2 * maps.shape[1]  # Never a call for each phase of each row.


def test_a_large_result_is_never_held_whole():
    maps = lazy(noise(1, 40, 40), normal(1, 1, 128, 128), stride=(128, 128))
    pieces = maps.pieces()
    maps.read(pieces[0])  # This takes the working memory, which is used again.
    tracemalloc.start()
    for piece in pieces:
        maps.read(piece)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 4 * np.prod(maps.shape) / 4
