"""Only the command line can name code, and nothing else imports PyTorch."""

import subprocess
import sys
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import pytest

import rgbconv_cli as api
from rgbconv_cli.networks.code_references import names_code

from support import PHOTO, save_json


@pytest.mark.parametrize(
    "name",
    ["Conv2d(1,6,5), ReLU()", "(0): ReLU()", "hf://timm/resnet18", "gaussian:2", "resnet18"],
)
def test_other_networks_are_not_taken_for_code(name):
    assert not names_code(name)


def test_neither_python_nor_a_file_can_name_code(rgbconv):
    Path("model.py").write_text("open('ran', 'w').close()")
    for call in (
        lambda: api.feature_maps(PHOTO, network="model.py:Net"),
        lambda: api.load_network("model:Net"),
        lambda: api.compare(PHOTO, network="focus", against="model.py:Net"),
    ):
        with pytest.raises(api.UsageError, match="only the command line"):
            call()
    network = save_json("net.json", {"layers": [{"type": "conv", "kernel": "model.py:Net"}]})
    assert rgbconv("apply", PHOTO, "--network", network).status == 2
    assert not Path("ran").exists()


def test_other_work_does_not_import_pytorch():
    program = (
        f"import sys, rgbconv_cli as r; r.compare({PHOTO!r}, network='focus', against='focus'); "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_view_serves_the_page_until_it_is_closed():
    opener = build_opener(ProxyHandler({}))
    with api.view(PHOTO, "sharpen", no_browser=True) as page:
        assert b"rgbconv" in opener.open(page.address).read()
        assert page.address in page._repr_html_()
    with pytest.raises(URLError):
        opener.open(page.address)
