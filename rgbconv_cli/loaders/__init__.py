"""Kernels, networks and trained weights, from their files."""
