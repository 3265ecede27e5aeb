"""Running a job on many inputs at once, on this machine."""

import multiprocessing
import signal
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from multiprocessing.connection import wait
from typing import Any

from rgbconv_cli import tuning
from rgbconv_cli.batch.job import Job, Outcome, Task
from rgbconv_cli.errors import InputError

# Forking spares each worker the imports, but is safe only on Linux.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_QUEUED = 2
# Quick files travel together, since handing one over costs a tenth of a thumbnail's time.
_PARCEL_SECONDS = 0.02
_LARGEST_PARCEL = 16
# Windows waits for at most 63 handles at once, of which Python takes one or two.
_MOST_WORKERS = 61 if sys.platform == "win32" else sys.maxsize


def in_threads(job: Job[Outcome], tasks: Iterator[Task], count: int) -> Iterator[list[Outcome]]:
    """For the Python API, which must not fork its caller or ask for a `__main__` guard."""
    from concurrent import futures

    pool = futures.ThreadPoolExecutor(count)
    try:
        running = {pool.submit(job, task) for task in islice(tasks, 2 * count)}
        while running:
            done, running = futures.wait(running, return_when=futures.FIRST_COMPLETED)
            running |= {pool.submit(job, task) for task in islice(tasks, len(done))}
            yield from (future.result() for future in done)
    finally:
        pool.shutdown(cancel_futures=True)


def in_processes(job: Job[Outcome], tasks: Iterator[Task], count: int) -> Iterator[list[Outcome]]:
    """Each worker has its own queue, so that its death fails the file at hand and no other.

    The standard pools cannot do this: one death breaks the whole pool, or hangs it.
    """
    context: Any = multiprocessing.get_context(START_METHOD)
    processes: dict[Any, Any] = {}  # By our end of their pipe.
    queues: dict[Any, deque[list[Task]]] = {}
    count = min(count, _MOST_WORKERS)
    started, done = time.monotonic(), 0

    def start(parcels: Iterable[list[Task]]) -> Any:
        ours, theirs = context.Pipe()
        inherited = [ours, *processes] if context.get_start_method() == "fork" else []
        process = context.Process(target=_serve, args=(job, theirs, inherited), daemon=True)
        process.start()
        processes[ours], queues[ours] = process, deque()
        theirs.close()
        for parcel in parcels:
            send(ours, parcel)
        return ours

    def send(pipe: Any, parcel: list[Task]) -> None:
        queues[pipe].append(parcel)
        with suppress(OSError):  # A dead worker shows up as the end of its pipe.
            pipe.send(parcel)

    def top_up(pipe: Any) -> None:
        """Behind small files the next ones wait ready; behind a large one, nothing does."""
        queue = queues[pipe]
        size = _PARCEL_SECONDS * done / count / max(time.monotonic() - started, _PARCEL_SECONDS)
        while len(queue) < _QUEUED and (not queue or queue[-1][-1].is_small):
            if not (parcel := _take(tasks, min(size, _LARGEST_PARCEL))):
                return
            send(pipe, parcel)

    try:
        for first in islice(tasks, count):
            start([[first]])
        while busy := [pipe for pipe, queue in queues.items() if queue]:
            ready: list[Any] = wait(busy)
            for pipe in ready:
                parcel = queues[pipe].popleft()
                try:
                    finished = pipe.recv()
                except (EOFError, OSError):
                    death, waiting = _death(processes.pop(pipe)), queues.pop(pipe)
                    pipe.close()
                    # Of several, only running each alone shows which one did it.
                    finished = [] if len(parcel) > 1 else [job.failed(parcel[0].source.name, death)]
                    again = [] if finished else [[task] for task in parcel]
                    pipe = start([*again, *waiting])
                done += len(finished)
                top_up(pipe)
                yield from finished
    finally:
        for process in processes.values():
            process.kill()
        for process in processes.values():
            process.join()


def _take(tasks: Iterator[Task], most: float) -> list[Task]:
    parcel = []
    for task in tasks:
        parcel.append(task)
        if len(parcel) >= most or not task.is_small:
            break
    return parcel


def _death(process: Any) -> InputError:
    process.join()
    how = f"signal {-process.exitcode}" if process.exitcode < 0 else f"status {process.exitcode}"
    return InputError(
        f"the worker process died on it ({how})", "If memory ran out, use fewer --jobs."
    )


def _serve(job: Job[Any], pipe: Any, inherited: list[Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for other in inherited:
        other.close()  # Or the pipe would stay open after the parent's death.
    tuning.start_worker()
    with suppress(EOFError, OSError):
        while True:
            pipe.send(list(map(job, pipe.recv())))
