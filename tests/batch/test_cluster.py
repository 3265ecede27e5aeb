"""Batches on a real Dask scheduler and workers, all on loopback."""

import json
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client

import rgbconv_cli
from rgbconv_cli.batch import cluster as cluster_module
from rgbconv_cli.batch import shared_job

from support import COMMAND, UNDER_WINE, noise, save_image

pytestmark = pytest.mark.skipif(UNDER_WINE, reason="Dask hangs on Wine's clock")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")

NAMES = [f"in/{index:02}.png" for index in range(24)]
APPLY = ["apply", "in", "-k", "green", "-k", "sobel", "--json"]


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        contact = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", contact)
        wait_until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        self.address = json.loads(contact.read_text())["address"]

    def add_workers(self, count, *more):
        flags = ["--nthreads", "1", "--no-nanny", "--local-directory", self.folder, *more]
        workers = [self._start("worker", self.address, *flags) for _ in range(count)]
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)
        return workers

    def _start(self, role, *flags):
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *flags, *loopback]
        return started(self.stack, command, cwd=self.folder, stderr=subprocess.DEVNULL)


def started(stack, command, **settings):
    process = stack.enter_context(subprocess.Popen(command, **settings))
    stack.callback(process.kill)
    return process


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return outcome


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder, "in").iterdir()}


@pytest.fixture(autouse=True)
def folder(empty_folder):
    for seed, name in enumerate(NAMES):
        save_image(name, noise(20, 30, 3, seed=seed))


@pytest.fixture
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture
def held_up(cluster):
    """Starts a batch, and waits until a worker is stuck on reading the pipe in/held.png."""

    def opened_by_a_reader():
        try:
            return os.open("in/held.png", os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return None

    def heed_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def start():
        os.mkfifo("in/held.png")
        command = [*COMMAND, *APPLY, "in/held.png", "-o", "out", "--scheduler", cluster.address]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = started(cluster.stack, command, preexec_fn=heed_ctrl_c, **pipes)
        cluster.stack.callback(os.close, wait_until(opened_by_a_reader))
        return process

    return start


def test_results_equal_a_local_run(cluster, rgbconv):
    cluster.add_workers(2)
    Path(NAMES[3]).write_bytes(b"")
    local = rgbconv(*APPLY, "-o", "out")
    os.rename("out", "local")
    remote = rgbconv(*APPLY, "-o", "out", "--scheduler", cluster.address)
    assert remote.status == local.status == 1
    assert sorted(remote.out.splitlines()) == sorted(local.out.splitlines())
    assert contents("out") == contents("local")

    os.unlink("out/in/00.png.green.png")
    options = {"output": "out", "skip_existing": True, "scheduler": cluster.address}
    results = rgbconv_cli.apply(NAMES[:2], "green", **options)
    assert [result.status for result in results] == ["ok", "skipped"]


@posix_only
def test_killing_a_worker_loses_nothing(cluster, held_up, rgbconv):
    workers = cluster.add_workers(2)
    process = held_up()
    with Client(cluster.address, set_as_default=False) as client:

        def is_held():
            frames = sys._current_frames().values()
            return any(frame.f_code.co_name == "open_source" for frame in frames), os.getpid()

        def only_holder():
            holders = [pid for held, pid in client.run(is_held).values() if held]
            return holders[0] if len(holders) == 1 else None

        holder = wait_until(only_holder)
    os.replace(save_image("new.png", noise(20, 30, 3)), "in/held.png")
    next(worker for worker in workers if worker.pid == holder).kill()
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    assert [json.loads(line)["status"] for line in out.splitlines()] == ["ok"] * 50
    rgbconv(*APPLY, "-o", "local")
    assert contents("out") == contents("local")


@posix_only
def test_losing_the_scheduler_is_one_clear_error(cluster, held_up):
    cluster.add_workers(1)
    process = held_up()
    cluster.scheduler.kill()
    _, err = process.communicate(timeout=120)
    assert process.returncode == 1
    assert err.splitlines() == [
        f"error: lost the scheduler at {cluster.address}",
        "  Restart it, and resume with --skip-existing.",
    ]


@posix_only
def test_ctrl_c_does_not_wait_for_the_workers(cluster, held_up):
    cluster.add_workers(1)
    process = held_up()
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=120)
    assert process.returncode == 130
    assert err.startswith("note: stopped after") and len(err.splitlines()) == 1


@pytest.mark.parametrize("missing", ["rgbconv_cli", "rgbconv_cli.pipeline.recipe"])
def test_workers_without_rgbconv_end_the_run(cluster, rgbconv, missing):
    cluster.add_workers(1)
    with Client(cluster.address, set_as_default=False) as client:
        client.run(lambda: sys.modules.update({missing: None}))
    outcome = rgbconv(*APPLY, "--scheduler", cluster.address)
    assert outcome.status == 1 and outcome.err.count("need this same rgbconv") == 1


