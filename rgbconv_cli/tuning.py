"""Settings that serve only speed. The Python API changes none that hold for the whole process."""

import gc
import os

_ONE_THREAD = dict.fromkeys(
    [
        "OPENBLAS_NUM_THREADS",
        "OMP_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
    ],
    "1",
)

# A smaller file is decoded in no time. A larger one would take too much memory.
_BYTES_FOR_A_HEAD_START = range(100_000, 64_000_000)


def start_command() -> None:
    """Set the process up, before NumPy and OpenCV are loaded."""
    # Each library runs one thread under each of ours. They read this setting as they load.
    os.environ.update(_ONE_THREAD)
    gc.set_threshold(200_000)  # Importing makes many objects and no garbage.


def libraries_run_one_thread() -> bool:
    return all(os.environ.get(name) == "1" for name in _ONE_THREAD)


def gains_from_head_start(path: str) -> bool:
    """Tell whether to decode a file on another thread, while this one gets ready for it."""
    return os.path.isfile(path) and os.path.getsize(path) in _BYTES_FOR_A_HEAD_START


def start_worker() -> None:
    """Set up a process that will work on many images."""
    import numpy as np

    gc.freeze()
    gc.set_threshold(2_000)  # The imports are over, and a damaged file's error can hold its pixels.
    # Once a block this large has been freed, glibc keeps smaller ones for reuse.
    np.empty(30 << 20, np.uint8)
