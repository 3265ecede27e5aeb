"""Running a job on a Dask cluster whose workers see the same files."""

import logging
import queue
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import islice
from typing import Any

from rgbconv_cli.batch import shared_job
from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.job import Job, Outcome, Task
from rgbconv_cli.spelling import spell

_CONNECT_SECONDS = 3
_FIRST_WORKER_SECONDS = 10
_NO_WORKER_SECONDS = 60  # Time for a nanny or an autoscaler to bring one back.
_FETCH_SECONDS = 10
_TASKS_PER_THREAD = 4


def on_cluster(job: Job[Outcome], tasks: Iterator[Task], address: str) -> Iterator[list[Outcome]]:
    """Yield each input's outcomes as the cluster finishes it."""
    with _connect(address) as client:
        from distributed.client import ClosedClientError

        try:
            with shared_job.shared(client, job) as job_name:
                suspects = []
                for task, results in _feed(client, job_name, tasks, address, alone=False):
                    if results:
                        yield results
                    else:
                        suspects.append(task)
                # Dask blames a death on every task that the worker held, so each now runs alone.
                died = InputError(
                    "several workers died on it", "If memory ran out, give them more."
                )
                for task, results in _feed(client, job_name, iter(suspects), address, alone=True):
                    yield results or job.failures(task.source.name, died)
        except (OSError, CancelledError, ClosedClientError):
            raise InputError(
                f"lost the scheduler at {address}",
                f"Restart it, and resume with {spell('skip_existing', True)}.",
            ) from None


def _feed(
    client: Any, job_name: str, tasks: Iterator[Task], address: str, *, alone: bool
) -> Iterator[tuple[Task, list[Any] | None]]:
    """Yield each task as it ends, with its results, or with None if Dask gave it up.

    With `alone`, only one task runs at a time.
    """
    from distributed import KilledWorker

    running: dict[Any, Task] = {}
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    deadline_for_workers = time.monotonic() + (
        _NO_WORKER_SECONDS if alone else _FIRST_WORKER_SECONDS
    )
    threads = 0
    next_count = 0.0  # When to count the workers' threads again.
    while True:
        if time.monotonic() >= next_count:
            threads, next_count = _count_threads(client), time.monotonic() + 1
            if threads:
                deadline_for_workers = time.monotonic() + _NO_WORKER_SECONDS
            elif time.monotonic() > deadline_for_workers:
                raise InputError(
                    f"the scheduler at {address} has no workers",
                    f"Run `dask worker {address}`, and resume with {spell('skip_existing', True)}.",
                )
        room = (1 if alone else _TASKS_PER_THREAD * max(threads, 1)) - len(running)
        for task in islice(tasks, max(room, 0)):
            future = shared_job.submit(client, job_name, task)
            running[future] = task
            future.add_done_callback(finished.put)
        if not running:
            return
        try:
            future = finished.get(timeout=1)
            results = future.result(timeout=_FETCH_SECONDS)
        except queue.Empty:
            continue
        except TimeoutError:  # Its worker died with the result, which is being made again.
            future.add_done_callback(finished.put)
            continue
        except (OSError, CancelledError):
            raise
        except KilledWorker:
            results = None
        except Exception as error:  # A file's own faults come back as results.
            raise InputError(
                f"the cluster cannot run the job ({type(error).__name__}: {error})",
                "The scheduler and every worker need this same rgbconv.",
            ) from None
        deadline_for_workers = time.monotonic() + _NO_WORKER_SECONDS
        yield running.pop(future), results


def _connect(address: str) -> Any:
    try:
        with _logging_kept():
            from distributed import Client
    except ImportError:
        raise UsageError(
            f"{spell('scheduler')} needs the cluster extra", "Add it with: pip install distributed"
        ) from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError):
        raise UsageError(
            f"no Dask scheduler answers at {address}",
            "Start one with `dask scheduler`, and give its address as tcp://HOST:PORT.",
        ) from None


@contextmanager
def _logging_kept() -> Iterator[None]:
    """Put these loggers back as they were. Importing Dask sets them up its own way."""
    names = ("distributed", "distributed.client", "tornado", "tornado.application", "bokeh")
    loggers = list(map(logging.getLogger, names))
    before = [(logger.level, logger.handlers[:], logger.propagate) for logger in loggers]
    try:
        yield
    finally:
        for logger, (level, handlers, propagate) in zip(loggers, before, strict=True):
            logger.setLevel(level)
            logger.handlers, logger.propagate = handlers, propagate


def _count_threads(client: Any) -> int:
    if client.status != "running":
        raise ConnectionError
    return int(sum(client.nthreads().values()))
