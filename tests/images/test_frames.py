"""Animations and stacks: every frame is processed, on one range."""

import tracemalloc
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageSequence
from scipy import ndimage

from rgbconv_cli import apply, compare, explain, feature_maps, load_image, stats
from rgbconv_cli.planning import limits

from support import noise

DURATIONS = [50, 100, 150]
FRAMES = noise(3, 8, 10, 3) // 4 * np.array([1, 2, 4], np.uint8)[:, None, None, None]


def animation(name, frames=FRAMES, **settings):
    first, *rest = map(Image.fromarray, frames)
    settings = {"duration": DURATIONS, "lossless": True, "loop": 0, **settings}
    first.save(name, save_all=True, append_images=rest, **settings)
    return name


def stack(pages, **settings):
    with tifffile.TiffWriter("stack.tif") as file:
        for page in pages:
            file.write(page, metadata=None, **settings)
    return "stack.tif"


def played(path, mode="RGB"):
    """Read the frames with Pillow, and how long each is shown."""
    with Image.open(path) as image:
        pairs = [
            (np.array(frame.convert(mode)), frame.info.get("duration"))
            for frame in ImageSequence.Iterator(image)
        ]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def only_result(*arguments, **options):
    (result,) = apply(*arguments, **options)
    assert not result.error
    return result


@pytest.mark.parametrize("source", ["gif", "png", "webp", "avif"])
@pytest.mark.parametrize("format", ["gif", "png", "webp"])
def test_frames_keep_their_pixels_and_timing(source, format):
    name = animation(f"in.{source}")
    result = only_result(name, "identity", format=format)
    frames, durations = played(result.outputs[0])
    assert_array_equal(frames, played(name)[0])
    assert durations == DURATIONS and result.frames == 3


@pytest.mark.parametrize("format", ["gif", "png", "webp"])
def test_equal_frames_are_not_merged_and_the_plays_are_kept(format):
    (path,) = only_result(animation("in.png", loop=3), [[0]], format=format).outputs
    with Image.open(path) as image:
        assert (image.n_frames, image.info["loop"]) == (3, 2 if format == "gif" else 3)


@pytest.mark.parametrize("format", ["gif", "png", "webp", "tiff"])
def test_a_moving_sprite_leaves_no_trail(format):
    frames = np.zeros((3, 4, 6, 4), np.uint8)
    for number in range(3):
        frames[number, :, number] = 250, 20, 90, 255
    (path,) = only_result(
        animation("in.gif", frames, disposal=2), "identity", format=format
    ).outputs
    assert_array_equal(np.array(played(path, "RGBA")[0])[..., 3], frames[..., 3])


@pytest.mark.parametrize(("disposal", "blend"), [(0, 0), (0, 1), (1, 0), (1, 1), (2, 0)])
@pytest.mark.parametrize("cover", [False, True])
def test_png_frames_are_composed_as_by_pillow(disposal, blend, cover):
    frames = np.full((4, 6, 6, 4), 255, np.uint8)
    for number in range(1, 4):
        frames[number, number, 1 : 2 + number] = 0, 9 * number, 0, 255 * (number % 2)
    disposals = [0, disposal, disposal, 0]
    name = animation(
        "in.png", frames, duration=70, disposal=disposals, blend=blend, default_image=cover
    )
    (path,) = only_result(name, [[1]]).outputs
    ours, theirs = (np.array(played(file, "RGBA")[0]).astype(int) for file in (path, name))
    assert_array_equal(ours * (ours[..., 3:] > 0), theirs * (theirs[..., 3:] > 0))
    assert played(path)[1] == played(name)[1]


def test_a_png_frame_can_be_taken_back():
    frames = np.zeros((3, 1, 3, 4), np.uint8)
    frames[[0, 1, 2], 0, [0, 1, 2]] = 255
    name = animation("in.png", frames, disposal=[0, 2, 0], blend=1)
    drawn = feature_maps(name, [[1]], alpha="black")[:, 0, 0]
    assert drawn.tolist() == [[1, 0, 0], [1, 1, 0], [1, 0, 1]]


