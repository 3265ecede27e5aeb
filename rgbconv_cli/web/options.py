"""Options of `apply` as typed values: the request that they make, and the flags that show them.

Among these values, each kernel is a `NamedKernel`. So no file is read a second time.
"""

import os
from collections.abc import Callable
from typing import Any

from rgbconv_cli.kernels import library
from rgbconv_cli.options import commands
from rgbconv_cli.options.flags import as_arguments
from rgbconv_cli.options.request import Request, read_request
from rgbconv_cli.options.settings import Settings
from rgbconv_cli.web.kernels import NamedKernel
from rgbconv_cli.web.state import OptionValues

# These options are used up when a network is loaded.
LOADING_OPTIONS = ("weights", "same_padding", "eps")
_KERNEL_OPTIONS = ("kernel", "then")
_PATH_OPTIONS = ("network", "weights", "labels")
_EMPTY_REQUEST = read_request({})


def stated_values(request: Request) -> OptionValues:
    """Return the options of `apply` that a request states, in the order of `apply`'s help."""
    groups = [group for group in request if isinstance(group, Settings)]
    stated = {name: getattr(group, name) for group in groups for name in group.given}
    return {name: stated[name] for name in commands.APPLY if name in stated}


def without(values: OptionValues, *names: str) -> OptionValues:
    """Leave out the named options."""
    return {name: value for name, value in values.items() if name not in names}


def only(values: OptionValues, *names: str) -> OptionValues:
    """Keep just the named options."""
    return {name: value for name, value in values.items() if name in names}


def request_for(values: OptionValues) -> Request:
    """Make the request that `apply` would get, for a network that is loaded already."""
    with_specs = _with_each_kernel(values, lambda kernel: kernel.spec)
    if "kernel_size" in values and "kernel" in values:  # Only a formula can be given a size.
        with_specs["kernel"] = tuple(kernel.argument for kernel in values["kernel"])
    return _EMPTY_REQUEST.with_values(without(with_specs, *LOADING_OPTIONS))


def flags_for(values: OptionValues, *, for_any_folder: bool = False) -> list[str]:
    """Write options as the arguments of a command. For any folder, files get their full paths."""
    written = _with_each_kernel(
        values, lambda kernel: kernel.as_argument(for_any_folder=for_any_folder)
    )
    if for_any_folder:
        written |= {name: _full_path(path) for name, path in only(values, *_PATH_OPTIONS).items()}
    return as_arguments(written)


def option_text(name: str, value: object) -> str:
    """Write one option's value as it is typed after its flag, or into its control."""
    if isinstance(value, bool):  # The flag of a switch has no text after it.
        return str(value).lower()
    _, text = as_arguments({name: value})
    return text


def _with_each_kernel(values: OptionValues, convert: Callable[[NamedKernel], Any]) -> OptionValues:
    converted = dict(values)
    for name, steps in only(values, *_KERNEL_OPTIONS).items():
        converted[name] = tuple(
            convert(step) if isinstance(step, NamedKernel) else step for step in steps
        )
    return converted


def _full_path(argument: str) -> str:
    """Return the full path of a file or a folder. A built-in name or an address stays as it is."""
    if os.path.exists(argument):
        return os.path.abspath(argument)
    path = library.look_up(argument)
    return os.path.abspath(path) if path and not library.is_built_in(path) else argument
