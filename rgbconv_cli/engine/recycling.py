"""Large results take over the memory of one that was just dropped.

In a loop over frames, having fresh pages zeroed is otherwise up to a third of each call. One
spare block is kept, for a few seconds at most.
"""

import os
import threading
import time
from math import prod
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rgbconv_cli.engine.scratch import aligned

KEPT_SECONDS = 2.0
_SMALLEST = 8 << 20  # Values. The C allocator reuses smaller blocks by itself.

_spare: list[NDArray[np.float32]] = []
_sweepers: list[SimpleQueue[None]] = []  # The inbox of the one thread, once it runs.


class _Lease:
    """The base of a result, and so alive for as long as any view of it is."""

    def __init__(self, block: NDArray[np.float32], shape: tuple[int, ...]) -> None:
        self.block, self.spare, self.inbox = block, _spare, _sweepers[0]
        self.__array_interface__: dict[str, Any] = block.reshape(shape).__array_interface__

    def __del__(self) -> None:
        self.spare[:] = [self.block]
        self.inbox.put(None)  # Safe inside a finalizer, unlike starting a timer.


def result_array(shape: tuple[int, ...]) -> NDArray[np.float32]:
    size = prod(shape)
    if size < _SMALLEST:
        return aligned(shape)
    if not _sweepers:
        inbox: SimpleQueue[None] = SimpleQueue()
        _sweepers.append(inbox)
        threading.Thread(target=_sweep, args=(inbox,), name="rgbconv", daemon=True).start()
    try:
        block = _spare.pop()
    except IndexError:
        block = aligned((size,))
    return np.asarray(_Lease(block if block.size == size else aligned((size,)), shape))


def _sweep(inbox: SimpleQueue[None]) -> None:
    while True:
        inbox.get()
        time.sleep(KEPT_SECONDS)
        if inbox.empty():
            _spare.clear()
        while inbox.qsize() > 1:
            inbox.get()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_spare.clear)
    os.register_at_fork(after_in_child=_sweepers.clear)
