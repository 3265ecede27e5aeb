"""Recognising a model that comes as Python code, without importing PyTorch."""

import os
import re
import sys
from importlib.util import find_spec

from rgbconv_cli.errors import UsageError
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.spelling import spell

_DOTTED_NAME = r"[^\W\d]\w*(\.[^\W\d]\w*)*"
# Layers that are written as text end in a bracket, and an address on the hub has slashes.
_REFERENCE = rf"(.+\.py|{_DOTTED_NAME}):{_DOTTED_NAME}"


def is_module(value: object) -> bool:
    """Tell whether a value is a `torch.nn.Module`. It cannot be one unless PyTorch is loaded."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


def names_code(name: str) -> bool:
    """Tell whether a network's name is Python code, as FILE.py:NAME or package.module:NAME.

    >>> names_code("models/net.py:Net"), names_code("timm.models:resnet18"), names_code("net.onnx")
    (True, True, False)
    """
    if name.endswith(".py"):
        return True
    has_drive = bool(os.path.splitdrive(name)[0])  # As in C:model.onnx, on Windows.
    is_other_file = os.path.exists(name) or (has_drive and ".py:" not in name)
    return bool(re.fullmatch(_REFERENCE, name)) and not is_other_file


def read_named_code(reference: str, request: Request) -> Network:
    """Run the code that a network's name stands for, if the user has typed it as a command."""
    if not request.network.may_run_code:
        raise UsageError(
            f"{reference} names Python code, which only the command line may do",
            f"In Python, pass the module itself as {spell('network')}.",
        )
    if reference.endswith(".py"):
        raise UsageError(
            f"{reference} may hold several models", f"Add the model's name, as in {reference}:Net."
        )
    if not find_spec("torch"):
        raise UsageError(
            f"{reference} names a PyTorch model, but PyTorch is not installed beside rgbconv",
            "Install rgbconv in the model's own environment.",
        )
    from rgbconv_cli.networks.pytorch.code import read_code

    return read_code(reference, request)
