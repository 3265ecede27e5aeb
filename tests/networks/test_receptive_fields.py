"""Receptive fields and placements, against what ONNX Runtime's values really depend on."""

import random

import numpy as np
import pytest

import rgbconv_cli as api

from graphs import Graph

HEIGHT = 96


def ones(size):
    return np.ones((1, 1, size, 1), np.float32)


def conv(graph, size, stride=1, **settings):
    return graph.add("Conv", ones(size) / size, strides=[stride, 1], **settings)


def transposed(graph, size, stride, **settings):
    graph.add("ConvTranspose", ones(size), strides=[stride, 1], **settings)


def resize(graph, scale, mode, coordinates, **settings):
    scales = np.array([1, 1, scale, 1], np.float32)
    settings["coordinate_transformation_mode"] = coordinates
    graph.add("Resize", "", scales, mode=mode, **settings)


def last_step(graph):
    return api.shapes(network=graph.save()).plan.steps[-1]


def influence(graph):
    """Return input rows × output rows: how much each input adds to each output."""
    graph.shape = [HEIGHT, 1, HEIGHT, 1]
    images = np.eye(HEIGHT, dtype=np.float32).reshape(graph.shape)
    weights = graph.run_batch(images)[:, 0, :, 0]
    graph.shape = [1, 1, HEIGHT, 1]
    return weights


def largest_field(graph):
    columns = (np.flatnonzero(abs(column) > 1e-9) for column in influence(graph).T)
    return max(rows[-1] - rows[0] + 1 for rows in columns if len(rows))


def test_two_transposed_convs_see_the_largest_field():
    graph = Graph([1, 1, HEIGHT, 1])
    conv(graph, 3, 2)
    transposed(graph, 2, 2)
    transposed(graph, 3, 2)
    assert last_step(graph).receptive_field == (5, 1) and largest_field(graph) == 5


@pytest.mark.parametrize("seed", range(60))
def test_the_field_of_a_random_chain(seed):
    chance = random.Random(seed)
    graph = Graph([1, 1, HEIGHT, 1])
    pick = chance.choice
    conv(graph, pick([2, 3]), 2)
    for _ in range(3):
        pads = [pick([0, 1]), 0, pick([0, 1]), 0]
        match pick(["conv", "transposed", "resize", "pad", "branches"]):
            case "conv":
                conv(graph, pick([1, 2, 3]), pick([1, 2]), pads=pads, dilations=[pick([1, 2]), 1])
            case "transposed":
                transposed(graph, pick([3, 4, 5]), pick([1, 2, 3]), pads=pads)
            case "resize":
                mode = pick(["nearest", "linear", "cubic"])
                resize(graph, pick([2, 4, 0.5]), mode, pick(["half_pixel", "asymmetric"]))
            case "pad":
                graph.add("Pad", np.array([0, 0, pick([0, 3]), 0, 0, 0, 1, 0]))
            case "branches":
                source = graph.last
                above = conv(graph, 3, pads=[2, 0, 0, 0])
                conv(graph, 2, pads=[0, 0, 1, 0], source=source)
                graph.add("Add", above)
    assert last_step(graph).receptive_field[0] == largest_field(graph)


@pytest.mark.parametrize(
    "add_layer",
    [
        lambda graph: graph.add("Pad", np.array([0, 0, 0, 0, 0, 0, 3, 0])),
        lambda graph: graph.add("Pad", np.array([2, 0]), "", np.array([-2])),
        lambda graph: resize(graph, 2, "linear", "half_pixel"),
        lambda graph: resize(graph, 3, "linear", "asymmetric"),
        lambda graph: resize(graph, 2, "linear", "align_corners"),
        lambda graph: resize(graph, 1.5, "linear", "half_pixel"),
        lambda graph: resize(graph, 2, "nearest", "asymmetric", nearest_mode="floor"),
        lambda graph: transposed(graph, 4, 2),
        lambda graph: transposed(graph, 4, 2, pads=[2, 0, 0, 0]),
        lambda graph: transposed(graph, 4, 2, auto_pad="SAME_UPPER"),
    ],
)
def test_values_lie_over_the_middle_of_what_they_see(add_layer):
    graph = Graph([1, 1, HEIGHT, 1])
    conv(graph, 3, 2)
    add_layer(graph)
    outputs = range(12, 24)  # Whole periods, away from the edges.
    weights = influence(graph)[:, outputs]
    middles = (np.arange(HEIGHT) + 0.5) @ weights / weights.sum(0)
    rows = last_step(graph).placement.rows
    assert np.mean([rows.middle(output) for output in outputs]) == pytest.approx(middles.mean())


@pytest.mark.parametrize(
    "add_layer",
    [
        lambda graph: graph.add("Concat", "x", axis=2),
        lambda graph: resize(graph, 0.5, "linear", "half_pixel", antialias=1),
        lambda graph: graph.add("ReduceMax", np.array([1, 2]), keepdims=0),
    ],
)
def test_a_field_that_is_not_known_is_blank(add_layer):
    graph = Graph([1, 1, HEIGHT, 4])
    add_layer(graph)
    assert last_step(graph).receptive_field is None
