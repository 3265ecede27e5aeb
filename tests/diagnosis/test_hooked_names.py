"""The hooks of a PyTorch model, against its export and against the module itself."""

import copy
import warnings

import numpy as np
import pytest
from PIL import Image

import rgbconv_cli

from support import PHOTO

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")

PREPARATION = {"resize": "64x64", "resample": "bilinear", "mean": 0.5, "std": 0.25}


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    model = torchvision.models.resnet18().eval()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.running_var.uniform_(0.5, 2)
            module.running_mean.uniform_(-0.3, 0.3)
            module.weight.data.uniform_(0.5, 1.5)
            module.bias.data.uniform_(-0.3, 0.3)
    return model


@pytest.fixture(scope="module", params=["older exporter", "newer exporter"])
def export(request, model, tmp_path_factory):
    is_newer = request.param == "newer exporter"
    if is_newer:
        pytest.importorskip("onnxscript")
    path = str(tmp_path_factory.mktemp("export") / "resnet18.onnx")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(model, (torch.zeros(1, 3, 64, 64),), path, dynamo=is_newer)
    return path


def hooked(model, *, is_training=False, is_bgr=False):
    model = copy.deepcopy(model).train(is_training)
    pixels = np.array(Image.open(PHOTO).resize((64, 64), Image.BILINEAR))
    pixels = pixels[..., ::-1] if is_bgr else pixels
    saved = {}
    for name, module in list(model.named_modules())[1:]:
        module.register_forward_hook(
            lambda _, __, result, name=name: saved.update({name: result.detach().numpy().copy()})
        )
    model(torch.tensor((pixels / 255 - 0.5) / 0.25).float().permute(2, 0, 1)[None])
    return saved


@pytest.mark.parametrize("order", [dict, lambda saved: dict(sorted(saved.items()))])
def test_a_folded_conv_is_the_batch_norm_after_it(model, export, order):
    saved = order(hooked(model))
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, saved, network=export, **PREPARATION)
    assert diagnosis.agrees and diagnosis.match
    names = [layer.name for layer in diagnosis.layers]
    assert names[0] == "bn1" and "conv1" not in names and "layer4.1.bn2" in names
    assert len(names) > 30 and "folded" in " ".join(diagnosis.notes)


def test_the_pairs_hold_if_the_input_differs(model, export):
    saved = hooked(model, is_bgr=True)
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, saved, network=export, **PREPARATION)
    assert diagnosis.match and len(diagnosis.findings) == 1 and "BGR" in diagnosis.findings[0]


def test_convs_without_their_batch_norms_raise_no_alarm(model, export):
    saved = {name: array for name, array in hooked(model).items() if "bn" not in name}
    assert rgbconv_cli.diagnose(PHOTO, None, saved, network=export, **PREPARATION).agrees


def test_a_module_agrees_with_its_own_hooks(model):
    assert rgbconv_cli.diagnose(PHOTO, None, hooked(model), network=model, **PREPARATION).agrees


@pytest.mark.parametrize("is_exported", [False, True])
def test_a_forgotten_eval(model, export, is_exported):
    before = model.bn1.running_mean.clone()
    saved, network = hooked(model, is_training=True), export if is_exported else model
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, saved, network=network, **PREPARATION)
    (finding,) = diagnosis.nearest.findings
    assert diagnosis.first_mismatch == "bn1" and "uses the batch's statistics" in finding
    assert "model.eval()" in diagnosis.nearest.fixes[0]
    assert torch.equal(model.bn1.running_mean, before)
