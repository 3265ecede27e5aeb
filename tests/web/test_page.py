"""The page, driven in Chromium."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from reference import assert_close, plain_conv
from support import UNDER_WINE, noise, read_pixels, save_image, save_json
from viewer import viewing

if UNDER_WINE:
    pytest.skip("there is no browser under Wine", allow_module_level=True)

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

PIXELS = noise(30, 40, 3)
X = PIXELS.transpose(2, 0, 1) / 255
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        path = shutil.which("chromium") or driver.chromium.executable_path
        if not os.path.exists(path):
            pytest.skip("no Chromium: put it on PATH, or run `playwright install chromium`")
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with viewing(save_image(tmp_path_factory.mktemp("view") / "in.png", PIXELS)) as server:
        yield server


@pytest.fixture
def open_page(browser):
    """Afterwards, no script may have failed, and nothing may have come from elsewhere."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 800}), []

    def open_at(address):
        def check(request):
            if not request.url.startswith((address, "data:", "blob:")):
                faults.append(request.url)

        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", check)
        page.goto(address)
        return settled(page)

    yield open_at
    context.close()
    assert faults == []


@pytest.fixture
def page(open_page, server):
    return open_page(server.address)


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def cell(page, channel, row, column):
    return page.get_by_label(f"{channel}, row {row}, column {column}")


def control(page, name):
    return page.locator(f":is(input, select)[data-control={name}]")


def download(page, kind):
    with settled(page).expect_download() as started:
        page.click(f"#downloads [value={kind}]")
    path = Path("downloads", started.value.suggested_filename)
    started.value.save_as(path)
    return path


def result_pixels(page):
    return settled(page).locator("canvas").last.evaluate("canvas => canvas.toDataURL()")


def paste(target, text):
    script = """(cell, text) => {
      const clipboardData = new DataTransfer();
      clipboardData.setData("text/plain", text);
      cell.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
    }"""
    target.evaluate(script, text)


def drop(page, name, data):
    script = """([name, bytes]) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
      document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(script, [name, list(data)])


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


def test_a_bad_value_gets_its_message_and_the_result_stays(page):
    picture, command = result_pixels(page), page.text_content("#command")
    control(page, "stride").fill("0")
    expect(page.locator("label:has([data-control=stride]) [role=alert]")).to_contain_text("1 up")
    cell(page, "blue", 1, 1).fill("two")
    expect(page.locator("#weights-field [role=alert]")).to_contain_text("found 'two'")
    drop(page, "notes.txt", b"no image")
    expect(page.locator("#photo-field [role=alert]")).to_contain_text("notes.txt")
    assert (result_pixels(page), page.text_content("#command")) == (picture, command)
    control(page, "stride").fill("2")
    expect(page.locator("#command")).to_contain_text("--stride 2")
    expect(page.locator("[role=alert]")).to_have_count(0)


def test_a_late_answer_does_not_replace_a_newer_one(page):
    held = []
    page.route("**/everything", lambda route: held.append(route), times=1)
    with page.expect_request("**/everything"):
        control(page, "bias").fill("1")
    control(page, "bias").fill("2")
    page.wait_for_timeout(300)  # Time for a second answer to overtake, if one could.
    with page.expect_response(lambda response: response.request == held[0].request):
        held[0].continue_()
    settled(page)
    assert "--bias 2" in page.text_content("#command")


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
    page.select_option("#kernel", "sharpen")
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
    value = page.text_content(".ledger .result td")
    assert value in settled(page).evaluate("written")

    page.click("#example")
    expect(page.locator(".ledger td")).to_have_text(["-0.1146", "0.0011", "-0.1601", "-0.2736"])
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


def test_a_pasted_kernel_keeps_its_factor_apart(page):
    page.select_option("#kernel", "sharpen")
    paste(cell(page, "each channel", 0, 0), "1/16 [1 2 1; 2 4 2; 1 2 1]")
    expect(page.locator("#factor")).to_have_value("0.0625")
    expect(cell(page, "each channel", 1, 1)).to_have_value("4")


def test_three_slices_fit_on_a_projector(page):
    page.set_viewport_size({"width": 1280, "height": 720})
    expect(cell(page, "blue", 2, 2)).to_be_in_viewport(ratio=0.99)
