"""What all models that another library runs have in common: their layers and their results."""
