"""Running a job on many inputs at once, on this machine."""

import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from multiprocessing.connection import wait
from typing import Any

from rgbconv_cli import tuning
from rgbconv_cli.batch.job import ImageJob, Task
from rgbconv_cli.batch.result import Result
from rgbconv_cli.errors import InputError

# Forking spares each worker the imports, but is safe only on Linux.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_QUEUED = 2
# Windows waits for at most 63 handles at once, of which Python takes one or two.
_MOST_WORKERS = 61 if sys.platform == "win32" else sys.maxsize


def in_threads(job: ImageJob, tasks: Iterator[Task], count: int) -> Iterator[list[Result]]:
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


def in_processes(job: ImageJob, tasks: Iterator[Task], count: int) -> Iterator[list[Result]]:
    """Each worker has its own queue, so that its death fails the file at hand and no other.

    The standard pools cannot do this: one death breaks the whole pool, or hangs it.
    """
    context: Any = multiprocessing.get_context(START_METHOD)
    processes: dict[Any, Any] = {}  # By our end of their pipe.
    queues: dict[Any, deque[Task]] = {}

    def start(inherited_tasks: Iterable[Task]) -> Any:
        ours, theirs = context.Pipe()
        inherited = [ours, *processes] if context.get_start_method() == "fork" else []
        process = context.Process(target=_serve, args=(job, theirs, inherited), daemon=True)
        process.start()
        processes[ours], queues[ours] = process, deque()
        theirs.close()
        for task in inherited_tasks:
            send(ours, task)
        return ours

    def send(pipe: Any, task: Task) -> None:
        queues[pipe].append(task)
        with suppress(OSError):  # A dead worker shows up as the end of its pipe.
            pipe.send(task)

    def top_up(pipe: Any) -> None:
        """Behind small files the next ones wait ready; behind a large one, nothing does."""
        queue = queues[pipe]
        while (
            len(queue) < _QUEUED
            and (not queue or queue[-1].is_small)
            and (task := next(tasks, None))
        ):
            send(pipe, task)

    try:
        for first in islice(tasks, min(count, _MOST_WORKERS)):
            start([first])
        while busy := [pipe for pipe, queue in queues.items() if queue]:
            ready: list[Any] = wait(busy)
            for pipe in ready:
                task = queues[pipe].popleft()
                try:
                    results = pipe.recv()
                except (EOFError, OSError):
                    results = job.failed(task.source.name, _death(processes.pop(pipe)))
                    pipe.close()
                    pipe = start(queues.pop(pipe))
                top_up(pipe)
                yield results
    finally:
        for process in processes.values():
            process.kill()
        for process in processes.values():
            process.join()


def _death(process: Any) -> InputError:
    process.join()
    how = f"signal {-process.exitcode}" if process.exitcode < 0 else f"status {process.exitcode}"
    return InputError(
        f"the worker process died on it ({how})", "If memory ran out, use fewer --jobs."
    )


def _serve(job: ImageJob, pipe: Any, inherited: list[Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for other in inherited:
        other.close()  # Or the pipe would stay open after the parent's death.
    tuning.start_worker()
    with suppress(EOFError, OSError):
        while True:
            pipe.send(job(pipe.recv()))
