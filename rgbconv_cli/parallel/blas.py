"""The limit on BLAS's threads is defined in threads.py."""

from rgbconv_cli.parallel.threads import one_blas_thread

__all__ = ["one_blas_thread"]
