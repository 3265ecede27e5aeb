"""Finding a model's files in a folder, or on the Hugging Face Hub. Nothing else goes online."""

import os
import sys
from collections.abc import Sequence
from glob import escape, glob
from typing import Any

from rgbconv_cli.errors import UsageError

PREFIX = "hf://"
WEIGHTS = ("model.safetensors",)
MODELS = ("model.onnx", "onnx/model.onnx")
CONFIGS = ("config.json", "preprocessor_config.json")


def is_collection(name: str) -> bool:
    return name.startswith(PREFIX) or os.path.isdir(name)


def find_file(name: str, usual: Sequence[str]) -> str | None:
    """The local path of the file that `name` gives, or else of the first of the `usual` ones."""
    if name.startswith(PREFIX):
        return _download(name, usual)
    if not os.path.isdir(name):
        return name
    for path in (os.path.join(name, one) for one in usual):
        if os.path.isfile(path):
            return path
    found = sorted(glob(os.path.join(escape(name), "*" + os.path.splitext(usual[0])[1])))
    if len(found) > 1:
        raise UsageError(f"{name} holds {' and '.join(map(os.path.basename, found))}", "Name one.")
    return found[0] if found else None


def _download(address: str, usual: Sequence[str]) -> str | None:
    parts = address.removeprefix(PREFIX).strip("/").split("/", 2)
    if len(parts) < 2:
        raise UsageError(f"{address}: expected hf://OWNER/REPO or hf://OWNER/REPO/FILE")
    repo, names = "/".join(parts[:2]), parts[2:] or usual
    if not names[0].endswith((".safetensors", ".npz", ".onnx", ".json", ".yaml", ".yml")):
        raise UsageError(
            f"{address}: rgbconv reads .safetensors, .npz and .onnx files, and no pickles"
        )
    beside = [
        name + ending for name in names if name.endswith(".onnx") for ending in (".data", "_data")
    ]
    folder = _snapshot(repo, [*map(escape, [*names, *beside]), *CONFIGS])
    found = next(filter(os.path.isfile, (os.path.join(folder, name) for name in names)), None)
    if parts[2:] and not found:
        raise UsageError(f"{repo} has no file {parts[2]}", "Check the name on the model's page.")
    return found


def _snapshot(repo: str, patterns: list[str]) -> str:
    """The folder in the hub's cache that holds those files, as far as the repository has them."""
    try:
        from huggingface_hub import snapshot_download
        from huggingface_hub.utils.tqdm import tqdm
    except ImportError:
        raise UsageError(
            "hf:// needs the hub extra", "Add it with: pip install huggingface-hub"
        ) from None

    class Progress(tqdm):
        """Only on a terminal, and not for files that are in the cache already."""

        def __init__(self, *arguments: Any, **settings: Any) -> None:
            quiet = {"disable": not sys.stderr.isatty(), "delay": 1, "leave": False}
            super().__init__(*arguments, **settings | quiet)  # type: ignore[no-untyped-call]

    try:
        return str(snapshot_download(repo, allow_patterns=patterns, tqdm_class=Progress))
    except Exception as error:  # The hub has many kinds, and so has its HTTP library.
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise UsageError(
            f"cannot download {repo}: {cause.rstrip('.')}",
            "Check the name and the connection. For a private model, set HF_TOKEN.",
        ) from None
