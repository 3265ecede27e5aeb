"""Float maps in, pixels out."""
