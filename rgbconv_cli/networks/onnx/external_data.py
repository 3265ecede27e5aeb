"""The tensors that an ONNX model keeps in files beside it."""

import os
from collections.abc import Callable

import numpy as np
from onnx import TensorProto

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError
from rgbconv_cli.networks.hub import blob_folders

# Fetches a missing file, given its path from the model's folder.
Download = Callable[[str], object]


class DataFiles:
    """Reads a model's external data. A model must not make rgbconv read any other file."""

    def __init__(self, model_path: str, download: Download | None) -> None:
        self.paths: list[str] = []  # Of the files that were read.
        self._folder = os.path.dirname(model_path)
        self._download = download
        # A download cache links the model and its data into one folder from others.
        self._allowed_folders = [
            os.path.realpath(self._folder),
            os.path.dirname(os.path.realpath(model_path)),
            *blob_folders(model_path),
        ]

    def read(self, tensor: TensorProto, length: int | None = None) -> Array:
        """Return a tensor's bytes. If no length is known, they end where the file ends."""
        entries = {entry.key: entry.value for entry in tensor.external_data}
        path = self._find(entries["location"])
        start = int(entries.get("offset", 0))
        if "length" in entries:
            length = int(entries["length"])
        file_size = os.path.getsize(path)
        end = file_size if length is None else start + length
        if not 0 <= start <= end <= file_size:
            raise UsageError(f"{path} is truncated", "Copy or download it again.")
        # The file is mapped, so that tensors which claim the same bytes cannot multiply them.
        return np.asarray(np.memmap(path, np.uint8, "r")[start:end])

    def _find(self, location: str) -> str:
        path = os.path.join(self._folder, location)
        if path in self.paths:
            return path
        self._check_is_inside(path, location)
        if self._download and not os.path.isfile(path):
            self._download(location)
        if not os.path.isfile(path):
            raise UsageError(f"its weights are missing: {path}", "Keep that file beside the model.")
        self.paths.append(path)
        return path

    def _check_is_inside(self, path: str, location: str) -> None:
        is_named_inside = _is_within(os.path.abspath(path), os.path.abspath(self._folder))
        real_path = os.path.realpath(path)
        is_stored_inside = any(_is_within(real_path, folder) for folder in self._allowed_folders)
        if not (is_named_inside and is_stored_inside):
            raise UsageError(
                f"its weights lie outside its folder, in {location}",
                "Save the model and its data into one folder.",
            )


def _is_within(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(folder, ""))