def test_deep_animations():
    deep = FRAMES.astype(np.uint16) * 4
    Path("in.png").write_bytes(imagecodecs.apng_encode(deep))
    Path("in.avif").write_bytes(imagecodecs.avif_encode(deep, 100, bitspersample=10))
    for name in ("in.png", "in.avif"):
        assert_array_equal(feature_maps(name, [[1]], values="raw"), deep.transpose(0, 3, 1, 2))


def test_an_array_gains_a_leading_axis_and_a_tiff_pages():
    weights = np.full((3, 3), 1 / 9)
    expected = ndimage.correlate(FRAMES / 255, weights[None, :, :, None])[:, 1:-1, 1:-1]
    only_result(animation("in.png"), weights, output="out.npy")
    only_result("in.png", weights, output="out.tif", depth="float")
    assert_allclose(np.load("out.npy"), expected.transpose(0, 3, 1, 2), atol=1e-6)
    assert_allclose(tifffile.imread("out.tif"), expected, atol=1e-6)
    assert_allclose(feature_maps("in.png", weights, frame=2), np.load("out.npy")[2])


@pytest.mark.parametrize("range", ["auto", "shared", "symmetric", "10%", "batch"])
@pytest.mark.parametrize("kernel", ["sobel_x", "laplacian"])
def test_all_frames_share_one_range(range, kernel):
    values = feature_maps(animation("in.png"), kernel)
    low, high = np.percentile(values, [10, 90] if range == "10%" else [0, 100])
    low, high = (-abs(values).max(), abs(values).max()) if range == "symmetric" else (low, high)
    result = only_result("in.png", kernel, range=range)
    expected = ((values - low) / (high - low)).clip(0, 1).transpose(0, 2, 3, 1) * 255
    assert abs(played(result.outputs[0])[0] - expected).max() <= 0.51
    assert (result.maps[0].black, result.maps[0].white) == pytest.approx((low, high), abs=1e-6)


def test_the_strongest_map_is_chosen_over_all_frames():
    frames = np.zeros((2, 4, 4, 3), np.uint8)
    frames[0, ..., 0], frames[1, ..., 2] = 100, 200
    result = only_result(animation("in.png", frames), np.eye(3).reshape(3, 3, 1, 1), top=1)
    assert [shown.index for shown in result.maps] == [2]
    assert [frame.max() for frame in played(result.outputs[0])[0]] == [0, 255]


def test_a_stack_of_floats_has_one_range_though_one_page_lies_in_0_to_1():
    result = only_result(
        stack([np.full((2, 2), level, "f4") for level in (0, 1, 5)]), [[1]], depth=8
    )
    assert [frame.max() for frame in played(result.outputs[0])[0]] == [0, 51, 255]


def test_jpeg_takes_one_frame_or_a_file_for_each(rgbconv):
    refused = rgbconv("apply", animation("in.gif"), "-k", "sharpen", "--format", "jpg")
    assert refused.status and "--frame" in refused.err and not Path("rgbconv-out").exists()
    assert only_result("in.gif", "sharpen", format="jpg", frame=1).frame == 1
    options = {"name": "{frame:02}.jpg", "output": "out", "skip_existing": True}
    names = [Path(path).name for path in only_result("in.gif", "sharpen", **options).outputs]
    assert names == ["00.jpg", "01.jpg", "02.jpg"]
    assert only_result("in.gif", "sharpen", **options).status == "skipped"
    assert "only 3 frames" in apply("in.gif", "sharpen", frame=3)[0].error


@pytest.mark.parametrize("format", ["gif", "png", "webp", "tiff", "npy"])
def test_resuming(format):
    options = {"format": format, "skip_existing": True}
    name = animation("in.png")
    statuses = [only_result(name, "sobel", **options, frame=n).status for n in (None, None, 0)]
    assert statuses == ["ok", "skipped", "ok"]


def test_pages_of_different_sizes_need_a_tiff():
    name = stack([noise(8, 8), noise(4, 4, 3)])
    assert "differ in size" in apply(name, "identity")[0].error
    with tifffile.TiffFile(only_result(name, "sobel_x", format="tiff").outputs[0]) as file:
        assert [page.shape for page in file.pages] == [(8, 8), (4, 4, 3)]


