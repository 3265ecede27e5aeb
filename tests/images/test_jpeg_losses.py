"""A JPEG is read if its whole picture is there, and refused if not: with or without simplejpeg."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from rgbconv_cli import InputError, load_image

from image_files import by_pillow, decoded
from support import noise

TRAILERS = {
    "nothing": b"",
    "zeros": bytes(20_000),
    "text": b"\0\0\1\x0aImage_UTC_Data" * 1000,
    "erased flash": b"\xff" * 20_000,
    "a preview": b"\0\0notes" + by_pillow(noise(8, 8, 3), "JPEG"),
}


@pytest.fixture(autouse=True, params=["simplejpeg", "no simplejpeg"])
def decoder(request, monkeypatch):
    if request.param == "no simplejpeg":
        monkeypatch.setattr("rgbconv_cli.images.read.jpeg.simplejpeg", None)


@pytest.fixture(
    params=[
        {},
        {"progressive": True},
        {"restart_marker_rows": 1},
        {"progressive": True, "restart_marker_blocks": 7},
    ],
    ids="+".join,
)
def whole(request):
    return by_pillow(noise(45, 70, 3), "JPEG", **request.param)


def read(data):
    return load_image(data, values="raw").transpose(1, 2, 0)


def markers_in(data):
    """Find where each marker after the first scan's header starts."""
    start = data.index(b"\xff\xda") + 2
    return [marker.start() for marker in re.compile(rb"\xff[\xc4\xd0-\xda]").finditer(data, start)]


@pytest.mark.parametrize("trailer", TRAILERS)
def test_a_whole_picture_needs_no_end_marker(whole, trailer):
    assert_array_equal(read(whole[:-2] + TRAILERS[trailer]), decoded(whole))


def test_fill_bytes_may_stand_before_any_marker(whole):
    filled = bytearray(whole)
    for position in reversed([2, *markers_in(whole)]):
        filled[position:position] = b"\xff\xff"
    assert_array_equal(read(bytes(filled)), decoded(whole))


@pytest.mark.parametrize("trailer", TRAILERS)
def test_a_file_that_is_cut_anywhere_is_refused(whole, trailer):
    anywhere = np.linspace(whole.index(b"\xff\xda") + 20, len(whole) - 40, 12).astype(int)
    for length in [*anywhere, *markers_in(whole)[:-1]]:
        with pytest.raises(InputError, match="damaged"):
            read(whole[:length] + TRAILERS[trailer])


def test_the_end_marker_does_not_hide_lost_restart_intervals():
    data = by_pillow(noise(90, 70, 3), "JPEG", restart_marker_rows=1)
    with pytest.raises(InputError, match="damaged"):
        read(data[: data.index(b"\xff\xd2")] + data[-2:])


@pytest.mark.parametrize("optimize", [False, True])
def test_a_flat_picture_is_not_taken_for_padding(optimize):
    data = by_pillow(Image.new("L", (512, 512), 128), "JPEG", optimize=optimize)
    assert read(data).min() == 128
