import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from rgbconv_cli.cli.main import run

from support import Outcome

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # For the tests' own use of ONNX Runtime.

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def rgbconv(capsys):
    """Runs the command in this process."""

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture
def maps(rgbconv):
    """What `apply` computes, by way of a .npy file."""

    def call(*arguments):
        outcome = rgbconv("apply", *arguments, "-o", "result.npy", "--quiet")
        assert outcome.status == 0, outcome.err
        return np.load("result.npy")

    return call
