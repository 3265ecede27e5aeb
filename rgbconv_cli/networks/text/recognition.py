"""Telling typed layers from a file's name and from a typed matrix."""

import os
import re

_CALLED_NAME = re.compile(r"\b(\w+)\(")
_EXTENSION = re.compile(r"\.[A-Za-z]\w*\Z")


def called_names(text: str) -> list[str]:
    """List what a text calls. The name of a file calls nothing, even if it has brackets.

    >>> called_names("nn.Conv2d(3, 8, 3), ReLU()"), called_names("model(1).onnx")
    (['Conv2d', 'ReLU'], [])
    """
    if "(" not in text or os.path.exists(text) or (_EXTENSION.search(text) and "," not in text):
        return []
    return _CALLED_NAME.findall(text)


def names_a_layer(text: str) -> bool:
    """Tell typed layers from a typed kernel, which may have calls too, such as np.array(...)."""
    if not (names := called_names(text)):
        return False
    from rgbconv_cli.networks.text.calls import KERAS, PYTORCH

    return not {"Sequential", *PYTORCH.names, *KERAS.names}.isdisjoint(names)
