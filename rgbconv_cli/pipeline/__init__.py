"""One recipe on one picture, with no files and no terminal."""
