"""Spreading pieces of one job over threads."""

import os
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import TypeVar

from rgbconv_cli.parallel.blas import one_blas_thread

Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")

# Past this, threads mostly queue for the interpreter lock.
MOST_THREADS = 8


def for_each(
    work: Callable[[Piece], Outcome],
    pieces: Sequence[Piece],
    threads: int,
    then: Callable[[Piece, Outcome], object] | None = None,
) -> None:
    """Run `work` on every piece. `then` gets the outcomes one at a time, in the pieces' order."""
    if threads == 1 or len(pieces) == 1:
        with one_blas_thread():
            for piece in pieces:
                outcome = work(piece)
                if then:
                    then(piece, outcome)
        return
    waiting = iter(range(len(pieces)))
    finished: dict[int, Outcome] = {}
    failures: list[BaseException] = []
    turn = threading.Lock()
    handed_on = 0

    def drain() -> None:
        nonlocal handed_on
        try:
            while not failures and (index := next(waiting, None)) is not None:
                with one_blas_thread():
                    outcome = work(pieces[index])
                if then:
                    with turn:
                        finished[index] = outcome
                        while handed_on in finished:
                            then(pieces[handed_on], finished.pop(handed_on))
                            handed_on += 1
        except BaseException as failure:
            failures.append(failure)

    with one_blas_thread():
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
