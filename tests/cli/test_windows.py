"""What differs on Windows. These run everywhere."""

import os
from pathlib import Path

from support import in_new_process, noise, save_image, save_json


def test_redirected_output_is_utf_8():
    run = in_new_process("apply", save_image("猫.png", noise(4, 4, 3)), "-k", "green")
    assert "猫.png → green" in run.stdout.decode()


def test_a_wildcard_that_the_shell_left_alone():
    for name in ("in/a.png", "in/b.png", "in/deep/c.png"):
        save_image(name, noise(4, 4, 3))
    for pattern, images in ((["in", "*.png"], 2), (["in", "**", "?.png"], 3)):
        run = in_new_process("apply", os.path.join(*pattern), "-k", "green", "--json")
        assert run.stdout.count(b'"ok"') == images


def test_the_null_device_takes_a_batch(rgbconv):
    names = [save_image(name, noise(4, 4, 3)) for name in ("a.png", "b.png")]
    assert rgbconv("apply", *names, "-k", "sobel", "-o", os.devnull).status == 0
    assert sorted(os.listdir()) == names


def test_a_label_that_is_the_name_of_a_device(rgbconv):
    kernel = save_json("k.json", {"weights": [[[[1]]], [[[2]]]], "labels": ["aux", "NUL"]})
    image = save_image("a.png", noise(4, 4))
    record = rgbconv("apply", image, "-k", kernel, "--name", "{label}.png", "--json").record
    assert [Path(path).read_bytes()[:4] for path in record["outputs"]] == [b"\x89PNG"] * 2
