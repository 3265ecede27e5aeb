"""Dumps as devices write them. A correct port is a match in every form."""

import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import signal

import rgbconv_cli
from rgbconv_cli.diagnosis.observed.dump import Expectation
from rgbconv_cli.diagnosis.observed.dumps import read_dump
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.images.read.sources import Source

from support import PHOTO, read_pixels, save_image

PIXELS = read_pixels(PHOTO)[100:148, 200:264]
GREEN = PIXELS[..., 1]
SOBEL = [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]
EDGES = signal.correlate2d(GREEN.astype(int), SOBEL, "valid")
SMALL_EDGES = EDGES // 8
VALUES_BY_TYPE = {
    "uint8": [GREEN, PIXELS, EDGES.clip(0, 255)],
    "int8": [SMALL_EDGES, PIXELS.astype(int) - 128],
    "int16": [EDGES, GREEN],
    "uint16": [GREEN.astype(int) * 200],
    "int32": [EDGES, EDGES * 3001],
    "int64": [EDGES],
    "float16": [EDGES / 255, PIXELS / 255],
    "float32": [EDGES / 255, EDGES, PIXELS / 255, PIXELS, EDGES.clip(0) / 7],
    "float64": [EDGES / 255, GREEN],
}


def readings(data, name="dump.bin", count=0, dtype=None):
    data = data.encode() if isinstance(data, str) else data
    expectation = Expectation((1, 1, count) if count else None, dtype)
    return [dump.arrays[""] for dump in read_dump(Source(name, data), expectation)]


def lines_of(values, spelling, bits):
    return "".join(f"{int(value) % 2**bits:{spelling}}\n" for value in values.ravel())


@pytest.fixture
def check(rgbconv):
    """Diagnoses a dump of the Sobel filter on a grey picture."""

    def call(path, *flags):
        image = save_image("grey.png", GREEN)
        return rgbconv("diagnose", image, "-k", str(SOBEL), "--observed", path, "--check", *flags)

    return call


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", VALUES_BY_TYPE)
def test_raw_values_are_recognised_with_or_without_the_expected_size(dtype, order):
    for values in VALUES_BY_TYPE[dtype]:
        stored = values.astype(np.dtype(dtype).newbyteorder(order)).ravel()
        # The port may have used another padding, or a stride of 2.
        for count in (stored.size, stored.size + 100, stored.size * 4):
            found = readings(stored.tobytes(), count=count)
            assert any(np.array_equal(reading, stored) for reading in found)


@pytest.mark.parametrize(
    ("dtype", "values", "flags", "read_as"),
    [
        ("u1", EDGES.clip(0, 255), "--values byte --activation uint8", "raw uint8"),
        ("i1", EDGES.clip(-128, 127), "--values byte --activation clip:-128:127", "raw int8"),
        ("<f2", EDGES / 255, "", "raw float16"),
        (">f4", EDGES / 255, "", "raw big-endian float32"),
        (">i2", EDGES, "--values byte", "raw big-endian int16"),
    ],
)
def test_a_correct_raw_dump_is_a_match(check, dtype, values, flags, read_as):
    values.astype(dtype).tofile("theirs.bin")
    outcome = check("theirs.bin", "--json", *flags.split())
    record = outcome.record
    assert (outcome.status, record["match"], record["findings"]) == (0, True, [])
    assert record["read_as"] == read_as


def test_bfloat16_is_told_from_float16(check):
    halves = (np.float32(EDGES / 255).view(np.uint32) + 0x8000) >> 16
    halves.astype("<u2").tofile("theirs.bin")
    for flags in ([], ["--dtype", "bfloat16"]):
        record = check("theirs.bin", "--json", *flags).record
        assert (record["agrees"], record["read_as"]) == (True, "raw bfloat16")


