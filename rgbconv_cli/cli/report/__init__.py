"""Records in, tables or JSON out."""
