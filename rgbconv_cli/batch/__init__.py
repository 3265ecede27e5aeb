"""Many inputs: finding them, naming their results, and sharing the work out."""
