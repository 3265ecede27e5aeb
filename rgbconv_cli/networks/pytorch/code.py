"""Loading a model that the command line names as FILE.py:NAME or package.module:NAME."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from types import ModuleType

import torch
from torch import nn

from rgbconv_cli.errors import RgbconvError, UsageError, located, suggest
from rgbconv_cli.networks.pytorch.network import read_module
from rgbconv_cli.networks.pytorch.runner import cause_of
from rgbconv_cli.networks.pytorch.weights import load_weights, locate_weights
from rgbconv_cli.options.request import Request
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.spelling import spell


def read_code(reference: str, request: Request) -> Network:
    """Run the code that a reference names, and make a network of the module that it gives."""
    place, _, name = reference.rpartition(":")
    # The command holds other libraries to one thread, but PyTorch does all the work here.
    torch.set_num_threads(min(request.batching.jobs or usable_cores(), usable_cores()))
    torch.manual_seed(0)  # An untrained model then gives the same result each time.
    # What the code prints must not get into a result on stdout.
    with located(reference), redirect_stdout(sys.stderr):
        code = _import(place)
        model, was_made = _model_in(code, name)
    files = [path for path in [getattr(code, "__file__", None)] if path]
    notes = []
    weights = request.network.weights and locate_weights(request.network.weights)
    if weights:
        load_weights(model, weights)
        files.append(weights)
    elif was_made and next(model.parameters(), None) is not None:
        notes.append(f"without {spell('weights')}, the weights are those that {name}() sets up")
    network = read_module(model, request, weights)
    return replace(
        network,
        name=name.rpartition(".")[2],
        label=reference,
        files=(*network.files, *files),
        notes=(*network.notes, *notes),
    )


@contextmanager
def _users_code(action: str, fix: str = "") -> Iterator[None]:
    try:
        yield
    except RgbconvError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"{action} failed with {cause_of(error)}", fix) from None


def _import(place: str) -> ModuleType:
    """Import a file or a module. It finds its neighbours, as it does when Python runs it."""
    is_file = place.endswith(".py")
    if is_file and not os.path.isfile(place):
        raise UsageError(f"there is no file {place}", "Check the path.")
    folder = os.path.abspath(os.path.dirname(place) if is_file else "")
    if folder not in sys.path:
        sys.path.insert(0, folder)
    with _users_code(f"importing {place}"):
        if not is_file:
            return import_module(place)
        name = os.path.basename(place).removesuffix(".py")
        while name in sys.modules:  # It must not take the place of a module that is in use.
            name += "_"
        spec = spec_from_file_location(name, place)
        assert spec and spec.loader
        code = sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(code)
        return code


def _model_in(code: ModuleType, name: str) -> tuple[nn.Module, bool]:
    """Return the model of this name, and whether a function or a class had to make it."""
    try:
        found = attrgetter(name)(code)
    except AttributeError:
        names = [
            other
            for other, value in vars(code).items()
            if callable(value) and not other.startswith("_")
        ]
        raise UsageError(f"it defines no {name}", suggest(name, names)) from None
    if isinstance(found, nn.Module):
        return found, False
    if callable(found):
        fix = "If it needs arguments, name a function that calls it with them."
        with _users_code(f"calling {name}()", fix):
            found = found()
    if not isinstance(found, nn.Module):
        raise UsageError(
            f"{name} gives a {type(found).__name__}",
            "Name an nn.Module, or a function or a class that makes one.",
        )
    return found, True
