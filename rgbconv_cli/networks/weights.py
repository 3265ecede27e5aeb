"""Named tensors in a .safetensors or .npz file. Nothing is ever unpickled."""

import re
import zipfile
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.errors import UsageError, suggest
from rgbconv_cli.images.read.npy import read_header
from rgbconv_cli.kernels.fields import as_weights
from rgbconv_cli.planning import limits
from rgbconv_cli.spelling import command_line, spell

# A checkpoint keeps its weights under one of these keys. Cloning separates tensors that share
# memory, which safetensors cannot save.
_HOW_TO_CONVERT = (
    "Loading a pickle can run any code. If you trust the file, convert it once:\n"
    '  python -c "import sys, torch, safetensors.torch as st; '
    "d = torch.load(sys.argv[1], map_location='cpu', weights_only=True); "
    "d = next((d[k] for k in ('state_dict', 'model_state_dict', 'model', 'net') "
    "if isinstance(d.get(k), dict)), d); "
    "st.save_file({k: v.contiguous().clone() for k, v in d.items() if torch.is_tensor(v)}, "
    'sys.argv[2])" model.pt model.safetensors'
)
_EXPORT_COMMANDS = {
    (".keras", ".h5", ".hdf5"): 'python -c "import sys, keras; '
    "keras.saving.load_model(sys.argv[1]).export('model.onnx', format='onnx')\" {}",
    (".tflite",): "python -m tf2onnx.convert --output model.onnx --tflite {}",
}
_ZIP_START = b"PK\3\4"
_SAFETENSORS_LENGTH_BYTES = 8  # Such a file starts with the length of its JSON header.
# From the names in Transformers' ResNet to those in torchvision's.
_RESNET_NAMES: dict[str, Any] = {
    r"^resnet\.embedder\.embedder\.": r"layer.0.",
    r"^resnet\.encoder\.stages\.(\d)\.layers": lambda match: f"layer{int(match[1]) + 1}",
    r"layer\.(\d)\.convolution": lambda match: f"conv{int(match[1]) + 1}",
    r"layer\.(\d)\.normalization": lambda match: f"bn{int(match[1]) + 1}",
    r"shortcut\.convolution": "downsample.0",
    r"shortcut\.normalization": "downsample.1",
    r"^classifier\.1": "fc",
}


def refuse_other_formats(path: str) -> None:
    """Refuse a model that rgbconv does not read, with the command that converts it."""
    if path.lower().endswith((".pt", ".pth", ".ckpt", ".pkl", ".pickle")):
        raise UsageError(
            f"{path} is a PyTorch pickle, which rgbconv opens only together with the model's code",
            f"Name both on the command line, as in {spell('network', 'model.py:Net')} "
            f"with {spell('weights', path)}.\n" + _HOW_TO_CONVERT,
        )
    for extensions, command in _EXPORT_COMMANDS.items():
        if path.lower().endswith(extensions):
            raise UsageError(
                f"{path} is a Keras or TensorFlow Lite model, which rgbconv does not read",
                f"Export it with tf2onnx installed, and use {spell('network', 'model.onnx')}:\n  "
                + command.format(command_line([path])),
            )


def _stored_names(names: list[str]) -> dict[str, str]:
    """Map each name that a tensor answers to onto the name that it has in the file.

    A prefix that all names share may be left off, such as the `module.` that a wrapper adds.
    """
    stored_names: dict[str, str] = {}
    shortened = names
    while _share_a_prefix(shortened):
        shortened = [name.partition(".")[2] for name in shortened]
        stored_names.update(zip(shortened, names, strict=True))
    if any(name.startswith("resnet.embedder.") for name in names):
        stored_names |= {_name_in_torchvision(name): name for name in names}
    return stored_names | {name: name for name in names}


def _share_a_prefix(names: list[str]) -> bool:
    prefixes = {name.partition(".")[0] for name in names}
    return len(prefixes) == 1 and all("." in name for name in names)


