"""Results in another type than float32: integers that are right to the bit, and float64.

Start at typed_maps.py. It finds the one convolution behind a result (job.py), with its filters as
they were written (filters.py) and its input (inputs.py). It adds up the products in a type that is
wide enough (sums.py), and carries each map through the factor, the bias, the activation and the
pool (planes.py) to the one rounding.
"""
