"""Integer results against Python's own integers and fractions."""

import random
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import signal
from whole_numbers import ACTIVATIONS, ROUNDINGS, each, in_type, python_pool, python_sums

from rgbconv_cli import apply, feature_maps
from rgbconv_cli.engine.rounding import fit, round_floats
from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.kernels.library import built_in
from rgbconv_cli.options.output import INTEGER_TYPES

from support import PHOTO, noise, save_image, save_json

BINOMIAL = np.outer([1, 2, 1], [1, 2, 1])
# The type of the input, its largest value and the largest weight. The sums of the first two fit
# float32, those of the next two float64, and those of the last only int64.
SIZES = [
    ("uint8", 255, 4),
    ("int8", 127, 127),
    ("int16", 32767, 32767),
    ("uint8", 255, 2**30),
    ("int64", 2**30, 2**26),
]
FACTORS = [
    "1",
    "1/2",
    "1/9",
    "-1/16",
    "3/10",
    "0.7",
    "1518500250/2199023255552",
    "1234567891/9876543211",
]


def bits_for(numbers):
    return next(
        bits
        for bits in range(1, 99)
        if all(-(2 ** (bits - 1)) <= n < 2 ** (bits - 1) for n in numbers)
    )


@pytest.mark.parametrize("seed", range(300))
def test_a_random_convolution_agrees_bit_for_bit(seed):
    choose, numbers = random.Random(seed).choice, np.random.default_rng(seed)
    input_type, largest_input, largest_weight = choose(SIZES)
    groups, depth, filters_in_group = choose([1, 1, 2]), choose([1, 2, 3]), choose([1, 2, 4])
    filters = groups * filters_in_group
    shape = (groups * depth, choose([15, 18]), choose([15, 21, 210]))
    x = numbers.integers(max(np.iinfo(input_type).min, -largest_input), largest_input + 1, shape)
    size = (choose([1, 2, 3]), choose([1, 3, 5]))
    weights = numbers.integers(-largest_weight, largest_weight + 1, (filters, depth, *size))
    geometry = {
        "stride": (choose([1, 2, 3]), choose([1, 1, 2])),
        "dilation": (choose([1, 2]), choose([1, 1, 2])),
        "padding": (1, choose([0, 2]), choose([0, 4]), choose([0, 1])),
        "border": choose(["zeros"] * 3 + ["replicate", "reflect", "symmetric", "circular"]),
        "groups": groups,
    }
    if geometry["border"] == "zeros":
        geometry["pad_value"] = choose([0, -128, 7])
    scales = [choose(FACTORS) for _ in range(choose([1, filters]))]
    biases = [choose(["0", "-1000", "1/2", "-7/3", str(2**60 + 1)]) for _ in range(filters)]
    activation, rounding = choose(list(ACTIVATIONS)), choose(list(ROUNDINGS))
    dtype, overflow = choose(INTEGER_TYPES), choose(["saturate", "wrap"])
    pool = choose([None, None, ("max", 2, 2), ("avg", 2, 2), ("avg", 3, 1), ("max", 1, 3)])
    flip = choose([False, True])

    sums = python_sums(x, weights[..., ::-1, ::-1] if flip else weights, **geometry)
    factors, offsets = (
        np.reshape(list(map(Fraction, texts)), (-1, 1, 1)) for texts in (scales, biases)
    )
    values = each(ACTIVATIONS[activation], sums * factors + offsets)
    whole = each(ROUNDINGS[rounding], python_pool(values, *pool) if pool else values)
    expected = in_type(whole, dtype, overflow)

    (result,) = apply(
        x.astype(input_type),
        weights,
        input_layout="chw",
        scale=scales,
        bias=biases,
        flip=flip,
        activation=activation,
        pool=pool and ":".join(map(str, pool)),
        dtype=dtype,
        round=rounding,
        overflow=overflow,
        output="result.npy",
        **geometry,
    )
    assert result.status == "ok", result.error
    written, report = np.load("result.npy"), result.integers
    assert written.dtype == dtype and written.tolist() == expected.tolist()
    assert report.exact and report.overflowed == (expected != whole).sum()
    assert (report.accumulator.min, report.accumulator.max) == (sums.min(), sums.max())
    assert (
        report.worst_accumulator.bits
        >= report.accumulator.bits
        == bits_for([sums.min(), sums.max()])
    )
    assert [summary.max for summary in result.maps] == expected.max((1, 2)).tolist()