TEXTS = {
    "out.hex": lines_of(EDGES, "04x", 16),
    "upper.txt": lines_of(EDGES, "08X", 32),
    "twelve_bits.mem": "// memory data file\n@0\n" + lines_of(EDGES, "03x", 12),
    "eighteen_bits.mem": lines_of(EDGES, "05x", 18),
    "printf.txt": lines_of(EDGES, "#x", 32),
    "writememb.txt": "// 0x00000000\n" + lines_of(EDGES, "016b", 16),
    "eleven_bits.bin": lines_of(EDGES, "011b", 11),
    "plain_xxd.txt": EDGES.astype("<i2").tobytes().hex("\n", -30),
    "serial.log": EDGES.astype(">i2").tobytes().hex(" "),
    "floats.hex": "\r\n".join(struct.pack(">f", value).hex() for value in EDGES.ravel()),
    "out.h": "#include <stdint.h>\n#define N 9\nconst int16_t out[46][62] = "
    + str(EDGES.tolist()).replace("[", "{").replace("]", "}")
    + ";\n",
    "floats.c": "float y[] = {" + "".join(f"{value}.0f, " for value in EDGES.ravel()) + "};",
    "bytes.h": "unsigned char y[] = {"
    + ", ".join(f"0x{byte:02x}" for byte in EDGES.astype("<i4").tobytes())
    + "};\nunsigned int y_len = 11408;\n",
}


@pytest.mark.parametrize("name", TEXTS)
def test_a_correct_text_dump_is_a_match(check, name):
    Path(name).write_text(TEXTS[name], newline="")
    outcome = check(name, "--values", "byte", "--json")
    assert (outcome.status, outcome.record["match"]) == (0, True)


@pytest.mark.parametrize(
    "command",
    [
        *("xxd", "xxd -g 1", "xxd -b", "xxd -p", "xxd -i", "xxd -a", "hexdump", "hexdump -C"),
        *("od -t x1", "od -t x4", "od -A x -t x1z", "od -A n -v -t x2"),
    ],
)
def test_listings_give_the_bytes_back(command):
    if not shutil.which(command.split()[0]):
        pytest.skip("the program is not installed")
    values = np.concatenate([EDGES[:4].ravel(), np.zeros(70), EDGES[5]]).astype("<i2")
    values.tofile("theirs.bin")
    listing = subprocess.run([*command.split(), "theirs.bin"], capture_output=True, check=True)
    assert np.array_equal(readings(listing.stdout, "out.txt", values.size)[0], values)


def test_a_listing_with_a_star_and_letters():
    listing = (
        "00000000  41 42 7c 44 45 46 47 48  49 4a 4b 4c 4d 4e 4f 50  |AB|DEFGHIJKLMNOP|\n"
        "*\n00000030  61 62                                             |ab|\n00000032\n"
    )
    (values,) = readings(listing, "out.txt", dtype="uint8")
    assert values.tobytes() == b"AB|DEFGHIJKLMNOP" * 3 + b"ab"


def test_digits_alone_may_be_hexadecimal_or_decimal(rgbconv):
    for text, read_as in [("09\n16\n", "decimal text"), ("09\n10\n", "hexadecimal text of uint8")]:
        Path("theirs.txt").write_text(text)
        arguments = "[[9, 16]]", "-k", "[[1]]", "--observed", "theirs.txt", "--json"
        record = rgbconv("diagnose", *arguments).record
        assert (record["agrees"], record["read_as"]) == (True, read_as)


def test_a_picture_of_a_correct_port_agrees(rgbconv):
    kernel = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]])
    planes = [signal.correlate2d(PIXELS[..., index], kernel, "valid") for index in range(3)]
    pixels = np.dstack(planes).clip(0, 255).astype(np.uint8)
    image = save_image("in.png", PIXELS)
    for observed in (save_image("theirs.bmp", pixels), Image.fromarray(pixels).convert("RGBA")):
        diagnosis = rgbconv_cli.diagnose(image, kernel, observed)
        assert diagnosis.agrees and set(diagnosis.kinds) == {"quantisation"}
    assert not rgbconv_cli.diagnose(image, kernel, Image.fromarray(pixels[..., ::-1])).agrees


