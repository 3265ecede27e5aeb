"""Spreading pieces of one job over threads, with BLAS held to one thread under them."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")

# Past this, threads mostly queue for the interpreter lock.
MOST_THREADS = 8
_CONTAINER_QUOTA = "/sys/fs/cgroup/cpu.max"


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _quota(_CONTAINER_QUOTA))


@cache
def _quota(path: str) -> int:
    """A container sees all the host's cores, but may use only so much of their time."""
    try:
        with open(path) as file:
            allowed, period = map(int, file.read().split())
    except (OSError, ValueError):  # No such file, or "max".
        return sys.maxsize
    return -(-allowed // period)


def for_each(
    work: Callable[[Piece], Outcome],
    pieces: Sequence[Piece],
    threads: int,
    then: Callable[[Piece, Outcome], object] | None = None,
) -> None:
    """Run `work` on every piece. `then` gets the outcomes one at a time, in the pieces' order."""
    waiting = iter(range(len(pieces)))
    finished: dict[int, Outcome] = {}
    failures: list[BaseException] = []
    turn = threading.Lock()
    handed_on = 0

    def drain() -> None:
        nonlocal handed_on
        try:
            while not failures and (index := next(waiting, None)) is not None:
                outcome = work(pieces[index])
                if then:
                    with turn:
                        finished[index] = outcome
                        while handed_on in finished:
                            then(pieces[handed_on], finished.pop(handed_on))
                            handed_on += 1
        except BaseException as failure:
            failures.append(failure)

    with _single_threaded_blas():
        helpers = [_Helper.start(drain) for _ in range(min(threads, len(pieces), MOST_THREADS) - 1)]
        drain()
        for done in helpers:
            done.acquire()
    if failures:
        raise failures[0]


class _Helper:
    """A thread that outlives its job, so that its scratch memory stays mapped and warm.

    `concurrent.futures` would do, but costs 10 ms to import and twice as much per hand-over.
    """

    idle: "list[_Helper]" = []  # noqa: RUF012

    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[Callable[[], None], threading.Lock]] = SimpleQueue()
        threading.Thread(target=self._serve, name="rgbconv", daemon=True).start()

    @classmethod
    def start(cls, job: Callable[[], None]) -> threading.Lock:
        """Returns a lock that is released when the job is done."""
        try:
            helper = cls.idle.pop()
        except IndexError:
            helper = cls()
        done = threading.Lock()
        done.acquire()
        helper.jobs.put((job, done))
        return done

    def _serve(self) -> None:
        while True:
            job, done = self.jobs.get()
            job()
            del job  # It holds the caller's arrays.
            self.idle.append(self)
            done.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_Helper.idle.clear)

_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _single_threaded_blas() -> Iterator[None]:
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1":  # The command sets this before NumPy loads.
        yield
        return
    # The setting belongs to the process: the first caller in makes it, the last one out undoes it.
    with _blas_lock:
        _blas_limits.append(None if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            if limit := _blas_limits.pop():
                limit.restore_original_limits()
