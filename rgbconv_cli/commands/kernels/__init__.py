"""`kernels list`, `show`, `import` and `convert`."""
