"""A batch under way: what it says, and what it leaves when something goes wrong."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import rgbconv_cli
from rgbconv_cli import job
from rgbconv_cli.batch import workers
from rgbconv_cli.job import Task
from rgbconv_cli.output.atomic import writing

from support import COMMAND, noise, read_pixels, save_image

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals, pipes and terminals")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork or /dev/full")

NAMES = [f"{index}.png" for index in range(6)]
RESULTS = {f"{name}.green.png" for name in NAMES}
APPLY = ["apply", "in", "-k", "green", "-o", "out", "--base", "in", "--jobs", "2"]

# The command, with the result of 3.png held open until the process is stopped.
STALLING = """
import time
from rgbconv_cli.__main__ import main
from rgbconv_cli.images.write.png_bands import PngWriter

def finish(self, finish=PngWriter.finish):
    while "3.png" in self.file.name:
        open("stalled", "w").close()
        time.sleep(0.05)
    finish(self)

PngWriter.finish = finish
main()
"""


@pytest.fixture(autouse=True)
def folder(empty_folder):
    for seed, name in enumerate(NAMES):
        save_image(f"in/{name}", noise(40, 50, 3, seed=seed))


@pytest.fixture
def stalled():
    """Starts the command in a process group of its own, and waits until it is in mid-write."""
    started = []

    def start(*arguments):
        process = subprocess.Popen(
            [sys.executable, "-c", STALLING, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        wait_until(lambda: os.path.exists("stalled") or process.poll() is not None)
        assert process.poll() is None, process.communicate()
        return process

    yield start
    for process in started:
        if not process.stdout.closed:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def in_shell(script, *arguments):
    """`@` in the script stands for the command."""
    line = script.replace("@", shlex.join([*COMMAND, *arguments]))
    return subprocess.run(["sh", "-c", line], capture_output=True, text=True, timeout=120)


def contents(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def identities():
    return {
        path.name: (path.stat().st_ino, path.stat().st_mtime_ns)
        for path in Path("out").glob("[!.]*")
    }


def statuses(records):
    return {Path(record["input"]).name: record["status"] for record in records}


def all_ok_but(name):
    return dict.fromkeys(NAMES, "ok") | {name: "error"}


def test_a_truncated_file_fails_alone(rgbconv):
    bad = Path(save_image("in/2.jpg", noise(64, 64, 3)))
    bad.write_bytes(bad.read_bytes()[:1500])
    outcome = rgbconv(*APPLY, "--json")
    assert outcome.status == 1
    assert statuses(outcome.records) == all_ok_but("2.jpg")
    assert contents().keys() == RESULTS
    error, summary = outcome.err.splitlines()
    assert "2.jpg" in error and "truncated" in error
    assert re.fullmatch(r"7 images in [\d.]+ s: 6 done, 0 skipped, 1 failed", summary)


def test_json_has_a_line_per_input_and_kernel(rgbconv):
    save_image("in/tiny.png", noise(2, 2, 3))
    outcome = rgbconv(*APPLY, "-k", "red", "--json")
    records = {(Path(r["input"]).name, r["kernel"]): r for r in outcome.records}
    assert outcome.status == 1 and len(records) == len(outcome.records) == 14
    expected = {
        "status": "ok",
        "outputs": [os.path.join("out", "0.png.red.png")],
        "error": None,
        "output_shape": [1, 38, 48],
        "total_params": 27,
    }
    assert records["0.png", "red"].items() >= expected.items()
    assert records["tiny.png", "red"]["error"] and records["tiny.png", "red"]["outputs"] == []


def test_a_kernel_that_suits_no_input_is_a_usage_error(rgbconv):
    assert rgbconv("apply", "in", "-k", "sharpen", "--colormap", "viridis").status == 2


def test_quiet_says_only_what_failed(rgbconv):
    assert rgbconv(*APPLY, "--quiet") == (0, "", "")
    Path("in/2.png").write_bytes(b"")
    status, out, err = rgbconv(*APPLY, "--quiet")
    assert (status, out, len(err.splitlines())) == (1, "", 1)


@pytest.mark.parametrize(
    ("fault", "message"), [(MemoryError, "out of memory"), (KeyError, "unexpected KeyError")]
)
def test_any_fault_stays_with_its_file(monkeypatch, fault, message):
    read = job.open_frames

    def faulty(source, *rest):
        if source.path.endswith("2.png"):
            raise fault
        return read(source, *rest)

    monkeypatch.setattr(job, "open_frames", faulty)
    results = rgbconv_cli.apply("in", "green")
    assert [result.status for result in results] == list(all_ok_but("2.png").values())
    assert message in results[2].error


def test_a_result_that_cannot_be_written_fails_alone(rgbconv):
    os.makedirs("out/2.png.green.png")
    outcome = rgbconv(*APPLY, "--json", "--skip-existing")
    assert statuses(outcome.records) == all_ok_but("2.png") and "cannot write" in outcome.err
    assert set(os.listdir("out")) == RESULTS


@pytest.mark.parametrize("shared", [[], ["--range", "shared"]])
def test_resuming_writes_only_the_missing_maps(rgbconv, shared):
    command = [*APPLY, "-k", "edges", *shared, "--json"]
    rgbconv(*command)
    whole = contents()
    sorted(Path("out").glob("2.png.edges.*"))[1].unlink()
    kept = identities()
    records = rgbconv(*command, "--skip-existing").records
    redone = [(Path(r["input"]).name, r["kernel"]) for r in records if r["status"] != "skipped"]
    assert redone == [("2.png", "edges")]
    assert contents() == whole and identities().items() > kept.items()


@linux_only
@pytest.mark.parametrize("name", ["a", "\udcff\n", "x" * 238, "猫" * 83], ids=len)
@pytest.mark.parametrize("to_file", [False, True])
def test_resuming_sweeps_its_own_unfinished_files_only(name, to_file):
    source = save_image(f"{name}.png", noise(4, 4, 3))
    options = {"output": f"out/{source}" if to_file else "out"}
    (path,) = rgbconv_cli.apply(source, "green", **options)[0].outputs
    with writing(path) as ours, writing("out/b.png.green.png") as of_another_run:
        parts = [ours.name, of_another_run.name]
    for part in parts:
        Path(part).touch()
    rgbconv_cli.apply(source, "green", skip_existing=True, **options)
    assert list(map(os.path.exists, parts)) == [False, True]


@linux_only
@pytest.mark.parametrize(
    ("number", "send", "status"),
    [
        ("SIGINT", "killpg", 130),
        ("SIGTERM", "kill", 143),
        ("SIGTERM", "killpg", 143),
        ("SIGHUP", "killpg", 129),
    ],
)
def test_a_signal_stops_the_batch_cleanly(stalled, number, send, status):
    process = stalled(*APPLY, "--json")
    assert json.loads(process.stdout.readline())["status"] == "ok"  # Lines come as files finish.
    getattr(os, send)(process.pid, getattr(signal, number))
    _, err = process.communicate(timeout=60)  # The pipes stay open while any worker lives.
    assert process.returncode == status
    assert re.fullmatch(r"note: stopped after \d of 6 images; add --skip-existing to resume\n", err)
    assert contents().keys() < RESULTS
    assert {read_pixels(path).shape for path in Path("out").iterdir()} == {(38, 48)}


@posix_only
def test_ctrl_c_on_one_image_leaves_nothing(stalled):
    process = stalled("apply", "in/3.png", "-k", "green", "-o", "out/3.png")
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60) == ("", "")
    assert (process.returncode, contents()) == (130, {})


@linux_only
def test_ctrl_c_that_lands_in_a_finalizer_is_not_lost():
    program = """
