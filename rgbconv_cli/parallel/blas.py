"""Holding BLAS to one thread under each of ours, and leaving it as it was."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from rgbconv_cli import tuning

_lock = threading.Lock()
_limits: list[Any] = []  # Those in force.


@cache
def _controller() -> Any:
    if tuning.libraries_run_one_thread():
        return None
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Every thread that computes must enter this: in MKL and under OpenMP, each has its own limit.

    Elsewhere there is one for the process, and only the thread that lowered it puts it back.
    """
    limit = None
    with _lock:
        blas = _controller()
        if blas and any(library.num_threads != 1 for library in blas.lib_controllers):
            limit = blas.limit(limits=1).__enter__()
            _limits.append(limit)
    try:
        yield
    finally:
        if limit:
            with _lock:
                _limits.remove(limit)
                limit.__exit__(None, None, None)


def _start_child() -> None:
    """The threads that would have lifted the limits did not come along."""
    while _limits:
        with _limits.pop():
            pass
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_start_child
    )
