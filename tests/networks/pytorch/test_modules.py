"""A module gives what its hooks give, and is left as it was."""

import copy
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rgbconv_cli as api

from support import noise, read_pixels, save_image
from torch_models import (
    ChannelsLast,
    LeNet,
    ResNet,
    Transformer,
    UNet,
    functional,
    hooked,
    image,
    nn,
    torch,
    trained,
)

PIXELS = image(3, 20, 24)
MODELS = [ResNet, LeNet, UNet, ChannelsLast, Transformer]


def pixels_for(model):
    return PIXELS[:1] if isinstance(model, LeNet) else PIXELS


class Function(nn.Module):
    """Some modules, and a function that says how they are called."""

    def __init__(self, function, **modules):
        super().__init__()
        self.function = function
        for name, module in modules.items():
            self.add_module(name, module)

    def forward(self, x):
        return self.function(self, x)


@pytest.mark.parametrize("make", MODELS)
def test_every_call_of_every_module_gives_its_hooks_values(make):
    model = trained(make())
    expected = {
        f"{name}_{number}" if number else name: values
        for name, calls in hooked(model, pixels_for(model)).items()
        for number, values in enumerate(calls)
    }
    found = api.feature_maps(pixels_for(model), network=model.train(), layer=list(expected))
    everything = api.feature_maps(pixels_for(model), network=model, layer="all")
    assert set(everything) <= {*expected, "output"}
    for name, values in expected.items():
        assert found[name].shape == values.shape, name
        assert_allclose(found[name], values, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("make", MODELS)
def test_parameters_are_those_of_the_module(make):
    model = make()
    shapes = api.shapes(model, input=pixels_for(model))
    assert shapes.total_params == sum(parameter.numel() for parameter in model.parameters())
    assert shapes.total_params == sum(step.params for step in shapes.plan.steps)


def test_shared_parameters_count_once_and_unused_ones_count_too():
    modules = {"conv": nn.Conv2d(3, 3, 3), "unused": nn.Linear(2, 2)}
    shapes = api.shapes(Function(lambda m, x: m.conv(m.conv(x)), **modules), input=(9, 9))
    assert [(layer.name, layer.params) for layer in shapes.layers] == [("conv", 84), ("conv_1", 0)]
    assert shapes.total_params == 90


def test_multiply_adds_are_those_of_pytorchs_counter():
    from torch.utils.flop_counter import FlopCounterMode

    model = UNet()
    for conv in (model.down, model.middle, model.up, model.head):
        conv.bias = None
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, 3, 20, 24))
    assert api.shapes(model, input=(20, 24)).total_mult_adds == counter.get_total_flops() // 2


@pytest.mark.parametrize("layer", ["down", "pool", "middle", "up", "upsample", "head"])
def test_receptive_fields_are_those_that_gradients_show(layer):
    model, results = UNet(), {}
    for parameter in model.parameters():
        nn.init.ones_(parameter)
    with getattr(model, layer).register_forward_hook(lambda *call: results.update(y=call[2])):
        x = torch.ones(1, 3, 48, 48, requires_grad=True)
        model(x)
    middle, heights = results["y"].shape[2] // 2, []
    for row in range(middle, middle + 4):
        (gradient,) = torch.autograd.grad(results["y"][0, 0, row, middle], x, retain_graph=True)
        rows = gradient[0].sum((0, 2)).nonzero()
        heights.append(int(rows.max() - rows.min()) + 1)
    found = api.shapes(model, input=(48, 48), layer=layer).layers[-1].receptive_field
    assert found == (max(heights), max(heights))


