"""Raw, hexadecimal and C files, read by the tools that they are for."""

import random
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from whole_numbers import ROUNDINGS, in_type, python_sums

from rgbconv_cli import feature_maps
from rgbconv_cli.options.output import INTEGER_TYPES

from support import PHOTO, ROOT, noise, save_image, save_json

needs_c = pytest.mark.skipif(not shutil.which("gcc"), reason="it needs gcc")
needs_verilog = pytest.mark.skipif(not shutil.which("iverilog"), reason="it needs Icarus Verilog")

# A convolution that knows nothing but the header.
PLAIN_C = r"""
#include <stdio.h>
#include "golden.h"
#include "golden.h"
#ifdef RGBCONV_LAYOUT_HWC
#define AT(c, y, x, C, H, W) (((y) * (W) + (x)) * (C) + (c))
#else
#define AT(c, y, x, C, H, W) (((c) * (H) + (y)) * (W) + (x))
#endif
#define R(name) RGBCONV_##name

static int64_t floor_of(int64_t n, int64_t d) { return n / d - (n % d < 0); }

static int64_t rounded(int64_t n, int64_t d) {
    int64_t below = floor_of(n, d), twice_rest = 2 * (n - below * d);
#if defined RGBCONV_ROUND_TRUNC
    return n / d;
#elif defined RGBCONV_ROUND_HALF_UP
    return below + (twice_rest >= d);
#elif defined RGBCONV_ROUND_HALF_AWAY
    return below + (twice_rest > d || (twice_rest == d && n > 0));
#elif defined RGBCONV_ROUND_EVEN
    return below + (twice_rest > d || (twice_rest == d && below % 2));
#endif
    return below + 0 * twice_rest;
}

static int64_t value_at(int map, int y, int x) {
    int depth = R(INPUT_CHANNELS) / R(GROUPS), group = map / (R(OUTPUT_CHANNELS) / R(GROUPS));
    int64_t sum = 0;
    for (int c = 0; c < depth; c++)
    for (int i = 0; i < R(KERNEL_HEIGHT); i++)
    for (int j = 0; j < R(KERNEL_WIDTH); j++) {
        int row = y * R(STRIDE_HEIGHT) + i * R(DILATION_HEIGHT) - R(PAD_TOP);
        int column = x * R(STRIDE_WIDTH) + j * R(DILATION_WIDTH) - R(PAD_LEFT);
        int64_t input = R(PAD_VALUE);
        if (row >= 0 && row < R(INPUT_HEIGHT) && column >= 0 && column < R(INPUT_WIDTH))
            input = rgbconv_input[AT(group * depth + c, row, column,
                                     R(INPUT_CHANNELS), R(INPUT_HEIGHT), R(INPUT_WIDTH))];
        sum += input * rgbconv_weights[map * depth * R(KERNEL_HEIGHT) * R(KERNEL_WIDTH)
                                       + AT(c, i, j, depth, R(KERNEL_HEIGHT), R(KERNEL_WIDTH))];
    }
#ifdef RGBCONV_FACTOR_NUMERATOR
    int64_t n = R(FACTOR_NUMERATOR), d = R(FACTOR_DENOMINATOR);
#else
    int64_t n = rgbconv_factor_numerators[map], d = rgbconv_factor_denominators[map];
#endif
    n = sum * n * R(BIAS_DENOMINATOR) + rgbconv_bias[map] * d;
#ifdef RGBCONV_ACTIVATION_RELU
    if (n < 0) n = 0;
#endif
    return rounded(n, d * R(BIAS_DENOMINATOR));
}

int main(void) {
    int count = 0;
    for (int map = 0; map < R(OUTPUT_CHANNELS); map++)
    for (int y = 0; y < R(OUTPUT_HEIGHT); y++)
    for (int x = 0; x < R(OUTPUT_WIDTH); x++) {
#ifdef RGBCONV_POOL_MAX
        int64_t value = INT64_MIN;
        for (int i = 0; i < R(POOL_KERNEL_HEIGHT); i++)
        for (int j = 0; j < R(POOL_KERNEL_WIDTH); j++) {
            int row = y * R(POOL_STRIDE_HEIGHT) + i, column = x * R(POOL_STRIDE_WIDTH) + j;
            int64_t cell = value_at(map, row, column);
            if (cell > value) value = cell;
        }
#else
        int64_t value = value_at(map, y, x);
#endif
#ifdef RGBCONV_OVERFLOW_SATURATE
        if (value < LOWEST) value = LOWEST;
        if (value > HIGHEST) value = HIGHEST;
#endif
        int at = AT(map, y, x, R(OUTPUT_CHANNELS), R(OUTPUT_HEIGHT), R(OUTPUT_WIDTH));
        count += (TYPE)value == rgbconv_expected[at];
    }
    printf("%d %d", count, (int)(sizeof rgbconv_expected / sizeof(TYPE)));
}
"""


