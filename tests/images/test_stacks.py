"""TIFFs that declare their axes, as microscopes write them. tifffile reads the results."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageSequence, TiffImagePlugin
from scipy import ndimage

from rgbconv_cli import apply, feature_maps, load_image, stats

from image_files import deep_noise
from support import noise

LENGTHS = {"T": 2, "Z": 4, "C": 3, "Y": 6, "X": 8, "S": 3}
CONVENTIONS = {"imagej": {"imagej": True}, "ome": {"ome": True}, "shaped": {}}
ALL_AXES = [
    *(("imagej", axes) for axes in ("YX", "CYX", "ZYX", "TYX", "ZCYX", "TZCYX", "TYXS")),
    *(("ome", axes) for axes in ("YX", "CYX", "ZCYX", "CZYX", "ZCTYX", "TZYX", "ZYXS")),
    *(("shaped", axes) for axes in ("CYX", "CTYX", "TZYX", "ZYXS")),
]


def save_stack(convention, axes, metadata=None, lengths=LENGTHS, **settings):
    shape = [lengths[axis] for axis in axes]
    pixels = noise(*shape) if "S" in axes else deep_noise(*shape)
    tifffile.imwrite(
        "in.tif",
        pixels,
        photometric="rgb" if "S" in axes else "minisblack",
        metadata={"axes": axes, **(metadata or {})},
        **CONVENTIONS[convention],
        **settings,
    )
    return pixels


def filtered(kernel="identity", **options):
    (result,) = apply("in.tif", kernel, **{"output": "out.tif", **options})
    assert not result.error
    return result


def series_of(path):
    with tifffile.TiffFile(path) as file:
        return [(series.kind, series.axes, series.asarray()) for series in file.series]


def ome_pixels(path):
    with tifffile.TiffFile(path) as file:
        return ElementTree.fromstring(file.ome_metadata).findall("{*}Image/{*}Pixels")


@pytest.mark.parametrize(("convention", "axes"), ALL_AXES)
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_channels_are_channels_and_the_rest_are_frames(convention, axes, compression):
    pixels = save_stack(convention, axes, compression=compression)
    channel_axis = axes.replace("S", "C").find("C")
    channels_first = np.moveaxis(pixels, channel_axis, -3) if channel_axis >= 0 else pixels
    expected = channels_first.reshape(-1, 3 if channel_axis >= 0 else 1, 6, 8)
    assert_array_equal(
        feature_maps("in.tif", [[1]], values="raw").reshape(expected.shape), expected
    )
    means = [row.mean for row in stats("in.tif", values="raw")[0].maps]
    assert_allclose(means, expected.mean((0, 2, 3)))


@pytest.mark.parametrize(("convention", "axes"), ALL_AXES)
def test_a_stack_is_written_with_the_same_axes(convention, axes):
    pixels = save_stack(convention, axes)
    filtered("box:3")
    ((kind, new_axes, result),) = series_of("out.tif")
    assert (kind, new_axes) == (convention, axes)
    window = [3 if axis in "YX" else 1 for axis in axes]
    assert_allclose(result, ndimage.uniform_filter(pixels / 1, window, mode="nearest"), atol=0.51)


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize(("channels", "width"), [(2, 8), (4, 3), (5, 2)])
def test_any_number_of_channels_and_any_width(convention, channels, width):
    pixels = save_stack(convention, "ZCYX", lengths={**LENGTHS, "C": channels, "X": width})
    filtered()
    ((_, axes, result),) = series_of("out.tif")
    assert axes == "ZCYX"
    assert_array_equal(result, pixels)


def test_imagej_keeps_its_scale_and_colours():
    tables = [noise(3, 256, seed=seed) for seed in range(3)]
    description = {"unit": "\\u00B5m", "spacing": 0.5, "finterval": 2.5, "mode": "composite"}
    save_stack("imagej", "TZCYX", {**description, "xorigin": 4, "LUTs": tables}, resolution=(4, 5))
    filtered(stride=(1, 2), padding=1)
    with tifffile.TiffFile("out.tif") as file:
        assert description.items() <= file.imagej_metadata.items()
        assert file.pages.first.resolution == (2, 5)
        # Position 4 lies between input columns 3 and 4. Output columns 1 and 2 are on 2 and 4.
        assert file.imagej_metadata["xorigin"] == 2.25
        assert_array_equal(file.imagej_metadata["LUTs"], tables)
        assert file.series[0].dataoffset  # ImageJ needs the pixels in one piece.


@pytest.mark.parametrize("axes", ["CYX", "ZCYX"])
def test_ome_keeps_its_scale_and_channel_names(axes):
    names = ["DAPI", "β-tubulin {1}", "<GFP> & co"]
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 100, "PhysicalSizeYUnit": "nm"}
    save_stack("ome", axes, {**sizes, "PhysicalSizeZ": 3, "Channel": {"Name": names}})
    filtered(pool="avg:2")
    (pixels,) = ome_pixels("out.tif")
    assert [float(pixels.get(f"PhysicalSize{axis}")) for axis in "XYZ"] == [0.5, 200, 3]
    assert pixels.get("PhysicalSizeYUnit") == "nm"
    assert [channel.get("Name") for channel in pixels.findall("{*}Channel")] == names
    first_time = Path("out.tif").read_bytes()
    filtered(pool="avg:2")
    assert Path("out.tif").read_bytes() == first_time


def test_a_quarter_turn_swaps_the_sides_of_a_pixel():
    sizes = {"PhysicalSizeX": 1, "PhysicalSizeY": 3}
    pixels = save_stack("ome", "CYX", sizes, extratags=[(274, "H", 1, 6)])
    filtered()
    assert_array_equal(tifffile.imread("out.tif"), np.rot90(pixels, -1, (1, 2)))
    assert float(ome_pixels("out.tif")[0].get("PhysicalSizeX")) == 3


@pytest.mark.parametrize(
    ("options", "axes"), [({}, "ZYX"), ({"overlay": True}, "ZYXS"), ({"colormap": "magma"}, "ZYXS")]
)
def test_a_feature_map_of_a_stack_is_a_stack(options, axes):
    save_stack("imagej", "ZCYX", {"unit": "um"}, resolution=(4, 4))
    filtered(np.ones((1, 3, 2, 2)), stride=2, **options)
    with tifffile.TiffFile("out.tif") as file:
        assert (file.series[0].axes, file.series[0].shape[0]) == (axes, 4)
        assert file.pages.first.resolution == ((4, 4) if "overlay" in options else (2, 2))


def test_one_frame_keeps_its_channels():
    pixels = save_stack("imagej", "TZCYX")
    filtered(frame=5)
    ((_, axes, result),) = series_of("out.tif")
    assert axes == "CYX"
    assert_array_equal(result, pixels[1, 1])


def test_an_ome_file_of_several_images_with_a_pyramid():
    first, second = deep_noise(2, 2, 8, 8), deep_noise(2, 4, 6)
    with tifffile.TiffWriter("in.tif", ome=True) as file:
        file.write(first, subifds=1, metadata={"axes": "ZCYX", "PhysicalSizeX": 1})
        file.write(first[..., ::2, ::2], subfiletype=1)
        file.write(second, metadata={"axes": "CYX", "PhysicalSizeX": 7})
    assert filtered().frames == 3
    for (_, _, result), expected in zip(series_of("out.tif"), (first, second), strict=True):
        assert_array_equal(result, expected)
    assert [float(pixels.get("PhysicalSizeX")) for pixels in ome_pixels("out.tif")] == [1, 7]


def save_part_of_a_data_set(files_by_image):
    """Write the two pages that belong to the file "a", and a description of all files."""
    images = ""
    for files in files_by_image:
        planes = "".join(
            f'<TiffData FirstC="{channel}" IFD="{channel}" PlaneCount="1">'
            f'<UUID FileName="{name}.tif">urn:uuid:{name}</UUID></TiffData>'
            for channel, name in enumerate(files)
        )
        sizes = f'SizeX="8" SizeY="6" SizeC="{len(files)}" SizeZ="1" SizeT="1"'
        images += f'<Image><Pixels DimensionOrder="XYCZT" {sizes}>{planes}</Pixels></Image>'
    xml = f'<?xml version="1.0"?><OME UUID="urn:uuid:a">{images}</OME>'
    for name in "ab":
        tifffile.imwrite(f"{name}.tif", deep_noise(2, 6, 8), description=xml, metadata=None)


def test_only_the_named_file_of_an_ome_data_set_is_read():
    save_part_of_a_data_set(["bb", "aa"])
    assert_array_equal(load_image("a.tif", values="raw"), deep_noise(2, 6, 8))
    save_part_of_a_data_set(["aabb"])
    (result,) = apply("a.tif", [[1]], output="out.tif")
    assert result.frames == 2 and "each page is a frame" in result.notes[0]


def test_a_description_that_was_copied_with_one_page():
    description = "ImageJ=1.53\nimages=8\nchannels=2\nslices=4\n"
    settings = {"description": description, "metadata": None, "compression": "zlib"}
    tifffile.imwrite("in.tif", noise(6, 8), **settings)
    assert "does not match its pages" in filtered().notes[0]
    assert_array_equal(tifffile.imread("out.tif"), noise(6, 8))


@pytest.mark.parametrize("convention", ["imagej", "shaped"])
@pytest.mark.parametrize("axes", ["ZYX", "ZCYX"])
def test_a_stack_with_one_header_is_read_whole_or_refused(convention, axes):
    pixels = save_stack(convention, axes, truncate=True, byteorder=">")
    filtered()
    assert_array_equal(tifffile.imread("out.tif"), pixels)
    Path("cut.tif").write_bytes(Path("in.tif").read_bytes()[:-150])
    assert "truncated" in apply("cut.tif", [[1]], frame=0)[0].error


def test_a_stack_with_one_header_and_no_axes():
    tifffile.imwrite("in.tif", noise(5, 6, 8), truncate=True)
    assert_array_equal(feature_maps("in.tif", [[1]], values="raw")[:, 0], noise(5, 6, 8))


def test_a_result_of_one_column():
    pixels = save_stack("imagej", "ZCYX")
    filtered(crop=(6, 1), offset=(0, 2), padding="same")
    assert_array_equal(tifffile.imread("out.tif"), pixels[..., 2:3])


@pytest.mark.parametrize(("axes", "width"), [("YXC", 8), ("ZCYX", 1)])
def test_pages_that_are_not_pictures_are_refused(axes, width):
    save_stack("shaped", axes, lengths={**LENGTHS, "C": 5, "X": width})
    assert f"axes are {axes}" in apply("in.tif", [[1]])[0].error


def test_a_huge_declared_stack_is_refused():
    save_stack("ome", "ZYX")
    xml = tifffile.tiffcomment("in.tif").replace('SizeT="1"', 'SizeT="2000000000"')
    tifffile.tiffcomment("in.tif", xml)
    assert "over the limit" in apply("in.tif", [[1]])[0].error


@pytest.mark.parametrize("sides", [(96, 48, 150), (128, 64, 32), (32, 64, 32)])
def test_pages_that_are_not_marked_as_reduced_are_all_frames(sides):
    with tifffile.TiffWriter("in.tif") as file:
        for side in sides:
            file.write(noise(side, side), tile=(16, 16), metadata=None)
    filtered()
    with tifffile.TiffFile("out.tif") as file:
        for page, side in zip(file.pages, sides, strict=True):
            assert_array_equal(page.asarray(), noise(side, side))


def test_a_scanned_slide_is_one_frame():
    settings = {"description": "Aperio Image Library", "metadata": None}
    with tifffile.TiffWriter("in.tif") as file:
        file.write(noise(64, 64, 3), tile=(16, 16), **settings)
        file.write(noise(8, 8, 3), **settings)  # The thumbnail.
        file.write(noise(32, 32, 3), tile=(16, 16), **settings)
    assert feature_maps("in.tif", [[1]]).shape == (3, 64, 64)


@pytest.mark.parametrize("big_tiff", [False, True])
def test_each_page_keeps_its_own_artist(big_tiff):
    artists = ["Ada", "Bo", "Cy"]
    with tifffile.TiffWriter("in.tif", bigtiff=big_tiff) as file:
        for artist in artists:
            file.write(noise(6, 8), extratags=[(315, "s", 0, artist)])
    filtered(keep_metadata=True, stride=2)
    with Image.open("out.tif") as image:
        for number, artist in enumerate(artists):
            image.seek(number)
            assert image.tag_v2[TiffImagePlugin.ARTIST] == artist
            assert TiffImagePlugin.IMAGEDESCRIPTION not in image.tag_v2  # It gave the old shape.


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize("axes", ["CYX", "CZYX"])
def test_a_stack_keeps_its_axes_along_with_its_artist(convention, axes):
    axes = axes.replace("CZ", "ZC") if convention == "imagej" else axes
    pixels = save_stack(convention, axes, extratags=[(315, "s", 0, "Ada")])
    filtered(keep_metadata=True)
    ((kind, new_axes, result),) = series_of("out.tif")
    assert (kind, new_axes) == (convention, axes)
    assert_array_equal(result, pixels)
    with tifffile.TiffFile("out.tif") as file:
        assert file.pages.first.tags["Artist"].value == "Ada"


@pytest.mark.parametrize("frame_with_nan", [0, 2])
def test_nan_in_one_frame_of_a_stack(frame_with_nan):
    values = np.full((3, 6, 8), 0.5, np.float32)
    values[frame_with_nan, 1, 1] = np.nan
    tifffile.imwrite("in.tif", values, imagej=True, metadata={"axes": "ZYX"})
    filtered([[1]], output="out.png", depth=8, range="0:1")
    with Image.open("out.png") as image:
        alpha = [np.array(frame)[..., -1] for frame in ImageSequence.Iterator(image)]
    assert_array_equal(alpha, np.isfinite(values) * 255)
    filtered([[1]], colormap="magma")
    assert_array_equal(tifffile.imread("out.tif")[..., 3], np.isfinite(values) * 255)


@pytest.mark.parametrize("axes", ["ZHYX", "TCHYX", "CEZYX"])
def test_ome_axes_beyond_the_usual_five(axes):
    pixels = save_stack("ome", axes, lengths={**LENGTHS, "H": 5, "E": 2})
    filtered()
    ((_, new_axes, result),) = series_of("out.tif")
    assert new_axes == axes
    assert_array_equal(result, pixels)
    filtered(np.ones((1, 3, 1, 1)))
    assert tifffile.imread("out.tif").size == pixels.size // (3 if "C" in axes else 1)


def test_a_damaged_ome_description():
    save_stack("ome", "ZYX")
    tifffile.tiffcomment("in.tif", tifffile.tiffcomment("in.tif").replace("</Pixels>", ""))
    assert "does not match its pages" in filtered().notes[0]


def test_imagej_pages_in_another_order_are_written_in_the_usual_one():
    pixels = deep_noise(2, 4, 6, 8)
    description = "ImageJ=1.53\nimages=8\nchannels=2\nslices=4\norder=zct\n"
    settings = {"description": description, "metadata": None, "photometric": "minisblack"}
    tifffile.imwrite("in.tif", pixels, **settings)
    filtered()
    ((_, axes, result),) = series_of("out.tif")
    assert axes == "ZCYX"
    assert_array_equal(result, pixels.swapaxes(0, 1))
