"""Running the command, and making small inputs."""

import ctypes
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "samples"
RELEASES = sorted(ROOT.glob("tests/data/release-*"))
PHOTO = str(SAMPLES / "photo.jpg")
COMMAND = [sys.executable, "-m", "rgbconv_cli"]
UNDER_WINE = os.name == "nt" and hasattr(ctypes.cdll.ntdll, "wine_get_version")


def rust_module(name):
    if UNDER_WINE:
        pytest.skip("Wine 8 cannot load extensions written in Rust", allow_module_level=True)
    return importlib.import_module(name)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def record(self):
        (only,) = self.records
        return only


def in_new_process(*arguments, **settings):
    """For what only a real process shows: pipes, signals and fresh imports."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, timeout=120, **settings
    )


def save_image(path, pixels, **settings):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path, **settings)
    return str(path)


def save_json(path, document):
    Path(path).write_text(json.dumps(document, default=np.ndarray.tolist), encoding="utf-8")
    return str(path)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def read_pixels(path):
    with Image.open(path) as image:
        return np.array(image)
