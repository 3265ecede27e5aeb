"""What many inputs need: finding them, and sharing the work among processes or machines."""
