"""The page of `rgbconv view`: a local server, and the files in page/ that draw its answers."""
