"""The cores, memory and time of a run."""

import ctypes
import os
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def share_cores(threads: int | None) -> None:
    """Use `threads`. `accelerate launch` gives a process one thread, so by default its processes share the cores."""
    if threads is None and "ACCELERATE_MIXED_PRECISION" in os.environ and torch.get_num_threads() == 1:
        allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        cores = min(allowed, psutil.cpu_count(logical=False) or allowed)
        threads = max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    if threads is not None:
        if threads < 1:
            raise ValueError(f"num_threads: must be 1 or more, not {threads}")
        torch.set_num_threads(threads)


def multiplies_bf16(device: torch.device) -> bool:
    """Whether the device has instructions for bf16. Where they are emulated, fp32 is faster."""
    if device.type == "cpu":
        return torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_avx512_bf16_supported()
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return getattr(torch.get_device_module(device), "is_bf16_supported", bool)()


def reuse_freed_memory() -> None:
    """Have glibc keep freed blocks. If each large tensor is mapped afresh, page faults take a third of a step.

    oneDNN keeps a compiled product for every sequence length, which grows to gigabytes unless it is bounded.
    """
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "64")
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
