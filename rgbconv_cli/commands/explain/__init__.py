"""`explain`. Start at `run_explain` in command.py."""
