"""Run rgbconv beside its peers, check that they agree, and print Markdown tables.

usage: python benchmarks/run.py [--photo FILE] [--rounds N] [PART ...]
"""

import argparse
import os
import platform
import sys
import tempfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

PARTS = {
    "pictures": "pictures",
    "more_pictures": "pictures",
    "commands": "commands",
    "memory": "commands",
    "convolutions": "in_process",
    "small_convolutions": "in_process",
    "resnet": "resnet",
    "modules": "modules",
    "scripts": "scripts",
    "sweep_convolutions": "in_process",
    "features": "features",
    "view": "view",
}
PACKAGES = "numpy opencv-python-headless onnxruntime torch pyvips pillow typer"


def hardware():
    cpu, listing = platform.processor(), Path("/proc/cpuinfo")
    if listing.exists():
        facts = dict(
            line.replace("\t", "").partition(": ")[::2] for line in listing.read_text().splitlines()
        )
        cpu = f"{facts.get('model name', cpu)} (family {facts.get('cpu family')})"
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES.split())
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{cpu}, {os.cpu_count()} cores, {system}; {packages}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--photo", type=Path, help="default: an 8 MP mosaic of a sample photo")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part called {', '.join(unknown)}")

    # The first two hold OpenBLAS to an older processor's code; the third would time compiling.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    sys.path.append(str(Path(__file__).with_name("peers")))
    from harness import Bench

    print(hardware())
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.photo, folder, arguments.rounds)
        for part in arguments.parts or PARTS:
            print(f"\n## {part}")
            getattr(import_module(PARTS[part]), part)(bench)


if __name__ == "__main__":
    main()
