"""A PyTorch model's layers in one call, beside hooks that are written for the purpose.

This part needs torchvision and transformers. The weights are random, which changes no time.
"""

import time
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
import torchinfo
from PIL import Image
from torch import nn

import rgbconv_cli as rgbconv

from harness import RACE_COLUMNS, header, milliseconds, race_row, require

SIDE = 224
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.middle, self.merge = (
            self.block(3, 32),
            self.block(32, 64),
            self.block(64, 32),
        )
        self.pool = nn.MaxPool2d(2)
        self.up = nn.ConvTranspose2d(64, 32, 2, stride=2)
        self.head = nn.Conv2d(32, 2, 1)

    @staticmethod
    def block(channels, filters):
        conv = nn.Conv2d(channels, filters, 3, padding=1)
        return nn.Sequential(conv, nn.BatchNorm2d(filters), nn.ReLU(inplace=True))

    def forward(self, x):
        skip = self.down(x)
        return self.head(self.merge(torch.cat([skip, self.up(self.middle(self.pool(skip)))], 1)))


def models():
    """Yield each model with an early layer, a middle one and the last, so that all of it runs."""
    import transformers
    from torchvision import models as vision

    yield "ResNet-18", vision.resnet18(), ["bn1", "layer2", "fc"]
    yield "ResNet-50", vision.resnet50(), ["bn1", "layer2", "fc"]
    yield "MobileNetV2", vision.mobilenet_v2(), ["features.0", "features.7", "classifier"]
    yield "ConvNeXt-T", vision.convnext_tiny(), ["features.0", "features.3", "classifier"]
    yield "ViT-B/16", vision.vit_b_16(), ["conv_proj", "encoder.layers.encoder_layer_5", "heads"]
    yield "U-Net", UNet(), ["down", "middle", "head"]
    segformer = transformers.SegformerForSemanticSegmentation(transformers.SegformerConfig())
    yield "SegFormer", segformer, ["decode_head.linear_fuse", "decode_head.classifier"]


def with_hooks(path, model, layers):
    photo = Image.open(path).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    pixels = (np.asarray(photo, np.float32) / 255 - np.float32(MEAN)) / np.float32(STD)
    results = {}

    def keep(name, module, args, output):
        results[name] = output[0].clone().numpy()

    with ExitStack() as hooks, torch.no_grad():
        for name in layers:
            hooks.enter_context(
                model.get_submodule(name).register_forward_hook(partial(keep, name))
            )
        model(torch.from_numpy(pixels).permute(2, 0, 1).contiguous()[None])
    return results


def with_rgbconv(path, model, layers):
    options = {"resize": (SIDE, SIDE), "mean": MEAN, "std": STD}
    return rgbconv.feature_maps(path, network=model, layer=layers, **options)


def modules(bench):
    header(*RACE_COLUMNS, "rgbconv's first call")
    path = bench.jpeg((480, 640))
    for name, model, layers in models():
        job = (path, model.eval(), layers)
        theirs = with_hooks(*job)
        start = time.perf_counter()
        ours = with_rgbconv(*job)
        first_call = time.perf_counter() - start
        for layer, values in theirs.items():
            require(abs(ours[layer] - values).max() <= 1e-3 * abs(values).max(), f"{name} {layer}")
        summary = torchinfo.summary(model, (1, 3, SIDE, SIDE), verbose=0)
        require(rgbconv.shapes(model).total_params == summary.total_params, f"{name}'s parameters")
        contenders = {"rgbconv": partial(with_rgbconv, *job), "hooks": partial(with_hooks, *job)}
        race_row(name, bench.race(contenders, 5 * bench.rounds), milliseconds(first_call))
