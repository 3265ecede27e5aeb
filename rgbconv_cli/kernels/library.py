"""Finding a kernel or network by name: a path, then ./kernels/, then the built-in library."""

import os
import re
from functools import cache
from typing import Literal

from rgbconv_cli.errors import UsageError

EXTENSIONS = (".json", ".yaml", ".yml")
MODEL_EXTENSIONS = (".onnx", ".safetensors", ".npz", ".pt", ".pth")
_OTHER_EXTENSIONS = (".txt", ".csv", ".tsv", ".npy", ".onnx")
_SYNONYMS = {
    "smooth": "blur",
    "mean": "box",
    "average": "box",
    "gray": "luminance",
    "canny": "sobel",
}

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def shipped(folder: str) -> str:
    """The wheel holds kernels/ and samples/ in data/; a checkout has them beside the package."""
    inside = os.path.join(_PACKAGE, "data", folder)
    return inside if os.path.isdir(inside) else os.path.join(os.path.dirname(_PACKAGE), folder)


@cache
def built_in() -> dict[str, str]:
    """Paths by name."""
    folder = shipped("kernels")
    return {stem(name): os.path.join(folder, name) for name in sorted(os.listdir(folder))}


def stem(path: str) -> str:
    name, extension = os.path.splitext(os.path.basename(path))
    return name if extension.lower() in (*EXTENSIONS, *_OTHER_EXTENSIONS) else name + extension


def look_up(name: str, *, beside: str = "") -> str | None:
    for folder in (beside, "kernels"):
        path = os.path.join(folder, name)
        if os.path.exists(path) and not os.path.isdir(path):
            return path
        if found := _with_extension(path):
            return found
    for bare, path in built_in().items():
        if name.lower() in (bare, os.path.basename(path)):
            return path
    return None


def not_found(name: str, kind: Literal["kernel", "network"]) -> UsageError:
    if os.path.dirname(name):
        return UsageError(f"{name}: no such file", "Check the path.")
    return UsageError(
        f"{name}: no such file here, in ./kernels/ or among the built-in {kind}s",
        f"{_suggestion(stem(name).lower(), kind)} `rgbconv kernels list` shows them all.".strip(),
    )


def _suggestion(wrong: str, kind: str) -> str:
    """All the names that share the nearest word, so that `blur` finds every blur."""
    from difflib import get_close_matches

    from rgbconv_cli.kernels.generators import GENERATORS

    words: dict[str, list[str]] = {}
    for name, path in built_in().items():
        with open(path, "rb") as file:
            if (b"\nlayers:" in file.read()) == (kind == "network"):
                words[name] = [name, *name.split("_")]
    if kind == "kernel":
        for name, generator in GENERATORS.items():
            is_blur = "blur" in generator.description
            words[f"{name}:{generator.example}"] = [name, "blur"] if is_blur else [name]
        words |= {f"--then {word}": [word] for word in ("magnitude", "relu", "sigmoid")}
        words |= {f"--then {kind}:2": ["pool", f"{kind}pool"] for kind in ("max", "avg")}
        words["a layer in a file for --network"] = ["conv", "linear", "dense", "flatten"]
    known = {word for some in words.values() for word in some} | _SYNONYMS.keys()
    near = get_close_matches(re.split(r"[:=(\s]", wrong[:200])[0], sorted(known), 1)
    word = _SYNONYMS.get(near[0], near[0]) if near else None
    names = [name for name in words if word in words[name]]
    return f"Did you mean {' or '.join(names)}?" if names else ""


def label(name: str, path: str) -> str:
    """What errors call the file that a name led to."""
    return name if path in built_in().values() else path


def is_built_in(path: str) -> bool:
    """Also true of a copy, such as ./kernels/ holds in a checkout."""
    import filecmp

    own = built_in().get(stem(path))
    return own is not None and filecmp.cmp(path, own, shallow=False)


def _with_extension(path: str) -> str | None:
    found = {
        extension: path + spelled
        for extension in EXTENSIONS
        for spelled in (extension.upper(), extension)
        if os.path.isfile(path + spelled)
    }
    if len(found) > 1:
        raise UsageError(f"{path} could be {' or '.join(found.values())}", "Add the extension.")
    return next(iter(found.values()), None)