@pytest.mark.parametrize(
    ("flags", "weights", "denominator"),
    [
        (["-k", "[1 2 1; 2 4 2; 1 2 1]/16"], BINOMIAL, 16),
        (["-k", "[1 2 1; 2 4 2; 1 2 1]", "--scale", "1/12"], BINOMIAL, 12),
        (["-k", "[1 2 1; 2 4 2; 1 2 1]/3", "--scale", "1/7"], BINOMIAL, 21),
        (["-k", "[1 2 4]", "--normalize"], [[1, 2, 4]], 7),
        (["--then", "[1 2 4]", "--normalize"], [[1, 2, 4]], 7),
        (["-k", "[1 2 4]/7", "--transpose"], [[1], [2], [4]], 7),
        (["-k", "[0.1 0.25 0.3]"], [[2, 5, 6]], 20),
        (["-k", "[0.5 0.25 1.5]", "--normalize"], [[2, 1, 6]], 9),
        (["-k", "box:3"], np.ones((3, 3)), 9),
        (["-k", "box_blur"], np.ones((5, 5)), 25),
        (["-k", "disk:1"], [[0, 1, 0], [1, 1, 1], [0, 1, 0]], 5),
        (["-k", "kernel.json"], BINOMIAL, 18),
        (["--network", "network.json"], BINOMIAL, 18),
        (["--network", "network.json", "--layer", "conv1", "--scale", "2"], BINOMIAL, 9),
    ],
)
def test_a_factor_stays_a_fraction_wherever_it_is_written(rgbconv, flags, weights, denominator):
    save_json("kernel.json", {"weights": BINOMIAL, "scale": "1/18"})
    save_json("network.json", {"layers": [{"type": "conv", "weights": BINOMIAL, "scale": "1/18"}]})
    pixels = noise(40, 50)
    padding = [] if flags[0] == "--network" else ["--padding", "valid"]
    flags = [*flags, *padding, "--dtype", "int32", "--round", "floor", "-o", "a.npy", "--json"]
    record = rgbconv("apply", save_image("a.png", pixels), *flags).record
    assert record["integers"]["exact"]
    assert_array_equal(np.load("a.npy"), python_sums([pixels], [[weights]]) // denominator)


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, path in built_in().items()
        if "layers" not in Path(path).read_text(encoding="utf-8")
    ],
)
def test_every_built_in_kernel_is_exact(name):
    pixels = noise(3, 40, 40)
    (result,) = apply(pixels, name, dtype="int32", scale=1000, output="a.npy")
    assert result.integers.exact
    assert_allclose(
        np.load("a.npy"), feature_maps(pixels, name, values="raw", scale=1000), atol=0.9
    )


def test_a_header_needs_weights_that_are_written_with_a_factor(rgbconv):
    flags = ["apply", PHOTO, "--resize", 8, "--dtype", "int16", "-o", "a.h", "-k"]
    assert rgbconv(*flags, "green").status == 0
    assert "FACTOR_DENOMINATOR 18" in Path("a.h").read_text()
    for kernel in ("[0.1 0.2]", "gaussian:1"):
        outcome = rgbconv(*flags, kernel)
        assert outcome.status == 2 and "not whole numbers" in outcome.err


