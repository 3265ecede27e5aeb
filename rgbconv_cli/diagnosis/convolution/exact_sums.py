"""The sums of a kernel in integers, without float32's error. They show how a port rounds halves."""

from math import lcm

import numpy as np

from rgbconv_cli.engine.maps import LAST_WHOLE_FLOAT32, Floats
from rgbconv_cli.exact.job import as_one_convolution
from rgbconv_cli.exact.sums import whole_sums
from rgbconv_cli.pipeline.run import Run

# Up to this numerator, float32 tells a fraction from the nearest half.
_LARGEST_NUMERATOR = LAST_WHOLE_FLOAT32 // 2


def exact_sums(run: Run) -> Floats | None:
    """Compute a kernel's sums with their factor and bias. None if they cannot be exact."""
    job = as_one_convolution(run, run.recipe.network.result)
    if not job or isinstance(inputs := job.whole_inputs(), str):
        return None
    factors, biases = job.filters.factors, job.filters.biases
    denominator = lcm(*(fraction.denominator for fraction in (*factors, *biases)))
    if denominator > _LARGEST_NUMERATOR:
        return None
    numerators = whole_sums(job, inputs).compute(run.threads).astype(np.float64)
    for of_map, factor, bias in zip(numerators, factors, biases, strict=True):
        of_map *= float(factor * denominator)
        of_map += float(bias * denominator)
    if np.abs(numerators).max() > _LARGEST_NUMERATOR:
        return None
    return (numerators / denominator).astype(np.float32)
