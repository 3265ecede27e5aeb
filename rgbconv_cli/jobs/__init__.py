"""What the commands do, from options to records, with nothing printed."""
