"""Typing, pasting and undoing on the page: no edit may be lost."""

import json

import numpy as np
import pytest
from driving import (
    X,
    cell,
    choose_kernel,
    control,
    download,
    expect,
    paste,
    result_pixels,
    settled,
    slow_answer,
    weights_on,
)

from reference import assert_close, plain_conv

SHARPEN = "0 -1 0 -1 5 -1 0 -1 0"


@pytest.mark.parametrize(
    ("keys", "first_row", "mistakes"),
    [("2 Tab 3 Tab - 1", [2, 3, -1], 0), ("2 Tab t w o Tab 1 / 4", [2, -0.5, 0.25], 1)],
)
def test_typing_while_an_answer_is_slow_loses_nothing(page, keys, first_row, mistakes):
    cell(page, "red", 0, 0).focus()
    with slow_answer(page):
        for key in keys.split():
            page.keyboard.press(key)
    assert json.loads(download(page, "kernel").read_text())["weights"][0][0] == first_row
    expect(page.locator("[aria-invalid]")).to_have_count(mistakes)


def test_a_late_answer_does_not_replace_a_newer_one(page):
    with slow_answer(page):
        control(page, "bias").fill("1")
        control(page, "bias").fill("2")
        control(page, "activation").select_option("abs")
    assert "--bias 2 --activation abs" in settled(page).text_content("#command")


def test_a_download_and_a_copy_wait_for_the_edit_before_them(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    with page.expect_download() as started, slow_answer(page):
        cell(page, "red", 0, 0).fill("7")
        page.click("#downloads [value=kernel]")
        page.click("#copy")
    assert json.loads(started.value.path().read_text())["weights"][0][0][0] == 7
    expect(page.locator("#copy")).to_have_text("Copied")
    assert "[[[7," in page.evaluate("navigator.clipboard.readText()")


def test_each_mistake_stays_marked_and_moves_nothing(page):
    picture, command = result_pixels(page), page.text_content("#command")
    place = control(page, "bias").bounding_box()
    control(page, "stride").fill("0")
    expect(page.get_by_role("alert")).to_contain_text("1 up")
    cell(page, "blue", 1, 1).fill("two")
    control(page, "bias").fill("-")
    expect(page.get_by_role("alert")).to_contain_text(["1 up", "found 'two'"])
    expect(page.locator("[aria-invalid]")).to_have_count(2)
    assert control(page, "bias").bounding_box() == place
    assert (result_pixels(page), page.text_content("#command")) == (picture, command)

    page.keyboard.type("1")
    expect(page.locator("#command")).to_contain_text("--bias -1")
    expect(page.locator("[aria-invalid]")).to_have_count(2)
    expect(cell(page, "blue", 1, 1)).to_have_value("two")
    control(page, "stride").fill("2")
    cell(page, "blue", 1, 1).press("Escape")
    expect(cell(page, "blue", 1, 1)).to_have_value("-0.5")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_undo_and_redo_cover_every_change(page):
    def work():
        return weights_on(page), page.text_content("#command")

    def type_a_weight():
        cell(page, "blue", 0, 0).focus()
        page.keyboard.type("125")

    changes = [
        type_a_weight,
        lambda: page.uncheck("#per-colour"),
        lambda: page.select_option("#size", "1×1"),
        lambda: paste(page.locator("body"), "1 2; 3 4"),
        lambda: control(page, "pool").select_option("max:2"),
        lambda: page.select_option("#kernel", "edges"),
        lambda: page.select_option("#filter", "2"),
        lambda: page.click("#example"),
    ]
    history = [work()]
    for change in changes:
        change()
        history.append(work())
    assert len(set(history)) == len(history)
    for earlier in reversed(history[:-1]):
        page.keyboard.press("Control+z")
        assert work() == earlier
    expect(page.locator("#undo")).to_be_disabled()
    for later in history[1:]:
        page.click("#redo")
        assert work() == later


def test_resizing_keeps_the_middle(page):
    choose_kernel(page, "sharpen")
    for size in ("4×4", "5×5", "9×9", "4×4", "3×3"):
        page.select_option("#size", size)
    assert weights_on(page) == SHARPEN


def test_a_pasted_matrix_becomes_the_kernel_with_its_own_factor(page):
    paste(cell(page, "red", 0, 0), "0 -1 0\n-1 5 -1\n0 -1 0")
    assert weights_on(page) == SHARPEN
    sharpen = np.array(SHARPEN.split(), float).reshape(1, 1, 3, 3)
    expected = [plain_conv(channel[None], sharpen)[0] for channel in X]
    assert_close(np.load(download(page, "array")), np.array(expected))
    expect(page.locator("#slice-offer button")).to_have_text(["red", "green", "blue"])

    paste(page.locator("body"), "1/16 [1 2 1; 2 4 2; 1 2 1]")
    expect(page.locator("#factor")).to_have_value("0.0625")
    expect(cell(page, "each channel", 1, 1)).to_have_value("4")
    expect(page.locator("#slice-offer")).to_be_hidden()


def test_pasting_one_number_or_something_ambiguous(page):
    def paste_by_keys(text):
        page.evaluate("text => navigator.clipboard.writeText(text)", text)
        cell(page, "green", 1, 1).select_text()
        page.keyboard.press("Control+v")
        settled(page).keyboard.press("Tab")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    for text, weight in (("1 / 9", "1/9"), ("[[3]]", "3"), ("0.25\n", "0.25")):
        paste_by_keys(text)
        expect(cell(page, "green", 1, 1)).to_have_value(weight)
    paste_by_keys("1 2 1 2 4 2 1 2 1")
    expect(page.get_by_role("alert")).to_contain_text("[[1,2,1],[2,4,2],[1,2,1]]")
    paste_by_keys("0,5")
    expect(page.get_by_role("alert").last).to_contain_text("such as 0.5")
    expect(page.locator("#kernel-shape")).to_have_text("3×3×3, edited")


def test_the_formula_stays_while_it_is_typed(page):
    choose_kernel(page, "gaussian:2")
    formula = page.locator("#formula")
    formula.fill("")
    for letter in "gabor:8:45":
        settled(page).keyboard.press(letter)
        assert formula.is_visible()
    expect(formula).to_have_value("gabor:8:45")
    expect(page.locator("#command")).to_contain_text("--kernel gabor:8:45")


def test_the_arrows_step_each_number_of_a_list(page):
    choose_kernel(page, "sharpen")
    for name, text, stepped in (("stride", "2,3", "3,4"), ("bias", "0, 1/2, -1", "0.1,0.6,-0.9")):
        control(page, name).fill(text)
        control(page, name).press("ArrowUp")
        expect(page.locator("#command")).to_contain_text(f"--{name} {stepped}")
