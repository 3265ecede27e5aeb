"""The page on projectors, tablets and phones."""

import pytest
from driving import PIXELS, cell, expect, paste, settled, touch, weights_on

from support import PHOTO, save_image, save_json
from viewer import viewing

LEAST_PICTURE_HEIGHT = 190


def cut_off(page, selector):
    """List the elements whose content does not fit into them."""
    script = """elements => elements
      .filter(element => element.scrollWidth > element.clientWidth + 1)
      .map(element => element.value || element.textContent || element.tagName)"""
    return page.locator(selector).evaluate_all(script)


def not_in_view(page, selector):
    """List the elements that are covered, scrolled away or outside the window."""
    script = """elements => elements.filter(element => {
      const { left, top, right, bottom } = element.getBoundingClientRect();
      const corners = [[left + 3, top + 3], [right - 3, bottom - 3]];
      return !corners.every(corner => element.contains(document.elementFromPoint(...corner)));
    }).map(element => element.outerHTML)"""
    assert page.locator(selector).count()
    return page.locator(selector).evaluate_all(script)


@pytest.mark.parametrize("size", [(1024, 768), (768, 1024), (1366, 625)])
def test_pictures_products_and_total_are_in_view_together(open_page, page_server, size):
    page = open_page(page_server.address, *size)
    page.select_option("#photo", "sample")
    assert not_in_view(settled(page), "#slices input") == []
    for side in (3, 5):
        page.select_option("#size", f"{side}×{side}")
        expect(settled(page).locator(".products > span")).to_have_count(3 * side * side)
        assert not_in_view(page, "canvas, .products > span, #total .result") == []
        assert page.locator("canvas").last.bounding_box()["height"] >= LEAST_PICTURE_HEIGHT
    page.click("#working-part [value=green]")
    assert not_in_view(page, ".patch > span, .filter > span, .products > span") == []

    height = page.locator("#panes").bounding_box()["height"]
    page.click("#fold")
    assert page.locator("#panes").bounding_box()["height"] > height
    assert not_in_view(settled(page), "#total .result") == []
    page.click("#tabs [value=shapes]")
    assert cut_off(settled(page), "html, main, #own-shapes .scroller") == []


def test_every_weight_of_a_large_kernel_can_be_read(open_page, page_server):
    page = open_page(page_server.address, 768, 1024)
    paste(page.locator("body"), str([[1.79e-08, -0.012345678, 0.1591549] * 3] * 9))
    assert weights_on(page).split()[:3] == ["2e-8", "-.012", ".1592"]
    assert cut_off(page, "#slices input") == []
    cell(page, "each channel", 0, 0).focus()
    expect(cell(page, "each channel", 0, 0)).to_have_value("1.79e-08")


def test_on_a_phone_a_swipe_scrolls_and_a_pinch_zooms(open_page, page_server):
    page = open_page(page_server.address, 390, 600, has_touch=True, is_mobile=True)
    weights = weights_on(page)
    assert cut_off(page, "html") == []

    def middle_of(target):
        target.evaluate("element => element.scrollIntoView({ block: 'center' })")
        box = target.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    x, y = middle_of(page.locator("canvas").last)
    gaps = range(10, 70, 10)
    touch(page, [(x - gap, y) for gap in gaps], [(x + gap, y) for gap in gaps])
    expect(page.locator("#panes")).to_have_class("zoomed")
    page.click("#zoom-fit")

    for target in (page.locator("canvas").last, cell(page, "red", 1, 1)):
        x, y = middle_of(target)
        page.evaluate("window.start = scrollY")
        touch(page, [(x, y - distance) for distance in range(0, 100, 10)])
        expect(page.locator("html")).not_to_have_js_property("scrollTop", page.evaluate("start"))
    assert weights_on(page) == weights


def test_a_narrow_window_shows_long_names_and_the_prediction(open_page):
    names = [f"encoder.stages.0.blocks.0.attention.projection.{end}" for end in ("query", "key")]
    layers = [{"type": "conv", "name": name, "filters": 6, "kernel_size": 3} for name in names]
    save_json("n.json", {"layers": [*layers, {"type": "global_avgpool"}, {"type": "flatten"}]})
    with viewing(save_image("in.png", PIXELS), "--network", "n.json") as server:
        page = open_page(server.address, 850, 700)
        for width in (850, 390):
            page.set_viewport_size({"width": width, "height": 700})
            assert cut_off(settled(page), "html, #layers button, #layers b") == []
            page.locator("#prediction").evaluate("card => card.scrollIntoView()")
            assert not_in_view(page, "#prediction li") == []


@pytest.mark.parametrize("flags", ["--network resnet18", "-k sobel --conv-transpose --stride 2"])
def test_the_shapes_fit_a_narrow_window(open_page, flags):
    tables = "html, #shapes .scroller, #shapes th, #shapes td"
    with viewing(PHOTO, *flags.split()) as server:
        page = open_page(server.address)
        page.click("#tabs [value=shapes]")
        for button, card in [("This", "#own-shapes"), ("Typed layers", "#stack-shapes")]:
            page.locator("#shapes-of button", has_text=button).click()
            expect(page.locator(f"{card} table:visible")).to_have_count(2)
            for width in (768, 700, 390, 320):
                page.set_viewport_size({"width": width, "height": 700})
                assert cut_off(settled(page), tables) == []
