"""Random `Sequential` models for PyTorch, and a comparison of rgbconv with them."""

import random

import numpy as np

import rgbconv_cli

from torch_models import nn, torch


def _pair(chance, low, high):
    first, second = chance.randint(low, high), chance.randint(low, high)
    return chance.choice([first, (first, second)])


def _layer_for_maps(chance, shape):
    channels = shape[0]
    groups = chance.choice([count for count in (1, 2, 3, 4) if channels % count == 0])
    filters = groups * chance.randint(1, 4)
    size, stride, dilation = _pair(chance, 1, 4), _pair(chance, 1, 3), _pair(chance, 1, 2)
    padding, flag, other_flag = _pair(chance, 0, 2), chance.random() < 0.6, chance.random() < 0.5
    border = chance.choice(["zeros", "zeros", "reflect", "replicate", "circular"])
    mode = chance.choice(["nearest", "nearest-exact", "bilinear", "bicubic"])
    sides = tuple(chance.randint(0, 2) for _ in range(4))
    conv = (channels, filters, size, stride, padding)
    makers = [
        *[lambda: nn.Conv2d(*conv, dilation, groups, flag, border)] * 4,
        lambda: nn.Conv2d(channels, filters, size, padding="same", dilation=dilation),
        lambda: nn.ConvTranspose2d(*conv, _pair(chance, 0, 1), groups, flag, dilation),
        lambda: nn.MaxPool2d(size, stride, _pair(chance, 0, 1), dilation, ceil_mode=flag),
        lambda: nn.AvgPool2d(size, stride, _pair(chance, 0, 1)),
        lambda: nn.AdaptiveAvgPool2d(chance.choice([_pair(chance, 1, 9), (None, 3)])),
        lambda: nn.AdaptiveMaxPool2d(_pair(chance, 1, 9)),
        lambda: nn.BatchNorm2d(channels, eps=0.01, affine=flag, track_running_stats=other_flag),
        lambda: nn.InstanceNorm2d(channels, 0.01, affine=flag, track_running_stats=other_flag),
        lambda: nn.GroupNorm(groups, channels, 0.01, affine=flag),
        lambda: nn.LayerNorm(shape[chance.randint(0, 2) :], 0.01, elementwise_affine=flag),
        lambda: nn.Upsample(scale_factor=chance.choice([2, 3, 1.5, (2, 1), 0.7]), mode=mode),
        lambda: nn.Upsample(size=_pair(chance, 1, 30), mode=mode),
        lambda: nn.UpsamplingBilinear2d(scale_factor=2),
        lambda: nn.PixelShuffle(2),
        lambda: chance.choice([nn.ZeroPad2d, nn.ReflectionPad2d, nn.ReplicationPad2d])(sides),
        lambda: nn.ConstantPad2d((1, -1, 0, 2), 0.5),
        lambda: nn.PReLU(chance.choice([1, channels])),
        lambda: chance.choice([nn.Softmax, nn.LogSoftmax])(chance.choice([1, 2, -1])),
        lambda: nn.Dropout2d(0.3),
        *[lambda: _activation(chance)] * 4,
    ]
    return chance.choice(makers)()


def _activation(chance):
    plain = [nn.ReLU, nn.ReLU6, nn.SiLU, nn.GELU, nn.Sigmoid, nn.Tanh, nn.SELU, nn.Mish]
    plain += [nn.Hardswish, nn.Hardsigmoid, nn.Hardtanh, nn.Softplus, nn.Identity, nn.Dropout]
    others = [nn.LeakyReLU(0.2, inplace=True), nn.ELU(0.5), nn.GELU("tanh")]
    return chance.choice([*(make() for make in plain), *others])


def random_model(seed):
    """Return a model with random weights, and an input that it takes."""
    chance = random.Random(seed)
    torch.manual_seed(seed)
    x = torch.randn(1, chance.choice([1, 3, 4]), chance.randint(8, 30), chance.randint(8, 30))
    layers, result = [], x.clone()
    for _ in range(chance.randint(3, 12)):
        layer = _layer_for_maps(chance, tuple(result.shape[1:])).eval()
        try:
            changed = layer(result)
        except (RuntimeError, ValueError):
            continue
        if 0 < changed.numel() < 50_000 and changed.isfinite().all():
            layers.append(layer)
            result = changed
    if not layers or chance.random() < 0.5:
        layers += [nn.Flatten(), nn.Linear(result.numel(), 7), nn.BatchNorm1d(7)]
        layers += [_activation(chance), nn.LayerNorm(7), nn.Linear(7, 3, bias=False)]
    start = chance.randrange(len(layers))
    layers[start : start + 3] = [nn.Sequential(*layers[start : start + 3])]
    model = nn.Sequential(*layers).eval()
    for tensor in model.state_dict().values():
        if tensor.ndim == 1:
            tensor.uniform_(0.5, 1.5)
    return model, x


def assert_agrees_with_pytorch(seed):
    """Check a random model's printout: each layer's shape and parameters, and the values."""
    model, x = random_model(seed)
    text = str(model)
    leaves = {name: layer for name, layer in model.named_modules() if not list(layer.children())}
    result, expected = x.clone(), []
    with torch.no_grad():
        for name, layer in leaves.items():
            result = layer(result)
            params = sum(tensor.numel() for tensor in layer.parameters())
            expected.append((name, tuple(result.shape[1:]), params))
    record = rgbconv_cli.shapes(network=text, input=tuple(x.shape[2:]), channels=x.shape[1])
    assert [(row.name, row.output_shape, row.params) for row in record.layers] == expected, text

    tensors = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    np.savez("weights.npz", **tensors)
    np.save("input.npy", x[0].numpy())
    has_weights = any(tensor.ndim for tensor in tensors.values())
    values = rgbconv_cli.feature_maps(
        "input.npy",
        network=text,
        weights="weights.npz" if has_weights else None,
        values="raw",
        input_layout="chw",
    )
    wanted = result[0].numpy()
    tolerance = 1e-4 * max(abs(wanted).max(), 1)
    np.testing.assert_allclose(values, wanted, rtol=0, atol=tolerance, err_msg=text)
