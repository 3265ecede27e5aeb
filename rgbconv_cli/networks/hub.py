"""Finding a model's files in a folder, or on the Hugging Face Hub. Nothing else goes online."""

import os
import posixpath
import re
import sys
from collections.abc import Sequence
from glob import escape, glob
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from rgbconv_cli.errors import UsageError

PREFIX = "hf://"
# The usual names of a repository's files.
WEIGHTS = ("model.safetensors",)
MODELS = ("model.onnx", "onnx/model.onnx")
CONFIGS = ("config.json", "processor_config.json", "preprocessor_config.json")

_READABLE_EXTENSIONS = (".safetensors", ".npz", ".onnx", ".json", ".yaml", ".yml")
_NO_MODELS = ("datasets/", "spaces/", "buckets/", "kernels/")
# The hub's own grammar. Only the revisions of pull requests and conversions hold a slash.
_ADDRESS = (
    r"(models/)?+(?P<repo>[^/@]+/[^/@]+)"
    r"(@(?P<revision>refs/pr/\d+|refs/convert/[\w.-]+|[^/]+))?"
    r"(/(?P<file>.+))?"
)


class HubAddress(NamedTuple):
    """The parts of hf://OWNER/REPO@REVISION/FILE."""

    repo: str
    revision: str | None
    file: str | None


def parse_address(address: str) -> HubAddress:
    """Split an address into its parts.

    >>> parse_address("hf://models/timm/resnet18.a1_in1k@refs/pr/3/model.safetensors")
    HubAddress(repo='timm/resnet18.a1_in1k', revision='refs/pr/3', file='model.safetensors')
    """
    text = address.removeprefix(PREFIX).strip("/")
    if text.startswith(_NO_MODELS):
        raise UsageError(
            f"{address}: rgbconv downloads only from the repositories of models",
            "Download the file, and give its path.",
        )
    match = re.fullmatch(_ADDRESS, text)
    if not match:
        raise UsageError(f"{address}: expected hf://OWNER/REPO[@REVISION][/FILE]")
    revision = unquote(match["revision"]) if match["revision"] else None
    return HubAddress(match["repo"], revision, match["file"])


def is_collection(name: str) -> bool:
    """Tell whether a name stands for a folder or an address on the hub."""
    return name.startswith(PREFIX) or os.path.isdir(name)


def find_file(name: str, usual_names: Sequence[str]) -> str | None:
    """Return the local path of the named file. In a folder or a repository, find a usual one."""
    if name.startswith(PREFIX):
        return _download(name, usual_names)
    if not os.path.isdir(name):
        return name
    if path := _first_file(name, usual_names):
        return path
    _, extension = os.path.splitext(usual_names[0])
    paths = sorted(glob(os.path.join(escape(name), f"*{extension}")))
    if len(paths) > 1:
        raise UsageError(f"{name} holds {' and '.join(map(os.path.basename, paths))}", "Name one.")
    return paths[0] if paths else None


def download_beside(address: str, local_path: str, location: str) -> None:
    """Download the file that a downloaded model names, by its `location` from the model."""
    parts = parse_address(address)
    local_name = Path(local_path).as_posix()
    model_file = parts.file or max(filter(local_name.endswith, MODELS), key=len)
    file = posixpath.normpath(posixpath.join(posixpath.dirname(model_file), location))
    _snapshot(parts, [file])


def blob_folders(path: str) -> list[str]:
    """List the folders in which the hub's cache stores the contents of a file's neighbours.

    A file in CACHE/REPO/snapshots/ is a link into CACHE/REPO/blobs/ or into CACHE/blobs/.
    """
    for folder in Path(path).parent.resolve().parents:
        if folder.name == "snapshots":
            return [str(folder.parent / "blobs"), str(folder.parent.parent / "blobs")]
    return []


def _first_file(folder: str, names: Sequence[str]) -> str | None:
    paths = (os.path.join(folder, name) for name in names)
    return next(filter(os.path.isfile, paths), None)


def _download(address: str, usual_names: Sequence[str]) -> str | None:
    """Download the file that an address names, or else the usual ones, and the configs."""
    parts = parse_address(address)
    if parts.file and not parts.file.endswith(_READABLE_EXTENSIONS):
        raise UsageError(
            f"{address}: rgbconv reads .safetensors, .npz and .onnx files, and never opens a pickle"
        )
    names = [parts.file] if parts.file else usual_names
    # A repository of several models keeps the configs of each in that model's folder.
    subfolder = posixpath.dirname(parts.file or "")
    configs = [*CONFIGS, *(posixpath.join(subfolder, name) for name in CONFIGS)]
    path = _first_file(_snapshot(parts, [*names, *configs]), names)
    if parts.file and not path:
        raise UsageError(
            f"{parts.repo} has no file {parts.file}", "Check the name on the model's page."
        )
    return path


def _snapshot(address: HubAddress, files: Sequence[str]) -> str:
    """Download those of the files that the repository has, and return their folder in the cache."""
    try:
        from huggingface_hub import snapshot_download
        from huggingface_hub.utils.tqdm import tqdm
    except ImportError:
        raise UsageError(
            "hf:// needs the hub extra", "Add it with: pip install huggingface-hub"
        ) from None

    class DownloadProgress(tqdm):
        """A bar that shows only on a terminal, and not for files that are in the cache already."""

        def __init__(self, *arguments: Any, **settings: Any) -> None:
            quiet = {"disable": not sys.stderr.isatty(), "delay": 1, "leave": False}
            super().__init__(*arguments, **settings | quiet)  # type: ignore[no-untyped-call]

    try:
        folder = snapshot_download(
            address.repo,
            revision=address.revision,
            allow_patterns=[escape(file) for file in dict.fromkeys(files)],
            tqdm_class=DownloadProgress,
        )
    except Exception as error:  # The hub's client and its HTTP library raise many kinds of error.
        first_line, _, _ = str(error).strip().partition("\n")
        raise UsageError(
            f"cannot download {address.repo}: {first_line.rstrip('.') or type(error).__name__}",
            "Check the name and the connection. For a private model, set HF_TOKEN.",
        ) from None
    return str(folder)
