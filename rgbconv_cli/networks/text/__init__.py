"""Layers typed as PyTorch or Keras spell them. They become the entries of a network file."""
