"""Outputs that are private files, links, pipes and devices."""

import os
import shlex
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rgbconv_cli import apply
from rgbconv_cli.export.atomic import writing

from support import COMMAND, noise, save_image

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and pipes")


@pytest.fixture(autouse=True)
def expected(empty_folder):
    apply(save_image("a.png", noise(9, 9, 3)), "green", output="expected.png")
    return Path("expected.png").read_bytes()


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_file_keeps_its_mode_even_while_it_is_written(expected, mode):
    Path("o.png").touch()
    os.chmod("o.png", mode)
    with writing("o.png") as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
    apply("a.png", "green", output="o.png")
    assert (stat.S_IMODE(os.stat("o.png").st_mode), Path("o.png").read_bytes()) == (mode, expected)


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(("link", "output"), [("o.png", "o.png"), ("a.png.green.png", ".")])
def test_a_link_is_written_through(expected, exists, link, output):
    os.mkdir("site")
    if exists:
        Path("site/real.png").write_text("old")
    os.symlink("site/real.png", link)
    apply("a.png", "green", output=output)
    assert os.path.islink(link) and Path("site/real.png").read_bytes() == expected
    assert apply("a.png", "green", output=output, skip_existing=True)[0].status == "skipped"


@pytest.mark.parametrize(("pipe", "output"), [("o.png",) * 2, ("o",) * 2, ("a.png.green.png", ".")])
def test_a_named_pipe_is_written_into(expected, pipe, output):
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(Path(pipe).read_bytes)
        assert apply("a.png", "green", output=output)[0].status == "ok"
    assert received.result() == expected and stat.S_ISFIFO(os.stat(pipe).st_mode)


@pytest.mark.parametrize(
    "redirection",
    [">(cat > got); wait $!", "/dev/stdout > got", "/dev/stdout | cat > got", "/dev/fd/7 7> got"],
)
def test_what_a_shell_passes(expected, redirection):
    script = f"{shlex.join(COMMAND)} apply a.png -k green -o {redirection}"
    subprocess.run(["bash", "-ec", script], check=True, capture_output=True, timeout=120)
    assert Path("got").read_bytes() == expected


def test_the_null_device_takes_a_whole_batch(rgbconv):
    os.symlink(os.devnull, "null")
    outcome = rgbconv("apply", "a.png", "expected.png", "-k", "green", "-o", "null", "--json")
    assert [record["status"] for record in outcome.records] == ["ok", "ok"]
    assert os.path.islink("null") and stat.S_ISCHR(os.stat("null").st_mode)
