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
from typing import Any, Generic

from rgbconv_cli import tuning
from rgbconv_cli.errors import InputError
from rgbconv_cli.job import Job, Outcome, Task
from rgbconv_cli.spelling import spell

# Forking spares each worker the imports, but is safe only on Linux.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"

# Handing a file to a worker costs a tenth of a thumbnail's time. So quick files travel together,
# in a parcel that should take about this long.
_PARCEL_SECONDS = 0.02
_LARGEST_PARCEL = 16
_PARCELS_PER_WORKER = 2  # One is worked on while the next waits ready.
# Windows waits for at most 63 handles at once, of which Python takes one or two.
_MOST_WORKERS = 61 if sys.platform == "win32" else sys.maxsize

Parcel = list[Task]
Pipe = Any  # Our end of the connection to a worker. Its class differs between systems.


def in_threads(job: Job[Outcome], tasks: Iterator[Task], count: int) -> Iterator[list[Outcome]]:
    """Run the job on threads. The Python API must not fork its caller's process."""
    from concurrent import futures

    pool = futures.ThreadPoolExecutor(count)
    try:
        running = [pool.submit(job, task) for task in islice(tasks, 2 * count)]
        while running:
            finished, _ = futures.wait(running, return_when=futures.FIRST_COMPLETED)
            # A set has no order, so the finished tasks are taken in the order of their inputs.
            done = [future for future in running if future in finished]
            running = [future for future in running if future not in finished]
            running += [pool.submit(job, task) for task in islice(tasks, len(done))]
            yield from (future.result() for future in done)
    finally:
        pool.shutdown(cancel_futures=True)


def in_processes(job: Job[Outcome], tasks: Iterator[Task], count: int) -> Iterator[list[Outcome]]:
    """Run the job in processes, so that a crash fails the file at hand and no other."""
    pool = _WorkerPool(job, tasks, min(count, _MOST_WORKERS))
    try:
        yield from pool.outcomes()
    finally:
        pool.kill()


class _WorkerPool(Generic[Outcome]):
    """Each worker has its own queue. In the standard pools, one death breaks or hangs them all."""

    def __init__(self, job: Job[Outcome], tasks: Iterator[Task], size: int) -> None:
        self.job, self.tasks, self.size = job, tasks, size
        self.context: Any = multiprocessing.get_context(START_METHOD)
        self.processes: dict[Pipe, Any] = {}
        self.queues: dict[Pipe, deque[Parcel]] = {}
        self.start_time, self.tasks_done = time.monotonic(), 0

    def outcomes(self) -> Iterator[list[Outcome]]:
        for task in islice(self.tasks, self.size):
            self._start_worker([[task]])
        while busy := [pipe for pipe, queue in self.queues.items() if queue]:
            ready: list[Pipe] = wait(busy)
            for pipe in ready:
                parcel = self.queues[pipe].popleft()
                try:
                    finished = pipe.recv()
                except (EOFError, OSError):
                    pipe, finished = self._replace_dead_worker(pipe, parcel)
                self.tasks_done += len(finished)
                self._top_up(pipe)
                yield from finished

    def kill(self) -> None:
        for process in self.processes.values():
            process.kill()
        for process in self.processes.values():
            process.join()

    def _start_worker(self, parcels: Iterable[Parcel]) -> Pipe:
        ours, theirs = self.context.Pipe()
        inherited = [ours, *self.processes] if START_METHOD == "fork" else []
        process = self.context.Process(
            target=_serve, args=(self.job, theirs, inherited), daemon=True
        )
        process.start()
        self.processes[ours], self.queues[ours] = process, deque()
        theirs.close()
        for parcel in parcels:
            self._send(ours, parcel)
        return ours

    def _replace_dead_worker(self, pipe: Pipe, parcel: Parcel) -> tuple[Pipe, list[list[Outcome]]]:
        """Start a new worker, and return it with the outcomes that the death has settled."""
        process, waiting = self.processes.pop(pipe), self.queues.pop(pipe)
        pipe.close()
        process.join()
        if len(parcel) > 1:  # Only running each task alone shows which one killed the worker.
            return self._start_worker([*([task] for task in parcel), *waiting]), []
        code = process.exitcode
        cause = f"signal {-code}" if code < 0 else f"status {code}"
        death = InputError(
            f"the worker process died on it ({cause})",
            f"If memory ran out, use fewer {spell('jobs')}.",
        )
        return self._start_worker(waiting), [self.job.failures(parcel[0].source.name, death)]

    def _top_up(self, pipe: Pipe) -> None:
        """Queue more work behind small files. Nothing waits behind a large one."""
        queue = self.queues[pipe]
        seconds = max(time.monotonic() - self.start_time, _PARCEL_SECONDS)
        tasks_per_second = self.tasks_done / self.size / seconds
        parcel_size = min(tasks_per_second * _PARCEL_SECONDS, _LARGEST_PARCEL)
        while len(queue) < _PARCELS_PER_WORKER and (not queue or queue[-1][-1].is_small):
            if not (parcel := self._next_parcel(parcel_size)):
                return
            self._send(pipe, parcel)

    def _next_parcel(self, size: float) -> Parcel:
        parcel = []
        for task in self.tasks:
            parcel.append(task)
            if len(parcel) >= size or not task.is_small:
                break
        return parcel

    def _send(self, pipe: Pipe, parcel: Parcel) -> None:
        self.queues[pipe].append(parcel)
        with suppress(OSError):  # A dead worker shows up as the end of its pipe.
            pipe.send(parcel)


def _serve(job: Job[Any], pipe: Pipe, inherited: list[Pipe]) -> None:
    """Work on parcels in a worker process, until the parent closes the pipe or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for other in inherited:
        other.close()  # Otherwise the pipe would stay open after the parent's death.
    tuning.start_worker()
    with suppress(EOFError, OSError):
        while True:
            pipe.send([job(task) for task in pipe.recv()])
