"""The Python API: the same calls as the command line, on things in memory too."""

# Loaded now and not in mid-call, where a fork would leave its child stuck on a half-done import.
import cv2  # noqa: F401
import threadpoolctl  # noqa: F401

from rgbconv_cli.api.convolution import conv2d
from rgbconv_cli.api.functions import (
    apply,
    compare,
    diagnose,
    explain,
    feature_maps,
    load_image,
    load_kernel,
    load_network,
    shapes,
    stats,
)
from rgbconv_cli.api.kernel import Kernel
from rgbconv_cli.api.page import Page, view
from rgbconv_cli.commands.apply.result import Result
from rgbconv_cli.commands.compare import Comparison
from rgbconv_cli.commands.compare_models import ModelComparison
from rgbconv_cli.commands.explain.records import Explanation, WorkedSolution
from rgbconv_cli.commands.shapes import Shapes
from rgbconv_cli.commands.stats import Stats
from rgbconv_cli.diagnosis.answer import Diagnosis
from rgbconv_cli.pipeline.network import Network

__all__ = [
    "Comparison",
    "Diagnosis",
    "Explanation",
    "Kernel",
    "ModelComparison",
    "Network",
    "Page",
    "Result",
    "Shapes",
    "Stats",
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
