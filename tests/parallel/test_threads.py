import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import threadpoolctl

from rgbconv_cli.parallel import cores, threads

V1 = "4:memory:/box\n3:cpu,cpuacct:/jobs/7\n"


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/a/b", {"a/cpu.max": "900000 100000", "a/b/cpu.max": "400000 100000"}, 4),
        ("0::/a", {"other/cpu.max": "100000 100000"}, 16),
        (V1, {"cpu,cpuacct/jobs/7/cpu.cfs_quota_us": "250000"}, 3),
        (V1, {"cpu,cpuacct/cpu.cfs_quota_us": "50000"}, 1),  # A container sees only its own group.
        (V1, {"cpu,cpuacct/jobs/7/cpu.cfs_quota_us": "-1"}, 16),
        ("", {}, 16),
    ],
)
def test_a_quota_bounds_the_cores(monkeypatch, tmp_path, memberships, files, expected):
    Path("cgroup").write_text(memberships)
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
        if "cfs" in name:
            Path(name.replace("quota", "period")).write_text("100000\n")
    monkeypatch.setattr(cores, "_MEMBERSHIPS", "cgroup")
    monkeypatch.setattr(cores, "_CGROUPS", str(tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert cores.usable_cores() == expected


def test_a_blas_with_a_limit_per_thread_is_limited_on_each(monkeypatch):
    class Library(threading.local):
        num_threads = 8

    library, both, seen = Library(), threading.Barrier(2), []

    @contextmanager
    def lowered(limits):
        before, library.num_threads = library.num_threads, limits
        yield
        library.num_threads = before

    class Limit:
        def __init__(self, limits):
            self.context = lowered(limits)

        def __enter__(self):
            self.context.__enter__()
            return self.context

    def work(_):
        both.wait(60)
        seen.append(library.num_threads)

    controller = SimpleNamespace(lib_controllers=[library], limit=Limit)
    monkeypatch.setattr(threads, "_blas_controller", lambda: controller)
    monkeypatch.setattr(threads, "_blas_started_with_one_thread", lambda: False)
    threads.for_each(work, range(2), 2)
    assert (seen, library.num_threads) == ([1, 1], 8)


def test_blas_is_restored_when_the_first_caller_leaves_first():
    before, inside, leave = threadpoolctl.threadpool_info(), threading.Event(), threading.Event()

    def second():
        with threads.one_blas_thread():
            inside.set()
            leave.wait(60)

    other = threading.Thread(target=second)
    with threads.one_blas_thread():
        other.start()
        inside.wait(60)
    leave.set()
    other.join()
    assert threadpoolctl.threadpool_info() == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_child_runs_though_it_was_forked_in_mid_call():
    script = """
import os, signal, threading
import numpy as np, threadpoolctl
from rgbconv_cli import conv2d

x, weights = np.ones((3, 20, 20), "f4"), np.ones((2, 3, 15, 15))
before = [library["num_threads"] for library in threadpoolctl.threadpool_info()]

def loop():
    while True:
        conv2d(x, weights)

threading.Thread(target=loop, daemon=True).start()
for _ in range(60):
    if not (child := os.fork()):
        signal.alarm(20)
        is_right = (conv2d(x, weights) == 675).all()
        after = [library["num_threads"] for library in threadpoolctl.threadpool_info()]
        os._exit(not is_right or after != before)
    if status := os.waitpid(child, 0)[1]:
        os._exit(status % 255)
os._exit(0)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0


def test_outcomes_are_handed_on_in_order():
    seen = []
    threads.for_each(lambda n: sum(range(n % 7 * 9000)), range(200), 4, lambda n, _: seen.append(n))
    assert seen == list(range(200))


def test_a_failure_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.for_each(lambda n: 1 / (n - 50), range(100), 4)
