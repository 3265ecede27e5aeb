"""Sharing one image's work among threads."""
