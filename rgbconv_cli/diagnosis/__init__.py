"""Finding which conventions give another program's numbers."""
