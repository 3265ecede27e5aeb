"""The command, and who and what its server refuses."""

import json
import os
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import psutil
import pytest

from support import PHOTO, noise, save_image, save_json
from viewer import viewing


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("view")
    save_json(folder / "private.json", [[12345]])
    save_json(folder / "sharpen.json", [[12345]])
    save_image(folder / "private.png", noise(5, 5, 3))
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with viewing(cwd=folder) as server:
        yield server


def test_it_listens_on_this_computer_only(server):
    launched = psutil.Process(server.process.pid)
    processes = [launched, *launched.children()]
    sockets = [link for process in processes for link in process.net_connections()]
    listening = [tuple(link.laddr) for link in sockets if link.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", urlsplit(server.address).port)]


@pytest.mark.parametrize("path", ["/", "/start", "/main.js", "/wrong/start", "/%C3%A9/"])
def test_nothing_is_served_without_the_token(server, path):
    assert server.send(path).status == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.com"},
        {"Host": "127.0.0.1.example.com"},
        {"Origin": "http://example.com"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_another_site_is_refused_even_with_the_token(server, headers):
    assert server.send("start", headers=headers).status == 403


def test_its_own_page_is_served_and_may_load_nothing_else(server):
    response = server.send("", headers={"Origin": f"http://{urlsplit(server.address).netloc}"})
    assert response.status == 200
    assert "default-src 'self'" in response.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "state",
    [
        {"kernel": "private.json"},
        {"kernel": "private"},
        {"kernel": "-"},
        {"kernel": "box:3/../private.json"},
        {"photo": "private.png"},
        {"network": "private.json"},
        {"weights": "private.json"},
        {"controls": {"kernel": "private.json"}},
        {"controls": {"output": "written.png"}},
    ],
)
def test_a_request_cannot_name_a_file(server, state):
    answer = server.ask("everything", **state)
    assert "problem" in answer and "12345" not in json.dumps(answer)


def test_a_file_in_the_current_folder_does_not_stand_in_for_a_built_in(server):
    answer = server.ask("everything", kernel="sharpen")
    assert answer["kernel"]["weights"][1] == ["-1", "5", "-1"]
    assert os.path.join("kernels", "sharpen.json") in answer["commands"]["array"]


@pytest.mark.parametrize("path", ["../app.py", "%2e%2e/app.py"])
def test_only_the_pages_files_are_served(server, path):
    assert server.send(path).status == 404


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"controls": {"padding": "99999"}}, "over the limit"),
        ({"controls": {"dilation": "400"}}, "the window spans 801×801"),
        ({"kernel": "gaussian:9999"}, "over the limit"),
        ({"weights": [["1"] * 100] * 100}, "over the limit of 4,000"),
        ({"weights": [["1", "x"]]}, "weights[0][1]"),
        ({"weights": ["1"]}, "expected 2-D"),
    ],
)
def test_bad_values_are_refused_in_words(server, state, words):
    assert words in server.ask("everything", **state)["problem"]


def test_malformed_and_oversized_requests(server):
    assert server.send("everything", b"{").status == 422
    assert server.send("everything", b"[" * 100_000).status == 422
    for path, size in (("everything", 2_000_000), ("upload", 600_000_000)):
        assert server.send(path, b"", {"Content-Length": str(size)}).status == 413


def test_uploads_have_the_usual_limits(server):
    huge = b"P6 60000 60000 255 " + bytes(100)
    assert b"over the limit" in server.send("upload?name=a.ppm", huge).body
    assert server.send("upload?name=a.jpg", Path(PHOTO).read_bytes()[:900]).status == 422


def test_an_upload_is_never_written_and_its_name_is_no_flag(server, folder):
    data, before = Path(PHOTO).read_bytes() + bytes(2_000_000), set(folder.parent.rglob("*"))
    key = json.loads(server.send(f"upload?name={quote('../-o.jpg')}", data).body)
    assert "apply ./-o.jpg " in server.ask("everything", photo=key)["commands"]["picture"]
    assert set(folder.parent.rglob("*")) == before


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_ctrl_c_or_a_closed_terminal_ends_it_cleanly(tmp_path, name):
    number = getattr(signal, name)

    def with_the_signal():  # A background job ignores some.
        signal.signal(number, signal.SIG_DFL)

    with viewing(env=os.environ | {"TMPDIR": str(tmp_path)}, preexec_fn=with_the_signal) as server:
        assert server.send("download/array", '{"photo": "example"}').status == 200
        assert list(tmp_path.iterdir())
        server.process.send_signal(number)
        assert server.process.wait(30) == 128 + number
        assert "Traceback" not in server.process.stderr.read()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_under_nohup_it_outlives_the_terminal():
    with viewing(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as server:
        server.process.send_signal(signal.SIGHUP)
        assert "commands" in server.ask("everything")
        assert server.process.poll() is None


@pytest.mark.skipif(os.name != "posix", reason="the stand-in browser is a shell script")
def test_the_browser_gets_a_private_file_and_not_the_token(tmp_path):
    browser, pipe = tmp_path / "browser", tmp_path / "arguments"
    os.mkfifo(pipe)
    browser.write_text(f'#!/bin/sh\necho "$@" > "{pipe}"\n')
    browser.chmod(0o755)
    with viewing(opens_browser=True, env=os.environ | {"BROWSER": str(browser)}) as server:
        arguments = pipe.read_text().strip()
        assert urlsplit(server.address).path.strip("/") not in arguments
        forwarding_file = Path(unquote(urlsplit(arguments).path))
        assert f"url={server.address}" in forwarding_file.read_text()
        assert stat.S_IMODE(forwarding_file.parent.stat().st_mode) == 0o700


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("missing.jpg", "no such file"),
        ("-k sobel -k green", "one kernel at a time"),
        ("--dilation 400", "the window spans"),
        ("-k sobel --then relu --layer all", "one step"),
        ("--network focus --stride 2", "shows the layers as they are"),
        ("--port 70000", "--port"),
    ],
)
def test_mistakes_are_told_before_a_page_opens(rgbconv, arguments, words):
    outcome = rgbconv("view", "--no-browser", *arguments.split())
    assert outcome.status in (1, 2) and words in outcome.err and not outcome.out


def test_a_port_that_is_taken(rgbconv):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = rgbconv("view", "--no-browser", "--port", taken.getsockname()[1])
    assert outcome.status == 2 and "Choose another" in outcome.err


def test_other_commands_do_not_load_the_server():
    script = "import sys, rgbconv_cli.cli.main as m; m.make_app(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "rgbconv_cli.cli.view" in loaded
    assert not {"starlette", "uvicorn", "rgbconv_cli.web"} & set(loaded)