def test_a_built_in_bank_is_exact_on_a_large_photo_in_both_layouts():
    pixels = noise(3, 700, 900)
    grey, sobel = pixels.sum(0, dtype=np.int64), np.outer([1, 2, 1], [-1, 0, 1])
    expected = np.array(
        [signal.correlate(grey, k, "valid", "direct") // 3 for k in (sobel, sobel.T)]
    )
    options = {"padding": "valid", "dtype": np.int16, "round": "floor"}
    assert_array_equal(feature_maps(pixels, "sobel", **options), expected)
    assert_array_equal(
        feature_maps(pixels, "sobel", output_layout="hwc", **options), expected.transpose(1, 2, 0)
    )
    (result,) = apply(pixels, "sobel", pool="max:2:3", output="a.npy", **options)
    assert_array_equal(
        np.load("a.npy"),
        np.maximum.reduce([expected[:, r::3, c::3][:, :233, :299] for r, c in np.ndindex(2, 2)]),
    )
    assert result.integers.worst_accumulator.max == 3 * 4 * 255


@pytest.mark.parametrize("largest_weight", [3, 2**15, 2**36])
def test_a_large_kernel_is_exact(largest_weight):
    pixels = noise(90, 120)
    weights = np.random.default_rng(0).integers(-largest_weight, largest_weight, (17, 17))
    result = feature_maps(pixels, weights, dtype="int64", padding=3, pad_value=9)
    expected = python_sums([pixels], [[weights]], padding=(3, 3, 3, 3), pad_value=9)
    assert result.tolist() == expected.tolist()


def test_numbers_beyond_float32_keep_every_digit(maps):
    big = 2**24 + 1
    np.save("weights.npy", np.int32([[big, 1]]))
    np.save("x.npy", np.int32([[big, 3, -big]]))
    for kernel in ("weights.npy", f"[{big} 1]", save_json("k.json", {"weights": [[big, 1]]})):
        for x in ("x.npy", f"[[{big}, 3, {-big}]]"):
            assert maps(x, "-k", kernel, "--dtype", "int64").tolist() == [[[big**2 + 3, 2 * big]]]
    assert maps("x.npy", "-k", "[[1]]", "--mean", 2, "--dtype", "int32")[0, 0, 0] == big - 2
    huge = np.array([[2**60 + 1, -3]])
    assert feature_maps(huge, [[1, 1]], dtype="int64").item() == 2**60 - 2


@pytest.mark.parametrize(
    ("x", "weights", "said"),
    [([[2**40, 1]], [[2**30, 1]], "could need 72 bits"), ([[1, 1]], [[2**53 + 1, 1]], r"2\^53")],
)
def test_numbers_that_are_too_large_are_refused(x, weights, said):
    with pytest.raises(UsageError, match=said):
        feature_maps(np.array(x), weights, dtype="int64")


@pytest.mark.parametrize(("stride", "padding", "dilation"), [(2, 0, 1), (3, 2, 2), (2, 4, 1)])
def test_a_transposed_convolution_is_exact(stride, padding, dilation):
    x, weights = noise(2, 6, 7).astype(np.int64) * 2**20 + 1, noise(3, 2, 3, 2).astype(np.int64)
    spread = np.zeros((3, 5 * stride + 2 * dilation + 2, 6 * stride + dilation + 2), np.int64)
    for index, channel, row, column in np.ndindex(weights.shape):
        landing = spread[index, row * dilation :: stride, column * dilation :: stride]
        landing[:6, :7] += x[channel] * weights[index, channel, row, column]
    options = {"stride": stride, "padding": padding, "dilation": dilation, "output_padding": 1}
    result = feature_maps(x, weights, conv_transpose=True, dtype="int64", **options)
    assert_array_equal(result, spread[:, padding : -padding or None, padding : -padding or None])


def test_the_worst_sum_of_a_transposed_convolution_has_only_the_taps_that_meet():
    white = np.full((2, 2), 255, np.uint8)
    options = {"conv_transpose": True, "stride": 2, "dtype": "int32", "output": "a.npy"}
    (result,) = apply(white, [[1, 2, 5], [3, 4, 0]], **options)
    assert result.integers.worst_accumulator.max == np.load("a.npy").max() == 6 * 255


def test_an_average_with_fewer_cells_at_the_edge_is_exact():
    pixels = noise(9, 9)
    pool = {"type": "avgpool", "size": 3, "stride": 1, "padding": 1, "count_include_pad": False}
    network = save_json("n.json", {"layers": [pool]})
    ones = np.ones((3, 3), int)
    sums, cells = (
        signal.correlate(a.astype(int), ones, "same", "direct") for a in (pixels, np.ones((9, 9)))
    )
    assert_array_equal(
        feature_maps(pixels, network=network, dtype="uint8", round="floor")[0], sums // cells
    )


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64"])
@pytest.mark.parametrize("overflow", ["saturate", "wrap"])
def test_floats_are_rounded_and_fitted_as_python_does_it(rounding, dtype, overflow):
    values = np.array([0.5, 1.5, 2.5, 0.49999999999999994, 127.5, 2.0**52 + 1, 2.0**63, 1e30])
    for some_values in (np.concatenate([values, -values]), values[:5], values[4:6], -values[5:]):
        whole = each(ROUNDINGS[rounding], each(Fraction, some_values))
        fitted = fit(round_floats(some_values, rounding), dtype, overflow)
        assert fitted.values.tolist() == in_type(whole, dtype, overflow).tolist()


@pytest.mark.parametrize("size", [3, 15])
def test_float64_has_the_digits_of_float64(size):
    pixels, weights = noise(3, 60, 70), np.random.default_rng(0).normal(size=(1, 3, size, size))
    result = feature_maps(
        pixels, weights, dtype="float64", mean=0.3, std=0.7, bias=0.1, activation="leaky_relu"
    )
    sums = signal.correlate((pixels / 255 - 0.3) / 0.7, weights[0], "valid", "direct") + 0.1
    assert result.dtype == np.float64
    assert_allclose(result, np.where(sums > 0, sums, sums / 100), rtol=0, atol=1e-12)


def test_float64_says_so_where_it_has_only_the_digits_of_float32():
    with pytest.warns(UserWarning, match="float32's digits"):
        result = feature_maps(noise(9, 9), "box:3", then="box:3", dtype="float64")
    assert_array_equal(result, feature_maps(noise(9, 9), "box:3", then="box:3"))


@pytest.mark.parametrize(
    ("options", "computed_in"),
    [
        ({"kernel": "gaussian:1"}, "float64"),
        ({"kernel": "gaussian:3"}, "float64"),
        ({"kernel": "box:3", "values": "unit", "scale": 255}, "float64"),
        ({"kernel": "box:3", "then": "box:5"}, "float32"),
    ],
)
def test_other_results_are_rounded_from_floats_and_flat_greys_stay(options, computed_in):
    greys = np.arange(256, dtype=np.uint8).reshape(16, 16)
    pixels = np.kron(greys, np.ones((30, 30), np.uint8))
    (result,) = apply(pixels, dtype="uint8", round="floor", output="a.npy", **options)
    assert (result.integers.exact, result.integers.computed_in) == (False, computed_in)
    assert_array_equal(np.load("a.npy")[0, 15::30, 15::30], greys)


def test_nan_is_no_integer():
    with pytest.raises(InputError, match="NaN"):
        feature_maps(np.array([[1.0, np.nan]]), [[1, 1]], dtype="int8")


def test_values_are_raw_unless_their_scale_is_stated():
    white = np.full((1, 1), 65535, np.uint16)
    assert feature_maps(white, [[1]], dtype="int32").item() == 65535
    assert feature_maps(white, [[1]], dtype="int32", values="byte").item() == 255
    kernel = save_json("k.json", {"weights": [[100]], "input": {"mean": 0.5}})
    assert feature_maps(white, kernel, dtype="int32").item() == 50


@pytest.mark.parametrize("side", [9, 500])
@pytest.mark.parametrize("activation", [None, "uint8_floor"])
def test_a_pad_value_also_works_in_floats(side, activation):
    pixels = noise(side, side)
    options = {"padding": 2, "pad_value": 77, "values": "byte", "activation": activation}
    result = feature_maps(pixels, BINOMIAL / 18, **options)
    sums = signal.correlate(
        np.pad(pixels.astype(int), 2, constant_values=77), BINOMIAL, "valid", "direct"
    )
    assert_allclose(result[0], sums // 18 if activation else sums / 18, atol=1e-4)


def test_ohwi_is_the_layout_of_tensorflow_lite():
    pixels, weights = noise(3, 8, 9), noise(4, 3, 2, 5).astype(int)
    result = feature_maps(pixels, weights.transpose(0, 2, 3, 1), layout="ohwi", dtype="int32")
    assert result.tolist() == python_sums(pixels, weights).tolist()


def test_chosen_maps_keep_their_own_factors(rgbconv, maps):
    flags = [PHOTO, "-k", "edges", "--filters", 3, "--scale", "1/2,1/3,1/5", "--dtype", "int8"]
    whole = maps(*flags)
    assert_array_equal(maps(*flags, "--maps", "2,0"), whole[[2, 0]])
    (summary,) = rgbconv("apply", *flags, "--top", 1, "-o", "top.npy", "--json").record["maps"]
    assert_array_equal(np.load("top.npy")[0], whole[summary["index"]])


def test_a_vector_is_rounded(rgbconv):
    network = save_json("n.json", {"layers": [{"type": "flatten"}]})
    flags = ["--network", network, "--dtype", "int8", "-o", "v.hex", "--json"]
    record = rgbconv("apply", "[[1.5, -2.5, 300]]", *flags).record
    assert record["values"] == [2, -2, 127] and record["integers"]["overflowed"] == 1
    assert Path("v.hex").read_text().split() == ["02", "fe", "7f"]


def test_frames_follow_each_other_and_share_one_report(rgbconv):
    frames = noise(3, 5, 6)
    first, *others = map(Image.fromarray, frames)
    first.save("a.tif", save_all=True, append_images=others)
    flags = ["apply", "a.tif", "-k", "[[2]]", "--dtype", "uint8"]
    report = rgbconv(*flags, "-o", "a.bin", "--json").record["integers"]
    assert_array_equal(
        np.fromfile("a.bin", np.uint8), np.minimum(2 * frames.astype(int), 255).ravel()
    )
    assert report["overflowed"] == (frames > 127).sum()
    assert report["accumulator"]["max"] == 2 * int(frames.max())
    assert rgbconv(*flags, "-o", "a.npy").status == 0 and np.load("a.npy").shape == (3, 1, 5, 6)
    assert "h holds only one" in rgbconv(*flags, "-o", "a.h").err


def test_the_report_states_the_rounding_the_overflow_and_the_accumulator(rgbconv):
    image = save_image("a.png", [[10, 200, 100]])
    flags = ["-k", "[1 -3]/2", "--dtype", "int8", "--round", "trunc", "--overflow", "wrap"]
    text = " ".join(rgbconv("apply", image, *flags, "-o", "a.bin").out.split())
    assert "int8, exact Rounding trunc" in text and "1 value wrapped" in text
    assert "11 signed bits (sums -590..-100)" in text and "(sums -765..255) at worst" in text
    assert rgbconv("apply", "[[10, 200, 100]]", *flags).out.split()[:2] == ["-39", "-50"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--dtype int8 -o a.png", "--dtype cannot be used with a picture"),
        ("--output-layout hwc", "--output-layout cannot be used with a picture"),
        ("--round floor -o a.npy", "without an integer type"),
        ("--dtype float64 --overflow wrap -o a.npy", "without an integer type"),
        ("--dtype int8 --show -o a.npy", "cannot preview"),
        ("-o a.h", "needs an integer type"),
        ("--dtype int8 --values unit -o a.h", "values are not whole"),
        ("--dtype int8 --activation tanh -o a.h", "tanh"),
        ("--dtype int8 --then box:3 -o a.h", "than one convolution"),
        ("--dtype int8 --then relu --then abs -o a.h", "at most one activation"),
        ("--dtype int8 --padding 1 --pad-value 0.5 -o a.h", "pad value is not"),
        ("--pad-value 3", "without padding"),
        ("--pad-value 3 --padding 1 --border reflect", "Add --border zeros"),
        ("--pad-value 3 --padding 1 --conv-transpose", "transposed"),
    ],
)
def test_flags_that_cannot_work_are_refused(rgbconv, flags, said):
    outcome = rgbconv("apply", save_image("x.png", noise(9, 9)), "-k", "[1 2; 3 4]", *flags.split())
    assert outcome.status == 2 and said in " ".join(outcome.err.split())
    assert [path.name for path in Path().iterdir()] == ["x.png"]


def test_explain_refuses_the_flags_for_integers(rgbconv):
    outcome = rgbconv("explain", PHOTO, "-k", "box:3", "--dtype", "int8")
    assert outcome.status == 2 and "--values raw" in outcome.err


def test_a_float_job_loads_none_of_this():
    program = (
        "import sys; from rgbconv_cli.cli.main import run;"
        f"run(['apply', {PHOTO!r}, '-k', 'green', '-o', 'a.npy', '-q']);"
        "print([name for name in sys.modules if name.endswith(('.exact', '.rounding'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