def test_two_readings_that_do_not_fit_are_both_named(check):
    Path("junk.bin").write_bytes(np.random.default_rng(0).bytes(EDGES.size))
    report = " ".join(check("junk.bin").out.split())
    assert "raw uint8" in report and "raw int8" in report and "no reading fits" in report
    record = check("junk.bin", "--dtype", "int8", "--json").record
    assert (record["read_as"], record["undecided"]) == ("raw int8", [])


@pytest.mark.parametrize(
    ("name", "contents", "flags", "words"),
    [
        ("a.bin", "", [], "empty"),
        ("a.bin", "abc", ["--dtype", "int16"], "3 bytes"),
        ("a.mem", "00ff\nxxxx\n", [], "line 2 has bits that the simulation left unknown"),
        ("a.mem", "@0 ff\n@8 fe\n", [], "address @8"),
        ("a.txt", "00000000: 0102  ..\n00000010: 0304  ..\n", [], "line 2 has the offset 16"),
        ("a.txt", "0000000 0102\n*\nfffffffff0\n", [], "limit"),
        ("a.h", "int a[] = {1, 2};\nint b[] = {3};", [], "several C arrays"),
        ("a.h", "int a[] = {1, 2,", [], "never closed"),
        ("a.csv", "1,2,3\n4,,6\n", [], "line 2 has an empty cell"),
        ("a.csv", ",2,3\n4,5,6\n", [], "line 1 has an empty cell"),
        ("a.csv", "1,(2)\n4,5\n", [], "may be a negative number"),
        ("a.txt", "1.5 2.5", ["--dtype", "int8"], "decimal text"),
    ],
)
def test_a_faulty_dump_is_refused_with_its_cause(check, name, contents, flags, words):
    Path(name).write_text(contents)
    outcome = check(name, *flags)
    assert outcome.status and words in " ".join(outcome.err.split())


@pytest.mark.parametrize(
    ("start", "end", "flags", "kind"),
    [
        ("const uint8_t input[9216] = {", "};", [], "quantisation"),
        ("unsigned char const input[] PROGMEM = {", "};", [], "quantisation"),
        ("int input[] = {", "};", ["--dtype", "uint8"], "quantisation"),
        ("", "", ["--dtype", "uint8"], "quantisation"),
        ("void load(uint8_t *raw);\nfloat input[] = {", "};", [], "fault"),
        ("", "", [], "fault"),
    ],
)
def test_only_its_type_tells_a_quantised_input_from_a_missing_division(
    rgbconv, start, end, flags, kind
):
    Path("input.txt").write_text(start + ", ".join(map(str, PIXELS.ravel())) + end)
    image, intent = save_image("colour.png", PIXELS), ["--mean", "0.5", "--std", "0.5"]
    record = rgbconv("diagnose", image, "--observed", "input.txt", "--json", *intent, *flags).record
    assert record["kinds"] == [kind]
    has_no_type = not start and not flags
    assert any("--dtype uint8" in doubt for doubt in record["undecided"]) == has_no_type


def test_a_type_is_refused_if_the_file_has_another(check, rgbconv):
    np.save("theirs.npy", np.float32(EDGES))
    assert "float32" in check("theirs.npy", "--dtype", "int8").err
    assert rgbconv("apply", PHOTO, "-k", "edges", "--dtype", "float16", "-o", "a.npy").status == 2


PIECES = [*"0123456789abfxz@*:|{}[],;=.- \n", "00000000", "0000000 ", "0x", "0b", "//", "a[]={"]


@settings(max_examples=300)
@given(st.binary(max_size=70) | st.lists(st.sampled_from(PIECES)).map("".join), st.booleans())
def test_any_file_is_read_or_refused(data, is_raw):
    try:
        found = readings(data, "dump.bin" if is_raw else "dump.hex")
    except RgbconvError as error:
        found = [error]
    assert 1 <= len(found) <= 3
    is_text = isinstance(data, str)
    # An unforeseen exception would turn into the message for a damaged picture.
    assert "damaged" not in str(found[0]) or not is_text
