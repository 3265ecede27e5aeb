"""Pixel size and map coordinates follow the geometry of a result.

The test rasters hold their own x and y. A symmetric blur of such a ramp gives the coordinate of the
middle of its window, so each cell of a result says where it truly lies.
"""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose

from rgbconv_cli import apply
from rgbconv_cli.options.kinds import RESAMPLE

from image_files import deep_noise

SCALE, TIE_POINTS, TRANSFORMATION = 33550, 33922, 34264
KEYS, KEY_NUMBERS, KEY_TEXTS = 34735, 34736, 34737
HEIGHT, WIDTH = 48, 60
# From (column, row, 1) to x and y.
NORTH_UP = np.array([[30, 0, 500], [0, -20, 4100]], float)
ROTATED = np.array([[24, 12, 500], [18, -16, 4100]], float)
FORMS = ["scale", "matrix", "control points"]


def doubles(code, values):
    return code, "d", np.size(values), np.ravel(values).tolist()


def geo_tags(form, is_point=False):
    keys = (1, 1, 0, 3, 1025, 0, 1, 2 if is_point else 1, 1026, KEY_TEXTS, 7, 0, 2057, 34736, 1, 0)
    tags = [(KEYS, "H", len(keys), keys), (KEY_TEXTS, "s", 0, " A map|"), doubles(KEY_NUMBERS, 6e6)]
    if form == "scale":
        tie_point = [2, 3, 0, *(NORTH_UP @ [2, 3, 1]), 0]
        return [*tags, doubles(SCALE, [30, 20, 0]), doubles(TIE_POINTS, tie_point)]
    if form == "matrix":
        matrix = np.diag([0, 0, 0, 1.0])
        matrix[:2, [0, 1, 3]] = ROTATED
        return [*tags, doubles(TRANSFORMATION, matrix)]
    points = [[c, r, 0, *(ROTATED @ [c, r, 1]), 0] for c, r in ((0, 0), (50, 2), (7, 40))]
    return [*tags, doubles(TIE_POINTS, points)]


def cell_centres(matrix, size, is_point):
    rows, columns = np.indices(size) + (0 if is_point else 0.5)
    return np.dstack([columns, rows, np.ones(size)]) @ matrix.T


def save_raster(form="scale", is_point=False, extra_tags=()):
    values = cell_centres(NORTH_UP if form == "scale" else ROTATED, (HEIGHT, WIDTH), is_point)
    tags = [*geo_tags(form, is_point), *extra_tags]
    settings = {"photometric": "minisblack", "planarconfig": "contig", "byteorder": ">"}
    tifffile.imwrite("in.tif", values.astype(np.float32), extratags=tags, **settings)


def stated_centres(path):
    """Follow the GeoTIFF standard from a file's tags to the x and y of each cell."""
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        size = page.imagelength, page.imagewidth
        scale, points, matrix, keys = map(
            page.tags.valueof, (SCALE, TIE_POINTS, TRANSFORMATION, KEYS)
        )
    if matrix is not None:
        assert scale is None and points is None
        matrix = np.reshape(matrix, (4, 4))[:2, [0, 1, 3]]
    elif scale is not None:
        column, row, _, x, y, _ = points
        matrix = np.array(
            [[scale[0], 0, x - column * scale[0]], [0, -scale[1], y + row * scale[1]]]
        )
    else:
        points = np.reshape(points, (3, 6))
        matrix = np.linalg.solve(np.c_[points[:, :2], np.ones(3)], points[:, 3:5]).T
    return cell_centres(matrix, size, is_point=keys[7] == 2)


def result_of(kernel="box:3", **options):
    (result,) = apply("in.tif", kernel, **{"output": "out.tif", **options})
    assert not result.error
    return tifffile.imread("out.tif")


def assert_lies_where_it_says(values, margin=0):
    inside = np.s_[margin : -margin or None, margin : -margin or None]
    assert_allclose(stated_centres("out.tif")[inside], values[inside], atol=0.01)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("is_point", [False, True])
