"""Layers, geometry and counts, worked out from shapes alone."""