def _name_in_torchvision(name: str) -> str:
    for pattern, replacement in _RESNET_NAMES.items():
        name = re.sub(pattern, replacement, name)
    return name


def companion(weights: str, role: str) -> str:
    """Name the tensor that goes with a layer's weights, in PyTorch's or Keras's naming.

    >>> companion("fc.weight", "bias"), companion("conv/kernel", "bias"), companion("fc", "bias")
    ('fc.bias', 'conv/bias', 'fc.bias')
    """
    name, replaced = re.subn(r"(weights?|kernel)(?=(:0)?$)", role, weights)
    return name if replaced else f"{weights}.{role}"


def _is_pickle(start: bytes) -> bool:
    """Recognise a pickle's first bytes. A safetensors length may look the same, but has a {."""
    return bool(re.match(rb"\x80[\2-\5]", start)) and not start.endswith(b"{")


class TensorFile:
    """A file of named tensors. Each is read only when it is asked for."""

    def __init__(self, path: str) -> None:
        refuse_other_formats(path)
        self.path = path
        self.used: set[str] = set()
        self.shapes: dict[str, tuple[int, ...]]
        self._load: Callable[[str], Array]
        try:
            with open(path, "rb") as file:
                start = file.read(_SAFETENSORS_LENGTH_BYTES + 1)
            if start.startswith(_ZIP_START):
                self._open_npz()
            elif _is_pickle(start):
                raise UsageError(f"{path} is a pickle, which rgbconv never opens", _HOW_TO_CONVERT)
            else:
                self._open_safetensors()
        except UsageError:
            raise
        except Exception as error:  # Each library raises its own kinds of error.
            cause = error.strerror if isinstance(error, OSError) and error.strerror else error
            raise UsageError(
                f"{path}: cannot read it: {cause}", "Weights come in .safetensors or .npz files."
            ) from None
        self._stored_names = _stored_names(list(self.shapes))

    def __contains__(self, name: str) -> bool:
        return name in self._stored_names

    def __getitem__(self, name: str) -> Floats:
        return as_weights(self.stored(name), f"the tensor '{self._stored_names[name]}'")

    def stored(self, name: str) -> Array:
        """Read a tensor in the type that it is stored in."""
        if name not in self:
            raise UsageError(f"{self.path} has no tensor '{name}'", suggest(name, self.shapes))
        name = self._stored_names[name]
        limits.check(f"values in '{name}'", prod(self.shapes[name]), limits.LAYER_WEIGHTS)
        self.used.add(name)
        try:
            return self._load(name)
        except Exception as error:
            raise UsageError(f"{self.path}: cannot read the tensor '{name}': {error}") from None

    def unused(self) -> list[str]:
        """List the tensors that were never read, except PyTorch's counts of training batches."""
        unread = sorted(self.shapes.keys() - self.used)
        return [name for name in unread if not name.endswith("num_batches_tracked")]

    def _open_npz(self) -> None:
        archive = zipfile.ZipFile(self.path)
        if any(name.endswith(".pkl") for name in archive.namelist()):
            raise UsageError(
                f"{self.path} is a PyTorch pickle, which rgbconv never opens", _HOW_TO_CONVERT
            )
        self.shapes = {
            name.removesuffix(".npy"): read_header(archive.open(name))[0]
            for name in archive.namelist()
            if name.endswith(".npy")
        }
        self._load = lambda name: np.lib.format.read_array(archive.open(f"{name}.npy"))

    def _open_safetensors(self) -> None:
        from safetensors import safe_open

        file: Any = safe_open(self.path, "numpy")
        slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
        self.shapes = {name: tuple(tensor.get_shape()) for name, tensor in slices.items()}
        if any(tensor.get_dtype() == "BF16" for tensor in slices.values()):
            import ml_dtypes  # noqa: F401  Importing it teaches NumPy bfloat16.
        self._load = file.get_tensor
