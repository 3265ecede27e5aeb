"""Running an operation by another framework's conventions, without changing the module."""

from collections.abc import Callable
from inspect import signature
from math import inf
from typing import Any

import torch
from torch.nn import functional

from rgbconv_cli.planning.geometry import Window

Function = Callable[..., torch.Tensor]

# Where PyTorch's functions take these arguments.
_EPS_POSITION = 7
_CONV_PADDING_POSITION = 4
_COUNT_INCLUDE_PAD_POSITION = 5


def batch_norm_with_eps(eps: float, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call a batch norm with another eps."""
    return _call_with(function, args, kwargs, _EPS_POSITION, "eps", eps)


def batch_norm_in_training(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call a batch norm with the batch's statistics. The module's running ones stay as they are."""
    if function is not functional.batch_norm:
        return function(*args, **kwargs)
    arguments = signature(function).bind(*args, **kwargs).arguments
    return function(**arguments | {"running_mean": None, "running_var": None, "training": True})


def padded_same(window: Window, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call a convolution or a pool with the padding of TensorFlow's `same`."""
    x, *other_args = args
    sides = window.place(tuple(x.shape[-2:])).sides
    amounts = (sides.left, sides.right, sides.top, sides.bottom)
    is_max_pool = function.__name__.startswith("max_pool")
    padded = functional.pad(x, amounts, value=-inf if is_max_pool else 0)
    if function.__name__ == "conv2d":
        args = (padded, *other_args)
        return _call_with(function, args, kwargs, _CONV_PADDING_POSITION, "padding", 0)
    if is_max_pool:
        return functional.max_pool2d(padded, window.size, window.stride, 0, window.dilation)
    means = functional.avg_pool2d(padded, window.size, window.stride)
    counts_padding = kwargs.get("count_include_pad", True)
    if len(args) > _COUNT_INCLUDE_PAD_POSITION:
        counts_padding = args[_COUNT_INCLUDE_PAD_POSITION]
    if counts_padding:
        return means
    is_inside = functional.pad(torch.ones_like(x), amounts)
    return means / functional.avg_pool2d(is_inside, window.size, window.stride)


def _call_with(
    function: Function,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    position: int,
    name: str,
    value: object,
) -> Any:
    """Call a function with one argument replaced, whether it was given by position or by name."""
    if position < len(args):
        return function(*args[:position], value, *args[position + 1 :], **kwargs)
    return function(*args, **(kwargs | {name: value}))
