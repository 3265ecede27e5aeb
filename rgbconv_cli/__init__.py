"""Convolve real images the way a CNN does."""

from typing import TYPE_CHECKING

from rgbconv_cli.errors import InputError, RgbconvError, UsageError

if TYPE_CHECKING:
    from rgbconv_cli.api import (
        Comparison,
        Diagnosis,
        Explanation,
        Kernel,
        ModelComparison,
        Network,
        Page,
        Result,
        Shapes,
        Stats,
        WorkedSolution,
        apply,
        compare,
        conv2d,
        diagnose,
        explain,
        feature_maps,
        load_image,
        load_kernel,
        load_network,
        shapes,
        stats,
        view,
    )

__version__ = "0.3.0"
__all__ = [
    "Comparison",
    "Diagnosis",
    "Explanation",
    "InputError",
    "Kernel",
    "ModelComparison",
    "Network",
    "Page",
    "Result",
    "RgbconvError",
    "Shapes",
    "Stats",
    "UsageError",
    "WorkedSolution",
    "apply",
    "compare",
    "conv2d",
    "diagnose",
    "explain",
    "feature_maps",
    "load_image",
    "load_kernel",
    "load_network",
    "shapes",
    "stats",
    "view",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # NumPy loads on first use, so that `rgbconv shapes` never pays for it.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module("rgbconv_cli.api"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
