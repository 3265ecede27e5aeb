"""The command against scripts, from start to exit: JPEG in, one PNG per map out."""

import shutil
from pathlib import Path

import cv2
import numpy as np

from harness import (
    RACE_COLUMNS,
    RGBCONV,
    command,
    header,
    peak_megabytes,
    peer,
    race_row,
    require,
    row,
)

SCRIPTS = {
    "OpenCV": "with_opencv.py",
    "ONNX Runtime": "with_onnxruntime.py",
    "pyvips": "with_pyvips.py",
    "PyTorch": "with_pytorch.py",
}


def ours(source, bank, side, stride, out, *more):
    geometry = ("--padding", side // 2, "--stride", stride)
    return command(
        RGBCONV, "apply", source, "-k", bank.replace(".npy", ".json"), *geometry, "-o", out, *more
    )


def image_programs(source, bank, out):
    """ImageMagick and G'MIC, for one 3×3 filter."""
    slices = np.load(bank)[0]
    found = {}
    if shutil.which("gmic"):
        kernels = [
            "(" + ";".join(",".join(map(str, line)) for line in rows) + ")" for rows in slices
        ]
        steps = [
            word
            for index, kernel in enumerate(kernels)
            for word in (kernel, f"correlate[{index}]", "[-1],0", "rm[-1]")
        ]
        found["G'MIC"] = command(
            "gmic",
            "v",
            "-99",
            source,
            "split",
            "c",
            *steps,
            "add",
            "normalize",
            "0,255",
            "round",
            "output",
            out / "G'MIC/map.png",
        )
    if magick := shutil.which("magick") or shutil.which("convert-im6"):
        # Without floats, each channel's result has to be scaled and shifted into 0..1.
        scaled = slices / (2 * np.abs(slices).sum((1, 2)).max())
        steps = []
        for channel, rows in zip("RGB", scaled, strict=True):
            steps += [
                "-channel",
                channel,
                "-morphology",
                "Correlate",
                "3x3:" + ",".join(f"{w:.8f}" for w in rows.ravel()),
            ]
        found["ImageMagick"] = command(
            magick,
            source,
            "-virtual-pixel",
            "black",
            "-define",
            "convolve:bias=50%",
            *steps,
            "+channel",
            "-separate",
            "-evaluate-sequence",
            "mean",
            "-auto-level",
            "-depth",
            "8",
            "-quality",
            "12",
            out / "ImageMagick/map.png",
        )
    return found


def race_apply(bench, job, source, filters, side, stride, rounds=None):
    bank, out = bench.bank(filters, side, stride), bench.folder / "out"
    contenders = {"rgbconv": ours(source, bank, side, stride, out / "rgbconv")}
    contenders |= {
        name: peer(script, source, bank, stride, out / name) for name, script in SCRIPTS.items()
    }
    if filters == 1 and Path(source).is_file():
        contenders |= image_programs(source, bank, out)

    def empty(name):
        shutil.rmtree(out / name, ignore_errors=True)
        (out / name).mkdir(parents=True)

    times = bench.race(contenders, rounds, empty)
    files = {name: sorted((out / name).rglob("*.png")) for name in contenders}
    sample = slice(None, None, -(-len(files["rgbconv"]) // 8))
    maps = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in files["rgbconv"][sample]]
    for name, paths in files.items():
        require(len(paths) == len(files["rgbconv"]), f"{name} wrote {len(paths)} files")
        for mine, path in zip(maps, paths[sample], strict=True):
            gap = cv2.absdiff(mine, cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)).max()
            require(gap <= 1, f"{name} is {gap} grey levels off in {job}")
    default_size = sum(len(cv2.imencode(".png", pixels)[1]) for pixels in maps)
    size = sum(path.stat().st_size for path in files["rgbconv"][sample]) / default_size
    fastest = min((name for name in times if name != "rgbconv"), key=times.get)
    memory = " / ".join(f"{peak_megabytes(contenders[name]):.0f}" for name in ("rgbconv", fastest))
    race_row(job, times, memory, f"{size:.2f}")


def commands(bench):
    header(*RACE_COLUMNS, "peak MB, ours / peer", "PNG size / OpenCV's default")
    race_apply(bench, "8 MP, 1 filter 3×3", bench.jpeg(8), 1, 3, 1)
    race_apply(bench, "8 MP, 8 filters 3×3", bench.jpeg(8), 8, 3, 1)
    race_apply(bench, "2 MP, 64 filters 7×7, stride 2", bench.jpeg(2), 64, 7, 2)
    race_apply(bench, "1,000 photos of 480×640, 1 filter", bench.album(1000), 1, 3, 1, rounds=3)
    contenders = {
        "rgbconv": command(RGBCONV, "shapes", "--filters", 64),
        "torchinfo": peer("with_torchinfo.py"),
    }
    report = contenders["rgbconv"]()
    require(all(number in report for number in contenders["torchinfo"]().split()), "torchinfo")
    race_row("`shapes --filters 64`", bench.race(contenders), "", "")


def memory(bench):
    header("job", "peak memory, all processes")
    out = bench.folder / "out"
    jobs = {
        "8 MP, 64 filters, to PNG": (bench.jpeg(8), 64),
        "8 MP, 64 filters, to .npy": (bench.jpeg(8), 64, "--format", "npy"),
        "12 MP, 1 filter (36 MB decoded)": (bench.jpeg(12), 1),
        "100 MP, 1 filter (300 MB decoded)": (bench.jpeg(100), 1),
        "100 MP, 8 filters": (bench.jpeg(100), 8),
        "100 files of 240×320": (bench.album(100, (240, 320)), 1),
        "10,000 files of 240×320": (bench.album(10_000, (240, 320)), 1),
    }
    for job, (source, filters, *more) in jobs.items():
        row(job, f"{peak_megabytes(ours(source, bench.bank(filters, 3), 3, 1, out, *more)):.0f} MB")
        shutil.rmtree(out)
