"""A photo that is decoded during the imports gives what any other photo gives."""

import os
import threading

import numpy as np
import pytest
from PIL import Image

from rgbconv_cli import InputError, UsageError, feature_maps
from rgbconv_cli.errors import LimitError
from rgbconv_cli.images.read import head_start, jpeg
from rgbconv_cli.images.read.frames import open_frames, read_picture
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.image import Reading

from support import in_new_process, noise, save_image


def read(path, check=None, **options):
    return read_picture(Source(path), Reading(**options), check).pixels


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_the_picture_and_its_checksum_are_the_usual_ones(name):
    save_image(name, noise(40, 50, 3))
    with open_frames(Source(name), Reading()) as frames:
        checksum = frames.checksum()
    expected = np.rot90(np.asarray(Image.open(name).convert("RGB")), -1)

    head_start.begin(name)
    head_start._waiting.get().join()
    os.remove(name)  # So the picture can only come from the head start.
    with open_frames(Source(name), Reading(orient="90")) as frames:
        assert frames.checksum() == checksum
        assert np.array_equal(frames.picture(0).pixels, expected)
    with pytest.raises(InputError, match="no such file"):
        read(name)


def test_a_later_frame_is_not_confused_with_the_first():
    pages = [Image.fromarray(np.full((8, 8), level, np.uint8)) for level in (10, 20)]
    pages[0].save("a.png", save_all=True, append_images=pages[1:])
    head_start.begin("a.png")
    assert (read("a.png", frame=1)[..., 0] == 20).all()


def test_an_array_keeps_its_stated_layout():
    np.save("a.npy", np.zeros((3, 4, 3), np.float32))
    head_start.begin("a.npy")
    assert read("a.npy", input_layout="chw").shape == (4, 3, 3)


@pytest.mark.parametrize("kept_bytes", [0, 30, 900])
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.bmp"])
def test_a_damaged_file_gets_its_usual_message(name, kept_bytes):
    save_image(name, noise(40, 50, 3))
    os.truncate(name, kept_bytes)
    with pytest.raises(InputError) as usual:
        read(name)
    head_start.begin(name)
    with pytest.raises(InputError) as early:
        read(name)
    assert str(early.value) == str(usual.value)


def test_a_job_past_a_limit_does_not_wait_for_the_decoder(monkeypatch):
    save_image("a.jpg", noise(40, 50, 3))
    may_decode, has_decoded = threading.Event(), threading.Event()

    def decode_when_allowed(*_):
        may_decode.wait(30)
        has_decoded.set()
        return noise(40, 50, 3)

    def refuse(shape):
        raise LimitError(f"{shape} is too large")

    monkeypatch.setattr(jpeg, "_decode_strictly", decode_when_allowed)
    head_start.begin("a.jpg")
    with pytest.raises(LimitError, match=r"\(3, 40, 50\) is too large"):
        read("a.jpg", refuse)
    assert not has_decoded.is_set()
    may_decode.set()


def test_a_failed_call_leaves_no_picture_for_the_next_one():
    save_image("a.png", noise(300, 300, 3))
    with pytest.raises(UsageError):
        feature_maps("a.png", network="no-such-network")
    second = noise(300, 300, 3, seed=1)
    save_image("a.png", second)
    assert np.array_equal(read("a.png"), second)


def test_a_large_photo_gives_the_same_maps_in_the_command_and_in_python():
    pixels = noise(300, 300, 3)
    save_image("a.png", pixels)
    expected = feature_maps(pixels, network="focus", input_layout="hwc")
    assert np.array_equal(feature_maps("a.png", network="focus"), expected)
    in_new_process("apply", "a.png", "--network", "focus", "-o", "a.npy", check=True)
    np.testing.assert_allclose(np.load("a.npy"), expected, atol=1e-5)
