"""Spreading the tasks of one job over threads.

NumPy multiplies matrices with a BLAS library, which has threads of its own. If each of our threads
started more of those, they would fight for the cores. So BLAS is held to one thread while ours run.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

from rgbconv_cli import tuning

Argument = TypeVar("Argument")
Outcome = TypeVar("Outcome")

# With more threads than this, they mostly wait for Python's interpreter lock.
MOST_THREADS = 8


def for_each(
    work: Callable[[Argument], Outcome],
    tasks: Sequence[Argument],
    threads: int,
    then: Callable[[Argument, Outcome], object] | None = None,
) -> None:
    """Run `work` on every task. `then` gets the outcomes one at a time, in the tasks' order."""
    with one_blas_thread():
        if threads > 1 and len(tasks) > 1:
            _share_among_threads(work, tasks, min(threads, len(tasks), MOST_THREADS), then)
            return
        for task in tasks:
            outcome = work(task)
            if then:
                then(task, outcome)


def _share_among_threads(
    work: Callable[[Argument], Outcome],
    tasks: Sequence[Argument],
    threads: int,
    then: Callable[[Argument, Outcome], object] | None,
) -> None:
    """Let this thread and some helper threads take tasks until none is left or one has failed."""
    waiting = iter(range(len(tasks)))
    outcomes: dict[int, Outcome] = {}  # Those that wait for an earlier task to finish.
    outcomes_lock = threading.Lock()
    next_to_deliver = 0
    failures: list[BaseException] = []

    def take_tasks() -> None:
        nonlocal next_to_deliver
        try:
            while not failures and (index := next(waiting, None)) is not None:
                with one_blas_thread():
                    outcome = work(tasks[index])
                if then:
                    with outcomes_lock:
                        outcomes[index] = outcome
                        while next_to_deliver in outcomes:
                            then(tasks[next_to_deliver], outcomes.pop(next_to_deliver))
                            next_to_deliver += 1
        except BaseException as failure:
            failures.append(failure)

    busy_locks = [_HelperThread.start(take_tasks) for _ in range(threads - 1)]
    take_tasks()
    for busy in busy_locks:
        busy.acquire()
    if failures:
        raise failures[0]


class _HelperThread:
    """A thread that stays for the next job, so that its scratch memory can be used again.

    `concurrent.futures` could do this, but it takes 10 ms to import and twice as long for each job.
    """

    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[Callable[[], None], threading.Lock]] = SimpleQueue()
        threading.Thread(target=self._serve, name="rgbconv", daemon=True).start()

    @classmethod
    def start(cls, job: Callable[[], None]) -> threading.Lock:
        """Start a job on an idle thread, and return a lock that is held until the job is done."""
        try:
            helper = _idle_helpers.pop()
        except IndexError:
            helper = cls()
        busy = threading.Lock()
        busy.acquire()
        helper.jobs.put((job, busy))
        return busy

    def _serve(self) -> None:
        while True:
            job, busy = self.jobs.get()
            job()
            del job  # It would keep the caller's arrays in memory.
            _idle_helpers.append(self)
            busy.release()


_idle_helpers: list[_HelperThread] = []
_blas_lock = threading.Lock()
_blas_limits: list[Any] = []  # The limits that are in force now.


def one_blas_thread() -> AbstractContextManager[None]:
    """Hold BLAS to one thread inside a `with` block, and then leave it as it was.

    Every thread that computes must enter this, because MKL and OpenMP have a limit for each thread.
    Other libraries have one for the process, and only the thread that lowered it puts it back.
    """
    return nullcontext() if _blas_started_with_one_thread() else _lowered_blas_limit()


@cache
def _blas_started_with_one_thread() -> bool:
    """True under the command, which arranges that before NumPy is loaded."""
    return tuning.libraries_run_one_thread()


@cache
def _blas_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _lowered_blas_limit() -> Iterator[None]:
    limit = None
    with _blas_lock:
        blas = _blas_controller()
        if any(library.num_threads != 1 for library in blas.lib_controllers):
            limit = blas.limit(limits=1).__enter__()
            _blas_limits.append(limit)
    try:
        yield
    finally:
        if limit:
            with _blas_lock:
                _blas_limits.remove(limit)
                limit.__exit__(None, None, None)


def _reset_after_fork() -> None:
    """Forget the helper threads and lift their limits, because a forked child has no threads."""
    _idle_helpers.clear()
    while _blas_limits:
        _blas_limits.pop().__exit__(None, None, None)
    _blas_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_blas_lock.acquire,
        after_in_parent=_blas_lock.release,
        after_in_child=_reset_after_fork,
    )
