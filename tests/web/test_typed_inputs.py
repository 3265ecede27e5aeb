"""Typing a matrix, a transposed convolution and a stack of layers on the page."""

import shlex

import numpy as np
from driving import cell, control, download, drop, expect, paste, settled, slow_answer, weights_on

from viewer import viewing


def table_of(page):
    return np.loadtxt(download(page, "table"), delimiter=",", ndmin=2).tolist()


def open_example(page):
    page.click("#matrix-example")
    return settled(page)


def test_the_page_opens_on_a_typed_matrix_and_edits_it(open_page, rgbconv):
    with viewing("0 1 2; 3 4 5; 6 7 8", "-k", "0 1; 2 3") as server:
        page = open_page(server.address)
        expect(page.locator("#total .result b")).to_have_text("19")
        assert table_of(page) == [[19, 25], [37, 43]]
        expect(control(page, "values")).to_be_hidden()

        cell(page, "input", 0, 0).focus()
        with slow_answer(page):
            for key in ["x", "Tab", "-", "4", "Enter", "ArrowUp"]:
                page.keyboard.press(key)
        expect(page.locator("#input-text")).to_have_value("0 -4 2; 3 5 5; 6 7 8")
        expect(page.locator("[aria-invalid]")).to_have_value("x")
        assert table_of(page) == [[17, 27], [38, 43]]
        _, *arguments = shlex.split(page.text_content("#command"))
        assert rgbconv(*arguments).status == 0
        assert np.loadtxt(arguments[-1], delimiter=",").tolist() == [[17, 27], [38, 43]]

        page.click("#undo")
        page.click("#undo")
        assert table_of(page) == [[19, 25], [37, 43]]
        page.click("#redo")
        settled(page).reload()
        expect(page.locator("#input-text")).to_have_value("0 -4 2; 3 4 5; 6 7 8")


def test_a_matrix_is_typed_pasted_resized_and_dropped(page):
    open_example(page).fill("#input-text", "1 2; 3")
    cell(page, "kernel", 0, 0).fill("10")
    assert table_of(page) == [[19, 35], [67, 83]]
    expect(page.locator("#input-text")).to_have_value("1 2; 3")
    page.fill("#input-text", "1 2; 3 4")
    assert table_of(page) == [[30]]

    paste(cell(page, "input", 0, 0), "1\t0\t0\n0\t1\t0\n")
    assert table_of(page) == [[13, 2]]
    assert weights_on(page) == "10 1 2 3"
    page.select_option("#input-size", "3×3")
    expect(page.locator("#input-text")).to_have_value("1 0 0; 0 1 0; 0 0 0")

    paste(page.locator("#input-text"), "[[[1,0],[0,0]], [[0,0],[0,1]]]")
    settled(page).check("#per-colour")
    assert table_of(page) == [[13]]
    page.keyboard.press("Control+z")
    drop(settled(page), "marks.csv", b"1,1\n1,2\n")
    expect(cell(page, "input", 1, 1)).to_have_value("2")
    assert table_of(page) == [[19]]


def test_a_transposed_convolution(page):
    open_example(page).fill("#input-text", "0 1; 2 3")
    control(page, "conv_transpose").check()
    assert table_of(page) == [[0, 0, 1], [0, 4, 6], [4, 12, 9]]  # As in Dive into Deep Learning.
    page.locator("canvas").last.press("ArrowDown")
    page.locator("canvas").last.press("ArrowRight")
    expect(page.locator("#total .result b")).to_have_text("4")
    expect(page.locator(".filter > span")).to_have_text(["3", "2", "1", "0"])
    expect(page.locator("#window-words")).to_contain_text("kernel rows 1, 0 and columns 1, 0")

    control(page, "stride").fill("2")
    control(page, "padding").fill("1")
    control(page, "output_padding").fill("1")
    assert table_of(page) == [[0, 2, 3], [2, 0, 3], [6, 6, 9]]
    page.click("#tabs [value=shapes]")
    expect(page.locator("#own-shapes .formula")).to_contain_text("output padding")
    expect(page.locator("#own-shapes .outputs")).to_have_text(["size", "3", "3"])
    page.click("#tabs [value=result]")
    control(page, "stride").fill("4")
    expect(page.locator("#window-words")).to_have_text("No input reaches this output")

    control(page, "conv_transpose").uncheck()
    assert table_of(page) == [[0]]
    assert "--output-padding" not in page.text_content("#command")


def test_a_stack_of_layers_is_typed(page):
    page.click("#tabs [value=shapes]")
    page.get_by_text("Typed layers").click()
    outputs = page.locator("#stack-shapes .shapes tbody td:nth-child(3)")
    expect(outputs.last).to_have_text("10")

    page.fill("#stack", "Conv2d(1, 6, 5),")
    page.press("#stack", "Enter")
    page.keyboard.type("MaxPool2d(2), Flatten(), Linear(1176, 10)")
    page.fill("#stack-input", "28x28")
    expect(outputs).to_have_text(["1×28×28", "6×24×24", "6×12×12", "864"])
    expect(page.locator("#stack-shapes .message")).to_contain_text("in_features=864")
    page.fill("#stack-input", "32x32")
    expect(outputs).to_have_text(["1×32×32", "6×28×28", "6×14×14", "1176", "10"])
    expect(page.locator("#stack-shapes .message")).to_have_count(0)

    page.click("#undo")
    expect(page.locator("#stack-input")).to_have_value("")
    page.click("#redo")
    page.fill("#stack", "Conv2d(1, 6,")
    control(page, "bias").fill("2")
    expect(page.locator("#command")).to_contain_text("--bias 2")
    expect(page.locator("#stack")).to_have_value("Conv2d(1, 6,")
