"""What the commands return, as JSON and in a notebook."""
