"""Finding a kernel or network by name: a path, then ./kernels/, then the built-in library."""

import os

from rgbconv_cli.errors import UsageError, suggest

EXTENSIONS = (".json", ".yaml", ".yml")

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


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
    library = built_in()
    if os.path.dirname(name):
        raise UsageError(f"{name}: no such file", "Check the path.")
    if stem(name).lower() not in library:
        raise UsageError(
            f"{name}: no such file here, in ./kernels/ or among the built-in ones",
            f"{suggest(stem(name), library, listed=6)} `rgbconv kernels list` shows them all.",
        )
    return library[stem(name).lower()]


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