@pytest.mark.parametrize(
    ("between", "field"),
    [
        (functional.gelu, (5, 5)),
        (lambda x: functional.max_pool2d(x, 2), (8, 8)),
        (lambda x: functional.pad(x, (1, 1, 2, 2))[:, :, 1:-1, 2:], (5, 5)),
        (lambda x: x.view(1, 2, 2, *x.shape[2:]).transpose(1, 2).flatten(1, 2), (5, 5)),
        (lambda x: x * x.mean((2, 3), keepdim=True), (22, 26)),
        (lambda x: x + x.flip(3), None),
        (lambda x: x + x.roll(3, 2), None),
        (lambda x: functional.group_norm(x, 2), None),
        (lambda x: x.softmax(3), None),
        (lambda x: x[:, :, ::2], None),
    ],
)
def test_a_field_follows_the_functions_between_modules_or_is_blank(between, field):
    convs = {"first": nn.Conv2d(3, 4, 3), "second": nn.Conv2d(4, 4, 3)}
    model = Function(lambda m, x: m.second(between(m.first(x))), **convs)
    assert api.shapes(model, input=(20, 24)).layers[-1].receptive_field == field


def state_of(model):
    modules = list(model.modules())
    return (
        [module.training for module in modules],
        [(len(module._forward_hooks), len(module._forward_pre_hooks)) for module in modules],
        {name: tensor.tolist() for name, tensor in model.state_dict().items()},
        [parameter.grad for parameter in model.parameters()],
    )


class Counting(nn.Module):
    """Changes a buffer in either mode, and fails on a bright image."""

    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        assert not self.training and not torch.is_grad_enabled()
        self.calls += 1
        if x.abs().max() > 100:
            raise ValueError("too bright")
        return x + 1


def test_the_module_is_left_as_it_was_also_after_an_error():
    model = trained(nn.Sequential(ResNet(), Counting()))
    model[0].layer1[0].bn1.eval()
    model[0].register_forward_hook(lambda *call: None)
    before = state_of(model)
    api.feature_maps(PIXELS, network=model, layer="all")
    assert state_of(model) == before
    with pytest.raises(api.InputError, match="ValueError: too bright"):
        api.feature_maps(PIXELS * 1e6, network=model, layer="all")
    assert state_of(model) == before


def test_an_in_place_model_changes_neither_the_image_nor_an_earlier_layer():
    def forward(model, x):
        y = model.conv(x.neg_())
        y[:, :1].relu_()
        return y

    model = nn.Sequential(Function(forward, conv=nn.Conv2d(3, 2, 1)), nn.Identity())
    pixels = PIXELS.copy()
    found = api.feature_maps(pixels, network=trained(model), layer=["0.conv", "0"])
    assert_array_equal(pixels, PIXELS)
    for name, (values,) in hooked(model, PIXELS).items():
        assert_array_equal(found.get(name, values), values)


def test_an_image_that_is_copied_into_a_new_tensor_is_still_followed():
    def forward(model, x):
        canvas = x.new_zeros(1, 3, 32, 32)
        canvas[:, :, :20, :24].copy_(x)
        return model.conv(canvas)

    model = Function(forward, conv=nn.Conv2d(3, 2, 1))
    assert_array_equal(api.feature_maps(PIXELS, network=model), hooked(model, PIXELS)["conv"][0])


def test_a_later_call_runs_the_model_once_and_only_as_far_as_needed():
    model, calls = ResNet(), []
    for name in ("conv1", "fc"):
        getattr(model, name).register_forward_hook(lambda *call, name=name: calls.append(name))
    api.feature_maps(PIXELS, network=model, layer="bn1")
    calls.clear()
    api.feature_maps(PIXELS, network=model, layer="bn1")
    assert calls == ["conv1"]


def test_changes_to_the_module_are_noticed_and_it_is_not_kept_alive():
    model = ResNet()
    api.feature_maps(PIXELS, network=model)
    trained(model).conv1.stride = (1, 1)
    model.fc = nn.Linear(8, 2)
    assert_allclose(api.feature_maps(PIXELS, network=model), hooked(model, PIXELS)["fc"][0], 1e-5)
    assert api.shapes(model, input=(20, 24)).layers[0].output_shape == (8, 20, 24)
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_it_runs_in_the_modules_own_type(dtype):
    model = trained(UNet()).to(dtype)
    with torch.no_grad():
        expected = model(torch.tensor(PIXELS[None]).to(dtype))[0].float().numpy()
    assert_array_equal(api.feature_maps(PIXELS, network=model), expected)


