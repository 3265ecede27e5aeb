"""Three maps as one colour picture, and several kernels on one sheet."""

import json
import os

import numpy as np
import pytest

from rgbconv_cli.drawing import sheets

from support import noise, read_pixels, save_image

MIX = np.array([[0.39, 0.77, 0.19], [0.35, 0.69, 0.17], [0.27, 0.53, 0.13]])
MIX_KERNEL = json.dumps(MIX[..., None, None].tolist())


@pytest.fixture
def photo():
    save_image("in.png", noise(20, 30, 3))
    return noise(20, 30, 3)


@pytest.mark.parametrize("flags", [[], ["--values", "byte"]])
def test_a_colour_mix_is_drawn_on_the_photos_scale(rgbconv, photo, flags):
    outcome = rgbconv("apply", "in.png", "-k", MIX_KERNEL, "--colormap", "rgb", *flags, "--json")
    (path,) = outcome.record["outputs"]
    assert np.abs(read_pixels(path) - (photo @ MIX.T).clip(0, 255)).max() < 0.51


def test_chosen_maps_are_red_green_and_blue_in_their_order(rgbconv, photo):
    bank = json.dumps(np.vstack([np.eye(3), np.ones(3)])[..., None, None].tolist())
    rgbconv("apply", "in.png", "-k", bank, "--colormap", "rgb", "--maps", "2,0,1", "-o", "o.png")
    assert np.array_equal(read_pixels("o.png"), photo[..., [2, 0, 1]])


def test_one_channel_can_become_three(rgbconv):
    save_image("in.png", [[200, 100]])
    rgbconv(
        "apply", "in.png", "-k", "[[[[1]]],[[[.5]]],[[[0]]]]", "--colormap", "rgb", "-o", "o.png"
    )
    assert read_pixels("o.png").tolist() == [[[200, 100, 0], [100, 50, 0]]]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-k", "green"], "needs three maps"),
        (["-k", "edges"], "--maps 0,1,2"),
        (["-k", MIX_KERNEL, "--overlay"], "--overlay"),
        (["-k", MIX_KERNEL, "--format", "npy"], "as computed"),
    ],
)
def test_what_makes_no_colour_picture(rgbconv, photo, flags, words):
    outcome = rgbconv("apply", "in.png", *flags, "--colormap", "rgb")
    assert (outcome.status, words in outcome.err) == (2, True)


def test_one_sheet_has_the_input_and_each_kernels_result(rgbconv, photo, monkeypatch):
    drawn, draw = [], sheets.contact_sheet

    def spy(title, subtitle, tiles, box):
        drawn.extend(tiles)
        return draw(title, subtitle, tiles, box)

    monkeypatch.setattr(sheets, "contact_sheet", spy)
    kernels = ["-k", "identity", "-k", "sobel", "-k", "0 0; 0 1"]
    assert rgbconv("apply", "in.png", *kernels, "--sheet", "-o", "s.png").status == 0
    titles = ["input", "identity", "sobel: 0 x", "sobel: 1 y", "0 0; 0 1"]
    assert [tile.title for tile in drawn] == titles
    assert np.array_equal(drawn[-1].pixels, photo[1:, 1:])
    assert sorted(os.listdir()) == ["in.png", "s.png"]


def test_a_sheet_is_made_again_if_any_kernel_changes(rgbconv, photo):
    def statuses(first):
        flags = ["--sheet", "-o", "s.png", "--skip-existing", "--json"]
        records = rgbconv("apply", "in.png", "-k", first, "-k", "green", *flags).records
        return {record["status"] for record in records}

    assert [statuses("red"), statuses("red"), statuses("blue")] == [{"ok"}, {"skipped"}, {"ok"}]


def test_no_sheet_is_written_if_a_kernel_fails(rgbconv):
    outcome = rgbconv("apply", "1 2; 3 4", "-k", "1 1 1", "-k", "1 1", "--sheet", "-o", "s.png")
    assert (outcome.status != 0, os.listdir()) == (True, [])
