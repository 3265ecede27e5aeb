"""Explaining the layers of a network."""
