"""Loading a file of weights into a module. Only tensors are read from it, and never code."""

import pickle
from collections.abc import Collection, Mapping

import torch
from torch import nn

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.networks import hub
from rgbconv_cli.networks.pytorch.runner import cause_of
from rgbconv_cli.networks.weights import TensorFile
from rgbconv_cli.words import counted

_PYTORCH_FILES = (".pt", ".pth", ".ckpt", ".bin")
# A training checkpoint keeps the weights under one of these keys, beside the optimiser's state.
_CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model", "net")

Tensors = Mapping[str, torch.Tensor]


def locate_weights(name: str) -> str:
    """Find the file that a path, a folder or an address on the hub stands for."""
    path = hub.find_file(name, hub.WEIGHTS)
    if not path:
        raise UsageError(f"{name} holds no .safetensors file", "Name the file itself.")
    return path


def load_weights(model: nn.Module, path: str) -> None:
    """Load all of a model's tensors from a file. Refuse a file that has others, or too few."""
    wanted = model.state_dict()
    if path.lower().endswith(_PYTORCH_FILES):
        with located(path):
            tensors = _read_pytorch_file(path)
    else:
        tensors = _read_tensor_file(path)
    with located(path):
        tensors = _without_wrapper(tensors, wanted)
        try:
            missing, unused = model.load_state_dict(tensors, strict=False)
        except RuntimeError as error:  # A tensor has another shape.
            raise UsageError(cause_of(error), "Use the model that it was saved from.") from None
        # A tensor that two layers share may be stored once.
        loaded = {_address(wanted[name]) for name in tensors if name in wanted}
        missing = [name for name in missing if _address(wanted[name]) not in loaded]
        if missing:
            problem = (
                f"it lacks {counted(len(missing), 'tensor')} of the model, such as {missing[0]}"
            )
            raise UsageError(problem, "Use the model that it was saved from.")
        if unused:
            problem = (
                f"the model has no place for {len(unused)} of its tensors, such as {unused[0]}"
            )
            raise UsageError(problem, "Use the model that it was saved from.")


def _address(value: object) -> int:
    is_stored = isinstance(value, torch.Tensor) and not nn.parameter.is_lazy(value)
    return int(value.data_ptr()) if is_stored else id(value)  # type: ignore[attr-defined]


def _read_pytorch_file(path: str) -> Tensors:
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise UsageError(f"cannot read it: {error.strerror or error}", "Check the path.") from None
    except pickle.UnpicklingError:
        raise UsageError(
            "it holds more than tensors, or is damaged; loading it anyway could run any code",
            "Save only the weights, with torch.save(model.state_dict(), 'weights.pt').",
        ) from None
    except Exception as error:  # PyTorch raises many kinds of error for a damaged file.
        raise UsageError(f"cannot read it: {cause_of(error)}", "Save it again.") from None
    if isinstance(saved, Mapping):
        parts = [saved[key] for key in _CHECKPOINT_KEYS if isinstance(saved.get(key), Mapping)]
        saved = parts[0] if parts else saved
    if not isinstance(saved, Mapping) or not all(isinstance(name, str) for name in saved):
        raise UsageError("it holds no state dict", "Save model.state_dict().")
    return saved


def _read_tensor_file(path: str) -> Tensors:
    file = TensorFile(path)
    arrays = {name: file.stored(name) for name in file.shapes}
    # PyTorch cannot take NumPy's bfloat16.
    return {
        name: torch.tensor(array.astype("float32") if array.dtype.name == "bfloat16" else array)
        for name, array in arrays.items()
    }


def _without_wrapper(tensors: Tensors, wanted: Collection[str]) -> Tensors:
    """Drop a prefix that all names share, such as the `module.` that DataParallel adds."""
    shortened = tensors
    while not any(name in wanted for name in shortened):
        prefixes = {name.partition(".")[0] for name in shortened}
        if len(prefixes) != 1 or not all("." in name for name in shortened):
            return tensors
        shortened = {name.partition(".")[2]: tensor for name, tensor in shortened.items()}
    return shortened