def test_a_worker_fetches_a_job_once_and_keeps_only_the_last(cluster, rgbconv):
    def count_fetches(dask_scheduler):
        fetch = dask_scheduler.handlers["publish_get"]
        dask_scheduler.fetched = []

        def counted_fetch(names):
            dask_scheduler.fetched += names
            return fetch(names)

        dask_scheduler.handlers["publish_get"] = counted_fetch

    cluster.add_workers(1, "--nthreads", "3")
    with Client(cluster.address, set_as_default=False) as client:
        client.run_on_scheduler(count_fetches)
        for output in ("first", "second"):
            assert rgbconv(*APPLY, "-o", output, "--scheduler", cluster.address).status == 0
        fetched = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.fetched)
        (kept,) = client.run(lambda: list(shared_job._fetched_jobs)).values()
        assert len(fetched) == 2 and list(kept) == [fetched[-1]]
        assert not client.list_datasets()


@posix_only
def test_a_run_removes_the_job_of_a_killed_run_and_nothing_else(cluster, held_up, rgbconv):
    cluster.add_workers(1, "--nthreads", "2")
    process = held_up()
    another_run = ["apply", NAMES[0], "-k", "green", "--scheduler", cluster.address]
    with Client(cluster.address, set_as_default=False) as client:
        (held_job,) = client.list_datasets()

        def its_client_has_left(dask_scheduler):
            return held_job.removeprefix("rgbconv-") not in dask_scheduler.clients

        client.publish_dataset(b"another program's data", name="other")
        assert rgbconv(*another_run).status == 0
        assert set(client.list_datasets()) == {held_job, "other"}

        process.kill()
        wait_until(lambda: client.run_on_scheduler(its_client_has_left))
        assert rgbconv(*another_run).status == 0
        assert list(client.list_datasets()) == ["other"]


def test_a_scheduler_without_workers(cluster, rgbconv, monkeypatch):
    monkeypatch.setattr(cluster_module, "_FIRST_WORKER_SECONDS", 0)
    outcome = rgbconv(*APPLY, "--scheduler", cluster.address)
    assert outcome.status == 1 and "has no workers" in outcome.err


def test_no_scheduler(rgbconv, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        outcome = rgbconv(*APPLY, "--scheduler", address)
    assert outcome.status == 2 and f"no Dask scheduler answers at {address}" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--scheduler", "unused"], "needs the cluster extra"),
        (["--scheduler", "unused", "--jobs", "2"], "--jobs cannot be used"),
        (["--scheduler", "unused", "-"], "cannot read stdin"),
        (["--scheduler", ""], "--scheduler"),
    ],
)
def test_refusals_before_connecting(rgbconv, monkeypatch, arguments, message):
    monkeypatch.setitem(sys.modules, "distributed", None)
    outcome = rgbconv(*APPLY, *arguments)
    assert outcome.status == 2 and message in outcome.err


# Makes a worker end at once when it opens certain files.
FRAGILE = """
import os
from rgbconv_cli import job

def open_frames(source, *rest, read=job.open_frames):
    if source.name.endswith(("02.png", "03.png")):
        os._exit(1)
    return read(source, *rest)

job.open_frames = open_frames
"""


def test_a_file_that_kills_its_worker_takes_no_other_with_it(
    tmp_path_factory, monkeypatch, rgbconv
):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    with ExitStack() as stack:
        cluster = Cluster(tmp_path_factory.mktemp("cluster"), stack)
        (cluster.folder / "fragile.py").write_text(FRAGILE)
        cluster.add_workers(5, "--preload", "fragile.py")  # Each of the two files ends two.
        outcome = rgbconv("apply", *NAMES, "-k", "green", "--json", "--scheduler", cluster.address)
    failed = [record["input"] for record in outcome.records if record["status"] != "ok"]
    assert (sorted(failed), len(outcome.records)) == (NAMES[2:4], 24), outcome.err
    assert outcome.err.count("several workers died on it") == 2


def test_the_api_leaves_the_loggers_alone(cluster):
    cluster.add_workers(1)
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client")]
    for logger in loggers:
        logger.setLevel(logging.WARNING)
    (result,) = rgbconv_cli.apply(noise(3, 9, 9), "green", scheduler=cluster.address)
    assert result.status == "ok"
    assert [logger.isEnabledFor(logging.WARNING) for logger in loggers] == [True, True]


def test_stats_and_a_batch_range_equal_local_ones(cluster):
    cluster.add_workers(2)
    remote, local = (
        rgbconv_cli.stats("in", "sobel", scheduler=at) for at in (cluster.address, None)
    )
    assert remote[:-1] == local[:-1]
    assert remote[-1].maps[0].std == pytest.approx(local[-1].maps[0].std, 1e-12)
    rgbconv_cli.apply("in", "green", range="batch", output="out", scheduler=cluster.address)
    rgbconv_cli.apply("in", "green", range="batch", output="local")
    assert contents("out") == contents("local")
