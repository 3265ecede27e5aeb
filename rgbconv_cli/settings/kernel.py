"""From the keys of a kernel file, with any flags laid over them, to a conv layer."""

from collections.abc import Mapping
from typing import Any

from rgbconv_cli.errors import UsageError
from rgbconv_cli.model.geometry import Window
from rgbconv_cli.model.layers import Conv
from rgbconv_cli.model.words import count, dims
from rgbconv_cli.settings.kinds import FLOAT32_MAX

Keys = Mapping[str, Any]

# For each layout, the transposition that puts it into the first one of its rank.
LAYOUTS = {"chw": (0, 1, 2), "hwc": (2, 0, 1), "oihw": (0, 1, 2, 3), "hwio": (3, 2, 0, 1)}


def make_conv(keys: Keys) -> Conv:
    """Without `weights`, the layer is untrained and takes its shape from the other keys."""
    stored, groups = keys.get("weights"), keys.get("groups", 1)
    per_channel = keys.get("per_channel", False)
    weights = None
    if stored is None:
        for key in ("layout", "scale", "per_channel"):
            if keys.get(key):
                raise UsageError(f"{key.replace('_', '-')} needs a kernel with weights")
        filters, size = keys["filters"], keys.get("kernel_size", (3, 3))
        channels = keys.get("in_channels")
    else:
        weights = _as_bank(stored, keys.get("layout"), keys.get("scale", 1))
        filters, size = len(weights), weights.shape[2:]
        channels = weights.shape[1] * groups
        _check_declared(keys, filters=filters, kernel_size=size, in_channels=channels)
        if per_channel and filters > 1:
            raise UsageError(
                f"--per-channel splits one filter, but there are {filters}", "Add --filters 1."
            )
        if (per_channel := per_channel or stored.ndim == 2) and groups > 1:
            raise UsageError("groups: these weights already keep each channel apart")
        if stored.ndim == 2:
            channels = None
        elif per_channel:
            weights, filters = weights.swapaxes(0, 1), channels
    if filters % groups:
        raise UsageError(
            f"{count(filters, 'filter')} cannot be split into {groups} groups",
            "Choose a number of groups that divides the filters and the channels.",
        )

    bias, labels = keys.get("bias", stored is None), keys.get("labels", ())
    biases = bias if isinstance(bias, tuple) else None
    maps = filters
    if per_channel and channels is None:
        # One slice serves any number of channels, unless a list says how many there are.
        maps = max(len(biases or ()), len(labels), 1)
        channels = maps if maps > 1 else None
    elif per_channel:
        labels = ()
    if biases and len(biases) not in (1, maps):
        expected = f"1, or {maps} (one per map)" if maps > 1 else "1"
        raise UsageError(f"bias: found {len(biases)} numbers, expected {expected}")
    if labels and len(labels) != maps:
        raise UsageError(f"labels: found {len(labels)}, expected {maps} (one per map)")
    return Conv(
        weights=weights,
        bias=biases,
        has_bias=bool(bias),
        filters=filters,
        window=Window(
            size,
            keys.get("stride", (1, 1)),
            keys.get("dilation", (1, 1)),
            keys.get("padding", "valid"),
        ),
        border=keys.get("border", "zeros"),
        groups=groups,
        in_channels=channels,
        per_channel=per_channel,
        flip=keys.get("flip", False),
        activation=keys.get("activation"),
        labels=labels,
    )


def first_filters(keys: Keys, wanted: int) -> Keys:
    """The same kernel, cut down to its first filters."""
    whole = make_conv({**keys, "per_channel": False, "bias": None})
    if wanted == whole.filters:
        return keys
    if wanted > whole.filters:
        raise UsageError(f"--filters {wanted}: it has only {count(whole.filters, 'filter')}")
    if whole.groups > 1:
        raise UsageError("--filters would move the filters of a grouped kernel to other groups")
    last = keys.get("layout") == "hwio"
    cut = {"weights": keys["weights"][..., :wanted] if last else keys["weights"][:wanted]}
    for key in ("bias", "labels"):
        if isinstance(keys.get(key), tuple) and len(keys[key]) == whole.filters:
            cut[key] = keys[key][:wanted]
    return {**keys, **cut}


def _as_bank(stored: Any, layout: str | None, scale: float) -> Any:
    """Float32, filters × channels × height × width."""
    if stored.ndim not in (2, 3, 4):
        raise UsageError(
            f"weights: found {stored.ndim}-D ({dims(stored.shape)}), expected 2-D, 3-D or 4-D",
            "Write a single row as [[1, 2, 1]]." if stored.ndim == 1 else "",
        )
    if layout:
        fitting = [name for name, axes in LAYOUTS.items() if len(axes) == stored.ndim]
        if layout not in fitting:
            raise UsageError(
                f"layout: {layout} is for {len(layout)}-D weights, but these are {stored.ndim}-D",
                f"Use {' or '.join(fitting)}." if fitting else "2-D weights take no layout.",
            )
        stored = stored.transpose(LAYOUTS[layout])
    if scale != 1:
        stored = stored.astype("float64") * scale
        if abs(stored).max() > FLOAT32_MAX:
            raise UsageError("scale: it makes the weights too large for float32")
    return stored.astype("float32", copy=False).reshape((1, 1, *stored.shape)[-4:])


def _check_declared(keys: Keys, **actual: object) -> None:
    for key, value in actual.items():
        if keys.get(key, value) != value:
            raise UsageError(
                f"{key} is {keys[key]}, but the weights ({dims(keys['weights'].shape)}) "
                f"make it {value}",
                "Check that these are the right weights and the right layout.",
            )
