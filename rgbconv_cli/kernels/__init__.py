"""Kernels: files, generated ones, chains and the built-in library."""
