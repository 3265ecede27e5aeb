"""A figure or a preprocessing that rgbconv does not know is never made up."""

import json
from pathlib import Path

import pytest

from rgbconv_cli.drawing import sheets

from graphs import Graph, normal
from support import noise, save_image, save_json


@pytest.fixture
def with_einsum():
    graph = Graph([1, 3, 8, 8])
    graph.add("Conv", normal(4, 3, 3, 3))
    graph.add("Einsum", normal(4, 2), equation="nchw,cd->ndhw")
    return save_image("a.png", noise(8, 8, 3)), "--network", graph.save()


def test_apply_gives_no_partial_total(rgbconv, with_einsum):
    assert rgbconv("apply", *with_einsum, "--json").record["total_params"] is None
    assert (
        rgbconv("apply", *with_einsum, "--layer", "conv1", "--json").record["total_params"] == 108
    )


def test_the_table_of_layers_leaves_unknown_totals_blank(rgbconv, with_einsum):
    record = rgbconv("shapes", *with_einsum[1:], "--json").record
    assert [layer["params"] for layer in record["layers"]] == [108, None]
    assert record["total_params"] is record["total_mult_adds"] is None
    report = rgbconv("shapes", *with_einsum[1:]).out
    assert "not known" in report
    (total,) = [line for line in report.splitlines() if "Total" in line]
    assert "108" not in total and "3,888" not in total


def test_a_sheet_names_no_partial_total(rgbconv, with_einsum, monkeypatch):
    subtitles, draw = [], sheets.contact_sheet
    monkeypatch.setattr(
        sheets, "contact_sheet", lambda *given: subtitles.append(given[1]) or draw(*given)
    )
    for layer in ("conv1", "einsum1"):
        assert rgbconv("apply", *with_einsum, "--layer", layer, "--sheet").status == 0
    assert ["parameters" in subtitle for subtitle in subtitles] == [True, False]


@pytest.fixture
def unknown_processor():
    graph = Graph([1, 3, "height", "width"])
    graph.add("Conv", normal(4, 3, 3, 3))
    graph.add("Conv", normal(4, 4, 1, 1))
    save_json("preprocessor_config.json", {"image_processor_type": "NovelImageProcessor"})
    return graph.save()


@pytest.mark.parametrize("command", ["apply", "stats"])
def test_a_batch_asks_for_the_preprocessing_once(rgbconv, unknown_processor, command):
    photos = [save_image(f"{name}.png", noise(8, 8, 3)) for name in "abc"]
    outcome = rgbconv(command, *photos, "--network", unknown_processor)
    assert outcome.status == 2
    assert (outcome.out + outcome.err).count("NovelImageProcessor") == 1


def test_a_first_layer_is_imported_only_with_its_values_stated(rgbconv, unknown_processor):
    importing = ("kernels", "import", unknown_processor, "-o", "kernel.json")
    refused = rgbconv(*importing)
    assert refused.status == 2 and "--mean" in refused.err and "--resize" not in refused.err
    assert not Path("kernel.json").exists()
    assert rgbconv(*importing, "--mean", 0.5, "--std", 0.25).status == 0
    assert json.loads(Path("kernel.json").read_text())["input"]["std"] in (0.25, [0.25])
    assert rgbconv(*importing, "--layer", "conv2").status == 0
