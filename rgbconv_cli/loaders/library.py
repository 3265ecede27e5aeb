"""Finding a kernel or network by name: a path, then ./kernels/, then the built-in library."""

import os
from functools import cache

from rgbconv_cli.errors import UsageError, suggest

EXTENSIONS = (".json", ".yaml", ".yml")
MODEL_EXTENSIONS = (".onnx", ".safetensors", ".npz", ".pt", ".pth")

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


@cache
def built_in() -> dict[str, str]:
    """Paths by name. The wheel holds kernels/ inside the package; a checkout, beside it."""
    folder = os.path.join(_PACKAGE, "kernels")
    if not os.path.isdir(folder):
        folder = os.path.join(os.path.dirname(_PACKAGE), "kernels")
    return {stem(name): os.path.join(folder, name) for name in sorted(os.listdir(folder))}


def stem(path: str) -> str:
    name, extension = os.path.splitext(os.path.basename(path))
    return name if extension.lower() in (*EXTENSIONS, ".onnx") else name + extension


def find(name: str, *, beside: str = "") -> str:
    for folder in (beside, "kernels"):
        path = os.path.join(folder, name)
        if os.path.exists(path) and not os.path.isdir(path):
            return path
        if found := _with_extension(path):
            return found
    if os.path.dirname(name):
        raise UsageError(f"{name}: no such file", "Check the path.")
    for bare, path in built_in().items():
        if name.lower() in (bare, os.path.basename(path)):
            return path
    raise UsageError(
        f"{name}: no such file here, in ./kernels/ or among the built-in ones",
        f"{suggest(stem(name), built_in(), listed=6)} `rgbconv kernels list` shows them all.",
    )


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