def test_threads_and_inference_mode_get_the_same_values():
    model = trained(ResNet())
    expected = hooked(model, PIXELS)["layer1"][0]

    def run(_):
        with torch.inference_mode():
            return api.feature_maps(PIXELS, network=model, layer="layer1")

    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(run, range(6)):
            assert_allclose(found, expected, atol=1e-5)


def test_several_outputs_go_by_their_keys():
    def forward(model, x):
        maps = model.conv(x)
        return {"scores": maps.mean((2, 3)), "maps": maps, "note": "text"}

    model = Function(forward, conv=nn.Conv2d(3, 2, 3))
    with pytest.warns(UserWarning, match="this is the first"):
        scores = api.feature_maps(PIXELS, network=model)
    maps = api.feature_maps(PIXELS, network=model, layer="maps")
    assert_allclose(scores, maps.mean((1, 2)), atol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_a_scripted_module_gives_its_result():
    model = trained(UNet()).eval()
    scripted = torch.jit.trace(model, torch.tensor(PIXELS[None]))
    for network in (scripted, nn.Sequential(scripted, nn.Identity())):
        found = api.feature_maps(PIXELS, network=network)
        assert_allclose(found, hooked(model, PIXELS)["head"][0], atol=1e-5)
        assert api.shapes(network, input=PIXELS).total_mult_adds is None


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nn.Sequential(nn.LazyConv2d(2, 3)), "Run the model once"),
        (nn.Sequential(nn.Conv2d(3, 2, 3, device="meta")), "meta device"),
        (nn.Bilinear(2, 2, 2), "more than one tensor"),
        (Function(lambda m, x: "cat"), "returns no tensor"),
    ],
)
def test_a_module_that_cannot_run_is_refused(model, message):
    with pytest.raises(api.UsageError, match=message):
        api.feature_maps(PIXELS, network=model)


def test_an_image_of_the_wrong_size_is_told_the_right_one():
    model = LeNet()
    api.shapes(model, input=(1, 20, 24))
    assert api.feature_maps(image(1, 31, 31), network=model, layer="conv2").shape == (6, 11, 11)
    with pytest.raises(api.InputError, match="resize='20x24'"):
        api.feature_maps(image(1, 31, 31), network=model)


def test_pretrained_cfg_gives_the_preprocessing():
    model = trained(ResNet())
    model.pretrained_cfg = {
        "input_size": (3, 16, 16),
        "crop_pct": 0.8,
        "interpolation": "bilinear",
        "mean": (0.4, 0.5, 0.6),
        "std": (0.2, 0.3, 0.4),
    }
    photo = save_image("a.png", noise(30, 40, 3))
    steps = {"resize": 20, "crop": 16, "resample": "bilinear"}
    pixels = api.load_image(photo, mean=(0.4, 0.5, 0.6), std=(0.2, 0.3, 0.4), **steps)
    assert_allclose(api.feature_maps(photo, network=model), hooked(model, pixels)["fc"][0], 1e-5)


def test_a_batch_is_drawn_measured_and_resumed_by_the_weights():
    model = trained(ResNet())
    photos = [save_image(f"{number}.png", noise(20 + number, 24, 3)) for number in range(3)]
    options = {"network": model, "layer": "layer1", "top": 1, "overlay": True}

    def statuses():
        return {result.status for result in api.apply(photos, skip_existing=True, **options)}

    assert [statuses(), statuses()] == [{"ok"}, {"skipped"}]
    model.bn1.running_mean += 1
    assert statuses() == {"ok"}
    (sheet,) = api.apply(photos[0], network=model, layer="all", sheet=True)
    assert read_pixels(sheet.outputs[0]).std() > 0
    (values,) = hooked(model, api.load_image(photos[0]))["bn1"]
    means = [entry.mean for entry in api.stats(photos, network=model, layer="bn1")[0].maps]
    assert_allclose(means, values.mean((1, 2)), atol=1e-5)
    (result,) = api.apply(photos[0], network=model)
    assert sum(entry.probability for entry in result.top) == pytest.approx(1)


