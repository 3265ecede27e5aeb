"""How a job reaches the workers of a Dask cluster.

A job may hold many megabytes of weights, so it is not sent with each task. The scheduler keeps it
as a "published dataset", and each worker fetches it from there once. It must not be a task's result
or scattered data. Those live on a worker, and the run can hang if that worker dies while others
are fetching from it.
"""

import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from rgbconv_cli.job import Job, Task

# A job's name is this prefix, and then the id of the client that shares it.
_NAME_PREFIX = "rgbconv-"

# These two are used on a worker, by all of its threads.
_fetched_jobs: dict[str, Job[Any]] = {}
_fetching = threading.Lock()


@contextmanager
def shared(client: Any, job: Job[Any]) -> Iterator[str]:
    """Keep a job on the scheduler for the length of a run, and yield its name."""
    _remove_abandoned_jobs(client)
    job_name = _NAME_PREFIX + client.id
    client.publish_dataset(pickle.dumps(job), name=job_name)
    try:
        yield job_name
    finally:
        if client.status == "running":
            with suppress(OSError):  # A scheduler that has ended holds nothing.
                client.unpublish_dataset(job_name)


def submit(client: Any, job_name: str, task: Task) -> Any:
    """Send a task of a shared job to the cluster, and return its future."""

    # Dask sends the code of a nested function, where it would send only the name of another one.
    # So a worker first imports rgbconv inside this call, and a failure comes back as its error.
    def rgbconv(pickled_call: bytes) -> Any:
        return pickle.loads(pickled_call)()

    call = partial(_run_on_worker, job_name, task)
    return client.submit(rgbconv, pickle.dumps(call), pure=False)


def _remove_abandoned_jobs(client: Any) -> None:
    """Remove the jobs of runs that were killed before they could do so themselves."""
    # The jobs are listed first, so that a run that starts just now is not taken for a dead one.
    job_names = {name for name in client.list_datasets() if str(name).startswith(_NAME_PREFIX)}
    client_ids = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.clients))
    for job_name in job_names - {_NAME_PREFIX + client_id for client_id in client_ids}:
        client.unpublish_dataset(job_name)


def _run_on_worker(job_name: str, task: Task) -> list[Any]:
    with _fetching:
        if job_name not in _fetched_jobs:
            _fetch(job_name)
        job = _fetched_jobs[job_name]
    return job(task)


def _fetch(job_name: str) -> None:
    """Copy a job from the scheduler to this worker, and forget the jobs of runs that have ended."""
    from distributed import get_client

    client = get_client()
    for ended in _fetched_jobs.keys() - client.list_datasets():
        del _fetched_jobs[ended]
    _fetched_jobs[job_name] = pickle.loads(client.get_dataset(job_name))
