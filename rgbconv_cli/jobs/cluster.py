"""Running a job on a Dask cluster whose workers see the same files."""

import logging
import pickle
import queue
import time
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.jobs.one_image import ImageJob, Result, Task

_CONNECT_SECONDS = 3
_FIRST_WORKER_SECONDS = 10
_NO_WORKER_SECONDS = 60  # Time for a nanny or an autoscaler to bring one back.
_TASKS_PER_THREAD = 4


def on_cluster(job: ImageJob, tasks: Iterator[Task], address: str) -> Iterator[list[Result]]:
    with _connect(address) as client:
        # As a task, unlike scattered data, the job can be made again after its worker dies.
        with warnings.catch_warnings(action="ignore"):  # Trained weights make a "large graph".
            shared_job = client.submit(pickle.loads, pickle.dumps(job), pure=False)
        running: dict[Any, Task] = {}
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        patience = time.monotonic() + _FIRST_WORKER_SECONDS
        threads, next_count = 0, 0.0
        while True:
            if time.monotonic() >= next_count:
                threads, next_count = _threads(client, address), time.monotonic() + 1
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
            except queue.Empty:
                continue
            yield _outcome(job, running.pop(future), future)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise UsageError(
            "--scheduler needs the cluster extra", "In rgbconv's folder: pip install '.[cluster]'"
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError):
        raise UsageError(
            f"no Dask scheduler answers at {address}",
            "Start one with `dask scheduler`, and give its address as tcp://HOST:PORT.",
        ) from None


def _threads(client: Any, address: str) -> int:
    try:
        if client.status != "running":
            raise OSError
        return int(sum(client.nthreads().values()))
    except (OSError, RuntimeError):
        raise InputError(
            f"lost the scheduler at {address}", "Restart it, and resume with --skip-existing."
        ) from None


def _outcome(job: ImageJob, task: Task, future: Any) -> list[Result]:
    try:
        results: list[Result] = future.result()
    except Exception as error:  # It killed several workers, or they cannot import rgbconv.
        cause = f"the cluster could not run it ({type(error).__name__}: {error})"
        return job.failed(task.source, InputError(cause, "Every worker needs this same rgbconv."))
    return results
