"""One reader per image format. Pillow decodes up to 8 bits a sample, and OpenCV above that.

Each library returns wrong pixels for some ordinary files without a word, so the header decides.
"""
