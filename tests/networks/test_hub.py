"""Addresses on the Hugging Face Hub. Unless a test is marked, the hub is a stand-in."""

import hashlib
import os
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import rgbconv_cli as api
from rgbconv_cli.networks.configs.files import read_config
from rgbconv_cli.networks.hub import parse_address

from graphs import Graph, normal
from support import PHOTO, save_json

IMAGE = normal(3, 8, 8)
SNAPSHOT = Path("cache/models--a--b/snapshots/0123")


@pytest.fixture
def hub(monkeypatch):
    """Serve the folder `remote` into a cache with shared blobs. Return the revisions asked for."""
    if os.name == "nt":
        pytest.skip("the cache's links need privileges on Windows")
    revisions = []

    def link(path, target):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(os.path.relpath(target, path.parent))

    def snapshot_download(repo, revision, allow_patterns, **_):
        revisions.append(revision)
        for file in filter(Path.is_file, Path("remote").rglob("*")):
            name = file.relative_to("remote").as_posix()
            is_wanted = any(fnmatch(name, pattern) for pattern in allow_patterns)
            if is_wanted and not (SNAPSHOT / name).exists():
                digest = hashlib.sha256(file.read_bytes()).hexdigest()
                shared = Path("cache/blobs", digest[:2], digest)
                shared.parent.mkdir(parents=True, exist_ok=True)
                shared.write_bytes(file.read_bytes())
                link(Path("cache/models--a--b/blobs", digest), shared)
                link(SNAPSHOT / name, Path("cache/models--a--b/blobs", digest))
        return str(SNAPSHOT)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    return revisions


def publish(file, location):
    graph = Graph([1, 3, 8, 8])
    graph.add("Conv", normal(8, 3, 3, 3), normal(8))
    path = Path("remote", file)
    (path.parent / location).parent.mkdir(parents=True)
    onnx.save(graph.model(), path, save_as_external_data=True, size_threshold=0, location=location)
    return graph


@pytest.mark.parametrize(
    ("address", "file", "location"),
    [
        ("hf://a/b@v2", "model.onnx", "model.onnx.data"),
        ("hf://models/a/b@v2", "onnx/model.onnx", "model.onnx_data_1"),
        ("hf://a/b@v2/small/net.onnx", "small/net.onnx", "parts/weights.bin"),
    ],
)
def test_external_data_in_a_cache_with_shared_blobs(hub, address, file, location):
    expected = publish(file, location).run(IMAGE)
    assert_allclose(api.feature_maps(IMAGE, network=address), expected, atol=1e-5)
    assert set(hub) == {"v2"}
    assert_allclose(api.feature_maps(IMAGE, network=str(SNAPSHOT / file)), expected, atol=1e-5)


def test_a_link_out_of_the_cache_is_not_followed(hub):
    publish("model.onnx", "data")
    api.load_network("hf://a/b")
    (SNAPSHOT / "data").unlink()
    (SNAPSHOT / "data").symlink_to(Path("remote/data").resolve())
    with pytest.raises(api.UsageError, match="outside its folder"):
        api.load_network("hf://a/b")


@pytest.mark.parametrize(
    ("address", "parts"),
    [
        ("hf://timm/resnet18.a1_in1k@main", ("timm/resnet18.a1_in1k", "main", None)),
        ("hf://models/timm/resnet18", ("timm/resnet18", None, None)),
        ("hf://a/b@refs/pr/3/onnx/m.onnx", ("a/b", "refs/pr/3", "onnx/m.onnx")),
        ("hf://a/b@my%2Fbranch/m@2.onnx", ("a/b", "my/branch", "m@2.onnx")),
    ],
)
def test_addresses(address, parts):
    assert parse_address(address) == parts
    if hasattr(huggingface_hub, "parse_hf_uri"):
        theirs = huggingface_hub.parse_hf_uri(address)
        assert (theirs.id, theirs.revision, theirs.path_in_repo or None) == parts


@pytest.mark.parametrize("address", ["hf://a", "hf://models/a", "hf://a/b@", "hf://datasets/a/b"])
def test_an_address_of_no_model(address):
    with pytest.raises(api.UsageError, match=address):
        parse_address(address)


RESNET18 = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}


@pytest.mark.parametrize(
    ("settings", "architecture"),
    [
        ({"depths": [3, 4, 6, 3]}, "resnet50"),
        (RESNET18, "resnet18"),
        ({"depths": [3, 4, 23, 3]}, "a ResNet with depths [3, 4, 23, 3]"),
        ({"downsample_in_bottleneck": True}, "a ResNet with downsample_in_bottleneck True"),
    ],
)
def test_which_resnet_a_config_of_transformers_describes(settings, architecture):
    save_json("config.json", {"model_type": "resnet"} | settings)
    assert read_config("model.safetensors").architecture == architecture


@pytest.mark.download
@pytest.mark.parametrize(
    "address",
    [
        "hf://timm/resnet18.a1_in1k@main",
        "hf://models/timm/resnet18.a1_in1k",
        "hf://microsoft/resnet-50",
    ],
)
def test_a_published_resnet_sees_the_cat(address):
    (result,) = api.apply(PHOTO, network=address)
    assert result.top[0].label.split(",")[0] in ("Egyptian cat", "tabby", "tiger cat")
    assert np.argmax(result.values) == result.top[0].index
