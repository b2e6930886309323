"""Time and memory of a run's stages."""

import ctypes
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def reuse_freed_memory() -> None:
    """Have glibc keep freed blocks. If each large tensor is mapped afresh, page faults take a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 1 << 28)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def release_freed_memory() -> None:
    """Hand freed blocks back to the system, between stages."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def measured() -> Iterator[dict[str, float]]:
    """Yield a dict that, after the block, holds its `seconds` and this process's sampled `peak_memory_gb`."""
    process, done = psutil.Process(), threading.Event()
    usage = {"seconds": 0.0, "peak_memory_gb": 0.0}

    def watch() -> None:
        while True:
            usage["peak_memory_gb"] = max(usage["peak_memory_gb"], round(process.memory_info().rss / 1e9, 2))
            if done.wait(0.1):
                return

    watcher, start = threading.Thread(target=watch, daemon=True), time.perf_counter()
    watcher.start()
    try:
        yield usage
    finally:
        done.set()
        watcher.join()
        usage["seconds"] = round(time.perf_counter() - start, 1)
