"""Running a job on a Dask cluster whose workers see the same files."""

import logging
import pickle
import queue
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from itertools import islice
from typing import Any

from rgbconv_cli.batch.job import ImageJob, Result, Task
from rgbconv_cli.errors import InputError, UsageError

_CONNECT_SECONDS = 3
_FIRST_WORKER_SECONDS = 10
_NO_WORKER_SECONDS = 60  # Time for a nanny or an autoscaler to bring one back.
_FETCH_SECONDS = 10
_TASKS_PER_THREAD = 4


def on_cluster(job: ImageJob, tasks: Iterator[Task], address: str) -> Iterator[list[Result]]:
    with _connect(address) as client:
        from distributed.client import ClosedClientError

        try:
            yield from _feed(client, job, tasks, address)
        except (OSError, CancelledError, ClosedClientError):
            raise InputError(
                f"lost the scheduler at {address}", "Restart it, and resume with --skip-existing."
            ) from None


def _feed(
    client: Any, job: ImageJob, tasks: Iterator[Task], address: str
) -> Iterator[list[Result]]:
    # As a task, unlike scattered data, the job can be made again after its worker dies.
    with warnings.catch_warnings(action="ignore"):  # Trained weights make a "large graph".
        shared_job = client.submit(pickle.loads, pickle.dumps(job), pure=False)
    running: dict[Any, Task] = {}
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    patience = time.monotonic() + _FIRST_WORKER_SECONDS
    threads, next_count = 0, 0.0
    while True:
        if time.monotonic() >= next_count:
            threads, next_count = _threads(client), time.monotonic() + 1
            if threads:
                patience = time.monotonic() + _NO_WORKER_SECONDS
            elif time.monotonic() > patience:
                raise InputError(
                    f"the scheduler at {address} has no workers",
                    f"Run `dask worker {address}`, and resume with --skip-existing.",
                )
        room = _TASKS_PER_THREAD * max(threads, 1) - len(running)
        for task in islice(tasks, max(room, 0)):
            future = client.submit(ImageJob.__call__, shared_job, task, pure=False)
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
        except Exception as error:
            results = job.failed(running[future].source, _fault(error))
        del running[future]
        yield results


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise UsageError(
            "--scheduler needs the cluster extra", "In rgbconv's folder: pip install '.[cluster]'"
        ) from None
    for name in ("distributed", "distributed.client"):  # Dask gives each a level of its own.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError):
        raise UsageError(
            f"no Dask scheduler answers at {address}",
            "Start one with `dask scheduler`, and give its address as tcp://HOST:PORT.",
        ) from None


def _threads(client: Any) -> int:
    if client.status != "running":
        raise ConnectionError
    return int(sum(client.nthreads().values()))


def _fault(error: Exception) -> InputError:
    """A file's own faults come back as results; these are the cluster's."""
    from distributed import KilledWorker

    if isinstance(error, KilledWorker):
        return InputError("several workers died on it", "If memory ran out, give them more.")
    raise InputError(
        f"the cluster cannot run the job ({type(error).__name__}: {error})",
        "The scheduler and every worker need this same rgbconv.",
    ) from None
