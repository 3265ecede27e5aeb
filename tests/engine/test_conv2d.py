import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import threadpoolctl
from hypothesis import given, settings
from hypothesis import strategies as st

from rgbconv_cli import UsageError, conv2d
from rgbconv_cli.engine import convolution, tiled_im2col
from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.fourier import Fourier
from rgbconv_cli.engine.ranges import measure_ranges
from rgbconv_cli.engine.separable import Separable
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Sides, Window

from reference import NUMPY_MODES, assert_close, onnx_conv, plain_conv
from support import noise


def pairs(most):
    return st.tuples(st.integers(1, most), st.integers(1, most))


@st.composite
def convolutions(draw):
    """Narrow and wide images, which take different ways through the engine."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    groups, depth = draw(st.integers(1, 3)), draw(st.integers(1, 3))
    filters = groups * draw(st.sampled_from([1, 1, 2, 3, 5, 8, 16]))
    size, stride, dilation = draw(pairs(7)), draw(pairs(4)), draw(pairs(3))
    padding = draw(st.tuples(*[st.integers(0, 9)] * 4))
    least = [max(dilation[a] * (size[a] - 1) + 1 - padding[a] - padding[a + 2], 1) for a in (0, 1)]
    height = least[0] + draw(st.integers(0, 30))
    width = least[1] + draw(st.sampled_from([0, 1, 7, 40, 130, 401]))
    x = random.integers(0, 100, (height, width, groups * depth))
    x = x.astype(draw(st.sampled_from(["u1", "u1", "u2", "i4", "f2", "f4", "f8", ">f4"])))
    x = draw(st.sampled_from([x, x[..., ::-1], x[::-1, ::-1]])).transpose(2, 0, 1)
    x = draw(st.sampled_from([x, x.copy()]))
    weights = random.standard_normal((filters, depth, *size), np.float32)
    bias = draw(st.sampled_from([None, 100 * random.standard_normal(filters)]))
    return (x, weights, bias), {
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "groups": groups,
    }


def lazy(x, weights, bias=None, *, padding=(0, 0, 0, 0), groups=1, border="zeros", **steps):
    sweep = Window(weights.shape[2:], **steps, padding=Sides(*padding)).place(x.shape[1:])
    bias = None if bias is None else np.float32(bias)
    return Convolution(Tensor(x), weights, bias, sweep, border)


def without_shortcuts():
    """Even a small input gets a tiled method, and that is chosen anew."""
    return mock.patch.multiple(convolution, _SMALL_VALUES=0, _MOST_REMEMBERED_WEIGHTS=0)


@settings(max_examples=300)
@given(convolutions(), st.sampled_from(list(NUMPY_MODES)))
def test_the_tiled_methods_equal_a_plain_loop(case, border):
    arrays, geometry = case
    with without_shortcuts():
        result = lazy(*arrays, **geometry, border=border)
    assert result.method
    assert_close(result.compute(1), plain_conv(*arrays, **geometry, border=border))


@settings(max_examples=300)
@given(convolutions(), st.sampled_from(list(NUMPY_MODES)))
def test_equals_a_plain_loop(case, border):
    arrays, geometry = case
    result = conv2d(*arrays, **geometry, border=border)
    assert result.dtype == np.float32
    assert_close(result, plain_conv(*arrays, **geometry, border=border))


@settings(max_examples=100)
@given(convolutions())
def test_equals_onnx_runtime(case):
    arrays, geometry = case
    assert_close(conv2d(*arrays, **geometry), onnx_conv(*arrays, **geometry))


@settings(max_examples=100)
@given(convolutions(), st.sampled_from([1, 900, 20_000]), st.integers(1, 5), st.data())
def test_tiles_threads_and_filter_batches_change_nothing(case, tile_values, threads, data):
    arrays, geometry = case
    expected = conv2d(*arrays, **geometry)
    first = data.draw(st.integers(0, len(expected) - 1))
    last = data.draw(st.integers(first + 1, len(expected)))
    with mock.patch.object(tiled_im2col, "TILE_VALUES", tile_values), without_shortcuts():
        result = lazy(*arrays, **geometry)
    result.mult_adds_per_value = 10**9  # Worth any number of threads.
    some = result.compute(threads, range(first, last))
    np.testing.assert_allclose(
        some, expected[first:last], rtol=0, atol=2e-5 * np.abs(expected).max()
    )


@pytest.mark.parametrize("border", NUMPY_MODES)
@pytest.mark.parametrize(
    ("shape", "stride", "groups", "method"),
    [
        ((2, 3, 15, 16), (1, 1), 1, Fourier),
        ((1, 3, 21, 20), (2, 3), 1, Fourier),
        ((3, 1, 17, 15), (1, 1), 3, Fourier),
        ((6, 1, 16, 19), (1, 1), 3, Separable),
    ],
)
def test_large_filters_equal_a_plain_loop(shape, stride, groups, method, border):
    random = np.random.default_rng(0)
    weights = random.standard_normal(shape, np.float32)
    if method is Separable:
        weights = weights[..., :1] * weights[..., :1, :]
    x = noise(*((401, 99) if border == "reflect" else (90, 1100)), 3).transpose(2, 0, 1)
    geometry = {"stride": stride, "padding": (3, 9, 8, 20), "groups": groups}
    assert isinstance(lazy(x, weights, **geometry).method, method)
    assert_close(
        conv2d(x, weights, **geometry, border=border),
        plain_conv(x, weights, **geometry, border=border),
    )


@pytest.mark.parametrize("side", [3, 15])
@pytest.mark.parametrize("outlier", [np.nan, 1e12])
def test_an_outlier_touches_only_the_windows_over_it(side, outlier):
    x = np.ones((1, 120, 120), np.float32)
    x[0, 60, 60] = outlier
    result = conv2d(x, np.ones((1, 1, side, side)))
    assert np.count_nonzero(~np.isclose(result, side * side)) == side * side


@pytest.mark.parametrize("side", [3, 31])
@pytest.mark.parametrize("depth", [1, 3])
def test_a_flat_image_gives_a_constant_map_by_every_method(side, depth):
    weights = np.full((1, depth, side, side), 1 / side**2, np.float32)
    (extent,) = measure_ranges(lazy(np.full((depth, 500, 777), 201, np.uint8), weights), 2)
    assert extent.constant


def test_a_stride_or_dilation_that_is_never_taken_costs_nothing():
    x, weights = noise(2, 2, 5000), noise(3, 2, 1, 1)
    assert (conv2d(x, weights, stride=10**15) == conv2d(x, weights)[:, :1, :1]).all()
    assert (conv2d(x, weights, dilation=10**15) == conv2d(x, weights)).all()


def test_takes_a_few_filters_without_the_memory_for_all():
    x, weights = noise(1000, 1000, 3).transpose(2, 0, 1), np.ones((64, 3, 3, 3), np.float32)
    tracemalloc.start()
    extents = measure_ranges(lazy(x, weights), 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(extents) == 64
    assert peak < 64e6  # The whole result is 255 MB.


def test_callers_on_several_threads_keep_their_results_and_their_blas_threads():
    before = threadpoolctl.threadpool_info()
    images, weights = [noise(3, 300, 400, seed=seed) for seed in range(6)], noise(4, 3, 3, 3)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda x: conv2d(x, weights), images))
    for x, result in zip(images, results, strict=True):
        assert_close(result, plain_conv(x, weights))
    assert threadpoolctl.threadpool_info() == before


@pytest.mark.parametrize(
    ("x", "weights", "options", "words"),
    [
        ((8, 8, 3), (1, 3, 3, 3), {}, "transpose"),
        ((8, 8), (1, 1, 3, 3), {}, "channels × height × width"),
        ((3, 2, 2), (1, 3, 3, 3), {}, "only 2×2"),
        ((3, 8, 8), (1, 3, 3, 3), {"stride": 0}, "stride"),
        ((3, 8, 8), (1, 3, 3, 3), {"padding": -1}, "padding"),
        ((3, 8, 8), (1, 3, 3, 3), {"border": "wrap"}, "circular"),
        ((3, 8, 8), (2, 1, 3, 3), {"groups": 3}, "3 groups"),
        ((3, 8, 8), (2, 3, 3, 3), {"bias": [1, 2, 3]}, "bias"),
    ],
)
def test_refuses_what_does_not_fit(x, weights, options, words):
    with pytest.raises(UsageError, match=words):
        conv2d(np.ones(x), np.ones(weights), **options)


def test_importing_the_package_loads_and_changes_nothing():
    script = (
        "import os, sys, threading; before = dict(os.environ); import rgbconv_cli;"
        "assert 'numpy' not in sys.modules; from rgbconv_cli import conv2d;"
        "assert threading.active_count() == 1 and not {'rich', 'typer'} & set(sys.modules);"
        "assert all(os.environ.get(k) == before.get(k) for k in os.environ if 'THREADS' in k)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
