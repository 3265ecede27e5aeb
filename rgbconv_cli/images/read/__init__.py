"""Reading images: `frames.py` is the way in, and each format has a reader of its own.

Every library returns wrong pixels for some ordinary files, and does not say so. That is why a
file's header decides which library reads it.
"""