import signal, time
from rgbconv_cli.__main__ import main
import rgbconv_cli.cli.main

class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def run(_):
    Doomed()
    while True:
        time.sleep(0.01)

signal.signal(signal.SIGINT, signal.default_int_handler)
rgbconv_cli.cli.main.run = run
main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (130, b"")


@linux_only
def test_resuming_after_kill_9(stalled, rgbconv):
    process = stalled(*APPLY)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate(timeout=60)
    kept = identities()
    assert kept and "3.png.green.png" not in kept and list(Path("out").glob(".3.png*.part"))
    assert f"{6 - len(kept)} done, {len(kept)} skipped" in rgbconv(*APPLY, "--skip-existing").out
    assert identities().items() > kept.items()
    rgbconv_cli.apply("in", "green", base="in", output="expected")
    assert contents() == contents("expected")


@linux_only
def test_a_dying_worker_fails_only_its_own_file(stalled):
    process = stalled(*APPLY, "--json")
    (worker,) = (
        child
        for child in psutil.Process(process.pid).children()
        if any(".3.png" in file.path for file in child.open_files())
    )
    worker.kill()
    out, err = process.communicate(timeout=60)
    assert process.returncode == 1 and "3.png: the worker process died on it (signal 9)" in err
    assert statuses(map(json.loads, out.splitlines())) == all_ok_but("3.png")
    assert contents().keys() == RESULTS - {"3.png.green.png"}


