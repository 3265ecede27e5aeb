"""Small PyTorch models, and what hooks see in them. A test that imports this needs PyTorch."""

import warnings
from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest

torch = pytest.importorskip("torch")
nn = torch.nn
functional = nn.functional


def image(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def trained(model):
    """Give a model seeded weights and statistics that are not the defaults."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if name.endswith("running_var") or (name.endswith("weight") and tensor.ndim == 1):
                tensor.uniform_(0.5, 1.5, generator=generator)
            elif tensor.is_floating_point() and tensor.ndim:
                tensor.normal_(0, (2 / tensor[0].numel()) ** 0.5 / 2, generator=generator)
    return model


def hooked(model, pixels):
    """List each module's results by its name, one for each call and without the batch axis."""
    results = {}

    def keep(name, module, args, output):
        tensor = output[0] if isinstance(output, tuple) else output
        results.setdefault(name, []).append(tensor[0].clone().numpy())

    with ExitStack() as hooks, torch.no_grad():
        for name, module in model.named_modules():
            if name:
                hooks.enter_context(module.register_forward_hook(partial(keep, name)))
        model.eval()(torch.tensor(pixels[None]))
    return results


def export(model, pixels, path="model.onnx"):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        batch = (torch.tensor(pixels[None]),)
        torch.onnx.export(model.eval(), batch, path, input_names=["x"], dynamo=False)
    return path


class Block(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(channels)
        self.relu = nn.ReLU(inplace=True)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(channels)

    def forward(self, x):
        out = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        out += x
        return self.relu(out)


class ResNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 8, 3, stride=2, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(8)
        self.relu = nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        self.layer1 = nn.Sequential(Block(8), Block(8))
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.dropout = nn.Dropout()
        self.fc = nn.Linear(8, 5)

    def forward(self, x):
        x = self.layer1(self.maxpool(self.relu(self.bn1(self.conv1(x)))))
        return self.fc(self.dropout(torch.flatten(self.avgpool(x), 1)))


class LeNet(nn.Module):
    """A model for 1×20×24 only, whose activations and pools are functions."""

    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 4, 5)
        self.conv2 = nn.Conv2d(4, 6, 3)
        self.fc = nn.Linear(6 * 6 * 8, 3)

    def forward(self, x):
        x = functional.max_pool2d(functional.relu(self.conv1(x)), 2)
        return self.fc(self.conv2(x).view(-1, 6 * 6 * 8))


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect")
        self.pool = nn.AvgPool2d(2)
        self.middle = nn.Conv2d(4, 4, 3, padding=2, dilation=2)
        self.up = nn.ConvTranspose2d(4, 4, 2, stride=2)
        self.upsample = nn.Upsample(scale_factor=2, mode="bilinear")
        self.head = nn.Conv2d(12, 2, 3, padding="same")

    def forward(self, x):
        skip = self.down(x)
        middle = self.middle(self.pool(skip))
        return self.head(torch.cat([skip, self.up(middle), self.upsample(middle)], 1))


class ChannelsLast(nn.Module):
    """A block of ConvNeXt."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 6, 3)
        self.norm = nn.LayerNorm(6)
        self.mix = nn.Linear(6, 4)
        self.scale = nn.Parameter(torch.ones(4, 1, 1))

    def forward(self, x):
        x = self.mix(self.norm(self.conv(x).permute(0, 2, 3, 1)))
        return self.scale * x.permute(0, 3, 1, 2)


class Transformer(nn.Module):
    """Patches of 4×4, with a class token and two registers in front, and one token behind."""

    def __init__(self, width=8):
        super().__init__()
        self.patches = nn.Conv2d(3, width, 4, stride=4)
        self.front = nn.Parameter(torch.zeros(1, 3, width))
        self.back = nn.Parameter(torch.zeros(1, 1, width))
        self.norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, 2, batch_first=True)
        self.mlp = nn.Linear(width, width)
        self.head = nn.Linear(width, 5)

    def forward(self, x):
        x = self.patches(x).flatten(2).transpose(1, 2)
        extra = [tokens.expand(x.shape[0], -1, -1) for tokens in (self.front, self.back)]
        x = self.norm(torch.cat([extra[0], x, extra[1]], 1))
        x = self.mlp(x + self.attention(x, x, x)[0])
        return self.head(x[:, 0])
