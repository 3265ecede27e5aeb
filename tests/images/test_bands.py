"""TIFFs with further bands, other integers and missing cells."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from rgbconv_cli import InputError, apply, feature_maps, load_image, stats

from image_files import deep_noise, tiff
from support import read_pixels

BANDS = deep_noise(6, 8, 4)
INFRARED = tiff(BANDS, extrasamples=["unspecified"])
GREY_BANDS = tiff(BANDS, photometric="minisblack", extrasamples=[0, 0, 0])


def with_gap(pixels, mark, **settings):
    return tiff(pixels, extratags=[(42113, "s", 0, mark)], **settings)


@pytest.mark.parametrize("data", [INFRARED, GREY_BANDS])
def test_bands_are_channels(data):
    difference = feature_maps(data, [[[-1]], [[0]], [[0]], [[1]]], values="raw")
    assert_array_equal(difference[0], BANDS[..., 3].astype(int) - BANDS[..., 0])


@pytest.mark.parametrize("options", [{"kernel": "luminance"}, {"kernel": "identity"}])
def test_where_only_three_will_do_they_are_red_green_and_blue(options):
    (result,) = apply(INFRARED, **options)
    (plain,) = apply(tiff(BANDS[..., :3]), **options, output="plain")
    assert "only red, green and blue" in result.notes[0]
    assert_array_equal(read_pixels(result.outputs[0]), read_pixels(plain.outputs[0]))
    assert apply(GREY_BANDS, **options)[0].error


@pytest.mark.parametrize("bands", [2, 4, 13])
@pytest.mark.parametrize("planar", [False, True])
def test_a_tiff_keeps_all_bands(bands, planar):
    pixels = deep_noise(6, 8, bands)
    settings = {"photometric": "minisblack", "extrasamples": [0] * (bands - 1), "orientation": 6}
    apply(tiff(pixels, planar=planar, **settings), "identity", output="out.tif")
    assert_array_equal(tifffile.imread("out.tif"), np.rot90(pixels, -1))
    assert load_image("out.tif").shape == (bands, 8, 6)


def test_alpha_may_stand_between_bands():
    pixels = np.full((1, 1, 5), [10, 20, 30, 0, 50], np.uint8)
    data = tiff(pixels, extrasamples=[2, 0])
    assert load_image(data, values="raw", alpha="drop").ravel().tolist() == [10, 20, 30, 50]
    assert load_image(data, values="raw").ravel().tolist() == [255] * 4


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "uint32"])
def test_other_integers_need_raw_values(dtype):
    pixels = np.array([[[5], [100]]], dtype)
    assert load_image(tiff(pixels), values="raw").ravel().tolist() == [5, 100]
    with pytest.raises(InputError, match="values='raw'"):
        load_image(tiff(pixels))


@pytest.mark.parametrize(
    ("dtype", "mark"),
    [
        ("f4", "-9999"),
        ("f4", "nan"),
        ("f4", "-3.4028234663852886e+38"),
        ("i2", "-32768"),
        ("u1", "0"),
    ],
)
def test_missing_cells(dtype, mark):
    heights = np.add.outer(np.arange(7), np.arange(7)) + 100.0
    heights[3, 3] = np.nan
    data = with_gap(
        np.where(np.isnan(heights), float(mark), heights).astype(dtype)[..., None], mark
    )
    expected = ndimage.correlate(heights, np.full((3, 3), 1 / 9), mode="nearest")
    assert_allclose(feature_maps(data, "box:3", values="raw")[0], expected, rtol=1e-6)
    assert stats(data, values="raw")[0].maps[0].mean == pytest.approx(np.nanmean(heights))
    for kernel in ("box:3", np.full((1, 3, 3), 1 / 9)):
        options = {"values": "raw", "padding": "same", "border": "replicate", "depth": 8}
        (result,) = apply(data, kernel, **options, output="out.png")
        assert result.maps[0].min == pytest.approx(np.nanmin(expected))
        assert_array_equal(read_pixels("out.png")[..., -1], np.isfinite(expected) * 255)
        assert not apply(data, kernel, **options, output="out.jpg")[0].error
        assert not apply(data, kernel, **options, sheet=True)[0].error


def test_missing_cells_are_marked_in_a_float_tiff():
    apply(with_gap(np.array([[[-9999], [7]]], "f4"), "-9999"), [[1]], output="out.tif")
    assert b"nan\0" in Path("out.tif").read_bytes()
    assert_array_equal(tifffile.imread("out.tif"), [[np.nan, 7]])


def test_a_colour_is_missing_only_if_all_of_it_is():
    apply(with_gap(np.array([[[0, 0, 0], [200, 0, 0]]], "u1"), "0"), [[1]], output="out.png")
    assert read_pixels("out.png")[0, :, 3].tolist() == [0, 255]
    assert read_pixels("out.png")[0, 1].tolist() == [200, 0, 0, 255]


def test_a_no_data_mark_of_seven_digits():
    heights = np.array([[np.finfo(np.float32).min, 5, -3e38]], np.float32)
    data = with_gap(heights[..., None], "-3.402823e+38")
    assert_array_equal(np.isnan(feature_maps(data, [[1]])[0]), [[True, False, False]])