@posix_only
@pytest.mark.parametrize("format", ["png", "jpg", "webp", "tiff", "npy"])
def test_a_full_disk_leaves_no_half_file(format):
    save_image("in/2.png", noise(400, 400, 3))
    done = in_shell("ulimit -f 32; @", *APPLY, "--format", format)
    assert done.returncode == 1 and f"cannot write out/2.png.green.{format}: " in done.stderr
    assert contents().keys() == {f"{name}.green.{format}" for name in NAMES if name != "2.png"}


@linux_only
@pytest.mark.parametrize("arguments", [APPLY, ["apply", "in/0.png", "-k", "green", "-o", "-"]])
def test_a_full_stdout_is_an_error(arguments):
    done = in_shell("@ > /dev/full", *arguments)
    assert done.returncode == 1
    assert done.stderr.endswith("cannot write to stdout: No space left on device\n")
    assert len(done.stderr.splitlines()) == 1


@posix_only
@pytest.mark.parametrize(
    "arguments",
    [[*APPLY, "--json"], ["apply", "in/0.png", "-kgreen"], ["apply", "in/0.png", "-kgreen", "-o-"]],
)
def test_a_closed_pipe_is_quiet(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = subprocess.run(
            [*COMMAND, *arguments], stdout=pipe, stderr=subprocess.PIPE, timeout=120
        )
    assert (done.returncode, done.stderr) == (141, b"")
    assert not list(Path().rglob("*.part"))


@posix_only
@pytest.mark.parametrize("closing", [">&-", "<&- >&- 2>&-"])
def test_closed_streams_do_no_harm(closing):
    done = in_shell(f"@ {closing}", *APPLY)
    assert (done.returncode, done.stderr) == (0, "")
    assert contents().keys() == RESULTS


@posix_only
def test_a_deleted_current_folder_is_named():
    done = in_shell("mkdir gone; cd gone; rmdir ../gone; @", *APPLY)
    assert done.returncode == 2 and "the current folder no longer exists" in done.stderr


@posix_only
def test_the_bar_is_for_terminals_and_leaves_lines_whole():
    assert in_shell("@", *APPLY).stderr == ""
    ours, theirs = os.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, *APPLY, "--json"], stdout=theirs, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # How Linux ends a terminal.
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0
    text = re.sub(r"\x1b\[[\d;]*m", "", shown.decode())
    assert re.search(r"3/6 [\d.]+ images/s, \d+:\d\d:\d\d left", text)
    left_standing = [line.rpartition("\x1b[2K")[2] for line in text.split("\r\n")]
    assert statuses(map(json.loads, left_standing[:6])) == dict.fromkeys(NAMES, "ok")


def test_every_way_of_running_gives_the_same_files(rgbconv, monkeypatch):
    results = rgbconv_cli.apply("in", "green", base="in", output="threads", jobs=3)
    assert [Path(result.input).name for result in results] == NAMES
    assert rgbconv(*APPLY).status == 0
    os.rename("out", "default")
    monkeypatch.setattr(workers, "START_METHOD", "spawn")
    assert rgbconv(*APPLY).status == 0
    assert contents() == contents("default") == contents("threads")


def test_the_api_works_from_several_threads(capsys):
    callers = [
        threading.Thread(target=rgbconv_cli.apply, args=("in", "green"), kwargs=options)
        for options in ({"base": "in", "output": "a"}, {"base": "in", "output": "b"})
    ]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert contents("a") == contents("b") and contents("a").keys() == RESULTS
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("spread", [workers.in_threads, workers.in_processes])
def test_work_in_flight_is_bounded(spread):
    tasks = (Task(str(index), is_small=True) for index in range(1000))
    finishing = spread(list, tasks, 2)
    next(finishing)
    finishing.close()
    assert len(list(tasks)) >= 1000 - 8


@linux_only
def test_of_files_that_travel_together_only_the_deadly_one_fails(rgbconv, monkeypatch):
    names = [save_image(f"many/{index:03}.png", noise(4, 4, 3)) for index in range(200)]
    read = job.open_frames

    def deadly(source, *rest):
        return os._exit(3) if source.name.endswith(("150.png", "152.png")) else read(source, *rest)

    monkeypatch.setattr(job, "open_frames", deadly)
    monkeypatch.setattr(workers, "_PARCEL_SECONDS", 60)
    records = rgbconv("apply", "many", "-k", "green", "--json", "-j", 2).records
    assert sorted(record["input"] for record in records) == names
    assert sorted(r["input"] for r in records if r["error"]) == [names[150], names[152]]
