"""--network FILE.py:NAME, and its weights."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import save_file

import rgbconv_cli as api

from support import ROOT, in_new_process, noise, save_image
from torch_models import ResNet, hooked, nn, torch, trained

CODE = f"""
import sys
sys.path.append({str(ROOT / "tests")!r})
from torch_models import LeNet, ResNet, trained
print("loading")
ready = trained(ResNet())
number = 5
def needs_width(width): ...
"""


@pytest.fixture(autouse=True)
def code(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_models.py").write_text(CODE)
    save_image("a.png", noise(20, 24, 3))
    yield
    sys.modules.pop("my_models", None)


def expected(layer):
    return hooked(trained(ResNet()), api.load_image("a.png"))[layer][0]


@pytest.mark.parametrize("reference", ["my_models.py:ready", "my_models:ready"])
def test_a_file_or_a_package_names_a_module(rgbconv, reference):
    record = rgbconv("apply", "a.png", "--network", reference, "--json").record
    assert_allclose(record["values"], expected("fc"), atol=1e-5)


@pytest.mark.parametrize("name", ["w.pt", "checkpoint.pth", "w.safetensors"])
def test_a_class_takes_weights(maps, name):
    state = trained(ResNet()).state_dict()
    torch.save(state, "w.pt")
    wrapped = {f"module.{key}": tensor for key, tensor in state.items()}
    torch.save({"epoch": 3, "state_dict": wrapped}, "checkpoint.pth")
    save_file({key: tensor.numpy() for key, tensor in state.items()}, "w.safetensors")
    found = maps("a.png", "--network", "my_models.py:ResNet", "--weights", name, "--layer", "bn1")
    assert_allclose(found, expected("bn1"), atol=1e-5)


def test_a_batch_in_a_new_process_finds_the_size_in_its_folder():
    for number in range(3):
        save_image(f"photos/{number}.png", noise(20, 24, 3, seed=number))
    done = in_new_process("apply", "photos", "--network", "my_models.py:LeNet", "--json")
    assert [json.loads(line)["status"] for line in done.stdout.splitlines()] == ["ok"] * 3
    assert b"--weights" in done.stderr


def test_a_conv_layer_can_be_imported_as_a_kernel(rgbconv, maps):
    assert rgbconv("kernels", "import", "my_models.py:ready", "-o", "first.json").status == 0
    assert_allclose(maps("a.png", "-k", "first.json"), expected("conv1"), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["my_models.py"], "my_models.py:Net"),
        (["absent.py:Net"], "no file absent.py"),
        (["absent_package:Net"], "No module named"),
        (["my_models.py:Resnet"], "ResNet"),
        (["my_models.py:number"], "Name an nn.Module"),
        (["my_models.py:needs_width"], "needs arguments"),
        (["my_models.py:ResNet", "--weights", "whole.pt"], "more than tensors"),
        (["my_models.py:ResNet", "--weights", "part.pt"], "fc.bias"),
        (["my_models.py:ResNet", "--weights", "more.pt"], "no place"),
        (["my_models.py:LeNet", "--weights", "part.pt"], "size mismatch"),
        (["my_models.py:ResNet", "--weights", "empty.pt"], "cannot read"),
        (["my_models.py:ResNet", "--weights", "absent.pt"], "absent.pt"),
    ],
)
def test_mistakes_are_named(rgbconv, arguments, message):
    state = ResNet().state_dict()
    torch.save(nn.Conv2d(1, 1, 1), "whole.pt")
    torch.save({key: tensor for key, tensor in state.items() if key != "fc.bias"}, "part.pt")
    torch.save({**state, "extra": torch.zeros(1)}, "more.pt")
    Path("empty.pt").touch()
    outcome = rgbconv("apply", "a.png", "--network", *arguments)
    assert outcome.status == 2 and message in " ".join(outcome.err.split())


def test_the_page_shows_a_module():
    from urllib.request import ProxyHandler, build_opener

    with api.view(np.zeros((3, 20, 24), np.float32), network=ResNet(), no_browser=True) as page:
        assert b"rgbconv" in build_opener(ProxyHandler({})).open(page.address).read()
