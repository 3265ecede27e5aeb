import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from graphs import Graph, normal, save_array
from support import save_json


def windows(length, size, stride, dilation, before, after, ceil_mode):
    """The positions under each window along one axis, found by sliding it."""
    found, start, span = [], -before, dilation * (size - 1) + 1
    overhang = stride - 1 if ceil_mode else 0
    while start + span <= length + after + overhang and not (ceil_mode and start >= length):
        found.append([at for at in range(start, start + span, dilation) if at < length + after])
        start += stride
    return found


def pooled_by_loop(x, layer):
    """None if there is no window, or one that holds no pixel."""
    rows, columns = (
        windows(
            x.shape[1 + axis],
            *(layer[key][axis] for key in ("size", "stride", "dilation")),
            *layer["padding"][axis::2],
            layer["ceil_mode"],
        )
        for axis in (0, 1)
    )
    result = np.zeros((len(x), len(rows), len(columns)))
    for i, j in np.ndindex(result.shape[1:]):
        cells = [(row, column) for row in rows[i] for column in columns[j]]
        seen = [x[:, r, c] for r, c in cells if 0 <= r < x.shape[1] and 0 <= c < x.shape[2]]
        if not seen:
            return None
        if layer["type"] == "maxpool":
            result[:, i, j] = np.max(seen, 0)
        else:
            result[:, i, j] = np.sum(seen, 0) / len(cells if layer["count_include_pad"] else seen)
    return result if result.size else None


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@st.composite
def pools(draw, spare_padding):
    size = draw(pairs(1, 4))
    layer = {
        "type": draw(st.sampled_from(["maxpool", "avgpool"])),
        "size": size,
        "stride": draw(pairs(1, 4)),
        "dilation": draw(pairs(1, 3)),
        "padding": [draw(st.integers(0, side - 1 + spare_padding)) for side in size * 2],
        "ceil_mode": draw(st.booleans()),
    }
    if layer["type"] == "avgpool":
        layer["count_include_pad"] = draw(st.booleans())
    return layer


def arguments(x, *layers):
    return *save_array(x), "--network", save_json("pool.json", {"layers": layers})


@settings(max_examples=200)
@given(pools(spare_padding=1), pairs(1, 14))
def test_against_a_plain_loop(rgbconv, maps, layer, size):
    x = normal(2, *size) - 2  # Mostly negative, so that a zero from the padding would win.
    expected = pooled_by_loop(x, layer)
    if expected is None:
        outcome = rgbconv("apply", *arguments(x, layer))
        assert outcome.status and f"layer {layer['type']}1" in outcome.err
    else:
        assert_allclose(maps(*arguments(x, layer)), expected, atol=1e-5)


@settings(max_examples=120)
@given(pools(spare_padding=0), pairs(10, 17))
def test_against_onnx_runtime(maps, layer, size):
    x = normal(2, *size) - 2
    assume(pooled_by_loop(x, layer) is not None)
    graph = Graph([1, *x.shape])
    graph.add(
        "MaxPool" if layer["type"] == "maxpool" else "AveragePool",
        kernel_shape=layer["size"],
        strides=layer["stride"],
        dilations=layer["dilation"],
        pads=layer["padding"],
        **{key: int(layer[key]) for key in ("ceil_mode", "count_include_pad") if key in layer},
    )
    assert_allclose(maps(*arguments(x, layer)), graph.run(x), atol=1e-5)
    assert_allclose(maps(*save_array(x), "--network", graph.save()), graph.run(x), atol=1e-5)


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool"])
def test_a_map_large_enough_to_be_cut_into_strips(maps, operator):
    x = normal(3, 1201, 703)
    graph = Graph([1, *x.shape])
    graph.add("Conv", normal(2, 3, 3, 3))
    graph.add(operator, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 0, 1], ceil_mode=1)
    graph.add(operator, kernel_shape=[2, 2], dilations=[3, 1])
    assert_allclose(maps(*save_array(x), "--network", graph.save()), graph.run(x), atol=1e-4)


def test_ceil_mode_drops_a_window_that_starts_past_the_input(maps):
    x, layer = normal(1, 32, 32), {"type": "maxpool", "size": 1, "stride": 2, "ceil_mode": True}
    assert_array_equal(maps(*arguments(x, layer)), x[:, ::2, ::2])


def test_the_defaults_are_pytorchs(maps):
    """The stride is the size, and an average counts its padding."""
    result = maps(*arguments(np.ones((1, 4, 4)), {"type": "avgpool", "size": 2, "padding": 1}))
    assert_array_equal(result[0] * 4, [[1, 2, 1], [2, 4, 2], [1, 2, 1]])


def test_a_dilated_window_that_straddles_the_input_is_refused(rgbconv):
    layer = {"type": "maxpool", "size": 2, "dilation": 3, "padding": 1}
    outcome = rgbconv("apply", *arguments(np.ones((1, 2, 2)), layer))
    assert outcome.status == 2 and "only padding" in outcome.err


@pytest.mark.parametrize(("kind", "reduce"), [("max", np.max), ("avg", np.mean)])
def test_global_pools(maps, kind, reduce):
    x = normal(5, 7, 9)
    expected = reduce(x, (1, 2), keepdims=True)
    assert_allclose(maps(*arguments(x, f"global_{kind}pool")), expected, atol=1e-6)
