"""Files in and out: images, kernels, networks and trained weights."""
