"""The numbers that the other program has saved."""
