"""ResNet-18 with its published weights, against PyTorch and ONNX Runtime."""

import json
import warnings

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download

from rgbconv_cli import feature_maps, load_network

from harness import HERE, RACE_COLUMNS, RGBCONV, command, header, peer, race_row, require
from peers.resnet_pytorch import load_model, load_photo


def resnet(bench):
    header(*RACE_COLUMNS)
    weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    photo, exported = str(HERE.parent / "samples/photo.jpg"), bench.folder / "resnet18.onnx"
    contenders = {
        "rgbconv": command(
            RGBCONV,
            "apply",
            photo,
            "--network",
            "resnet18",
            "--weights",
            weights,
            "--json",
            "--resize",
            "224x224",
            "--resample",
            "bicubic",
        ),
        "PyTorch": peer("resnet_pytorch.py", photo, weights),
    }
    ours, theirs = (json.loads(contender())["values"] for contender in contenders.values())
    require(np.allclose(ours, theirs, atol=1e-3, rtol=0), "the logits differ from PyTorch's")
    race_row("one photo, start to exit", bench.race(contenders))

    model, x = load_model(weights).requires_grad_(False), load_photo(photo)
    with warnings.catch_warnings(action="ignore"):
        axes = {"x": {0: "batch"}}
        torch.onnx.export(model, (x,), exported, input_names=["x"], dynamic_axes=axes, dynamo=False)
    session = onnxruntime.InferenceSession(exported)
    network = load_network("resnet18", weights)
    as_it_is = dict.fromkeys(
        ["mean", "std", "resize", "crop"], "none"
    )  # Already prepared, as for the peers.
    contenders = {
        "rgbconv": lambda: feature_maps(x.numpy(), network=network, **as_it_is),
        "ONNX Runtime": lambda: session.run(None, {"x": x.numpy()})[0],
        "PyTorch": lambda: model(x).numpy(),
    }
    for name, contender in contenders.items():
        require(np.allclose(contender().ravel(), theirs, atol=1e-3, rtol=0), f"{name}'s logits")
    race_row("forward pass, in NumPy", bench.race(contenders, 3 * bench.rounds))
    graph = load_network(exported)
    contenders["rgbconv"] = lambda: feature_maps(x.numpy(), network=graph)
    require(np.allclose(contenders["rgbconv"](), theirs, atol=1e-3, rtol=0), "the graph's logits")
    race_row("forward pass of its ONNX export", bench.race(contenders, 3 * bench.rounds))

    folder = bench.album(200)
    contenders = {
        "rgbconv": command(RGBCONV, "apply", folder, "--network", exported, "--json"),
        "ONNX Runtime": peer("classify_with_onnxruntime.py", folder, exported),
    }
    ours, theirs = (
        {line["input"]: line["values"] for line in map(json.loads, contender().splitlines())}
        for contender in contenders.values()
    )
    require(all(np.allclose(ours[it], theirs[it], atol=1e-3) for it in theirs), "a folder's logits")
    race_row("200 photos through that export, start to exit", bench.race(contenders, 3))
