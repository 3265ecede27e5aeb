"""Further jobs, from start to exit, each beside the script that a user would write for it."""

import shutil
from functools import partial

import cv2
import numpy as np
import tifffile

from harness import RACE_COLUMNS, RGBCONV, command, header, peer, race_row, require

SOBEL = ("-k", "1 0 -1; 2 0 -2; 1 0 -1")
LAYERS = "Conv2d(3, 8, 3), MaxPool2d(2), Flatten(), Linear(1800, 10)"
MODEL = """
import torch, torchvision
torch.manual_seed(0)
net = torchvision.models.resnet18()
"""


def race(bench, job, ours, library, theirs, rounds=None):
    """Time both, and return what each has printed."""
    contenders = {"rgbconv": command(RGBCONV, *ours), library: peer("small_scripts.py", *theirs)}

    def empty(name):
        folder = bench.folder / ("ours" if name == "rgbconv" else "theirs")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()

    race_row(job, bench.race(contenders, rounds, empty))
    return [contender() for contender in contenders.values()]


def race_files(bench, job, ours, library, theirs, name, read, tolerance=0):
    """Time two programs that each write one file, and compare those files."""
    mine, other = bench.folder / "ours" / name, bench.folder / "theirs" / name
    race(bench, job, ("apply", *ours, "-o", mine), library, (*theirs, other), rounds=3)
    require(np.abs(read(mine).astype(float) - read(other)).max() <= tolerance, job)


def scripts(bench):
    header(*RACE_COLUMNS)
    matrix = ("apply", "0 1 2; 3 4 5; 6 7 8", "-k", "0 1; 2 3")
    printed = race(bench, "a typed 3×3 matrix", matrix, "NumPy", ["matrix"])
    require(all("37 43" in text for text in printed), "the matrix")
    shapes = ("shapes", "--network", LAYERS, "--input", "32x32")
    printed = race(bench, "four typed layers", shapes, "torchinfo", ["layers"], rounds=3)
    require(all("18234" in text.replace(",", "") for text in printed), "the typed layers")

    small, large = (
        bench.saved(f"grey{size}.png", bench.pixels(size)[..., 1:2]) for size in (2, 12)
    )
    integers = (*SOBEL, "--dtype", "int16")
    read_csv, read_raw = partial(np.loadtxt, delimiter=","), partial(np.fromfile, dtype="<i2")
    for job, ours, theirs, name, read, tolerance in [
        ("2 MP to CSV", (small, *SOBEL), ("text", small), "map.csv", read_csv, 1e-5),
        ("12 MP to raw int16", (large, *integers), ("integers", large), "map.bin", read_raw, 0),
        ("2 MP to hex", (small, *integers), ("hexadecimal", small), "map.hex", _read_hex, 0),
    ]:
        race_files(bench, job, ours, "OpenCV", theirs, name, read, tolerance)

    photo, bank = bench.jpeg(2), bench.bank(8, 4)
    ours = (photo, "-k", bank, "--conv-transpose", "--stride", 2)
    job = "2 MP, transposed, 8 × 4×4, stride 2"
    race_files(bench, job, ours, "PyTorch", ("transposed", photo, bank), "maps.npy", np.load, 1e-4)

    stack = bench.folder / "stack.tif"
    planes = np.random.default_rng(0).integers(0, 4096, (50, 2, 512, 512), np.uint16)
    tifffile.imwrite(stack, planes, imagej=True, metadata={"axes": "TCYX"})
    job, ours = "an ImageJ stack of 50×2×512×512, σ 2", (stack, "-k", "gaussian:2")
    race_files(bench, job, ours, "OpenCV", ("stack", stack), "stack.tif", tifffile.imread, 1)
    _race_diagnose(bench)
    _race_module(bench)


def _race_diagnose(bench):
    photo, dump = bench.jpeg(8), bench.folder / "input.npy"
    np.save(dump, np.float32(cv2.resize(cv2.imread(photo), (224, 224))) / 255)
    job, ours = (
        "`diagnose` on 8 MP: BGR and OpenCV's resize",
        ("diagnose", photo, "--observed", dump),
    )
    printed = race(bench, job, ours, "32 guesses", ("guesses", photo, dump), rounds=3)
    require(all("bgr" in text and "opencv-linear" in text for text in printed), job)


def _race_module(bench):
    album, mine, other = bench.album(100), bench.folder / "ours", bench.folder / "theirs"
    (bench.folder / "model.py").write_text(MODEL)
    network = ("--network", f"{bench.folder / 'model.py'}:net", "--resize", "224x224")
    ours = ("apply", album, *network, "--format", "npy", "-o", mine)
    job = "100 photos through a PyTorch ResNet-18"
    race(bench, job, ours, "PyTorch", ("module", album, other), rounds=3)
    logits = [np.load(max(folder.rglob("*.npy"))) for folder in (mine, other)]
    require(np.allclose(*logits, atol=1e-3), job)


def _read_hex(path):
    return np.frombuffer(bytes.fromhex(path.read_text()), ">i2")
