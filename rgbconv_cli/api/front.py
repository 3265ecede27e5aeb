"""What every function of the Python API does around its own work."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import ParamSpec, TypeVar

from rgbconv_cli.errors import UsageError
from rgbconv_cli.spelling import spelled_as

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def api_function(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Make a function's messages name Python arguments, and a wrong call a UsageError."""

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        try:
            with spelled_as("python"):
                return function(*args, **kwargs)
        except TypeError:
            try:
                signature(function).bind(*args, **kwargs)
            except TypeError as wrong_call:
                raise UsageError(f"{function.__name__}(): {wrong_call}") from None
            raise

    return call
