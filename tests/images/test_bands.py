"""Rasters of measurements: further bands, floats, other integers and missing cells."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from rgbconv_cli import apply, feature_maps, load_image, stats

from image_files import deep_noise, tiff
from support import PHOTO, noise, read_pixels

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


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "uint32", "int64"])
@pytest.mark.parametrize("values", ["unit", "byte", "raw"])
def test_signed_and_wide_integers_are_used_as_stored(dtype, values):
    pixels = np.array([[5, 100]], dtype)
    for source in (pixels, tiff(pixels[..., None])):
        assert load_image(source, values=values).ravel().tolist() == [5, 100]
        apply(source, [[1]], values=values, output="out.tif")
        assert tifffile.imread("out.tif").tolist() == [[5, 100]]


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


def no_data_and_pixels(path):
    with tifffile.TiffFile(path) as file:
        assert all(2 not in page.extrasamples for page in file.pages)  # There is no alpha.
        (no_data,) = {page.tags["GDAL_NODATA"].value for page in file.pages}
        return no_data, file.asarray()


@pytest.mark.parametrize(("dtype", "mark"), [("u2", 65535), ("u2", 0), ("u2", 9999), ("u1", 255)])
@pytest.mark.parametrize("pages", [1, 2])
def test_an_integer_tiff_keeps_its_no_data_value(dtype, mark, pages):
    heights = np.full((pages, 7, 7), 100, dtype)
    heights[:, 3, 3] = mark
    tifffile.imwrite("in.tif", heights, extratags=[(42113, "s", 0, str(mark))])
    apply("in.tif", "box:3", output="out.tif")
    heights[:, 2:5, 2:5] = mark
    no_data, result = no_data_and_pixels("out.tif")
    assert no_data == str(mark) and result.dtype == dtype
    assert_array_equal(result, heights.squeeze())


@pytest.mark.parametrize(
    ("mark", "weight", "expected"), [(255, 3, 254), (0, 0.001, 1), (200, 2, 201)]
)
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_a_valid_cell_never_comes_out_as_missing(mark, weight, expected, channels):
    pixels = np.array([[[mark], [100]]], "u1").repeat(channels, axis=2)
    settings = {"photometric": "minisblack", "extrasamples": [0]} if channels == 2 else {}
    apply(with_gap(pixels, str(mark), **settings), [[weight]], range="0:1", output="out.tif")
    assert (
        no_data_and_pixels("out.tif")[1].ravel().tolist()
        == [mark] * channels + [expected] * channels
    )


def test_a_valid_colour_may_have_the_no_data_value_in_some_channels():
    pixels = np.array([[[0, 0, 0], [200, 0, 0]]], "u1")
    apply(with_gap(pixels, "0"), [[1]], output="out.tif")
    assert_array_equal(no_data_and_pixels("out.tif")[1], pixels)


def test_a_feature_map_gets_a_no_data_value_that_fits_its_depth():
    apply(with_gap(np.array([[[65535], [1], [9]]], "u2"), "65535"), [[[1]]], output="out.tif")
    no_data, result = no_data_and_pixels("out.tif")
    assert (no_data, result.tolist()) == ("255", [[255, 0, 254]])


@pytest.mark.parametrize("kernel", [[[1]], [[[1]]]], ids=["picture", "map"])
@pytest.mark.parametrize("is_tiff", [True, False])
def test_nan_is_transparent_without_a_tag(kernel, is_tiff):
    values = np.array([[0.25, np.nan, 1]], "f4")
    apply(tiff(values[..., None]) if is_tiff else values, kernel, depth=8, output="out.png")
    assert read_pixels("out.png")[0, :, -1].tolist() == [255, 0, 255]


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("i4", 1), ("f8", 1)])
@pytest.mark.parametrize("layout", ["chw", "hwc"])
def test_masked_cells_are_missing(dtype, white, layout):
    planes = np.ma.masked_less(noise(3, 5, 6).astype(dtype), 30)
    given = planes if layout == "chw" else planes.transpose(1, 2, 0)
    expected = (planes / white).filled(np.nan)
    assert_allclose(feature_maps(given, [[1]], input_layout=layout), expected, rtol=1e-6)
    for record in stats(iter([given, given]), input_layout=layout)[:2]:
        assert_allclose([row.mean for row in record.maps], np.nanmean(expected, (1, 2)), 1e-6)
    apply(given, [[1]], input_layout=layout, depth=8, output="out.png")
    assert_array_equal(read_pixels("out.png")[..., 3] == 0, planes.mask.any(0))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
def test_the_slope_of_a_float_raster_stays_float(dtype):
    heights = deep_noise(8, 9).astype(dtype) // 8
    data = tiff(heights[..., None])
    apply(data, "sobel", then="magnitude", padding=0, output="slope.tif")
    expected = np.hypot(*(ndimage.sobel(heights / 1, axis)[1:-1, 1:-1] for axis in (0, 1)))
    assert_allclose(tifffile.imread("slope.tif"), expected, rtol=1e-5)
    for options in ({"depth": 8}, {"range": "minmax"}, {"colormap": "magma"}, {"overlay": True}):
        apply(data, "sobel", then="magnitude", output="slope.tif", **options)
        assert tifffile.imread("slope.tif").dtype == np.uint8


@pytest.mark.parametrize(("outside", "keeps_scale"), [(1, True), (5, True), (6, False)])
@pytest.mark.parametrize("value", [-0.002, 7])
def test_a_float_photo_keeps_its_scale_if_95_percent_lie_in_it(outside, keeps_scale, value):
    values = np.full((1, 150), np.nan, "f4")  # Missing cells are not counted.
    values[0, :100] = 0.4
    values[0, 1 : 1 + outside] = value
    apply(tiff(values[..., None]), [[1]], depth=8, output="out.png")
    assert (read_pixels("out.png")[0, 0, 0] == 102) == keeps_scale


def test_a_sharpened_float_photo_is_read_back_on_the_same_scale():
    apply(PHOTO, "sharpen", depth="float", output="sharp.tif")
    apply("sharp.tif", [[1]], depth=8, output="again.png")
    sharp = tifffile.imread("sharp.tif")
    assert sharp.min() < -0.1
    assert_allclose(read_pixels("again.png"), sharp.clip(0, 1) * 255, atol=0.51)
