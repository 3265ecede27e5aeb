"""Finding a kernel or network by name: a path, then ./kernels/, then the built-in library."""

import os
import re
from functools import cache
from typing import Literal

from rgbconv_cli.errors import UsageError
from rgbconv_cli.spelling import spell

EXTENSIONS = (".json", ".yaml", ".yml")
MODEL_EXTENSIONS = (".onnx", ".safetensors", ".npz", ".pt", ".pth")
_OTHER_EXTENSIONS = (".txt", ".csv", ".tsv", ".npy", ".onnx")
# Words that users try, each with the word that the library uses.
_SYNONYMS = {
    "smooth": "blur",
    "mean": "box",
    "average": "box",
    "gray": "luminance",
    "canny": "sobel",
}

# Only the start of a wrong name is compared, since difflib is slow on long texts.
_COMPARED_LETTERS = 200

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def shipped(folder: str) -> str:
    """Find the folder kernels/ or samples/ that comes with rgbconv.

    A wheel holds them in data/, and a checkout has them beside the package.
    """
    inside = os.path.join(_PACKAGE, "data", folder)
    return inside if os.path.isdir(inside) else os.path.join(os.path.dirname(_PACKAGE), folder)


@cache
def built_in() -> dict[str, str]:
    """Return the paths of the built-in kernels and networks, by name."""
    folder = shipped("kernels")
    return {stem(name): os.path.join(folder, name) for name in sorted(os.listdir(folder))}


def stem(path: str) -> str:
    """Return a file's name without its extension, if that is one of a kernel or network."""
    name, extension = os.path.splitext(os.path.basename(path))
    return name if extension.lower() in (*EXTENSIONS, *_OTHER_EXTENSIONS) else name + extension


def look_up(name: str, *, beside: str = "") -> str | None:
    """Find the file that a name stands for. A relative path starts from the folder `beside`."""
    for folder in (beside, "kernels"):
        path = os.path.join(folder, name)
        if os.path.exists(path) and not os.path.isdir(path):
            return path
        if found := _with_extension(path):
            return found
    for built_in_name, path in built_in().items():
        if name.lower() in (built_in_name, os.path.basename(path)):
            return path
    return None


def not_found(name: str, kind: Literal["kernel", "network"]) -> UsageError:
    """Make the error for a name that stands for nothing, with the nearest names that exist."""
    if os.path.dirname(name):
        return UsageError(f"{name}: no such file", "Check the path.")
    suggestion = _suggestion(stem(name).lower(), kind)
    if kind == "network" and not suggestion:
        suggestion = "Layers are typed as in PyTorch or Keras: 'Conv2d(3, 8, 3), ReLU()'."
    return UsageError(
        f"{name}: no such file here or in ./kernels/, and no built-in {kind} has this name",
        f"{suggestion} `rgbconv kernels list` shows the built-in ones.".strip(),
    )


def _suggestion(wrong_name: str, kind: str) -> str:
    """Offer all the names that share the nearest keyword, so that `blur` finds every blur."""
    from difflib import get_close_matches

    keywords = _keywords_by_name(kind)
    known_words = set(_SYNONYMS).union(*keywords.values())
    first_word = re.split(r"[:=(\s]", wrong_name[:_COMPARED_LETTERS])[0]
    matches = get_close_matches(first_word, sorted(known_words), n=1)
    if not matches:
        return ""
    nearest = _SYNONYMS.get(matches[0], matches[0])
    names = [name for name in keywords if nearest in keywords[name]]
    return f"Did you mean {' or '.join(names)}?" if names else ""


def _keywords_by_name(kind: str) -> dict[str, list[str]]:
    """List what can be suggested, each with the words that should lead to it."""
    from rgbconv_cli.kernels.generators import GENERATORS

    keywords = {}
    for name, path in built_in().items():
        with open(path, "rb") as file:
            kind_of_file = "network" if b"\nlayers:" in file.read() else "kernel"
        if kind_of_file == kind:
            keywords[name] = [name, *name.split("_")]
    if kind == "network":
        return keywords
    for name, generator in GENERATORS.items():
        is_blur = "blur" in generator.description
        keywords[f"{name}:{generator.example}"] = [name, "blur"] if is_blur else [name]
    for step in ("magnitude", "relu", "sigmoid"):
        keywords[spell("then", step)] = [step]
    for pool in ("max", "avg"):
        keywords[spell("then", f"{pool}:2")] = ["pool", f"{pool}pool"]
    keywords[f"a layer in a file for {spell('network')}"] = ["conv", "linear", "dense", "flatten"]
    return keywords


def label(name: str, path: str) -> str:
    """Return what errors call the file that a name led to."""
    return name if path in built_in().values() else path


def is_built_in(path: str) -> bool:
    """Tell whether a file is a built-in one, or an exact copy such as a checkout has."""
    import filecmp

    original = built_in().get(stem(path))
    return original is not None and filecmp.cmp(path, original, shallow=False)


def _with_extension(path: str) -> str | None:
    """Find the one JSON or YAML file that has this path, apart from its extension."""
    found = []
    for extension in EXTENSIONS:
        # Some file systems ignore case, so both spellings may be the same file.
        for candidate in (path + extension, path + extension.upper()):
            if os.path.isfile(candidate):
                found.append(candidate)
                break
    if len(found) > 1:
        raise UsageError(f"{path} could be {' or '.join(found)}", "Add the extension.")
    return found[0] if found else None