@pytest.mark.parametrize(("make", "layer"), [(LeNet, "conv2"), (UNet, "down"), (UNet, "head")])
def test_explain_arrives_at_the_hooks_value(make, layer):
    model = trained(make())
    (values,) = hooked(model, pixels_for(model))[layer]
    explained = api.explain(pixels_for(model), network=model, layer=layer, at=(0, 2), filter=1)
    assert explained.value == pytest.approx(values[1, 0, 2], abs=1e-5)


def test_another_frameworks_eps_and_padding_leave_the_module_alone():
    model = trained(ResNet())
    other = copy.deepcopy(model)
    for module in other.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eps = 0.1
    other.conv1.padding = other.maxpool.padding = 0
    other.conv1 = nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), other.conv1)
    other.maxpool = nn.Sequential(nn.ConstantPad2d((0, 1, 0, 1), -np.inf), other.maxpool)
    found = api.feature_maps(PIXELS, network=model, layer="layer1", eps=0.1, same_padding=True)
    assert_allclose(found, hooked(other, PIXELS)["layer1"][0], atol=1e-5)
    assert model.bn1.eps == 1e-5


def test_diagnose_and_compare_take_a_module():
    model, photo = trained(ResNet()), save_image("a.png", noise(20, 24, 3))
    swapped = hooked(model, api.load_image(photo, "bgr"))
    observed = {name: swapped[name][0] for name in ("conv1", "bn1", "layer1")}
    diagnosis = api.diagnose(photo, network=model, observed=observed)
    assert diagnosis.match and "bgr" in diagnosis.flags
    change = swapped["bn1"][0] - hooked(model, api.load_image(photo))["bn1"][0]
    comparison = api.compare(photo, network=model, layer="bn1")
    assert comparison.max_abs_diff == pytest.approx(abs(change).max(), rel=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"stride": (2, 1), "padding": (1, 2), "padding_mode": "reflect"},
        {"groups": 3, "dilation": 2, "bias": False},
        {"padding": "same", "padding_mode": "circular"},
    ],
)
def test_a_conv2d_is_a_kernel_with_its_geometry_and_bias(settings):
    conv = nn.Conv2d(3, 6, (3, 4), **settings)
    expected = conv(torch.tensor(PIXELS)).detach().numpy()
    assert_allclose(api.feature_maps(PIXELS, conv), expected, atol=1e-5)
    assert_allclose(api.feature_maps(PIXELS, network=conv), expected, atol=1e-5)
    assert api.shapes(conv, input=PIXELS).output_shape == expected.shape


def test_a_transposed_convolution_is_a_kernel_too():
    conv = nn.ConvTranspose2d(3, 6, (3, 4), stride=2, padding=1, output_padding=(1, 0), groups=3)
    assert_allclose(api.feature_maps(PIXELS, conv), conv(torch.tensor(PIXELS)).detach(), atol=1e-5)


def test_tensors_that_require_a_gradient_are_images_and_weights():
    conv, x = nn.Conv2d(3, 2, 3), torch.tensor(PIXELS, requires_grad=True)
    expected = functional.conv2d(x, conv.weight).detach().numpy()
    assert_allclose(api.feature_maps(x, conv.weight), expected, atol=1e-5)
    assert_allclose(api.conv2d(x, conv.weight, conv.bias), conv(x).detach(), atol=1e-5)
    with pytest.raises(api.UsageError, match="network"):
        api.feature_maps(x, ResNet())