def run_c(source, *flags):
    Path("check.c").write_text(source)
    strict = ["-std=c99", "-pedantic", "-Wall", "-Werror"]
    subprocess.run(["gcc", *strict, *flags, "check.c", "-o", "check"], check=True)
    return subprocess.check_output(["./check"], text=True)


def array_in(path, name):
    body = re.search(rf"rgbconv_{name}\[\d+\] = \{{(.*?)\}};", Path(path).read_text(), re.DOTALL)[1]
    return [int(number) for number in re.findall(r"-?\d+", re.sub(r"/\*.*", "", body))]


@needs_c
@pytest.mark.parametrize("seed", range(20))
def test_a_plain_c_convolution_agrees_with_the_header(rgbconv, seed):
    choose, numbers = random.Random(seed).choice, np.random.default_rng(seed)
    input_type, groups = choose(["uint8", "int8", "int16", "int32"]), choose([1, 2])
    limits = np.iinfo(input_type)
    np.save("x.npy", numbers.integers(limits.min, limits.max, (4, 11, 23), input_type))
    np.save("w.npy", numbers.integers(-200, 200, (2, 4 // groups, 2, 3)))
    dtype = INTEGER_TYPES[seed % len(INTEGER_TYPES)]
    options = {
        "--dtype": dtype,
        "--round": list(ROUNDINGS)[seed % len(ROUNDINGS)],
        "--overflow": choose(["saturate", "wrap"]),
        "--output-layout": choose(["chw", "hwc"]),
        "--scale": choose(["1/2", "-3/1024", "1/9,5/512"]),
        "--bias": choose(["0", "-5,70", "1/2"]),
        "--stride": choose(["1", "2,3"]),
        "--dilation": choose(["1", "2,1"]),
        "--padding": choose(["same", "1,0,2,3"]),
        "--pad-value": choose(["0", "-14"]),
        "--activation": choose(["none", "relu"]),
        "--groups": groups,
        **choose([{}, {"--pool": "max:2"}]),
    }
    flags = [word for pair in options.items() for word in pair]
    record = rgbconv("apply", "x.npy", "-k", "w.npy", *flags, "-o", "golden.h", "--json").record
    lowest = "0" if dtype.startswith("u") else f"{dtype.upper()}_MIN"
    macros = [f"-DTYPE={dtype}_t", f"-DLOWEST={lowest}", f"-DHIGHEST={dtype.upper()}_MAX"]
    assert run_c(PLAIN_C, *macros).split() == [str(np.prod(record["output_shape"]))] * 2


@needs_c
def test_the_c_example_of_the_manual_prints_what_it_says(rgbconv):
    page = (ROOT / "docs/integers.md").read_text(encoding="utf-8")
    flags = re.search(r"apply samples/photo.jpg (.*golden\.h)", page)[1]
    assert rgbconv("apply", PHOTO, *shlex.split(flags)).status == 0
    printed = run_c(re.search(r"```c\n(.*?)```", page, re.DOTALL)[1])
    assert f"prints `{printed.strip()}`" in page


@needs_c
def test_names_and_labels_stay_inside_their_comments(rgbconv):
    text = '*/\n#error out /* "é" ??/\n\\'
    kernel = {"name": text, "labels": [text, "*\\\n/"], "weights": [[[[-(2**31)]]], [[[1]]]]}
    save_json("k.json", kernel)
    flags = ["-k", "k.json", "--scale", 4, "--dtype", "int64", "-o", "golden.h"]
    assert rgbconv("apply", f"[[{2**31}]]", *flags).status == 0
    assert rgbconv("kernels", "convert", "k.json", "-o", "weights.h").status == 0
    program = '#include "golden.h"\nint main(void) { return rgbconv_expected[0] != INT64_MIN; }\n'
    run_c(program)
    run_c('#include "weights.h"\nint main(void) { return rgbconv_weights[0] != INT32_MIN; }\n')


@needs_verilog
@pytest.mark.parametrize("dtype", INTEGER_TYPES)
def test_a_verilog_convolution_agrees_with_the_hex_files(rgbconv, dtype):
    image, kernel = save_image("a.png", noise(6, 7)), "[-100 3 1; 90 -7 2]/4"
    rgbconv("apply", image, "-k", "[[1]]", "--dtype", "uint8", "-o", "input.hex")
    rgbconv("kernels", "convert", kernel, "--dtype", "int8", "-o", "weights.hex")
    flags = ["--dtype", dtype, "--round", "floor", "--overflow", "wrap", "-o", "expected.hex"]
    rgbconv("apply", image, "-k", kernel, *flags)
    top = np.iinfo(dtype).bits - 1
    Path("bench.v").write_text(f"""
        module bench;
          reg [7:0] pixels [0:41];
          reg signed [7:0] weights [0:5];
          reg [{top}:0] expected [0:24];
          reg signed [63:0] sum;
          integer at, tap, equal = 0;
          initial begin
            $readmemh("input.hex", pixels);
            $readmemh("weights.hex", weights);
            $readmemh("expected.hex", expected);
            for (at = 0; at < 25; at = at + 1) begin
              sum = 0;
              for (tap = 0; tap < 6; tap = tap + 1)
                sum = sum + weights[tap]
                    * $signed({{1'b0, pixels[(at / 5 + tap / 3) * 7 + at % 5 + tap % 3]}});
              sum = sum >>> 2;
              if (sum[{top}:0] === expected[at]) equal = equal + 1;
            end
            $display("%0d", equal);
          end
        endmodule
    """)
    subprocess.run(["iverilog", "bench.v", "-o", "bench"], check=True)
    assert subprocess.check_output(["vvp", "bench"], text=True).strip() == "25"


@pytest.mark.parametrize("layout", ["chw", "hwc"])
@pytest.mark.parametrize("dtype", ["int16", "uint8", "float32", "float64"])
def test_every_format_holds_the_same_values_in_many_pieces(rgbconv, dtype, layout):
    pixels = noise(600, 1000, 3)
    image = save_image("a.png", pixels)
    expected = feature_maps(image, "sobel", dtype=dtype)
    if layout == "hwc":
        expected = expected.transpose(1, 2, 0)
    for name in ("a.npy", "a.bin", "a.hex"):
        flags = ["--dtype", dtype, "--output-layout", layout, "-o", name]
        assert rgbconv("apply", image, "-k", "sobel", *flags).status == 0
    little_endian = np.dtype(dtype).newbyteorder("<")
    lines = Path("a.hex").read_text().splitlines()
    assert set(map(len, lines)) == {2 * little_endian.itemsize}
    from_hex = np.frombuffer(bytes.fromhex("".join(lines)), little_endian.newbyteorder(">"))
    assert np.load("a.npy").shape == expected.shape
    for values in (np.load("a.npy"), np.fromfile("a.bin", little_endian), from_hex):
        np.testing.assert_allclose(values.reshape(expected.shape), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("format", ["bin", "hex", "h", "npy", "csv"])
def test_a_batch_is_resumed(rgbconv, format):
    for seed in range(3):
        save_image(f"in/{seed}.png", noise(5, 6, seed=seed))
    flags = ["apply", "in", "-k", "[1 -1]/2", "--dtype", "int8", "--format", format, "-o", "out"]

    def statuses(*more):
        records = rgbconv(*flags, "--skip-existing", "--json", *more).records
        return sorted(record["status"] for record in records)

    assert statuses() == ["ok"] * 3
    save_image("in/1.png", noise(5, 6, seed=9))
    assert statuses() == ["ok", "skipped", "skipped"]
    assert statuses("--round", "floor") == ["ok"] * 3
    assert statuses("--scale", "1/9") == statuses("--scale", repr(1 / 9)) == ["ok"] * 3
    assert len(list(Path("out/in").glob(f"*.{format}"))) == 3


def test_a_header_in_a_batch_holds_its_own_image(rgbconv):
    pixels = [noise(4, 40, seed=seed) for seed in range(2)]
    images = [save_image(f"{index}.png", plane) for index, plane in enumerate(pixels)]
    assert (
        rgbconv(
            "apply", *images, "-k", "[3 -1]", "--dtype", "int8", "--name", "{stem}.h", "-o", "."
        ).status
        == 0
    )
    for index, plane in enumerate(pixels):
        expected = in_type(python_sums([plane], [[[[3, -1]]]]), "int8", "saturate")
        assert array_in(f"{index}.h", "input") == plane.ravel().tolist()
        assert array_in(f"{index}.h", "expected") == expected.ravel().tolist()


def test_a_matrix_is_printed_as_hex(rgbconv):
    outcome = rgbconv("apply", "[[1, 2, 0]]", "-k", "[1 -1]", "--dtype", "int16", "--format", "hex")
    assert outcome.out == "ffff\n0002\n"


@pytest.mark.parametrize(
    ("flags", "expected", "factor"),
    [
        (["[1 2 -1]/16", "--dtype", "int8"], [1, 2, -1], "1/16"),
        (["[1 2 4]", "--normalize", "--dtype", "int8"], [1, 2, 4], "1/7"),
        (["box:2", "--dtype", "uint8"], [1, 1, 1, 1], "1/4"),
        (["[1 2 -1]/16", "--scale", "32", "--dtype", "int8"], [2, 4, -2], "1"),
        (["[1 2 -1]/2", "--dtype", "int8", "--round", "half-away"], [1, 1, -1], "1"),
        (["[0.1 0.25]", "--scale", "100", "--dtype", "int16"], [10, 25], "1"),
        (
            [
                "[0.3 -0.7]",
                "--scale",
                "256",
                "--dtype",
                "int8",
                "--round",
                "even",
                "--overflow",
                "saturate",
            ],
            [77, -128],
            "1",
        ),
        (["[1 2 -1]/16"], [1 / 16, 1 / 8, -1 / 16], "1"),
    ],
)
def test_convert_writes_weights(rgbconv, flags, expected, factor):
    record = rgbconv("kernels", "convert", *flags, "-o", "w.bin", "--json").record
    assert np.fromfile("w.bin", record["dtype"]).tolist() == expected
    assert record["factors"] == [factor]


def test_convert_writes_each_layout(rgbconv):
    weights = noise(2, 3, 4, 5).astype(np.int16) - 128
    np.save("w.npy", weights)
    convert = ["kernels", "convert", "w.npy", "--layout", "ohwi", "--channel-order", "bgr"]
    expected = weights[:, ::-1].transpose(0, 2, 3, 1).ravel()
    rgbconv(*convert, "-o", "w.h")
    assert_array_equal(array_in("w.h", "weights"), expected)
    printed = rgbconv(*convert, "--dtype", "int8", "--format", "hex").out
    assert_array_equal(np.frombuffer(bytes.fromhex(printed), np.int8), expected)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("gaussian:1 -o w.h", "not whole numbers"),
        ("[[300]] --dtype int8 -o w.hex", "int8 cannot hold 1 weight"),
        ("sobel --dtype int8 -o w.json", "with a kernel file"),
        ("sobel --round floor -o w.bin", "without an integer type"),
        ("sobel --format hex -o w.bin", "disagree"),
    ],
)
def test_convert_refuses(rgbconv, flags, said):
    outcome = rgbconv("kernels", "convert", *flags.split())
    assert outcome.status == 2 and said in outcome.err and not list(Path().iterdir())