@pytest.mark.parametrize(
    ("options", "margin"),
    [
        ({"padding": 0}, 0),
        ({"padding": 0, "stride": (2, 3), "dilation": 2}, 0),
        ({"padding": 3, "stride": 2}, 3),
        ({"padding": 0, "pool": "avg:2"}, 0),
        ({"padding": 0, "crop": (20, 21), "offset": (3, 9)}, 0),
        ({"padding": 0, "resize": (24, 20), "resample": "box", "crop": 11}, 0),
        ({"padding": 0, "letterbox": "30x30", "resample": "box"}, 3),
    ],
)
def test_each_cell_lies_where_its_coordinates_say(form, is_point, options, margin):
    save_raster(form, is_point)
    assert_lies_where_it_says(result_of(**options), margin)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("ignores", [False, True])
def test_a_turned_raster(form, orientation, ignores):
    save_raster(form, is_point=orientation % 3 == 0, extra_tags=[(274, "H", 1, orientation)])
    assert_lies_where_it_says(result_of(padding=0, stride=(2, 3), ignore_orientation=ignores))


@pytest.mark.parametrize("resample", RESAMPLE.choices)
@pytest.mark.parametrize("size", [(16, 20), (32, 36), (96, 120)])
def test_every_way_of_resizing(resample, size):
    save_raster()
    errors = result_of([[1]], resize=size, resample=resample) - stated_centres("out.tif")
    # A single cell may have been taken from its nearest neighbour, but there is no shift.
    in_pixels = errors[4:-4, 4:-4].mean((0, 1)) / (30, 20)
    # Pillow's nearest and box filters round each tie in the same direction.
    assert_allclose(in_pixels, 0, atol=0.26 if resample in ("nearest", "box") else 0.03)


def test_the_coordinate_system_and_the_simple_form_stay():
    save_raster(extra_tags=[(315, "s", 0, "Ada")])
    result_of(padding=0, stride=2, keep_metadata=True)
    with tifffile.TiffFile("in.tif") as before, tifffile.TiffFile("out.tif") as after:
        old, new = before.pages.first.tags, after.pages.first.tags
        assert all(new[code].value == old[code].value for code in (KEYS, KEY_NUMBERS))
        assert b" A map|\0" in Path("out.tif").read_bytes()
        assert new[SCALE].value == (60, 40, 0)
        assert new[TIE_POINTS].value == (0, 0, 0, 515, 4090, 0)


def test_a_feature_map_has_coordinates_and_stays_float():
    save_raster()
    mean_of_x = np.stack([np.full((2, 2), 1 / 4), np.zeros((2, 2))])[None]
    values = result_of(mean_of_x, stride=3)
    assert values.dtype == np.float32
    assert_allclose(values, stated_centres("out.tif")[..., 0], atol=0.01)


def test_an_overlay_has_the_coordinates_of_the_prepared_photo():
    save_raster()
    result_of(np.ones((1, 2, 3, 3)), stride=2, overlay=True, crop=10, offset=(4, 6))
    assert_allclose(stated_centres("out.tif"), tifffile.imread("in.tif")[4:14, 6:16])


def test_each_page_has_its_own_coordinates():
    with tifffile.TiffWriter("in.tif") as file:
        for form in ("scale", "matrix"):
            file.write(deep_noise(8, 8), extratags=geo_tags(form))
    result_of(stride=2)
    with tifffile.TiffFile("out.tif") as file:
        assert file.pages[0].tags[SCALE].value == (60, 40, 0)
        assert file.pages[1].tags[TRANSFORMATION].value[:2] == (48, 24)


def test_a_result_whose_place_is_unknown_has_no_coordinates():
    save_raster()
    result_of(axes="swapped")
    with tifffile.TiffFile("out.tif") as file:
        assert TIE_POINTS not in file.pages.first.tags


@pytest.mark.parametrize("pages", [1, 2])
@pytest.mark.parametrize(
    ("kernel", "options", "expected"),
    [
        ("box:3", {}, (92_592, 50_000)),
        ("box:3", {"stride": 2}, (46_296, 25_000)),
        ("box:3", {"resize": (4, 16)}, (185_184, 25_000)),
        (np.ones((1, 1, 3, 3)), {"pool": "max:2"}, (46_296, 25_000)),
    ],
)
def test_fine_pixels_keep_their_size_and_unit(pages, kernel, options, expected):
    settings = {"resolution": (92_592, 50_000), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite("in.tif", deep_noise(pages, 8, 8), **settings)
    result_of(kernel, **options)
    with tifffile.TiffFile("out.tif") as file:
        found = [(page.resolution, page.resolutionunit.name) for page in file.pages]
    assert found == [(expected, "CENTIMETER")] * pages
