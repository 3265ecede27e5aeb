"""One writer per kind of picture file."""
