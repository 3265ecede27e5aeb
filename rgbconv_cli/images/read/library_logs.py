"""Catching what a decoding library logs."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def complaints_of(library: str) -> Iterator[list[str]]:
    """Collect what a library logs on this thread. On stderr it would lack the file's name."""
    complaints: list[str] = []
    this_thread = threading.get_ident()

    def should_be_logged(record: logging.LogRecord) -> bool:
        if record.thread != this_thread:
            return True
        complaints.append(record.getMessage())
        return False

    logger = logging.getLogger(library)
    logger.addFilter(should_be_logged)
    try:
        yield complaints
    finally:
        logger.removeFilter(should_be_logged)
