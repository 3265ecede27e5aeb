"""Tokens are drawn in their grid, for a module and for its export. Arrays keep their shape."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rgbconv_cli as api

from support import read_pixels
from torch_models import Transformer, export, hooked, image, nn, trained

PIXELS = image(3, 12, 16)


# With a width of 12 or 16, there are as many features as patches or as tokens.
@pytest.mark.parametrize("width", [8, 12, 16])
@pytest.mark.parametrize("is_exported", [False, True])
@pytest.mark.parametrize("layer", ["norm", "mlp"])
def test_only_the_patches_are_drawn(width, is_exported, layer):
    model = trained(Transformer(width))
    (tokens,) = hooked(model, PIXELS)[layer]
    options = {"network": export(model, PIXELS) if is_exported else model, "layer": layer}
    assert_allclose(api.feature_maps(PIXELS, **options), tokens, atol=1e-4)
    (result,) = api.apply(PIXELS, maps=5, depth="float", output="map.tiff", **options)
    assert result.output_shape == (width, 3, 4)
    assert_allclose(read_pixels("map.tiff"), tokens[3:-1, 5].reshape(3, 4), atol=1e-4)
    api.apply(PIXELS, output="tokens.npy", **options)
    assert_allclose(np.load("tokens.npy"), tokens, atol=1e-4)
    api.apply(PIXELS, top=1, overlay=True, output="overlay.png", **options)
    assert read_pixels("overlay.png").shape == (12, 16, 3)


def test_the_grid_follows_the_size_of_the_image():
    model = Transformer()
    for size, grid in [((12, 16), (3, 4)), ((20, 8), (5, 2))]:
        layer = api.shapes(model, input=size, layer="mlp").layers[-1]
        assert layer.output_shape == (8, *grid) and layer.receptive_field is None


def test_patches_that_are_cut_without_a_convolution_are_folded_too():
    class Patches(nn.Module):
        def forward(self, x):
            return x.reshape(1, 3, 3, 4, 4, 4).permute(0, 2, 4, 3, 5, 1).reshape(1, 12, 48)

    model = nn.Sequential(Patches(), nn.Linear(48, 5))
    api.apply(PIXELS, network=model, maps=2, depth="float", output="map.tiff")
    (tokens,) = hooked(model, PIXELS)["1"]
    assert_allclose(read_pixels("map.tiff"), tokens[:, 2].reshape(3, 4), atol=1e-5)


def test_diagnose_takes_tokens_as_a_hook_saves_them():
    model = trained(Transformer())
    results = hooked(model, PIXELS)
    observed = {name: results[name][0] for name in ("patches", "norm", "mlp")}
    for network in (model, export(model, PIXELS)):
        diagnosis = api.diagnose(PIXELS, network=network, observed=observed)
        assert diagnosis.match and [layer.agrees for layer in diagnosis.layers] == [True] * 3


def test_an_attention_module_is_listed_under_its_own_type():
    class Attending(nn.Module):
        def __init__(self):
            super().__init__()
            self.patches = nn.Conv2d(3, 8, 4, stride=4)
            self.attend = nn.MultiheadAttention(8, 2, batch_first=True)

        def forward(self, x):
            tokens = self.patches(x).flatten(2).transpose(1, 2)
            return self.attend(tokens, tokens, tokens)[0]

    layers = api.shapes(network=Attending(), input="16x16").layers
    assert {layer.name: layer.type for layer in layers}["attend"] == "multiheadattention"
