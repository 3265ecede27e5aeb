"""Outputs that are private files, links, pipes and devices."""

import os
import shlex
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rgbconv_cli import apply
from rgbconv_cli.output.atomic import writing

from support import COMMAND, in_new_process, noise, save_image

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
        apply("a.png", "red", output="site/real.png")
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


def test_a_link_to_stdout_gets_no_report_mixed_in():
    os.symlink("/dev/stdout", "link.png")
    run = in_new_process(
        "apply", save_image("a.png", noise(4, 4)), "-k", "sharpen", "-o", "link.png"
    )
    assert run.stdout.startswith(b"\x89PNG") and run.stdout.endswith(b"IEND\xaeB`\x82")


def test_stderr_takes_no_result(rgbconv):
    photo = save_image("a.png", noise(4, 4))
    assert rgbconv("apply", photo, "-k", "sharpen", "-o", "/dev/stderr").status == 2


def test_the_animation_can_be_piped():
    run = in_new_process("explain", save_image("a.png", noise(4, 4)), "-k", "green", "-o", "-")
    assert run.stdout.startswith(b"GIF89a") and run.stdout.endswith(b";")


def test_a_read_only_result_stays(monkeypatch):
    Path("out.png").write_text("mine")
    monkeypatch.setattr(os, "access", lambda *_: False)  # Root may write anything.
    (result,) = apply(save_image("a.png", noise(4, 4)), "sharpen", output="out.png")
    assert "read-only" in result.error and Path("out.png").read_text() == "mine"


def test_a_photo_with_the_name_of_a_result_is_not_overwritten(rgbconv):
    save_image("a.png", noise(4, 4))
    precious = Path(save_image("a.png.sharpen.png", noise(5, 5))).read_bytes()
    assert "would overwrite" in rgbconv("apply", ".", "-k", "sharpen", "-o", ".").err
    assert Path("a.png.sharpen.png").read_bytes() == precious