def test_thumbnails_and_pyramid_levels_are_no_frames():
    with tifffile.TiffWriter("a.tif") as file:
        for side, is_reduced in ((4, 1), (32, 0), (16, 1)):
            file.write(noise(side, side), subfiletype=is_reduced, metadata=None)
    assert feature_maps("a.tif", [[1]]).shape == (1, 32, 32)


@pytest.mark.parametrize(
    "settings",
    [{"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}}, {"volumetric": True}],
)
def test_stacks_that_have_one_page(settings):
    tifffile.imwrite("a.tif", noise(5, 16, 16), **settings)
    assert_array_equal(feature_maps("a.tif", [[1]], values="raw")[:, 0], noise(5, 16, 16))


def test_a_stack_that_lost_its_last_page_is_refused():
    data = Path(stack([noise(20, 20)] * 3)).read_bytes()
    assert "damaged" in apply(data[: len(data) * 2 // 3 - 20], "identity")[0].error


def test_a_vector_gives_a_line_per_frame(rgbconv):
    records = rgbconv("apply", animation("in.png"), "--network", "pipeline", "--json").records
    assert [record["frame"] for record in records] == [0, 1, 2]
    for record, frame in zip(records, FRAMES, strict=True):
        alone = feature_maps(frame, network="pipeline", input_layout="hwc")
        assert record["values"] == pytest.approx(alone.tolist())
    assert rgbconv("apply", "in.png", "--network", "pipeline").out.count("in.png, frame") == 3


def test_stats_take_in_all_frames():
    assert stats(animation("in.png"))[0].maps[1].std == pytest.approx(FRAMES[..., 1].std() / 255)


def test_the_others_take_one_frame_and_say_which():
    name = animation("in.png")
    with pytest.warns(UserWarning, match="frame 0 of its 3"):
        assert_array_equal(load_image(name, values="raw"), FRAMES[0].transpose(2, 0, 1))
    assert "frame 2 of" in explain(name, "green", frame=2).notes[0]
    assert "frame 0 of" in compare(name, "red").notes[0]
    assert "frame 0 of" in only_result(name, "sobel", sheet=True).notes[0]


def test_the_limit_on_all_frames(monkeypatch):
    monkeypatch.setattr(limits, "PIXELS_IN_ALL_FRAMES", 200)
    assert "over the limit" in apply(animation("in.gif"), "identity")[0].error
    assert only_result("in.gif", "identity", frame=1).outputs


def test_memory_follows_one_frame():
    def peak(length):
        name = stack([noise(500, 500)] * length)
        tracemalloc.start()
        only_result(name, "sobel_x", format="npy", jobs=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(60) < peak(10) + 5_000_000


def test_a_gif_whose_first_frame_alone_has_every_grey():
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    frames = np.stack([ramp, ramp.T // 2 * 2, ramp[::-1]])
    maps = feature_maps(animation("in.gif", frames), "identity", values="raw")
    assert_array_equal(maps[:, 0], frames)
    only_result(stack(frames), "identity", output="out.gif")
    assert_array_equal(played("out.gif", "L")[0], frames)
    assert_array_equal(feature_maps("out.gif", "identity", values="raw"), frames[:, None])


def test_a_gif_that_turns_transparent_after_its_first_frame():
    frames = np.zeros((3, 4, 6, 4), np.uint8)
    frames[0], frames[1], frames[2, :, 0] = (200, 0, 0, 255), (0, 200, 0, 255), (0, 0, 200, 255)
    frames[1, 0, 0] = 0
    # Pillow's writer gives every frame a transparent colour or none, so two files are spliced.
    first = Path(animation("first.gif", frames[:1, ..., :3], duration=50)).read_bytes()
    rest = Path(
        animation("rest.gif", frames[1:], duration=50, disposal=2, include_color_table=True)
    )
    later = rest.read_bytes()
    Path("in.gif").write_bytes(first[:-1] + later[later.index(b"!\xf9\x04") :])
    (path,) = only_result("in.gif", "identity").outputs
    alpha = np.array(played(path, "RGBA")[0])[..., 3]
    assert alpha[:2].min() == 255
    assert_array_equal(alpha[2], frames[2, ..., 3])
