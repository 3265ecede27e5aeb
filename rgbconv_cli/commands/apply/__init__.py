"""`apply`: convolve images and write the results."""
