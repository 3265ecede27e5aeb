"""Arithmetic on arrays, with no files and no printing.

Start with `im2col_convolution` in convolution.py, then maps.py, and then forward.py.
"""
