"""Arithmetic on arrays, with no files and no printing."""
