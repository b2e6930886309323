"""Lets a process that has computed be forked, as `gunicorn --preload` and `multiprocessing` do."""

import ctypes
import os

import torch

_SOFT_PAUSE = 1


def end_threads_at_fork(library: ctypes.CDLL) -> None:
    """GNU OpenMP's threads do not reach a child, which would wait for them for ever. Ended first, they start anew."""
    if hasattr(os, "register_at_fork") and hasattr(library, "omp_pause_resource_all"):
        os.register_at_fork(before=lambda: library.omp_pause_resource_all(_SOFT_PAUSE))


end_threads_at_fork(ctypes.CDLL(torch._C.__file__))
