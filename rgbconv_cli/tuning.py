"""Process-wide settings that make the command faster. The Python API makes none of them.

docs/speed.md says what each is worth.
"""

import gc
import os
from importlib import import_module
from threading import Timer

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


def start_command() -> None:
    # The libraries run one thread each, under ours. They read this as they load.
    os.environ.update(_ONE_THREAD)
    gc.set_threshold(200_000)  # Importing makes many objects and no garbage.


def libraries_run_one_thread() -> bool:
    return all(os.environ.get(name) == "1" for name in _ONE_THREAD)


def import_meanwhile(modules: list[str]) -> None:
    """Import what is needed later on the core that stands idle while one image is decoded."""
    loader = Timer(0.002, lambda: list(map(import_module, modules)))  # Decoding starts first.
    loader.daemon = True
    loader.start()


def start_worker() -> None:
    import numpy as np

    gc.freeze()
    gc.set_threshold(2_000)  # The imports are over, and a damaged file's error can hold its pixels.
    # After freeing a block this large, glibc keeps smaller ones rather than fault them in anew.
    np.empty(30 << 20, np.uint8)
