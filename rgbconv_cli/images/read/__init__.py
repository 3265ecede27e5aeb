"""One reader per image format.

Each library returns wrong pixels for some ordinary files without a word, so the header decides.
"""
