"""A GIF's frames are composed as browsers do it, and an animation keeps its length."""

import struct
from pathlib import Path

import imagecodecs
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageSequence

from rgbconv_cli import apply, feature_maps

from image_files import by_pillow, chunk, decoded
from support import noise

KEEP, WIPE, PUT_BACK = 1, 2, 3
PALETTE = bytes([255, 0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0])
LETTERS = {(1, 0, 0): "r", (0, 1, 0): "g", (0, 0, 1): "b", (1, 1, 1): "."}  # Over white.


def frame(letters, left=0, disposal=KEEP):
    """Make a frame of one row. A dot is transparent."""
    flags = disposal << 2 | ("." in letters)
    control = b"!\xf9\4" + struct.pack("<BHBx", flags, 5, 3)
    place = b"," + struct.pack("<4HB", left, 0, len(letters), 1, 0)
    # With 7 bits to an index, each code is one byte: clear, the indices, and end.
    codes = bytes([128, *map("rgb.".index, letters), 129])
    return control + place + bytes([7, len(codes)]) + codes + b"\0"


def gif(*frames):
    return b"GIF89a" + struct.pack("<HHB2x", 4, 1, 0x81) + PALETTE + b"".join(frames) + b";"


def shown(data):
    rows = feature_maps(data, [[1]], alpha="white").reshape(-1, 3, 4).transpose(0, 2, 1)
    return ["".join(LETTERS[tuple(pixel)] for pixel in row.tolist()) for row in rows]


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([frame("rrrr"), frame("gg", 1, WIPE), frame("b", 2)], ["rrrr", "rggr", "r.br"]),
        ([frame("rrrr", 0, WIPE), frame("g", 1)], ["rrrr", ".g.."]),
        ([frame("rrrr"), frame("gg", 1, PUT_BACK), frame("b", 2)], ["rrrr", "rggr", "rrbr"]),
        ([frame("rrrr", 0, PUT_BACK), frame("g.", 1)], ["rrrr", ".g.."]),
        (
            [frame("rrrr"), frame("g", 0, WIPE), frame("b", 1, 0), frame("b", 3)],
            ["rrrr", "grrr", ".brr", ".brb"],
        ),
        ([frame("gg", 1), frame("b.bb", 1)], [".gg.", ".bgb"]),
    ],
)
def test_frames_are_composed(frames, expected):
    assert shown(gif(*frames)) == expected


def test_a_gif_that_never_shows_a_hole_has_no_alpha():
    source = gif(frame("rrrr", 0, WIPE), frame("gggg"), frame("b..b"))
    apply(source, [[1]], output="out.png")
    with Image.open("out.png") as image:
        assert image.mode == "RGB"


@pytest.mark.parametrize("interlace", [False, True])
def test_a_still_gif_needs_no_end_marker(interlace):
    data = by_pillow(noise(40, 30, 3), "GIF", interlace=interlace)
    pixels = feature_maps(data[:-1], [[1]], values="raw").transpose(1, 2, 0)
    assert_array_equal(pixels, decoded(data))


def test_an_animation_is_refused_wherever_it_is_cut():
    data = gif(frame("rrrr"), frame("gggg"), frame("bbbb"))
    for length in range(len("GIF8"), len(data)):
        assert "truncated" in apply(data[:length], [[1]], output="out.gif")[0].error, length


def sixty_a_second(format):
    frames = noise(120, 4, 4, 3)
    if format == "avif":
        data = imagecodecs.avif_encode(frames, speed=10)
        scale = data.index(b"mdhd") + 24  # The frames last one tick each.
        return data[:scale] + struct.pack(">I", 60) + data[scale + 4 :]
    first, *rest = map(Image.fromarray, frames)
    first_part, *parts = by_pillow(first, "PNG", save_all=True, append_images=rest).split(
        b"\0\0\0\x1afcTL"
    )
    delay = struct.pack(">HH", 1, 60)
    return first_part + b"".join(
        chunk(b"fcTL", part[:20] + delay + part[24:26]) + part[30:] for part in parts
    )


@pytest.mark.parametrize("format", ["gif", "png", "webp"])
@pytest.mark.parametrize("source", ["png", "avif"])
def test_sixty_frames_a_second_keep_their_length(source, format):
    Path("in").write_bytes(sixty_a_second(source))
    apply("in", [[1]], output=f"out.{format}")
    with Image.open(f"out.{format}") as image:
        durations = [
            shown.convert("RGB").info["duration"] for shown in ImageSequence.Iterator(image)
        ]
    assert len(durations) == 120 and sum(durations) == pytest.approx(2000, abs=1)
