"""What does not depend on the pixels is worked out once."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import rgbconv_cli as api
from rgbconv_cli.pipeline import recipe, run

from graphs import normal
from support import save_json


@pytest.fixture
def network():
    layers = [{"type": "conv", "filters": 64, "kernel_size": 7}, "relu"]
    return api.load_network(save_json("net.json", {"layers": layers}))


def count_calls(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(1) or function(*arguments))
    return calls


def test_each_size_is_planned_once_and_the_weights_are_drawn_once(network, monkeypatch):
    plans = count_calls(monkeypatch, recipe, "make_plan")
    draws = count_calls(monkeypatch, run, "with_weights")
    for side in (9, 10, 9, 10, 9):
        assert api.feature_maps(normal(3, side, side), network=network).shape[1] == side - 6
    assert (len(plans), len(draws)) == (2, 1)


def test_other_options_get_their_own_plan_and_weights(network):
    image = normal(3, 9, 9)
    first = api.feature_maps(image, network=network)
    assert api.feature_maps(image, network=network, resize=12).shape == (64, 6, 6)
    assert api.feature_maps(image, network=network, layer="conv1").min() < 0 <= first.min()
    assert not np.allclose(api.feature_maps(image, network=network, seed=1), first)
    assert np.array_equal(api.feature_maps(image, network=network), first)


def test_random_weights_are_not_sent_to_workers(network):
    api.feature_maps(normal(3, 9, 9), network=network)
    assert len(pickle.dumps(network)) < len(pickle.dumps(replace(network))) + 1000
