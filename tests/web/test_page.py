"""The page, driven in Chromium."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from driving import (
    PIXELS,
    X,
    cell,
    choose_kernel,
    control,
    download,
    drop,
    drop_from_disk,
    expect,
    paste,
    result_pixels,
    settled,
)

from graphs import Graph
from reference import assert_close, plain_conv
from support import noise, read_pixels, save_image, save_json
from viewer import viewing

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.skipif(os.name != "posix", reason="it runs the command in a POSIX shell")
def test_the_shown_command_reproduces_the_downloads(page, maps):
    name = f"it's $(my) {MARKUP}.png"
    drop(page, name, Path(save_image(name, PIXELS[::-1])).read_bytes())
    expect(page.locator("#photo option:checked")).to_have_text(name)
    cell(page, "red", 0, 2).fill("-7/3")
    page.click("[data-control=padding] [value=full]")
    control(page, "border").select_option("reflect")
    control(page, "stride").fill("2,1")
    control(page, "dilation").press("ArrowUp")
    control(page, "bias").fill("-0.01")
    control(page, "activation").select_option("abs")
    control(page, "colormap").select_option("viridis")

    weights = np.ones((1, 3, 3, 3)) * np.reshape([-0.5, 1, -0.5], (3, 1, 1))
    weights[0, 0, 0, 2] = -7 / 3
    geometry = {"stride": (2, 1), "dilation": (2, 2), "padding": (4, 4, 4, 4), "border": "reflect"}
    expected = abs(plain_conv(X[:, ::-1], weights / 9, -0.01, **geometry))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for kind, read in (("picture", read_pixels), ("array", np.load)):
        downloaded = download(page, kind)
        page.click(f"#command-kind [value={kind}]")
        command = page.text_content("#command")
        subprocess.run(command, shell=True, check=True, env=os.environ | {"PATH": path})
        assert shlex.split(command)[-1] == downloaded.name
        assert np.array_equal(read(downloaded.name), read(downloaded))
    assert_close(np.load(downloaded), expected)
    assert_close(maps(name, "-k", download(page, "kernel")), expected)


def test_editing_by_keys_dragging_pasting_and_resizing(page):
    before = result_pixels(page)
    cell(page, "red", 0, 0).press("ArrowUp")
    page.keyboard.press("Enter")
    page.keyboard.type("4")
    box = cell(page, "green", 1, 1).bounding_box()
    page.mouse.move(box["x"] + 9, box["y"] + 9)
    page.mouse.down()
    page.mouse.move(box["x"] + 9, box["y"] + 9 - 41, steps=3)
    page.mouse.up()
    paste(cell(page, "blue", 2, 2), "np.array([[1, 2, 3], [4, 5, 6], [7, 8, 9]]) / 2")
    page.click("#slice-offer button:has-text('blue')")
    expect(cell(page, "blue", 0, 0)).to_have_value("0.5")
    page.select_option("#size", "5×5")

    expected = np.ones((3, 3, 3)) * np.reshape([-0.5, 1, 0], (3, 1, 1))
    expected[0, :2, 0], expected[1, 1, 1] = (-0.4, 4), 1.5
    expected[2] = np.arange(1, 10).reshape(3, 3) / 2
    saved = json.loads(download(page, "kernel").read_text())["weights"]
    assert_close(np.array(saved), np.pad(expected, [(0, 0), (1, 1), (1, 1)]))
    assert result_pixels(page) != before
    page.click("#revert")
    expect(page.locator("#kernel-shape")).to_have_text("3×3×3")


def test_a_large_photo_is_previewed_and_then_exact(page):
    page.set_input_files("#file", save_image("large.png", PIXELS.repeat(60, 0).repeat(60, 1)))
    caption = page.locator("figcaption .quiet").last
    expect(caption).to_have_text("1798×2398")
    with page.expect_response(lambda response: b'"is_preview": true' in response.body()):
        control(page, "padding").fill("1")
    expect(caption).to_have_text("1800×2400")


def test_a_reload_keeps_the_work(page):
    drop(page, "mine.png", Path(save_image("mine.png", noise(8, 8, 3))).read_bytes())
    expect(page.locator("#command")).to_contain_text("mine.png")
    choose_kernel(page, "sharpen")
    cell(page, "each channel", 1, 1).fill("6")
    control(page, "pool").select_option("avg:2")
    command = settled(page).text_content("#command")
    page.reload()
    expect(page.locator("#command")).to_have_text(command)
    expect(cell(page, "each channel", 1, 1)).to_have_value("6")


def test_pointing_walking_zooming_and_playing(page):
    heading, canvas = page.locator("#arithmetic h2"), page.locator("canvas").last
    canvas.click(position={"x": 1, "y": 1})
    for key in ("ArrowDown", "ArrowRight", "Shift+ArrowRight"):
        page.keyboard.press(key)
    expect(heading).to_have_text("Output at row 1, column 11")
    patches = page.locator(".patch span").all_text_contents()
    assert patches == [f"{value:.4f}" for value in X[:, 1:4, 11:14].ravel()]

    box = canvas.bounding_box()
    page.mouse.move(box["x"] + box["width"] - 2, box["y"] + box["height"] - 2)
    expect(heading).to_have_text("Output at row 27, column 37")
    page.mouse.move(0, 0)
    expect(heading).to_have_text("Output at row 1, column 11")

    page.evaluate("""() => {
      window.written = [];
      CanvasRenderingContext2D.prototype.fillText = (text) => written.push(text);
    }""")
    page.keyboard.press("v")
    value = page.text_content("#total .result b")
    assert value in settled(page).evaluate("written")

    page.click("#example")
    expect(page.locator("#total b")).to_have_text(["-0.1146", "0.0011", "-0.1601", "-0.2736"])
    page.click("#play")
    expect(heading).to_have_text("Output at row 1, column 0")


def test_the_other_tabs_follow_the_controls(page):
    page.click("#tabs [value=channels]")
    expect(page.locator("figcaption b")).to_have_text(["red", "green", "blue", "Sum"])
    page.click("[data-control=channel_order] [value=bgr]")
    expect(page.locator("#notes")).to_contain_text("treats red and blue alike")
    page.click("#example")
    page.click("#tabs [value=matrix]")
    expect(page.locator("#matrix")).to_contain_text("(1×27) · (27×4) = (1×4)")
    page.click("#tabs [value=shapes]")
    control(page, "padding").fill("1")
    page.fill("#filters", "64")
    expect(page.locator("#layer-shapes")).to_contain_text("1,792 parameters")
    expect(page.locator(".stack.maps b")).to_have_text("64×4×4")
    expect(page.locator(".formula .outputs")).to_have_text(["size", "4", "4"])


def test_a_network(open_page, maps):
    layers = [
        {"type": "conv", "name": "first", "filters": 4, "kernel_size": 5},
        {"type": "conv", "name": MARKUP, "filters": 3, "kernel_size": 3, "stride": 2},
        {"type": "global_avgpool"},
        {"type": "flatten"},
    ]
    save_json("n.json", {"layers": layers, "labels": [MARKUP, "<b>two", "three"]})
    with viewing(save_image("in.png", PIXELS), "--network", "n.json") as server:
        page = open_page(server.address)
        expect(page.locator("#readout")).to_contain_text("5×5 pixels")
        expect(page.locator("#prediction")).to_contain_text("this is no prediction")
        page.locator("#layers button").first.press("ArrowDown")
        expect(page.locator("#layers [aria-pressed=true]")).to_contain_text(MARKUP)
        expect(page.locator("#readout")).to_contain_text("7×7 pixels")
        page.click("#gallery [value='2']")
        expect(page.locator("#command")).to_contain_text("--maps 2 --overlay")
        expect(page.locator("#prediction li", has_text=MARKUP)).to_have_count(2)
        expected = maps("in.png", "--network", "n.json", "--layer", MARKUP)
        assert np.array_equal(np.load(download(page, "array")), expected)
        page.locator("#layers button").last.click()
        expect(page.locator("#gallery li")).to_have_count(3)
        page.locator("#layers button").first.click()
        expect(page.locator("#gallery button")).to_have_count(4)
        server.process.terminate()
        server.process.wait(30)
        page.click("#tabs [value=shapes]")
        expect(page.locator("[role=alert]")).to_contain_text("has ended")


def test_a_reload_keeps_the_kernel_when_the_photo_is_gone(page, page_server):
    data = Path(save_image("mine.png", noise(8, 8, 3))).read_bytes()
    drop(page, "mine.png", data)
    cell(page, "red", 1, 1).fill("6")
    expect(settled(page).locator("#command")).to_contain_text("mine.png")
    for number in range(4):
        page_server.send(f"upload?name={number}.png", data)
    page.reload()
    expect(cell(page, "red", 1, 1)).to_have_value("6")
    expect(settled(page).get_by_role("alert")).to_contain_text("no longer open")
    expect(page.locator("#photo option:checked")).to_have_text("in.png")


def test_dropping_a_folder_a_wrong_file_and_an_array(page):
    os.mkdir("holiday")
    drop_from_disk(page, "holiday")
    expect(page.get_by_role("alert")).to_contain_text("holiday is a folder")
    page.get_by_label("Close this message").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    drop(page, "notes.bin", b"no image")
    expect(page.get_by_role("alert")).to_contain_text("notes.bin")

    np.save("pixels.npy", PIXELS[:9, :11])
    drop_from_disk(page, "pixels.npy")
    expect(page.locator("#command")).to_contain_text("--input-layout hwc")
    expect(page.locator("figcaption").first).to_contain_text("3×9×11")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_zoom_buttons_stay_where_the_wheel_went(page):
    def shown_position():
        return list(map(int, re.findall(r"\d+", settled(page).text_content("#output-title"))))

    page.select_option("#photo", "sample")
    canvas = settled(page).locator("canvas").last
    canvas.hover(position={"x": 60, "y": 60})
    pointed_at = shown_position()
    page.mouse.wheel(0, -500)
    expect(page.locator("#panes")).to_have_class("zoomed")
    page.click("#zoom-in")
    page.click("#zoom-values")
    assert shown_position() == pytest.approx(pointed_at, abs=2)


def test_the_words_follow_a_pool_and_an_activation(page):
    control(page, "activation").select_option("relu")
    control(page, "pool").select_option("max:4")
    canvas = settled(page).locator("canvas").last
    box = canvas.bounding_box()
    canvas.click(position={"x": box["width"] - 2, "y": box["height"] - 2})
    expect(page.locator("#later")).to_contain_text("drops this output")
    choose_kernel(page, "sharpen")
    page.click("#tabs [value=matrix]")
    page.click("#matrix-channel button:has-text('blue')")
    expect(page.locator("#matrix-words")).to_contain_text("This one is for blue")
    expect(page.locator(".im2col tfoot th:first-child")).to_have_text(["sum", "relu"])
    expect(page.locator("#matrix-later")).to_contain_text("maxpool")


def test_flags_in_force_are_shown_and_the_example_has_none(open_page):
    flags = ("-k", "sharpen", "--resize", "24", "--flip")
    with viewing(save_image("in.png", PIXELS), *flags) as server:
        page = open_page(server.address)
        expect(page.locator("#flags label:has(:checked)")).to_have_text(["--flip", "--resize 24"])
        page.click("#example")
        expect(page.locator("#total .result b")).to_have_text(["-0.2736"])
        expect(page.locator("#flags :checked")).to_have_count(0)
        page.get_by_label("--flip").check()
        expect(page.locator("#command")).to_contain_text("--flip")


def test_a_model_with_tokens_tiny_maps_and_a_photo_that_it_refuses(open_page):
    graph = Graph([1, 3, 30, 40])
    graph.add("Conv", np.ones((4, 3, 30, 1), np.float32), name="first")
    graph.add("GlobalMaxPool", name="peaks")
    graph.add("Reshape", np.array([1, 2, 2]), name="tokens")
    with viewing(save_image("in.png", PIXELS), "--network", graph.save()) as server:
        page = open_page(server.address)
        expect(page.locator("#notes")).to_contain_text("does not record how its images")
        peak = f"{X.sum((0, 1)).max():.3f}"
        page.click("#layers [value=peaks]")
        expect(page.locator("#gallery b")).to_have_text([peak] * 4)
        expect(page.locator("#readout")).to_contain_text("It sees the whole photo")
        page.click("#layers [value=tokens]")
        expect(page.locator("#readout")).to_contain_text(f"] is {peak}")
        expect(page.locator("#command")).to_contain_text(".npy")
        expect(page.locator("#downloads [value=picture]")).to_be_disabled()

        np.save("bands.npy", np.zeros((5, 30, 40), np.float32))
        drop(page, "bands.npy", Path("bands.npy").read_bytes())
        expect(page.get_by_role("alert")).to_have_count(1)
        expect(page.locator("#photo option:checked")).to_have_text("in.png")
