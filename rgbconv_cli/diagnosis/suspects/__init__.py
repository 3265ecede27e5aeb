"""The known ways in which a port may differ, each with its settings, its words and its fix."""
