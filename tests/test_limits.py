"""Each limit refuses from a header or a plan. No file here holds the data that it claims."""

import io
import re
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from rgbconv_cli import InputError, UsageError, load_image, load_kernel
from rgbconv_cli.networks.text import syntax as layer_syntax
from rgbconv_cli.planning import limits
from rgbconv_cli.typed_numbers import python_syntax

from graphs import Graph
from image_files import by_pillow, npy, png, retagged, tiff
from support import ROOT, noise, save_image, save_json

SMALL = noise(16, 16, 3)


def npy_header(*shape):
    file = io.BytesIO()
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


def resized_header(format, packing, side):
    old, new = (struct.pack(packing, length, length) for length in (16, side))
    return by_pillow(SMALL, format).replace(old, new, 2 if format == "GIF" else 1)


CLAIMING = {
    "png": lambda side: png(SMALL, 8, 2, size=(side, side)),
    "16-bit png": lambda side: png(SMALL, 16, 2, size=(side, side)),
    "jpeg": lambda side: resized_header("JPEG", ">HH", side),
    "gif": lambda side: resized_header("GIF", "<HH", side),
    "bmp": lambda side: resized_header("BMP", "<II", side),
    "qoi": lambda side: resized_header("QOI", ">II", side),
    "tiff": lambda side: retagged(tiff(SMALL), ImageWidth=side, ImageLength=side),
    "pnm": lambda side: b"P6 %d %d 255\n" % (side, side),
    "npy": lambda side: npy_header(3, side, side),
}


@pytest.fixture
def little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60_000_000


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize("kind", CLAIMING)
@pytest.mark.parametrize("side", [15_812, 60_000])
def test_image_size(kind, side):
    Path("image").write_bytes(CLAIMING[kind](side))
    with pytest.raises(InputError, match="over the limit"):
        load_image("image")


def test_a_200_megapixel_photo_is_within_the_limit():
    Path("image").write_bytes(png(SMALL, 8, 2, size=(12_240, 16_320))[:-20])
    with pytest.raises(InputError, match="truncated"):
        load_image("image")


@pytest.mark.usefixtures("little_memory")
def test_a_tiff_tile_cannot_outgrow_the_limit():
    data = tiff(SMALL, tile=(16, 16), compression="zlib")
    Path("image").write_bytes(retagged(data, TileWidth=2**15, TileLength=2**15))
    with pytest.raises(InputError, match="tile"):
        load_image("image")


@pytest.mark.usefixtures("little_memory")
def test_an_array_header_cannot_claim_gigabytes():
    Path("a.npy").write_bytes(b"\x93NUMPY\2\0\xff\xff\xff\x7f{")
    with pytest.raises(InputError, match="damaged"):
        load_image("a.npy")


def test_an_oversized_image_or_array_fails_alone(rgbconv):
    Path("big.png").write_bytes(CLAIMING["png"](20_000))
    Path("big.npy").write_bytes(npy_header(2_000, 1_000, 1_000))
    Path("good.npy").write_bytes(npy(SMALL[..., 0]))
    outcome = rgbconv("apply", "big.png", "big.npy", "good.npy", "-k", "identity", "--json")
    statuses = {record["input"]: record["status"] for record in outcome.records}
    assert statuses == {"big.png": "error", "big.npy": "error", "good.npy": "ok"}
    assert outcome.status == 1


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize(
    ("flags", "what"),
    [
        ("-k green --padding 100000", "pixels in a map"),
        ("-k green --padding 1000000 --stride 100000", "padded pixels"),
        ("-k green --resize 100000", "pixels after resizing"),
        ("-k green --crop 100000", "pixels after resizing or cropping"),
        ("--filters 1000000000", "maps of"),
        ("--filters 16000 --padding 2000", "values from"),
        ("--filters 1 --kernel-size 5000,1 --padding same", "window of"),
        ("--filters 100 --kernel-size 1000 --padding same", "weights of"),
        ("--filters 1 --kernel-size 4000 --padding 4000", "multiply-adds"),
    ],
)
def test_what_flags_imply(rgbconv, flags, what):
    outcome = rgbconv("apply", save_image("a.png", SMALL), *flags.split(), "--format", "npy")
    assert outcome.status == 2 and what in outcome.err and "over the limit" in outcome.err
    assert not list(Path().glob("rgbconv-out/*"))


@pytest.mark.usefixtures("little_memory")
def test_kernel_file_size():
    with open("k.json", "wb") as file:
        file.truncate(64_000_001)
    with pytest.raises(UsageError, match="bytes: 64,000,001 is over the limit"):
        load_kernel("k.json")


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize(
    ("name", "item"),
    [("k.json", "1,"), ("k.json", "[[[[]]]],"), ("k.yaml", "1,"), ("k.yaml", "- 1\n")],
)
def test_values_are_counted_before_parsing(name, item):
    Path(name).write_text("]" + item * (1_000_001 if "[" in item else 5_000_001), newline="\n")
    with pytest.raises(UsageError, match=r"values: .* over the limit"):
        load_kernel(name)


@pytest.mark.parametrize("name", ["k.json", "k.yaml"])
@pytest.mark.parametrize(("depth", "said"), [(32, "weights"), (33, "nest"), (100_000, "nest")])
def test_nesting(name, depth, said):
    Path(name).write_text("[" * depth + "]" * depth)
    with pytest.raises(UsageError, match=said):
        load_kernel(name)


@pytest.mark.usefixtures("little_memory")
def test_alias_expansion():
    levels = [f"- &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    Path("k.yaml").write_text("\n".join(["- &a0 [1]", *levels]))
    with pytest.raises(UsageError, match="aliases expanded"):
        load_kernel("k.yaml")


def test_layers(rgbconv):
    network = save_json("n.json", {"layers": [{"type": "relu"}] * 2_001})
    outcome = rgbconv("shapes", "--network", network)
    assert outcome.status == 2 and "over the limit of 2,000" in outcome.err


def test_the_docs_state_every_limit():
    table = (ROOT / "docs" / "limits.md").read_text("utf-8")
    stated = [int(cell.replace(",", "")) for cell in re.findall(r"\| ([\d,]+) \|", table)]
    declared = [
        value for name, value in vars(limits).items() if name.isupper() and isinstance(value, int)
    ]
    beside_their_code = [python_syntax._CODE_CHARACTERS, layer_syntax._MOST_LETTERS]
    with_a_second_row = [limits.HELD_VALUES, limits.DOCUMENT_VALUES]
    assert sorted(stated) == sorted(declared + beside_their_code + with_a_second_row)


@pytest.mark.usefixtures("little_memory")
def test_a_small_onnx_file_cannot_unfold_into_gigabytes(rgbconv):
    graph = Graph([1, 3, 8, 8])
    doubled = graph.constant(np.ones(4, np.float32))
    for _ in range(26):
        doubled = graph.add("Concat", doubled, source=doubled, axis=0)
    graph.add("Add", doubled, source="x")
    outcome = rgbconv("shapes", "--network", graph.save())
    assert outcome.status == 2 and "over the limit" in outcome.err
