"""PyTorch models. PyTorch is the user's own, so this folder is imported only for such a model."""
