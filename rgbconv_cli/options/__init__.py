"""Every option, declared once for the command, the Python API and the files."""
